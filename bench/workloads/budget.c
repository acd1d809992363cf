/* What a --cache budget costs and saves: speed and results beside a full cache, the memory of a
 * process that only searches, and the speed when the file is not in the system's page cache. */
#include "bench/workloads/budget.h"

#include <fcntl.h>
#include <inttypes.h>
#include <math.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "bench/shared/build.h"
#include "bench/shared/machine.h"
#include "bench/shared/measure.h"
#include "bench/shared/temporary.h"
#include "bench/workloads/search_only.h"
#include "formats/writer.h"
#include "os/pages.h"

#define FIRST_COLD_QUERIES 100

extern char **environ;

static const char *save_queries(bench *self)
{
    const char *path = temporary_path(self->folder, "fbin", &self->error);
    data_writer *writer =
        path ? writer_open_vectors(path, FORMAT_FBIN, self->queries.count, self->dim, &self->error)
             : NULL;
    for (size_t i = 0; writer && i < self->queries.count; i++) {
        if (!writer_put_vector(writer, i, self->queries.values + i * self->dim, &self->error)) {
            writer_discard(writer);
            return NULL;
        }
    }
    return writer && writer_finish(writer, &self->error) ? path : NULL;
}

/* Runs a program and reads the start of its output. Returns whether it succeeded. */
static bool capture(char *const *arguments, char *output, size_t capacity)
{
    int ends[2];
    posix_spawn_file_actions_t actions;
    if (pipe(ends) != 0)
        return false;
    pid_t child = 0;
    int cause = posix_spawn_file_actions_init(&actions);
    if (cause == 0) {
        posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
        cause = posix_spawnp(&child, arguments[0], &actions, NULL, arguments, environ);
        posix_spawn_file_actions_destroy(&actions);
    }
    close(ends[1]);
    size_t length = 0;
    for (ssize_t got; (got = read(ends[0], output + length, capacity - 1 - length)) > 0;)
        length += (size_t)got;
    output[length] = '\0';
    close(ends[0]);
    int status = 1;
    return cause == 0 && waitpid(child, &status, 0) == child && status == 0;
}

/* A forked child would count this process's memory, so the driver is started afresh. */
static bool report_search_only(bench *self, const char *path, uint32_t ef)
{
    const char *queries = save_queries(self);
    if (!queries)
        return false;
    char cache[24], ef_text[24], k[24], seconds[32], output[512];
    (void)snprintf(cache, sizeof cache, "%" PRIu64, self->index.cache_bytes);
    (void)snprintf(ef_text, sizeof ef_text, "%" PRIu32, ef);
    (void)snprintf(k, sizeof k, "%" PRIu64, self->k);
    (void)snprintf(seconds, sizeof seconds, "%g", self->seconds);
    const char *pages = self->index.pages ? self->index.pages : "auto";
    /* clang-format off */
    const char *arguments[] = {
        self->program, "--search-only", "--json", "--index", path, "--queries", queries,
        "--cache", cache, "--ef", ef_text, "-k", k, "--seconds", seconds, "--pages", pages,
        self->index.kernel ? "--kernel" : NULL, self->index.kernel, NULL};
    /* clang-format on */
    const char *found = capture((char *const *)arguments, output, sizeof output)
                            ? strstr(output, SEARCH_ONLY_PEAK_KEY)
                            : NULL;
    if (!found)
        bench_announce(self, "Could not run %s again, so its memory is not known", self->program);
    report_number(&self->out, "search_only_resident_bytes",
                  found ? strtod(found + strlen(SEARCH_ONLY_PEAK_KEY "\":"), NULL) : NAN, AS_BYTES);
    return true;
}

static bool compare_handles(bench *self, load *small, load *full)
{
    series speeds = {0}, full_speeds = {0};
    uint64_t digest = 0, full_digest = 0;
    hopvec_stats before, after;
    size_t count = self->queries.count;
    bool ok = digest_results(self, small->index, small->ef, count, &digest) &&
              (!full->index || digest_results(self, full->index, full->ef, count, &full_digest)) &&
              bench_stats(self, small->index, &before);
    /* Go on where those queries end, rather than repeat them. */
    small->position = full->position = count;
    for (size_t run = 0; ok && run < self->repeat; run++)
        ok = sample_speed(self, small, &speeds) &&
             (!full->index || sample_speed(self, full, &full_speeds));
    if (!ok || !bench_stats(self, small->index, &after))
        return false;
    report *out = &self->out;
    report_section(out, "budget");
    report_bytes(out, "cache_bytes", after.cache_bytes);
    report_bytes(out, "overhead_bytes", after.overhead_bytes);
    report_bytes(out, "page_bytes", after.page_bytes);
    report_number(out, "hit_rate", hit_rate(&before, &after), 3);
    report_number(out, "queries_per_second", series_median(&speeds), 0);
    report_number(out, "spread_percent", series_spread(&speeds), 1);
    report_number(out, "cached_queries_per_second", series_median(&full_speeds), 0);
    report_number(out, "share_of_cached", series_median(&speeds) / series_median(&full_speeds), 2);
    report_number(out, "same_results", full->index ? (double)(digest == full_digest) : NAN,
                  AS_YES_NO);
    return !full->index || digest == full_digest ||
           data_fail(&self->error, "the results under the budget differ from a full cache's");
}

static bool report_beside_full_cache(bench *self, const char *path, uint32_t ef,
                                     const hopvec_stats *stats)
{
    hopvec_options options = bench_options(self);
    options.read_only = true;
    load small = {.ef = ef, .queries = &self->traffic}, full = small;
    small.index = bench_open_warm(self, path, &options);
    options.cache_bytes = ample_cache_bytes(stats);
    /* The file must stay in the page cache too. */
    bool fits = options.cache_bytes + stats->file_bytes < hv_available_memory() / 4 * 3;
    bool ok = small.index && (!fits || (full.index = bench_open_warm(self, path, &options))) &&
              compare_handles(self, &small, &full);
    hopvec_close(small.index);
    hopvec_close(full.index);
    return ok;
}

/* Closing any descriptor of a file drops the process's locks on it, so no handle may be open. */
static bool drop_from_page_cache(const char *path)
{
#if defined(POSIX_FADV_DONTNEED)
    int descriptor = open(path, O_RDONLY);
    if (descriptor < 0)
        return false;
    bool ok = posix_fadvise(descriptor, 0, 0, POSIX_FADV_DONTNEED) == 0;
    close(descriptor);
    return ok;
#else /* macOS. */
    (void)path;
    return false;
#endif
}

static bool report_cold(bench *self, const char *path, uint32_t ef)
{
    hopvec_options options = bench_options(self);
    options.read_only = true;
    load work = {.ef = ef, .queries = &self->queries};
    size_t count = self->queries.count;
    size_t first = count < FIRST_COLD_QUERIES ? count : FIRST_COLD_QUERIES;
    bool is_dropped = drop_from_page_cache(path);
    double disk_before = process_disk_bytes(), began = clock_seconds();
    bool ok = library_ok(hopvec_open(path, &options, &work.index), &self->error);
    double open_seconds = clock_seconds() - began, first_seconds = 0, rest_seconds = 0;
    ok = ok && time_queries(self, &work, first, &first_seconds) &&
         time_queries(self, &work, count - first, &rest_seconds);
    hopvec_close(work.index);
    if (!ok)
        return false;
    double disk_bytes = process_disk_bytes() - disk_before;
    report *out = &self->out;
    report_section(out, "cold_page_cache");
    report_number(out, "was_cold",
                  !is_dropped         ? 0
                  : isnan(disk_bytes) ? NAN
                                      : (double)(disk_bytes > 0),
                  AS_YES_NO);
    report_number(out, "disk_bytes", disk_bytes, AS_BYTES);
    report_number(out, "open_seconds", open_seconds, 4);
    report_number(out, "first_queries_per_second", (double)first / first_seconds, 0);
    report_number(out, "queries_per_second", (double)count / (first_seconds + rest_seconds), 0);
    return true;
}

bool report_budget(bench *self, const char *path, uint32_t ef, const hopvec_stats *stats)
{
    bench_announce(self, "Comparing with a full cache, and with a cold page cache");
    return report_beside_full_cache(self, path, ef, stats) && report_search_only(self, path, ef) &&
           report_cold(self, path, ef);
}
