/* Ground truth equals a plain sort, with and without OpenBLAS, also where floats cannot tell. */
#include <glob.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "datasets/splitmix.h"
#include "datasets/truth_file.h"
#include "tests/formats/fixture.h"

#define COUNT 2200 /* More than one block. */
#define QUERIES 5
#define DIM 21
#define WIDTH 100

static float base[COUNT * DIM], queries[QUERIES * DIM];
static double distances[COUNT];

static void fill(double offset, double scale, bool is_coarse)
{
    uint64_t random = 3;
    for (size_t i = 0; i < COUNT_OF(base) + COUNT_OF(queries); i++) {
        double value = splitmix_uniform(&random) - 0.5;
        float *target = i < COUNT_OF(base) ? &base[i] : &queries[i - COUNT_OF(base)];
        *target = (float)(offset + scale * (is_coarse ? (double)(value > 0) : value));
    }
}

static double plain_distance(truth_metric metric, const float *query, const float *vector)
{
    double dot = 0, gap = 0, query_square = 0, vector_square = 0;
    for (size_t i = 0; i < DIM; i++) {
        /* volatile keeps the compiler from fusing the multiply with the add. */
        volatile double square = ((double)query[i] - vector[i]) * ((double)query[i] - vector[i]);
        gap += square;
        dot += (double)query[i] * vector[i];
        query_square += (double)query[i] * query[i];
        vector_square += (double)vector[i] * vector[i];
    }
    if (metric == TRUTH_COSINE)
        return -dot / (sqrt(query_square) * sqrt(vector_square));
    return metric == TRUTH_L2 ? gap : -dot;
}

static int by_distance_then_id(const void *left, const void *right)
{
    uint64_t first = *(const uint64_t *)left, second = *(const uint64_t *)right;
    if (distances[first] != distances[second])
        return distances[first] < distances[second] ? -1 : 1;
    return first < second ? -1 : 1;
}

static truth_request request_for(truth_metric metric)
{
    return (truth_request){
        .queries = queries, .query_count = QUERIES, .width = WIDTH, .metric = metric};
}

static ground_truth compute(const truth_request *request, size_t count)
{
    data_error error;
    ground_truth truth;
    vector_reader *reader = reader_open_memory(base, count, DIM, &error);
    assert_true(truth_compute(reader, request, &truth, &error));
    reader_close(reader);
    return truth;
}

static void check_against_sorting(truth_metric metric)
{
    truth_request fast = request_for(metric), plain = fast;
    plain.without_blas = true;
    plain.threads = 3;
    ground_truth truths[] = {compute(&fast, COUNT), compute(&plain, COUNT)};
    static uint64_t order[COUNT];
    for (size_t query = 0; query < QUERIES; query++) {
        for (size_t id = 0; id < COUNT; id++) {
            order[id] = id;
            distances[id] = plain_distance(metric, queries + query * DIM, base + id * DIM);
        }
        qsort(order, COUNT, sizeof *order, by_distance_then_id);
        for (size_t i = 0; i < COUNT_OF(truths); i++)
            assert_memory_equal(truths[i].ids + query * WIDTH, order, WIDTH * sizeof *order);
    }
    truth_free(&truths[0]);
    truth_free(&truths[1]);
}

static void truth_equals_a_plain_sort(void **state)
{
    (void)state;
    /* Ordinary; a large offset; products that overflow and underflow a float; many ties. */
    static const double kinds[][3] = {
        {0, 1, 0}, {1000, 0.01, 0}, {0, 1e25, 0}, {0, 1e-25, 0}, {1, 1, 1}};
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        fill(kinds[i][0], kinds[i][1], kinds[i][2] != 0);
        for (truth_metric metric = TRUTH_L2; metric <= TRUTH_IP; metric++)
            check_against_sorting(metric);
    }
}

static void ties_count_as_hits_and_repeats_do_not(void **state)
{
    (void)state;
    memset(base, 0, sizeof base);
    memset(queries, 0, sizeof queries);
    static const float firsts[] = {3, 2, 1, 2, -2};
    for (size_t id = 0; id < COUNT_OF(firsts); id++)
        base[id * DIM] = firsts[id];
    truth_request request = request_for(TRUTH_L2);
    ground_truth truth = compute(&request, COUNT_OF(firsts));
    assert_int_equal(truth.width, 5);
    assert_memory_equal(truth.ids, ((uint64_t[]){2, 1, 3, 4, 0}), 5 * sizeof(uint64_t));
    assert_int_equal(truth_hits(&truth, 0, 2, (uint64_t[]){2, 4}, 2), 2);
    assert_int_equal(truth_hits(&truth, 0, 2, (uint64_t[]){2, 0}, 2), 1);
    assert_int_equal(truth_hits(&truth, 0, 2, (uint64_t[]){2, 2}, 2), 1);
    assert_int_equal(truth_hits(&truth, 0, 1, (uint64_t[]){1}, 1), 0);
    truth_free(&truth);
}

/* Returns whether the cache answered, and checks the answer either way. */
static bool ask_cache(truth_metric metric)
{
    data_error error;
    truth_request request = request_for(metric);
    ground_truth expected = compute(&request, 200), truth;
    vector_reader *reader = reader_open_memory(base, 200, DIM, &error);
    uint64_t hash = hash_vectors(0, base, 200, DIM);
    assert_true(truth_compute_cached(reader, hash, &request, "new/folder", &truth, &error));
    assert_memory_equal(truth.ids, expected.ids, sizeof(uint64_t) * QUERIES * WIDTH);
    assert_memory_equal(truth.ranks, expected.ranks, sizeof(uint64_t) * QUERIES * WIDTH);
    bool was_cached = reader->rows_read == 0;
    reader_close(reader);
    truth_free(&truth);
    truth_free(&expected);
    return was_cached;
}

static void the_cache_answers_only_the_same_question(void **state)
{
    (void)state;
    fill(0, 1, false);
    assert_false(ask_cache(TRUTH_L2));
    assert_true(ask_cache(TRUTH_L2));
    glob_t found;
    assert_int_equal(glob("new/folder/truth-*", 0, NULL, &found), 0);
    size_t size;
    char *contents = read_bytes(found.gl_pathv[0], &size);
    contents[size / 3] ^= 1;
    write_bytes(found.gl_pathv[0], contents, size);
    free(contents);
    globfree(&found);
    assert_false(ask_cache(TRUTH_L2));
    assert_true(ask_cache(TRUTH_L2));
    assert_false(ask_cache(TRUTH_IP));
    base[199 * DIM] += 1;
    assert_false(ask_cache(TRUTH_L2));
    queries[0] += 1;
    assert_false(ask_cache(TRUTH_L2));
}

static void a_truth_file_must_fit_the_data(void **state)
{
    (void)state;
    fill(0, 1, false);
    data_error error;
    truth_request request = request_for(TRUTH_L2);
    ground_truth truth = compute(&request, 200), loaded;
    static const char *const paths[] = {"t.ivecs", "t.ibin", "t.npy"};
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        assert_true(truth_save(paths[i], &truth, &error));
        assert_true(truth_load(paths[i], 2, 200, &loaded, &error));
        assert_memory_equal(loaded.ids, truth.ids, sizeof(uint64_t) * 2 * WIDTH);
        truth_free(&loaded);
        assert_false(truth_load(paths[i], QUERIES + 1, 200, &loaded, &error));
        assert_contains(error.message, "has 5 rows, but there are 6 queries");
        assert_false(truth_load(paths[i], QUERIES, 100, &loaded, &error));
        assert_contains(error.message, "but the base has only 100 vectors");
    }
    truth_free(&truth);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(truth_equals_a_plain_sort),
        cmocka_unit_test(ties_count_as_hits_and_repeats_do_not),
        in_scratch_folder(the_cache_answers_only_the_same_question),
        in_scratch_folder(a_truth_file_must_fit_the_data),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
