/* Budgets as a user meets them. */
#include "graph/corpus.h"

#include <stdlib.h>
#include <string.h>

#define MB ((size_t)1 << 20)

static corpus *make_file(const char *path, uint32_t dim)
{
    corpus *set = corpus_make(scaled(1500, 700), dim, HOPVEC_METRIC_L2, false);
    set->options.ef_construction = 16;
    build(set, path, NULL);
    require_ok(hopvec_commit(set->index, NULL, 0));
    return set;
}

static void reopen(corpus *set, const char *path, hopvec_cache *cache, size_t cache_bytes)
{
    hopvec_close(set->index);
    set->options.cache = cache;
    set->options.cache_bytes = cache_bytes;
    require_ok(hopvec_open(path, &set->options, &set->index));
}

static hopvec_cache *make_cache(size_t cache_bytes)
{
    hopvec_cache_options options = HOPVEC_CACHE_OPTIONS_INIT;
    hopvec_cache *cache = NULL;
    options.cache_bytes = cache_bytes;
    require_ok(hopvec_cache_create(&options, &cache));
    return cache;
}

static uint64_t digest_of_results(corpus *set)
{
    uint64_t digest = 0, ids[K];
    float distances[K];
    size_t found = 0;
    for (size_t nth = 0; nth < set->query_count; nth++) {
        require_ok(hopvec_search(set->index, query_of(set, nth), set->dim, K, NULL, ids, distances,
                                 &found));
        for (size_t at = 0; at < found; at++)
            digest = digest * 1000003 + ids[at] + (uint64_t)(distances[at] * 1e9);
    }
    return digest;
}

static void results_are_the_same_at_every_budget(void **state)
{
    (void)state;
    corpus *set = make_file("index", 512);
    uint64_t expected = digest_of_results(set);
    for (size_t budget = MB; budget <= 16 * MB; budget *= 4) {
        reopen(set, "index", NULL, budget);
        require(stats_of(set->index).misses == 0 && stats_of(set->index).cache_used_bytes == 0);
        require(digest_of_results(set) == expected);
        hopvec_stats stats = stats_of(set->index);
        require(stats.cache_used_bytes <= budget && stats.hits > 0 && stats.misses > 0);
        require(budget == 4 * MB || (stats.evictions > 0) == (budget == MB));
    }
    require_ok(hopvec_cache_resize(hopvec_index_cache(set->index), MB));
    require(stats_of(set->index).cache_used_bytes <= MB && digest_of_results(set) == expected);
    corpus_free(set);
}

static void the_reported_size_holds_everything_once_warm(void **state)
{
    (void)state;
    corpus *set = make_file("index", 512);
    hopvec_stats built = stats_of(set->index);
    require(built.full_cache_bytes < built.records * built.record_bytes * 5 / 4);
    reopen(set, "index", NULL, built.full_cache_bytes);
    require_ok(hopvec_warm(set->index, NULL));
    digest_of_results(set);
    require(stats_of(set->index).misses == built.records && stats_of(set->index).evictions == 0);

    reopen(set, "index", NULL, MB);
    require_ok(hopvec_warm(set->index, NULL));
    require(stats_of(set->index).misses > 150 && stats_of(set->index).evictions == 0);
    corpus_free(set);
}

static void a_shared_budget_goes_to_the_index_in_use(void **state)
{
    (void)state;
    corpus *sets[] = {make_file("one", 512), make_file("other", 300)};
    uint64_t expected[] = {digest_of_results(sets[0]), digest_of_results(sets[1])};
    hopvec_cache *cache = make_cache(2 * MB);
    reopen(sets[0], "one", cache, 0);
    reopen(sets[1], "other", cache, 0);
    hopvec_cache_release(cache);
    for (size_t turn = 0; turn < 3; turn++) {
        for (int round = 0; round < 4; round++)
            require(digest_of_results(sets[turn % 2]) == expected[turn % 2]);
        uint64_t busy = stats_of(sets[turn % 2]->index).cache_used_bytes;
        uint64_t idle = stats_of(sets[1 - turn % 2]->index).cache_used_bytes;
        require(busy + idle <= 2 * MB && busy > 3 * idle);
    }
    corpus_free(sets[0]);
    corpus_free(sets[1]);
}

static void an_idle_writer_does_not_hold_a_shared_budget(void **state)
{
    (void)state;
    hopvec_cache *cache = make_cache(MB);
    corpus *sets[12];
    for (size_t nth = 0; nth < COUNT_OF(sets); nth++) {
        const char path[] = {(char)('a' + nth), 0};
        sets[nth] = corpus_make(scaled(150, 60), 512, HOPVEC_METRIC_L2, false);
        sets[nth]->options.cache = cache;
        build(sets[nth], path, NULL);
    }
    hopvec_cache_release(cache);
    for (size_t nth = 0; nth < COUNT_OF(sets); nth++) {
        sets[nth]->query_count = 3;
        require_at_least(recall(sets[nth]), 0.95);
        require_ok(hopvec_check(sets[nth]->index, NULL));
        corpus_free(sets[nth]);
    }
}

static void an_index_in_memory_refuses_adds_at_its_budget(void **state)
{
    (void)state;
    corpus *set = corpus_make(1000, 300, HOPVEC_METRIC_L2, false);
    set->options.cache_bytes = 2 * MB;
    set->options.ef_construction = 16;
    require_ok(hopvec_create(NULL, &set->options, &set->index));
    uint64_t *ids = all_ids(set);
    size_t added = 0;
    require_error(hopvec_add_batch(set->index, ids, set->rows, set->count, 300, NULL, &added),
                  HOPVEC_FULL, "cannot evict");
    require(added > 500 && hopvec_count(set->index) == added);
    memset(set->present, true, added * sizeof *set->present);
    require_at_least(recall(set), 0.95);
    require_error(hopvec_cache_resize(hopvec_index_cache(set->index), MB), HOPVEC_FULL, "no file");
    require(stats_of(set->index).cache_bytes == 2 * MB);

    for (size_t id = 0; id < 8; id++)
        drop(set, id);
    for (size_t id = added; id < added + 4; id++)
        put(set, id);
    require_ok(hopvec_cache_resize(hopvec_index_cache(set->index), 8 * MB));
    for (size_t id = added; id < set->count; id++)
        put(set, id);
    require_ok(hopvec_check(set->index, NULL));
    free(ids);
    corpus_free(set);
}

static void indexes_share_the_default_cache_and_start_small(void **state)
{
    (void)state;
    corpus *one = corpus_make(3, 768, HOPVEC_METRIC_L2, false);
    corpus *other = corpus_make(3, 4, HOPVEC_METRIC_L2, false);
    hopvec_cache_stats stats = HOPVEC_CACHE_STATS_INIT;
    build(one, NULL, NULL);
    build(other, "index", NULL);
    require(hopvec_index_cache(one->index) == hopvec_index_cache(other->index));
    require_ok(hopvec_cache_get_stats(hopvec_index_cache(one->index), &stats));
    require(stats.indexes == 2 && stats.cache_used_bytes < 160 << 10);
    require(stats_of(one->index).overhead_bytes < 128 << 10);
    corpus_free(one);
    corpus_free(other);
}

static void too_small_a_budget_is_refused_with_the_least(void **state)
{
    (void)state;
    hopvec_options options = HOPVEC_OPTIONS_INIT;
    hopvec_index *index = NULL;
    options.dim = HOPVEC_MAX_DIM;
    options.cache_bytes = MB - 1;
    require_error(hopvec_create("index", &options, &index), HOPVEC_INVALID, "1048576");
    options.cache_bytes = MB;
    require_error(hopvec_create("index", &options, &index), HOPVEC_INVALID, "64 of");
    require(!file_exists("index"));
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        scratch_test(results_are_the_same_at_every_budget),
        scratch_test(the_reported_size_holds_everything_once_warm),
        scratch_test(a_shared_budget_goes_to_the_index_in_use),
        scratch_test(an_idle_writer_does_not_hold_a_shared_budget),
        scratch_test(an_index_in_memory_refuses_adds_at_its_budget),
        scratch_test(indexes_share_the_default_cache_and_start_small),
        scratch_test(too_small_a_budget_is_refused_with_the_least),
    };
    return run_scratch_tests(tests, argc, argv);
}
