/* Chooses the reader for a file's format. A new format is added here and in stream/format.c. */
#include "formats/file_reader.h"

#include <sys/stat.h>

#include "formats/binary/binary_reader.h"
#include "formats/csv/csv_reader.h"
#include "formats/jsonl/jsonl_reader.h"
#include "formats/stream/input.h"
#include "formats/words/words_reader.h"

static vector_reader *open_by_format(FILE *file, const char *name, const reader_options *options,
                                     data_error *error)
{
    if (!format_check_supported(options->format, name, error))
        return NULL;
    if (options->format == FORMAT_CSV || options->format == FORMAT_TSV)
        return csv_reader_open(file, name, options, error);
    if (options->delimiter || options->quotes) {
        data_error_set(error, "%s: --delimiter and --quotes are for CSV and TSV", name);
        return NULL;
    }
    if (options->format == FORMAT_JSONL)
        return jsonl_reader_open(file, name, options, error);
    if (format_holds_words(options->format))
        return words_reader_open(file, name, options, error);
    if (options->id_column || options->columns || options->header || options->decimal) {
        data_error_set(
            error, "%s: --id-column, --columns, --header and --decimal are for text files", name);
        return NULL;
    }
    return binary_reader_open(file, name, options->format, error);
}

vector_reader *reader_open_stream(FILE *file, const char *name, const reader_options *options,
                                  data_error *error)
{
    reader_options chosen = options ? *options : (reader_options){0};
    if (chosen.format == FORMAT_UNKNOWN && !format_of_path(name, &chosen.format, error))
        return NULL;
    vector_reader *reader = open_by_format(file, name, &chosen, error);
    if (reader && chosen.dim && reader->dim != chosen.dim) {
        data_error_set(error, "%s: has %zu dimensions, but %zu are expected", name, reader->dim,
                       chosen.dim);
        reader_close(reader);
        return NULL;
    }
    return reader;
}

vector_reader *reader_open(const char *path, const reader_options *options, data_error *error)
{
    FILE *file = input_open(path, error);
    if (!file)
        return NULL;
    vector_reader *reader = reader_open_stream(file, input_name(path), options, error);
    if (!reader) {
        input_close(file);
        return NULL;
    }
    reader->owned_file = file;
    struct stat status;
    if (fstat(fileno(file), &status) == 0 && S_ISREG(status.st_mode))
        reader->file_bytes = (uint64_t)status.st_size;
    return reader;
}
