/* The main job's last section, for an index that is wholly in memory. */
#ifndef BENCH_WORKLOADS_MEMORY_LIMIT_H
#define BENCH_WORKLOADS_MEMORY_LIMIT_H

#include "bench/shared/bench.h"

bool report_memory_limit(bench *self, hopvec_index *index, uint32_t ef);

#endif
