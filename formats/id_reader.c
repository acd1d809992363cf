/* Reads ids through the binary reader or the row splitter. */
#include "formats/id_reader.h"

#include <stdlib.h>

#include "formats/binary/binary_reader.h"
#include "formats/csv/csv_row.h"
#include "formats/stream/input.h"
#include "formats/text/column_name.h"
#include "formats/text/id.h"

struct id_reader {
    FILE *owned_file;
    vector_reader *binary; /* NULL for text. */
    text_source source;
    csv_row row;
    bool is_past_first_row;
    skipped_lines skipped;
};

static bool prepare(id_reader *reader, FILE *file, const char *name, data_error *error)
{
    data_format format;
    if (!format_of_path(name, &format, error) || format_is_text(format)) {
        text_open(&reader->source, file, name);
        text_stop_holding(&reader->source);
        return csv_row_init(&reader->row, error);
    }
    reader->binary = binary_reader_open_ids(file, name, format, error);
    if (reader->binary && reader->binary->dim != 1)
        return data_fail(error, "%s: has %zu columns, but a list of ids has one", name,
                         reader->binary->dim);
    return reader->binary != NULL;
}

id_reader *id_reader_open_stream(FILE *file, const char *name, data_error *error)
{
    id_reader *reader = data_allocate(1, sizeof *reader, error);
    if (reader && prepare(reader, file, name, error))
        return reader;
    id_reader_close(reader);
    return NULL;
}

id_reader *id_reader_open(const char *path, data_error *error)
{
    FILE *file = input_open(path, error);
    id_reader *reader = file ? id_reader_open_stream(file, input_name(path), error) : NULL;
    if (reader)
        reader->owned_file = file;
    else
        input_close(file);
    return reader;
}

static bool is_skipped(id_reader *reader, skip_reason *reason)
{
    csv_row *row = &reader->row;
    if (csv_row_is_filler(row, reason))
        return true;
    /* A spreadsheet's empty second column, or a list from a program's source. */
    if (!span_drop_suffix(&row->cells[0], ","))
        span_drop_suffix(&row->cells[0], ";");
    bool is_first = !reader->is_past_first_row;
    reader->is_past_first_row = true;
    *reason = SKIP_HEADER;
    return is_first && row->lines == 1 && name_means_id(row->cells[0]);
}

const skipped_lines *id_reader_skipped(const id_reader *reader)
{
    return &reader->skipped;
}

read_result id_reader_next(id_reader *reader, uint64_t *id, data_error *error)
{
    if (reader->binary)
        return binary_reader_next_ids(reader->binary, id, error);
    csv_row *row = &reader->row;
    csv_dialect dialect = {.delimiter = '\t', .has_quotes = true};
    read_result result;
    skip_reason reason;
    while ((result = csv_row_read(row, &reader->source, dialect, error)) == READ_ROW &&
           is_skipped(reader, &reason))
        skipped_add(&reader->skipped, reason, row->start.line, row->lines);
    if (result != READ_ROW)
        return result;
    const char *cause =
        row->count > 1 ? "is followed by more; give one id a line" : id_parse(row->cells[0], id);
    if (!cause)
        return READ_ROW;
    text_error_set(&reader->source, row->start.line, error, "'%.*s' %s",
                   SPAN_EXCERPT(row->cells[0]), cause);
    return READ_ERROR;
}

void id_reader_close(id_reader *reader)
{
    if (!reader)
        return;
    reader_close(reader->binary);
    csv_row_free(&reader->row);
    text_close(&reader->source);
    input_close(reader->owned_file);
    free(reader);
}
