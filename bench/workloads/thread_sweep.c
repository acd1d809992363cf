/* --thread-sweep: what each count of threads gives to adds, to the bulk build and to searches. */
#include "bench/workloads/thread_sweep.h"

#include <inttypes.h>
#include <stdlib.h>

#include "api/internal.h"
#include "bench/shared/build.h"
#include "bench/shared/data.h"
#include "bench/shared/measure.h"

/* One thread, and then the counts that were asked for. */
#define MAX_ROWS (1 + MAX_LIST_VALUES)

typedef struct sweep_row {
    series speed, cpu_ratio, cpu_seconds, serial_percent, recall;
    bool has_other_graph;
} sweep_row;

typedef struct sweep {
    bench *run;
    uint32_t threads[MAX_ROWS];
    size_t count;
    const char *path; /* NULL for indexes in memory. */
    uint32_t ef;      /* Chosen on the first index. */
    bool has_digest;
    uint64_t digest;    /* Of the first bulk build. */
    hopvec_index *last; /* The index built last, which is the one searched. */
    sweep_row adds[MAX_ROWS], bulk[MAX_ROWS], searches[MAX_ROWS];
} sweep;

static void list_threads(sweep *self)
{
    const bench *run = self->run;
    self->threads[self->count++] = 1;
    for (size_t i = 0; i < run->thread_count_total; i++)
        if (run->thread_counts[i] > 1)
            self->threads[self->count++] = run->thread_counts[i];
    uint32_t most = run->thread_count_total ? 1 : index_settings_threads(&run->index);
    for (uint32_t threads = 1; threads < most; threads *= 2)
        self->threads[self->count++] = 2 * threads < most ? 2 * threads : most;
}

static bool compare_graph(sweep *self, sweep_row *row)
{
    uint64_t digest;
    if (!library_ok(hv_index_digest(self->last, &digest), &self->run->error))
        return false;
    self->digest = self->has_digest ? self->digest : digest;
    self->has_digest = true;
    row->has_other_graph |= digest != self->digest;
    return true;
}

static bool sample_build(sweep *self, build_way way, size_t nth)
{
    bench *run = self->run;
    sweep_row *row = way == BUILD_BULK ? &self->bulk[nth] : &self->adds[nth];
    build_plan plan = bench_plan(run, self->path);
    plan.way = way;
    plan.threads = self->threads[nth];
    built_index built;
    double recall;
    bench_discard(self->last, self->path);
    bool ok = bench_build(run, &plan, &built);
    self->last = built.index;
    if (!ok || (way == BUILD_BULK && !compare_graph(self, row)) ||
        !(self->ef ? measure_recall(run, built.index, self->ef, &run->truth, &recall)
                   : choose_ef(run, built.index, &run->truth, &self->ef, &recall)))
        return false;
    const cost *spent = &built.cost;
    series_add(&row->speed, (double)run->count / spent->seconds);
    series_add(&row->cpu_ratio, spent->cpu_seconds / spent->seconds);
    series_add(&row->cpu_seconds, spent->cpu_seconds);
    series_add(&row->serial_percent, 100 * spent->serial_seconds / spent->cpu_seconds);
    series_add(&row->recall, recall);
    return true;
}

static bool is_swept(const sweep *self, build_way way)
{
    return !self->run->way_text || self->run->way == way;
}

static bool sample_builds(sweep *self)
{
    bool ok = true;
    for (size_t turn = 0; ok && turn < self->run->repeat * self->count; turn++)
        ok = (!is_swept(self, BUILD_ADDS) || sample_build(self, BUILD_ADDS, turn % self->count)) &&
             (!is_swept(self, BUILD_BULK) || sample_build(self, BUILD_BULK, turn % self->count));
    return ok;
}

static void report_builds(sweep *self, build_way way)
{
    static const report_column columns[] = {{"threads", "threads", 0},
                                            {"vectors_per_second", "vectors/s", 0},
                                            {"spread_percent", "spread %", 1},
                                            {"over_one_thread", "x one thread", 2},
                                            {"cpu_seconds", "CPU s", 2},
                                            {"cpu_over_elapsed", "CPU/elapsed", 2},
                                            {"serial_percent", "serial %", 2},
                                            {"recall", "recall", 4},
                                            {"same_graph", "same graph", AS_YES_NO}};
    if (!is_swept(self, way))
        return;
    bool is_bulk = way == BUILD_BULK;
    const sweep_row *rows = is_bulk ? self->bulk : self->adds;
    report *out = &self->run->out;
    report_section(out, is_bulk ? "building_in_bulk" : "building_by_adds");
    report_count(out, "ef", self->ef);
    if (is_bulk) {
        char digest[17];
        (void)snprintf(digest, sizeof digest, "%016" PRIx64, self->digest);
        report_text(out, "digest", digest);
    }
    /* Adds do not promise one graph, so they lack the last column. */
    report_table(out, "by_threads", NULL, 0, columns, COUNT_OF(columns) - !is_bulk);
    for (size_t i = 0; i < self->count; i++) {
        const sweep_row *row = &rows[i];
        double speed = series_median(&row->speed);
        report_row(out, NULL,
                   (double[]){self->threads[i], speed, series_spread(&row->speed),
                              speed / series_median(&rows->speed), series_median(&row->cpu_seconds),
                              series_median(&row->cpu_ratio), series_median(&row->serial_percent),
                              series_median(&row->recall), !row->has_other_graph});
    }
}

static bool report_all_builds(sweep *self)
{
    hopvec_stats stats;
    if (!bench_stats(self->run, self->last, &stats))
        return false;
    bench_report_index(self->run, &stats);
    report_builds(self, BUILD_ADDS);
    report_builds(self, BUILD_BULK);
    for (size_t i = 0; i < self->count; i++)
        if (self->bulk[i].has_other_graph)
            return data_fail(&self->run->error,
                             "a bulk build on %" PRIu32
                             " thread(s) made another graph than the first",
                             self->threads[i]);
    return true;
}

static bool sample_searches(sweep *self)
{
    bench *run = self->run;
    load work = {.index = self->last, .ef = self->ef, .queries = timed_queries(run)};
    for (size_t turn = 0; turn < run->repeat * self->count; turn++) {
        sweep_row *row = &self->searches[turn % self->count];
        timing result;
        work.workers = self->threads[turn % self->count];
        if (!time_load(run, &work, run->seconds, &result))
            return false;
        series_add(&row->speed, result.queries_per_second);
        series_add(&row->cpu_ratio, result.cpu_ratio);
    }
    return true;
}

static bool report_searches(sweep *self)
{
    static const report_column columns[] = {{"threads", "threads", 0},
                                            {"queries_per_second", "queries/s", 0},
                                            {"spread_percent", "spread %", 1},
                                            {"over_one_thread", "x one thread", 2},
                                            {"cpu_over_elapsed", "CPU/elapsed", 2}};
    bench *run = self->run;
    bench_announce(run, "Searching");
    if (self->path) {
        hopvec_options options = bench_options(run);
        hopvec_close(self->last);
        self->last = bench_open_warm(run, self->path, &options);
    }
    double recall;
    if (!self->last || (run->index.cache_bytes && !bench_load_traffic(run)) ||
        !measure_recall(run, self->last, self->ef, &run->truth, &recall) || !sample_searches(self))
        return false;
    report *out = &run->out;
    report_section(out, "searching");
    report_count(out, "ef", self->ef);
    report_number(out, "recall", recall, 4);
    report_table(out, "by_threads", NULL, 0, columns, COUNT_OF(columns));
    for (size_t i = 0; i < self->count; i++) {
        const sweep_row *row = &self->searches[i];
        double speed = series_median(&row->speed);
        report_row(out, NULL,
                   (double[]){self->threads[i], speed, series_spread(&row->speed),
                              speed / series_median(&self->searches->speed),
                              series_median(&row->cpu_ratio)});
    }
    return true;
}

bool run_thread_sweep(bench *self)
{
    sweep *state = data_allocate(1, sizeof *state, &self->error);
    if (!state)
        return false;
    state->run = self;
    list_threads(state);
    bool ok = bench_choose_path(self, &state->path) && bench_load_truth(self) &&
              sample_builds(state) && report_all_builds(state) && report_searches(state);
    hopvec_close(state->last);
    free(state);
    return ok;
}
