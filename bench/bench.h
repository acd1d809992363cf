/* A run of the driver: its settings and data, and the steps that the workloads share.
 * A function that returns false or NULL has set `error`. */
#ifndef BENCH_BENCH_H
#define BENCH_BENCH_H

#include "cli/support/index_settings.h"
#include "cli/support/progress.h"
#include "cli/support/report.h"
#include "datasets/dataset.h"
#include "datasets/truth.h"

#define MAX_EF_VALUES 32
#define MAX_REPEAT 99
#define MAX_WORKERS 4096
#define WRITE_UP_WORKERS 12
#define WRITE_UP_QUERIES 30

typedef struct query_set {
    float *values;
    size_t count;
} query_set;

typedef struct bench {
    index_settings index; /* First, for the shared options. */
    dataset set;
    const char *program, *format, *truth_path, *index_path, *ef_text, *export_folder;
    uint64_t k, workers, repeat, rounds, build_cache_bytes;
    double seconds, recall, soak_seconds;
    bool json, quiet;
    bool self_test, ladder, cache_sweep, scaling, beside_writer, churn, search_only;
    uint32_t ef_values[MAX_EF_VALUES]; /* From --ef, ascending. */
    size_t ef_count;

    char folder[DATA_PATH_MAX]; /* The data folder, which also takes temporary indexes. */
    size_t dim;
    uint64_t count, base_hash;
    query_set queries;
    query_set traffic; /* More queries, where a small cache could hold all that a few need. */
    ground_truth truth;

    report out;
    data_error error;
} bench;

/* ---- driver.c ---- */

/* Says on standard error what is being done, unless --quiet. */
void bench_announce(bench *self, const char *format, ...) DATA_PRINTF(2);

/* ---- data.c ---- */

/* Loads the queries and --truth, and reads the base through, so that faults show at once. */
bool bench_load_data(bench *self);
bool bench_load_queries(bench *self);
bool bench_load_traffic(bench *self);
bool bench_load_truth(bench *self);

/* Ground truth for the queries over other vectors than the base. */
bool bench_truth_of(bench *self, const float *vectors, size_t count, ground_truth *truth);
void bench_report_data(bench *self);

/* ---- build.c ---- */

typedef struct built_index {
    hopvec_index *index;
    double seconds; /* In the library's calls alone; NaN if the file was reused. */
} built_index;

/* The options that the user chose, with the data's dimension. */
hopvec_options bench_options(const bench *self);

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

/* ---- The workloads, a file each ---- */

bool run_main_job(bench *self);
bool run_export(bench *self);
bool run_search_only(bench *self);
bool run_cache_sweep(bench *self);
bool run_ladder(bench *self);
bool run_scaling(bench *self);
bool run_beside_writer(bench *self);
bool run_churn(bench *self);
bool run_soak(bench *self);
bool run_self_test(bench *self);

/* The main job's last sections: for an index under --cache, whose file is closed; and for one that
 * is wholly in memory. */
bool report_budget(bench *self, const char *path, uint32_t ef, const hopvec_stats *stats);
bool report_memory_limit(bench *self, hopvec_index *index, uint32_t ef);

#endif
