/* Numbers, lists and sizes as text. The C library's strtof() is the reference for rounding. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "datasets/splitmix.h"
#include "formats/text/list.h"
#include "formats/text/number.h"
#include "formats/text/size.h"
#include "tests/formats/fixture.h"

#define MAX_DIM 6

static uint64_t random_state = 1;
static data_error error;

static int below(int limit)
{
    return (int)(splitmix_next(&random_state) % (uint64_t)limit);
}

static unsigned trial_count(void)
{
    return must_be_quick() ? 2000 : 30000;
}

/* From a heap block of the text's exact size, so that a sanitizer sees any read past its end. */
static bool parse(const char *text, list_syntax syntax, float *values, size_t *count)
{
    span original = span_of(text);
    char *copy = malloc(original.length ? original.length : 1);
    assert_non_null(copy);
    memcpy(copy, original.start, original.length);
    bool ok = list_parse((span){copy, original.length}, syntax, values, MAX_DIM, count, &error);
    free(copy);
    return ok;
}

static void assert_rounds_like_strtof(const char *number)
{
    float expected = strtof(number, NULL), actual = NAN;
    assert_int_equal(number_parse(span_of(number), '.', &actual) == NULL, !isinf(expected));
    if (actual != expected || signbit(actual) != signbit(expected))
        fail_msg("%s gave %a, not %a", number, actual, expected);
}

static void numbers_round_correctly(void **state)
{
    (void)state;
    static const char *const edges[] = {"0",
                                        "-0",
                                        "-0.0e5",
                                        "+1",
                                        ".5",
                                        "1.",
                                        "1E+2",
                                        "007",
                                        "1e-46",
                                        "1e-45",
                                        "3.4028235e38",
                                        "3.5e38",
                                        "16777217",
                                        "16777219",
                                        "18446744073709551609",
                                        "18446744073709551615",
                                        "1.8446744073709551616",
                                        "1e99999999999999999999",
                                        "1e-99999999999999999999"};
    for (size_t i = 0; i < sizeof edges / sizeof *edges; i++)
        assert_rounds_like_strtof(edges[i]);

    for (unsigned trial = 0; trial < trial_count(); trial++) {
        float value = ldexpf((float)below(1 << 24), trial % 2 ? below(270) - 170 : -below(40));
        double tie = ((double)value + nextafterf(value, INFINITY)) / 2;
        char number[600];
        (void)snprintf(number, sizeof number, "%.*g", 1 + below(20), -value);
        assert_rounds_like_strtof(number);
        (void)snprintf(number, sizeof number, "%.*g", 14 + below(10), tie);
        assert_rounds_like_strtof(number);
        (void)snprintf(number, sizeof number, "%.*f%d", 200 + below(300), tie, below(2));
        assert_rounds_like_strtof(number);
    }
}

typedef struct spelling {
    const char *opening, *separator, *closing;
    char decimal_mark;
    bool is_json;
} spelling;

static void write_list(const spelling *style, const float *values, size_t dim, char *text)
{
    text = stpcpy(text, style->opening);
    for (size_t i = 0; i < dim; i++) {
        char number[40];
        /* Nine digits tell any two floats apart, and '#' keeps the point. */
        (void)snprintf(number, sizeof number, below(2) ? "%#.*g" : "%+.*E", 9 + below(12),
                       values[i]);
        char *point = strchr(number, '.');
        if (point && is_digit(point[1]))
            *point = style->decimal_mark;
        text = stpcpy(stpcpy(text, number), i + 1 < dim ? style->separator : style->closing);
    }
}

static void every_spelling_gives_the_same_floats(void **state)
{
    (void)state;
    static const spelling styles[] = {
        {"[", ",", "]", '.', true},
        {"[", ", ", "]", '.', true},
        {"[\n\t", " ,\n\t", "\n]", '.', true},
        {"{", ",", "}", '.', false},
        {"[ ", "  ", " ]", '.', false},
        {"[", "; ", "]", ',', false},
        {"[", ";", "]", '.', false},
        {"['", "', '", "']", '.', false},
        {"[\"", "\",\"", "\"]", '.', false},
        {"[", "\\,", "]", '.', false},
        {"[", ",", ",]", '.', false},
        {"[", ",\xc2\xa0", "]", '.', false},
    };
    for (unsigned trial = 0; trial < trial_count(); trial++) {
        const spelling *style = &styles[trial % COUNT_OF(styles)];
        size_t dim = 2 + (size_t)below(MAX_DIM - 1), count;
        float values[MAX_DIM], parsed[MAX_DIM];
        for (size_t i = 0; i < dim; i++)
            values[i] = ldexpf((float)(below(1 << 25) - (1 << 24)), -below(below(4) ? 40 : 160));
        char text[MAX_DIM * 50];
        write_list(style, values, dim, text);
        if (!parse(text, LIST_PRINTED, parsed, &count))
            fail_msg("%s: %s", text, error.message);
        assert_int_equal(count, dim);
        assert_memory_equal(parsed, values, dim * sizeof(float));
        memset(parsed, 0, sizeof parsed);
        assert_int_equal(parse(text, LIST_JSON, parsed, &count), style->is_json);
        if (style->is_json)
            assert_memory_equal(parsed, values, dim * sizeof(float));
    }
}

/* The one exception is a list that may have decimal commas. */
static void what_json_accepts_reads_the_same_when_printed(void **state)
{
    (void)state;
    static const char *const pieces[] = {"1", "25", "0", ",", ", ", ",", ".",
                                         "-", "e",  " ", ";", "]",  "'", "\\"};
    for (unsigned trial = 0; trial < 10 * trial_count(); trial++) {
        char text[32] = "[", *end = text + 1;
        for (int left = below(9); left > 0; left--)
            end = stpcpy(end, pieces[below(COUNT_OF(pieces))]);
        *end = ']';
        float strict[MAX_DIM] = {0}, loose[MAX_DIM] = {0};
        size_t strict_count = 0, loose_count = 0;
        bool is_json = parse(text, LIST_JSON, strict, &strict_count);
        if (!parse(text, LIST_PRINTED, loose, &loose_count)) {
            assert_contains(error.message, is_json ? "may have decimal commas" : "'");
        } else if (is_json) {
            assert_int_equal(strict_count, loose_count);
            assert_memory_equal(strict, loose, sizeof strict);
        }
    }
    float values[MAX_DIM];
    size_t count = 0;
    assert_false(parse("[0,5, 1,5]", LIST_PRINTED, values, &count));
    assert_true(parse("[0,5, 1,5]", LIST_JSON, values, &count));
    assert_int_equal(count, 4);
}

static void sizes_have_units_and_fractions(void **state)
{
    (void)state;
    static const struct {
        const char *text;
        uint64_t bytes;
    } cases[] = {{"0", 0},
                 {"512 bytes", 512},
                 {"7b", 7},
                 {"7 ", 7},
                 {"1.9", 1},
                 {"2.K", 2048},
                 {".5kib", 512},
                 {"0.1M", 104857},
                 {"64\t MB", 64 << 20},
                 {"1.5G", 1536 << 20},
                 {"3 TiB", UINT64_C(3) << 40},
                 {"18446744073709551615", UINT64_MAX}};
    static const char *const refused[] = {
        "",    "M",    ".",         "-1",          "+1",
        "1e3", "0x10", "1,5G",      "1.2.3",       "1Ki",
        "1P",  "1M 1", "16777216T", "16777216.0T", "18446744073709551616"};
    uint64_t bytes;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_true(size_parse(span_of(cases[i].text), &bytes));
        assert_int_equal(bytes, cases[i].bytes);
    }
    for (size_t i = 0; i < COUNT_OF(refused); i++)
        if (size_parse(span_of(refused[i]), &bytes))
            fail_msg("'%s' was taken for a size", refused[i]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(numbers_round_correctly),
        cmocka_unit_test(every_spelling_gives_the_same_floats),
        cmocka_unit_test(what_json_accepts_reads_the_same_when_printed),
        cmocka_unit_test(sizes_have_units_and_fractions),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
