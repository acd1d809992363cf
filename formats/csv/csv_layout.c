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
    csv_layout *layout = self->layout;
    text_position start = text_tell(self->source);
    data_error ignored;
    while (self->row_count < SAMPLE_ROWS &&
           text_tell(self->source).offset - start.offset < SAMPLE_BYTES &&
           csv_row_read_content(row, self->source, layout->table.delimiter, &ignored) == READ_ROW) {
        if (csv_repeats_header(&layout->table, row))
            continue;
        while (self->row_count == 0 && row->cells[self->first_filled].length == 0)
            self->first_filled++;
        for (size_t i = 0; i < row->count && i < layout->table.width; i++)
            sample_cell(&self->columns[i], row->cells[i]);
        (void)has_whole_value(csv_cell(row, self->first_filled),
                              &self->first_values[self->row_count++]);
    }
    text_seek(self->source, start);
}

static span name_of(const detection *self, size_t column)
{
    return csv_cell(&self->layout->table.header, column);
}

static bool find_column(const detection *self, span wanted, size_t *column)
{
    uint64_t number;
    if (number_inspect(wanted).is_whole && !id_parse(wanted, &number)) {
        *column = (size_t)number - 1;
        return number >= 1 && number <= self->layout->table.width;
    }
    for (*column = 0; *column < self->layout->table.header.count; ++*column) {
        span name = name_of(self, *column);
        if (name.length == wanted.length && memcmp(name.start, wanted.start, name.length) == 0)
            return true;
    }
    return false;
}

static bool fail_unknown_column(const detection *self, const char *option, const char *value,
                                data_error *error)
{
    return text_fail(self->source, self->layout->table.first_line, error,
                     "%s %.60s: there is no such column; give a name from the header or a number "
                     "from 1 to %zu",
                     option, value, self->layout->table.width);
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
        last = self->layout->table.width - 1;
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
    csv_layout *layout = self->layout;
    for (size_t i = 0; i < layout->table.width && self->row_count > 1; i++) {
        const column_sample *column = &self->columns[i];
        if (column->words == 0 || column->words < column->filled || name_means_id(name_of(self, i)))
            continue;
        layout->roles[i] = COLUMN_IGNORED;
        if (!layout->guess[0])
            (void)snprintf(layout->guess, sizeof layout->guess, "left out the text in column %zu",
                           i + 1);
    }
}

static bool mark_vector_columns(detection *self, data_error *error)
{
    csv_layout *layout = self->layout;
    if (self->options->columns)
        return mark_chosen_columns(self, error);
    size_t lists = 0, named_lists = 0, list = 0, named_list = 0;
    for (size_t i = 0; i < layout->table.width; i++) {
        if (2 * self->columns[i].lists >= self->columns[i].filled && self->columns[i].lists > 0) {
            lists++;
            list = i;
            named_lists += name_means_vector(name_of(self, i));
            named_list = name_means_vector(name_of(self, i)) ? i : named_list;
        }
        bool is_used = self->columns[i].filled > 0 || name_of(self, i).length > 0;
        layout->roles[i] = is_used ? COLUMN_COMPONENT : COLUMN_EMPTY;
    }
    if (lists > 1 && named_lists != 1)
        return text_fail(self->source, layout->table.first_line, error,
                         "%zu columns hold lists: say which is the vector with --columns", lists);
    if (lists > 0)
        mark_vector(self, named_lists ? named_list : list, named_lists ? named_list : list);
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
        return text_fail(self->source, layout->table.header.line, error,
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

/* Whether two names differ only in their numbers, as x0 and x1 do, or are single letters. */
static bool names_are_alike(span left, span right)
{
    if (left.length == 1 && right.length == 1)
        return true;
    size_t same = 0;
    while (same < left.length && same < right.length && left.start[same] == right.start[same])
        same++;
    return same < left.length && strchr("0123456789", left.start[same]);
}

static bool fail_ambiguous_id(const detection *self, size_t column, data_error *error)
{
    return text_fail(self->source, self->layout->table.first_line, error,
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
        bool is_component = !differ || (!is_spelled_whole && self->row_count < ROWS_TO_TRUST_IDS) ||
                            names_are_alike(name_of(self, first), name_of(self, first + 1));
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
        size_t used = strlen(layout->guess);
        (void)snprintf(layout->guess + used, sizeof layout->guess - used,
                       "%stook column %zu for the ids; --id-column says otherwise",
                       used ? ", and " : "", column + 1);
    }
    if (column == layout->list_column)
        return text_fail(self->source, layout->table.first_line, error,
                         "column %zu holds the vectors, so it cannot hold the ids", column + 1);
    layout->id_column = column;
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

static bool measure_dim(detection *self, csv_row *row, data_error *error)
{
    csv_layout *layout = self->layout;
    layout->dim = count_role(layout, COLUMN_COMPONENT);
    if (layout->list_column != CSV_NO_COLUMN) {
        text_position start = text_tell(self->source);
        if (csv_row_read_content(row, self->source, layout->table.delimiter, error) != READ_ROW)
            return text_fail(self->source, start.line, error, "the row cannot be read");
        text_seek(self->source, start);
        if (!list_parse(csv_cell(row, layout->list_column), LIST_PRINTED, NULL, 0, &layout->dim,
                        error))
            return text_fail(self->source, row->line, error, "%s", error->message);
    }
    if (layout->dim < 1 || layout->dim > READER_MAX_DIM)
        return text_fail(self->source, layout->table.first_line, error,
                         "the vector has %zu components; 1 to %d are allowed", layout->dim,
                         READER_MAX_DIM);
    return true;
}

bool csv_layout_detect(text_source *source, const reader_options *options, csv_row *scratch,
                       csv_layout *layout, data_error *error)
{
    layout->id_column = layout->list_column = CSV_NO_COLUMN;
    if (!csv_row_init(&layout->table.header, error) ||
        !csv_find_table(source, options, scratch, &layout->table, error))
        return false;
    detection *self = data_allocate(1, sizeof *self, error);
    if (!self)
        return false;
    self->source = source;
    self->options = options;
    self->layout = layout;
    sample_rows(self, scratch);
    bool ok = text_check(source, error) && mark_vector_columns(self, error) &&
              mark_id_column(self, error) && measure_dim(self, scratch, error);
    choose_decimal_mark(self);
    free(self);
    return ok;
}
