/* --beside-writer: one searching thread alone, then beside a thread that replaces vectors as fast
 * as it can on the same handle, without commits and with them. */
#include "bench/workloads/beside_writer.h"

#include <stdatomic.h>

#include "bench/shared/data.h"
#include "bench/shared/measure.h"
#include "bench/shared/population.h"

#define WRITES_PER_COMMIT 100

enum {
    ALONE,
    WRITING,
    COMMITTING,
    COMPANIES
};

typedef struct writer {
    population *people;
    bool commits;
    atomic_bool must_stop;
    double writes_per_second;
    bool ok;
    data_error error;
} writer;

static void *write_until_stopped(void *argument)
{
    writer *self = argument;
    double began = clock_seconds();
    uint64_t writes = 0;
    do {
        self->ok = population_replace(self->people, &self->error);
        if (++writes % WRITES_PER_COMMIT == 0 && self->commits && self->ok)
            self->ok = library_ok(hopvec_commit(self->people->built.index, NULL, 0), &self->error);
    } while (self->ok && !atomic_load(&self->must_stop));
    self->writes_per_second = (double)writes / (clock_seconds() - began);
    return NULL;
}

typedef struct company {
    series speed, p99, writes;
} company;

static bool time_company(bench *self, population *people, load *work, int kind, company *figures)
{
    writer other = {.people = people, .commits = kind == COMMITTING, .ok = true};
    pthread_t thread;
    if (kind != ALONE && !start_thread(&thread, write_until_stopped, &other, &self->error))
        return false;
    timing result;
    bool ok = time_load(self, work, self->seconds, &result);
    atomic_store(&other.must_stop, true);
    if (kind != ALONE)
        pthread_join(thread, NULL);
    if (!other.ok)
        self->error = other.error;
    series_add(&figures->speed, result.queries_per_second);
    series_add(&figures->p99, result.p99_microseconds);
    series_add(&figures->writes, other.writes_per_second);
    /* The next run must not pay for this one's changes. */
    return ok && other.ok && library_ok(hopvec_commit(work->index, NULL, 0), &self->error);
}

static bool compare(bench *self, population *people)
{
    static const report_column columns[] = {{"queries_per_second", "queries/s", 0},
                                            {"spread_percent", "spread %", 1},
                                            {"p99_microseconds", "p99 us", 1},
                                            {"writes_per_second", "writes/s", 0},
                                            {"over_alone", "x alone", 2}};
    static const char *const names[] = {"none", "replacing", "committing"};
    company figures[COMPANIES] = {0};
    load work = {.index = people->built.index, .queries = &self->queries};
    double recall;
    bench_announce(self, "Searching");
    if (!bench_truth_of(self, people->rows, people->live, &self->truth) ||
        !choose_ef(self, work.index, &self->truth, &work.ef, &recall))
        return false;
    for (size_t run = 0; run < self->repeat * COMPANIES; run++)
        if (!time_company(self, people, &work, (int)(run % COMPANIES), &figures[run % COMPANIES]))
            return false;
    report *out = &self->out;
    report_section(out, "beside_writer");
    report_count(out, "ef", work.ef);
    report_number(out, "recall", recall, 4);
    report_table(out, "by_writer", "writer", 10, columns, COUNT_OF(columns));
    for (const company *at = figures; at < figures + COMPANIES; at++)
        report_row(out, names[at - figures],
                   (double[]){series_median(&at->speed), series_spread(&at->speed),
                              series_median(&at->p99), series_median(&at->writes),
                              series_median(&at->speed) / series_median(&figures[ALONE].speed)});
    return true;
}

bool run_beside_writer(bench *self)
{
    population people;
    bool ok = population_open(self, &people) && compare(self, &people);
    population_close(&people);
    return ok;
}
