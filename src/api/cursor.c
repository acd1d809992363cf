/* Cursors, and the radius search, which drains one. */
#include "api/arguments.h"

#include <string.h>

#define RESULTS_PER_STEP 256

struct hopvec_cursor {
    hopvec_index *index;
    hv_workspace *work;
    hopvec_status status; /* Of its last step. */
};

static hopvec_status start(hopvec_cursor *cursor, const float *query,
                           const hopvec_search_options *options)
{
    hv_filter filter;
    HV_TRY(hv_workspace_take(&cursor->index->workspaces, HV_FOR_SEARCHING, &cursor->work));
    hv_workspace *work = cursor->work;
    HV_TRY(hv_filter_init(&filter, options, &work->allowed, &work->memory));
    hv_cursor_open(&work->cursor, query, options, filter);
    return HOPVEC_OK;
}

hopvec_status hopvec_cursor_open(hopvec_index *index, const float *query, size_t dim,
                                 const hopvec_search_options *given, hopvec_cursor **cursor)
{
    hopvec_search_options options;
    HV_REQUIRE(cursor);
    *cursor = NULL;
    HV_TRY(hv_read_search_options(given, &options));
    HV_TRY(hv_check_one_query(index, query, dim));
    hopvec_cursor *opened = hv_allocate_zeroed(&index->memory, 1, sizeof *opened);
    if (!opened)
        return HOPVEC_NO_MEMORY;
    opened->index = index;
    hopvec_status status = start(opened, query, &options);
    if (status == HOPVEC_OK)
        *cursor = opened;
    else
        hopvec_cursor_close(opened);
    return status;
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
    if (cursor->work)
        hv_count_search(&cursor->work->op);
    hv_workspace_return(&cursor->index->workspaces, cursor->work);
    hv_release(&cursor->index->memory, cursor);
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
    hv_memory *memory = &cursor->index->memory;
    HV_ARRAY(float) own = {0};
    hopvec_status status = HOPVEC_OK;
    for (size_t got = 1; got && own.count < k && status == HOPVEC_OK; own.count += got) {
        size_t wanted = hv_min(k - own.count, RESULTS_PER_STEP);
        status = HV_RESERVE(memory, &own, wanted);
        if (status == HOPVEC_OK)
            status =
                hopvec_cursor_next(cursor, wanted, ids + own.count, own.items + own.count, &got);
    }
    if (status == HOPVEC_OK && own.count) {
        sort_results(ids, own.items, own.count);
        if (distances)
            memcpy(distances, own.items, own.count * sizeof *distances);
        *found = own.count;
    }
    hv_release(memory, own.items);
    return status;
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
