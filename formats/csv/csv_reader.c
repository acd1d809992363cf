/* Turns rows of cells into vectors. Every row must agree with the layout of the first ones. */
#include "formats/csv/csv_reader.h"

#include <inttypes.h>
#include <string.h>

#include "formats/csv/csv_layout.h"
#include "formats/text/id.h"
#include "formats/text/list.h"
#include "formats/text/number.h"

typedef struct csv_reader {
    vector_reader base;
    text_source source;
    csv_row row;
    csv_layout layout;
} csv_reader;

static bool fail_cell(const csv_reader *reader, size_t column, const char *cause,
                      const char *advice, data_error *error)
{
    span cell = csv_cell(&reader->row, column);
    return text_fail(&reader->source, reader->row.line, error, "column %zu: '%.*s' %s%s",
                     column + 1, SPAN_EXCERPT(cell), cause, advice);
}

static bool read_component(csv_reader *reader, size_t column, float *value, data_error *error)
{
    csv_layout *layout = &reader->layout;
    span cell = csv_cell(&reader->row, column);
    if (!layout->decimal_mark) {
        number_shape shape = number_inspect(cell);
        /* Semicolons come from places where a point separates thousands. */
        if (shape.may_be_grouped && (shape.mark == ',' || layout->table.delimiter == ';'))
            return fail_cell(reader, column, "may have a decimal mark or a thousands separator",
                             ": say --decimal point or --decimal comma", error);
        layout->decimal_mark = shape.mark;
    }
    const char *cause = number_parse(cell, layout->decimal_mark, value);
    if (!cause)
        return true;
    bool may_be_text = reader->base.rows_read == 0 && span_is_words(cell);
    return fail_cell(reader, column, cause,
                     may_be_text ? "; --columns says which columns hold the vector" : "", error);
}

static bool read_list(csv_reader *reader, size_t column, float *values, data_error *error)
{
    size_t count;
    if (!list_parse(csv_cell(&reader->row, column), LIST_PRINTED, values, reader->base.dim, &count,
                    error))
        return text_fail(&reader->source, reader->row.line, error, "%s", error->message);
    if (count != reader->base.dim)
        return text_fail(&reader->source, reader->row.line, error,
                         "the vector has %zu components, but that on line %" PRIu64 " has %zu",
                         count, reader->layout.table.first_line, reader->base.dim);
    return true;
}

static bool check_width(const csv_reader *reader, data_error *error)
{
    const csv_layout *layout = &reader->layout;
    size_t count = reader->row.count;
    bool has_list = layout->list_column != CSV_NO_COLUMN;
    /* Without a header, a list's row may be longer because the first row's last cell was empty. */
    bool may_be_longer = has_list && layout->table.header.count == 0 && layout->table.width > 1;
    bool may_be_shorter = has_list ? count > layout->list_column
                                   : layout->roles[layout->table.width - 1] != COLUMN_COMPONENT;
    if (count == layout->table.width ||
        (count > layout->table.width ? may_be_longer : may_be_shorter))
        return true;
    span first = csv_cell(&reader->row, 0);
    return text_fail(
        &reader->source, reader->row.line, error,
        "the row that starts with '%.*s' has %zu column%s, but line %" PRIu64 " has %zu",
        SPAN_EXCERPT(first), count, count == 1 ? "" : "s",
        layout->table.header.count ? layout->table.header.line : layout->table.first_line,
        layout->table.width);
}

static bool convert_row(csv_reader *reader, vector_row *vector, data_error *error)
{
    float *next_value = vector->values;
    for (size_t column = 0; column < reader->layout.table.width; column++) {
        column_role role = reader->layout.roles[column];
        span cell = csv_cell(&reader->row, column);
        if (role == COLUMN_COMPONENT && !read_component(reader, column, next_value++, error))
            return false;
        if (role == COLUMN_LIST && !read_list(reader, column, vector->values, error))
            return false;
        if (role == COLUMN_EMPTY && cell.length > 0)
            return fail_cell(reader, column, "is in a column that was empty so far", "", error);
        const char *cause = role == COLUMN_ID ? id_parse(cell, &vector->id) : NULL;
        if (cause)
            return fail_cell(reader, column, cause,
                             reader->base.rows_read ? "" : "; --id-column none numbers the rows",
                             error);
    }
    return true;
}

static read_result next_row(vector_reader *base, vector_row *vector, data_error *error)
{
    csv_reader *reader = (csv_reader *)base;
    read_result result;
    do
        result = csv_row_read_content(&reader->row, &reader->source, reader->layout.table.delimiter,
                                      error);
    while (result == READ_ROW && csv_repeats_header(&reader->layout.table, &reader->row));
    if (result != READ_ROW)
        return result;
    vector->line = reader->row.line;
    return check_width(reader, error) && convert_row(reader, vector, error) ? READ_ROW : READ_ERROR;
}

static void release(vector_reader *base)
{
    csv_reader *reader = (csv_reader *)base;
    csv_row_free(&reader->row);
    csv_row_free(&reader->layout.table.header);
    text_close(&reader->source);
}

vector_reader *csv_reader_open(FILE *file, const char *name, const reader_options *options,
                               data_error *error)
{
    csv_reader *reader = reader_allocate(sizeof *reader, name, error);
    if (!reader)
        return NULL;
    reader->base.next = next_row;
    reader->base.release = release;
    text_open(&reader->source, file, name);
    if (!csv_row_init(&reader->row, error) ||
        !csv_layout_detect(&reader->source, options, &reader->row, &reader->layout, error)) {
        reader_close(&reader->base);
        return NULL;
    }
    text_stop_holding(&reader->source);
    reader->base.dim = reader->layout.dim;
    reader->base.has_ids = reader->layout.id_column != CSV_NO_COLUMN;
    memcpy(reader->base.guess, reader->layout.guess, sizeof reader->base.guess);
    return &reader->base;
}
