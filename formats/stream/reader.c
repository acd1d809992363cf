/* What all readers share: limits, batches and progress; and the reader of memory. */
#include "formats/stream/reader.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "formats/stream/input.h"
#include "formats/support/array.h"

void skipped_add(skipped_lines *skipped, skip_reason reason, uint64_t line, uint64_t count)
{
    if (skipped->count[reason] == 0)
        skipped->first_line[reason] = line;
    skipped->count[reason] += count;
    skipped->total += count;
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

void reader_remark(vector_reader *reader, const char *format, ...)
{
    size_t used = strlen(reader->guess);
    if (used > 0 && used + 2 < sizeof reader->guess)
        used += (size_t)snprintf(reader->guess + used, sizeof reader->guess - used, "; ");
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(reader->guess + used, sizeof reader->guess - used, format, arguments);
    va_end(arguments);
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
    id_log *log = reader->checks_ids && reader->ids_are_guessed ? &reader->guessed_ids : NULL;
    if (log && result == READ_ROW && !id_log_add(log, row->id, row->line, reader->name, error))
        return READ_ERROR;
    if (log && result == READ_END && !id_log_check(log, reader->name, error))
        return READ_ERROR;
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
    for (size_t capacity = 0;;) {
        float *grown = array_reserve(*values, &capacity, *count + 1, row_bytes);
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
    free(reader->guessed_ids.entries);
    free(reader);
}
