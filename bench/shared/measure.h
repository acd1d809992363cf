/* Timing searches and judging their results. Every search is one call of hopvec_search(). */
#ifndef BENCH_SHARED_MEASURE_H
#define BENCH_SHARED_MEASURE_H

#include <pthread.h>

#include "bench/shared/bench.h"

/* Searches to time. Each run goes on through the queries where the one before stopped. */
typedef struct load {
    hopvec_index *index;
    uint32_t ef;
    size_t workers; /* 0 counts as 1. */
    const query_set *queries;
    const uint32_t *order; /* If not NULL, `order_count` query numbers, in place of 0, 1, 2... */
    size_t order_count;
    size_t position;
} load;

typedef struct timing {
    double queries_per_second;
    double searches, seconds;
    double cpu_ratio;                          /* CPU time over elapsed time. */
    double p50_microseconds, p99_microseconds; /* With one worker; else NaN. */
} timing;

/* One figure over the --repeat runs. */
typedef struct series {
    double values[MAX_REPEAT];
    size_t count;
} series;

/* The traffic, if it is loaded: under a budget, repeating few queries would flatter the cache. */
const query_set *timed_queries(const bench *self);

/* Searches for `seconds`. */
bool time_load(bench *self, load *work, double seconds, timing *result);

/* Searches `count` queries on this thread. */
bool time_queries(bench *self, load *work, size_t count, double *seconds);

/* Times a load for --seconds, and adds its queries a second to `speeds`. */
bool sample_speed(bench *self, load *work, series *speeds);

void series_add(series *samples, double value);
double series_median(const series *samples);

/* (largest - smallest) / median, in percent. NaN for a single run. */
double series_spread(const series *samples);

bool measure_recall(bench *self, hopvec_index *index, uint32_t ef, const ground_truth *truth,
                    double *recall);

/* The least ef, of --ef's or else of all up to a limit, that reaches --recall; or the largest. */
bool choose_ef(bench *self, hopvec_index *index, const ground_truth *truth, uint32_t *ef,
               double *recall);

/* A hash of the ids and distances that the first `count` queries find. */
bool digest_results(bench *self, hopvec_index *index, uint32_t ef, size_t count, uint64_t *digest);

/* Of the cache's look-ups between two moments. NaN if there were none. */
double hit_rate(const hopvec_stats *before, const hopvec_stats *after);

/* Starts a thread with the stack that AIX would give it. */
bool start_thread(pthread_t *thread, void *(*run)(void *), void *argument, data_error *error);

void sleep_seconds(double seconds);

#endif
