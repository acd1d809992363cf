/* More threads than the budget has frames, on indexes that take slabs from each other. */
#include "api/handle.h"
#include "graph/corpus.h"

#include <pthread.h>
#include <stdlib.h>

#define INDEXES 3

typedef struct caller {
    corpus *set;
    size_t number;
    pthread_t thread;
} caller;

static void *search_and_write(void *argument)
{
    const caller *self = argument;
    corpus *set = self->set;
    for (size_t round = 0; round < 4; round++) {
        size_t id = (self->number * 7 + round) % (set->count / 2), found = 0;
        uint64_t ids[K];
        for (uint32_t node = 0; self->number % 2 && node < set->count / 2; node++)
            hv_slot_make_hot(hv_slot_of(&set->index->graph.pool, node)); /* Both kinds of pin. */
        require_ok(
            hopvec_search(set->index, row_of(set, id), set->dim, K, NULL, ids, NULL, &found));
        require(found == K && ids[0] == id);
        if (self->number % 8 == 0) /* Churn among the other half of the ids. */
            require_ok(hopvec_add(set->index, set->count / 2 + id,
                                  query_of(set, (self->number + round) % set->query_count),
                                  set->dim));
        if (self->number % 50 == 1)
            require_ok(hopvec_cache_resize(hopvec_index_cache(set->index), (round % 2 + 1) << 20));
    }
    return NULL;
}

static void every_caller_gets_its_turn(void **state)
{
    (void)state;
    hopvec_cache_options options = HOPVEC_CACHE_OPTIONS_INIT;
    hopvec_cache_stats stats = HOPVEC_CACHE_STATS_INIT;
    hopvec_cache *cache = NULL;
    corpus *sets[INDEXES];
    size_t count = scaled(300, 100);
    caller *callers = allocate(count, sizeof *callers);
    options.cache_bytes = HOPVEC_MIN_CACHE_BYTES;
    require_ok(hopvec_cache_create(&options, &cache));
    for (uint32_t nth = 0; nth < INDEXES; nth++) {
        const char path[] = {(char)('a' + nth), 0};
        sets[nth] = corpus_make(scaled(200, 60), 1900 - 300 * nth, HOPVEC_METRIC_L2, false);
        sets[nth]->options.cache = cache;
        sets[nth]->options.ef_construction = 16;
        build(sets[nth], path, NULL);
    }
    for (size_t nth = 0; nth < count; nth++) {
        callers[nth] = (caller){.set = sets[nth % INDEXES], .number = nth};
        require(pthread_create(&callers[nth].thread, NULL, search_and_write, &callers[nth]) == 0);
    }
    for (size_t nth = 0; nth < count; nth++)
        pthread_join(callers[nth].thread, NULL);
    require_ok(hopvec_cache_get_stats(cache, &stats));
    require(stats.cache_used_bytes <= stats.cache_bytes);
    for (size_t nth = 0; nth < INDEXES; nth++) {
        require_ok(hopvec_check(sets[nth]->index, NULL));
        corpus_free(sets[nth]);
    }
    hopvec_cache_release(cache);
    free(callers);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {scratch_test(every_caller_gets_its_turn)};
    return run_scratch_tests(tests, argc, argv);
}
