/* The workload of --beside-writer. */
#ifndef BENCH_WORKLOADS_BESIDE_WRITER_H
#define BENCH_WORKLOADS_BESIDE_WRITER_H

#include "bench/shared/bench.h"

bool run_beside_writer(bench *self);

#endif
