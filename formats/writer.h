/* Writes vectors or ids a row at a time. A file appears under its name whole or not at all. */
#ifndef FORMATS_WRITER_H
#define FORMATS_WRITER_H

#include <stdint.h>

#include "formats/stream/format.h"

typedef struct data_writer data_writer;

/* Starts a file of exactly `count` rows, or writes to standard output for "-".
 * FORMAT_UNKNOWN takes the format from the extension. Text formats hold the ids too.
 * A format of bytes refuses a vector that it cannot hold exactly. */
data_writer *writer_open_vectors(const char *path, data_format format, uint64_t count, size_t dim,
                                 data_error *error);
bool writer_put_vector(data_writer *writer, uint64_t id, const float *values, data_error *error);

/* The same for rows of `width` ids: .ivecs (below 2^31), .ibin (below 2^32), .npy, .csv or .tsv. */
data_writer *writer_open_ids(const char *path, data_format format, uint64_t count, size_t width,
                             data_error *error);
bool writer_put_ids(data_writer *writer, const uint64_t *ids, data_error *error);

/* Syncs the file and gives it its name, replacing any file there. Frees the writer either way. */
bool writer_finish(data_writer *writer, data_error *error);

/* Frees the writer and removes what it wrote. Accepts NULL. */
void writer_discard(data_writer *writer);

#endif
