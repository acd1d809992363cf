/* A run of the driver: its settings, its data and its report.
 * Everywhere in the driver, a function that returns false or NULL has set `error`. */
#ifndef BENCH_SHARED_BENCH_H
#define BENCH_SHARED_BENCH_H

#include "cli/support/index_settings.h"
#include "cli/support/progress.h"
#include "cli/support/report.h"
#include "datasets/dataset.h"
#include "datasets/truth.h"

#define MAX_LIST_VALUES 32
#define MAX_REPEAT 99
#define MAX_WORKERS 4096
#define WRITE_UP_WORKERS 12
#define WRITE_UP_QUERIES 30

typedef struct query_set {
    float *values;
    size_t count;
} query_set;

typedef enum build_way {
    BUILD_BULK,
    BUILD_ADDS
} build_way;

typedef struct bench {
    index_settings index; /* First, for the shared options. */
    dataset set;
    const char *program, *format, *truth_path, *index_path, *ef_text, *export_folder;
    const char *way_text, *thread_counts_text;
    uint64_t k, workers, repeat, rounds, build_cache_bytes;
    double seconds, recall, soak_seconds;
    bool json, quiet;
    bool self_test, ladder, cache_sweep, scaling, beside_writer, churn, search_only;
    bool thread_sweep, refresh, build_cost, beside_commits;
    bool changes_vectors; /* The workload does, so no truth from a file holds for it. */
    build_way way;
    uint32_t ef_values[MAX_LIST_VALUES], thread_counts[MAX_LIST_VALUES]; /* As given, ascending. */
    size_t ef_count, thread_count_total;

    char folder[DATA_PATH_MAX]; /* The data folder, which also takes temporary indexes. */
    size_t dim;
    uint64_t count, base_hash;
    query_set queries;
    query_set traffic; /* More queries, where a small cache could hold all that a few need. */
    ground_truth truth;
    const char *truth_source; /* For the report on an HDF5 set; else NULL. */

    report out;
    data_error error;
} bench;

/* The options that the user chose, with the data's dimension. */
hopvec_options bench_options(const bench *self);

/* Says on standard error what is being done, unless --quiet. */
void bench_announce(bench *self, const char *format, ...) DATA_PRINTF(2);

#endif
