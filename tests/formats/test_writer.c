/* What is written reads back bit for bit, and an unfinished file never takes a good one's place. */
#include <math.h>
#include <string.h>

#include "datasets/splitmix.h"
#include "formats/file_reader.h"
#include "formats/id_reader.h"
#include "formats/writer.h"
#include "tests/formats/fixture.h"

#define ROWS 70
#define MAX_DIM 9

static void fill_with_any_floats(uint64_t *random, float *values, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        uint32_t bits = (uint32_t)splitmix_next(random);
        memcpy(&values[i], &bits, sizeof bits);
        if (!isfinite(values[i]) || i % 11 == 0)
            values[i] = i % 2 ? -0.0f : 1.125f;
    }
}

static void round_trip(const char *path, const float *values, size_t dim)
{
    data_error error;
    data_writer *writer = writer_open_vectors(path, FORMAT_UNKNOWN, ROWS, dim, &error);
    for (size_t row = 0; row < ROWS; row++)
        assert_true(writer_put_vector(writer, UINT64_MAX - row, values + row * dim, &error));
    assert_true(writer_finish(writer, &error));
    float got[(ROWS + 1) * MAX_DIM];
    uint64_t ids[ROWS + 1];
    size_t count;
    vector_reader *reader = reader_open(path, &(reader_options){.dim = dim}, &error);
    assert_non_null(reader);
    assert_true(reader_read(reader, ROWS + 1, got, ids, NULL, &count, &error));
    assert_int_equal(count, ROWS);
    assert_memory_equal(got, values, ROWS * dim * sizeof(float));
    data_format format;
    assert_true(format_of_path(path, &format, &error));
    assert_true(ids[5] == (format_is_text(format) ? UINT64_MAX - 5 : 5));
    reader_close(reader);
}

static void vectors_come_back_bit_for_bit(void **state)
{
    (void)state;
    static const char *const paths[] = {"v.fvecs", "v.fbin", "v.npy", "v.csv", "v.tsv", "v.jsonl"};
    uint64_t random = 2;
    float values[ROWS * MAX_DIM];
    for (size_t dim = 1; dim <= MAX_DIM; dim += 4) {
        fill_with_any_floats(&random, values, ROWS * dim);
        for (size_t i = 0; i < COUNT_OF(paths); i++)
            round_trip(paths[i], values, dim);
    }
    assert_int_equal(count_files(), COUNT_OF(paths));
}

static void ids_come_back_or_are_refused(void **state)
{
    (void)state;
    static const char *const paths[] = {"i.txt", "i.npy", "i.ibin", "i.ivecs"};
    static const uint64_t largest[] = {UINT64_MAX, UINT64_MAX, UINT32_MAX, INT32_MAX};
    data_error error;
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        uint64_t id = largest[i], got = 0;
        data_writer *writer = writer_open_ids(paths[i], FORMAT_UNKNOWN, 1, 1, &error);
        assert_true(writer_put_ids(writer, &id, &error) && writer_finish(writer, &error));
        id_reader *reader = id_reader_open(paths[i], &error);
        assert_int_equal(id_reader_next(reader, &got, &error), READ_ROW);
        assert_true(got == id);
        assert_int_equal(id_reader_next(reader, &got, &error), READ_END);
        id_reader_close(reader);
        if (id++ == UINT64_MAX)
            continue;
        writer = writer_open_ids(paths[i], FORMAT_UNKNOWN, 1, 1, &error);
        assert_false(writer_put_ids(writer, &id, &error));
        assert_contains(error.message, "needs 64 bits");
        writer_discard(writer);
    }
}

static void bytes_are_written_exactly_or_not_at_all(void **state)
{
    (void)state;
    static const struct {
        const char *path;
        float low;
    } cases[] = {{"v.bvecs", 0}, {"v.u8bin", 0}, {"v.i8bin", -128}};
    for (size_t at = 0; at < COUNT_OF(cases); at++) {
        float low = cases[at].low, values[ROWS * MAX_DIM];
        for (size_t i = 0; i < COUNT_OF(values); i++)
            values[i] = low + (float)(i % 256);
        round_trip(cases[at].path, values, MAX_DIM);
        const float misfits[] = {low - 1, low + 256, 0.5f, 100.00001f, 1e-40f, 1e30f, NAN};
        for (size_t i = 0; i < COUNT_OF(misfits); i++) {
            data_error error;
            data_writer *writer = writer_open_vectors(cases[at].path, FORMAT_UNKNOWN, 1, 2, &error);
            assert_false(writer_put_vector(writer, 7, (float[]){1, misfits[i]}, &error));
            assert_contains(error.message, "component 1 of id 7 is");
            writer_discard(writer);
        }
    }
}

static void what_is_only_read_is_refused(void **state)
{
    (void)state;
    static const char *const cases[][2] = {{"v.csv.gz", ".gz is only read"},
                                           {"v.npy.GZ", ".gz is only read"},
                                           {"v.vec", "an index holds no words"},
                                           {"v.glove", "an index holds no words"},
                                           {"v.parquet", "neither reads nor writes Parquet"}};
    data_error error;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_null(writer_open_vectors(cases[i][0], FORMAT_UNKNOWN, 1, 1, &error));
        assert_contains(error.message, cases[i][1]);
        assert_null(writer_open_ids(cases[i][0], FORMAT_UNKNOWN, 1, 1, &error));
        assert_contains(error.message, cases[i][1]);
    }
    assert_null(writer_open_vectors("v.gz", FORMAT_CSV, 1, 1, &error));
    assert_null(writer_open_ids("i.u8bin", FORMAT_UNKNOWN, 1, 1, &error));
    assert_int_equal(count_files(), 0);
}

static void an_unfinished_file_replaces_nothing(void **state)
{
    (void)state;
    data_error error;
    write_text("v.csv", "0.5\n");
    data_writer *writer = writer_open_vectors("v.csv", FORMAT_UNKNOWN, 2, 1, &error);
    assert_true(writer_put_vector(writer, 1, &(float){2}, &error));
    assert_false(writer_finish(writer, &error));
    assert_contains(error.message, "1 of the announced rows are missing");
    assert_string_equal(describe_file("v.csv", NULL), "0.5");
    assert_null(writer_open_vectors("absent/v.csv", FORMAT_UNKNOWN, 1, 1, &error));
    assert_contains(error.message, "absent/v.csv: No such file");
    assert_null(writer_open_vectors("v.ibin", FORMAT_UNKNOWN, 1, 1, &error));
    assert_int_equal(count_files(), 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        in_scratch_folder(vectors_come_back_bit_for_bit),
        in_scratch_folder(ids_come_back_or_are_refused),
        in_scratch_folder(bytes_are_written_exactly_or_not_at_all),
        in_scratch_folder(what_is_only_read_is_refused),
        in_scratch_folder(an_unfinished_file_replaces_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
