/* Finds the table in delimited text: its delimiter, its header and its first row of data. */
#include "formats/csv/csv_table.h"

#include <inttypes.h>
#include <string.h>

#include "formats/text/column_name.h"
#include "formats/text/list.h"
#include "formats/text/number.h"

#define MAX_PREAMBLE_LINES 100
#define MAX_CITATION_BYTES 12
/* From this many on, 0,1,2,... above fractions is taken for column names. */
#define SURELY_NAMES 16

/* In order of preference: a comma may be a decimal mark, and a space may be padding. */
static const char delimiters[] = "\t;|, ";
static const char *const delimiter_names[] = {"tab", "semicolon", "bar", "comma", "space"};

/* How much a row looks like data. */
typedef enum likeness {
    LIKE_FILLER,
    LIKE_TEXT,
    LIKE_MOSTLY_NUMBERS,
    LIKE_ONE_NUMBER,
    LIKE_ONE_LIST,
    LIKE_DATA
} likeness;

typedef struct row_traits {
    size_t filled, values, lists, fractions; /* Cells of each kind. A list is a value too. */
    size_t citations; /* Lists such as [1] or [2, 3], with more cells after them. */
    bool rises;       /* The values are whole, side by side, and each above the one before. */
    bool counts_up;   /* By ones, from `least`. */
    uint64_t least;
    int known_name; /* 2 if a cell is named like an id, else 1 if one is like a vector. */
} row_traits;

typedef struct finder {
    text_source *source;
    const reader_options *options;
    csv_row *row;
    csv_table *table;
    bool is_lenient;                                /* One number among text is enough. */
    size_t widths_above[COUNT_OF(delimiter_names)]; /* Of the last line, by each delimiter. */
    size_t delimiter;                               /* The best so far. */
    unsigned rank;                                  /* Its likeness, and more if it was sure. */
} finder;

static row_traits traits_of(const csv_row *row)
{
    row_traits traits = {0};
    uint64_t number, last = 0;
    for (size_t i = 0, next_column = 0; i < row->count; i++) {
        span cell = row->cells[i];
        number_shape shape = number_inspect(cell);
        bool is_list = list_is_meant(cell);
        int known_name = name_means_id(cell) ? 2 : name_means_vector(cell);
        traits.known_name = known_name > traits.known_name ? known_name : traits.known_name;
        traits.filled += cell.length > 0;
        if (!is_list && !number_is_meant(cell))
            continue;
        traits.lists += is_list;
        traits.citations += is_list && i + 1 < row->count && cell.length <= MAX_CITATION_BYTES &&
                            !memchr(cell.start, '.', cell.length);
        traits.fractions += shape.is_number && !shape.is_whole;
        traits.rises = number_parse_whole(cell, &number) &&
                       (!traits.values || (traits.rises && i == next_column && number > last));
        traits.least = traits.values++ ? traits.least : number;
        last = number;
        next_column = i + 1;
    }
    traits.counts_up = traits.rises && last - traits.least + 1 == traits.values;
    return traits;
}

/* As in "id,text,0,1,2", "# text,0,1,2", or ",0,1,2" above an index. */
static bool has_numbered_names(const csv_row *row, row_traits traits)
{
    if (!traits.counts_up || traits.known_name == 2)
        return traits.counts_up && traits.least <= 1;
    return traits.least == 0 && (row->cells[0].length == 0 || (row->has_hash && traits.values > 1));
}

static likeness judge(const finder *self, row_traits traits, bool at_spaces)
{
    const csv_row *row = self->row;
    if ((row->has_hash && !self->table->has_hashes) || !traits.values ||
        has_numbered_names(row, traits))
        return LIKE_TEXT;
    if (traits.lists > (at_spaces ? traits.citations : 0) || traits.values == traits.filled)
        return row->count > 1 ? LIKE_DATA : traits.lists ? LIKE_ONE_LIST : LIKE_ONE_NUMBER;
    /* Text such as "Run 3 2024" or "see [1] below" is no reason to split at spaces. */
    bool is_mostly = 2 * traits.values > traits.filled && (!at_spaces || row->count > 8);
    return is_mostly || self->is_lenient ? LIKE_MOSTLY_NUMBERS : LIKE_TEXT;
}

/* False if the row is too wide. A quote that is never closed counts as text, for now. */
static bool try_delimiter(finder *self, text_position start, char delimiter)
{
    csv_dialect dialect = self->table->dialect;
    data_error ignored;
    dialect.delimiter = delimiter;
    for (int tries = 0; tries < 2; tries++, dialect.has_quotes = false) {
        text_seek(self->source, start);
        if (csv_row_read(self->row, self->source, dialect, &ignored) == READ_ROW)
            return true;
    }
    return false;
}

/* Tries each delimiter on the next row. Text can hold numbers between other delimiters, so one is
 * sure, and ranks higher, if it leaves only values or as many cells as in the line above. */
static likeness judge_row(finder *self)
{
    text_position start = text_tell(self->source), end = start;
    const csv_row *row = self->row;
    const char *wanted = self->options->delimiter;
    likeness best = LIKE_TEXT;
    for (size_t i = 0; delimiters[i] && best != LIKE_FILLER; i++) {
        if (wanted && strcmp(wanted, delimiter_names[i]) != 0)
            continue;
        bool is_read = try_delimiter(self, start, delimiters[i]);
        bool at_spaces = delimiters[i] == ' ';
        /* In prose, a quote after a space opens nothing. */
        if (is_read && text_tell(self->source).offset > end.offset && (!at_spaces || wanted))
            end = text_tell(self->source);
        row_traits traits = traits_of(row);
        /* Reading it again will say that it is too wide. */
        likeness found = is_read ? judge(self, traits, at_spaces && !wanted) : LIKE_MOSTLY_NUMBERS;
        bool is_sure = !at_spaces && traits.values > 0 && row->count > 1 &&
                       (traits.values == traits.filled || row->width == self->widths_above[i]);
        unsigned rank = found + (is_sure ? LIKE_DATA : 0);
        if (rank > self->rank) {
            self->rank = rank;
            self->delimiter = i;
        }
        skip_reason reason;
        bool is_filler = is_read && csv_row_is_filler(row, &reason);
        if (is_filler && (!row->has_hash || row->text.length == 1) && best == LIKE_TEXT)
            best = LIKE_FILLER;
        else if (found > best)
            best = found;
        self->widths_above[i] = is_filler ? self->widths_above[i] : row->width;
        /* Split at spaces, such names would lose their empty first cell and look like data. */
        if (delimiters[i] == '\t' && has_numbered_names(row, traits))
            break;
    }
    text_seek(self->source, end);
    return best;
}

/* Settles the dialect by the first row that looks like data. A lone number, such as a year, is a
 * title if text comes next. */
static bool find_data(finder *self, data_error *error)
{
    text_source *source = self->source;
    csv_table *table = self->table;
    likeness found = LIKE_FILLER;
    size_t delimiter = 0;
    text_seek(source, (text_position){.line = 1});
    for (size_t rows = 0; (found <= LIKE_TEXT || found == LIKE_ONE_NUMBER) &&
                          rows < MAX_PREAMBLE_LINES && text_peek(source) != EOF;) {
        text_position start = text_tell(source);
        /* A delimiter that was sure above yields only to better evidence than some numbers. */
        bool was_sure = found == LIKE_TEXT && self->rank >= LIKE_MOSTLY_NUMBERS;
        self->rank = was_sure ? LIKE_MOSTLY_NUMBERS : 0;
        likeness next = judge_row(self);
        if (next == LIKE_FILLER)
            continue;
        if (found == LIKE_ONE_NUMBER && next != LIKE_TEXT)
            break;
        found = next;
        delimiter = self->delimiter;
        table->first = start;
        rows++;
    }
    table->dialect.delimiter = delimiters[delimiter];
    (void)snprintf(table->advice, sizeof table->advice,
                   "; if cells do not end at each %s, say --delimiter or --quotes",
                   delimiter_names[delimiter]);
    if (!text_check(source, error) || found > LIKE_TEXT)
        return !source->failed;
    if (found == LIKE_FILLER)
        return data_fail(error, "%s: is empty", source->name);
    return data_fail(
        error,
        "%s: has no vectors: no line from 1 to %" PRIu64
        " is mostly numbers or has a list such as [1,2,3]; --columns picks some, "
        "--delimiter and --quotes say how cells end, and --format glove reads word vectors",
        source->name, table->first.line);
}

bool csv_may_be_data(const csv_table *table, const csv_row *row)
{
    skip_reason reason;
    if (!row->has_hash || !table->has_hashes)
        return !csv_row_is_filler(row, &reason);
    row_traits traits = traits_of(row);
    return row->start.offset == table->first.offset ||
           (row->width == table->width && traits.fractions + traits.lists > 0);
}

/* Reads a row that may hold names, which NumPy writes behind a '#'. */
static bool read_names(finder *self, csv_row *row, data_error *error)
{
    if (csv_row_read(row, self->source, self->table->dialect, error) != READ_ROW)
        return false;
    if (row->has_hash && span_drop_prefix(&row->cells[0], "#"))
        row->cells[0] = span_trim(row->cells[0]);
    if (row->has_hash && self->table->dialect.delimiter == ' ' && row->cells[0].length == 0)
        memmove(row->cells, row->cells + 1, --row->count * sizeof(span));
    return true;
}

/* Reads the first row of data, and makes it the table's. */
static bool read_first(finder *self, data_error *error)
{
    csv_table *table = self->table;
    read_result result;
    text_seek(self->source, table->first);
    while ((result = csv_row_read(self->row, self->source, table->dialect, error)) == READ_ROW &&
           !csv_may_be_data(table, self->row))
        continue;
    if (result == READ_END)
        return text_fail(self->source, table->first.line, error, "no vectors follow the header%s",
                         table->advice);
    table->first = self->row->start;
    size_t width = table->header.count ? self->row->count : self->row->width;
    table->width = width > table->header.count ? width : table->header.count;
    return result == READ_ROW;
}

/* Picks the header among the rows above the data: the last that fits, unless an earlier one has
 * better known names. The data starts at any row below it that may be a faulty vector. */
static bool find_header(finder *self, data_error *error)
{
    csv_table *table = self->table;
    csv_row *row = self->row;
    const text_position data = table->first;
    size_t count = row->count, width = row->width, misfit = 0;
    /* Beside a list, the last cells of a row may well be missing. */
    size_t most = count > 1 && traits_of(row).lists > 0 ? SIZE_MAX : width;
    bool starts_with_text = !number_is_meant(row->cells[0]) && !list_is_meant(row->cells[0]);
    bool wants_none = self->options->header && strcmp(self->options->header, "no") == 0;
    table->has_hashes |= starts_with_text;
    int known_name = -1; /* Of the header so far. */
    uint64_t misfit_line = 0;
    text_seek(self->source, (text_position){.line = 1});
    while (text_tell(self->source).offset < data.offset) {
        skip_reason reason;
        if (!read_names(self, row, error))
            return false;
        if (csv_row_is_filler(row, &reason) && reason != SKIP_COMMENT)
            continue;
        row_traits traits = traits_of(row);
        bool fits = row->count >= count && row->count <= most;
        bool is_names = !traits.values || (has_numbered_names(row, traits) &&
                                           (known_name < 0 || traits.known_name == 2));
        /* A line of words above numbers at spaces has their width only by chance. */
        bool is_prose =
            !csv_may_be_data(table, row) ||
            (table->dialect.delimiter == ' ' && traits.values < 2 && traits.known_name < 2);
        bool lacks_vector = starts_with_text && row->width == width && row->cells[0].length > 0;
        misfit = is_prose || traits.filled < 2 ? 0 : row->count;
        misfit_line = row->start.line;
        if (is_names && fits && !wants_none && traits.known_name >= known_name) {
            known_name = traits.known_name;
            table->first = data;
            text_seek(self->source, row->start);
            if (!read_names(self, &table->header, error))
                return false;
        } else if (!is_prose && table->first.offset == data.offset &&
                   (known_name < 0 ? fits && !is_names : !is_names || lacks_vector)) {
            table->first = row->start;
        }
    }
    if (misfit && known_name < 0 && !wants_none && table->first.offset == data.offset)
        return text_fail(self->source, misfit_line, error,
                         "has %zu columns, but line %" PRIu64
                         " has %zu; if it is a title and not the header, say --header no%s",
                         misfit, data.line, count, table->advice);
    return true;
}

/* With no header above it, the first row may itself be one: pandas names columns 0,1,2,... */
static bool find_numbered_header(finder *self, data_error *error)
{
    csv_table *table = self->table;
    const text_position start = table->first;
    const char *answer = self->options->header;
    bool is_header = answer && strcmp(answer, "yes") == 0;
    if (!read_first(self, error))
        return false;
    text_position second = text_tell(self->source);
    row_traits first = traits_of(self->row);
    bool has_text = first.values < first.filled, is_range = first.counts_up && first.least == 0;
    if (!answer && (has_text ? first.rises : is_range && first.values > 1)) {
        table->first = second;
        row_traits next = read_first(self, error) ? traits_of(self->row) : (row_traits){0};
        bool differs = next.fractions + next.lists > 0;
        bool is_long = first.counts_up && first.least <= 1 && first.values >= SURELY_NAMES;
        is_header = differs && is_long;
        table->may_have_header = is_range && !is_header;
        if (!is_header && (differs || (next.values && (is_long || (has_text && is_range)))))
            return text_fail(self->source, start.line, error,
                             "its numbers may be column names or a vector: say --header yes or "
                             "--header no");
    }
    table->first = is_header ? second : start;
    text_seek(self->source, start);
    return !is_header || read_names(self, &table->header, error);
}

bool csv_find_table(text_source *source, const reader_options *options, csv_row *scratch,
                    csv_table *table, data_error *error)
{
    finder self = {.source = source, .options = options, .row = scratch, .table = table};
    /* --quotes yes is RFC 4180, where only quotes hold a cell together. */
    table->dialect.has_brackets = !options->quotes || strcmp(options->quotes, "no") == 0;
    table->dialect.has_quotes = !options->quotes || !table->dialect.has_brackets;
    /* mariadb -B, which quotes nothing, does not escape a carriage return either. */
    source->returns_are_spaces = !table->dialect.has_quotes;
    /* If no row looks like data, --columns makes one number enough; then '#' rows count too. */
    while (!find_data(&self, error)) {
        if (table->has_hashes)
            return false;
        table->has_hashes = self.is_lenient || !options->columns;
        self.is_lenient = options->columns != NULL;
    }
    return read_first(&self, error) && find_header(&self, error) &&
           (table->header.count > 0 || find_numbered_header(&self, error)) &&
           read_first(&self, error);
}

bool csv_repeats_header(const csv_table *table, const csv_row *row)
{
    if (row->count != table->header.count)
        return false;
    bool is_sure = row->count >= SURELY_NAMES;
    for (size_t i = 0; i < row->count; i++) {
        if (!span_is(row->cells[i], table->header.cells[i]))
            return false;
        is_sure |= !number_inspect(row->cells[i]).is_number;
    }
    return is_sure;
}
