/* Reads the flat binary formats and .npy, as vectors or as ids. */
#ifndef FORMATS_BINARY_BINARY_READER_H
#define FORMATS_BINARY_BINARY_READER_H

#include "formats/stream/reader.h"

vector_reader *binary_reader_open(FILE *file, const char *name, data_format format,
                                  data_error *error);

/* Opens a file of integers, to be read only with binary_reader_next_ids().
 * A .npy array of one axis is a column here, where as vectors it is a single row. */
vector_reader *binary_reader_open_ids(FILE *file, const char *name, data_format format,
                                      data_error *error);

/* Reads a row of `dim` integers, none of them negative. */
read_result binary_reader_next_ids(vector_reader *reader, uint64_t *ids, data_error *error);

/* For a caller that stops early: checks the length of a pipe or a compressed file, and the latter's
 * checksum, by reading on to the end. No row can be read afterwards. */
bool binary_reader_check_rest(vector_reader *reader, data_error *error);

#endif
