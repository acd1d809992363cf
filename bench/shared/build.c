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

/* The commit's user data, by which a later run knows that the file is the one it would build. */
static size_t make_label(const bench *self, const hopvec_options *options, char *label)
{
    return (size_t)snprintf(
        label, LABEL_BYTES, "hopvec-bench %016" PRIx64 " %d %d %d %" PRIu32 " %" PRIu64 " %" PRIu64,
        self->base_hash, options->metric ? options->metric : HOPVEC_METRIC_L2, options->vector_type,
        options->no_sketches, options->ef_construction, options->seed, options->sketch_bits);
}

static bool add_all(bench *self, vector_reader *vectors, built_index *built)
{
    size_t capacity = batch_rows(self->dim), count = capacity;
    float *values = data_allocate(capacity, self->dim * sizeof(float), &self->error);
    uint64_t *ids = data_allocate(capacity, sizeof(uint64_t), &self->error);
    hopvec_job job = HOPVEC_JOB_INIT;
    job.threads = index_settings_threads(&self->index);
    progress line = progress_start("Building", !self->quiet);
    bool ok = values && ids;
    while (ok && count == capacity &&
           (ok = reader_read(vectors, capacity, values, NULL, NULL, &count, &self->error))) {
        for (size_t i = 0; i < count; i++)
            ids[i] = vectors->rows_read - count + i;
        double began = clock_seconds();
        hopvec_status status =
            hopvec_add_batch(built->index, ids, values, count, self->dim, &job, NULL);
        built->seconds += clock_seconds() - began;
        ok = library_batch_ok(status, vectors, NULL, count, &self->error);
        progress_show(&line, reader_fraction(vectors), vectors->rows_read);
    }
    progress_end(&line);
    free(values);
    free(ids);
    return ok;
}

static bool build_labelled(bench *self, vector_reader *vectors, const char *path,
                           const hopvec_options *options, const char *label, built_index *built)
{
    *built = (built_index){0};
    bench_announce(self, "Building the index%s on %" PRIu32 " thread(s)",
                   options->no_sketches ? " without sketches" : "",
                   index_settings_threads(&self->index));
    bool ok = library_ok(hopvec_create(path, options, &built->index), &self->error) &&
              add_all(self, vectors, built);
    double began = clock_seconds();
    ok = ok && library_ok(hopvec_commit(built->index, label, strlen(label)), &self->error);
    built->seconds += clock_seconds() - began;
    if (!ok && built->index) {
        hopvec_close(built->index);
        built->index = NULL;
        if (path)
            (void)remove(path);
    }
    return ok;
}

bool bench_build_from(bench *self, vector_reader *vectors, const char *path,
                      const hopvec_options *options, built_index *built)
{
    return build_labelled(self, vectors, path, options, "", built);
}

static bool reuse(bench *self, const char *path, const hopvec_options *options, const char *label,
                  built_index *built)
{
    *built = (built_index){.index = bench_open_warm(self, path, options), .seconds = NAN};
    char stored[HOPVEC_MAX_USER_DATA];
    size_t size;
    if (!built->index)
        return false;
    if (hopvec_user_data(built->index, stored, sizeof stored, &size) == HOPVEC_OK &&
        size == strlen(label) && memcmp(stored, label, size) == 0 &&
        hopvec_count(built->index) == self->count)
        return true;
    hopvec_close(built->index);
    built->index = NULL;
    return data_fail(&self->error,
                     "%s: was not built by the driver from this data with these options", path);
}

bool bench_build(bench *self, const char *path, const hopvec_options *options, built_index *built)
{
    char label[LABEL_BYTES];
    make_label(self, options, label);
    if (path && access(path, F_OK) == 0)
        return reuse(self, path, options, label, built);
    *built = (built_index){0};
    vector_reader *base = dataset_open(&self->set, PART_BASE, &self->error);
    bool ok = base && build_labelled(self, base, path, options, label, built);
    reader_close(base);
    return ok;
}

const char *bench_build_file(bench *self, const hopvec_options *options, hopvec_stats *stats)
{
    const char *path =
        self->index_path ? self->index_path : temporary_path(self->folder, "hopvec", &self->error);
    hopvec_options building = *options;
    building.cache_bytes = (size_t)self->build_cache_bytes;
    built_index built = {0};
    bool ok =
        path && bench_build(self, path, &building, &built) && bench_stats(self, built.index, stats);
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
