/* Builds an index from a stream of vectors, whose rows' numbers are their ids, or reuses its file.
 */
#include "bench/shared/build.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "bench/shared/temporary.h"

#define LABEL_BYTES 160

/* The rows of one build. */
typedef struct source {
    bench *run;
    vector_reader *vectors;
    cost_meter meter;
    progress line;
    bool has_failed;
} source;

static const char *way_name(build_way way)
{
    return way == BUILD_BULK ? "bulk" : "adds";
}

build_plan bench_plan(const bench *self, const char *path)
{
    build_plan plan = {.path = path,
                       .options = bench_options(self),
                       .way = self->way,
                       .threads = index_settings_threads(&self->index)};
    if (self->build_cache_bytes)
        plan.options.cache_bytes = (size_t)self->build_cache_bytes;
    return plan;
}

bool bench_choose_path(bench *self, const char **path)
{
    *path = self->index_path;
    if (*path || !(self->index.cache_bytes || self->build_cache_bytes))
        return true;
    *path = temporary_path(self->folder, "hopvec", &self->error);
    return *path != NULL;
}

static hopvec_status next_rows(void *context, size_t capacity, uint64_t *ids, float *values,
                               size_t *count)
{
    source *self = context;
    vector_reader *vectors = self->vectors;
    cost_pause(&self->meter);
    self->has_failed =
        !reader_read(vectors, capacity, values, NULL, NULL, count, &self->run->error);
    for (size_t i = 0; i < *count; i++)
        ids[i] = vectors->rows_read - *count + i;
    progress_show(&self->line, reader_fraction(vectors), vectors->rows_read);
    cost_resume(&self->meter);
    return self->has_failed ? HOPVEC_IO : HOPVEC_OK;
}

static bool build_by_adds(source *self, const build_plan *plan, hopvec_index **index)
{
    data_error *error = &self->run->error;
    size_t dim = self->run->dim, capacity = batch_rows(dim), count = capacity;
    float *values = data_allocate(capacity, dim * sizeof(float), error);
    uint64_t *ids = data_allocate(capacity, sizeof(uint64_t), error);
    hopvec_job job = HOPVEC_JOB_INIT;
    job.threads = plan->threads;
    bool ok = values && ids && library_ok(hopvec_create(plan->path, &plan->options, index), error);
    while (ok && count == capacity)
        ok = next_rows(self, capacity, ids, values, &count) == HOPVEC_OK &&
             library_batch_ok(hopvec_add_batch(*index, ids, values, count, dim, &job, NULL),
                              self->vectors, NULL, count, error);
    free(values);
    free(ids);
    return ok && library_ok(hopvec_commit(*index, NULL, 0), error);
}

static bool show_building(void *context, uint64_t done, uint64_t total)
{
    source *self = context;
    if (total) {
        progress_enter_stage(&self->line, "Building");
        progress_show(&self->line, (double)done / (double)total, done);
    }
    return true;
}

static bool build_in_bulk(source *self, const build_plan *plan, hopvec_index **index)
{
    hopvec_rows rows = HOPVEC_ROWS_INIT;
    rows.context = self;
    rows.next = next_rows;
    hopvec_job job = HOPVEC_JOB_INIT;
    job.threads = plan->threads;
    job.progress = show_building;
    job.progress_context = self;
    hopvec_status status = hopvec_build(plan->path, &plan->options, &rows, &job, index);
    return !self->has_failed && library_build_ok(status, self->vectors, NULL, 0, &self->run->error);
}

bool bench_build_from(bench *self, vector_reader *vectors, const build_plan *plan,
                      built_index *built)
{
    bool is_bulk = plan->way == BUILD_BULK;
    *built = (built_index){0};
    bench_announce(self, "Building the index%s %s on %" PRIu32 " thread(s)",
                   plan->options.no_sketches ? " without sketches" : "",
                   is_bulk ? "in bulk" : "by adds", plan->threads);
    source rows = {.run = self,
                   .vectors = vectors,
                   .line = progress_start(is_bulk ? "Reading" : "Building", !self->quiet),
                   .meter = cost_start()};
    bool ok = (is_bulk ? build_in_bulk : build_by_adds)(&rows, plan, &built->index);
    built->cost = cost_stop(&rows.meter);
    progress_end(&rows.line);
    hopvec_stats stats;
    if (ok && bench_stats(self, built->index, &stats)) {
        built->written_over_file =
            plan->path ? built->cost.written_bytes / (double)stats.file_bytes : NAN;
        return true;
    }
    if (built->index)
        bench_discard(built->index, plan->path);
    built->index = NULL;
    return false;
}

void bench_discard(hopvec_index *index, const char *path)
{
    hopvec_close(index);
    if (path)
        (void)remove(path);
}

/* The commit's user data, by which a later run knows that the file is the one it would build. */
static size_t make_label(const bench *self, const hopvec_options *options, build_way way,
                         char *label)
{
    return (size_t)snprintf(label, LABEL_BYTES,
                            "hopvec-bench %016" PRIx64 " %d %d %d %" PRIu32 " %" PRIu64 " %" PRIu64
                            "%s",
                            self->base_hash, options->metric ? options->metric : HOPVEC_METRIC_L2,
                            options->vector_type, options->no_sketches, options->ef_construction,
                            options->seed, options->sketch_bits, way == BUILD_BULK ? " bulk" : "");
}

static bool was_built(const bench *self, hopvec_index *index, const hopvec_options *options,
                      build_way way)
{
    char label[LABEL_BYTES], stored[HOPVEC_MAX_USER_DATA];
    size_t size;
    return hopvec_user_data(index, stored, sizeof stored, &size) == HOPVEC_OK &&
           size == make_label(self, options, way, label) && memcmp(stored, label, size) == 0 &&
           hopvec_count(index) == self->count;
}

static bool reuse(bench *self, const build_plan *plan, built_index *built)
{
    hopvec_index *index = bench_open_warm(self, plan->path, &plan->options);
    if (!index)
        return false;
    if (was_built(self, index, &plan->options, plan->way)) {
        *built =
            (built_index){.index = index, .cost = {NAN, NAN, NAN, NAN}, .written_over_file = NAN};
        return true;
    }
    build_way other = plan->way == BUILD_BULK ? BUILD_ADDS : BUILD_BULK;
    bool is_other_way = was_built(self, index, &plan->options, other);
    hopvec_close(index);
    if (is_other_way)
        return data_fail(&self->error, "%s: was built the other way: give --build %s, or remove it",
                         plan->path, way_name(other));
    return data_fail(&self->error,
                     "%s: was not built by the driver from this data with these options",
                     plan->path);
}

static bool store_label(bench *self, const build_plan *plan, built_index *built)
{
    char label[LABEL_BYTES];
    size_t size = make_label(self, &plan->options, plan->way, label);
    if (library_ok(hopvec_commit(built->index, label, size), &self->error))
        return true;
    bench_discard(built->index, plan->path);
    built->index = NULL;
    return false;
}

bool bench_build(bench *self, const build_plan *plan, built_index *built)
{
    bool is_kept = plan->path && plan->path == self->index_path;
    *built = (built_index){0};
    if (is_kept && access(plan->path, F_OK) == 0)
        return reuse(self, plan, built);
    vector_reader *base = dataset_open(&self->set, PART_BASE, &self->error);
    bool ok = base && bench_build_from(self, base, plan, built);
    reader_close(base);
    return ok && (!is_kept || store_label(self, plan, built));
}

const char *bench_build_file(bench *self, const hopvec_options *options, hopvec_stats *stats)
{
    const char *path =
        self->index_path ? self->index_path : temporary_path(self->folder, "hopvec", &self->error);
    build_plan plan = bench_plan(self, path);
    plan.options = *options;
    plan.options.cache_bytes = (size_t)self->build_cache_bytes;
    built_index built = {0};
    bool ok = path && bench_build(self, &plan, &built) && bench_stats(self, built.index, stats);
    hopvec_close(built.index);
    return ok ? path : NULL;
}

hopvec_index *bench_open_warm(bench *self, const char *path, const hopvec_options *options)
{
    hopvec_index *index = NULL;
    if (library_ok(hopvec_open(path, options, &index), &self->error) &&
        library_ok(hopvec_warm(index, NULL), &self->error))
        return index;
    hopvec_close(index);
    return NULL;
}

bool bench_stats(bench *self, hopvec_index *index, hopvec_stats *stats)
{
    *stats = (hopvec_stats)HOPVEC_STATS_INIT;
    return library_ok(hopvec_get_stats(index, stats), &self->error);
}

size_t ample_cache_bytes(const hopvec_stats *stats)
{
    uint64_t bytes = stats->full_cache_bytes + stats->full_cache_bytes / 8;
    return (size_t)(bytes + 64 * stats->record_bytes + HOPVEC_MIN_CACHE_BYTES);
}

void bench_report_index(bench *self, const hopvec_stats *stats)
{
    report *out = &self->out;
    report_section(out, "index");
    report_text(out, "built_by", way_name(self->way));
    report_text(out, "metric", hopvec_metric_name(stats->metric));
    report_text(out, "vector_type", hopvec_vector_type_name(stats->vector_type));
    report_flag(out, "sketches", !stats->no_sketches);
    report_count(out, "sketch_bits", stats->sketch_bits);
    report_count(out, "ef_construction", stats->ef_construction);
    report_count(out, "record_bytes", stats->record_bytes);
    report_bytes(out, "full_cache_bytes", stats->full_cache_bytes);
    report_text(out, "kernel", stats->kernel);
    report_bytes(out, "page_bytes", stats->page_bytes);
}
