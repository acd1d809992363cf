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

/* The bytes that a query for K results reads, by a top-k search or by a cursor. */
static double bytes_to_search(corpus *set, const hopvec_search_options *options, bool by_cursor)
{
    uint64_t ids[K], before = stats_of(set->index).bytes_read;
    size_t found = 0;
    for (size_t nth = 0; nth < set->query_count; nth++) {
        const float *query = query_of(set, nth);
        hopvec_cursor *cursor = NULL;
        if (by_cursor) {
            require_ok(hopvec_cursor_open(set->index, query, set->dim, options, &cursor));
            require_ok(hopvec_cursor_next(cursor, K, ids, NULL, &found));
            hopvec_cursor_close(cursor);
        } else {
            require_ok(hopvec_search(set->index, query, set->dim, K, options, ids, NULL, &found));
        }
    }
    return (double)(stats_of(set->index).bytes_read - before) / (double)set->query_count;
}

typedef enum placement {
    SCATTERED,
    NEAR,
    FAR,
    PLACEMENTS
} placement;

/* Testing an id reads no record, but costs a scan about as much as this many bytes. */
#define BYTES_PER_ID 16

static void require_cheap(corpus *set, placement where, double share)
{
    static const char *const names[] = {"scattered", "near", "far"};
    bool *passes = allocate(set->count, sizeof *passes);
    uint64_t *order = all_ids(set);
    size_t matches = (size_t)ceil(share * (double)set->count);
    if (where == SCATTERED)
        shuffle(set, order, set->count);
    const uint64_t *allow = order + (where == FAR ? set->count - matches : 0);
    for (size_t nth = 0; nth < matches; nth++)
        passes[allow[nth]] = true;
    for (unsigned kind = 0; kind < 6; kind++) {
        bool by_cursor = kind % 2, by_list = kind / 2 != 0, by_callback = kind / 2 != 1;
        hopvec_search_options plain = HOPVEC_SEARCH_OPTIONS_INIT;
        plain.ef = 16;
        hopvec_search_options options = plain;
        describe_case("%zu %s matches, sketches %d, cursor %d, list %d, callback %d", matches,
                      names[where], !set->options.no_sketches, by_cursor, by_list, by_callback);
        options.allow = by_list ? allow : NULL;
        options.allow_count = by_list ? matches : 0;
        options.filter = by_callback ? passes_flag : NULL;
        options.filter_context = passes;
        double bytes = bytes_to_search(set, &options, by_cursor);
        /* Where most of the query's surroundings match, walking costs about what it always does. */
        if (where == NEAR ? share >= 0.2 : where == SCATTERED && share >= 0.9)
            require_at_least(2 * bytes_to_search(set, &plain, by_cursor), bytes);
        if (kind == 0)
            require_at_least(recall_at(set, K, &options, passes), 0.9);
        options.exact = true;
        double testing = BYTES_PER_ID * (double)(by_list ? matches : set->count);
        require_at_least(2 * (bytes_to_search(set, &options, by_cursor) + testing), bytes);
    }
    free(order);
    free(passes);
}

static void a_filter_costs_at_most_twice_the_cheaper_way(void **state)
{
    (void)state;
    const double shares[] = {0.0001, 0.001, 0.01, 0.05, 0.2, 0.5, 0.9};
    for (unsigned no_sketches = 0; no_sketches < 2; no_sketches++) {
        corpus *set = corpus_make(scaled(8000, 3000), 128, HOPVEC_METRIC_L2, no_sketches);
        set->query_count = scaled(10, 3);
        for (size_t id = 0; id < set->count; id++) /* The later, the farther from the queries. */
            row_of(set, id)[0] += 200 * (float)id / (float)set->count;
        build(set, NULL, NULL);
        for (placement where = SCATTERED; where < PLACEMENTS; where++)
            for (size_t nth = 0; nth < COUNT_OF(shares); nth++)
                require_cheap(set, where, shares[nth]);
        corpus_free(set);
    }
}

/* By a list or a callback, for a top-k search or a cursor. */
static hopvec_search_options filter_of_kind(unsigned kind, const uint64_t *allow, size_t count,
                                            bool *passes)
{
    hopvec_search_options options = HOPVEC_SEARCH_OPTIONS_INIT;
    options.allow = kind / 2 ? allow : NULL;
    options.allow_count = kind / 2 ? count : 0;
    options.filter = kind / 2 ? NULL : passes_flag;
    options.filter_context = passes;
    return options;
}

static void a_walk_soon_gives_up_on_rare_matches(void **state)
{
    (void)state;
    corpus *set = corpus_make(scaled(20000, 12000), 128, HOPVEC_METRIC_L2, false);
    bool *passes = allocate(set->count, sizeof *passes);
    uint64_t *allow = all_ids(set);
    size_t matches = set->count / 10;
    set->query_count = 10;
    set->options.ef_construction = 16;
    build(set, NULL, NULL);
    shuffle(set, allow, set->count);
    for (size_t nth = 0; nth < matches; nth++)
        passes[allow[nth]] = true;
    for (unsigned kind = 0; kind < 4; kind++) {
        hopvec_search_options options = filter_of_kind(kind, allow, matches, passes);
        describe_case("kind %u", kind);
        double bytes = bytes_to_search(set, &options, kind % 2);
        options.exact = true;
        require_at_least(1.35 * bytes_to_search(set, &options, kind % 2), bytes);
    }
    free(allow);
    free(passes);
    corpus_free(set);
}

/* As when a caller hides the results that it has shown already. */
static void a_walk_goes_on_if_most_match_but_not_the_nearest(void **state)
{
    (void)state;
    corpus *set = corpus_make(scaled(20000, 12000), 128, HOPVEC_METRIC_L2, false);
    bool *passes = allocate(set->count, sizeof *passes);
    uint64_t *allow = all_ids(set), nearest[150];
    size_t found = 0, matches = 0;
    set->query_count = 1;
    set->options.ef_construction = 16;
    build(set, NULL, NULL);
    require_ok(hopvec_search(set->index, set->queries, set->dim, COUNT_OF(nearest), NULL, nearest,
                             NULL, &found));
    memset(passes, true, set->count * sizeof *passes);
    for (size_t nth = 0; nth < found; nth++)
        passes[nearest[nth]] = false;
    for (size_t id = 0; id < set->count; id++)
        if (passes[id])
            allow[matches++] = id;
    for (unsigned kind = 0; kind < 4; kind++) {
        hopvec_search_options options = filter_of_kind(kind, allow, matches, passes);
        describe_case("kind %u", kind);
        double bytes = bytes_to_search(set, &options, kind % 2);
        options.exact = true;
        require_at_least(bytes_to_search(set, &options, kind % 2), 2 * bytes);
    }
    free(allow);
    free(passes);
    corpus_free(set);
}

/* Lists of ids that lie close together are kept in another form than others. */
static void a_list_may_hold_any_ids(void **state)
{
    (void)state;
    const uint64_t steps[] = {1, 21, 22, 64, UINT64_MAX / 300}, firsts[] = {0, 1000, UINT64_MAX};
    corpus *set = corpus_make(300, 4, HOPVEC_METRIC_L2, true);
    uint64_t allow[100], ids[300];
    for (size_t nth = 0; nth < COUNT_OF(steps) * COUNT_OF(firsts); nth++) {
        uint64_t step = steps[nth / COUNT_OF(firsts)], first = firsts[nth % COUNT_OF(firsts)];
        step = first == UINT64_MAX ? -step : step;
        hopvec_close(set->index);
        require_ok(hopvec_create(NULL, &set->options, &set->index));
        for (size_t row = 0; row < set->count; row++)
            require_ok(hopvec_add(set->index, first + row * step, row_of(set, row), set->dim));
        for (size_t count = 0; count <= COUNT_OF(allow); count++) {
            hopvec_search_options options = HOPVEC_SEARCH_OPTIONS_INIT;
            size_t found = 0;
            describe_case("list %zu, with %zu ids", nth, count);
            for (size_t at = 0; at < count; at++)
                allow[at] = first + 3 * at * step;
            shuffle(set, allow, count);
            options.allow = allow;
            options.allow_count = count;
            require_ok(hopvec_search(set->index, set->queries, set->dim, set->count, &options, ids,
                                     NULL, &found));
            require(found == count);
            for (size_t at = 0, in_list = 0; at < found; at++, in_list = 0) {
                while (in_list < count && allow[in_list] != ids[at])
                    in_list++;
                require(in_list < count);
            }
        }
    }
    corpus_free(set);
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
        true_distances(set, query_of(set, nth), NULL, 100, truth, NULL);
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
    corpus *set = corpus_make(scaled(8000, 4000), 8, HOPVEC_METRIC_L2, false);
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
        true_distances(set, query, NULL, 31, truth, NULL);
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
        cmocka_unit_test(a_filter_costs_at_most_twice_the_cheaper_way),
        cmocka_unit_test(a_walk_soon_gives_up_on_rare_matches),
        cmocka_unit_test(a_walk_goes_on_if_most_match_but_not_the_nearest),
        cmocka_unit_test(a_list_may_hold_any_ids),
        cmocka_unit_test(a_cursor_pages_without_repeats),
        cmocka_unit_test(a_cursor_resumes_rather_than_restarts),
        scratch_test(a_cursor_survives_every_kind_of_write),
        cmocka_unit_test(a_radius_search_finds_what_is_within),
    };
    return run_scratch_tests(tests, argc, argv);
}
