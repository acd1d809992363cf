/* --scaling: threads on one handle against two processes that share nothing but the file. */
#include "bench/workloads/scaling.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "bench/shared/build.h"
#include "bench/shared/data.h"
#include "bench/shared/measure.h"

#define PROCESSES 2
#define MANY_THREADS 1000

/* A child that searches for --seconds whenever it is sent an ef, and answers with its speed. */
typedef struct searcher {
    pid_t id;
    int requests, answers;
} searcher;

static void serve(bench *self, const char *path, size_t number, int requests, int answers)
{
    hopvec_options options = bench_options(self);
    options.read_only = true;
    load work = {.index = bench_open_warm(self, path, &options),
                 .queries = &self->queries,
                 .position = self->queries.count * number / PROCESSES};
    timing result;
    bool ok = work.index != NULL;
    while (ok && read(requests, &work.ef, sizeof work.ef) == sizeof work.ef)
        ok = time_load(self, &work, self->seconds, &result) &&
             write(answers, &result.queries_per_second, sizeof(double)) == sizeof(double);
    if (!ok)
        (void)fprintf(stderr, "hopvec-bench: %s\n", self->error.message);
    _exit(ok ? EXIT_SUCCESS : EXIT_FAILURE);
}

static bool start_searcher(bench *self, const char *path, searcher *all, size_t number)
{
    int requests[2], answers[2];
    if (pipe(requests) != 0)
        return data_fail(&self->error, "cannot make a pipe: %s", strerror(errno));
    if (pipe(answers) != 0) {
        close(requests[0]);
        close(requests[1]);
        return data_fail(&self->error, "cannot make a pipe: %s", strerror(errno));
    }
    all[number] = (searcher){.id = fork(), .requests = requests[1], .answers = answers[0]};
    if (all[number].id == 0) {
        /* A child ends when the last writing end of its requests closes. */
        for (size_t i = 0; i <= number; i++)
            close(all[i].requests);
        serve(self, path, number, requests[0], answers[1]);
    }
    int cause = errno;
    close(requests[0]);
    close(answers[1]);
    return all[number].id > 0 ||
           data_fail(&self->error, "cannot start a process: %s", strerror(cause));
}

static void stop_searcher(const searcher *child)
{
    if (child->id == 0)
        return;
    close(child->requests);
    if (child->id > 0)
        waitpid(child->id, NULL, 0);
    close(child->answers);
}

static bool time_processes(bench *self, const searcher *children, uint32_t ef, double *total)
{
    /* A child that has failed must give a message, not a signal. */
    void (*previous)(int) = signal(SIGPIPE, SIG_IGN);
    bool ok = true;
    for (size_t i = 0; i < PROCESSES; i++)
        ok = ok && write(children[i].requests, &ef, sizeof ef) == sizeof ef;
    (void)signal(SIGPIPE, previous);
    *total = 0;
    for (size_t i = 0; ok && i < PROCESSES; i++) {
        double speed = 0;
        ok = read(children[i].answers, &speed, sizeof speed) == sizeof speed;
        *total += speed;
    }
    return ok || data_fail(&self->error, "a searching process failed");
}

static bool compare(bench *self, hopvec_index *index, const searcher *children)
{
    static const report_column columns[] = {{"threads", "threads", 0},
                                            {"queries_per_second", "queries/s", 0},
                                            {"spread_percent", "spread %", 1},
                                            {"cpu_over_elapsed", "CPU/elapsed", 2},
                                            {"over_two_processes", "x two processes", 2}};
    size_t threads[] = {1, PROCESSES, self->workers ? (size_t)self->workers : WRITE_UP_WORKERS,
                        MANY_THREADS};
    series speeds[COUNT_OF(threads)] = {0}, cpu[COUNT_OF(threads)] = {0}, apart = {0};
    load work = {.index = index, .queries = &self->queries};
    double recall, total;
    /* The first answer only shows that both children have loaded their caches. */
    if (!choose_ef(self, index, &self->truth, &work.ef, &recall) ||
        !time_processes(self, children, work.ef, &total))
        return false;
    for (size_t run = 0; run < self->repeat; run++) {
        if (!time_processes(self, children, work.ef, &total))
            return false;
        series_add(&apart, total);
        for (size_t i = 0; i < COUNT_OF(threads); i++) {
            timing result;
            work.workers = threads[i];
            if (!time_load(self, &work, self->seconds, &result))
                return false;
            series_add(&speeds[i], result.queries_per_second);
            series_add(&cpu[i], result.cpu_ratio);
        }
    }
    report *out = &self->out;
    report_section(out, "scaling");
    report_count(out, "ef", work.ef);
    report_number(out, "recall", recall, 4);
    report_number(out, "two_processes_per_second", series_median(&apart), 0);
    report_number(out, "spread_percent", series_spread(&apart), 1);
    report_table(out, "by_threads", NULL, 0, columns, COUNT_OF(columns));
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        report_row(out, NULL,
                   (double[]){(double)threads[i], series_median(&speeds[i]),
                              series_spread(&speeds[i]), series_median(&cpu[i]),
                              series_median(&speeds[i]) / series_median(&apart)});
    return true;
}

bool run_scaling(bench *self)
{
    hopvec_options options = bench_options(self);
    hopvec_stats stats;
    const char *path = bench_build_file(self, &options, &stats);
    bool ok = path && bench_load_truth(self);
    if (ok) {
        bench_report_index(self, &stats);
        bench_announce(self, "Searching");
    }
    /* Forked while no index is open, so the children share no records with anybody. */
    searcher children[PROCESSES] = {0};
    for (size_t i = 0; ok && i < PROCESSES; i++)
        ok = start_searcher(self, path, children, i);
    hopvec_index *index = ok ? bench_open_warm(self, path, &options) : NULL;
    ok = index && compare(self, index, children);
    hopvec_close(index);
    for (size_t i = 0; i < PROCESSES; i++)
        stop_searcher(&children[i]);
    return ok;
}
