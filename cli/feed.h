/* A file's rows with their ids, a batch at a time, for build and add. */
#ifndef CLI_FEED_H
#define CLI_FEED_H

#include "cli/command.h"
#include "formats/id_reader.h"

typedef struct feed {
    command *command;
    vector_reader *vectors;
    id_reader *id_file; /* For --ids. */
    uint64_t first_id;  /* When the rows have no ids at all. */
    size_t count;       /* Of the last batch that had any. */
    uint64_t *lines;    /* Of that batch. */
    size_t line_capacity;
} feed;

/* Rows without ids are numbered on from those of `index`, which may be NULL. Close the feed after a
 * failure too. */
bool feed_open(feed *self, command *given, vector_reader *vectors, hopvec_index *index);
void feed_close(feed *self);

/* Reads up to `capacity` rows. A `*count` of 0 ends them. */
bool feed_read(feed *self, size_t capacity, uint64_t *ids, float *values, size_t *count);

/* The summary, for an index of `before` ids that now has `after`. */
void feed_report(const feed *self, uint64_t before, uint64_t after);

#endif
