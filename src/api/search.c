/* Searches, batches of them, and cursors. */
#include "api/arguments.h"
#include "api/team.h"
#include "graph/search/top_k.h"

#include <math.h>

static hopvec_status read_options(const hopvec_search_options *given,
                                  hopvec_search_options *options)
{
    HV_TRY(hv_read_struct(options, sizeof *options, given, "hopvec_search_options"));
    if (options->ef > HOPVEC_MAX_EF)
        return HV_FAIL(HOPVEC_INVALID, "ef is %u, but must be at most %u", options->ef,
                       HOPVEC_MAX_EF);
    if (options->allow_count && !options->allow)
        return HV_FAIL(HOPVEC_INVALID, "allow is NULL, but allow_count is %zu",
                       options->allow_count);
    if (options->has_radius && isnan(options->radius))
        return HV_FAIL(HOPVEC_INVALID, "the radius is NaN");
    return HOPVEC_OK;
}

static hopvec_status read_k_options(const hopvec_search_options *given,
                                    hopvec_search_options *options)
{
    HV_TRY(read_options(given, options));
    if (options->has_radius)
        return HV_FAIL(HOPVEC_INVALID, "has_radius is for cursors; or use hopvec_search_radius()");
    return HOPVEC_OK;
}

static hopvec_status check_query(const hopvec_index *index, const float *query, size_t dim)
{
    HV_TRY(hv_check_shape(index, query, dim, "query"));
    if (hv_check_query(&index->graph.layout, query) != HOPVEC_OK)
        return HV_FAIL(HOPVEC_INVALID, "query: %s", hopvec_last_error());
    return HOPVEC_OK;
}

static hopvec_status search(hopvec_index *index, hv_workspace *work, const float *query,
                            const hopvec_search_options *options, const hv_filter *filter,
                            hv_results *results)
{
    HV_TRY(hv_enter(index));
    hopvec_status status = hv_search(work, query, options->ef, options->exact, *filter, results);
    hv_gate_leave(&index->gate);
    hv_count_search(work);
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
    HV_TRY(check_query(index, query, dim));
    HV_TRY(hv_workspace_take(&index->graph, &work));
    hopvec_status status = hv_filter_init(&filter, &options, &work->allowed, work->memory);
    if (status == HOPVEC_OK)
        status = search(index, work, query, &options, &filter, &results);
    hv_workspace_return(work);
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
    work->progress = progress;
    work->total = rows->count;
    for (size_t row; !team->failed && (row = rows->taken++) < rows->count;) {
        HV_TRY(hv_report(progress, row, rows->count));
        work->done = row;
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
        status = hv_run_team(index, &job, count, search_rows, &rows);
    hv_release(&index->memory, allowed.buckets);
    if (status == HOPVEC_OK) /* Too late to cancel. */
        (void)hv_report(&job.progress, count, count);
    return status;
}

struct hopvec_cursor {
    hopvec_index *index;
    hv_stream stream;
    hopvec_status status;
};

hopvec_status hopvec_cursor_open(hopvec_index *index, const float *query, size_t dim,
                                 const hopvec_search_options *given, hopvec_cursor **cursor)
{
    hopvec_search_options options;
    HV_REQUIRE(cursor);
    *cursor = NULL;
    HV_TRY(read_options(given, &options));
    HV_TRY(check_query(index, query, dim));
    hopvec_cursor *opened = hv_allocate_zeroed(&index->memory, 1, sizeof *opened);
    if (!opened)
        return HOPVEC_NO_MEMORY;
    opened->index = index;
    hopvec_status status = hv_stream_open(&opened->stream, &index->graph, query, &options);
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
    cursor->status = hv_stream_next(&cursor->stream, &results);
    hv_gate_leave(&cursor->index->gate);
    *found = cursor->status == HOPVEC_OK ? results.count : 0;
    return cursor->status;
}

void hopvec_cursor_close(hopvec_cursor *cursor)
{
    if (!cursor)
        return;
    hv_stream_close(&cursor->stream);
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
    struct {
        float *items;
        size_t count, capacity;
    } own = {0};
    hopvec_status status = HOPVEC_OK;
    for (size_t got = 1; got && own.count < k && status == HOPVEC_OK; own.count += got) {
        size_t wanted = k - own.count < HV_CHUNK ? k - own.count : HV_CHUNK;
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
    HV_TRY(read_options(given, &options));
    options.struct_size = sizeof options;
    options.complete = options.has_radius = true;
    options.radius = radius;
    HV_TRY(hopvec_cursor_open(index, query, dim, &options, &cursor));
    hopvec_status status = drain(cursor, k, ids, distances, found);
    hopvec_cursor_close(cursor);
    return status;
}

hopvec_status hopvec_distance(hopvec_index *index, uint64_t id, const float *query, size_t dim,
                              float *distance)
{
    hv_workspace *work = NULL;
    uint32_t owner;
    hv_pin pin;
    HV_REQUIRE(distance);
    HV_TRY(check_query(index, query, dim));
    HV_TRY(hv_enter(index));
    hopvec_status status = hv_workspace_take(&index->graph, &work);
    if (status == HOPVEC_OK)
        status = hv_graph_pin_id(&index->graph, id, &owner, &pin);
    if (status == HOPVEC_OK) {
        hv_probe_set_query(&work->probe, query);
        hv_measure measure = hv_measure_exactly(&work->probe, hv_pinned(&pin), pin.record);
        *distance = hv_reported_distance(&index->graph.layout, measure.distance);
        hv_pool_unpin(&index->graph.pool, &pin);
    }
    hv_gate_leave(&index->gate);
    hv_workspace_return(work);
    return status;
}
