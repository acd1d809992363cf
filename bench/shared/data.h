/* The run's queries and ground truth. */
#ifndef BENCH_SHARED_DATA_H
#define BENCH_SHARED_DATA_H

#include "bench/shared/bench.h"

/* Settles the metric, loads the queries and any truth that is in a file, and reads the base
 * through, so that faults show at once. */
bool bench_load_data(bench *self);
bool bench_load_queries(bench *self);
bool bench_load_traffic(bench *self);
bool bench_load_truth(bench *self);

/* Ground truth for the queries over other vectors than the base. */
bool bench_truth_of(bench *self, const float *vectors, size_t count, ground_truth *truth);
void bench_report_data(bench *self);

#endif
