/* The writers give the same bytes as pandas 3 and the client of MariaDB 10.11. */
#include "tests/formats/awkward_table.h"

#include <inttypes.h>
#include <stdarg.h>
#include <string.h>

#include "datasets/splitmix.h"
#include "formats/support/data_error.h"

/* More than the reader inspects before it settles on a layout. */
#define PAST_THE_SAMPLE 66

/* A cell is up to three of these, end to end. */
/* clang-format off */
static const char *const pieces[] = {
    "#", "# Install", "#1", "#N/A", "\"", "\"", "\"We begin", "we end.\"", "\"quoted\"", "5\" disk",
    "'", ",", ", ", ";", "|", "\t", " ", "\n", "\n", "\n\n", "\r\n", "\\", "\\\"", "\\n", "\\N",
    "42", "7", "0", "0.5", "-1e3", "1,5", "1,234", "2024-03-01", "1 2 3", "NULL", "nan", "",
    "[1] Smith", "[1, 2]", "[3", "{4", "]", "[]", "| 1 | 2 |", "9,0.5,1.5", "9\t[0.5,1.5]",
    "caf\xc3\xa9", "\xe6\x97\xa5\xe6\x9c\xac", "\xc2\xa0", "\xf0\x9f\x99\x82", "id", "text",
    "embedding", "id,text,embedding", "---", "+----+", "```", "(3 rows)", "some words",
};
/* clang-format on */

typedef struct generator {
    awkward_table *table;
    uint64_t random;
} generator;

static size_t below(generator *self, size_t limit)
{
    return (size_t)(splitmix_next(&self->random) % limit);
}

DATA_PRINTF(3) static void append(awkward_table *table, size_t row, const char *format, ...)
{
    char *cell = table->cells[row][table->width - 1];
    size_t used = strlen(cell);
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(cell + used, TABLE_CELL_BYTES - used, format, arguments);
    va_end(arguments);
}

static void add_column(awkward_table *table, const char *name)
{
    for (size_t row = 0; row <= table->rows; row++)
        table->cells[row][table->width][0] = '\0';
    table->width++;
    append(table, 0, "%s", name);
}

static void add_ids(awkward_table *table, const char *name, uint64_t first, uint64_t step)
{
    add_column(table, name);
    table->id_column = table->width;
    for (size_t row = 0; row < table->rows; row++) {
        table->ids[row] = first + row * step;
        append(table, 1 + row, "%" PRIu64, table->ids[row]);
    }
}

static void add_text(generator *self, const char *name)
{
    awkward_table *table = self->table;
    add_column(table, name);
    /* A long column is harmless at first: all words, all numbers, or empty. */
    size_t calm = table->rows > PAST_THE_SAMPLE ? PAST_THE_SAMPLE : 0, calm_kind = below(self, 3);
    size_t plain = calm + below(self, table->rows - calm);
    for (size_t row = 0; row < table->rows; row++) {
        if (row < calm && calm_kind == 1)
            append(table, 1 + row, "%zu", 100 + row);
        else if (row < calm ? calm_kind == 0 : row == plain || below(self, 4) == 0)
            append(table, 1 + row, "plain");
        else if (row >= calm)
            for (size_t left = 1 + below(self, 3); left > 0; left--)
                append(table, 1 + row, "%s", pieces[below(self, COUNT_OF(pieces))]);
    }
}

static void add_components(generator *self)
{
    awkward_table *table = self->table;
    const char *stem = table->is_mariadb || below(self, 2) ? "emb_" : "";
    for (size_t i = 0; i < table->dim; i++) {
        add_column(table, stem);
        append(table, 0, "%zu", i);
        for (size_t row = 0; row < table->rows; row++)
            append(table, 1 + row, "%g", (double)table->values[row][i]);
    }
}

static void add_lists(generator *self)
{
    /* What stands around and between the numbers: from MariaDB, a list, NumPy's scalars, its array.
     */
    static const char *const styles[][3] = {
        {"", "", ","}, {"", "", ", "}, {"np.float32(", ")", ", "}, {"", "", "\n "}};
    awkward_table *table = self->table;
    const char *const *style = styles[table->is_mariadb ? 0 : below(self, COUNT_OF(styles))];
    add_column(table, below(self, 2) ? "embedding" : "e");
    for (size_t row = 0; row < table->rows; row++)
        for (size_t i = 0; i < table->dim; i++)
            append(table, 1 + row, "%s%s%g%s%s", i ? style[2] : "[", style[0],
                   (double)table->values[row][i], style[1], i + 1 == table->dim ? "]" : "");
}

static void add_years(awkward_table *table)
{
    add_column(table, "year");
    for (size_t row = 0; row < table->rows; row++)
        append(table, 1 + row, "%zu", 2019 + row % 5);
}

void table_generate(awkward_table *table, uint64_t seed)
{
    generator self = {table, seed};
    table->is_mariadb = below(&self, 2);
    table->has_header = below(&self, 4) > 0;
    table->delimiter = "\t,,,;"[table->is_mariadb ? 0 : below(&self, 5)];
    table->rows = below(&self, 16) ? 2 + below(&self, 5) : TABLE_MAX_ROWS - below(&self, 10);
    table->dim = below(&self, 16) ? 2 + below(&self, 4) : TABLE_MAX_DIM;
    table->width = table->id_column = 0;
    for (size_t row = 0; row < table->rows; row++) {
        table->ids[row] = row;
        for (size_t i = 0; i < table->dim; i++)
            table->values[row][i] = (float)below(&self, 64) / 4 - 7.9375f;
    }
    bool has_index = !table->is_mariadb && below(&self, 4) == 0;
    size_t id_place = has_index && !table->has_header ? 0 : below(&self, table->has_header ? 3 : 2);
    size_t year_place = table->has_header ? below(&self, 8) : 0;
    if (has_index)
        add_ids(table, "", 0, 1);
    if (id_place == 1)
        add_ids(table, below(&self, 2) ? "id" : "doc_id", 7, 3);
    for (size_t i = 0, count = below(&self, 3); i < count; i++)
        add_text(&self, i ? "body" : "title");
    if (id_place == 2)
        add_ids(table, "id", 1000, 11);
    if (year_place == 1 && table->id_column)
        add_years(table);
    table->first_vector_column = table->width + 1;
    (below(&self, 2) ? add_components : add_lists)(&self);
    table->last_vector_column = table->width;
    if (year_place == 2)
        add_years(table);
    for (size_t i = 0, count = below(&self, 4); i + 1 < count; i++)
        add_text(&self, i ? "source" : "text");
}

/* Quotes only where it must. Returns the number of line feeds. */
static uint64_t write_as_pandas(const char *cell, char delimiter, FILE *file)
{
    const char *quote = strchr(cell, delimiter) || strpbrk(cell, "\"\n\r") ? "\"" : "";
    uint64_t line_feeds = 0;
    (void)fputs(quote, file);
    for (; *cell; cell++) {
        (void)fprintf(file, "%s%c", *cell == '"' ? "\"" : "", *cell);
        line_feeds += *cell == '\n';
    }
    (void)fputs(quote, file);
    return line_feeds;
}

static void write_as_mariadb(const char *cell, FILE *file)
{
    for (; *cell; cell++) {
        if (strchr("\t\n\\", *cell))
            (void)fputc('\\', file);
        (void)fputc(*cell == '\t' ? 't' : *cell == '\n' ? 'n' : *cell, file);
    }
}

void table_write(awkward_table *table, FILE *file)
{
    uint64_t line = 1;
    for (size_t row = !table->has_header; row <= table->rows; row++) {
        table->lines[row] = line++;
        for (size_t i = 0; i < table->width; i++) {
            if (table->is_mariadb)
                write_as_mariadb(table->cells[row][i], file);
            else
                line += write_as_pandas(table->cells[row][i], table->delimiter, file);
            (void)fputc(i + 1 < table->width ? table->delimiter : '\n', file);
        }
    }
}
