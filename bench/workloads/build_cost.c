/* --build-cost: a build under --build-cache, against the same with ample memory, and adds. */
#include "bench/workloads/build_cost.h"

#include <math.h>

#include "bench/shared/build.h"
#include "bench/shared/data.h"
#include "bench/shared/machine.h"
#include "bench/shared/measure.h"
#include "bench/shared/temporary.h"
#include "os/pages.h"

typedef struct contender {
    const char *name;
    build_plan plan; /* With a budget of 0 it does not run. */
    series seconds, cpu_seconds, written, peak_bytes, recall;
} contender;

static bool sample(bench *run, contender *self, uint32_t *ef, hopvec_stats *stats)
{
    built_index built;
    double recall;
    bool knows_peak = process_forget_peak();
    if (!bench_build(run, &self->plan, &built))
        return false;
    series_add(&self->peak_bytes, knows_peak ? process_peak_resident_bytes() : NAN);
    bool ok = bench_stats(run, built.index, stats) &&
              (*ef ? measure_recall(run, built.index, *ef, &run->truth, &recall)
                   : choose_ef(run, built.index, &run->truth, ef, &recall));
    bench_discard(built.index, self->plan.path);
    if (!ok)
        return false;
    series_add(&self->seconds, built.cost.seconds);
    series_add(&self->cpu_seconds, built.cost.cpu_seconds);
    series_add(&self->written, built.written_over_file);
    series_add(&self->recall, recall);
    return true;
}

/* Room for the index and as much again for the build's own use, as far as the machine has it.
 * Returns 0 if it cannot hold the index. */
static size_t choose_ample(bench *run, const hopvec_stats *stats)
{
    uint64_t needed = ample_cache_bytes(stats), most = hv_available_memory() / 8 * 7;
    if (needed <= most)
        return (size_t)(2 * needed < most ? 2 * needed : most);
    bench_announce(run, "The index does not fit in memory, so there is no ample build");
    return 0;
}

static double cpu_ratio(const contender *self, const contender *other)
{
    return series_median(&self->cpu_seconds) / series_median(&other->cpu_seconds);
}

static void report_costs(bench *run, const contender *all, size_t count, uint32_t ef)
{
    static const report_column columns[] = {{"cache_bytes", "cache", AS_BYTES},
                                            {"seconds", "seconds", 2},
                                            {"cpu_seconds", "CPU s", 2},
                                            {"spread_percent", "spread %", 1},
                                            {"written_over_file", "written/file", 2},
                                            {"peak_resident_bytes", "peak", AS_BYTES},
                                            {"recall", "recall", 4}};
    const contender *budgeted = &all[0], *ample = &all[1], *adds = &all[count - 1];
    report *out = &run->out;
    report_section(out, "build_cost");
    report_count(out, "threads", budgeted->plan.threads);
    report_count(out, "ef", ef);
    report_number(out, "cpu_over_ample", cpu_ratio(budgeted, ample), 2);
    report_number(out, "recall_less_ample",
                  series_median(&budgeted->recall) - series_median(&ample->recall), 4);
    if (adds != ample)
        report_number(out, "ample_cpu_over_adds", cpu_ratio(ample, adds), 2);
    report_table(out, "by_build", "build", 12, columns, COUNT_OF(columns));
    for (const contender *row = all; row < all + count; row++) {
        size_t budget = row->plan.options.cache_bytes;
        report_row(out, row->name,
                   (double[]){budget ? (double)budget : NAN, series_median(&row->seconds),
                              series_median(&row->cpu_seconds), series_spread(&row->cpu_seconds),
                              series_median(&row->written), series_median(&row->peak_bytes),
                              series_median(&row->recall)});
    }
}

bool run_build_cost(bench *self)
{
    build_plan plan = bench_plan(self, temporary_path(self->folder, "hopvec", &self->error));
    bool is_bulk = plan.way == BUILD_BULK;
    contender all[] = {{.name = is_bulk ? "bulk, budget" : "adds, budget", .plan = plan},
                       {.name = is_bulk ? "bulk, ample" : "adds, ample", .plan = plan},
                       {.name = "adds, ample", .plan = plan}};
    all[2].plan.way = BUILD_ADDS;
    size_t count = is_bulk ? 3 : 2;
    uint32_t ef = 0;
    hopvec_stats stats;
    if (!plan.path || !bench_load_truth(self) || !sample(self, &all[0], &ef, &stats))
        return false;
    bench_report_index(self, &stats);
    all[1].plan.options.cache_bytes = all[2].plan.options.cache_bytes = choose_ample(self, &stats);
    for (size_t turn = 1; turn < self->repeat * count; turn++) {
        contender *next = &all[turn % count];
        if (next->plan.options.cache_bytes && !sample(self, next, &ef, &stats))
            return false;
    }
    report_costs(self, all, count, ef);
    return true;
}
