/* Maps names and extensions, in any case, to formats. */
#include "formats/stream/format.h"

#include <string.h>
#include <strings.h>

static const struct {
    const char *name;
    data_format format;
} known_formats[] = {
    {"fvecs", FORMAT_FVECS},       {"ivecs", FORMAT_IVECS},  {"fbin", FORMAT_FBIN},
    {"ibin", FORMAT_IBIN},         {"npy", FORMAT_NPY},      {"csv", FORMAT_CSV},
    {"txt", FORMAT_CSV},           {"tsv", FORMAT_TSV},      {"tab", FORMAT_TSV},
    {"jsonl", FORMAT_JSONL},       {"ndjson", FORMAT_JSONL}, {"json", FORMAT_JSONL},
    {"word2vec", FORMAT_WORD2VEC}, {"vec", FORMAT_WORD2VEC}, {"glove", FORMAT_GLOVE},
};

bool format_of_name(const char *name, data_format *format, data_error *error)
{
    for (size_t i = 0; i < COUNT_OF(known_formats); i++) {
        if (strcasecmp(name, known_formats[i].name) == 0) {
            *format = known_formats[i].format;
            return true;
        }
    }
    return data_fail(error, "unknown format '%s': use " FORMAT_NAMES, name);
}

bool format_of_path(const char *path, data_format *format, data_error *error)
{
    const char *dot = strrchr(path, '.');
    if (dot && format_of_name(dot + 1, format, error))
        return true;
    return data_fail(error, "%s: the format is not known: give --format, or a name that ends in %s",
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
