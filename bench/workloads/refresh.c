/* --refresh: whether a refresh and a rollback cost what changed, or the size of the index. */
#include "bench/workloads/refresh.h"

#include <inttypes.h>

#include "bench/shared/build.h"
#include "bench/shared/measure.h"
#include "bench/shared/temporary.h"

#define SIZE_RATIO 10
#define CYCLES_PER_RUN 11

enum {
    STEP_REFRESH,
    STEP_ROLLBACK,
    STEP_IDLE_REFRESH,
    STEP_COUNT
};

/* An index file with both of its handles. */
typedef struct subject {
    uint64_t count; /* As built. */
    size_t added;   /* Since then, from the queries. */
    hopvec_index *writer, *reader;
    series microseconds[STEP_COUNT];
} subject;

static bool open_subject(bench *run, subject *self)
{
    dataset set = run->set;
    set.count = self->count;
    build_plan plan = bench_plan(run, temporary_path(run->folder, "hopvec", &run->error));
    vector_reader *vectors = plan.path ? dataset_open(&set, PART_BASE, &run->error) : NULL;
    built_index built = {0};
    bool ok = vectors && bench_build_from(run, vectors, &plan, &built);
    reader_close(vectors);
    hopvec_close(built.index);
    hopvec_options options = bench_options(run);
    self->writer = ok ? bench_open_warm(run, plan.path, &options) : NULL;
    options.read_only = true;
    self->reader = self->writer ? bench_open_warm(run, plan.path, &options) : NULL;
    return self->reader != NULL;
}

static bool add_next(bench *run, subject *self)
{
    const float *vector = run->queries.values + self->added * run->dim;
    return library_ok(hopvec_add(self->writer, self->count + self->added, vector, run->dim),
                      &run->error);
}

/* A step that is quick because it did not do its work must not pass. */
static bool time_step(bench *run, subject *self, int step, series *samples)
{
    hopvec_index *index = step == STEP_ROLLBACK ? self->writer : self->reader;
    const char *name = step == STEP_ROLLBACK ? "rollback" : "refresh";
    uint64_t expected = self->count + self->added;
    bool changed = false;
    double began = clock_seconds();
    hopvec_status status =
        step == STEP_ROLLBACK ? hopvec_rollback(index) : hopvec_refresh(index, &changed);
    series_add(&samples[step], 1e6 * (clock_seconds() - began));
    if (!library_ok(status, &run->error))
        return false;
    if (hopvec_count(index) != expected)
        return data_fail(&run->error, "a %s left %" PRIu64 " vectors, not %" PRIu64, name,
                         hopvec_count(index), expected);
    return changed == (step == STEP_REFRESH) ||
           data_fail(&run->error, "a refresh was wrong about whether the file had changed");
}

static bool time_cycle(bench *run, subject *self, series *samples)
{
    if (!add_next(run, self) || !time_step(run, self, STEP_ROLLBACK, samples) ||
        !add_next(run, self) || !library_ok(hopvec_commit(self->writer, NULL, 0), &run->error))
        return false;
    self->added++;
    return time_step(run, self, STEP_REFRESH, samples) &&
           time_step(run, self, STEP_IDLE_REFRESH, samples);
}

static bool time_run(bench *run, subject *self)
{
    series samples[STEP_COUNT] = {0};
    /* No query is added twice, since a copy of a stored vector gets no record. */
    size_t most = run->queries.count / (size_t)run->repeat;
    for (size_t cycle = 0; cycle < CYCLES_PER_RUN && cycle < most; cycle++)
        if (!time_cycle(run, self, samples))
            return false;
    for (size_t step = 0; step < STEP_COUNT; step++)
        series_add(&self->microseconds[step], series_median(&samples[step]));
    return true;
}

static void report_steps(report *out, const subject *small, const subject *large)
{
    static const report_column columns[] = {{"small_microseconds", "small us", 1},
                                            {"small_spread_percent", "spread %", 1},
                                            {"large_microseconds", "large us", 1},
                                            {"large_spread_percent", "spread %", 1},
                                            {"large_over_small", "large/small", 2}};
    static const char *const names[STEP_COUNT] = {"refresh after one add", "rollback of one add",
                                                  "refresh with no change"};
    report_section(out, "refresh");
    report_count(out, "small_count", small->count);
    report_count(out, "large_count", large->count);
    report_table(out, "by_step", "step", 22, columns, COUNT_OF(columns));
    for (size_t step = 0; step < STEP_COUNT; step++) {
        const series *few = &small->microseconds[step], *many = &large->microseconds[step];
        report_row(out, names[step],
                   (double[]){series_median(few), series_spread(few), series_median(many),
                              series_spread(many), series_median(many) / series_median(few)});
    }
}

bool run_refresh(bench *self)
{
    if (self->count < SIZE_RATIO)
        return data_fail(&self->error, "this workload needs at least %d vectors", SIZE_RATIO);
    if (self->queries.count < self->repeat)
        return data_fail(&self->error,
                         "this workload adds a query in each of %" PRIu64
                         " runs, but there are %zu",
                         self->repeat, self->queries.count);
    subject both[] = {{.count = self->count / SIZE_RATIO}, {.count = self->count}};
    hopvec_stats stats;
    bool ok = open_subject(self, &both[0]) && open_subject(self, &both[1]) &&
              bench_stats(self, both[1].writer, &stats);
    if (ok) {
        bench_report_index(self, &stats);
        bench_announce(self, "Adding, rolling back and refreshing");
    }
    for (size_t run = 0; ok && run < self->repeat; run++)
        ok = time_run(self, &both[0]) && time_run(self, &both[1]);
    if (ok)
        report_steps(&self->out, &both[0], &both[1]);
    for (size_t i = 0; i < COUNT_OF(both); i++) {
        hopvec_close(both[i].reader);
        hopvec_close(both[i].writer);
    }
    return ok;
}
