/* The main job's last sections, for an index under --cache. */
#ifndef BENCH_WORKLOADS_BUDGET_H
#define BENCH_WORKLOADS_BUDGET_H

#include "bench/shared/bench.h"

/* No handle may have the file at `path` open. */
bool report_budget(bench *self, const char *path, uint32_t ef, const hopvec_stats *stats);

#endif
