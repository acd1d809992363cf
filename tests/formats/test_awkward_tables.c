/* Whatever text stands beside the vectors, a table reads rightly or the reader asks. A question
 * names a line and an option, and true answers lead to the right result.
 * HOPVEC_TEST_SEEDS sets the number of tables. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "formats/file_reader.h"
#include "tests/formats/awkward_table.h"
#include "tests/formats/fixture.h"

typedef enum reading {
    READS_RIGHTLY,
    READS_WRONGLY,
    ASKS
} reading;

static awkward_table table;

static bool is_right(const vector_reader *reader, const vector_row *row)
{
    size_t at = (size_t)reader->rows_read - 1;
    return at < table.rows && reader->dim == table.dim && row->id == table.ids[at] &&
           memcmp(row->values, table.values[at], table.dim * sizeof(float)) == 0 &&
           row->line == table.lines[1 + at];
}

static reading read_table(char *text, const reader_options *options, data_error *error)
{
    static float values[READER_MAX_DIM];
    FILE *file = fmemopen(text, strlen(text), "r");
    assert_non_null(file);
    vector_reader *reader = reader_open_stream(file, "table.csv", options, error);
    vector_row row = {.values = values};
    read_result result = READ_ERROR;
    bool ok = true;
    if (reader) {
        reader->checks_ids = true;
        while ((result = reader_next(reader, &row, error)) == READ_ROW)
            ok = ok && is_right(reader, &row);
        const skipped_lines *skipped = &reader->skipped;
        ok = ok && reader->rows_read == table.rows && reader->has_ids == (table.id_column > 0) &&
             skipped->total == table.has_header && skipped->count[SKIP_HEADER] == table.has_header;
    }
    reader_close(reader);
    (void)fclose(file);
    return result == READ_ERROR ? ASKS : ok ? READS_RIGHTLY : READS_WRONGLY;
}

/* Gives each option that the message names its true value. False if that changes nothing. */
static bool answer(const char *message, reader_options *options)
{
    static char columns[48], id_column[24];
    (void)snprintf(columns, sizeof columns, "%zu-%zu", table.first_vector_column,
                   table.last_vector_column);
    (void)snprintf(id_column, sizeof id_column, "%zu", table.id_column);
    const char *delimiter = table.delimiter == ';' ? "semicolon" : "comma";
    const struct {
        const char *name, **field, *truth;
    } answers[] = {
        {"--columns", &options->columns, columns},
        {"--id-column", &options->id_column, table.id_column ? id_column : "none"},
        {"--header", &options->header, table.has_header ? "yes" : "no"},
        {"--decimal", &options->decimal, "point"},
        {"--delimiter", &options->delimiter, table.delimiter == '\t' ? "tab" : delimiter},
        {"--quotes", &options->quotes, table.is_mariadb ? "no" : "yes"},
    };
    bool is_new = false;
    for (size_t i = 0; i < COUNT_OF(answers); i++) {
        if (strstr(message, answers[i].name) && !*answers[i].field) {
            *answers[i].field = answers[i].truth;
            is_new = true;
        }
    }
    return is_new;
}

static void tables_read_rightly_or_ask(void **state)
{
    (void)state;
    static char text[1 << 16];
    const char *seeds = getenv("HOPVEC_TEST_SEEDS");
    uint64_t count = seeds ? strtoull(seeds, NULL, 10) : must_be_quick() ? 500 : 10000;
    uint64_t unasked = 0, failures = 0;
    for (uint64_t seed = 0; seed < count && failures < 8; seed++) {
        table_generate(&table, seed);
        FILE *file = fmemopen(text, sizeof text, "w");
        assert_non_null(file);
        table_write(&table, file);
        assert_int_equal(fclose(file), 0);
        reader_options options = {0};
        data_error error = {{0}};
        reading result = read_table(text, &options, &error);
        unasked += result == READS_RIGHTLY;
        while (result == ASKS && strstr(error.message, "line ") && answer(error.message, &options))
            result = read_table(text, &options, &error);
        if (result != READS_RIGHTLY) {
            print_error("seed %" PRIu64 " %s; the last message was: %s\n%.600s\n", seed,
                        result == ASKS ? "is stuck" : "is misread", error.message, text);
            failures++;
        }
    }
    assert_int_equal(failures, 0);
    /* A reader that always asked would pass so far. */
    print_message("%" PRIu64 " of %" PRIu64 " tables needed no option\n", unasked, count);
    assert_true(unasked > count / 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(tables_read_rightly_or_ask)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
