/* The workload of --thread-sweep. */
#ifndef BENCH_WORKLOADS_THREAD_SWEEP_H
#define BENCH_WORKLOADS_THREAD_SWEEP_H

#include "bench/shared/bench.h"

bool run_thread_sweep(bench *self);

#endif
