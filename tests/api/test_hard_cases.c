/* Awkward ids, numbers, shapes and sizes: the right result, or an error that names the cause. */
#include "support/contents.h"

#include "api/internal.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define DIM 32

static hopvec_index *create_with(const char *path, hopvec_metric metric, hopvec_vector_type type)
{
    hopvec_options options = HOPVEC_OPTIONS_INIT;
    hopvec_index *index;
    options.dim = DIM;
    options.metric = metric;
    options.vector_type = type;
    require_ok(hopvec_create(path, &options, &index));
    return index;
}

static void every_id_round_trips(void **state)
{
    (void)state;
    static const uint64_t ids[] = {0,          1,          UINT32_MAX,       1ull << 32,
                                   1ull << 53, UINT64_MAX, (1ull << 53) + 1, (1ull << 63) + 5};
    enum {
        COUNT = COUNT_OF(ids)
    };
    float *vectors = make_vectors(1, COUNT, DIM), stored[DIM];
    hopvec_index *index = create_index("file", DIM);
    require_ok(hopvec_add_batch(index, ids, vectors, COUNT, DIM, NULL, NULL));
    require_ok(hopvec_commit(index, NULL, 0));
    hopvec_close(index);
    index = open_index("file", false);
    uint64_t results[COUNT], position = 0, sum = 0;
    size_t found;
    require_ok(hopvec_list_ids(index, &position, COUNT, results, &found));
    for (size_t nth = 0; nth < found; nth++)
        sum += results[nth] - ids[nth];
    require(found == COUNT && sum == 0);
    for (size_t nth = 0; nth < COUNT; nth++) {
        hopvec_search_options only = HOPVEC_SEARCH_OPTIONS_INIT;
        hopvec_cursor *cursor;
        const float *vector = vectors + nth * DIM;
        bool removed;
        require_ok(hopvec_get(index, ids[nth], stored, DIM));
        require(true_distance(HOPVEC_METRIC_L2, stored, vector, DIM) == 0);
        require_ok(hopvec_search(index, vector, DIM, 1, NULL, results, NULL, &found));
        require(found == 1 && results[0] == ids[nth]);
        only.allow = &ids[nth];
        only.allow_count = 1;
        require_ok(hopvec_cursor_open(index, vectors, DIM, &only, &cursor));
        require_ok(hopvec_cursor_next(cursor, COUNT, results, NULL, &found));
        require(found == 1 && results[0] == ids[nth]);
        hopvec_cursor_close(cursor);
        require_ok(hopvec_remove(index, ids[nth], &removed));
        require(removed && !hopvec_contains(index, ids[nth]));
        require_error(hopvec_get(index, ids[nth], stored, DIM), HOPVEC_NOT_FOUND, "id ");
    }
    hopvec_close(index);
    free(vectors);
}

/* Tries each call that takes a query. */
static void require_query_refused(hopvec_index *index, const float *query, size_t dim,
                                  const char *words)
{
    hopvec_cursor *cursor;
    uint64_t id;
    size_t found = 9;
    float distance;
    require_error(hopvec_search(index, query, dim, 1, NULL, &id, NULL, &found), HOPVEC_INVALID,
                  words);
    require(found == 0);
    require_error(hopvec_search_batch(index, query, 1, dim, 1, NULL, NULL, &id, NULL, &found),
                  HOPVEC_INVALID, words);
    require_error(hopvec_search_radius(index, query, dim, 1, 1, NULL, &id, NULL, &found),
                  HOPVEC_INVALID, words);
    require_error(hopvec_cursor_open(index, query, dim, NULL, &cursor), HOPVEC_INVALID, words);
    require_error(hopvec_distance(index, 0, query, dim, &distance), HOPVEC_INVALID, words);
}

static void refuse_bad_numbers(hopvec_metric metric, hopvec_vector_type type)
{
    enum {
        ROWS = 600,
        BAD_ROW = 500
    };
    static const float bad[] = {NAN, -NAN, INFINITY, -INFINITY, 0};
    static const char *const words[] = {"component 3 is NaN", "NaN", "infinite", "infinite",
                                        "zero"};
    hopvec_index *index = create_with(NULL, metric, type);
    float *rows = make_vectors(1000, ROWS, DIM), *row = rows + BAD_ROW * DIM;
    uint64_t ids[ROWS], before, after;
    contents model = {0};
    require_ok(add_recipes(index, &model, 0, 20, 1, NULL));
    require_ok(hv_index_digest(index, &before));
    for (size_t nth = 0; nth < ROWS; nth++)
        ids[nth] = nth;
    memset(row, 0, DIM * sizeof *row);
    for (size_t nth = 0; nth < COUNT_OF(bad) - (metric != HOPVEC_METRIC_COSINE); nth++) {
        size_t added = 9;
        row[3] = bad[nth];
        require_error(hopvec_add_batch(index, ids, rows, ROWS, DIM, NULL, &added), HOPVEC_INVALID,
                      "row 500");
        require(added == 0 && strstr(hopvec_last_error(), words[nth]));
        require_error(hopvec_add(index, 0, row, DIM), HOPVEC_INVALID, words[nth]);
        require_query_refused(index, row, DIM, words[nth]);
    }
    require_ok(hv_index_digest(index, &after));
    require(before == after);
    require_contents(index, &model);
    hopvec_close(index);
    free(rows);
}

static void bad_numbers_name_their_row_and_change_nothing(void **state)
{
    (void)state;
    for (int metric = HOPVEC_METRIC_L2; metric <= HOPVEC_METRIC_IP; metric++)
        for (int type = HOPVEC_VECTOR_F32; type <= HOPVEC_VECTOR_I8; type++)
            refuse_bad_numbers((hopvec_metric)metric, (hopvec_vector_type)type);
}

static void require_both_named(const char *one, const char *other)
{
    require(strstr(hopvec_last_error(), one) && strstr(hopvec_last_error(), other));
}

static void a_wrong_shape_names_both_values(void **state)
{
    (void)state;
    float vector[48] = {1};
    uint64_t id = 1;
    hopvec_index *index = create_with("file", HOPVEC_METRIC_COSINE, HOPVEC_VECTOR_F32);
    require_query_refused(index, vector, 48, "48");
    require_both_named("32", "48");
    require_error(hopvec_add(index, 1, vector, 31), HOPVEC_INVALID, NULL);
    require_both_named("32", "31");
    require_error(hopvec_add_batch(index, &id, vector, 1, 48, NULL, NULL), HOPVEC_INVALID, "48");
    require_error(hopvec_get(index, 1, vector, 16), HOPVEC_INVALID, "16");
    require_query_refused(index, NULL, DIM, "NULL");
    if (SIZE_MAX > UINT32_MAX)
        require_query_refused(index, vector, (size_t)UINT32_MAX + 1 + DIM, "4294967328");
    hopvec_close(index);

    hopvec_options options = HOPVEC_OPTIONS_INIT;
    options.dim = 384;
    require_error(hopvec_open("file", &options, &index), HOPVEC_INVALID, "file");
    require_both_named("32", "384");
    options.dim = DIM;
    options.metric = HOPVEC_METRIC_L2;
    require_error(hopvec_open("file", &options, &index), HOPVEC_INVALID, "file");
    require_both_named("cosine", "l2");
    require(!index);
    for (options.dim = 0; options.dim <= HOPVEC_MAX_DIM + 1; options.dim += HOPVEC_MAX_DIM + 1)
        require_error(hopvec_create("other", &options, &index), HOPVEC_INVALID, "16383");
    require(count_files(".") == 1);
}

/* A refresh must not take up an index of another shape that was put at the same path. */
static void a_file_swapped_for_another_shape_is_refused(void **state)
{
    (void)state;
    contents model = {0};
    hopvec_close(create_index("file", DIM));
    hopvec_index *reader = open_index("file", true), *other = create_index(NULL, 48);
    require_ok(add_recipes(other, &model, 0, 10, 1, NULL));
    require(unlink("file") == 0);
    require_ok(hopvec_save(other, "file", NULL));
    hopvec_close(other);
    require_error(hopvec_refresh(reader, NULL), HOPVEC_INVALID, "file");

    other = create_index(NULL, DIM);
    require_ok(add_recipes(other, &model, 0, 10, 1, NULL));
    require(unlink("file") == 0);
    require_ok(hopvec_save(other, "file", NULL));
    require_ok(hopvec_refresh(reader, NULL));
    require_contents(reader, &model);
    hopvec_close(other);
    hopvec_close(reader);
}

static void require_found(hopvec_index *index, size_t k, size_t expected)
{
    hopvec_search_options options = HOPVEC_SEARCH_OPTIONS_INIT;
    hopvec_cursor *cursor;
    float query[DIM];
    uint64_t *ids = k ? allocate(expected + 1, sizeof *ids) : NULL;
    size_t found = 99;
    make_vector(77, DIM, query);
    for (int exact = 0; exact < 2; exact++) {
        options.exact = exact;
        require_ok(hopvec_search(index, query, DIM, k, &options, ids, NULL, &found));
        require(found == expected);
        require_ok(
            hopvec_search_radius(index, query, DIM, INFINITY, k, &options, ids, NULL, &found));
        require(found == expected);
        require_ok(hopvec_cursor_open(index, query, DIM, &options, &cursor));
        require_ok(hopvec_cursor_next(cursor, k, ids, NULL, &found));
        require(found == expected);
        hopvec_cursor_close(cursor);
    }
    require(!ids || ids[expected] == 0); /* No padding is written. */
    free(ids);
}

static void few_results_are_a_success_with_a_count(void **state)
{
    (void)state;
    contents model = {0};
    hopvec_index *index = create_index(NULL, DIM);
    for (int round = 0; round < 2; round++) { /* Never filled, and then emptied. */
        require_found(index, 10, 0);
        require_found(index, 0, 0);
        require_ok(add_recipes(index, &model, 1, 3, 1, NULL));
        require_found(index, 0, 0);
        require_found(index, 2, 2);
        require_found(index, 10, 3);
        require_found(index, SIZE_MAX, 3);
        for (uint64_t id = 1; id <= 3; id++)
            require_ok(remove_id(index, &model, id));
    }
    require_ok(hopvec_add_batch(index, NULL, NULL, 0, DIM, NULL, NULL));
    require_ok(hopvec_search_batch(index, NULL, 0, DIM, 5, NULL, NULL, NULL, NULL, NULL));
    hopvec_close(index);
}

static void sizes_that_overflow_are_refused(void **state)
{
    (void)state;
    hopvec_search_options options = HOPVEC_SEARCH_OPTIONS_INIT;
    hopvec_index *index = create_index(NULL, DIM);
    float vectors[2 * DIM] = {0};
    uint64_t ids[2] = {0};
    size_t found[2], wraps = SIZE_MAX / DIM + 2;
    require_error(hopvec_add_batch(index, ids, vectors, wraps, DIM, NULL, NULL), HOPVEC_INVALID,
                  "exceed");
    require_error(hopvec_search_batch(index, vectors, wraps, DIM, 1, NULL, NULL, ids, NULL, found),
                  HOPVEC_INVALID, "exceed");
    require_error(
        hopvec_search_batch(index, vectors, 2, DIM, SIZE_MAX / 2 + 1, NULL, NULL, ids, NULL, found),
        HOPVEC_INVALID, "exceed");
    options.allow = ids;
    for (size_t divisor = 1; divisor <= 8; divisor++) {
        options.allow_count = SIZE_MAX / divisor + (divisor > 1);
        require(hopvec_search(index, vectors, DIM, 1, &options, ids, NULL, found) != HOPVEC_OK);
    }
    require_error(hopvec_commit(index, vectors, HOPVEC_MAX_USER_DATA + 1), HOPVEC_INVALID, "2048");
    hopvec_close(index);
}

static void the_widest_vectors_and_user_data_fit_a_file(void **state)
{
    (void)state;
    size_t dim = HOPVEC_MAX_DIM, size;
    float *vectors = make_vectors(1, 3, dim), *stored = allocate(dim, sizeof *stored);
    uint64_t ids[] = {1, 2, 3};
    hopvec_index *index = create_index("file", HOPVEC_MAX_DIM);
    require_ok(hopvec_add_batch(index, ids, vectors, 3, dim, NULL, NULL));
    require_ok(hopvec_commit(index, vectors, HOPVEC_MAX_USER_DATA));
    hopvec_close(index);
    index = open_index("file", true);
    require_ok(hopvec_check(index, NULL));
    require_ok(hopvec_get(index, 3, stored, dim));
    require(true_distance(HOPVEC_METRIC_L2, stored, vectors + 2 * dim, dim) == 0);
    require_ok(hopvec_user_data(index, stored, HOPVEC_MAX_USER_DATA, &size));
    require(size == HOPVEC_MAX_USER_DATA);
    require(true_distance(HOPVEC_METRIC_L2, stored, vectors, size / sizeof *stored) == 0);
    hopvec_close(index);
    free(stored);
    free(vectors);
}

static bool contains_bytes(const char *path, const void *needle, size_t length)
{
    size_t size, at = 0;
    uint8_t *bytes = read_file(path, &size);
    while (at + length <= size && memcmp(bytes + at, needle, length) != 0)
        at++;
    free(bytes);
    return at + length <= size;
}

static void compaction_leaves_no_trace_of_a_removed_vector(void **state)
{
    (void)state;
    static const char secret_id[] = "SECRETID";
    uint8_t trace[DIM / 2];
    float secret[DIM];
    uint64_t id = 0x4449544552434553; /* Those letters, little-endian. */
    contents model = {0};
    memset(secret, 0x3c, sizeof secret);
    memset(trace, 0x3c, sizeof trace);
    hopvec_index *index = create_index("file", DIM);
    require_ok(hopvec_add(index, id, secret, DIM));
    require_ok(add_recipes(index, &model, 0, 100, 1, NULL));
    require_ok(hopvec_commit(index, NULL, 0));
    require(contains_bytes("file", trace, sizeof trace) && contains_bytes("file", secret_id, 8));
    require_ok(hopvec_remove(index, id, NULL));
    require_ok(hopvec_compact(index, NULL));
    require(!contains_bytes("file", trace, sizeof trace) && !contains_bytes("file", secret_id, 8));
    require_contents(index, &model);
    hopvec_close(index);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        scratch_test(every_id_round_trips),
        scratch_test(bad_numbers_name_their_row_and_change_nothing),
        scratch_test(a_wrong_shape_names_both_values),
        scratch_test(a_file_swapped_for_another_shape_is_refused),
        scratch_test(few_results_are_a_success_with_a_count),
        scratch_test(sizes_that_overflow_are_refused),
        scratch_test(the_widest_vectors_and_user_data_fit_a_file),
        scratch_test(compaction_leaves_no_trace_of_a_removed_vector),
    };
    return run_scratch_tests(tests, argc, argv);
}
