/* The driver's options, and the choice of workload. docs/bench-driver.md gives the methods. */
#include "bench/driver.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "bench/shared/bench.h"
#include "bench/shared/data.h"
#include "bench/shared/machine.h"
#include "bench/shared/temporary.h"
#include "bench/workloads/beside_commits.h"
#include "bench/workloads/beside_writer.h"
#include "bench/workloads/build_cost.h"
#include "bench/workloads/cache_sweep.h"
#include "bench/workloads/churn.h"
#include "bench/workloads/export.h"
#include "bench/workloads/ladder.h"
#include "bench/workloads/main_job.h"
#include "bench/workloads/refresh.h"
#include "bench/workloads/scaling.h"
#include "bench/workloads/search_only.h"
#include "bench/workloads/self_test.h"
#include "bench/workloads/soak.h"
#include "bench/workloads/thread_sweep.h"

#define MAX_K 10000
#define MAX_QUERIES 1000000
#define MAX_SECONDS 1e6

#define FIELD(name) offsetof(bench, name)

static const option options[] = {
    {.help = "Data"},
    {"--dataset", "NAME", OPTION_TEXT, FIELD(set.name), 0, 0, 1,
     "ref768 (default), refN, fashion-mnist, wordnet, tokens, logits, chunks, glosses, or "
     "FILE.hdf5"},
    {"--base", "FILE", OPTION_TEXT, FIELD(set.base_path), 0, 0, 1,
     "your own vectors: .fvecs, .fbin, .npy, .csv and more"},
    {"--queries", "FILE", OPTION_TEXT, FIELD(set.query_path), 0, 0, 1, "your own queries"},
    {"--truth", "FILE", OPTION_TEXT, FIELD(truth_path), 0, 0, 1,
     "their neighbours: .ivecs, .ibin, .npy or .hdf5 (default computed)"},
    {"--format", "NAME", OPTION_TEXT, FIELD(format), 0, 0, 1,
     "of --base and --queries, if their extensions do not say"},
    {"--count", "N", OPTION_NUMBER, FIELD(set.count), 1, HOPVEC_MAX_VECTORS, 1,
     "the first N vectors; ref768 has as many as are asked"},
    {"--query-count", "N", OPTION_NUMBER, FIELD(set.query_count), 1, MAX_QUERIES, 1,
     "the first N queries (default 1000, or all of a file)"},
    {.help = "The index"},
    STORED_INDEX_OPTIONS(1),
    HANDLE_OPTIONS(1),
    {"--build", "bulk|adds", OPTION_CHOICE, FIELD(way_text), 0, 0, 1,
     "hopvec_build() (default), or batches of adds"},
    {"--build-cache", "SIZE", OPTION_SIZE, FIELD(build_cache_bytes), HOPVEC_MIN_CACHE_BYTES,
     SIZE_MAX, 1, "another budget than --cache while building"},
    {"--threads", "N", OPTION_NUMBER, INDEX_FIELD(threads), 1, HOPVEC_MAX_THREADS, 1,
     "for building (default one a processor)"},
    {"--index", "FILE", OPTION_TEXT, FIELD(index_path), 0, 0, 1,
     "keep the index here, and reuse it next time"},
    {.help = "Measuring"},
    {"-k", "N", OPTION_NUMBER, FIELD(k), 1, MAX_K, 1, "neighbours a query (default 10)"},
    {"--ef", "N,N,...", OPTION_TEXT, FIELD(ef_text), 0, 0, 1, "the efforts to try"},
    {"--recall", "R", OPTION_REAL, FIELD(recall), 0, 0, 1,
     "workloads use the least ef that reaches it (default 0.95)"},
    {"--workers", "N", OPTION_NUMBER, FIELD(workers), 1, MAX_WORKERS, 1,
     "searching threads (default 12; 2 in a soak)"},
    {"--repeat", "N", OPTION_NUMBER, FIELD(repeat), 1, MAX_REPEAT, 1,
     "interleaved runs behind each median (default 5)"},
    {"--seconds", "S", OPTION_REAL, FIELD(seconds), 0, 0, 1, "the length of a run (default 0.25)"},
    {"--json", NULL, OPTION_FLAG, FIELD(json), 0, 0, 1, "print the report as JSON"},
    {"--quiet", NULL, OPTION_FLAG, FIELD(quiet), 0, 0, 1, "no progress"},
    {.help = "In place of the main job"},
    {"--self-test", NULL, OPTION_FLAG, FIELD(self_test), 0, 0, 1,
     "kernels against scalar, and the pages obtained"},
    {"--ladder", NULL, OPTION_FLAG, FIELD(ladder), 0, 0, 1,
     "from a classic walk to the defaults, one change a row"},
    {"--cache-sweep", NULL, OPTION_FLAG, FIELD(cache_sweep), 0, 0, 1,
     "every budget, LRU against discard-all"},
    {"--scaling", NULL, OPTION_FLAG, FIELD(scaling), 0, 0, 1,
     "2, 12 and 1000 threads against two processes"},
    {"--thread-sweep", NULL, OPTION_FLAG, FIELD(thread_sweep), 0, 0, 1,
     "adds, the bulk build and searches, at each count of threads"},
    {"--thread-counts", "N,N,...", OPTION_TEXT, FIELD(thread_counts_text), 0, 0, 1,
     "of --thread-sweep (default doubling up to the processors)"},
    {"--build-cost", NULL, OPTION_FLAG, FIELD(build_cost), 0, 0, 1,
     "a build under --build-cache, against ample memory and adds"},
    {"--refresh", NULL, OPTION_FLAG, FIELD(refresh), 0, 0, 1,
     "refresh and rollback after one add, at two sizes"},
    {"--beside-writer", NULL, OPTION_FLAG, FIELD(beside_writer), 0, 0, 1,
     "a searching thread beside a writing one"},
    {"--beside-commits", NULL, OPTION_FLAG, FIELD(beside_commits), 0, 0, 1,
     "the latency of adds beside a commit after every --seconds"},
    {"--churn", NULL, OPTION_FLAG, FIELD(churn), 0, 0, 1,
     "replace half the ids again and again, against a fresh build"},
    {"--rounds", "N", OPTION_NUMBER, FIELD(rounds), 1, 1000, 1, "of --churn (default 10)"},
    {"--soak", "SECONDS", OPTION_REAL, FIELD(soak_seconds), 0, 0, 1,
     "mixed load with every answer checked"},
    {"--search-only", NULL, OPTION_FLAG, FIELD(search_only), 0, 0, 1,
     "open --index, search it, and give the peak memory"},
    {"--export", "FOLDER", OPTION_TEXT, FIELD(export_folder), 0, 0, 1,
     "write the base, queries and truth as .fbin and .ibin"},
};

static const option_table table = {options, COUNT_OF(options), 1};

/* Reads up to MAX_LIST_VALUES rising numbers. `text` may be NULL, for none. */
static bool parse_list(const char *text, uint64_t least, uint32_t most, uint32_t *values,
                       size_t *count)
{
    for (const char *at = text; at;) {
        char *end;
        unsigned long value = strtoul(at, &end, 10);
        if (!isdigit((unsigned char)*at) || (*end && *end != ',') || value < least ||
            value > most || *count == MAX_LIST_VALUES)
            return false;
        values[(*count)++] = (uint32_t)value;
        least = value + 1;
        at = *end ? end + 1 : NULL;
    }
    return true;
}

static bool parse_lists(bench *self)
{
    if (!parse_list(self->ef_text, self->k, HOPVEC_MAX_EF, self->ef_values, &self->ef_count))
        return data_fail(&self->error,
                         "--ef takes up to %d rising numbers from k (%" PRIu64 ") to %u, not '%s'",
                         MAX_LIST_VALUES, self->k, HOPVEC_MAX_EF, self->ef_text);
    if (!parse_list(self->thread_counts_text, 1, HOPVEC_MAX_THREADS, self->thread_counts,
                    &self->thread_count_total))
        return data_fail(&self->error,
                         "--thread-counts takes up to %d rising numbers from 1 to %u, not '%s'",
                         MAX_LIST_VALUES, HOPVEC_MAX_THREADS, self->thread_counts_text);
    return true;
}

static bool check_data_options(bench *self)
{
    dataset *set = &self->set;
    data_error *error = &self->error;
    if (set->name && (set->base_path || set->query_path))
        return data_fail(error, "give --dataset, or --base and --queries, not both");
    if (self->format && !format_of_name(self->format, &set->format, error))
        return false;
    /* An HDF5 file has both parts. */
    if (dataset_is_hdf5(set, set->name)) {
        set->base_path = set->name;
        set->name = NULL;
    }
    if (dataset_is_hdf5(set, set->base_path) && !set->query_path)
        set->query_path = set->base_path;
    if (!self->search_only && !set->base_path != !set->query_path)
        return data_fail(error, "--base and --queries go together");
    if ((set->base_path && strcmp(set->base_path, "-") == 0) ||
        (set->query_path && strcmp(set->query_path, "-") == 0))
        return data_fail(error, "the driver reads its files more than once, so not from a pipe");
    if (!set->name && !set->query_path)
        set->name = "ref768";
    return true;
}

static bool check_workload_options(bench *self)
{
    data_error *error = &self->error;
    bool soaks = !isnan(self->soak_seconds);
    self->changes_vectors =
        soaks || self->churn || self->beside_writer || self->beside_commits || self->refresh;
    if (self->self_test + self->ladder + self->cache_sweep + self->scaling + self->beside_writer +
            self->churn + soaks + self->search_only + self->thread_sweep + self->build_cost +
            self->refresh + self->beside_commits + (self->export_folder != NULL) >
        1)
        return data_fail(error, "choose one workload at a time");
    if (!(self->recall > 0 && self->recall <= 1))
        return data_fail(error, "--recall must be above 0 and at most 1");
    if (self->seconds <= 0 || self->seconds > MAX_SECONDS || self->soak_seconds <= 0 ||
        self->soak_seconds > MAX_SECONDS)
        return data_fail(error, "--seconds and --soak must be above 0 and at most %.0f",
                         MAX_SECONDS);
    if (self->search_only && !self->index_path)
        return data_fail(error, "--search-only needs --index");
    if (self->index_path &&
        (self->changes_vectors || self->ladder || self->thread_sweep || self->build_cost))
        return data_fail(error, "this workload builds its own indexes, so it takes no --index");
    if (self->truth_path && self->changes_vectors)
        return data_fail(error, "this workload changes the vectors, so it takes no --truth");
    if (self->cache_sweep && self->index.cache_bytes)
        return data_fail(error, "--cache-sweep chooses the budgets, so it takes no --cache");
    if (self->ladder && self->index.no_sketches)
        return data_fail(error, "--ladder runs with and without sketches: drop --no-sketches");
    if (self->build_cost && !self->build_cache_bytes)
        return data_fail(error, "--build-cost needs --build-cache");
    return true;
}

/* Call it before the defaults are filled in. */
static bool refuse_unused_options(bench *self)
{
    bool has_no_load = self->refresh || self->build_cost;
    bool has_no_search = self->refresh || self->beside_commits;
    const struct {
        const char *name;
        bool is_given, is_unused;
    } cases[] = {
        {"--build", self->way_text != NULL, self->search_only || self->export_folder},
        {"--thread-counts", self->thread_counts_text != NULL, !self->thread_sweep},
        {"--threads", self->index.threads > 0, self->thread_sweep},
        {"--workers", self->workers > 0, has_no_load || has_no_search || self->thread_sweep},
        {"--rounds", self->rounds > 0, has_no_load || has_no_search || self->thread_sweep},
        {"--cache", self->index.cache_bytes > 0, self->build_cost},
        {"--seconds", !isnan(self->seconds), has_no_load},
        {"-k", self->k > 0, has_no_search},
        {"--ef", self->ef_text != NULL, has_no_search},
        {"--recall", !isnan(self->recall), has_no_search},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        if (cases[i].is_given && cases[i].is_unused)
            return data_fail(&self->error, "this workload takes no %s", cases[i].name);
    return true;
}

static void fill_in_defaults(bench *self)
{
    self->k = self->k ? self->k : 10;
    self->rounds = self->rounds ? self->rounds : 10;
    self->seconds = isnan(self->seconds) ? 0.25 : self->seconds;
    self->recall = isnan(self->recall) ? 0.95 : self->recall;
    /* Churn gives the cost of a replace in inserts, so it has to make some. */
    bool adds = self->way_text ? strcmp(self->way_text, "adds") == 0 : self->churn;
    self->way = adds ? BUILD_ADDS : BUILD_BULK;
}

static bool parse(bench *self, char **arguments, size_t count)
{
    if (!arguments_parse(&table, arguments, &count, self, &self->error))
        return false;
    if (count > 0)
        return data_fail(&self->error, "unexpected argument '%s'", arguments[0]);
    self->out.is_json = self->json;
    if (!refuse_unused_options(self))
        return false;
    fill_in_defaults(self);
    return parse_lists(self) && check_data_options(self) && check_workload_options(self);
}

static bool run_on_data(bench *self)
{
    if (!data_folder_path(self->folder, &self->error) || !bench_load_data(self))
        return false;
    machine_report(&self->out);
    bench_report_data(self);
    if (self->export_folder)
        return run_export(self);
    if (self->ladder)
        return run_ladder(self);
    if (self->cache_sweep)
        return run_cache_sweep(self);
    if (self->scaling)
        return run_scaling(self);
    if (self->thread_sweep)
        return run_thread_sweep(self);
    if (self->build_cost)
        return run_build_cost(self);
    if (self->refresh)
        return run_refresh(self);
    if (self->beside_writer)
        return run_beside_writer(self);
    if (self->beside_commits)
        return run_beside_commits(self);
    if (self->churn)
        return run_churn(self);
    return isnan(self->soak_seconds) ? run_main_job(self) : run_soak(self);
}

static bool run(bench *self)
{
    if (self->search_only)
        return run_search_only(self);
    if (!self->self_test)
        return run_on_data(self);
    machine_report(&self->out);
    return run_self_test(self);
}

static int run_and_clean_up(bench *self)
{
    bool ok = run(self);
    if (!ok && self->out.has_started && self->json) {
        report_section(&self->out, "error");
        report_text(&self->out, "message", self->error.message);
    }
    report_finish(&self->out);
    if (ok && (fflush(stdout) != 0 || ferror(stdout)))
        ok = data_fail(&self->error, "standard output: %s", strerror(errno));
    if (!ok)
        (void)fprintf(stderr, "hopvec-bench: %s\n", self->error.message);
    temporary_remove_all();
    free(self->queries.values);
    free(self->traffic.values);
    truth_free(&self->truth);
    return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}

int driver_main(int argc, char **argv)
{
    size_t count = argc > 0 ? (size_t)argc - 1 : 0;
    if (arguments_ask_for_help(argv + 1, count)) {
        printf("Usage: hopvec-bench [OPTION...]\n"
               "Builds an index and measures recall, speed and memory. With --cache it also\n"
               "measures what that budget costs. Ground truth and temporary indexes go in\n"
               "$HOPVEC_DATA_DIR, or else ~/.cache/hopvec.\n");
        arguments_print_help(&table, stdout);
        return fflush(stdout) == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
    }
    bench self = {
        .program = argv[0], .repeat = 5, .seconds = NAN, .recall = NAN, .soak_seconds = NAN};
    if (parse(&self, argv + 1, count))
        return run_and_clean_up(&self);
    (void)fprintf(stderr, "hopvec-bench: %s\nTry 'hopvec-bench --help'.\n", self.error.message);
    return EXIT_USAGE;
}
