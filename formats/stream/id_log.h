/* The ids that a guessed column has given so far. If one repeats, the guess was wrong: the column
 * more likely names the document that several rows are chunks of. */
#ifndef FORMATS_STREAM_ID_LOG_H
#define FORMATS_STREAM_ID_LOG_H

#include <stdint.h>

#include "formats/support/data_error.h"

typedef struct id_entry {
    uint64_t id, line;
} id_entry;

/* All zero is empty. The owner frees `entries`. */
typedef struct id_log {
    id_entry *entries;
    size_t count, capacity;
} id_log;

/* Checks each time that the log has doubled, so a repeat ends a long file early. */
bool id_log_add(id_log *log, uint64_t id, uint64_t line, const char *name, data_error *error);

/* Fails with the first line that repeats an id, and the file's `name`. */
bool id_log_check(id_log *log, const char *name, data_error *error);

#endif
