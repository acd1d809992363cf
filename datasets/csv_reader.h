/* Reads vectors from CSV, TSV and other delimited text. docs/cli.md gives the rules. */
#ifndef DATASETS_CSV_READER_H
#define DATASETS_CSV_READER_H

#include "reader.h"

vector_reader *csv_reader_open(FILE *file, const char *name, const reader_options *options,
                               data_error *error);

#endif
