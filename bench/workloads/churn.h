/* The workload of --churn. */
#ifndef BENCH_WORKLOADS_CHURN_H
#define BENCH_WORKLOADS_CHURN_H

#include "bench/shared/bench.h"

bool run_churn(bench *self);

#endif
