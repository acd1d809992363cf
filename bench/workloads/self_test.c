/* --self-test: whether this build works on this machine, in a few seconds and with no files.
 * It checks ref768's bytes, each kernel against scalar and in a search, and the pages obtained. */
#include "bench/workloads/self_test.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "bench/shared/build.h"
#include "bench/shared/data.h"
#include "bench/shared/measure.h"
#include "bench/workloads/self_test_kernels.h"
#include "datasets/truth_file.h"
#include "os/pages.h"

#define COUNT 1000
#define INDEXED_COUNT 200 /* For each kernel. */
#define QUERY_COUNT 50
#define LEAST_RECALL 0.95
#define PROBED_BYTES ((size_t)8 << 20)
/* hash_reader() of the first COUNT vectors of ref768. */
#define REF768_CHECKSUM UINT64_C(0x363870bc023bacc1)

static bool measure_kernel(bench *self, const float *base, const char *kernel, double *recall)
{
    build_plan plan = bench_plan(self, NULL);
    plan.options = (hopvec_options)HOPVEC_OPTIONS_INIT;
    plan.options.dim = (uint32_t)self->dim;
    plan.options.kernel = kernel;
    built_index built = {0};
    vector_reader *reader = reader_open_memory(base, INDEXED_COUNT, self->dim, &self->error);
    bool ok = reader && bench_build_from(self, reader, &plan, &built) &&
              library_ok(hopvec_check(built.index, NULL), &self->error) &&
              measure_recall(self, built.index, 0, &self->truth, recall);
    hopvec_close(built.index);
    reader_close(reader);
    return ok && (*recall >= LEAST_RECALL ||
                  data_fail(&self->error, "the %s kernel reaches a recall of only %.3f", kernel,
                            *recall));
}

static bool test_kernels(bench *self, const float *base)
{
    static const report_column columns[] = {{"matches_scalar", "matches scalar", AS_YES_NO},
                                            {"recall", "recall", 3}};
    size_t count = 0;
    while (hv_kernels_at(count))
        count++;
    report_table(&self->out, "kernels", "kernel", 10, columns, COUNT_OF(columns));
    bool all_ok = true;
    for (size_t i = 0; i < count; i++) {
        const hv_kernels *tested = hv_kernels_at(i);
        double recall = 0;
        bool agrees = kernels_agree(tested, hv_kernels_at(count - 1), &self->error);
        all_ok &= agrees && measure_kernel(self, base, tested->name, &recall);
        report_row(&self->out, tested->name, (double[]){agrees, recall});
    }
    return all_ok;
}

/* Small pages are no failure, unless --pages require says so. */
static bool test_pages(bench *self)
{
    size_t large = hv_large_page_bytes();
    size_t size = (PROBED_BYTES + large - 1) / large * large;
    hv_mapping mapping;
    if (!library_ok(hv_map_pages(size, bench_options(self).pages, &mapping), &self->error))
        return false;
    memset(mapping.start, 1, size);
    size_t obtained = hv_obtained_page_bytes(&mapping, 1);
    hv_unmap_pages(&mapping);
    report_bytes(&self->out, "large_page_bytes", large);
    report_bytes(&self->out, "obtained_page_bytes", obtained);
    if (bench_options(self).pages != HOPVEC_PAGES_AUTO || obtained > hv_base_page_bytes())
        return true;
    if (hv_map_pages(size, HOPVEC_PAGES_REQUIRE, &mapping) == HOPVEC_OK)
        hv_unmap_pages(&mapping);
    else
        report_text(&self->out, "advice", hopvec_last_error());
    return true;
}

static bool test_data(bench *self, float **base)
{
    size_t count = 0;
    vector_reader *reader = dataset_open(&self->set, PART_BASE, &self->error);
    bool ok = reader && reader_read_all(reader, base, &count, &self->error) &&
              bench_load_queries(self) && bench_truth_of(self, *base, INDEXED_COUNT, &self->truth);
    reader_close(reader);
    if (!ok)
        return false;
    uint64_t checksum = hash_vectors(0, *base, count, self->dim);
    report_flag(&self->out, "ref768_matches", checksum == REF768_CHECKSUM);
    return checksum == REF768_CHECKSUM ||
           data_fail(&self->error,
                     "ref768's checksum is %016" PRIx64 ", not %016" PRIx64
                     ": was this built with fast or fused floating-point arithmetic?",
                     checksum, REF768_CHECKSUM);
}

bool run_self_test(bench *self)
{
    self->set = (dataset){.name = "ref768", .count = COUNT, .query_count = QUERY_COUNT};
    self->index = (index_settings){.pages = self->index.pages, .threads = self->index.threads};
    self->quiet = true;
    float *base = NULL;
    report_section(&self->out, "self_test");
    bool ok = test_data(self, &base);
    /* One failure must not hide the other findings. */
    ok &= self->truth.ids && test_kernels(self, base);
    ok &= test_pages(self);
    report_flag(&self->out, "ok", ok);
    free(base);
    return ok;
}
