/* RFC 4180's quoting, and the looser habits of spreadsheets and SQL clients. */
#include "csv_row.h"

#include <stdlib.h>
#include <string.h>

/* The source notices a long row only when it refills, so a row may overshoot by a chunk. */
#define TEXT_CAPACITY (TEXT_MAX_ROW_BYTES + 65536)

bool csv_row_init(csv_row *row, data_error *error)
{
    /* Not calloc(): only the pages that a row reaches should ever be touched. */
    *row =
        (csv_row){.text = malloc(TEXT_CAPACITY), .cells = malloc(CSV_MAX_COLUMNS * sizeof(span))};
    return (row->text && row->cells) || data_fail(error, "out of memory for a row of text");
}

void csv_row_free(csv_row *row)
{
    free(row->text);
    free(row->cells);
    *row = (csv_row){0};
}

span csv_cell(const csv_row *row, size_t column)
{
    return column < row->count ? row->cells[column] : span_of("");
}

static void append(csv_row *row, int character)
{
    if (row->text_length < TEXT_CAPACITY)
        row->text[row->text_length++] = (char)character;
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
        append(row, next);
    }
    return false;
}

/* Reads a list of numbers up to its closing bracket, whatever delimiters it holds. */
static void read_bracketed(csv_row *row, text_source *source)
{
    append(row, text_get(source));
    while (text_peek(source) == ' ')
        append(row, text_get(source));
    int next = text_peek(source);
    if (next == EOF || !strchr("0123456789+-.", next))
        return;
    for (; next != ']' && next != '}' && next != '\n' && next != EOF; next = text_peek(source))
        append(row, text_get(source));
}

static bool read_cell(csv_row *row, text_source *source, char delimiter, span *cell)
{
    size_t start = row->text_length;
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
        append(row, text_get(source));
    *cell = span_trim((span){row->text + start, row->text_length - start});
    return true;
}

static bool read_cells(csv_row *row, text_source *source, char delimiter, data_error *error)
{
    for (size_t column = 0;; column++) {
        if (column == CSV_MAX_COLUMNS)
            return text_fail(source, row->line, error,
                             "has more than %d columns; a vector has at most %d components",
                             CSV_MAX_COLUMNS, READER_MAX_DIM);
        if (!read_cell(row, source, delimiter, &row->cells[column]))
            return text_fail(source, row->line, error, "the quote in column %zu is never closed",
                             column + 1);
        if (row->cells[column].length > 0)
            row->count = column + 1;
        int end = text_get(source);
        if (end == '\n' || end == EOF)
            break;
    }
    if (row->text_length == TEXT_CAPACITY)
        return text_fail(source, row->line, error, "the row is longer than 4 MB");
    return text_check(source, error);
}

read_result csv_row_read(csv_row *row, text_source *source, char delimiter, data_error *error)
{
    text_start_row(source);
    row->line = source->line;
    row->count = row->text_length = 0;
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
    span whole = span_trim((span){row->text, row->text_length});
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
