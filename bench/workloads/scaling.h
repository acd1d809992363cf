/* The workload of --scaling. */
#ifndef BENCH_WORKLOADS_SCALING_H
#define BENCH_WORKLOADS_SCALING_H

#include "bench/shared/bench.h"

bool run_scaling(bench *self);

#endif
