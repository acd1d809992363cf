/* --ladder: from the set-up that LibrePower's write-up began with to hopvec's defaults, one change
 * a row. All rows are open at once, so their runs can be interleaved, and all reach --recall. */
#include "bench/workloads/ladder.h"

#include <stdlib.h>

#include "api/internal.h"
#include "bench/shared/build.h"
#include "bench/shared/data.h"
#include "bench/shared/measure.h"

#define SMALL_CACHE_BYTES ((size_t)16 << 20)

/* Each rung keeps the changes of those before it. */
typedef enum rung {
    RUNG_START,
    RUNG_LRU,
    RUNG_FULL_CACHE,
    RUNG_LARGE_PAGES,
    RUNG_SIMD,
    RUNG_SKETCHES,
    RUNG_WORKERS,
    RUNGS
} rung;

typedef struct graph_file {
    const char *path;
    hopvec_stats stats;
    uint32_t ef;
} graph_file;

typedef struct step {
    load work;
    double recall;
    series speed, cpu;
} step;

static bool build_graph(bench *self, bool no_sketches, graph_file *graph)
{
    hopvec_options options = bench_options(self);
    options.no_sketches = no_sketches;
    if (no_sketches)
        options.sketch_bits = 0;
    graph->path = bench_build_file(self, &options, &graph->stats);
    if (!graph->path)
        return false;
    options.cache_bytes = ample_cache_bytes(&graph->stats);
    hopvec_index *index = bench_open_warm(self, graph->path, &options);
    double recall;
    bool ok = index && choose_ef(self, index, &self->truth, &graph->ef, &recall);
    hopvec_close(index);
    return ok;
}

static bool open_step(bench *self, rung level, const graph_file *graph, step *made)
{
    hopvec_options options = bench_options(self);
    options.read_only = true;
    if (level >= RUNG_FULL_CACHE)
        options.cache_bytes = ample_cache_bytes(&graph->stats);
    else if (!options.cache_bytes)
        options.cache_bytes = SMALL_CACHE_BYTES;
    if (level < RUNG_LARGE_PAGES)
        options.pages = HOPVEC_PAGES_OFF;
    if (level < RUNG_SIMD)
        options.kernel = "scalar";
    made->work = (load){.index = bench_open_warm(self, graph->path, &options),
                        .ef = graph->ef,
                        .queries = &self->traffic};
    if (!made->work.index)
        return false;
    hv_cache_use_discard_all(hopvec_index_cache(made->work.index), level == RUNG_START);
    return measure_recall(self, made->work.index, graph->ef, &self->truth, &made->recall);
}

static bool time_steps(bench *self, step *steps)
{
    progress line = progress_start("Searching", !self->quiet);
    bool ok = true;
    for (size_t run = 0; ok && run < self->repeat * RUNGS; run++) {
        step *at = &steps[run % RUNGS];
        timing result;
        ok = time_load(self, &at->work, self->seconds, &result);
        series_add(&at->speed, result.queries_per_second);
        series_add(&at->cpu, result.cpu_ratio);
        progress_show(&line, (double)(run + 1) / (double)(self->repeat * RUNGS), 0);
    }
    progress_end(&line);
    return ok;
}

static bool report_steps(bench *self, const step *steps)
{
    static const report_column columns[] = {
        {"cache_bytes", "cache", AS_BYTES},
        {"page_bytes", "pages", AS_BYTES},
        {"ef", "ef", 0},
        {"recall", "recall", 4},
        {"queries_per_second", "queries/s", 0},
        {"spread_percent", "spread %", 1},
        {"cpu_over_elapsed", "CPU/elapsed", 2},
        {"over_previous", "x previous", 2},
        {"over_first", "x first", 1},
    };
    static const char *const changes[] = {"scalar, discard-all", "LRU",  "full cache",
                                          "large pages",         "SIMD", "sketches"};
    char workers[32];
    (void)snprintf(workers, sizeof workers, "%zu workers", steps[RUNG_WORKERS].work.workers);
    report_section(&self->out, "ladder");
    report_table(&self->out, "steps", "change", 20, columns, COUNT_OF(columns));
    hopvec_stats stats;
    for (size_t level = 0; level < RUNGS; level++) {
        const step *at = &steps[level];
        if (!bench_stats(self, at->work.index, &stats))
            return false;
        double speed = series_median(&at->speed);
        report_row(&self->out, level < COUNT_OF(changes) ? changes[level] : workers,
                   (double[]){(double)stats.cache_bytes, (double)stats.page_bytes, at->work.ef,
                              at->recall, speed, series_spread(&at->speed), series_median(&at->cpu),
                              speed / series_median(&steps[level ? level - 1 : 0].speed),
                              speed / series_median(&steps[0].speed)});
    }
    report_text(&self->out, "kernel", stats.kernel);
    return true;
}

bool run_ladder(bench *self)
{
    graph_file classic, sketched;
    step *steps = data_allocate(RUNGS, sizeof *steps, &self->error);
    bool ok = steps && bench_load_truth(self) && bench_load_traffic(self) &&
              build_graph(self, true, &classic) && build_graph(self, false, &sketched);
    if (ok)
        bench_announce(self, "Searching");
    for (rung level = 0; ok && level < RUNG_WORKERS; level++)
        ok = open_step(self, level, level < RUNG_SKETCHES ? &classic : &sketched, &steps[level]);
    if (ok) {
        steps[RUNG_WORKERS] = steps[RUNG_SKETCHES];
        steps[RUNG_WORKERS].work.workers = self->workers ? (size_t)self->workers : WRITE_UP_WORKERS;
    }
    ok = ok && time_steps(self, steps) && report_steps(self, steps);
    for (rung level = 0; steps && level < RUNG_WORKERS; level++)
        hopvec_close(steps[level].work.index);
    free(steps);
    return ok;
}
