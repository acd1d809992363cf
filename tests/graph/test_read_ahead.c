/* Reading ahead, from a host whose disk moves a clock of the test's own. */
#include "api/internal.h"
#include "cache/pool.h"
#include "corpus.h"
#include "graph/tuning.h"
#include "os/thread.h"
#include "support/host.h"

#include <stdlib.h>
#include <string.h>

#define COUNT 3000
#define QUERIES 20
#define MOST_RESULTS 400
#define SLOW 1000000 /* Nanoseconds. */

/* A record that was hinted at comes at once. On a cold disk any other is slow. */
static struct {
    host *server;
    hopvec_store store;
    bool cold;
    unsigned preempted_every; /* So many gets, if not 0. */
    uint64_t now;
    bool hinted[HOST_KEYS];
    unsigned clock_readings, gets, hinted_gets, hints, repeated_hints;
} disk;

static uint64_t read_clock(void)
{
    disk.clock_readings++;
    return disk.now;
}

static hopvec_status get(void *context, void *call, uint64_t key, void *buffer, size_t capacity,
                         size_t *size)
{
    disk.gets++;
    disk.hinted_gets += disk.hinted[key];
    if ((disk.cold && !disk.hinted[key]) ||
        (disk.preempted_every && disk.gets % disk.preempted_every == 0))
        disk.now += SLOW;
    return disk.server->store.get(context, call, key, buffer, capacity, size);
}

static void prefetch(void *context, void *call, uint64_t key)
{
    require(context == disk.server && call == &disk);
    require(key && key % 2 == 0 && key < HOST_KEYS);
    require(hv_pool_count_held(0) == 0);
    disk.hints++;
    disk.repeated_hints += disk.hinted[key];
    disk.hinted[key] = true;
}

static void forget_hints(void)
{
    memset(disk.hinted, 0, sizeof disk.hinted);
}

static void reset_counts(void)
{
    disk.clock_readings = disk.gets = disk.hinted_gets = disk.hints = disk.repeated_hints = 0;
}

static void reopen(corpus *set, size_t cache_bytes, bool cold)
{
    hopvec_close(set->index);
    set->options.cache_bytes = cache_bytes;
    require_ok(hopvec_open(NULL, &set->options, &set->index));
    disk.cold = cold;
    forget_hints();
    reset_counts();
}

#define SMALL HOPVEC_MIN_CACHE_BYTES
#define AMPLE ((size_t)64 << 20)

static corpus *begin(bool no_sketches)
{
    memset(&disk, 0, sizeof disk);
    disk.server = host_create(true);
    disk.store = disk.server->store;
    disk.store.get = get;
    disk.store.prefetch = prefetch;
    hv_clock_replace(read_clock);
    hopvec_set_call_context(&disk);
    corpus *set = corpus_make(COUNT, 256, HOPVEC_METRIC_L2, no_sketches);
    set->options.store = &disk.store;
    set->options.cache_bytes = AMPLE;
    set->options.ef_construction = 16;
    build(set, NULL, NULL);
    require_ok(hopvec_commit(set->index, NULL, 0));
    return set;
}

static void end(corpus *set)
{
    corpus_free(set);
    host_destroy(disk.server);
    hopvec_set_call_context(NULL);
    hv_clock_replace(NULL);
}

typedef struct search {
    const char *name;
    size_t k;
    hopvec_search_options options;
    bool by_cursor;
    double least_hinted; /* The share of its gets, on a cold disk. */
} search;

typedef struct answers {
    uint64_t ids[QUERIES][MOST_RESULTS];
    float distances[QUERIES][MOST_RESULTS];
    size_t found[QUERIES];
} answers;

static answers *ask(corpus *set, const search *kind)
{
    answers *all = allocate(1, sizeof *all);
    hopvec_search_options options = kind->options;
    options.struct_size = sizeof options;
    for (size_t nth = 0; nth < QUERIES; nth++) {
        const float *query = query_of(set, nth);
        forget_hints();
        if (!kind->by_cursor) {
            require_ok(hopvec_search(set->index, query, set->dim, kind->k, &options, all->ids[nth],
                                     all->distances[nth], &all->found[nth]));
            continue;
        }
        hopvec_cursor *cursor;
        require_ok(hopvec_cursor_open(set->index, query, set->dim, &options, &cursor));
        require_ok(hopvec_cursor_next(cursor, kind->k, all->ids[nth], all->distances[nth],
                                      &all->found[nth]));
        hopvec_cursor_close(cursor);
    }
    return all;
}

static const search plain = {"top-k", K, {.ef = 32}, false, 0.8};

static bool is_multiple(void *divisor, uint64_t id)
{
    return id % *(uint64_t *)divisor == 0;
}

static void require_same_answers_with_hints(bool no_sketches)
{
    uint64_t two = 2, ten = 10, some[150];
    for (size_t nth = 0; nth < COUNT_OF(some); nth++)
        some[nth] = nth * 19;
    const search kinds[] = {
        plain,
        {"reranking what was evicted", MOST_RESULTS, {0}, false, 0.8},
        {"filtered", K, {.ef = 16, .filter = is_multiple, .filter_context = &two}, false, 0.5},
        {"cursor", K, {.ef = 16}, true, 0.5},
        {"scan", K, {.exact = true, .filter = is_multiple, .filter_context = &ten}, false, 0.7},
        {"list", MOST_RESULTS, {.exact = true, .allow = some, .allow_count = 150}, false, 0.7},
    };
    corpus *set = begin(no_sketches);
    for (const search *kind = kinds; kind < kinds + COUNT_OF(kinds); kind++) {
        describe_case("%s", kind->name);
        reopen(set, AMPLE, false);
        answers *expected = ask(set, kind);
        require(disk.gets > 0 && disk.hints == 0);
        reopen(set, SMALL, true);
        answers *got = ask(set, kind);
        require(got->found[0] > 0);
        assert_memory_equal(expected, got, sizeof *got);
        require_at_least(disk.hinted_gets, kind->least_hinted * disk.gets);
        require_at_least(disk.hinted_gets, 0.7 * disk.hints);
        if (kind->k == K && !no_sketches) /* The others come back to records that were evicted. */
            require(disk.repeated_hints == 0);
        free(expected);
        free(got);
    }
    end(set);
}

static void hints_precede_most_gets_and_change_no_answer(void **state)
{
    (void)state;
    require_same_answers_with_hints(false);
    require_same_answers_with_hints(true);
}

static void only_a_cold_disk_gets_hints(void **state)
{
    (void)state;
    corpus *set = begin(false);
    reopen(set, AMPLE, true);
    require_ok(hopvec_warm(set->index, NULL));
    reset_counts();
    free(ask(set, &plain));
    require(disk.clock_readings == 0 && disk.hints == 0);

    reopen(set, SMALL, false);
    free(ask(set, &plain));
    require(disk.gets > 4 * HV_FAST_MISSES_TO_WARM && disk.hints == 0);
    require(disk.clock_readings <= 2 * (disk.gets / HV_MISSES_PER_TIMING + 1));

    disk.preempted_every = 3 * HV_MISSES_TO_CONFIRM + 1;
    free(ask(set, &plain));
    require(disk.hints == 0);

    disk.preempted_every = 0;
    disk.cold = true;
    free(ask(set, &plain));
    require(disk.hints > 0);

    disk.cold = false;
    free(ask(set, &plain));
    reset_counts();
    free(ask(set, &plain));
    require(disk.gets > 0 && disk.hints == 0);

    reopen(set, SMALL, true);
    free(ask(set, &(search){.k = K, .options.exact = true}));
    require(disk.gets > COUNT && disk.hints == 0); /* It reads everything in order. */

    disk.store.prefetch = NULL;
    reopen(set, SMALL, true);
    free(ask(set, &plain));
    require(disk.gets > 0 && disk.clock_readings == 0);
    end(set);
}

static void a_small_cache_reads_each_record_once_and_keeps_few(void **state)
{
    (void)state;
    corpus *set = begin(false);
    hopvec_stats before = HOPVEC_STATS_INIT, after = HOPVEC_STATS_INIT;
    reopen(set, SMALL, false);
    require_ok(hopvec_warm(set->index, NULL));
    require_ok(hopvec_get_stats(set->index, &before));
    free(ask(set, &plain));
    require_ok(hopvec_get_stats(set->index, &after));
    require(after.misses - before.misses < after.hops - before.hops);
    require(after.misses - before.misses > 3 * (after.evictions - before.evictions));
    end(set);
}

static uint64_t digest_after_adds(corpus *set, bool cold)
{
    uint64_t digest;
    reopen(set, SMALL, cold);
    for (size_t nth = 0; nth < QUERIES; nth++)
        require_ok(hopvec_add(set->index, COUNT + nth, query_of(set, nth), set->dim));
    require((disk.hinted_gets > 0) == cold);
    require_ok(hv_index_digest(set->index, &digest));
    require_ok(hopvec_rollback(set->index));
    return digest;
}

static void adds_hint_and_make_the_same_graph(void **state)
{
    (void)state;
    corpus *set = begin(false);
    require(digest_after_adds(set, false) == digest_after_adds(set, true));
    end(set);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        scratch_test(hints_precede_most_gets_and_change_no_answer),
        scratch_test(only_a_cold_disk_gets_hints),
        scratch_test(a_small_cache_reads_each_record_once_and_keeps_few),
        scratch_test(adds_hint_and_make_the_same_graph),
    };
    return run_scratch_tests(tests, argc, argv);
}
