/* hopvec_build(): its contents, its graph, what it costs, and what a failure leaves. */
#include "api/internal.h"
#include "graph/corpus.h"
#include "os/file.h"
#include "support/faults.h"

#include <math.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define PATH "built.hv"
#define LARGE_DIM 1024 /* The least budget holds about 110 such records. */

typedef struct sample {
    uint64_t *ids;
    float *vectors;
    row_feed feed;
    contents model;
    hopvec_options options;
} sample;

/* Ids and vectors repeat as often as there are few of them to draw from. */
static void draw_sample(sample *rows, uint32_t dim, size_t count, size_t ids, size_t recipes,
                        uint64_t *random)
{
    *rows = (sample){.ids = allocate(count + 1, sizeof(uint64_t)),
                     .vectors = allocate((count + 1) * dim, sizeof(float))};
    rows->feed = (row_feed){rows->ids, rows->vectors, count, dim, SIZE_MAX, 0};
    rows->options = (hopvec_options){sizeof rows->options, .dim = dim, .ef_construction = 8,
                                     .cache_bytes = HOPVEC_MIN_CACHE_BYTES};
    for (size_t row = 0; row < count; row++) {
        rows->ids[row] = ids ? random_below(random, ids) : row;
        rows->model.recipes[rows->ids[row]] = 1 + random_below(random, recipes);
        make_vector(rows->model.recipes[rows->ids[row]], dim, rows->vectors + row * dim);
    }
}

/* Enough distinct rows for several windows. */
static void draw_large_sample(sample *rows)
{
    draw_sample(rows, LARGE_DIM, 160, 0, INT32_MAX, &(uint64_t){1});
}

static void free_sample(sample *rows)
{
    free(rows->ids);
    free(rows->vectors);
}

static hopvec_status build_sample(sample *rows, const char *path, const hopvec_job *job,
                                  hopvec_index **index)
{
    hopvec_rows source = rows_of(&rows->feed);
    return hopvec_build(path, &rows->options, &source, job, index);
}

static uint64_t digest_of_build(sample *rows, const char *path, unsigned threads, size_t piece)
{
    hopvec_job job = {sizeof job, .threads = threads};
    hopvec_index *index = NULL;
    uint64_t digest = 0;
    rows->feed.piece = piece;
    require_ok(build_sample(rows, path, &job, &index));
    require(hopvec_count(index) == count_ids(&rows->model) && !stats_of(index).uncommitted);
    require_ok(hopvec_check(index, NULL));
    require_ok(hv_index_digest(index, &digest));
    if (rows->options.vector_type == HOPVEC_VECTOR_F32) {
        contents changed = rows->model;
        require(holds_contents(index, &rows->model));
        require_ok(hopvec_cache_resize(hopvec_index_cache(index), 0));
        change_randomly(index, &changed, MAX_IDS, 20, threads);
        require_contents(index, &changed);
    }
    hopvec_close(index);
    if (path) {
        require(count_files(".") == 1);
        require(rows->options.vector_type != HOPVEC_VECTOR_F32 ||
                file_contents(path, &rows->model, &rows->model));
        require(unlink(path) == 0);
    }
    return digest;
}

static void any_rows_give_one_ordinary_index_at_any_number_of_threads(void **state)
{
    (void)state;
    static const uint32_t dims[] = {1, 7, 130, 600, LARGE_DIM};
    for (uint64_t seed = 0; seed < scaled(40, 6); seed++) {
        uint64_t random = seed;
        sample rows;
        size_t count = seed < 3 ? seed : random_below(&random, scaled(2000, 500));
        uint32_t dim = dims[COUNT_OF(dims) - 1 - (seed + 2) % COUNT_OF(dims)];
        const char *path = random_below(&random, 4) ? PATH : NULL;
        describe_case("seed %u", (unsigned)seed);
        draw_sample(&rows, dim, count, 1 + random_below(&random, MAX_IDS),
                    seed % 4 == 1 ? 1 + seed * seed : INT32_MAX, &random);
        rows.options.metric = (hopvec_metric)(1 + random_below(&random, 3));
        rows.options.vector_type = (hopvec_vector_type)(seed % 2 ? 0 : random_below(&random, 3));
        rows.options.no_sketches = random_below(&random, 4) == 0;
        rows.options.seed = seed;
        if (!path)
            rows.options.cache_bytes = 64 << 20;
        uint64_t digest = digest_of_build(&rows, path, 1, SIZE_MAX);
        require(digest == digest_of_build(&rows, path, 2 + random_below(&random, 30),
                                          1 + random_below(&random, 9)));
        free_sample(&rows);
    }
}

/* ---- Costs ----------------------------------------------------------------------------------- */

static atomic_size_t bytes_written;

static ssize_t count_write(int fd, const void *data, size_t size, off_t offset)
{
    bytes_written += size;
    return pwrite(fd, data, size, offset);
}

static int skip_sync(int fd)
{
    (void)fd;
    return 0;
}

static void build_corpus(corpus *set, size_t budget)
{
    uint64_t *ids = all_ids(set);
    row_feed feed = {ids, set->rows, set->count, set->dim, SIZE_MAX, 0};
    hopvec_rows rows = rows_of(&feed);
    hopvec_close(set->index);
    unlink(PATH);
    set->options.cache_bytes = budget;
    set->options.allocator = &counting_allocator;
    take_peak_bytes();
    bytes_written = 0;
    require_ok(hopvec_build(PATH, &set->options, &rows, NULL, &set->index));
    memset(set->present, true, set->count);
    free(ids);
}

static void a_small_budget_costs_few_writes_and_little_recall(void **state)
{
    (void)state;
    static const hv_io counting_io = {pread, count_write, skip_sync, ftruncate, skip_sync};
    const size_t budget = (size_t)scaled(2, 1) << 20, each_vector = 80, fixed = 640 << 10;
    hopvec_search_options effort = {sizeof effort, .ef = 2 * K};
    corpus *set = corpus_make(scaled(12000, 1200), 256, HOPVEC_METRIC_L2, false);
    set->options.ef_construction = scaled(0, 16);
    hv_io_replace(&counting_io);
    build_corpus(set, 256 << 20);
    double ample = recall_at(set, K, &effort, NULL);
    require(bytes_written < 2 * file_size(PATH));
    build_corpus(set, budget);
    require(file_size(PATH) > 2 * budget && bytes_written < 4 * file_size(PATH));
    require(take_peak_bytes() < budget + each_vector * set->count + fixed);
    require_at_least(recall_at(set, K, &effort, NULL), ample - 0.015);
    corpus_free(set);
}

/* ---- Failures -------------------------------------------------------------------------------- */

static void require_nothing_left(const hopvec_index *index)
{
    require(!index && count_files(".") == 0 && allocated_bytes() == 0);
}

typedef struct watcher {
    unsigned calls, cancel_at;
    uint64_t done, total;
} watcher;

static bool watch(void *context, uint64_t done, uint64_t total)
{
    watcher *seen = context;
    require(total ? done <= total && (seen->total == 0 || seen->total == total) : seen->total == 0);
    require(done >= seen->done || total != seen->total);
    seen->done = done;
    seen->total = total;
    return ++seen->calls != seen->cancel_at;
}

static void a_cancelled_build_leaves_nothing(void **state)
{
    (void)state;
    sample rows;
    watcher whole = {0};
    hopvec_job job = {sizeof job, .progress = watch, .progress_context = &whole};
    draw_large_sample(&rows);
    rows.options.allocator = &counting_allocator;
    require_ok(build_sample(&rows, PATH, &job, NULL));
    require(whole.done == rows.feed.count && whole.total == whole.done && unlink(PATH) == 0);
    for (unsigned nth = whole.calls, step = scaled(3, 40);; nth -= step) {
        hopvec_index *index = NULL;
        job.progress_context = &(watcher){.cancel_at = nth};
        require_error(build_sample(&rows, PATH, &job, &index), HOPVEC_CANCELLED, "cancelled");
        require_nothing_left(index);
        if (nth <= step)
            break;
    }
    free_sample(&rows);
}

static void any_failure_leaves_nothing(void **state)
{
    (void)state;
    sample rows;
    uint64_t random = 1;
    draw_large_sample(&rows);
    rows.options.allocator = &counting_allocator;
    for (fault_kind kind = FAULT_ALLOCATE; kind <= FAULT_SYNC; kind++) {
        take_call_count(kind);
        require_ok(build_sample(&rows, PATH, NULL, NULL));
        unsigned calls = take_call_count(kind), failures = 0;
        require(unlink(PATH) == 0);
        for (unsigned trial = 0; trial < scaled(60, 4) && trial < calls; trial++) {
            hopvec_job job = {sizeof job, .threads = 1 + trial % 3};
            hopvec_index *index = NULL;
            unsigned nth = 1 + random_below(&random, calls);
            describe_case("%s %u of %u", fault_names[kind], nth, calls);
            fault_arm(kind, nth, trial % 2);
            hopvec_status status = build_sample(&rows, PATH, &job, &index);
            fault_disarm();
            failures += status != HOPVEC_OK;
            if (status == HOPVEC_OK) {
                require_contents(index, &rows.model);
                hopvec_close(index);
                require(unlink(PATH) == 0);
            } else {
                require(status == (kind == FAULT_ALLOCATE ? HOPVEC_NO_MEMORY : HOPVEC_IO));
                require_nothing_left(index);
            }
        }
        require(failures > 0);
    }
    free_sample(&rows);
}

static unsigned reads_until_garbled;

static ssize_t garble_one_read(int fd, void *buffer, size_t size, off_t offset)
{
    ssize_t got = pread(fd, buffer, size, offset);
    if (--reads_until_garbled == 0 && got > 0)
        ((uint8_t *)buffer)[got / 2] ^= 1;
    return got;
}

/* An add would mend a damaged record, and so lose its vector. */
static void what_is_read_back_wrong_fails_the_build(void **state)
{
    (void)state;
    static const hv_io garbling_io = {garble_one_read, pwrite, skip_sync, ftruncate, skip_sync};
    sample rows;
    uint64_t random = 1;
    draw_large_sample(&rows);
    hv_io_replace(&garbling_io);
    reads_until_garbled = 0;
    require_ok(build_sample(&rows, PATH, NULL, NULL));
    unsigned reads = 0 - reads_until_garbled;
    require(unlink(PATH) == 0);
    for (unsigned trial = 0; trial < scaled(40, 4); trial++) {
        reads_until_garbled = 1 + random_below(&random, reads);
        hopvec_status status = build_sample(&rows, PATH, NULL, NULL);
        require((status == HOPVEC_IO || status == HOPVEC_CORRUPT) && count_files(".") == 0);
    }
    free_sample(&rows);
}

static hopvec_status refuse_rows(void *status, size_t capacity, uint64_t *ids, float *vectors,
                                 size_t *count)
{
    (void)ids;
    (void)vectors;
    *count = capacity + 1;
    return *(hopvec_status *)status;
}

static void bad_arguments_and_rows_are_named(void **state)
{
    (void)state;
    sample rows;
    hopvec_index *index = NULL;
    hopvec_job job = {sizeof job, .threads = 8};
    hopvec_rows source = HOPVEC_ROWS_INIT;
    draw_sample(&rows, 4, 900, 0, INT32_MAX, &(uint64_t){1});
    const hopvec_options *options = &rows.options;
    require_error(hopvec_build(PATH, options, NULL, NULL, &index), HOPVEC_INVALID, "rows is NULL");
    require_error(hopvec_build(PATH, options, &source, NULL, &index), HOPVEC_INVALID,
                  "next is NULL");
    source = (hopvec_rows){sizeof source, &(hopvec_status){HOPVEC_OK}, refuse_rows};
    require_error(hopvec_build(PATH, options, &source, NULL, &index), HOPVEC_INVALID,
                  "had room for");
    source.context = &(hopvec_status){HOPVEC_BUSY};
    require_error(hopvec_build(PATH, options, &source, NULL, &index), HOPVEC_BUSY,
                  "rows could not be read");
    require_error(build_sample(&rows, NULL, NULL, NULL), HOPVEC_INVALID, "index is NULL");
    require_error(build_sample(&rows, NULL, NULL, &index), HOPVEC_FULL, "raise cache_bytes");
    rows.options.store = &(hopvec_store)HOPVEC_STORE_INIT;
    require_error(build_sample(&rows, NULL, NULL, &index), HOPVEC_UNSUPPORTED, "host's store");
    rows.options.store = NULL;
    rows.options.cache_bytes = 0;
    rows.vectors[4 * 600 + 1] = rows.vectors[4 * 700 + 2] = NAN;
    rows.ids[600] = 77777;
    for (int in_memory = 0; in_memory < 2; in_memory++)
        require_error(build_sample(&rows, in_memory ? NULL : PATH, &job, &index), HOPVEC_INVALID,
                      "row 600, id 77777: component 1 is NaN");
    require_nothing_left(index);
    write_file(PATH, "mine", 4);
    require_error(build_sample(&rows, PATH, NULL, &index), HOPVEC_EXISTS, PATH);
    require(rows.feed.given == 0 && file_size(PATH) == 4);
    free_sample(&rows);
}

/* The budget that it counted on is not there, and what it borrowed goes back. */
static void a_build_shares_its_cache(void **state)
{
    (void)state;
    sample rows;
    hopvec_cache_stats before = HOPVEC_CACHE_STATS_INIT, after = HOPVEC_CACHE_STATS_INIT;
    hopvec_index *ballast = create_ballast(NULL), *index = NULL;
    hopvec_job job = {sizeof job, .threads = 4};
    draw_sample(&rows, 16, 600, 0, INT32_MAX, &(uint64_t){1});
    rows.options.cache_bytes = 0;
    rows.options.cache = hopvec_index_cache(ballast);
    require_ok(hopvec_cache_get_stats(rows.options.cache, &before));
    require_ok(build_sample(&rows, PATH, &job, &index));
    require_contents(index, &rows.model);
    hopvec_close(index);
    require_ok(hopvec_cache_get_stats(rows.options.cache, &after));
    require(after.cache_used_bytes <= before.cache_used_bytes);
    hopvec_close(ballast);
    free_sample(&rows);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        scratch_test(any_rows_give_one_ordinary_index_at_any_number_of_threads),
        scratch_test(a_small_budget_costs_few_writes_and_little_recall),
        in_both_ways(a_cancelled_build_leaves_nothing),
        scratch_test(any_failure_leaves_nothing),
        scratch_test(what_is_read_back_wrong_fails_the_build),
        scratch_test(bad_arguments_and_rows_are_named),
        scratch_test(a_build_shares_its_cache),
    };
    return run_scratch_tests(tests, argc, argv);
}
