/* The workload of --self-test. */
#ifndef BENCH_WORKLOADS_SELF_TEST_H
#define BENCH_WORKLOADS_SELF_TEST_H

#include "bench/shared/bench.h"

bool run_self_test(bench *self);

#endif
