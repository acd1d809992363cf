/* The file formats, and their names, which are also their extensions. */
#ifndef FORMATS_STREAM_FORMAT_H
#define FORMATS_STREAM_FORMAT_H

#include "formats/support/data_error.h"

typedef enum data_format {
    FORMAT_UNKNOWN,
    FORMAT_FVECS,
    FORMAT_IVECS,
    FORMAT_FBIN,
    FORMAT_IBIN,
    FORMAT_NPY,
    FORMAT_CSV,
    FORMAT_TSV,
    FORMAT_JSONL,
    FORMAT_WORD2VEC,
    FORMAT_GLOVE
} data_format;

#define FORMAT_NAMES "fvecs, ivecs, fbin, ibin, npy, csv, tsv, jsonl, word2vec or glove"

bool format_of_name(const char *name, data_format *format, data_error *error);
bool format_of_path(const char *path, data_format *format, data_error *error);
bool format_is_text(data_format format);
bool format_holds_words(data_format format);

#endif
