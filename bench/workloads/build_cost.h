/* The workload of --build-cost. */
#ifndef BENCH_WORKLOADS_BUILD_COST_H
#define BENCH_WORKLOADS_BUILD_COST_H

#include "bench/shared/bench.h"

bool run_build_cost(bench *self);

#endif
