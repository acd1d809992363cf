/* The workload that runs when no other is chosen. */
#ifndef BENCH_WORKLOADS_MAIN_JOB_H
#define BENCH_WORKLOADS_MAIN_JOB_H

#include "bench/shared/bench.h"

bool run_main_job(bench *self);

#endif
