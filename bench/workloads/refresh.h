/* The workload of --refresh. */
#ifndef BENCH_WORKLOADS_REFRESH_H
#define BENCH_WORKLOADS_REFRESH_H

#include "bench/shared/bench.h"

bool run_refresh(bench *self);

#endif
