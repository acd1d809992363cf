/* How near a query comes to the least time in which this core could fetch the bytes it reads.
 * The probe knows its next address in advance and computes nothing, so no search can beat it,
 * except where the CPU's caches hold records that many queries share. */
#include "bench/workloads/memory_limit.h"

#include <math.h>
#include <string.h>

#include "bench/shared/build.h"
#include "bench/shared/measure.h"
#include "datasets/splitmix.h"
#include "os/pages.h"

#define MAX_PROBE_BYTES ((uint64_t)1 << 30)
#define LINE_BYTES 64
#define RECORDS_BETWEEN_CLOCKS 256

typedef struct probe {
    hv_mapping memory;
    size_t record_bytes, record_count;
    size_t read_bytes; /* Of each record. */
    uint64_t random;
} probe;

static const unsigned char *pick_record(probe *self)
{
    size_t number = (size_t)(splitmix_next(&self->random) % self->record_count);
    return (const unsigned char *)self->memory.start + number * self->record_bytes;
}

/* Bytes a second. One load a cache line fetches the line; some CPUs gain from a prefetch too. */
static double measure_bandwidth(probe *self, bool with_prefetch, double seconds)
{
    const unsigned char *next = pick_record(self);
    double began = clock_seconds(), elapsed, records = 0;
    do {
        for (size_t i = 0; i < RECORDS_BETWEEN_CLOCKS; i++) {
            const volatile unsigned char *record = next;
            next = pick_record(self);
            for (size_t at = 0; at < self->read_bytes; at += LINE_BYTES) {
                (void)record[at];
                if (with_prefetch)
                    __builtin_prefetch(next + at);
            }
        }
        records += RECORDS_BETWEEN_CLOCKS;
        elapsed = clock_seconds() - began;
    } while (elapsed < seconds);
    return records * (double)self->read_bytes / elapsed;
}

/* Memory of the index's size, on the same kind of pages. */
static bool probe_open(bench *self, const hopvec_stats *stats, double bytes_per_hop, probe *made)
{
    uint64_t wanted = stats->records * stats->record_bytes;
    size_t size = (size_t)(wanted < MAX_PROBE_BYTES ? wanted : MAX_PROBE_BYTES);
    size_t page = hv_large_page_bytes();
    *made = (probe){.record_bytes = (size_t)stats->record_bytes,
                    .record_count = size / (size_t)stats->record_bytes,
                    .read_bytes = (size_t)fmin(bytes_per_hop, (double)stats->record_bytes)};
    size = (size + page - 1) / page * page;
    if (!library_ok(hv_map_pages(size, bench_options(self).pages, &made->memory), &self->error))
        return false;
    memset(made->memory.start, 1, size);
    return true;
}

bool report_memory_limit(bench *self, hopvec_index *index, uint32_t ef)
{
    load work = {.index = index, .ef = ef, .queries = &self->queries};
    hopvec_stats before, after;
    double seconds;
    if (!bench_stats(self, index, &before) ||
        !time_queries(self, &work, self->queries.count, &seconds) ||
        !bench_stats(self, index, &after))
        return false;
    double bytes = (double)(after.bytes_read - before.bytes_read) / (double)self->queries.count;
    double hops = (double)(after.hops - before.hops) / (double)self->queries.count;
    probe memory;
    if (!probe_open(self, &after, bytes / fmax(hops, 1), &memory))
        return false;
    series speeds = {0}, plain = {0}, prefetched = {0};
    bool ok = true;
    for (size_t run = 0; ok && run < self->repeat; run++) {
        series_add(&plain, measure_bandwidth(&memory, false, self->seconds / 2));
        series_add(&prefetched, measure_bandwidth(&memory, true, self->seconds / 2));
        ok = sample_speed(self, &work, &speeds);
    }
    hv_unmap_pages(&memory.memory);
    if (!ok)
        return false;
    double bandwidth = fmax(series_median(&plain), series_median(&prefetched));
    report *out = &self->out;
    report_section(out, "memory_limit");
    report_number(out, "hops_per_query", hops, 1);
    report_number(out, "bytes_per_query", bytes, 0);
    report_number(out, "gigabytes_per_second", bandwidth / 1e9, 1);
    report_number(out, "limit_microseconds", 1e6 * bytes / bandwidth, 1);
    report_number(out, "query_microseconds", 1e6 / series_median(&speeds), 1);
    report_number(out, "share_of_limit", bytes / bandwidth * series_median(&speeds), 2);
    return true;
}
