/* The default workload: build, then recall, speed and latency at each ef, and the measures of
 * LibrePower's write-up. Runs are interleaved, so that a slow spell falls on all rows alike. */
#include "bench/workloads/main_job.h"

#include <stdlib.h>

#include "bench/shared/build.h"
#include "bench/shared/data.h"
#include "bench/shared/machine.h"
#include "bench/shared/measure.h"
#include "bench/workloads/budget.h"
#include "bench/workloads/memory_limit.h"

typedef struct ef_row {
    load work;
    double recall, hops, hit_rate;
    series speed, p50, p99;
} ef_row;

static size_t list_ef_values(const bench *self, uint32_t chosen, ef_row *rows)
{
    static const uint32_t usual[] = {10, 16, 24, 32, 48, 64, 96, 128, 192, 256, 384, 512};
    const uint32_t *values = self->ef_count ? self->ef_values : usual;
    size_t value_count = self->ef_count ? self->ef_count : COUNT_OF(usual);
    uint64_t most = self->ef_count ? UINT32_MAX : 4 * (uint64_t)(chosen > 32 ? chosen : 32);
    size_t count = 0;
    for (size_t i = 0; i < value_count && values[i] <= most; i++) {
        if (chosen && chosen < values[i])
            rows[count++].work.ef = chosen;
        chosen = chosen <= values[i] ? 0 : chosen;
        if (values[i] >= self->k)
            rows[count++].work.ef = values[i];
    }
    if (chosen)
        rows[count++].work.ef = chosen;
    return count;
}

static bool time_rows(bench *self, ef_row *rows, size_t count)
{
    progress line = progress_start("Searching", !self->quiet);
    size_t position = 0;
    bool ok = true;
    for (size_t run = 0; ok && run < self->repeat * count; run++) {
        ef_row *row = &rows[run % count];
        timing result;
        hopvec_stats before, after;
        row->work.position = position;
        ok = bench_stats(self, row->work.index, &before) &&
             time_load(self, &row->work, self->seconds, &result) &&
             bench_stats(self, row->work.index, &after);
        if (!ok)
            break;
        position = row->work.position;
        series_add(&row->speed, result.queries_per_second);
        series_add(&row->p50, result.p50_microseconds);
        series_add(&row->p99, result.p99_microseconds);
        row->hops = (double)(after.hops - before.hops) / result.searches;
        row->hit_rate = hit_rate(&before, &after);
        progress_show(&line, (double)(run + 1) / (double)(self->repeat * count), 0);
    }
    progress_end(&line);
    return ok;
}

static bool report_ef_table(bench *self, hopvec_index *index, uint32_t chosen)
{
    static const report_column columns[] = {
        {"ef", "ef", 0},
        {"recall", "recall", 4},
        {"queries_per_second", "queries/s", 0},
        {"spread_percent", "spread %", 1},
        {"p50_microseconds", "p50 us", 1},
        {"p99_microseconds", "p99 us", 1},
        {"hops", "hops", 1},
        {"hit_rate", "hit rate", 3},
    };
    ef_row *rows = data_allocate(MAX_LIST_VALUES + 1, sizeof *rows, &self->error);
    size_t count = rows ? list_ef_values(self, chosen, rows) : 0;
    bool ok = rows != NULL;
    for (size_t i = 0; ok && i < count; i++) {
        rows[i].work.index = index;
        rows[i].work.queries = timed_queries(self);
        ok = measure_recall(self, index, rows[i].work.ef, &self->truth, &rows[i].recall);
    }
    ok = ok && time_rows(self, rows, count);
    if (ok) {
        report_section(&self->out, "search");
        report_table(&self->out, "by_ef", NULL, 0, columns, COUNT_OF(columns));
    }
    for (const ef_row *row = rows; ok && row < rows + count; row++)
        report_row(&self->out, NULL,
                   (double[]){row->work.ef, row->recall, series_median(&row->speed),
                              series_spread(&row->speed), series_median(&row->p50),
                              series_median(&row->p99), row->hops, row->hit_rate});
    free(rows);
    return ok;
}

static bool report_write_up(bench *self, hopvec_index *index, uint32_t ef, double recall)
{
    static const report_column columns[] = {{"workers", "workers", 0},
                                            {"queries_per_second", "queries/s", 0},
                                            {"spread_percent", "spread %", 1},
                                            {"cpu_over_elapsed", "CPU/elapsed", 2}};
    size_t workers[] = {1, self->workers ? (size_t)self->workers : WRITE_UP_WORKERS};
    series speeds[2] = {0}, cpu[2] = {0}, few = {0};
    load work = {.index = index, .ef = ef, .queries = timed_queries(self)};
    for (size_t run = 0; run < self->repeat; run++) {
        double seconds;
        if (!time_queries(self, &work, WRITE_UP_QUERIES, &seconds))
            return false;
        series_add(&few, seconds);
        for (size_t i = 0; i < COUNT_OF(workers); i++) {
            timing result;
            work.workers = workers[i];
            if (!time_load(self, &work, self->seconds, &result))
                return false;
            series_add(&speeds[i], result.queries_per_second);
            series_add(&cpu[i], result.cpu_ratio);
        }
    }
    report *out = &self->out;
    report_section(out, "at_target_recall");
    report_number(out, "target", self->recall, 2);
    report_count(out, "ef", ef);
    report_number(out, "recall", recall, 4);
    report_number(out, "seconds_for_30_queries", series_median(&few), 6);
    report_table(out, "by_workers", NULL, 0, columns, COUNT_OF(columns));
    for (size_t i = 0; i < COUNT_OF(workers); i++)
        report_row(out, NULL,
                   (double[]){(double)workers[i], series_median(&speeds[i]),
                              series_spread(&speeds[i]), series_median(&cpu[i])});
    return true;
}

static void report_build(bench *self, const built_index *built, const hopvec_stats *stats)
{
    report *out = &self->out;
    const cost *spent = &built->cost;
    uint64_t memory = stats->cache_used_bytes + stats->overhead_bytes;
    double raw = (double)self->count * (double)self->dim * sizeof(float);
    bench_report_index(self, stats);
    report_section(out, "build");
    report_count(out, "threads", index_settings_threads(&self->index));
    report_number(out, "seconds", spent->seconds, 2);
    report_number(out, "vectors_per_second", (double)self->count / spent->seconds, 0);
    report_number(out, "cpu_seconds", spent->cpu_seconds, 2);
    report_number(out, "serial_percent", 100 * spent->serial_seconds / spent->cpu_seconds, 2);
    report_bytes(out, "cache_bytes", stats->cache_bytes);
    report_bytes(out, "memory_bytes", memory);
    report_bytes(out, "overhead_bytes", stats->overhead_bytes);
    report_number(out, "memory_over_raw", (double)memory / raw, 2);
    report_bytes(out, "file_bytes", stats->file_bytes);
    report_number(out, "written_over_file", built->written_over_file, 2);
    report_number(out, "peak_resident_bytes", process_peak_resident_bytes(), AS_BYTES);
}

static bool report_searches(bench *self, hopvec_index *index, uint32_t *ef)
{
    double recall;
    if (!bench_load_truth(self))
        return false;
    bench_announce(self, "Searching");
    return choose_ef(self, index, &self->truth, ef, &recall) && report_ef_table(self, index, *ef) &&
           report_write_up(self, index, *ef, recall);
}

bool run_main_job(bench *self)
{
    size_t budget = (size_t)self->index.cache_bytes;
    const char *path;
    if (!bench_choose_path(self, &path))
        return false;
    hopvec_options options = bench_options(self);
    build_plan plan = bench_plan(self, path);
    built_index built;
    hopvec_stats stats;
    uint32_t ef = 0;
    bool ok = bench_build(self, &plan, &built) && bench_stats(self, built.index, &stats);
    if (ok)
        report_build(self, &built, &stats);
    if (ok && path) {
        hopvec_close(built.index);
        built.index = bench_open_warm(self, path, &options);
        ok = built.index != NULL;
    }
    ok = ok && (!budget || bench_load_traffic(self)) && report_searches(self, built.index, &ef) &&
         (budget || report_memory_limit(self, built.index, ef));
    hopvec_close(built.index);
    return ok && (!budget || report_budget(self, path, ef, &stats));
}
