/* Reads vectors from JSON Lines: each value is an array of numbers, or an object that has one.
 * `columns` and `id_column` are keys, or paths such as "data.0.embedding". */
#ifndef FORMATS_JSONL_JSONL_READER_H
#define FORMATS_JSONL_JSONL_READER_H

#include "formats/stream/reader.h"

vector_reader *jsonl_reader_open(FILE *file, const char *name, const reader_options *options,
                                 data_error *error);

#endif
