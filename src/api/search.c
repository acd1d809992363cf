/* Top-k searches, batches of them, and single distances. */
#include "api/team.h"
#include "graph/record/vector.h"

#include <string.h>

static hopvec_status read_k_options(const hopvec_search_options *given,
                                    hopvec_search_options *options)
{
    HV_TRY(hv_read_search_options(given, options));
    if (options->has_radius)
        return HV_FAIL(HOPVEC_INVALID, "has_radius is for cursors; or use hopvec_search_radius()");
    return HOPVEC_OK;
}

static hopvec_status search(hopvec_index *index, hv_workspace *work, const float *query,
                            const hopvec_search_options *options, const hv_filter *filter,
                            hv_results *results)
{
    HV_TRY(hv_enter(index));
    hopvec_status status =
        hv_search_top_k(&work->top_k, query, options->ef, options->exact, *filter, results);
    hv_leave(index);
    hv_count_search(&work->op);
    return status;
}

hopvec_status hopvec_search(hopvec_index *index, const float *query, size_t dim, size_t k,
                            const hopvec_search_options *given, uint64_t *ids, float *distances,
                            size_t *found)
{
    hopvec_search_options options;
    hv_results results = {ids, distances, k, 0};
    hv_workspace *work = NULL;
    hv_filter filter;
    HV_REQUIRE(found);
    *found = 0;
    if (k)
        HV_REQUIRE(ids);
    HV_TRY(read_k_options(given, &options));
    HV_TRY(hv_check_one_query(index, query, dim));
    HV_TRY(hv_workspace_take(&index->workspaces, HV_FOR_SEARCHING, &work));
    hopvec_status status = hv_filter_init(&filter, &options, &work->allowed, &work->memory);
    if (status == HOPVEC_OK)
        status = search(index, work, query, &options, &filter, &results);
    hv_workspace_return(&index->workspaces, work);
    *found = status == HOPVEC_OK ? results.count : 0;
    return status;
}

typedef struct batch {
    const float *queries;
    size_t count;
    hopvec_search_options options;
    hv_filter filter;
    hv_results all; /* `capacity` is k. */
    size_t *found;
    atomic_size_t taken;
} batch;

static hopvec_status search_rows(hv_team *team, hv_workspace *work, const hv_progress *progress)
{
    batch *rows = team->task;
    size_t k = rows->all.capacity, dim = team->index->graph.layout.dim;
    work->op.progress = progress;
    work->op.total = rows->count;
    for (size_t row; !team->failed && (row = rows->taken++) < rows->count;) {
        HV_TRY(hv_report_progress(progress, row, rows->count));
        work->op.done = row;
        hv_results results = {rows->all.ids + row * k,
                              rows->all.distances ? rows->all.distances + row * k : NULL, k, 0};
        HV_TRY(search(team->index, work, rows->queries + row * dim, &rows->options, &rows->filter,
                      &results));
        rows->found[row] = results.count;
    }
    return HOPVEC_OK;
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
    HV_TRY(read_k_options(options, &rows.options));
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
    hopvec_status status = hv_filter_init(&rows.filter, &rows.options, &allowed, &index->memory);
    if (status == HOPVEC_OK)
        status = hv_run_team(index, HV_FOR_SEARCHING, &job, count, search_rows, &rows);
    hv_set_free(&allowed, &index->memory);
    if (status == HOPVEC_OK) /* Too late to cancel. */
        (void)hv_report_progress(&job.progress, count, count);
    return status;
}

static hopvec_status measure_id(hv_workspace *work, uint64_t id, const float *query,
                                float *distance)
{
    hv_point *point = &work->query.point;
    hv_pin pin;
    HV_TRY(hv_pin_present_id(&work->op, id, &pin));
    hv_point_set_query(point, query);
    *distance =
        point->layout->rules.reported(hv_measure_exactly(point, hv_pinned(&pin), NULL).distance);
    hv_unpin(&work->op, &pin);
    return HOPVEC_OK;
}

hopvec_status hopvec_distance(hopvec_index *index, uint64_t id, const float *query, size_t dim,
                              float *distance)
{
    hv_workspace *work = NULL;
    HV_REQUIRE(distance);
    HV_TRY(hv_check_one_query(index, query, dim));
    HV_TRY(hv_enter(index));
    hopvec_status status = hv_workspace_take(&index->workspaces, HV_FOR_SEARCHING, &work);
    if (status == HOPVEC_OK)
        status = measure_id(work, id, query, distance);
    hv_leave(index);
    hv_workspace_return(&index->workspaces, work);
    return status;
}
