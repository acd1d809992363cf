/* Finds the table in delimited text: its delimiter, its header and its first row of data.
 * Lines above the data are passed over only when they cannot be damaged data themselves. */
#include "formats/csv/csv_table.h"

#include <inttypes.h>
#include <string.h>

#include "formats/text/column_name.h"
#include "formats/text/id.h"
#include "formats/text/list.h"
#include "formats/text/number.h"

#define MAX_PREAMBLE_LINES 100
/* From this width on, a first row of 0,1,2,... above fractions is taken for column names. */
#define SURELY_NAMES_WIDTH 16

/* In order of preference: a comma may be a decimal mark, and a space may be padding. */
static const char delimiters[] = "\t;|, ";

/* How much a row looks like data. */
typedef enum likeness {
    LIKE_TEXT,
    LIKE_MOSTLY_NUMBERS,
    LIKE_ONE_NUMBER,
    LIKE_ONE_LIST,
    LIKE_DATA
} likeness;

typedef struct cell_counts {
    size_t filled, values, lists, fractions;
} cell_counts;

typedef struct preamble {
    text_position lines[MAX_PREAMBLE_LINES + 1];
    size_t count;
} preamble;

static cell_counts count_cells(const csv_row *row)
{
    cell_counts counts = {0};
    for (size_t i = 0; i < row->count; i++) {
        number_shape shape = number_inspect(row->cells[i]);
        counts.filled += row->cells[i].length > 0;
        counts.values += shape.is_number || number_is_placeholder(row->cells[i]);
        counts.fractions += shape.is_number && !shape.is_whole;
        counts.lists += list_is_meant(row->cells[i]);
    }
    return counts;
}

/* Whether the cells from `first` on count up from `start`: the column names that pandas writes. */
static bool counts_up(const csv_row *row, size_t first, uint64_t start)
{
    for (size_t i = first; i < row->count; i++) {
        uint64_t number;
        if (!number_inspect(row->cells[i]).is_whole || id_parse(row->cells[i], &number) ||
            number != start + i - first)
            return false;
    }
    return row->count > first;
}

/* As in "id,0,1,2", or ",0,1,2" above an index. */
static bool has_numbered_names(const csv_row *row)
{
    span first = csv_cell(row, 0);
    if (name_means_id(first))
        return counts_up(row, 1, 0) || counts_up(row, 1, 1);
    return first.length == 0 && counts_up(row, 1, 0);
}

/* What find_data() needs to try a line. */
typedef struct finder {
    text_source *source;
    csv_row *row;
    bool is_lenient; /* One number among text is enough. */
    data_error problem;
} finder;

typedef struct verdict {
    likeness likeness;
    char delimiter;
    bool is_blank;
} verdict;

static likeness judge(const finder *self, char delimiter)
{
    const csv_row *row = self->row;
    cell_counts counts = count_cells(row);
    if (row->is_comment || counts.filled == 0 || has_numbered_names(row))
        return LIKE_TEXT;
    if (counts.lists > 0 || counts.values == counts.filled)
        return row->count > 1 ? LIKE_DATA : counts.lists ? LIKE_ONE_LIST : LIKE_ONE_NUMBER;
    /* A title such as "Run 3 2024" is no reason to split at spaces. */
    bool is_mostly = 2 * counts.values > counts.filled && (delimiter != ' ' || row->count > 8);
    return is_mostly || (self->is_lenient && counts.values > 0) ? LIKE_MOSTLY_NUMBERS : LIKE_TEXT;
}

/* Tries each delimiter on the line where the source is, and leaves it at the next line. */
static verdict judge_line(finder *self)
{
    text_position start = text_tell(self->source);
    int first = text_peek(self->source);
    verdict best = {.is_blank = first == '\n' || first == EOF};
    for (const char *at = delimiters; *at && !best.is_blank && best.likeness != LIKE_DATA; at++) {
        text_seek(self->source, start);
        if (csv_row_read(self->row, self->source, *at, &self->problem) != READ_ROW)
            continue;
        likeness found = judge(self, *at);
        if (csv_row_is_blank(self->row))
            best = (verdict){.is_blank = true};
        else if (found > best.likeness)
            best = (verdict){.likeness = found, .delimiter = *at};
    }
    text_seek(self->source, start);
    text_skip_line(self->source);
    return best;
}

/* A lone number, such as a year, is a title if text comes next. */
static bool text_follows(finder *self)
{
    text_position start = text_tell(self->source);
    verdict next;
    do
        next = judge_line(self);
    while (next.is_blank && text_peek(self->source) != EOF);
    text_seek(self->source, start);
    return !next.is_blank && next.likeness == LIKE_TEXT;
}

/* Leaves the source at the first row that looks like data, and lists the lines above it. */
static bool find_data(finder *self, char *delimiter, preamble *above, data_error *error)
{
    text_source *source = self->source;
    text_seek(source, (text_position){.line = 1});
    above->count = 0;
    while (text_peek(source) != EOF && above->count < MAX_PREAMBLE_LINES && !source->failed) {
        text_position start = text_tell(source);
        verdict line = judge_line(self);
        if (line.likeness != LIKE_TEXT &&
            (line.likeness != LIKE_ONE_NUMBER || !text_follows(self))) {
            *delimiter = line.delimiter;
            text_seek(source, start);
            return text_check(source, error);
        }
        if (!line.is_blank)
            above->lines[above->count++] = start;
    }
    if (!text_check(source, error))
        return false;
    if (self->problem.message[0])
        return data_fail(error, "%s", self->problem.message);
    if (above->count == 0)
        return data_fail(error, "%s: is empty", source->name);
    return data_fail(error,
                     "%s: has no vectors: no line from %" PRIu64 " to %" PRIu64
                     " is mostly numbers or has a list such as [1,2,3]; --columns picks some",
                     source->name, above->lines[0].line, above->lines[above->count - 1].line);
}

/* Decides whether the first row of numbers is the column names 0,1,2,... */
static bool starts_with_names(text_source *source, const reader_options *options, csv_row *row,
                              char delimiter, bool *is_header, data_error *error)
{
    *is_header = false;
    if (csv_row_read(row, source, delimiter, error) != READ_ROW)
        return false;
    uint64_t line = row->line;
    size_t width = row->count;
    if (options->header || width < 2 || !counts_up(row, 0, 0)) {
        *is_header = options->header && strcmp(options->header, "yes") == 0;
        return true;
    }
    read_result result = csv_row_read_content(row, source, delimiter, error);
    if (result != READ_ROW)
        return result == READ_END;
    *is_header = count_cells(row).fractions > 0;
    if (*is_header == (width >= SURELY_NAMES_WIDTH))
        return true;
    return text_fail(source, line, error,
                     "0,1,2,... may be column names or a vector: say --header yes or --header no");
}

static bool has_id_name(const csv_row *row)
{
    for (size_t i = 0; i < row->count; i++)
        if (name_means_id(row->cells[i]))
            return true;
    return false;
}

/* What the first row of data looks like. */
typedef struct data_shape {
    uint64_t line;
    size_t width;
    bool has_list;
} data_shape;

static bool fits(const csv_row *row, data_shape data)
{
    /* Beside a list, the last cells of a row may well be empty. */
    return row->count == data.width || (data.has_list && data.width > 1 && row->count > data.width);
}

/* Picks the header among the lines above the data: the last that fits, or the last with an id. */
static bool find_header(text_source *source, const reader_options *options, const preamble *above,
                        data_shape data, csv_table *table, csv_row *row, data_error *error)
{
    bool wants_none = options->header && strcmp(options->header, "no") == 0;
    const text_position *chosen = NULL;
    bool chosen_has_id = false;
    for (size_t i = 0; i < above->count; i++) {
        text_seek(source, above->lines[i]);
        if (csv_row_read(row, source, table->delimiter, error) != READ_ROW)
            return false;
        cell_counts counts = count_cells(row);
        bool is_names = has_numbered_names(row) || (counts.values == 0 && counts.lists == 0);
        bool is_last = i + 1 == above->count;
        bool is_prose = table->delimiter == ' ' && !has_id_name(row) && 2 * counts.values < 3;
        if (!is_names && !row->is_comment && !is_prose && (fits(row, data) || (is_last && chosen)))
            return text_fail(source, row->line, error,
                             "mixes text and numbers, so it is neither a header nor a vector");
        if (is_names && !wants_none && fits(row, data) && (has_id_name(row) || !chosen_has_id)) {
            chosen = &above->lines[i];
            chosen_has_id = has_id_name(row);
        }
        if (is_last && !chosen && !wants_none && counts.filled > 1 && !row->is_comment && !is_prose)
            return text_fail(source, row->line, error,
                             "has %zu columns, but line %" PRIu64
                             " has %zu; if it is a title and not the header, say --header no",
                             row->count, data.line, data.width);
    }
    if (!chosen)
        return true;
    text_seek(source, *chosen);
    return csv_row_read(&table->header, source, table->delimiter, error) == READ_ROW;
}

static bool read_shape(text_source *source, text_position start, char delimiter, csv_row *row,
                       data_shape *shape, data_error *error)
{
    text_seek(source, start);
    read_result result = csv_row_read_content(row, source, delimiter, error);
    if (result == READ_END)
        return text_fail(source, start.line, error, "there are no vectors below the header");
    *shape = (data_shape){row->line, row->count, count_cells(row).lists > 0};
    return result == READ_ROW;
}

bool csv_find_table(text_source *source, const reader_options *options, csv_row *scratch,
                    csv_table *table, data_error *error)
{
    preamble above = {.count = 0};
    finder search = {.source = source, .row = scratch};
    while (!find_data(&search, &table->delimiter, &above, error)) {
        if (search.is_lenient || !options->columns)
            return false;
        search.is_lenient = true;
    }
    text_position start = text_tell(source);
    data_shape data;
    if (!read_shape(source, start, table->delimiter, scratch, &data, error) ||
        !find_header(source, options, &above, data, table, scratch, error))
        return false;
    bool is_header = false;
    text_seek(source, start);
    if (table->header.count == 0 &&
        !starts_with_names(source, options, scratch, table->delimiter, &is_header, error))
        return false;
    if (is_header) {
        text_seek(source, start);
        if (csv_row_read(&table->header, source, table->delimiter, error) != READ_ROW)
            return false;
        start = text_tell(source);
        if (!read_shape(source, start, table->delimiter, scratch, &data, error))
            return false;
    }
    table->first_line = data.line;
    table->width = data.width > table->header.count ? data.width : table->header.count;
    text_seek(source, start);
    return true;
}

bool csv_repeats_header(const csv_table *table, const csv_row *row)
{
    if (row->count != table->header.count)
        return false;
    bool has_text = false;
    for (size_t i = 0; i < row->count; i++) {
        span name = table->header.cells[i];
        if (name.length != row->cells[i].length ||
            memcmp(name.start, row->cells[i].start, name.length) != 0)
            return false;
        has_text |= !number_inspect(name).is_number;
    }
    return has_text;
}
