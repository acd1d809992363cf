/* --cache-sweep: budgets from 1 MB to everything, under LRU and under discard-all, with uniform
 * and with skewed queries. The file stays in the system's page cache. */
#include "bench/workloads/cache_sweep.h"

#include <math.h>
#include <stdlib.h>

#include "api/internal.h"
#include "bench/shared/build.h"
#include "bench/shared/data.h"
#include "bench/shared/measure.h"
#include "datasets/splitmix.h"

#define DRAWS 100000
#define COMPARED_QUERIES 200
#define LEAST_RECORDS 80 /* The library's 64, and room for its bookkeeping. */

enum {
    UNIFORM,
    SKEWED,
    PATTERNS
};
enum {
    LRU,
    DISCARD_ALL,
    POLICIES
};

typedef struct sweep {
    bench *bench;
    const char *path;
    hopvec_stats whole;
    uint32_t ef;
    uint64_t digest; /* Of the results with a full cache. */
    bool all_same;
    uint32_t *orders[PATTERNS];
} sweep;

typedef struct contender {
    load work;
    series speed, hit_rate;
} contender;

/* Skewed is Zipf's law: the nth most popular query comes 1/n as often as the first. */
static void draw_queries(uint32_t *order, size_t query_count, int pattern)
{
    uint64_t random = (uint64_t)pattern;
    for (size_t i = 0; i < DRAWS; i++) {
        double share = splitmix_uniform(&random);
        double drawn = pattern == SKEWED ? 0.5 * pow(2 * (double)query_count + 1, share) - 0.5
                                         : share * (double)query_count;
        order[i] = (uint32_t)fmin(drawn, (double)query_count - 1);
    }
}

/* Discard-all is slow after a discard and fast before the next, so a fair run takes in at least
 * one whole refill. A cache that takes longer than that to fill gets twice the traffic's length. */
static bool time_turnover(bench *self, contender *side, bool is_recorded)
{
    hopvec_stats before, after;
    double searches = 0, seconds = 0;
    if (!bench_stats(self, side->work.index, &before))
        return false;
    do {
        timing slice;
        if (!time_load(self, &side->work, self->seconds / 4, &slice) ||
            !bench_stats(self, side->work.index, &after))
            return false;
        searches += slice.searches;
        seconds += slice.seconds;
    } while (seconds < self->seconds ||
             ((after.misses - before.misses) * after.record_bytes < after.cache_bytes &&
              searches < 2 * (double)self->traffic.count));
    if (is_recorded) {
        series_add(&side->speed, searches / seconds);
        series_add(&side->hit_rate, hit_rate(&before, &after));
    }
    return true;
}

static bool open_contender(sweep *self, size_t cache_bytes, int policy, contender *side)
{
    bench *run = self->bench;
    hopvec_options options = bench_options(run);
    options.read_only = true;
    options.cache_bytes = cache_bytes;
    /* Traffic alone fills a cache that evicts, so both policies start in their steady state. */
    if (cache_bytes >= self->whole.full_cache_bytes)
        side->work.index = bench_open_warm(run, self->path, &options);
    else
        (void)library_ok(hopvec_open(self->path, &options, &side->work.index), &run->error);
    if (!side->work.index)
        return false;
    hv_cache_use_discard_all(hopvec_index_cache(side->work.index), policy == DISCARD_ALL);
    uint64_t digest;
    if (!digest_results(run, side->work.index, self->ef, COMPARED_QUERIES, &digest))
        return false;
    self->all_same &= digest == self->digest;
    return true;
}

static bool measure_row(sweep *self, size_t cache_bytes, int pattern)
{
    bench *run = self->bench;
    contender sides[POLICIES] = {0};
    bool ok = true;
    for (int policy = 0; ok && policy < POLICIES; policy++) {
        sides[policy].work = (load){.ef = self->ef,
                                    .queries = &run->traffic,
                                    .order = self->orders[pattern],
                                    .order_count = DRAWS};
        ok = open_contender(self, cache_bytes, policy, &sides[policy]) &&
             time_turnover(run, &sides[policy], false);
    }
    for (size_t turn = 0; ok && turn < run->repeat * POLICIES; turn++)
        ok = time_turnover(run, &sides[turn % POLICIES], true);
    double lru = series_median(&sides[LRU].speed);
    double discard = series_median(&sides[DISCARD_ALL].speed);
    if (ok)
        report_row(&run->out, pattern == SKEWED ? "skewed" : "uniform",
                   (double[]){(double)cache_bytes, lru, series_spread(&sides[LRU].speed),
                              series_median(&sides[LRU].hit_rate), discard,
                              series_median(&sides[DISCARD_ALL].hit_rate), lru / discard});
    for (int policy = 0; policy < POLICIES; policy++)
        hopvec_close(sides[policy].work.index);
    return ok;
}

static bool measure_all(sweep *self)
{
    static const report_column columns[] = {
        {"cache_bytes", "cache", AS_BYTES},
        {"lru_queries_per_second", "LRU queries/s", 0},
        {"lru_spread_percent", "spread %", 1},
        {"lru_hit_rate", "hit rate", 3},
        {"discard_all_queries_per_second", "discard-all queries/s", 0},
        {"discard_all_hit_rate", "hit rate", 3},
        {"lru_over_discard_all", "LRU gain", 2},
    };
    report *out = &self->bench->out;
    report_table(out, "by_cache", "queries", 8, columns, COUNT_OF(columns));
    for (int pattern = 0; pattern < PATTERNS; pattern++) {
        for (size_t bytes = HOPVEC_MIN_CACHE_BYTES; bytes < self->whole.full_cache_bytes;
             bytes *= 2)
            if (bytes >= LEAST_RECORDS * self->whole.record_bytes &&
                !measure_row(self, bytes, pattern))
                return false;
        if (!measure_row(self, ample_cache_bytes(&self->whole), pattern))
            return false;
    }
    report_flag(out, "same_results", self->all_same);
    return self->all_same ||
           data_fail(&self->bench->error, "the results differ between cache sizes");
}

static bool calibrate(sweep *self)
{
    bench *run = self->bench;
    hopvec_options options = bench_options(run);
    options.cache_bytes = ample_cache_bytes(&self->whole);
    hopvec_index *index = bench_open_warm(run, self->path, &options);
    double recall;
    bool ok = index && choose_ef(run, index, &run->truth, &self->ef, &recall) &&
              digest_results(run, index, self->ef, COMPARED_QUERIES, &self->digest);
    hopvec_close(index);
    if (!ok)
        return false;
    bench_report_index(run, &self->whole);
    report_section(&run->out, "cache_sweep");
    report_count(&run->out, "ef", self->ef);
    report_number(&run->out, "recall", recall, 4);
    report_count(&run->out, "distinct_queries", run->traffic.count);
    return true;
}

bool run_cache_sweep(bench *self)
{
    hopvec_options options = bench_options(self);
    sweep state = {.bench = self, .all_same = true};
    state.path = bench_build_file(self, &options, &state.whole);
    bool ok = state.path && bench_load_truth(self) && bench_load_traffic(self);
    for (int pattern = 0; ok && pattern < PATTERNS; pattern++) {
        state.orders[pattern] = data_allocate(DRAWS, sizeof(uint32_t), &self->error);
        ok = state.orders[pattern] != NULL;
        if (ok)
            draw_queries(state.orders[pattern], self->traffic.count, pattern);
    }
    ok = ok && calibrate(&state) && measure_all(&state);
    for (int pattern = 0; pattern < PATTERNS; pattern++)
        free(state.orders[pattern]);
    return ok;
}
