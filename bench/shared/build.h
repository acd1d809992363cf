/* Builds, opens and describes the indexes that the workloads measure. */
#ifndef BENCH_SHARED_BUILD_H
#define BENCH_SHARED_BUILD_H

#include "bench/shared/bench.h"
#include "bench/shared/cost.h"

typedef struct build_plan {
    const char *path; /* NULL for an index in memory. */
    hopvec_options options;
    build_way way;
    uint32_t threads;
} build_plan;

/* The figures are NaN if the file was reused. */
typedef struct built_index {
    hopvec_index *index;
    cost cost;
    double written_over_file; /* NaN too for an index in memory. */
} built_index;

/* The build that the user's options ask for. */
build_plan bench_plan(const bench *self, const char *path);

/* --index, or else a temporary file if there is a budget, or else NULL. */
bool bench_choose_path(bench *self, const char **path);

/* Makes a new, committed index of all of `vectors`. */
bool bench_build_from(bench *self, vector_reader *vectors, const build_plan *plan,
                      built_index *built);

/* The same for the base. An --index that an earlier run built likewise is opened instead. */
bool bench_build(bench *self, const build_plan *plan, built_index *built);

/* Closes an index and removes its file. Either may be NULL. */
void bench_discard(hopvec_index *index, const char *path);

/* Leaves the base's index in a closed file, --index or a temporary one, and returns its path. */
const char *bench_build_file(bench *self, const hopvec_options *options, hopvec_stats *stats);

/* Opens a file and fills the cache, as far as its budget goes. */
hopvec_index *bench_open_warm(bench *self, const char *path, const hopvec_options *options);

bool bench_stats(bench *self, hopvec_index *index, hopvec_stats *stats);

/* A budget under which an index never evicts. */
size_t ample_cache_bytes(const hopvec_stats *stats);
void bench_report_index(bench *self, const hopvec_stats *stats);

#endif
