/* What all readers share: choosing one by format, limits, batches, and the reader of memory. */
#include "reader.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "binary_reader.h"
#include "csv_reader.h"
#include "jsonl_reader.h"

FILE *input_open(const char *path, data_error *error)
{
    if (strcmp(path, "-") == 0)
        return stdin;
    struct stat status;
    if (stat(path, &status) == 0 && S_ISDIR(status.st_mode)) {
        data_error_set(error, "%s: is a folder, not a file", path);
        return NULL;
    }
    FILE *file = fopen(path, "rb");
    if (!file)
        data_error_set(error, "%s: %s", path, strerror(errno));
    return file;
}

const char *input_name(const char *path)
{
    return strcmp(path, "-") == 0 ? "standard input" : path;
}

void input_close(FILE *file)
{
    if (file && file != stdin)
        (void)fclose(file);
}

void *reader_allocate(size_t bytes, const char *name, data_error *error)
{
    vector_reader *reader = data_allocate(1, bytes, error);
    if (reader) {
        reader->name = name;
        reader->count = READER_UNKNOWN_COUNT;
        reader->limit = UINT64_MAX;
    }
    return reader;
}

static vector_reader *open_by_format(FILE *file, const char *name, const reader_options *options,
                                     data_error *error)
{
    if (options->format == FORMAT_JSONL)
        return jsonl_reader_open(file, name, options, error);
    if (format_is_text(options->format))
        return csv_reader_open(file, name, options, error);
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

typedef struct memory_reader {
    vector_reader base;
    const float *values;
} memory_reader;

static read_result next_from_memory(vector_reader *base, vector_row *row, data_error *error)
{
    (void)error;
    if (base->rows_read == base->count)
        return READ_END;
    const float *values = ((memory_reader *)base)->values + base->rows_read * base->dim;
    memcpy(row->values, values, base->dim * sizeof(float));
    return READ_ROW;
}

vector_reader *reader_open_memory(const float *values, size_t count, size_t dim, data_error *error)
{
    memory_reader *reader = reader_allocate(sizeof *reader, "memory", error);
    if (!reader)
        return NULL;
    reader->values = values;
    reader->base.count = count;
    reader->base.dim = dim;
    reader->base.next = next_from_memory;
    return &reader->base;
}

void reader_limit(vector_reader *reader, uint64_t count)
{
    reader->limit = count;
    if (reader->count != READER_UNKNOWN_COUNT && count < reader->count)
        reader->count = count;
}

read_result reader_next(vector_reader *reader, vector_row *row, data_error *error)
{
    if (reader->rows_read >= reader->limit)
        return READ_END;
    row->id = reader->rows_read;
    row->line = 0;
    read_result result = reader->next(reader, row, error);
    if (result == READ_ROW)
        reader->rows_read++;
    else if (result == READ_END)
        reader->limit = reader->rows_read;
    return result;
}

bool reader_read(vector_reader *reader, size_t capacity, float *values, uint64_t *ids,
                 uint64_t *lines, size_t *count, data_error *error)
{
    for (*count = 0; *count < capacity; ++*count) {
        vector_row row = {.values = values + *count * reader->dim};
        read_result result = reader_next(reader, &row, error);
        if (result != READ_ROW)
            return result == READ_END;
        if (ids)
            ids[*count] = row.id;
        if (lines)
            lines[*count] = row.line;
    }
    return true;
}

bool reader_read_all(vector_reader *reader, float **values, size_t *count, data_error *error)
{
    size_t row_bytes = reader->dim * sizeof(float);
    *values = NULL;
    *count = 0;
    /* Grows with what has been read: the count in a header from a pipe is not to be trusted. */
    for (size_t capacity = 256;; capacity *= 2) {
        float *grown =
            capacity <= SIZE_MAX / row_bytes ? realloc(*values, capacity * row_bytes) : NULL;
        if (!grown) {
            data_error_set(error, "%s: out of memory after %zu rows", reader->name, *count);
            break;
        }
        *values = grown;
        size_t added;
        float *end = grown + *count * reader->dim;
        if (!reader_read(reader, capacity - *count, end, NULL, NULL, &added, error))
            break;
        *count += added;
        if (*count < capacity)
            return true;
    }
    free(*values);
    *values = NULL;
    return false;
}

double reader_fraction(const vector_reader *reader)
{
    if (reader->count != READER_UNKNOWN_COUNT)
        return reader->count ? (double)reader->rows_read / (double)reader->count : 1;
    if (reader->file_bytes)
        return (double)ftello(reader->owned_file) / (double)reader->file_bytes;
    return -1;
}

void reader_close(vector_reader *reader)
{
    if (!reader)
        return;
    if (reader->release)
        reader->release(reader);
    input_close(reader->owned_file);
    free(reader);
}
