/* Loads the queries and the ground truth. The base is only ever streamed. */
#include "bench/shared/data.h"

#include <inttypes.h>
#include <string.h>

#include "datasets/hdf5_set.h"
#include "datasets/truth_file.h"

#define TRUTH_WIDTH 100
#define TRAFFIC_COUNT 10000

static bool read_queries(bench *self, const dataset *set, query_set *queries)
{
    vector_reader *reader = dataset_open(set, PART_QUERIES, &self->error);
    bool ok = reader && reader_read_all(reader, &queries->values, &queries->count, &self->error);
    if (ok && queries->count == 0)
        ok = data_fail(&self->error, "%s: has no vectors", reader->name);
    if (ok)
        self->dim = reader->dim;
    reader_close(reader);
    return ok;
}

bool bench_load_queries(bench *self)
{
    return read_queries(self, &self->set, &self->queries);
}

bool bench_load_traffic(bench *self)
{
    dataset set = self->set;
    if (set.name && !set.query_count)
        set.query_count = TRAFFIC_COUNT;
    return read_queries(self, &set, &self->traffic);
}

static bool read_base_through(bench *self)
{
    vector_reader *base = dataset_open(&self->set, PART_BASE, &self->error);
    if (!base)
        return false;
    bool ok = base->dim == self->dim ||
              data_fail(&self->error, "%s: has %zu dimensions, but the queries have %zu",
                        base->name, base->dim, self->dim);
    ok = ok && hash_reader(base, &self->base_hash, &self->error);
    self->count = base->rows_read;
    if (ok && self->count == 0)
        ok = data_fail(&self->error, "%s: has no vectors", base->name);
    if (ok && self->count < self->set.count)
        ok = data_fail(&self->error, "%s: has %" PRIu64 " vectors, but --count asks for %" PRIu64,
                       base->name, self->count, self->set.count);
    reader_close(base);
    return ok;
}

static bool take_hdf5_metric(bench *self, hdf5_set *file)
{
    const char *path = self->set.base_path;
    if (!hdf5_set_describe(path, file, &self->error))
        return false;
    self->set.metric = file->metric;
    if (file->metric || self->index.metric)
        return true;
    return file->distance[0]
               ? data_fail(&self->error, "%s: the distance \"%s\" is not known: give --metric",
                           path, file->distance)
               : data_fail(&self->error, "%s: has no \"distance\" attribute: give --metric", path);
}

/* Says why the neighbours in an HDF5 set do not hold for this run; NULL if they do. */
static const char *other_truth_source(const bench *self, const hdf5_set *file)
{
    if (self->truth_path)
        return self->truth_path;
    if (self->changes_vectors)
        return "computed: the workload changes the vectors";
    if (file->truth_width == 0)
        return "computed: the file has none";
    if (strcmp(self->set.base_path, self->set.query_path) != 0)
        return "computed: the file's is for other queries";
    if (!file->metric || strcmp(file->metric, self->index.metric) != 0)
        return "computed: the file's is for another distance";
    if (self->count < file->count)
        return "computed: the file's is for the whole base";
    if (file->truth_width < self->k && file->truth_width < self->count)
        return "computed: the file's has fewer than k neighbours";
    return NULL;
}

static bool take_hdf5_truth(bench *self, const hdf5_set *file)
{
    self->truth_source = other_truth_source(self, file);
    if (self->truth_source)
        return true;
    self->truth_source = "the file's";
    return truth_load_hdf5(self->set.base_path, self->queries.count, self->count, &self->truth,
                           &self->error);
}

bool bench_load_data(bench *self)
{
    bench_announce(self, "Reading %s", self->set.name ? self->set.name : self->set.base_path);
    hdf5_set file;
    bool is_hdf5 = dataset_is_hdf5(&self->set, self->set.base_path);
    if (is_hdf5 && !take_hdf5_metric(self, &file))
        return false;
    if (!self->index.metric)
        self->index.metric = dataset_metric(&self->set);
    if (!bench_load_queries(self) || !read_base_through(self) ||
        (is_hdf5 && !take_hdf5_truth(self, &file)))
        return false;
    if (!self->truth_path)
        return true;
    if (!truth_load(self->truth_path, self->queries.count, self->count, &self->truth, &self->error))
        return false;
    if (self->truth.width < self->k && self->truth.width < self->count)
        return data_fail(&self->error, "%s: has %zu neighbours a query, but k is %" PRIu64,
                         self->truth_path, self->truth.width, self->k);
    return true;
}

static void show_fraction(void *line, double fraction)
{
    progress_show(line, fraction, 0);
}

static truth_request make_request(const bench *self, progress *line)
{
    hopvec_metric metric = bench_options(self).metric;
    /* Wider than k, to see ties with the kth. */
    return (truth_request){.queries = self->queries.values,
                           .query_count = self->queries.count,
                           .width = self->k > TRUTH_WIDTH ? (size_t)self->k : TRUTH_WIDTH,
                           .metric = metric == HOPVEC_METRIC_COSINE ? TRUTH_COSINE
                                     : metric == HOPVEC_METRIC_IP   ? TRUTH_IP
                                                                    : TRUTH_L2,
                           .threads = processor_count(),
                           .progress = show_fraction,
                           .context = line};
}

bool bench_load_truth(bench *self)
{
    if (self->truth.ids)
        return true;
    bench_announce(self, "Finding the exact neighbours%s", truth_has_blas() ? " (OpenBLAS)" : "");
    progress line = progress_start("Ground truth", !self->quiet);
    truth_request request = make_request(self, &line);
    vector_reader *base = dataset_open(&self->set, PART_BASE, &self->error);
    bool ok = base && truth_compute_cached(base, self->base_hash, &request, self->folder,
                                           &self->truth, &self->error);
    progress_end(&line);
    reader_close(base);
    return ok;
}

bool bench_truth_of(bench *self, const float *vectors, size_t count, ground_truth *truth)
{
    progress line = progress_start("Ground truth", !self->quiet);
    truth_request request = make_request(self, &line);
    truth_free(truth);
    vector_reader *reader = reader_open_memory(vectors, count, self->dim, &self->error);
    bool ok = reader && truth_compute(reader, &request, truth, &self->error);
    progress_end(&line);
    reader_close(reader);
    return ok;
}

void bench_report_data(bench *self)
{
    report *out = &self->out;
    char checksum[17];
    (void)snprintf(checksum, sizeof checksum, "%016" PRIx64, self->base_hash);
    report_section(out, "data");
    report_text(out, "dataset", self->set.name ? self->set.name : self->set.base_path);
    report_count(out, "count", self->count);
    report_count(out, "dim", self->dim);
    report_count(out, "query_count", self->queries.count);
    report_count(out, "k", self->k);
    report_text(out, "checksum", checksum);
    if (self->truth_source)
        report_text(out, "truth", self->truth_source);
}
