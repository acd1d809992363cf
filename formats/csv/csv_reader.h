/* Reads vectors from CSV, TSV and other delimited text. docs/cli.md gives the rules. */
#ifndef FORMATS_CSV_CSV_READER_H
#define FORMATS_CSV_CSV_READER_H

#include "formats/stream/reader.h"

vector_reader *csv_reader_open(FILE *file, const char *name, const reader_options *options,
                               data_error *error);

#endif
