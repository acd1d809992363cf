/* --search-only: a process that does nothing but open an index and search it, so that its peak
 * memory is that of searching. */
#include "bench/workloads/search_only.h"

#include "bench/shared/build.h"
#include "bench/shared/data.h"
#include "bench/shared/machine.h"
#include "bench/shared/measure.h"

bool run_search_only(bench *self)
{
    hopvec_options options = index_settings_options(&self->index);
    options.read_only = true;
    if (!bench_load_queries(self))
        return false;
    load work = {.index = bench_open_warm(self, self->index_path, &options),
                 .ef = self->ef_values[0],
                 .workers = (size_t)self->workers,
                 .queries = &self->queries};
    double seconds;
    series speeds = {0};
    bool ok = work.index && time_queries(self, &work, self->queries.count, &seconds) &&
              sample_speed(self, &work, &speeds);
    if (ok) {
        report_section(&self->out, "search_only");
        report_number(&self->out, "queries_per_second", series_median(&speeds), 0);
        report_number(&self->out, SEARCH_ONLY_PEAK_KEY, process_peak_resident_bytes(), AS_BYTES);
    }
    hopvec_close(work.index);
    return ok;
}
