/* Top-k searches, and single distances. */
#include "api/arguments.h"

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
    HV_TRY(hv_read_top_k_options(given, &options));
    HV_TRY(hv_check_one_query(index, query, dim));
    HV_TRY(hv_workspace_take(&index->workspaces, HV_FOR_SEARCHING, &work));
    hopvec_status status = hv_filter_init(&filter, &options, &work->allowed, &work->memory);
    if (status == HOPVEC_OK)
        status = search(index, work, query, &options, &filter, &results);
    hv_workspace_return(&index->workspaces, work);
    *found = status == HOPVEC_OK ? results.count : 0;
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
