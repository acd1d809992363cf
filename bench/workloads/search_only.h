/* The workload of --search-only. */
#ifndef BENCH_WORKLOADS_SEARCH_ONLY_H
#define BENCH_WORKLOADS_SEARCH_ONLY_H

#include "bench/shared/bench.h"

/* The key of the peak memory in its report. */
#define SEARCH_ONLY_PEAK_KEY "peak_resident_bytes"

bool run_search_only(bench *self);

#endif
