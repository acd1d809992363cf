/* Cursors, and the radius search, which drains one. */
#include "api/arguments.h"

#include <string.h>

#define RESULTS_PER_STEP 256

hopvec_status hopvec_cursor_open(hopvec_index *index, const float *query, size_t dim,
                                 const hopvec_search_options *given, hopvec_cursor **cursor)
{
    hopvec_search_options options;
    hv_workspace *work = NULL;
    hv_filter filter;
    HV_REQUIRE(cursor);
    *cursor = NULL;
    HV_TRY(hv_read_search_options(given, &options));
    HV_TRY(hv_check_one_query(index, query, dim));
    HV_TRY(hv_workspace_take(&index->workspaces, HV_FOR_SEARCHING, &work));
    hopvec_status status = hv_filter_init(&filter, &options, &work->allowed, &work->memory);
    if (status != HOPVEC_OK) {
        hv_workspace_return(&index->workspaces, work);
        return status;
    }
    hv_cursor_open(&work->cursor, query, &options, filter);
    work->handle = (hopvec_cursor){.index = index, .work = work};
    *cursor = &work->handle;
    return HOPVEC_OK;
}

hopvec_status hopvec_cursor_next(hopvec_cursor *cursor, size_t capacity, uint64_t *ids,
                                 float *distances, size_t *found)
{
    hv_results results = {ids, distances, capacity, 0};
    HV_REQUIRE(found);
    *found = 0;
    HV_REQUIRE(cursor);
    if (capacity)
        HV_REQUIRE(ids);
    if (cursor->status != HOPVEC_OK)
        return HV_FAIL(cursor->status, "the cursor failed earlier: %s",
                       hopvec_status_name(cursor->status));
    HV_TRY(hv_enter(cursor->index));
    cursor->status = hv_cursor_next(&cursor->work->cursor, &results);
    hv_leave(cursor->index);
    *found = cursor->status == HOPVEC_OK ? results.count : 0;
    return cursor->status;
}

void hopvec_cursor_close(hopvec_cursor *cursor)
{
    if (!cursor)
        return;
    hv_count_search(&cursor->work->op);
    hv_workspace_return(&cursor->index->workspaces, cursor->work);
}

/* A complete cursor leaves only a few out of order, so insertion sort is the quick one. */
static void sort_results(uint64_t *ids, float *distances, size_t count)
{
    for (size_t nth = 1; nth < count; nth++) {
        uint64_t id = ids[nth];
        float distance = distances[nth];
        size_t at = nth;
        for (; at && distances[at - 1] > distance; at--) {
            ids[at] = ids[at - 1];
            distances[at] = distances[at - 1];
        }
        ids[at] = id;
        distances[at] = distance;
    }
}

/* The caller may have no room for distances, and a k far beyond what is found. */
static hopvec_status drain(hopvec_cursor *cursor, size_t k, uint64_t *ids, float *distances,
                           size_t *found)
{
    hv_workspace *work = cursor->work;
    size_t *count = &work->distances.count;
    *count = 0;
    for (size_t got = 1; got && *count < k; *count += got) {
        size_t wanted = hv_min(k - *count, RESULTS_PER_STEP);
        HV_TRY(HV_RESERVE(&work->memory, &work->distances, wanted));
        HV_TRY(
            hopvec_cursor_next(cursor, wanted, ids + *count, work->distances.items + *count, &got));
    }
    sort_results(ids, work->distances.items, *count);
    if (distances && *count)
        memcpy(distances, work->distances.items, *count * sizeof *distances);
    *found = *count;
    return HOPVEC_OK;
}

hopvec_status hopvec_search_radius(hopvec_index *index, const float *query, size_t dim,
                                   float radius, size_t k, const hopvec_search_options *given,
                                   uint64_t *ids, float *distances, size_t *found)
{
    hopvec_search_options options;
    hopvec_cursor *cursor = NULL;
    HV_REQUIRE(found);
    *found = 0;
    if (k)
        HV_REQUIRE(ids);
    HV_TRY(hv_read_search_options(given, &options));
    options.struct_size = sizeof options;
    options.complete = options.has_radius = true;
    options.radius = radius;
    HV_TRY(hopvec_cursor_open(index, query, dim, &options, &cursor));
    hopvec_status status = drain(cursor, k, ids, distances, found);
    hopvec_cursor_close(cursor);
    return status;
}
