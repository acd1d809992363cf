/* Builds, opens and describes the indexes that the workloads measure. */
#ifndef BENCH_SHARED_BUILD_H
#define BENCH_SHARED_BUILD_H

#include "bench/shared/bench.h"

typedef struct built_index {
    hopvec_index *index;
    double seconds; /* In the library's calls alone; NaN if the file was reused. */
} built_index;

/* Adds all of `vectors` to a new index at `path`, or in memory for NULL, and commits. */
bool bench_build_from(bench *self, vector_reader *vectors, const char *path,
                      const hopvec_options *options, built_index *built);

/* The same for the base. A file that an earlier run built of the same base is opened instead. */
bool bench_build(bench *self, const char *path, const hopvec_options *options, built_index *built);

/* Leaves the base's index in a closed file, --index or a temporary one, and returns its path. */
const char *bench_build_file(bench *self, const hopvec_options *options, hopvec_stats *stats);

/* Opens a file and fills the cache, as far as its budget goes. */
hopvec_index *bench_open_warm(bench *self, const char *path, const hopvec_options *options);

bool bench_stats(bench *self, hopvec_index *index, hopvec_stats *stats);

/* A budget under which an index never evicts. */
size_t ample_cache_bytes(const hopvec_stats *stats);
void bench_report_index(bench *self, const hopvec_stats *stats);

#endif
