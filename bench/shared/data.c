/* Loads the queries and the ground truth. The base is only ever streamed. */
#include "bench/shared/data.h"

#include <inttypes.h>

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

bool bench_load_data(bench *self)
{
    bench_announce(self, "Reading %s", self->set.name ? self->set.name : self->set.base_path);
    if (!bench_load_queries(self) || !read_base_through(self))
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
}
