/* Goes through a table from its first line, and makes each row a vector or counts it as skipped. */
#include "formats/csv/csv_reader.h"

#include <inttypes.h>
#include <string.h>

#include "formats/csv/csv_layout.h"
#include "formats/text/id.h"
#include "formats/text/list.h"
#include "formats/text/number.h"

#define OR_COLUMNS "; --columns says which columns hold the vector"

typedef struct csv_reader {
    vector_reader base;
    text_source source;
    csv_row row, rival; /* The second is the same text, split without regard to quotes. */
    bool trusts_quotes, has_hash_remark;
    csv_layout layout;
} csv_reader;

/* `error` has the cause. This adds the line, and the options for the guesses that the row fails. */
static bool fail_row(const csv_reader *reader, const char *advice, data_error *error)
{
    const csv_table *table = &reader->layout.table;
    const csv_row *row = &reader->row;
    bool is_near_top = reader->base.rows_read < 2 && table->header.count == 0;
    bool may_be_split_wrongly = row->width != table->header.width || row->lines > 1 ||
                                reader->base.skipped.count[SKIP_TITLE] > 0;
    return text_fail(&reader->source, row->start.line, error, "%s%s%s%s", error->message, advice,
                     is_near_top ? "; --header yes takes the first row for names" : "",
                     may_be_split_wrongly ? table->advice : "");
}

static bool fail_cell(const csv_reader *reader, size_t column, const char *cause,
                      const char *advice, data_error *error)
{
    span cell = csv_cell(&reader->row, column);
    data_error_set(error, "column %zu: '%.*s' %s", column + 1, SPAN_EXCERPT(cell), cause);
    return fail_row(reader, advice, error);
}

static bool read_component(csv_reader *reader, size_t column, float *value, data_error *error)
{
    csv_layout *layout = &reader->layout;
    span cell = csv_cell(&reader->row, column);
    if (!layout->decimal_mark) {
        number_shape shape = number_inspect(cell);
        /* Semicolons come from places where a point separates thousands. */
        if (shape.may_be_grouped && (shape.mark == ',' || layout->table.dialect.delimiter == ';'))
            return fail_cell(reader, column, "may have a decimal mark or a thousands separator",
                             ": say --decimal point or --decimal comma", error);
        layout->decimal_mark = shape.mark;
    }
    const char *cause = number_parse(cell, layout->decimal_mark, value);
    return !cause ||
           fail_cell(reader, column, cause,
                     strstr(cause, "decimal") ? "; --decimal says which" OR_COLUMNS : OR_COLUMNS,
                     error);
}

/* Without `values`, this takes the dimension from the list. */
static bool read_list(csv_reader *reader, float *values, data_error *error)
{
    size_t count, dim = reader->base.dim;
    span cell = csv_cell(&reader->row, reader->layout.list_column);
    if (!list_parse(cell, LIST_PRINTED, values, dim, values ? &count : &reader->base.dim, error))
        return fail_row(reader, OR_COLUMNS, error);
    if (!values || count == dim)
        return true;
    data_error_set(error, "the vector has %zu components, but that on line %" PRIu64 " has %zu",
                   count, reader->layout.table.first.line, dim);
    return fail_row(reader, OR_COLUMNS, error);
}

static bool has_width(const csv_layout *layout, const csv_row *row)
{
    /* Without a header, the first row beside a list may have lacked its last cells. */
    bool may_be_longer = layout->list_column != CSV_NO_COLUMN && layout->table.header.count == 0 &&
                         layout->table.width > 1;
    return row->width >= layout->least_width &&
           (row->count <= layout->table.width || may_be_longer);
}

/* Whether the row has the table's shape: it is a vector, be it a faulty one. */
static bool has_shape(const csv_layout *layout, const csv_row *row)
{
    size_t values = 0, wholes = 0, empty = 0, others = 0;
    for (size_t i = row->has_hash; i < layout->least_width; i++) {
        span cell = csv_cell(row, i);
        column_role role = layout->roles[i];
        bool is_value = role == COLUMN_LIST ? list_is_meant(cell) || number_is_placeholder(cell)
                                            : number_is_meant(cell);
        if (role <= COLUMN_IGNORED)
            continue;
        values += is_value;
        wholes += number_inspect(cell).is_whole;
        empty += cell.length == 0;
        others += !is_value && cell.length > 0;
    }
    if (!has_width(layout, row))
        return false;
    if (row->has_hash && layout->roles[0] == COLUMN_IGNORED) /* Text may well start with '#'. */
        return values > 0 || others == 0;
    /* Where the first column is numbers, "#8" was commented out, and "# rows,3" is a remark. */
    span first = csv_cell(row, 0);
    if (row->has_hash && span_drop_prefix(&first, "#") &&
        (values == wholes || span_trim(first).length == 0 || number_is_meant(span_trim(first))))
        return false;
    return values > 0 && empty + others == 0;
}

/* A bit for each column with a value, modulo 64. */
static uint64_t value_columns(const csv_row *row)
{
    uint64_t columns = 0;
    for (size_t i = 0; i < row->count; i++)
        if (number_is_meant(row->cells[i]) || list_is_meant(row->cells[i]))
            columns |= (uint64_t)1 << i % 64;
    return columns;
}

/* A program that quotes nothing leaves stray quotes, which can join cells and whole rows. So a row
 * that spans lines or lacks cells is read again without quoting, and must then make no sense.
 * Its first line is compared with its last, since the layout may stem from joined rows. */
static bool check_quotes(csv_reader *reader, bool is_data, data_error *error)
{
    const csv_layout *layout = &reader->layout;
    csv_row *row = &reader->row, *rival = &reader->rival;
    if (reader->trusts_quotes || (row->lines == 1 && row->width >= layout->table.width))
        return true;
    csv_dialect plain = {layout->table.dialect.delimiter,
                         .has_brackets = row->lines > 1 || layout->list_column != CSV_NO_COLUMN};
    /* Such a program writes tabs, and joined rows can mislead the guess at the delimiter too. */
    if (row->lines > 1 && memchr(row->text.bytes, '\t', row->text.length))
        plain.delimiter = '\t';
    text_position end = text_tell(&reader->source);
    uint64_t first_width = 0, first_values = 0;
    bool is_doubtful = false;
    text_seek(&reader->source, row->start);
    for (uint64_t i = 0; i < row->lines; i++) {
        if (csv_row_read(rival, &reader->source, plain, error) != READ_ROW)
            break;
        if (!is_data || row->lines == 1)
            is_doubtful |= rival->width >= layout->table.width && has_shape(layout, rival);
        if (i == 0) {
            first_width = rival->width;
            first_values = value_columns(rival);
        } else if (i + 1 == row->lines && rival->width == first_width) {
            is_doubtful |= (first_values & value_columns(rival)) != 0;
        }
    }
    text_seek(&reader->source, end);
    return !is_doubtful ||
           text_fail(&reader->source, row->start.line, error,
                     "a quote or bracket joins what may be separate %s: say --quotes no if the "
                     "file quotes nothing, as from mariadb -B, or else --quotes yes",
                     row->lines > 1 ? "rows" : "cells");
}

static bool is_skipped(csv_reader *reader, skip_reason *reason)
{
    const csv_table *table = &reader->layout.table;
    const csv_row *row = &reader->row;
    bool is_below_header = table->header.count > 0 && row->start.line >= table->header.start.line;
    bool is_header = is_below_header && (row->start.line == table->header.start.line ||
                                         csv_repeats_header(table, row));
    if (is_header || !csv_row_is_filler(row, reason)) {
        *reason = is_below_header ? SKIP_HEADER : SKIP_TITLE;
        if (is_header || row->start.line >= table->first.line || reader->base.rows_read > 0)
            return is_header;
    }
    if (!has_shape(&reader->layout, row))
        return true;
    if (row->has_hash && !reader->has_hash_remark)
        reader_remark(&reader->base,
                      "rows that start with '#' and have the table's shape are vectors, not "
                      "comments; the first is line %" PRIu64,
                      row->start.line);
    reader->has_hash_remark |= row->has_hash;
    return false;
}

/* Whether a row of data lies below the header and within the table's columns. */
static bool check_place(const csv_reader *reader, data_error *error)
{
    const csv_table *table = &reader->layout.table;
    const csv_row *row = &reader->row;
    if (table->header.count > 0 && row->start.line < table->header.start.line)
        return text_fail(
            &reader->source, row->start.line, error,
            "has the table's shape, but the header is below it; if that is none, say --header no%s",
            table->advice);
    if (has_width(&reader->layout, row))
        return true;
    size_t width = row->count > table->width ? row->count : row->width;
    return text_fail(&reader->source, row->start.line, error,
                     "the row that starts with '%.*s' has %zu column%s, but line %" PRIu64
                     " has %zu%s",
                     SPAN_EXCERPT(csv_cell(row, 0)), width, width == 1 ? "" : "s",
                     table->header.count ? table->header.start.line : table->first.line,
                     table->width, table->advice);
}

static read_result find_row(csv_reader *reader, data_error *error)
{
    csv_row *row = &reader->row;
    for (;;) {
        read_result result =
            csv_row_read(row, &reader->source, reader->layout.table.dialect, error);
        if (result != READ_ROW)
            return result;
        skip_reason reason;
        bool is_data = !is_skipped(reader, &reason);
        if (!check_quotes(reader, is_data, error))
            return READ_ERROR;
        if (is_data)
            return check_place(reader, error) ? READ_ROW : READ_ERROR;
        skipped_add(&reader->base.skipped, reason, row->start.line, row->lines);
    }
}

static bool convert_row(csv_reader *reader, vector_row *vector, data_error *error)
{
    float *next_value = vector->values;
    vector->line = reader->row.start.line;
    for (size_t column = 0; column < reader->layout.table.width; column++) {
        column_role role = reader->layout.roles[column];
        span cell = csv_cell(&reader->row, column);
        if (role == COLUMN_COMPONENT && !read_component(reader, column, next_value++, error))
            return false;
        if (role == COLUMN_LIST && !read_list(reader, vector->values, error))
            return false;
        if (role == COLUMN_EMPTY && cell.length > 0)
            return fail_cell(reader, column, "is in a column that was empty so far", OR_COLUMNS,
                             error);
        const char *cause = role == COLUMN_ID ? id_parse(cell, &vector->id) : NULL;
        if (cause)
            return fail_cell(reader, column, cause,
                             "; --id-column names another column, or none to number the rows",
                             error);
    }
    return true;
}

/* GloVe's files end in .txt too, and words such as " and 1990 fail here in many ways. */
static read_result suggest_words(const csv_reader *reader, data_error *error)
{
    const csv_table *table = &reader->layout.table;
    if (table->header.count == 0 && table->dialect.delimiter == ' ')
        data_error_set(error, "%s; word vectors need --format glove or word2vec", error->message);
    return READ_ERROR;
}

/* Opening has found the first row already. */
static read_result next_row(vector_reader *base, vector_row *vector, data_error *error)
{
    csv_reader *reader = (csv_reader *)base;
    read_result result = base->rows_read == 0 ? READ_ROW : find_row(reader, error);
    if (result == READ_END || (result == READ_ROW && convert_row(reader, vector, error)))
        return result;
    return suggest_words(reader, error);
}

static bool find_first_row(csv_reader *reader, data_error *error)
{
    text_seek(&reader->source, (text_position){.line = 1});
    read_result result = find_row(reader, error);
    if (result == READ_END)
        return text_fail(&reader->source, reader->layout.table.first.line, error,
                         "only comments follow%s", reader->layout.table.advice);
    if (result == READ_ERROR ||
        (reader->layout.list_column != CSV_NO_COLUMN && !read_list(reader, NULL, error)))
        return false;
    text_stop_holding(&reader->source);
    if (reader->base.dim >= 1 && reader->base.dim <= READER_MAX_DIM)
        return true;
    data_error_set(error, "the vector has %zu components; 1 to %d are allowed", reader->base.dim,
                   READER_MAX_DIM);
    return fail_row(reader, OR_COLUMNS, error);
}

static void release(vector_reader *base)
{
    csv_reader *reader = (csv_reader *)base;
    csv_row_free(&reader->row);
    csv_row_free(&reader->rival);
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
    reader->trusts_quotes = options->quotes != NULL;
    text_open(&reader->source, file, name);
    csv_layout *layout = &reader->layout;
    if (csv_row_init(&reader->row, error) && csv_row_init(&reader->rival, error) &&
        csv_row_init(&layout->table.header, error) &&
        csv_layout_detect(&reader->source, options, &reader->row, layout, &reader->base, error) &&
        find_first_row(reader, error))
        return &reader->base;
    suggest_words(reader, error);
    reader_close(&reader->base);
    return NULL;
}
