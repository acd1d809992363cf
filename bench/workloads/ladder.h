/* The workload of --ladder. */
#ifndef BENCH_WORKLOADS_LADDER_H
#define BENCH_WORKLOADS_LADDER_H

#include "bench/shared/bench.h"

bool run_ladder(bench *self);

#endif
