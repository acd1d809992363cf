/* The workload of --soak. */
#ifndef BENCH_WORKLOADS_SOAK_H
#define BENCH_WORKLOADS_SOAK_H

#include "bench/shared/bench.h"

bool run_soak(bench *self);

#endif
