/* One worker is timed query by query on the calling thread. Several search without pause while
 * the caller counts their answers over a window, which opens after all have been let go.
 * So starting and ending a thousand threads is not timed, and all of them do run at once. */
#include "bench/shared/measure.h"

#include <errno.h>
#include <math.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "bench/shared/machine.h"
#include "datasets/splitmix.h"
#include "datasets/truth_file.h"

#define STACK_BYTES ((size_t)192 << 10)
#define MAX_LATENCIES ((size_t)1 << 18)
#define MAX_CHOSEN_EF 4096
#define THREADS_PER_WINDOW 64 /* On one processor; more get a longer window, for a turn each. */

typedef struct answer {
    uint64_t *ids;
    float *distances;
    size_t found;
} answer;

typedef struct crew {
    const bench *bench;
    const load *work;
    /* A pipe whose closing starts them all. A mutex would let them through one at a time, each
     * waiting behind all those that already search. */
    int gate[2];
    atomic_size_t ready; /* Workers at the gate. */
    atomic_bool must_stop;
} crew;

typedef struct worker {
    crew *crew;
    pthread_t thread;
    size_t position;
    atomic_size_t searches;
    bool ok;
    data_error error; /* Its size keeps the counters on cache lines of their own. */
} worker;

static bool answer_init(answer *self, size_t k, data_error *error)
{
    self->ids = data_allocate(k, sizeof(uint64_t), error);
    self->distances = data_allocate(k, sizeof(float), error);
    return self->ids && self->distances;
}

static void answer_free(answer *self)
{
    free(self->ids);
    free(self->distances);
}

static size_t load_length(const load *work)
{
    return work->order ? work->order_count : work->queries->count;
}

static bool search_at(const bench *self, const load *work, size_t position, answer *result,
                      data_error *error)
{
    position %= load_length(work);
    size_t query = work->order ? work->order[position] : position;
    hopvec_search_options options = HOPVEC_SEARCH_OPTIONS_INIT;
    options.ef = work->ef;
    hopvec_status status =
        hopvec_search(work->index, work->queries->values + query * self->dim, self->dim,
                      (size_t)self->k, &options, result->ids, result->distances, &result->found);
    return status == HOPVEC_OK || data_fail(error, "query %zu: %s", query, hopvec_last_error());
}

static void *run_worker(void *argument)
{
    worker *self = argument;
    crew *all = self->crew;
    answer result;
    char nothing;
    /* A first search allocates its scratch memory, which later ones reuse. */
    bool ok = answer_init(&result, (size_t)all->bench->k, &self->error) &&
              search_at(all->bench, all->work, self->position++, &result, &self->error);
    atomic_fetch_add(&all->ready, 1);
    while (read(all->gate[0], &nothing, 1) < 0 && errno == EINTR)
        continue;
    for (size_t done = 0; ok && !atomic_load(&all->must_stop); done++) {
        ok = search_at(all->bench, all->work, self->position + done, &result, &self->error);
        atomic_store_explicit(&self->searches, done + 1, memory_order_relaxed);
    }
    atomic_store(&all->must_stop, true);
    self->ok = ok;
    answer_free(&result);
    return NULL;
}

bool start_thread(pthread_t *thread, void *(*run)(void *), void *argument, data_error *error)
{
    pthread_attr_t attributes;
    int cause = pthread_attr_init(&attributes);
    if (cause == 0) {
        /* Where that is below the system's least, the default stays. */
        (void)pthread_attr_setstacksize(&attributes, STACK_BYTES);
        cause = pthread_create(thread, &attributes, run, argument);
        pthread_attr_destroy(&attributes);
    }
    /* glibc takes thread-local data, which sanitizers have much of, out of the stack. */
    if (cause != 0)
        cause = pthread_create(thread, NULL, run, argument);
    return cause == 0 || data_fail(error, "cannot start a thread: %s", strerror(cause));
}

void sleep_seconds(double seconds)
{
    if (seconds <= 0)
        return;
    struct timespec time = {.tv_sec = (time_t)seconds, .tv_nsec = (long)(fmod(seconds, 1) * 1e9)};
    nanosleep(&time, NULL);
}

static int compare_doubles(const void *left, const void *right)
{
    double first = *(const double *)left, second = *(const double *)right;
    return (first > second) - (first < second);
}

static bool time_alone(bench *self, load *work, double seconds, timing *result)
{
    answer found;
    double *latencies = data_allocate(MAX_LATENCIES, sizeof(double), &self->error);
    bool ok = answer_init(&found, (size_t)self->k, &self->error) && latencies;
    double cpu_before = process_cpu_seconds(), began = clock_seconds(), now = began;
    size_t searches = 0;
    for (; ok && (searches == 0 || now < began + seconds); searches++) {
        double started = now;
        ok = search_at(self, work, work->position++, &found, &self->error);
        now = clock_seconds();
        latencies[searches % MAX_LATENCIES] = now - started;
    }
    result->cpu_ratio = (process_cpu_seconds() - cpu_before) / (now - began);
    result->searches = (double)searches;
    result->seconds = now - began;
    if (ok) {
        size_t count = searches < MAX_LATENCIES ? searches : MAX_LATENCIES;
        qsort(latencies, count, sizeof(double), compare_doubles);
        result->p50_microseconds = 1e6 * latencies[count / 2];
        result->p99_microseconds = 1e6 * latencies[count * 99 / 100];
    }
    answer_free(&found);
    free(latencies);
    return ok;
}

static double count_searches(worker *workers, size_t count)
{
    double searches = 0;
    for (size_t i = 0; i < count; i++)
        searches += (double)atomic_load_explicit(&workers[i].searches, memory_order_relaxed);
    return searches;
}

static void count_over_window(crew *all, worker *workers, double seconds, timing *result)
{
    size_t count = all->work->workers;
    seconds *= fmax(1, (double)count / (THREADS_PER_WINDOW * processor_count()));
    sleep_seconds(seconds / 4);
    /* The clock is read outside the counts, so a delay between them can only lower the result. */
    double cpu_before = process_cpu_seconds(), began = clock_seconds();
    double before = count_searches(workers, count);
    do {
        sleep_seconds(seconds);
        result->searches = count_searches(workers, count) - before;
    } while (result->searches == 0 && !atomic_load(&all->must_stop));
    result->seconds = clock_seconds() - began;
    result->cpu_ratio = (process_cpu_seconds() - cpu_before) / result->seconds;
}

static bool time_crew(bench *self, load *work, worker *workers, double seconds, timing *result)
{
    crew all = {.bench = self, .work = work};
    if (pipe(all.gate) != 0)
        return data_fail(&self->error, "cannot make a pipe: %s", strerror(errno));
    size_t started = 0;
    for (; started < work->workers; started++) {
        worker *next = &workers[started];
        next->crew = &all;
        /* Spread over the queries, so that no worker finds its records in the CPU's cache. */
        next->position = work->position + load_length(work) * started / work->workers;
        if (!start_thread(&next->thread, run_worker, next, &self->error))
            break;
    }
    bool ok = started == work->workers;
    while (atomic_load(&all.ready) < started)
        sleep_seconds(0.001);
    close(all.gate[1]);
    if (ok)
        count_over_window(&all, workers, seconds, result);
    atomic_store(&all.must_stop, true);
    for (size_t i = 0; i < started; i++) {
        pthread_join(workers[i].thread, NULL);
        if (!workers[i].ok)
            self->error = workers[i].error;
        ok &= workers[i].ok;
    }
    close(all.gate[0]);
    work->position += atomic_load(&workers[0].searches);
    return ok;
}

const query_set *timed_queries(const bench *self)
{
    return self->traffic.values ? &self->traffic : &self->queries;
}

bool time_load(bench *self, load *work, double seconds, timing *result)
{
    *result = (timing){.p50_microseconds = NAN, .p99_microseconds = NAN};
    bool ok;
    if (work->workers > 1) {
        worker *workers = data_allocate(work->workers, sizeof *workers, &self->error);
        ok = workers && time_crew(self, work, workers, seconds, result);
        free(workers);
    } else {
        ok = time_alone(self, work, seconds, result);
    }
    result->queries_per_second = result->searches / result->seconds;
    return ok;
}

bool time_queries(bench *self, load *work, size_t count, double *seconds)
{
    answer result;
    bool ok = answer_init(&result, (size_t)self->k, &self->error);
    double began = clock_seconds();
    for (size_t i = 0; ok && i < count; i++)
        ok = search_at(self, work, work->position++, &result, &self->error);
    *seconds = clock_seconds() - began;
    answer_free(&result);
    return ok;
}

bool sample_speed(bench *self, load *work, series *speeds)
{
    timing result;
    if (!time_load(self, work, self->seconds, &result))
        return false;
    series_add(speeds, result.queries_per_second);
    return true;
}

void series_add(series *samples, double value)
{
    if (samples->count == MAX_REPEAT || isnan(value))
        return;
    samples->values[samples->count++] = value;
    qsort(samples->values, samples->count, sizeof(double), compare_doubles);
}

double series_median(const series *samples)
{
    size_t count = samples->count;
    return count ? (samples->values[(count - 1) / 2] + samples->values[count / 2]) / 2 : NAN;
}

double series_spread(const series *samples)
{
    if (samples->count < 2)
        return NAN;
    return 100 * (samples->values[samples->count - 1] - samples->values[0]) /
           series_median(samples);
}

bool measure_recall(bench *self, hopvec_index *index, uint32_t ef, const ground_truth *truth,
                    double *recall)
{
    load work = {.index = index, .ef = ef, .queries = &self->queries};
    size_t k = self->k < truth->width ? (size_t)self->k : truth->width;
    size_t hits = 0;
    answer result;
    bool ok = answer_init(&result, (size_t)self->k, &self->error);
    for (size_t query = 0; ok && query < self->queries.count; query++) {
        ok = search_at(self, &work, query, &result, &self->error);
        hits += ok ? truth_hits(truth, query, k, result.ids, result.found) : 0;
    }
    answer_free(&result);
    *recall = (double)hits / ((double)k * (double)self->queries.count);
    return ok;
}

bool choose_ef(bench *self, hopvec_index *index, const ground_truth *truth, uint32_t *ef,
               double *recall)
{
    uint32_t too_low = (uint32_t)self->k - 1;
    for (size_t i = 0;; i++) {
        *ef = self->ef_count ? self->ef_values[i] : (uint32_t)self->k << i;
        if (!measure_recall(self, index, *ef, truth, recall))
            return false;
        if (*recall >= self->recall)
            break;
        if (self->ef_count ? i + 1 == self->ef_count : *ef >= MAX_CHOSEN_EF)
            return true;
        too_low = *ef;
    }
    while (!self->ef_count && *ef - too_low > 1) {
        uint32_t middle = too_low + (*ef - too_low) / 2;
        double reached;
        if (!measure_recall(self, index, middle, truth, &reached))
            return false;
        if (reached >= self->recall) {
            *ef = middle;
            *recall = reached;
        } else {
            too_low = middle;
        }
    }
    return true;
}

bool digest_results(bench *self, hopvec_index *index, uint32_t ef, size_t count, uint64_t *digest)
{
    load work = {.index = index, .ef = ef, .queries = &self->queries};
    answer result;
    bool ok = answer_init(&result, (size_t)self->k, &self->error);
    *digest = 0;
    for (size_t query = 0; ok && query < count && query < self->queries.count; query++) {
        ok = search_at(self, &work, query, &result, &self->error);
        for (size_t i = 0; ok && i < result.found; i++)
            *digest = hash_vectors(splitmix_scramble(*digest + result.ids[i]), &result.distances[i],
                                   1, 1);
    }
    answer_free(&result);
    return ok;
}

double hit_rate(const hopvec_stats *before, const hopvec_stats *after)
{
    double hits = (double)(after->hits - before->hits);
    double lookups = hits + (double)(after->misses - before->misses);
    return lookups > 0 ? hits / lookups : NAN;
}
