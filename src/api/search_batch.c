/* Batches of top-k searches. A walk spends much of its time waiting for a record that it could not
 * foresee, so each thread runs two, which take turns. */
#include "api/team.h"
#include "graph/record/vector.h"

#include <string.h>

/* A thread takes rows in runs of at most this many, and stays inside the gate for each run. */
#define MAX_RUN 64
#define LANES 2 /* With more, their scratch crowds the first-level cache. */

typedef struct batch {
    const float *queries;
    size_t count;
    hopvec_search_options options;
    hv_filter filter;
    hv_results all; /* `capacity` is k. */
    size_t *found;
    size_t run;   /* The rows that a thread takes at a time. */
    size_t lanes; /* The searches that it runs at a time. */
    atomic_size_t taken;
} batch;

/* The place of one of a thread's searches. */
typedef struct lane {
    hv_workspace *work; /* NULL if the batch has no use for this lane. */
    size_t row;
    bool busy;
} lane;

static bool is_walking(const lane *self)
{
    return self->busy && self->work->top_k.walks && self->work->walk.state == HV_WALK_RUNNING;
}

static hopvec_status begin_row(batch *rows, lane *self, size_t row)
{
    hv_workspace *work = self->work;
    size_t k = rows->all.capacity, dim = work->op.graph->layout.dim;
    hv_results results = {rows->all.ids + row * k,
                          rows->all.distances ? rows->all.distances + row * k : NULL, k, 0};
    self->row = work->op.done = row;
    self->busy = true;
    return hv_top_k_begin(&work->top_k, rows->queries + row * dim, rows->options.ef,
                          rows->options.exact, rows->filter, results);
}

static hopvec_status finish_row(batch *rows, lane *self)
{
    self->busy = false;
    HV_TRY(hv_top_k_finish(&self->work->top_k));
    hv_count_search(&self->work->op);
    rows->found[self->row] = self->work->top_k.results.count;
    return HOPVEC_OK;
}

/* Inside the gate. */
static hopvec_status search_run(batch *rows, lane *lanes, size_t row, size_t end)
{
    for (;;) {
        hv_walk *running[LANES];
        size_t count = 0;
        for (lane *self = lanes; self < lanes + LANES && self->work; self++) {
            while (!is_walking(self) && (self->busy || row < end))
                HV_TRY(self->busy ? finish_row(rows, self) : begin_row(rows, self, row++));
            if (self->busy)
                running[count++] = &self->work->walk;
        }
        if (count == 0)
            return HOPVEC_OK;
        HV_TRY(hv_walk_run_together(running, count));
    }
}

static hopvec_status search_runs(hv_team *team, lane *lanes, const hv_progress *progress)
{
    batch *rows = team->task;
    for (size_t nth = 0; nth < rows->lanes; nth++) {
        lanes[nth].work->op.progress = progress;
        lanes[nth].work->op.total = rows->count;
    }
    while (!HV_LOAD_RELAXED(&team->failed)) {
        size_t row = HV_ADD_RELAXED(&rows->taken, rows->run);
        if (row >= rows->count)
            break;
        HV_TRY(hv_report_progress(progress, row, rows->count));
        HV_TRY(hv_enter(team->index));
        hopvec_status status = search_run(rows, lanes, row, hv_min(row + rows->run, rows->count));
        hv_leave(team->index);
        HV_TRY(status);
    }
    return HOPVEC_OK;
}

static hopvec_status search_rows(hv_team *team, hv_workspace *work, const hv_progress *progress)
{
    const batch *rows = team->task;
    hv_workspaces *workspaces = &team->index->workspaces;
    lane lanes[LANES] = {{.work = work}};
    hopvec_status status = HOPVEC_OK;
    for (size_t nth = 1; nth < rows->lanes && status == HOPVEC_OK; nth++)
        status = hv_workspace_take(workspaces, HV_FOR_SEARCHING, &lanes[nth].work);
    if (status == HOPVEC_OK)
        status = search_runs(team, lanes, progress);
    for (size_t nth = 1; nth < rows->lanes; nth++)
        hv_workspace_return(workspaces, lanes[nth].work);
    return status;
}

hopvec_status hopvec_search_batch(hopvec_index *index, const float *queries, size_t count,
                                  size_t dim, size_t k, const hopvec_search_options *options,
                                  const hopvec_job *given_job, uint64_t *ids, float *distances,
                                  size_t *found)
{
    batch rows = {
        .queries = queries, .count = count, .all = {ids, distances, k, 0}, .found = found};
    hv_set allowed = {0};
    hv_job job;
    HV_TRY(hv_read_job(index, given_job, &job));
    HV_TRY(hv_read_top_k_options(options, &rows.options));
    HV_TRY(hv_check_shape(index, count ? (const void *)queries : "", dim, "batch"));
    if (count == 0)
        return HOPVEC_OK;
    HV_REQUIRE(found);
    if (k > PTRDIFF_MAX / sizeof *ids / count)
        return HV_FAIL(HOPVEC_INVALID, "%zu x %zu results exceed the address space", count, k);
    HV_TRY(hv_check_rows(index, queries, count, hv_check_query));
    memset(found, 0, count * sizeof *found);
    if (k == 0)
        return HOPVEC_OK;
    HV_REQUIRE(ids);
    /* A search that may scan takes long, and gains nothing from company. */
    bool may_scan =
        rows.options.exact || rows.options.filter || rows.options.allow || rows.options.allow_set;
    rows.run = may_scan ? 1 : hv_max(1, hv_min(MAX_RUN, count / job.threads));
    rows.lanes = hv_min(rows.run, LANES);
    hopvec_status status = hv_filter_init(&rows.filter, &rows.options, &allowed, &index->memory);
    if (status == HOPVEC_OK)
        status = hv_run_team(index, HV_FOR_SEARCHING, &job, count, search_rows, &rows);
    hv_set_free(&allowed, &index->memory);
    if (status == HOPVEC_OK) /* Too late to cancel. */
        (void)hv_report_progress(&job.progress, count, count);
    return status;
}
