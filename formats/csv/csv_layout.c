/* Gives each column of a table its role, from the options, the header and a sample of the rows.
 * Where two readings are plausible it fails and names the option that settles the matter. */
#include "formats/csv/csv_layout.h"

#include <stdlib.h>
#include <string.h>

#include "formats/text/column_name.h"
#include "formats/text/id.h"
#include "formats/text/list.h"
#include "formats/text/number.h"

#define SAMPLE_ROWS 64
#define SAMPLE_BYTES ((uint64_t)4 << 20)
/* With fewer rows, a column of whole numbers among fractions may be chance. */
#define ROWS_TO_TRUST_IDS 3

typedef struct column_sample {
    uint8_t filled, lists, words, fractions; /* Rows of each kind. */
    uint8_t whole_ids, whole_values;         /* 7 is both; 7.0 and 7e0 are only the second. */
    bool has_points, has_commas;             /* Marks that cannot be thousands separators. */
} column_sample;

typedef struct detection {
    text_source *source;
    const reader_options *options;
    csv_layout *layout;
    vector_reader *reader;
    size_t row_count;
    size_t first_filled;                /* The first column with anything in it. */
    uint64_t first_values[SAMPLE_ROWS]; /* That column's, where they are whole. */
    column_sample columns[CSV_MAX_COLUMNS];
} detection;

/* Like id_parse(), for any spelling of a whole number. */
static bool has_whole_value(span cell, uint64_t *id)
{
    float value;
    if (!id_parse(cell, id))
        return true;
    if (number_parse(cell, number_inspect(cell).mark, &value) || value < 0 || value >= 0x1p64f)
        return false;
    *id = (uint64_t)value;
    return (float)*id == value;
}

static void sample_cell(column_sample *column, span cell)
{
    number_shape shape = number_inspect(cell);
    uint64_t id;
    bool is_whole = has_whole_value(cell, &id);
    column->filled += cell.length > 0;
    column->lists += list_is_meant(cell);
    column->words += span_is_words(cell);
    column->whole_ids += shape.is_whole && is_whole;
    column->whole_values += is_whole;
    column->fractions += shape.is_number && !shape.is_whole;
    column->has_points |= shape.mark == '.' && !shape.may_be_grouped;
    column->has_commas |= shape.mark == ',' && !shape.may_be_grouped;
}

/* A faulty row ends the sample; the reader reports it when it gets there. */
static void sample_rows(detection *self, csv_row *row)
{
    const csv_table *table = &self->layout->table;
    data_error ignored;
    text_seek(self->source, table->first);
    while (self->row_count < SAMPLE_ROWS &&
           text_tell(self->source).offset - table->first.offset < SAMPLE_BYTES &&
           csv_row_read(row, self->source, table->dialect, &ignored) == READ_ROW) {
        if (!csv_may_be_data(table, row) || (self->row_count > 0 && csv_repeats_header(table, row)))
            continue;
        while (self->row_count == 0 && row->cells[self->first_filled].length == 0)
            self->first_filled++;
        for (size_t i = 0; i < row->count && i < table->width; i++)
            sample_cell(&self->columns[i], row->cells[i]);
        (void)has_whole_value(csv_cell(row, self->first_filled),
                              &self->first_values[self->row_count++]);
    }
}

static span name_of(const detection *self, size_t column)
{
    return csv_cell(&self->layout->table.header, column);
}

static bool is_used(const detection *self, size_t column)
{
    return self->columns[column].filled > 0 || name_of(self, column).length > 0;
}

static bool find_column(const detection *self, span wanted, size_t *column)
{
    uint64_t number;
    if (number_inspect(wanted).is_whole && !id_parse(wanted, &number)) {
        *column = (size_t)number - 1;
        return number >= 1 && number <= self->layout->table.width;
    }
    for (*column = 0; *column < self->layout->table.header.count; ++*column)
        if (span_is(name_of(self, *column), wanted))
            return true;
    return false;
}

static bool fail_unknown_column(const detection *self, const char *option, const char *value,
                                data_error *error)
{
    return text_fail(self->source, self->layout->table.first.line, error,
                     "%s %.60s: there is no such column; give a name from the header or a number "
                     "from 1 to %zu%s",
                     option, value, self->layout->table.width, self->layout->table.advice);
}

static void mark_vector(detection *self, size_t first, size_t last)
{
    csv_layout *layout = self->layout;
    memset(layout->roles, COLUMN_IGNORED, layout->table.width);
    if (first == last && self->columns[first].lists > 0) {
        layout->list_column = first;
        layout->roles[first] = COLUMN_LIST;
    } else {
        memset(layout->roles + first, COLUMN_COMPONENT, last - first + 1);
    }
}

static bool mark_chosen_columns(detection *self, data_error *error)
{
    const char *text = self->options->columns;
    size_t first, last;
    if (find_column(self, span_of(text), &first)) {
        mark_vector(self, first, first);
        return true;
    }
    for (const char *dash = strchr(text, '-'); dash; dash = strchr(dash + 1, '-')) {
        for (last = self->layout->table.width - 1; last > 0 && !is_used(self, last);)
            last--;
        if (find_column(self, (span){text, (size_t)(dash - text)}, &first) &&
            (!dash[1] || find_column(self, span_of(dash + 1), &last)) && first <= last) {
            mark_vector(self, first, last);
            return true;
        }
    }
    return fail_unknown_column(self, "--columns", text, error);
}

/* A column of labels or passages beside the numbers is left out, and the user is told. */
static void ignore_words(detection *self)
{
    for (size_t i = 0; i < self->layout->table.width && self->row_count > 1; i++) {
        const column_sample *column = &self->columns[i];
        if (column->words == 0 || column->words < column->filled || name_means_id(name_of(self, i)))
            continue;
        self->layout->roles[i] = COLUMN_IGNORED;
        if (!self->reader->guess[0])
            reader_remark(self->reader, "left out the text in column %zu", i + 1);
    }
}

static bool mark_vector_columns(detection *self, data_error *error)
{
    csv_layout *layout = self->layout;
    if (self->options->columns)
        return mark_chosen_columns(self, error);
    size_t lists = 0, named_lists = 0, list = 0;
    for (size_t i = 0; i < layout->table.width; i++) {
        if (2 * self->columns[i].lists >= self->columns[i].filled && self->columns[i].lists > 0) {
            bool is_named = name_means_vector(name_of(self, i));
            list = is_named || lists == 0 ? i : list;
            lists++;
            named_lists += is_named;
        }
        layout->roles[i] = is_used(self, i) ? COLUMN_COMPONENT : COLUMN_EMPTY;
    }
    if (lists > 1 && named_lists != 1)
        return text_fail(self->source, layout->table.first.line, error,
                         "%zu columns hold lists: say which is the vector with --columns", lists);
    if (lists > 0)
        mark_vector(self, list, list);
    else
        ignore_words(self);
    return true;
}

static size_t count_role(const csv_layout *layout, column_role role)
{
    size_t count = 0;
    for (size_t i = 0; i < layout->table.width; i++)
        count += layout->roles[i] == role;
    return count;
}

/* Finds the column whose name says "id". The others of that kind are never components. */
static bool find_named_id(detection *self, size_t *id_column, data_error *error)
{
    csv_layout *layout = self->layout;
    int best = 0;
    size_t ties = 0;
    for (size_t i = 0; i < layout->table.header.count; i++) {
        bool is_chosen = self->options->columns && layout->roles[i] != COLUMN_IGNORED;
        if (is_chosen || layout->roles[i] == COLUMN_LIST || layout->roles[i] == COLUMN_EMPTY)
            continue;
        /* pandas and R leave the name of their row numbers empty. */
        span name = name_of(self, i);
        bool is_row_number = (i == 0 && name.length == 0 && self->columns[i].filled > 0) ||
                             span_equals(name, "Unnamed: 0");
        int strength = is_row_number ? 1 : 2 * name_means_id(name);
        if (strength == 0)
            continue;
        layout->roles[i] = COLUMN_IGNORED;
        ties = strength > best ? 1 : ties + (strength == best);
        if (strength > best) {
            best = strength;
            *id_column = i;
        }
    }
    if (ties > 1 && !self->options->id_column)
        return text_fail(self->source, layout->table.header.start.line, error,
                         "%zu columns are named like ids: say which with --id-column", ties);
    return true;
}

static bool first_values_differ(const detection *self)
{
    for (size_t i = 0; i < self->row_count; i++)
        for (size_t j = 0; j < i; j++)
            if (self->first_values[i] == self->first_values[j])
                return false;
    return true;
}

/* Whether two names differ only in their numbers, as x0 and x1 do. */
static bool names_are_numbered(span left, span right)
{
    bool has_numbers = false;
    while (left.length > 0 && right.length > 0) {
        if (is_digit(left.start[0]) && is_digit(right.start[0]))
            has_numbers |= !span_is(span_take_digits(&left), span_take_digits(&right));
        else if (!span_is(span_take(&left, 1), span_take(&right, 1)))
            return false;
    }
    return has_numbers && left.length == right.length;
}

static bool fail_ambiguous_id(const detection *self, size_t column, data_error *error)
{
    return text_fail(self->source, self->layout->table.first.line, error,
                     "column %zu has whole numbers, which may or may not be ids: say --id-column "
                     "%zu or --id-column none",
                     column + 1, column + 1);
}

/* A row of numbers with no column named like an id: is the first one an id all the same? */
static bool guess_leading_id(detection *self, size_t *id_column, data_error *error)
{
    csv_layout *layout = self->layout;
    size_t first = self->first_filled;
    size_t components = count_role(layout, COLUMN_COMPONENT);
    if (self->columns[first].whole_values < self->row_count || components < 2)
        return true;
    bool is_spelled_whole = self->columns[first].whole_ids == self->row_count;
    if (self->options->dim) {
        if (components == self->options->dim + 1 && layout->table.header.count == 0 &&
            first_values_differ(self))
            *id_column = first;
        return true;
    }
    size_t fractional_columns = 0;
    for (size_t i = first + 1; i < layout->table.width; i++)
        fractional_columns += self->columns[i].fractions > 0;
    bool stands_out = 2 * fractional_columns >= components - 1;
    bool differ = first_values_differ(self);
    if (layout->table.header.count > 0) {
        span name = name_of(self, first), next = name_of(self, first + 1);
        bool is_component = !differ || (!is_spelled_whole && self->row_count < ROWS_TO_TRUST_IDS) ||
                            (name.length == 1 && next.length == 1) ||
                            names_are_numbered(name, next);
        return is_component || fail_ambiguous_id(self, first, error);
    }
    bool look_like_ids = differ && stands_out && self->row_count >= ROWS_TO_TRUST_IDS;
    if (!is_spelled_whole)
        return !look_like_ids || fail_ambiguous_id(self, first, error);
    if (look_like_ids) {
        *id_column = first;
        return true;
    }
    return (!differ && !stands_out) || fail_ambiguous_id(self, first, error);
}

/* The vector's columns are settled: is one of the others an id? */
static bool guess_other_id(detection *self, size_t *id_column, data_error *error)
{
    for (size_t i = 0; i < self->layout->table.width; i++) {
        if (self->layout->roles[i] != COLUMN_IGNORED ||
            2 * self->columns[i].whole_values <= self->row_count)
            continue;
        if (i != self->first_filled || !first_values_differ(self))
            return fail_ambiguous_id(self, i, error);
        *id_column = i;
        break;
    }
    return true;
}

static bool mark_id_column(detection *self, data_error *error)
{
    csv_layout *layout = self->layout;
    const char *wanted = self->options->id_column;
    size_t column = CSV_NO_COLUMN;
    if (!find_named_id(self, &column, error))
        return false;
    if (wanted && strcmp(wanted, "none") == 0)
        return true;
    if (wanted && !find_column(self, span_of(wanted), &column))
        return fail_unknown_column(self, "--id-column", wanted, error);
    if (column == CSV_NO_COLUMN) {
        bool is_settled = self->options->columns || layout->list_column != CSV_NO_COLUMN;
        if (!(is_settled ? guess_other_id : guess_leading_id)(self, &column, error))
            return false;
        if (column == CSV_NO_COLUMN)
            return true;
        reader_remark(self->reader, "took column %zu for the ids; --id-column says otherwise",
                      column + 1);
    }
    if (column == layout->list_column)
        return text_fail(self->source, layout->table.first.line, error,
                         "column %zu holds the vectors, so it cannot hold the ids%s", column + 1,
                         layout->table.advice);
    self->reader->has_ids = true;
    self->reader->ids_are_guessed = !wanted && !span_equals(name_of(self, column), "id");
    layout->roles[column] = COLUMN_ID;
    return true;
}

/* Leaves the mark open if the sample has both or neither: the first number with one then sets it,
 * and the reader names the line of the first that disagrees. */
static void choose_decimal_mark(detection *self)
{
    csv_layout *layout = self->layout;
    if (self->options->decimal) {
        layout->decimal_mark = strcmp(self->options->decimal, "comma") == 0 ? ',' : '.';
        return;
    }
    bool has_points = false, has_commas = false;
    for (size_t i = 0; i < layout->table.width; i++) {
        has_points |= layout->roles[i] == COLUMN_COMPONENT && self->columns[i].has_points;
        has_commas |= layout->roles[i] == COLUMN_COMPONENT && self->columns[i].has_commas;
    }
    if (has_points != has_commas)
        layout->decimal_mark = has_points ? '.' : ',';
}

/* Columns such as emb_0 and emb_1 are meant as one vector. Any other that was taken for it, be it
 * a year or a list of tags, is in doubt, unless the index has just that dimension. */
static bool check_numbered_columns(const detection *self, data_error *error)
{
    const csv_layout *layout = self->layout;
    size_t dim = self->reader->dim;
    struct {
        size_t first, last, count;
    } run = {0}, longest = {0};
    for (size_t i = 0; i < layout->table.header.count; i++) {
        const column_sample *column = &self->columns[i];
        if (dim ? layout->roles[i] != COLUMN_COMPONENT : column->words > 0 || !column->fractions)
            continue;
        if (run.count == 0 || !names_are_numbered(name_of(self, run.last), name_of(self, i))) {
            run.first = i;
            run.count = 0;
        }
        run.last = i;
        if (++run.count > longest.count)
            longest = run;
    }
    bool is_settled = dim ? dim == longest.count || dim == self->options->dim
                          : name_means_vector(name_of(self, layout->list_column));
    if (longest.count < 2 || is_settled || self->options->columns)
        return true;
    return text_fail(self->source, layout->table.header.start.line, error,
                     "'%.*s' to '%.*s' may be all of the vector: say --columns %zu-%zu, or give "
                     "the columns that are",
                     SPAN_EXCERPT(name_of(self, longest.first)),
                     SPAN_EXCERPT(name_of(self, longest.last)), longest.first + 1,
                     longest.last + 1);
}

bool csv_layout_detect(text_source *source, const reader_options *options, csv_row *scratch,
                       csv_layout *layout, vector_reader *reader, data_error *error)
{
    layout->list_column = CSV_NO_COLUMN;
    if (!csv_find_table(source, options, scratch, &layout->table, error))
        return false;
    detection *self = data_allocate(1, sizeof *self, error);
    if (!self)
        return false;
    self->source = source;
    self->options = options;
    self->layout = layout;
    self->reader = reader;
    sample_rows(self, scratch);
    bool ok = text_check(source, error) && mark_vector_columns(self, error) &&
              mark_id_column(self, error);
    reader->dim = count_role(layout, COLUMN_COMPONENT);
    ok = ok && check_numbered_columns(self, error);
    choose_decimal_mark(self);
    for (size_t i = 0; i < layout->table.width; i++)
        layout->least_width = layout->roles[i] > COLUMN_IGNORED ? i + 1 : layout->least_width;
    if (layout->table.may_have_header)
        reader_remark(reader, "took the first row for a vector; --header yes says otherwise");
    free(self);
    return ok;
}
