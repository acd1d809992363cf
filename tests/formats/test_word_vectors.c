/* word2vec and GloVe text: any word is a word, and every line is a vector. */
#include <string.h>

#include "datasets/splitmix.h"
#include "formats/file_reader.h"
#include "tests/formats/fixture.h"

static void counts_and_rows_must_agree(void **state)
{
    (void)state;
    static const text_case cases[] = {
        {"3 2\nthe 0.5 1.5 \n\" 1 2 \n#tag 3 -4e0 \n", "0.5,1.5|1,2|3,-4", {0}},
        {"\xef\xbb\xbf"
         "2 1\r\n\r\n1990\t5\r\n 6\r\n",
         "5|6",
         {0}},
        {"3 1\na 1\nb 2\n", "!line 3: the file ends early, but line 1 promises 3 words", {0}},
        {"1 1\na 1\nb 2\n", "!line 3: is a word too many, but line 1 promises 1", {0}},
        {"2 2\na 1 2\nb 1\n", "!line 3: has 1 numbers after its word, but line 1 promises 2", {0}},
        {"2 2\na 1 2\n7 1\n", "!line 3: has 1 numbers after its word", {0}},
        {"1 2\na 1 2 3\n", "!line 2: has 3 numbers after its word", {0}},
        {"1 2\na 1 nan\n", "!line 2: 'nan' is not a finite number", {0}},
        {"1 0\na\n", "!line 1: the vector has 0 components", {0}},
        {"1 16384\n", "!line 1: the vector has 16384 components", {0}},
        {"\n", "!is empty", {0}},
        {"a 1 2\n", "!line 1: is not the count of words and the dimension; --format glove", {0}},
        {"1 1\na 1\n", "!are not for word vectors", {.columns = "2"}},
        {"1990 1 2\n. . . 3 4\n", "1,2|3,4", {.format = FORMAT_GLOVE}},
        {"a 1 2\nb 1 2 3\n",
         "!line 2: has 3 numbers after its word, but line 1 has 2",
         {.format = FORMAT_GLOVE}},
        {"1 2\na 1 2\n", "!--format word2vec", {.format = FORMAT_GLOVE}},
    };
    check_texts("v.vec", cases, COUNT_OF(cases));
}

enum {
    MAX_ROWS = 100,
    MAX_DIM = 25
};

/* Returns the dimension. The first rows have a plain word, and the others any. */
static size_t write_words(uint64_t random, bool has_count_line, size_t rows, float *values)
{
    static const char *const words[] = {
        "the", "\"",   "#",   "#tag", ",",        ";",        "|",     ".",
        "'s",  "1990", "0",   "0.5",  "1,000",    "nan",      "id",    "[",
        "]",   "{",    "---", "\\",   "\xc2\xa0", "\xc2\x85", ". . .", "at name@domain.com"};
    size_t dim = 2 + splitmix_next(&random) % (MAX_DIM - 1);
    size_t calm = 1 + splitmix_next(&random) % rows;
    FILE *file = fopen("v.txt", "w");
    assert_non_null(file);
    if (has_count_line)
        (void)fprintf(file, "%zu %zu\n", rows, dim);
    for (size_t row = 0; row < rows; row++) {
        size_t word = row < calm ? 0 : splitmix_next(&random) % COUNT_OF(words);
        (void)fputs(words[word], file);
        for (size_t i = 0; i < dim; i++, values++) {
            *values = (float)(splitmix_next(&random) % 64) / 4 - 7.9375f;
            (void)fprintf(file, " %g", (double)*values);
        }
        (void)fputs(has_count_line ? " \n" : "\n", file);
    }
    assert_int_equal(fclose(file), 0);
    return dim;
}

/* False if the reader refuses the file. Any result must be the right one. */
static bool reads(const reader_options *options, const float *values, size_t rows, size_t dim,
                  data_error *error)
{
    static float got[(MAX_ROWS + 1) * (MAX_DIM + 4)];
    size_t count = 0;
    vector_reader *reader = reader_open("v.txt", options, error);
    bool ok = reader && reader_read(reader, rows + 1, got, NULL, NULL, &count, error);
    if (ok) {
        if (count != rows || reader->dim != dim || reader->has_ids)
            fail_msg("misread:\n%.600s", read_bytes("v.txt", NULL));
        assert_memory_equal(got, values, rows * dim * sizeof(float));
        assert_int_equal(reader->skipped.total, options->format == FORMAT_WORD2VEC);
    }
    reader_close(reader);
    return ok;
}

static void any_word_is_a_word_and_txt_is_never_misread(void **state)
{
    (void)state;
    static float values[MAX_ROWS * MAX_DIM];
    for (uint64_t seed = 0; seed < (must_be_quick() ? 100 : 1000); seed++) {
        bool has_count_line = seed % 4 == 0;
        size_t rows = 2 + seed % (seed % 3 ? 7 : MAX_ROWS - 2);
        size_t dim = write_words(seed, has_count_line, rows, values);
        reader_options options = {.format = has_count_line ? FORMAT_WORD2VEC : FORMAT_GLOVE};
        data_error error;
        if (!reads(&options, values, rows, dim, &error))
            fail_msg("%s", error.message);
        /* In a shorter row, the numbers do not show that spaces divide it. */
        if (!reads(&(reader_options){0}, values, rows, dim, &error) && dim >= 8 &&
            !strstr(error.message, "--format glove"))
            fail_msg("%s\n%.600s", error.message, read_bytes("v.txt", NULL));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        in_scratch_folder(counts_and_rows_must_agree),
        in_scratch_folder(any_word_is_a_word_and_txt_is_never_misread),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
