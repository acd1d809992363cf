/* The workload of --cache-sweep. */
#ifndef BENCH_WORKLOADS_CACHE_SWEEP_H
#define BENCH_WORKLOADS_CACHE_SWEEP_H

#include "bench/shared/bench.h"

bool run_cache_sweep(bench *self);

#endif
