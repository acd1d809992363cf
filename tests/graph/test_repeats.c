/* A search that does its work again is counted, by the reason, and an ordinary one never does. */
#include "api/internal.h"
#include "graph/corpus.h"

static corpus *make_index(size_t count)
{
    corpus *set = corpus_make(count, 32, HOPVEC_METRIC_L2, false);
    build(set, NULL, NULL);
    return set;
}

static void search(corpus *set, const float *query, const hopvec_search_options *options)
{
    uint64_t ids[K];
    size_t found = 0;
    require_ok(hopvec_search(set->index, query, set->dim, K, options, ids, NULL, &found));
    require(found == K);
}

static void ordinary_searches_walk_once(void **state)
{
    (void)state;
    corpus *set = make_index(1000);
    hopvec_search_options exact = {sizeof exact, .exact = true};
    for (size_t nth = 0; nth < set->query_count; nth++) {
        search(set, query_of(set, nth), NULL);
        search(set, query_of(set, nth), &exact);
    }
    hv_repeats repeats = hv_index_repeats(set->index);
    require(repeats.noise + repeats.crowd + repeats.writer + repeats.scan == 0);
    corpus_free(set);
}

static void a_crowd_is_walked_twice(void **state)
{
    (void)state;
    corpus *set = corpus_make(1000, 32, HOPVEC_METRIC_L2, false);
    const float *query = query_of(set, 0);
    for (size_t id = 0; id < 100; id++) /* Near copies, nearer than any other row. */
        for (size_t i = 0; i < set->dim; i++)
            row_of(set, id)[i] = query[i] + 0.2f + 0.001f * gaussian(set);
    build(set, NULL, NULL);
    search(set, query, NULL);
    require(hv_index_repeats(set->index).crowd == 1);
    corpus_free(set);
}

static bool is_rare(void *context, uint64_t id)
{
    (void)context;
    return id % 8 == 0;
}

static void a_walk_that_gives_way_to_a_scan_is_counted(void **state)
{
    (void)state;
    corpus *set = make_index(3000);
    const uint64_t few[K] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9};
    hopvec_search_options listed = {sizeof listed, .allow = few, .allow_count = K};
    hopvec_search_options tested = {sizeof tested, .ef = K, .filter = is_rare};
    search(set, query_of(set, 0), &listed); /* Its count is known, so it never walks. */
    require(hv_index_repeats(set->index).scan == 0);
    search(set, query_of(set, 0), &tested);
    require(hv_index_repeats(set->index).scan == 1);
    corpus_free(set);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ordinary_searches_walk_once),
        cmocka_unit_test(a_crowd_is_walked_twice),
        cmocka_unit_test(a_walk_that_gives_way_to_a_scan_is_counted),
    };
    return run_scratch_tests(tests, argc, argv);
}
