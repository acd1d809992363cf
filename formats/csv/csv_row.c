/* RFC 4180's quoting, and the looser habits of spreadsheets and SQL clients. */
#include "formats/csv/csv_row.h"

#include <stdlib.h>
#include <string.h>

#include "formats/text/number.h"

bool csv_row_init(csv_row *row, data_error *error)
{
    *row = (csv_row){.cells = malloc(CSV_MAX_COLUMNS * sizeof(span))};
    return row->cells || data_fail(error, "out of memory for a row of text");
}

void csv_row_free(csv_row *row)
{
    free(row->text.bytes);
    free(row->cells);
    *row = (csv_row){0};
}

span csv_cell(const csv_row *row, size_t column)
{
    return column < row->count ? row->cells[column] : span_of("");
}

static bool ends_cell(int character, char delimiter)
{
    return character == delimiter || character == '\n' || character == EOF ||
           (delimiter == ' ' && character == '\t');
}

static void skip_padding(text_source *source, char delimiter)
{
    while (text_peek(source) == ' ' || (text_peek(source) == '\t' && delimiter != '\t'))
        text_get(source);
}

/* Reads up to the closing quote. Returns false if there is none. A quote inside is "", or \" from
 * MariaDB. Text after a lone quote still belongs to the cell, so a stray one ends the quoting. */
static bool read_quoted(csv_row *row, text_source *source, char delimiter)
{
    for (int previous = 0, next; (next = text_get(source)) != EOF; previous = next) {
        if (next == '"' && text_peek(source) == '"') {
            text_get(source);
            if (previous == '\\' && ends_cell(text_peek(source), delimiter))
                return true;
        } else if (next == '"' && (previous != '\\' || ends_cell(text_peek(source), delimiter))) {
            return true;
        }
        text_keep(source, &row->text, next);
    }
    return false;
}

/* Reads a list of numbers up to its closing bracket, whatever delimiters it holds. */
static void read_bracketed(csv_row *row, text_source *source)
{
    text_keep(source, &row->text, text_get(source));
    while (text_peek(source) == ' ')
        text_keep(source, &row->text, text_get(source));
    int next = text_peek(source);
    if (next == EOF || !strchr("0123456789+-.", next))
        return;
    for (; next != ']' && next != '}' && next != '\n' && next != EOF; next = text_peek(source))
        text_keep(source, &row->text, text_get(source));
}

static bool read_cell(csv_row *row, text_source *source, char delimiter, size_t *length)
{
    size_t start = row->text.length;
    skip_padding(source, delimiter);
    int first = text_peek(source);
    if (first == '"') {
        text_get(source);
        if (!read_quoted(row, source, delimiter))
            return false;
    } else if ((first == '[' || first == '{') && delimiter != '\t' && delimiter != '|') {
        read_bracketed(row, source);
    }
    while (!ends_cell(text_peek(source), delimiter))
        text_keep(source, &row->text, text_get(source));
    *length = row->text.length - start;
    return true;
}

/* The text may move while it grows, so the cells have only their lengths until it is complete. */
static void place_cells(csv_row *row, size_t columns)
{
    const char *start = row->text.bytes;
    for (size_t column = 0; column < columns && row->text.length > 0; column++) {
        size_t length = row->cells[column].length;
        row->cells[column] = span_trim((span){start, length});
        row->count = row->cells[column].length > 0 ? column + 1 : row->count;
        start += length;
    }
}

static bool read_cells(csv_row *row, text_source *source, char delimiter, data_error *error)
{
    size_t columns = 0;
    for (int end = 0; end != '\n' && end != EOF; end = text_get(source)) {
        if (columns == CSV_MAX_COLUMNS)
            return text_fail(source, row->line, error,
                             "has more than %d columns; a vector has at most %d components",
                             CSV_MAX_COLUMNS, READER_MAX_DIM);
        if (!read_cell(row, source, delimiter, &row->cells[columns++].length))
            return text_fail(source, row->line, error, "the quote in column %zu is never closed",
                             columns);
    }
    place_cells(row, columns);
    return text_check(source, error);
}

read_result csv_row_read(csv_row *row, text_source *source, char delimiter, data_error *error)
{
    text_start_row(source);
    row->line = source->line;
    row->count = row->text.length = 0;
    if (text_peek(source) == EOF)
        return text_check(source, error) ? READ_END : READ_ERROR;
    bool starts_with_hash = text_peek(source) == '#';
    if (!read_cells(row, source, delimiter, error))
        return READ_ERROR;
    /* A spreadsheet's #N/A or #REF! is a faulty value, and must not hide its row. */
    span first = csv_cell(row, 0);
    row->is_comment = starts_with_hash && first.length > 0 && !number_is_placeholder(first);
    if (row->is_comment)
        row->cells[0] = span_trim((span){first.start + 1, first.length - 1});
    if (row->is_comment && delimiter == ' ' && row->cells[0].length == 0)
        memmove(row->cells, row->cells + 1, --row->count * sizeof(span));
    return READ_ROW;
}

static bool is_made_of(span text, const char *characters)
{
    for (size_t i = 0; i < text.length; i++)
        if (!strchr(characters, text.start[i]))
            return false;
    return true;
}

bool csv_row_is_blank(const csv_row *row)
{
    if (row->count == 0)
        return true;
    span whole = span_trim((span){row->text.bytes, row->text.length});
    if (whole.length >= 3 && is_made_of(whole, "-+=:|` "))
        for (size_t i = 0; i < row->count; i++)
            if (row->cells[i].length >= 3)
                return true;
    return whole.length >= 6 && whole.start[0] == '(' && whole.start[whole.length - 1] == ')' &&
           is_made_of(whole, "(0123456789 rows)") && memchr(whole.start, 'w', whole.length);
}

read_result csv_row_read_content(csv_row *row, text_source *source, char delimiter,
                                 data_error *error)
{
    read_result result;
    do
        result = csv_row_read(row, source, delimiter, error);
    while (result == READ_ROW && (row->is_comment || csv_row_is_blank(row)));
    return result;
}
