/* Plain searches: the bloom filter, exactness, batches, kernels and repeatability. */
#include "api/internal.h"
#include "graph/corpus.h"
#include "graph/search/visited.h"

#include <stdlib.h>
#include <string.h>

static void the_bloom_filter_costs_next_to_no_recall(void **state)
{
    (void)state;
    for (int no_sketches = 0; no_sketches < 2; no_sketches++) {
        corpus *set = corpus_make(scaled(20000, 1200), 16, HOPVEC_METRIC_L2, no_sketches);
        hopvec_search_options options = HOPVEC_SEARCH_OPTIONS_INIT;
        set->options.ef_construction = 20;
        build(set, NULL, NULL);
        for (size_t k = 10; k < set->count; k *= 10) {
            describe_case("k=%zu, sketches %s", k, no_sketches ? "off" : "on");
            options.ef = (uint32_t)k;
            set->query_count = k == 10 ? set->query_count : 10;
            hv_index_use_exact_visited(set->index, true);
            double exact = recall_at(set, k, &options, NULL);
            hv_index_use_exact_visited(set->index, false);
            require_at_least(recall_at(set, k, &options, NULL), exact - 0.001);
            require_at_least(exact, 0.7);
        }
        corpus_free(set);
    }
}

static double hops_with(corpus *set, size_t k, uint32_t ef, double least_recall)
{
    hopvec_search_options options = HOPVEC_SEARCH_OPTIONS_INIT;
    uint64_t before = stats_of(set->index).hops;
    options.ef = ef;
    require_at_least(recall_at(set, k, &options, NULL), least_recall);
    return (double)(stats_of(set->index).hops - before);
}

static void effort_below_k(corpus *set)
{
    build(set, NULL, NULL);
    double full = hops_with(set, 100, 100, 0.9), half = hops_with(set, 100, 50, 0.75);
    /* Without sketches nodes come nearly in order, so there may be no hop to save. */
    require(half < full + set->options.no_sketches);
    require(hops_with(set, 100, 1, 0.75) == half);
    require(hops_with(set, 100, 0, 0.9) == full);
    require(hops_with(set, 10, 5, 0.6) < hops_with(set, 10, 10, 0.7) + set->options.no_sketches);
}

static void an_ef_down_to_half_of_k_is_cheaper_and_still_gives_k(void **state)
{
    (void)state;
    for_each_shape("effort", scaled(1500, 400), HOPVEC_METRIC_L2, effort_below_k);
}

static void the_bloom_filter_grows_and_forgets_nothing(void **state)
{
    (void)state;
    const uint32_t count = scaled(200000, 20000);
    hv_visited visited = {0};
    hv_memory memory;
    hv_memory_init(&memory, NULL);
    require_ok(hv_visited_reset(&visited, &memory, 1, false));
    size_t false_positives = 0;
    for (uint32_t node = 0; node < count; node++) {
        false_positives += hv_visited_has(&visited, 3 * node);
        require_ok(hv_visited_reserve(&visited, &memory, 1));
        hv_visited_add(&visited, 3 * node);
    }
    for (uint32_t node = 0; node < count; node++)
        require(hv_visited_has(&visited, 3 * node));
    require(false_positives <= count / 10000);
    hv_visited_free(&visited, &memory);
    require(memory.bytes == 0);
}

static void exact(corpus *set)
{
    hopvec_search_options options = HOPVEC_SEARCH_OPTIONS_INIT;
    options.exact = true;
    set->options.ef_construction = 2;
    build(set, NULL, NULL);
    require_at_least(recall_at(set, K, &options, NULL), 1);
}

static void exact_search_is_exact(void **state)
{
    (void)state;
    for (int metric = HOPVEC_METRIC_L2; metric <= HOPVEC_METRIC_IP; metric++)
        for_each_shape("exact", scaled(600, 100), (hopvec_metric)metric, exact);
}

/* With almost no links and mostly dead nodes, walks run dry and go on from the root. */
static void sparse(corpus *set)
{
    hopvec_search_options options = HOPVEC_SEARCH_OPTIONS_INIT;
    set->options.ef_construction = 1;
    build(set, NULL, NULL);
    for (size_t id = 1; id < set->count; id += 3)
        drop(set, id);
    options.ef = (uint32_t)set->count;
    require_at_least(recall_at(set, hopvec_count(set->index) - 1, &options, NULL), 0.99);
}

static void a_walk_that_runs_dry_repeats_nothing(void **state)
{
    (void)state;
    for_each_shape("sparse", 150, HOPVEC_METRIC_L2, sparse);
}

static void a_batch_gives_what_single_searches_do(void **state)
{
    (void)state;
    corpus *set = corpus_make(scaled(1000, 200), 40, HOPVEC_METRIC_COSINE, false);
    build(set, NULL, NULL);
    require_batch_as_single(set, 3);
    corpus_free(set);
}

static uint64_t digest_of_build(corpus *set, const char *path)
{
    uint64_t digest = 0;
    build(set, path, NULL);
    for (size_t id = 0; id < set->count; id += 3)
        drop(set, id);
    require_ok(hv_index_digest(set->index, &digest));
    return digest;
}

static void one_seed_and_kernel_give_one_graph(void **state)
{
    (void)state;
    corpus *set = corpus_make(scaled(800, 150), 300, HOPVEC_METRIC_L2, false);
    for (size_t nth = 0; (set->options.kernel = hopvec_kernel_name(nth)); nth++) {
        describe_case("kernel %s", set->options.kernel);
        set->options.seed = 1;
        set->options.cache_bytes = 0;
        uint64_t digest = digest_of_build(set, NULL);
        assert_string_equal(stats_of(set->index).kernel, set->options.kernel);
        require_at_least(recall(set), 0.95);
        set->options.cache_bytes = HOPVEC_MIN_CACHE_BYTES;
        require(digest_of_build(set, set->options.kernel) == digest);
        set->options.seed = 2;
        set->options.cache_bytes = 0;
        require(nth > 0 || digest_of_build(set, NULL) != digest);
    }
    hopvec_index *index = NULL;
    set->options.kernel = "mmx";
    require_error(hopvec_create(NULL, &set->options, &index), HOPVEC_UNSUPPORTED, "scalar");
    corpus_free(set);
}

static void every_id_is_listed_once(void **state)
{
    (void)state;
    corpus *set = corpus_make(300, 2, HOPVEC_METRIC_L2, false);
    for (size_t id = 0; id < set->count; id += 4)
        memcpy(row_of(set, id), row_of(set, 1), 2 * sizeof(float));
    build(set, NULL, NULL);
    for (size_t id = 1; id < set->count; id += 5)
        drop(set, id);
    uint64_t position = 0, ids[7], listed = 0;
    for (size_t found = COUNT_OF(ids); found == COUNT_OF(ids); listed += found) {
        require_ok(hopvec_list_ids(set->index, &position, COUNT_OF(ids), ids, &found));
        for (size_t at = 0; at < found; at++) {
            require(set->present[ids[at]]);
            set->present[ids[at]] = false;
        }
    }
    require(listed == 240);
    corpus_free(set);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_bloom_filter_costs_next_to_no_recall),
        cmocka_unit_test(an_ef_down_to_half_of_k_is_cheaper_and_still_gives_k),
        cmocka_unit_test(the_bloom_filter_grows_and_forgets_nothing),
        cmocka_unit_test(exact_search_is_exact),
        cmocka_unit_test(a_walk_that_runs_dry_repeats_nothing),
        cmocka_unit_test(a_batch_gives_what_single_searches_do),
        scratch_test(one_seed_and_kernel_give_one_graph),
        cmocka_unit_test(every_id_is_listed_once),
    };
    return run_scratch_tests(tests, argc, argv);
}
