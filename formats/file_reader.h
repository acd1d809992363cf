/* Opens a file of vectors in any format. formats/stream/reader.h says how to read it. */
#ifndef FORMATS_FILE_READER_H
#define FORMATS_FILE_READER_H

#include "formats/stream/reader.h"

/* Opens a file, or standard input for "-". `options` may be NULL. NULL on failure. */
vector_reader *reader_open(const char *path, const reader_options *options, data_error *error);

/* The same for an open file, which stays the caller's. */
vector_reader *reader_open_stream(FILE *file, const char *name, const reader_options *options,
                                  data_error *error);

#endif
