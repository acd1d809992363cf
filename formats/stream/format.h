/* The file formats, and their names, which are also their extensions. */
#ifndef FORMATS_STREAM_FORMAT_H
#define FORMATS_STREAM_FORMAT_H

#include "formats/support/data_error.h"

typedef enum data_format {
    FORMAT_UNKNOWN,
    FORMAT_FVECS,
    FORMAT_IVECS,
    FORMAT_BVECS,
    FORMAT_FBIN,
    FORMAT_IBIN,
    FORMAT_U8BIN,
    FORMAT_I8BIN,
    FORMAT_NPY,
    FORMAT_CSV,
    FORMAT_TSV,
    FORMAT_JSONL,
    FORMAT_WORD2VEC,
    FORMAT_GLOVE,
    /* Known by name, so that they are never taken for text, but left to Python. */
    FORMAT_PARQUET,
    FORMAT_ARROW,
    FORMAT_NPZ,
    FORMAT_HDF5,
    FORMAT_COUNT
} data_format;

#define FORMAT_NAMES                                                                               \
    "fvecs, ivecs, bvecs, fbin, ibin, u8bin, i8bin, npy, csv, tsv, jsonl, word2vec or glove"

bool format_of_name(const char *name, data_format *format, data_error *error);

/* Goes by the extension, or by the one before ".gz". */
bool format_of_path(const char *path, data_format *format, data_error *error);
bool path_is_gzipped(const char *path);

bool format_is_text(data_format format);
bool format_holds_words(data_format format);

/* Fails for a format that is left to Python, with a message about the file `name`. */
bool format_check_supported(data_format format, const char *name, data_error *error);

#endif
