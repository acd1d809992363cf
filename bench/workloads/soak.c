/* --soak: searches, filtered searches and cursors beside replaces, removes and commits, on one
 * handle whose cache evicts all the time. Every answer is checked; the first fault ends the run. */
#include "bench/workloads/soak.h"

#include <inttypes.h>
#include <math.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "bench/shared/build.h"
#include "bench/shared/data.h"
#include "bench/shared/machine.h"
#include "bench/shared/measure.h"
#include "bench/shared/population.h"
#include "datasets/splitmix.h"

#define SAMPLES 30
#define DEFAULT_SEARCHERS 2
#define CURSOR_PAGES 3
#define MAX_WRITES_PER_COMMIT 1000
#define MAX_NAP_SECONDS 0.2

typedef struct soak {
    bench *bench;
    population people;
    uint32_t ef;
    atomic_bool must_stop;
    atomic_size_t searches, writes, commits;
} soak;

typedef struct actor {
    soak *soak;
    pthread_t thread;
    uint64_t random;
    uint64_t *ids;
    float *distances;
    bool has_failed;
    data_error error;
} actor;

static bool is_even(void *context, uint64_t id)
{
    (void)context;
    return id % 2 == 0;
}

static bool check_answer(actor *self, size_t found, size_t least, bool is_filtered)
{
    if (found < least)
        return data_fail(&self->error, "a search gave %zu results, not %zu", found, least);
    for (size_t i = 0; i < found; i++) {
        uint64_t id = self->ids[i];
        if (id >= self->soak->people.live || (is_filtered && id % 2))
            return data_fail(&self->error, "a search gave the id %" PRIu64 ", which it must not",
                             id);
        if (!isfinite(self->distances[i]) || (i > 0 && self->distances[i] < self->distances[i - 1]))
            return data_fail(&self->error, "a search gave distances out of order");
        for (size_t earlier = 0; earlier < i; earlier++)
            if (self->ids[earlier] == id)
                return data_fail(&self->error, "a search gave the id %" PRIu64 " twice", id);
    }
    return true;
}

static bool page_through(actor *self, const float *query, const hopvec_search_options *options)
{
    const bench *run = self->soak->bench;
    hopvec_cursor *cursor = NULL;
    size_t total = 0, found = 0;
    hopvec_status status =
        hopvec_cursor_open(self->soak->people.built.index, query, run->dim, options, &cursor);
    for (int page = 0; status == HOPVEC_OK && page < CURSOR_PAGES; page++) {
        status = hopvec_cursor_next(cursor, (size_t)run->k, self->ids + total,
                                    self->distances + total, &found);
        total += found;
    }
    bool ok = library_ok(status, &self->error);
    if (cursor)
        hopvec_cursor_close(cursor);
    return ok && check_answer(self, total, 0, false);
}

static bool search_once(actor *self)
{
    const bench *run = self->soak->bench;
    const population *people = &self->soak->people;
    size_t number = (size_t)(splitmix_next(&self->random) % run->queries.count);
    const float *query = run->queries.values + number * run->dim;
    hopvec_search_options options = HOPVEC_SEARCH_OPTIONS_INIT;
    options.ef = self->soak->ef;
    uint64_t kind = splitmix_next(&self->random) % 10;
    if (kind == 0)
        return page_through(self, query, &options);
    options.filter = kind == 1 ? is_even : NULL;
    size_t found;
    hopvec_status status = hopvec_search(people->built.index, query, run->dim, (size_t)run->k,
                                         &options, self->ids, self->distances, &found);
    /* In a tiny index, the writer may take a needed vector away during the search. */
    size_t least = people->live >= 8 * run->k ? (size_t)run->k : 0;
    return library_ok(status, &self->error) && check_answer(self, found, least, kind == 1);
}

static void *keep_searching(void *argument)
{
    actor *self = argument;
    size_t capacity = CURSOR_PAGES * (size_t)self->soak->bench->k;
    self->ids = data_allocate(capacity, sizeof(uint64_t), &self->error);
    self->distances = data_allocate(capacity, sizeof(float), &self->error);
    bool ok = self->ids && self->distances;
    while (ok && !atomic_load(&self->soak->must_stop)) {
        ok = search_once(self);
        atomic_fetch_add(&self->soak->searches, 1);
    }
    free(self->ids);
    free(self->distances);
    self->has_failed = !ok;
    atomic_store(&self->soak->must_stop, true);
    return NULL;
}

static bool remove_and_restore(actor *self)
{
    const population *people = &self->soak->people;
    hopvec_index *index = people->built.index;
    size_t id = (size_t)(splitmix_next(&self->random) % people->live);
    bool removed = false;
    if (!library_ok(hopvec_remove(index, id, &removed), &self->error))
        return false;
    if (!removed || hopvec_contains(index, id))
        return data_fail(&self->error, "removing the id %zu went wrong", id);
    return library_ok(hopvec_add(index, id, people->rows + id * people->dim, people->dim),
                      &self->error);
}

static void *keep_writing(void *argument)
{
    actor *self = argument;
    soak *shared = self->soak;
    bool ok = true;
    while (ok && !atomic_load(&shared->must_stop)) {
        uint64_t writes = 1 + splitmix_next(&self->random) % MAX_WRITES_PER_COMMIT;
        for (; ok && writes > 0 && !atomic_load(&shared->must_stop); writes--) {
            ok = writes % 4 ? population_replace(&shared->people, &self->error)
                            : remove_and_restore(self);
            atomic_fetch_add(&shared->writes, 1);
        }
        ok = ok && library_ok(hopvec_commit(shared->people.built.index, NULL, 0), &self->error);
        atomic_fetch_add(&shared->commits, 1);
    }
    self->has_failed = !ok;
    atomic_store(&shared->must_stop, true);
    return NULL;
}

/* Reports a row now and then, and how the memory of the last compares with that a third in. */
static bool watch(soak *self, double *memory_growth)
{
    static const report_column columns[] = {
        {"seconds", "seconds", 1},
        {"searches", "  searches", 0},
        {"writes", "    writes", 0},
        {"commits", "commits", 0},
        {"resident_bytes", "resident", AS_BYTES},
        {"overhead_bytes", "overhead", AS_BYTES},
        {"records", "records", 0},
        {"file_bytes", "file", AS_BYTES},
    };
    bench *run = self->bench;
    report_table(&run->out, "over_time", NULL, 0, columns, COUNT_OF(columns));
    double began = clock_seconds(), settled = NAN;
    for (int sample = 1; sample <= SAMPLES && !atomic_load(&self->must_stop); sample++) {
        double due = began + run->soak_seconds * sample / SAMPLES;
        while (clock_seconds() < due && !atomic_load(&self->must_stop))
            sleep_seconds(fmin(due - clock_seconds(), MAX_NAP_SECONDS));
        hopvec_stats stats;
        if (!bench_stats(run, self->people.built.index, &stats))
            return false;
        double resident = process_resident_bytes();
        settled = sample == SAMPLES / 3 ? resident : settled;
        *memory_growth = resident - settled;
        report_row(&run->out, NULL,
                   (double[]){clock_seconds() - began, (double)atomic_load(&self->searches),
                              (double)atomic_load(&self->writes),
                              (double)atomic_load(&self->commits), resident,
                              (double)stats.overhead_bytes, (double)stats.records,
                              (double)stats.file_bytes});
    }
    return true;
}

static bool run_actors(soak *self, double *memory_growth)
{
    bench *run = self->bench;
    size_t count = 1 + (run->workers ? (size_t)run->workers : DEFAULT_SEARCHERS), started = 0;
    actor *actors = data_allocate(count, sizeof *actors, &run->error);
    for (; actors && started < count; started++) {
        actor *next = &actors[started];
        *next = (actor){.soak = self, .random = splitmix_scramble(run->index.seed + started + 1)};
        if (!start_thread(&next->thread, started ? keep_searching : keep_writing, next,
                          &run->error))
            break;
    }
    bool ok = started == count && watch(self, memory_growth);
    atomic_store(&self->must_stop, true);
    for (size_t i = 0; i < started; i++) {
        pthread_join(actors[i].thread, NULL);
        if (actors[i].has_failed)
            run->error = actors[i].error;
        ok &= !actors[i].has_failed;
    }
    free(actors);
    return ok;
}

/* Unless --cache says otherwise, a quarter of the index fits. */
static bool shrink_cache(soak *self)
{
    bench *run = self->bench;
    hopvec_index *index = self->people.built.index;
    hopvec_stats stats;
    if (!bench_stats(run, index, &stats))
        return false;
    uint64_t least = HOPVEC_MIN_CACHE_BYTES + 256 * stats.record_bytes;
    uint64_t bytes =
        run->index.cache_bytes ? run->index.cache_bytes : least + stats.full_cache_bytes / 4;
    report_section(&run->out, "soak");
    report_bytes(&run->out, "cache_bytes", bytes);
    report_count(&run->out, "ef", self->ef);
    return library_ok(hopvec_cache_resize(hopvec_index_cache(index), (size_t)bytes), &run->error);
}

static bool soak_and_verify(soak *self)
{
    bench *run = self->bench;
    population *people = &self->people;
    hopvec_index *index = people->built.index;
    double first_recall, last_recall, memory_growth = NAN;
    if (!bench_truth_of(run, people->rows, people->live, &run->truth) ||
        !choose_ef(run, index, &run->truth, &self->ef, &first_recall) || !shrink_cache(self) ||
        !run_actors(self, &memory_growth) || !library_ok(hopvec_check(index, NULL), &run->error) ||
        !bench_truth_of(run, people->rows, people->live, &run->truth) ||
        !measure_recall(run, index, self->ef, &run->truth, &last_recall))
        return false;
    if (hopvec_count(index) != people->live)
        return data_fail(&run->error, "the index has %" PRIu64 " ids, not %zu", hopvec_count(index),
                         people->live);
    report_number(&run->out, "resident_growth_bytes", memory_growth, 0);
    report_number(&run->out, "recall_before", first_recall, 4);
    report_number(&run->out, "recall_after", last_recall, 4);
    report_flag(&run->out, "ok", true);
    return true;
}

bool run_soak(bench *self)
{
    soak state = {.bench = self};
    bool ok = population_open(self, &state.people) && soak_and_verify(&state);
    population_close(&state.people);
    return ok;
}
