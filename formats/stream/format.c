/* Maps names and extensions, in any case, to formats. */
#include "formats/stream/format.h"

#include <string.h>
#include <strings.h>

#define GZIP_SUFFIX ".gz"

static const struct {
    const char *name;
    data_format format;
} known_formats[] = {
    {"fvecs", FORMAT_FVECS},       {"ivecs", FORMAT_IVECS},  {"bvecs", FORMAT_BVECS},
    {"fbin", FORMAT_FBIN},         {"ibin", FORMAT_IBIN},    {"u8bin", FORMAT_U8BIN},
    {"i8bin", FORMAT_I8BIN},       {"npy", FORMAT_NPY},      {"csv", FORMAT_CSV},
    {"txt", FORMAT_CSV},           {"tsv", FORMAT_TSV},      {"tab", FORMAT_TSV},
    {"jsonl", FORMAT_JSONL},       {"ndjson", FORMAT_JSONL}, {"json", FORMAT_JSONL},
    {"word2vec", FORMAT_WORD2VEC}, {"vec", FORMAT_WORD2VEC}, {"glove", FORMAT_GLOVE},
    {"parquet", FORMAT_PARQUET},   {"pq", FORMAT_PARQUET},   {"arrow", FORMAT_ARROW},
    {"feather", FORMAT_ARROW},     {"npz", FORMAT_NPZ},      {"hdf5", FORMAT_HDF5},
    {"h5", FORMAT_HDF5},
};

static bool find_format(const char *name, size_t length, data_format *format)
{
    for (size_t i = 0; i < COUNT_OF(known_formats); i++) {
        const char *known = known_formats[i].name;
        if (strlen(known) == length && strncasecmp(name, known, length) == 0) {
            *format = known_formats[i].format;
            return true;
        }
    }
    return false;
}

bool format_of_name(const char *name, data_format *format, data_error *error)
{
    return find_format(name, strlen(name), format) ||
           data_fail(error, "unknown format '%s': use " FORMAT_NAMES, name);
}

bool path_is_gzipped(const char *path)
{
    const char *dot = strrchr(path, '.');
    return dot && strcasecmp(dot, GZIP_SUFFIX) == 0;
}

bool format_of_path(const char *path, data_format *format, data_error *error)
{
    size_t end = strlen(path) - (path_is_gzipped(path) ? strlen(GZIP_SUFFIX) : 0);
    size_t start = end;
    while (start > 0 && path[start - 1] != '.')
        start--;
    if (start > 0 && find_format(path + start, end - start, format))
        return true;
    return data_fail(error,
                     "%s: the format is not known: give --format, or a name that ends in %s. "
                     "Other formats go through Python, as in docs/moving-in.md",
                     path, FORMAT_NAMES);
}

bool format_is_text(data_format format)
{
    return format == FORMAT_CSV || format == FORMAT_TSV || format == FORMAT_JSONL ||
           format_holds_words(format);
}

bool format_holds_words(data_format format)
{
    return format == FORMAT_WORD2VEC || format == FORMAT_GLOVE;
}

bool format_check_supported(data_format format, const char *name, data_error *error)
{
    static const char *const titles[FORMAT_COUNT] = {[FORMAT_PARQUET] = "Parquet",
                                                     [FORMAT_ARROW] = "Arrow (Feather)",
                                                     [FORMAT_NPZ] = ".npz",
                                                     [FORMAT_HDF5] = "HDF5"};
    return !titles[format] ||
           data_fail(error,
                     "%s: this command neither reads nor writes %s files; docs/moving-in.md has a "
                     "Python recipe that turns one into .npy",
                     name, titles[format]);
}
