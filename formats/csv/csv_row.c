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

/* Reads a quoted cell up to its closing quote, and returns whether there is one. A quote inside is
 * "". Unless strict, it may be \" as from MariaDB, and text may follow the closing quote. */
static bool read_quoted(csv_row *row, text_source *source, char delimiter, bool is_strict)
{
    /* A wrong guess at the dialect must not run into the source's limit, which is final. */
    uint64_t limit = row->start.offset + TEXT_MAX_ROW_BYTES - 2;
    text_get(source);
    for (int previous = 0, next; text_tell(source).offset < limit; previous = next) {
        if ((next = text_get(source)) == EOF)
            break;
        bool is_doubled = next == '"' && text_peek(source) == '"' && text_get(source);
        bool is_last = next == '"' && ends_cell(text_peek(source), delimiter);
        if (!is_strict && previous == '\\' ? is_last : next == '"' && !is_doubled)
            return is_last || !is_strict;
        text_keep(source, &row->text, next);
    }
    return false;
}

/* Reads a list of numbers up to its closing bracket, and returns whether it is one. */
static bool read_bracketed(csv_row *row, text_source *source)
{
    do
        text_keep(source, &row->text, text_get(source));
    while (text_peek(source) == ' ');
    int next = text_peek(source);
    if (next == EOF || !strchr("0123456789+-.", next))
        return false;
    for (; next != EOF && !strchr("[]{}\"\n", next); next = text_peek(source))
        text_keep(source, &row->text, text_get(source));
    return next == ']' || next == '}';
}

static bool read_cell(csv_row *row, text_source *source, csv_dialect dialect)
{
    size_t start = row->text.length;
    char delimiter = dialect.delimiter;
    int first;
    while ((first = text_peek(source)) == ' ' || (first == '\t' && delimiter != '\t'))
        text_get(source);
    text_position opening = text_tell(source);
    bool is_quoted = first == '"' && dialect.has_quotes;
    bool is_list = (first == '[' || first == '{') && dialect.has_brackets && delimiter != '\t' &&
                   delimiter != '|';
    if (is_quoted ? !read_quoted(row, source, delimiter, true)
                  : is_list && !read_bracketed(row, source)) {
        text_seek(source, opening);
        row->text.length = start;
        if (is_quoted && !read_quoted(row, source, delimiter, false))
            return false;
    }
    while (!ends_cell(text_peek(source), delimiter))
        text_keep(source, &row->text, text_get(source));
    row->cells[row->width - 1].length = row->text.length - start;
    return true;
}

static bool read_cells(csv_row *row, text_source *source, csv_dialect dialect, data_error *error)
{
    int end = 0;
    for (; end != '\n' && end != EOF; end = text_get(source)) {
        if (row->width++ == CSV_MAX_COLUMNS)
            return text_fail(source, row->start.line, error,
                             "has more than %d columns; a vector has at most %d components",
                             CSV_MAX_COLUMNS, READER_MAX_DIM);
        if (!read_cell(row, source, dialect))
            return text_fail(source, row->start.line, error,
                             "the quote in column %zu is never closed, or the row is longer than "
                             "4 MB; if it is mere text, say --quotes no or the right --delimiter",
                             row->width);
    }
    row->lines = source->line - row->start.line + (end == EOF);
    /* The text may move while it grows, so the cells have had only their lengths so far. */
    span rest = {row->text.bytes, row->text.length};
    for (size_t column = 0; column < row->width && rest.length > 0; column++) {
        row->cells[column] = span_trim(span_take(&rest, row->cells[column].length));
        row->count = row->cells[column].length > 0 ? column + 1 : row->count;
    }
    return text_check(source, error);
}

read_result csv_row_read(csv_row *row, text_source *source, csv_dialect dialect, data_error *error)
{
    text_start_row(source);
    row->start = text_tell(source);
    row->width = row->count = row->text.length = 0;
    int first = text_peek(source);
    if (first == EOF)
        return text_check(source, error) ? READ_END : READ_ERROR;
    if (!read_cells(row, source, dialect, error))
        return READ_ERROR;
    /* A spreadsheet's #N/A or #REF! is a faulty value, and must not hide its row. */
    row->has_hash = first == '#' && row->lines == 1 && !number_is_placeholder(row->cells[0]);
    return READ_ROW;
}

static bool is_made_of(span text, const char *characters)
{
    for (size_t i = 0; i < text.length; i++)
        if (!strchr(characters, text.start[i]))
            return false;
    return true;
}

bool csv_row_is_filler(const csv_row *row, skip_reason *reason)
{
    *reason = row->count == 0 ? SKIP_BLANK : row->has_hash ? SKIP_COMMENT : SKIP_FRAME;
    if (*reason != SKIP_FRAME)
        return true;
    span whole = span_trim((span){row->text.bytes, row->text.length});
    if (is_made_of(whole, "-+=:|` "))
        for (size_t i = 0; i < row->count; i++)
            if (row->cells[i].length >= 3)
                return true;
    return whole.length >= 6 && whole.start[0] == '(' && whole.start[whole.length - 1] == ')' &&
           is_made_of(whole, "(0123456789 rows)") && memchr(whole.start, 'w', whole.length);
}
