/* The workload of --export. */
#ifndef BENCH_WORKLOADS_EXPORT_H
#define BENCH_WORKLOADS_EXPORT_H

#include "bench/shared/bench.h"

bool run_export(bench *self);

#endif
