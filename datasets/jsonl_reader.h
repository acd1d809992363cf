/* Reads vectors from JSON Lines: each value is an array of numbers, or an object that has one. */
#ifndef DATASETS_JSONL_READER_H
#define DATASETS_JSONL_READER_H

#include "reader.h"

vector_reader *jsonl_reader_open(FILE *file, const char *name, const reader_options *options,
                                 data_error *error);

#endif
