/* Workers wait at a gate, then search until one shared deadline. So starting a thousand threads
 * is not timed, and all that is timed is counted. */
#include "measure.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "machine.h"
#include "splitmix.h"
#include "truth_file.h"

#define STACK_BYTES ((size_t)192 << 10)
#define MAX_LATENCIES ((size_t)1 << 18)
#define MAX_CHOSEN_EF 4096

typedef struct answer {
    uint64_t *ids;
    float *distances;
    size_t found;
} answer;

typedef struct gate {
    pthread_mutex_t mutex;
    pthread_cond_t opened;
    bool is_open;
    double deadline;
} gate;

typedef struct worker {
    const bench *bench;
    const load *work;
    gate *gate;
    pthread_t thread;
    size_t position, searches;
    double last_finished;
    double *latencies; /* NULL, or room for MAX_LATENCIES. */
    bool ok;
    data_error error;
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
    answer result;
    bool ok = answer_init(&result, (size_t)self->bench->k, &self->error);
    pthread_mutex_lock(&self->gate->mutex);
    while (!self->gate->is_open)
        pthread_cond_wait(&self->gate->opened, &self->gate->mutex);
    double deadline = self->gate->deadline;
    pthread_mutex_unlock(&self->gate->mutex);
    size_t searches = 0;
    double now = clock_seconds();
    /* The first worker always searches once, so that no run is empty. */
    bool must_search = self->position == self->work->position;
    while (ok && (now < deadline || (must_search && searches == 0))) {
        double started = now;
        ok = search_at(self->bench, self->work, self->position + searches, &result, &self->error);
        now = clock_seconds();
        if (self->latencies)
            self->latencies[searches % MAX_LATENCIES] = now - started;
        searches++;
    }
    self->searches = searches;
    self->last_finished = searches ? now : 0;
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

static void set_percentiles(const worker *only, timing *result)
{
    size_t count = only->searches < MAX_LATENCIES ? only->searches : MAX_LATENCIES;
    qsort(only->latencies, count, sizeof(double), compare_doubles);
    result->p50_microseconds = 1e6 * only->latencies[count / 2];
    result->p99_microseconds = 1e6 * only->latencies[count * 99 / 100];
}

/* The calling thread is worker 0. */
static bool run_workers(bench *self, worker *workers, size_t count, double seconds, timing *result)
{
    gate start = {.is_open = false};
    pthread_mutex_init(&start.mutex, NULL);
    pthread_cond_init(&start.opened, NULL);
    for (size_t i = 0; i < count; i++)
        workers[i].gate = &start;
    size_t started = 1;
    while (started < count &&
           start_thread(&workers[started].thread, run_worker, &workers[started], &self->error))
        started++;
    bool ok = started == count;
    pthread_mutex_lock(&start.mutex);
    double cpu_before = process_cpu_seconds(), began = clock_seconds(), ended = began;
    start.deadline = ok ? began + seconds : began;
    start.is_open = true;
    pthread_cond_broadcast(&start.opened);
    pthread_mutex_unlock(&start.mutex);
    run_worker(&workers[0]);
    for (size_t i = 0; i < started; i++) {
        if (i > 0)
            pthread_join(workers[i].thread, NULL);
        if (ok && !workers[i].ok)
            self->error = workers[i].error;
        ok &= workers[i].ok;
        result->searches += (double)workers[i].searches;
        ended = fmax(ended, workers[i].last_finished);
        workers[i].gate = NULL;
    }
    result->cpu_ratio = (process_cpu_seconds() - cpu_before) / (clock_seconds() - began);
    result->seconds = ended - began;
    result->queries_per_second = result->searches / result->seconds;
    pthread_cond_destroy(&start.opened);
    pthread_mutex_destroy(&start.mutex);
    return ok;
}

bool time_load(bench *self, load *work, double seconds, timing *result)
{
    *result = (timing){.p50_microseconds = NAN, .p99_microseconds = NAN};
    size_t count = work->workers ? work->workers : 1;
    worker *workers = data_allocate(count, sizeof *workers, &self->error);
    double *latencies = data_allocate(count == 1 ? MAX_LATENCIES : 0, sizeof(double), &self->error);
    bool ok = workers && latencies;
    /* Spread over the queries, so that no worker finds its records in the CPU's cache. */
    for (size_t i = 0; ok && i < count; i++)
        workers[i] = (worker){.bench = self,
                              .work = work,
                              .position = work->position + load_length(work) * i / count,
                              .latencies = count == 1 ? latencies : NULL};
    ok = ok && run_workers(self, workers, count, seconds, result);
    if (ok)
        work->position = (work->position + workers[0].searches) % load_length(work);
    if (ok && count == 1)
        set_percentiles(&workers[0], result);
    free(workers);
    free(latencies);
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
