/* Filtered searches, cursors and radius searches. */
#include "graph/corpus.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define ROWS scaled(5000, 500)

static bool passes_flag(void *flags, uint64_t id)
{
    return ((const bool *)flags)[id];
}

static void require_filter_works(corpus *set, bool *passes)
{
    hopvec_search_options by_callback = HOPVEC_SEARCH_OPTIONS_INIT, by_list = by_callback;
    uint64_t *allow = allocate(2 * set->count + 1, sizeof *allow);
    by_callback.filter = passes_flag;
    by_callback.filter_context = passes;
    by_list.allow = allow;
    allow[by_list.allow_count++] = UINT64_MAX; /* Absent ids and repeats do no harm. */
    for (size_t nth = 0; nth < 2 * set->count; nth++)
        if (passes[nth % set->count])
            allow[by_list.allow_count++] = nth % set->count;
    require_at_least(recall_at(set, K, &by_callback, passes), 0.95);
    require_at_least(recall_at(set, K, &by_list, passes), 0.95);
    free(allow);
}

static void selective(corpus *set)
{
    bool *passes = allocate(set->count, sizeof *passes);
    const size_t one_in[] = {2, 10, 100, 1000, set->count / 5, SIZE_MAX};
    for (size_t id = 0; id < set->count; id += 7) /* Some that share a vector pass, some do not. */
        memcpy(row_of(set, id), row_of(set, id / 2), set->dim * sizeof(float));
    build(set, NULL, NULL);
    set->query_count /= 2;
    for (size_t nth = 0; nth < COUNT_OF(one_in); nth++) {
        for (size_t id = 0; id < set->count; id++)
            passes[id] = (id + 1) % one_in[nth] == 0;
        require_filter_works(set, passes);
    }
    free(passes);
}

static void selective_filters_still_fill_k(void **state)
{
    (void)state;
    for_each_shape("selective", ROWS, HOPVEC_METRIC_L2, selective);
}

static void far_matches(corpus *set)
{
    bool *passes = allocate(set->count, sizeof *passes);
    for (size_t id = 0; id < set->count; id += 5) {
        row_of(set, id)[0] += 100;
        passes[id] = true;
    }
    build(set, NULL, NULL);
    uint64_t before = stats_of(set->index).hops;
    require_filter_works(set, passes);
    /* It gave up walking long before it had crossed the four fifths that do not match. */
    require(stats_of(set->index).hops - before < 2 * set->query_count * set->count / 2);
    free(passes);
}

static void matches_may_lie_far_from_the_query(void **state)
{
    (void)state;
    for_each_shape("far", ROWS / 2, HOPVEC_METRIC_L2, far_matches);
}

/* Takes up to `most` results in pages of ten, requiring that none repeats. */
static size_t take_pages(corpus *set, hopvec_cursor *cursor, size_t most, bool *seen, float *last)
{
    size_t total = 0;
    for (size_t found = K; found == K && total < most; total += found) {
        uint64_t ids[K];
        float distances[K];
        require_ok(hopvec_cursor_next(cursor, K, ids, distances, &found));
        for (size_t at = 0; at < found; at++) {
            require(set->present[ids[at]] && !seen[ids[at]]);
            seen[ids[at]] = true;
            require(!last || *last <= distances[at]);
            if (last)
                *last = distances[at];
        }
    }
    return total;
}

static hopvec_cursor *open_cursor(corpus *set, size_t nth, bool complete, bool *seen)
{
    hopvec_search_options options = HOPVEC_SEARCH_OPTIONS_INIT;
    hopvec_cursor *cursor = NULL;
    options.complete = complete;
    memset(seen, 0, set->count * sizeof *seen);
    require_ok(hopvec_cursor_open(set->index, query_of(set, nth), set->dim, &options, &cursor));
    return cursor;
}

static void paging(corpus *set)
{
    bool *seen = allocate(set->count, sizeof *seen);
    double *truth = allocate(set->count, sizeof *truth);
    size_t hits = 0, queries = 10;
    for (size_t id = 0; id < set->count; id += 9)
        memcpy(row_of(set, id), row_of(set, id / 3), set->dim * sizeof(float));
    build(set, NULL, NULL);
    for (size_t nth = 0; nth < queries; nth++) {
        float last = -INFINITY;
        hopvec_cursor *cursor = open_cursor(set, nth, false, seen);
        require(take_pages(set, cursor, 100, seen, &last) == 100);
        true_distances(set, query_of(set, nth), NULL, truth);
        for (size_t id = 0; id < set->count; id++)
            hits += seen[id] && distance_to(set, query_of(set, nth), id) <= truth[99];
        size_t rest = take_pages(set, cursor, SIZE_MAX, seen, &last);
        require_at_least((double)(100 + rest) / (double)set->count, 0.99);
        hopvec_cursor_close(cursor);

        cursor = open_cursor(set, nth, true, seen);
        require(take_pages(set, cursor, SIZE_MAX, seen, NULL) == set->count);
        hopvec_cursor_close(cursor);
    }
    require_at_least((double)hits / (double)(100 * queries), 0.95);
    free(seen);
    free(truth);
}

static void a_cursor_pages_without_repeats(void **state)
{
    (void)state;
    for_each_shape("paging", ROWS, HOPVEC_METRIC_L2, paging);
    for_each_shape("paging by inner product", ROWS / 2, HOPVEC_METRIC_IP, paging);
}

static void a_cursor_resumes_rather_than_restarts(void **state)
{
    (void)state;
    corpus *set = corpus_make(scaled(5000, 1500), 8, HOPVEC_METRIC_L2, false);
    bool *seen = allocate(set->count, sizeof *seen);
    build(set, NULL, NULL);
    hopvec_stats before = stats_of(set->index);
    hopvec_cursor *cursor = open_cursor(set, 0, false, seen);
    require(take_pages(set, cursor, 100, seen, NULL) == 100);
    hopvec_cursor_close(cursor);
    require(stats_of(set->index).hits - before.hits < 300);
    free(seen);
    corpus_free(set);
}

static void a_cursor_survives_every_kind_of_write(void **state)
{
    (void)state;
    corpus *set = corpus_make(scaled(2000, 600), 8, HOPVEC_METRIC_L2, false);
    bool *seen = allocate(set->count, sizeof *seen), *kept = allocate(set->count, sizeof *kept);
    build(set, "index", NULL);
    memset(kept, true, set->count * sizeof *kept);
    hopvec_cursor *cursor = open_cursor(set, 0, true, seen);
    for (unsigned page = 0; take_pages(set, cursor, K, seen, NULL) == K; page++) {
        for (int change = 0; change < 6; change++) {
            size_t id = random_below(&set->random, set->count);
            kept[id] = false;
            draw(set, row_of(set, id));
            (change % 2 ? drop : put)(set, id);
        }
        if (page % 20 == 7) {
            require_ok(hopvec_compact(set->index, NULL));
            require_ok(hopvec_add(set->index, set->count, query_of(set, 0), set->dim));
            require_ok(hopvec_rollback(set->index));
        }
    }
    for (size_t id = 0; id < set->count; id++)
        require(seen[id] || !kept[id]);
    hopvec_cursor_close(cursor);
    free(seen);
    free(kept);
    corpus_free(set);
}

static void within_radius(corpus *set)
{
    double *truth = allocate(set->count, sizeof *truth);
    uint64_t *ids = allocate(set->count, sizeof *ids);
    float *distances = allocate(set->count, sizeof *distances);
    size_t total = 0, found = 0;
    build(set, NULL, NULL);
    for (size_t nth = 0; nth < set->query_count; nth++) {
        const float *query = query_of(set, nth);
        true_distances(set, query, NULL, truth);
        float radius = (float)(truth[29] + truth[30]) / 2;
        require_ok(hopvec_search_radius(set->index, query, set->dim, radius, set->count, NULL, ids,
                                        distances, &found));
        for (size_t at = 0; at < found; at++)
            require(distances[at] <= radius && (at == 0 || distances[at - 1] <= distances[at]));
        total += found;
        require_ok(
            hopvec_search_radius(set->index, query, set->dim, radius, 5, NULL, ids, NULL, &found));
        require(found == 5);
        require_ok(hopvec_search_radius(set->index, query, set->dim, (float)truth[0] - 1, 5, NULL,
                                        ids, NULL, &found));
        require(found == 0);
    }
    hopvec_search_options options = HOPVEC_SEARCH_OPTIONS_INIT;
    options.has_radius = true;
    require_error(hopvec_search(set->index, set->queries, set->dim, 5, &options, ids, NULL, &found),
                  HOPVEC_INVALID, "hopvec_search_radius");
    require_at_least((double)total / (30 * (double)set->query_count), 0.95);
    free(truth);
    free(ids);
    free(distances);
}

static void a_radius_search_finds_what_is_within(void **state)
{
    (void)state;
    for_each_shape("radius", ROWS / 2, HOPVEC_METRIC_COSINE, within_radius);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(selective_filters_still_fill_k),
        cmocka_unit_test(matches_may_lie_far_from_the_query),
        cmocka_unit_test(a_cursor_pages_without_repeats),
        cmocka_unit_test(a_cursor_resumes_rather_than_restarts),
        scratch_test(a_cursor_survives_every_kind_of_write),
        cmocka_unit_test(a_radius_search_finds_what_is_within),
    };
    return run_scratch_tests(tests, argc, argv);
}
