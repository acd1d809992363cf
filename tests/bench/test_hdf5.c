/* The driver takes an HDF5 set whole, and uses its truth only for a run that the truth holds for.
 */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "bench/driver.h"
#include "datasets/dataset.h"
#include "datasets/truth_file.h"
#include "tests/formats/fixture.h"

static outcome run_driver(const char *arguments)
{
    char line[512];
    (void)snprintf(
        line, sizeof line,
        "hopvec-bench --json --quiet --repeat 1 --seconds 0.001 --workers 1 --threads 2 %s",
        arguments);
    return finish_program(start_program(driver_main, line, -1));
}

/* The message is all that is printed: libhdf5 adds nothing. */
static void assert_refused(const char *arguments, const char *cause)
{
    outcome result = run_driver(arguments);
    assert_int_equal(result.status, 1);
    assert_contains(result.err, cause);
    assert_string_equal(strchr(result.err, '\n'), "\n");
}

#ifdef HOPVEC_HAVE_HDF5
#include <hdf5.h>

#define ROWS 12
#define QUERIES 2
#define WIDTH 3

/* Writes or replaces a table of s.hdf5. With no columns it has one axis. */
static void put_table(const char *name, hid_t type, hsize_t rows, hsize_t columns,
                      const double *values)
{
    hid_t file = H5Fopen("s.hdf5", H5F_ACC_RDWR, H5P_DEFAULT);
    if (H5Lexists(file, name, H5P_DEFAULT) > 0)
        assert_true(H5Ldelete(file, name, H5P_DEFAULT) >= 0);
    if (values) {
        hid_t space = H5Screate_simple(columns ? 2 : 1, (hsize_t[]){rows, columns}, NULL);
        hid_t set = H5Dcreate2(file, name, type, space, H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT);
        assert_true(H5Dwrite(set, H5T_NATIVE_DOUBLE, H5S_ALL, H5S_ALL, H5P_DEFAULT, values) >= 0);
        assert_true(H5Dclose(set) >= 0 && H5Sclose(space) >= 0);
    }
    assert_true(H5Fclose(file) >= 0);
}

static void create_file(const char *distance, bool has_fixed_length)
{
    hid_t file = H5Fcreate("s.hdf5", H5F_ACC_TRUNC, H5P_DEFAULT, H5P_DEFAULT);
    if (distance) {
        hid_t type = H5Tcopy(H5T_C_S1), space = H5Screate(H5S_SCALAR);
        assert_true(H5Tset_size(type, has_fixed_length ? strlen(distance) : H5T_VARIABLE) >= 0);
        assert_true(H5Tset_strpad(type, H5T_STR_NULLPAD) >= 0);
        hid_t attribute = H5Acreate2(file, "distance", type, space, H5P_DEFAULT, H5P_DEFAULT);
        assert_true(
            H5Awrite(attribute, type, has_fixed_length ? (const void *)distance : &distance) >= 0);
        assert_true(H5Aclose(attribute) >= 0 && H5Sclose(space) >= 0 && H5Tclose(type) >= 0);
    }
    assert_true(H5Fclose(file) >= 0);
}

/* Row n is (n + 1, 1). One of each query's neighbours in the file is wrong under l2, so a recall of
 * 2/3 shows that the file's truth was used. */
static void write_set(const char *distance, bool has_fixed_length)
{
    double base[ROWS * 2];
    for (size_t i = 0; i < COUNT_OF(base); i++)
        base[i] = i % 2 ? 1 : 1 + (double)i / 2;
    create_file(distance, has_fixed_length);
    put_table("train", H5T_IEEE_F32LE, ROWS, 2, base);
    put_table("test", H5T_IEEE_F64BE, QUERIES, 2, (double[]){1, 1, ROWS, 1});
    put_table("neighbors", H5T_STD_I32LE, QUERIES, WIDTH, (double[]){0, 1, 6, 11, 10, 6});
    put_table("learn", H5T_IEEE_F32LE, 1, 2, base);
}

static void the_file_gives_the_metric(void **state)
{
    (void)state;
    static const char *const names[][2] = {{"euclidean", "\"metric\":\"l2\""},
                                           {"angular", "\"metric\":\"cosine\""},
                                           {"cosine", "\"metric\":\"cosine\""},
                                           {"normalized", "\"metric\":\"cosine\""},
                                           {"ip", "\"metric\":\"ip\""}};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        write_set(names[i][0], i % 2);
        outcome result = run_driver("--dataset s.hdf5 -k 3 --ef 12");
        assert_string_equal(result.err, "");
        assert_contains(result.out, names[i][1]);
        assert_contains(result.out, "\"count\":12,\"dim\":2,\"query_count\":2,");
    }
}

static void assert_truth(const char *arguments, const char *source, double recall)
{
    char line[256];
    (void)snprintf(line, sizeof line, "--base s.hdf5 --ef 12 %s", arguments);
    outcome result = run_driver(line);
    assert_string_equal(result.err, "");
    assert_contains(result.out, source);
    assert_true(fabs(json_number(result.out, "recall") - recall) < 1e-3);
}

static void its_truth_is_used_only_where_it_holds(void **state)
{
    (void)state;
    write_set("euclidean", false);
    write_text("q.jsonl", "[4,1]\n[9,1]\n");
    assert_truth("-k 3", "\"truth\":\"the file's\"", 2.0 / 3);
    assert_truth("-k 3 --metric l2 --count 12 --query-count 1", "\"truth\":\"the file's\"",
                 2.0 / 3);
    assert_truth("-k 3 --metric ip", "for another distance", 1);
    assert_truth("-k 3 --count 11", "for the whole base", 1);
    assert_truth("-k 3 --queries q.jsonl", "for other queries", 1);
    assert_truth("-k 4", "fewer than k", 1);
    assert_truth("-k 3 --churn --rounds 1", "changes the vectors", 1);
    assert_truth("-k 3 --truth s.hdf5", "\"truth\":\"s.hdf5\"", 2.0 / 3);
    put_table("neighbors", 0, 0, 0, NULL);
    assert_truth("-k 3", "the file has none", 1);
    write_set("dot", false);
    assert_truth("-k 3 --metric l2", "for another distance", 1);
}

static void equal_distances_tie_unless_all_are_equal(void **state)
{
    (void)state;
    write_set("euclidean", false);
    put_table("distances", H5T_IEEE_F32LE, QUERIES, WIDTH, (double[]){1, 2, 2, 0, 0, 0});
    ground_truth truth;
    data_error error;
    assert_true(truth_load("s.hdf5", QUERIES, ROWS, &truth, &error));
    static const uint64_t ranks[] = {0, 1, 1, 0, 1, 2};
    assert_memory_equal(truth.ranks, ranks, sizeof ranks);
    truth_free(&truth);
}

static void a_base_streams_across_blocks(void **state)
{
    (void)state;
    enum {
        COUNT = 150,
        DIM = 16000
    };
    double *values = calloc((size_t)COUNT * DIM, sizeof(double));
    for (size_t i = 0; i < (size_t)COUNT * DIM; i++)
        values[i] = (double)(i % 251);
    create_file(NULL, false);
    put_table("train", H5T_STD_U8LE, COUNT, DIM, values);
    free(values);
    data_error error;
    vector_reader *reader = dataset_open(&(dataset){.base_path = "s.hdf5"}, PART_BASE, &error);
    static float got[DIM];
    for (size_t row = 0; row < COUNT; row++) {
        assert_int_equal(reader_next(reader, &(vector_row){.values = got}, &error), READ_ROW);
        assert_int_equal(got[DIM - 1], ((row + 1) * DIM - 1) % 251);
    }
    assert_int_equal(reader_next(reader, &(vector_row){.values = got}, &error), READ_END);
    reader_close(reader);
}

static void a_set_that_cannot_be_measured_is_refused(void **state)
{
    (void)state;
    static const char *const distances[][2] = {
        {"hamming", "is for the hamming distance"},
        {"jaccard", "is for the jaccard distance"},
        {"dot", "\"dot\" is not known: give --metric"},
        {NULL, "has no \"distance\" attribute: give --metric"}};
    for (size_t i = 0; i < COUNT_OF(distances); i++) {
        write_set(distances[i][0], false);
        assert_refused("--dataset s.hdf5", distances[i][1]);
    }
    const struct {
        const char *name;
        hid_t type;
        hsize_t rows, columns;
        const double *values;
        const char *cause;
    } tables[] = {
        {"train", 0, 0, 0, NULL, "has no \"train\""},
        {"train", H5T_STD_I64LE, 2, 0, (double[]){1, 2}, "sparse sets"},
        {"test", H5T_IEEE_F32LE, 2, 1, (double[]){1, 2},
         "has 2 dimensions, but the queries have 1"},
        {"test", H5T_IEEE_F64LE, 2, 2, (double[]){1, 2, 1e300, 4},
         "row 1 of \"test\": component 0"},
        {"neighbors", H5T_STD_I32LE, 1, 1, (double[]){1}, "for each of the 2 rows"},
        {"neighbors", H5T_IEEE_F32LE, 2, 1, (double[]){1, 2}, "a row of integers"},
        {"neighbors", H5T_STD_I32LE, 2, 1, (double[]){1, -1}, "row 1 names the neighbour -1"},
        {"neighbors", H5T_STD_U64BE, 2, 1, (double[]){ROWS, 1}, "row 0 names the neighbour 12"},
        {"distances", H5T_IEEE_F32LE, 1, 1, (double[]){1}, "\"distances\" cannot be read"},
    };
    for (size_t i = 0; i < COUNT_OF(tables); i++) {
        write_set("euclidean", false);
        put_table(tables[i].name, tables[i].type, tables[i].rows, tables[i].columns,
                  tables[i].values);
        assert_refused("--dataset s.hdf5 -k 1", tables[i].cause);
    }
    size_t size;
    char *bytes = read_bytes("s.hdf5", &size);
    write_bytes("cut.h5", bytes, size - 1);
    free(bytes);
    assert_refused("--dataset cut.h5", "cut.h5: cannot be opened as HDF5 (truncated file");
    assert_refused("--dataset absent.h5", "absent.h5: No such file");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        in_scratch_folder(the_file_gives_the_metric),
        in_scratch_folder(its_truth_is_used_only_where_it_holds),
        in_scratch_folder(equal_distances_tie_unless_all_are_equal),
        in_scratch_folder(a_base_streams_across_blocks),
        in_scratch_folder(a_set_that_cannot_be_measured_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
#else
static void a_build_without_libhdf5_says_so(void **state)
{
    (void)state;
    assert_refused("--dataset s.hdf5", "this build has no libhdf5");
    assert_refused("--dataset ref2 --count 9 --truth s.hdf5", "this build has no libhdf5");
}

int main(void)
{
    const struct CMUnitTest tests[] = {in_scratch_folder(a_build_without_libhdf5_says_so)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
#endif
