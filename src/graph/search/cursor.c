/* A stream of neighbours: a walk with no bound, paused between calls.
 *
 * A hit is settled once no estimate in the frontier is nearer. The nearest hit is yielded when
 * `ef` are settled, which is when a search with that ef would have stopped. When the walk runs dry,
 * or a scan becomes cheaper, one scan measures all that is left. */
#include "base/error.h"
#include "graph/search/top_k.h"

#include <math.h>

/* A stream's hits have one id each, and `shared` marks all but the first of a vector's. */

hopvec_status hv_stream_open(hv_stream *stream, hv_graph *graph, const float *query,
                             const hopvec_search_options *options)
{
    HV_TRY(hv_workspace_take(graph, &stream->work));
    hv_workspace *work = stream->work;
    work->answers = true;
    stream->options = *options;
    stream->last_distance = -INFINITY;
    hv_set_clear(&work->seen);
    hv_probe_set_query(&work->probe, query);
    hv_probe_make_tables(&work->probe);
    return hv_filter_init(&stream->filter, options, &work->allowed, work->memory);
}

void hv_stream_close(hv_stream *stream)
{
    if (!stream->work)
        return;
    hv_release(stream->work->memory, stream->unsettled.items);
    hv_release(stream->work->memory, stream->settled.items);
    hv_count_search(stream->work);
    hv_workspace_return(stream->work);
}

static size_t effort_of(const hv_stream *stream)
{
    return stream->options.ef ? stream->options.ef : HOPVEC_DEFAULT_EF;
}

/* Also after a rollback or the like, which leaves only the ids yielded so far worth keeping. */
static hopvec_status start(hv_stream *stream)
{
    hv_workspace *work = stream->work;
    stream->started = true;
    stream->scanned = false;
    stream->reloads = work->graph->reloads;
    stream->mark = hv_mark_moves(work);
    stream->unsettled.count = stream->settled.count = work->hits.count = 0;
    stream->lookahead = stream->hops = 0;
    return hv_walk_begin(work, 0, effort_of(stream), HV_WALK_STREAM);
}

static hopvec_status scan_the_rest(hv_stream *stream)
{
    hv_workspace *work = stream->work;
    stream->unsettled.count = stream->settled.count = 0;
    stream->mark = hv_mark_moves(work);
    HV_TRY(hv_scan_nearest(&stream->filter, work, SIZE_MAX, &work->seen));
    hv_keys sorted = work->best; /* A sorted array is a heap. */
    work->best = stream->settled;
    stream->settled = sorted;
    stream->scanned = true;
    return HOPVEC_OK;
}

static hopvec_status take_step(hv_stream *stream)
{
    hv_workspace *work = stream->work;
    hv_hit hit;
    stream->hops++;
    HV_TRY(hv_walk_step(work, &hit));
    if (hit.node == HV_NONE)
        return HOPVEC_OK;
    HV_TRY(hv_filter_ids(&stream->filter, work, &hit, SIZE_MAX));
    HV_TRY(HV_RESERVE(work->memory, &work->hits, work->ids.count));
    HV_TRY(HV_RESERVE(work->memory, &stream->unsettled, work->ids.count));
    for (size_t nth = 0; nth < work->ids.count; nth++) {
        hit.id = work->ids.items[nth];
        hit.shared = nth > 0;
        hv_heap_push(&stream->unsettled, hv_key(hit.distance, (uint32_t)work->hits.count));
        work->hits.items[work->hits.count++] = hit;
    }
    return HOPVEC_OK;
}

/* The hit that an id had before it moved is skipped when its turn comes, so it needs a new one. A
 * stream that was left waiting through more moves than are remembered misses the earlier ones. */
static hopvec_status take_moved(hv_stream *stream)
{
    hv_workspace *work = stream->work;
    hv_keys *heap = stream->scanned ? &stream->settled : &stream->unsettled;
    size_t first = work->hits.count;
    uint64_t mark = stream->mark;
    bool complete;
    if (mark == work->graph->nodes.moves)
        return HOPVEC_OK;
    stream->mark = hv_mark_moves(work);
    HV_TRY(hv_measure_moved(&stream->filter, work, mark, &complete));
    HV_TRY(HV_RESERVE(work->memory, heap, work->hits.count - first));
    for (size_t nth = first; nth < work->hits.count; nth++)
        hv_heap_push(heap, hv_key(work->hits.items[nth].distance, (uint32_t)nth));
    return HOPVEC_OK;
}

static hopvec_status settle(hv_stream *stream)
{
    hv_workspace *work = stream->work;
    uint64_t frontier = hv_key(hv_frontier_top_distance(&work->frontier), UINT32_MAX);
    while (stream->unsettled.count && stream->unsettled.items[0] <= frontier) {
        HV_TRY(HV_RESERVE(work->memory, &stream->settled, 1));
        uint64_t key = hv_heap_pop(&stream->unsettled);
        hv_heap_push(&stream->settled, key);
        stream->lookahead += !work->hits.items[(uint32_t)key].shared;
    }
    return HOPVEC_OK;
}

static hopvec_status look_ahead(hv_stream *stream)
{
    hv_workspace *work = stream->work;
    /* Distances crowd together further out, so the same accuracy takes a longer look. */
    size_t wanted = effort_of(stream) + stream->vectors_passed / 2;
    while (!stream->scanned) {
        if (stream->options.exact || !hv_walk_has_next(work))
            return scan_the_rest(stream);
        HV_TRY(settle(stream));
        if (stream->lookahead >= wanted)
            break;
        if (hv_filter_prefers_scan(&stream->filter, work, wanted, stream->hops))
            return scan_the_rest(stream);
        HV_TRY(take_step(stream));
    }
    return HOPVEC_OK;
}

/* The nearest hit may still be unsettled, if a nearer estimate has come up since others were. */
static const hv_hit *take_nearest(hv_stream *stream)
{
    bool settled =
        !stream->unsettled.count || stream->settled.items[0] < stream->unsettled.items[0];
    uint64_t key = hv_heap_pop(settled ? &stream->settled : &stream->unsettled);
    const hv_hit *hit = &stream->work->hits.items[(uint32_t)key];
    stream->lookahead -= settled && !stream->scanned && !hit->shared;
    stream->vectors_passed += !hit->shared;
    return hit;
}

hopvec_status hv_stream_next(hv_stream *stream, hv_results *results)
{
    hv_workspace *work = stream->work;
    hv_graph *graph = work->graph;
    if (!stream->started || stream->reloads != graph->reloads)
        HV_TRY(start(stream));
    while (results->count < results->capacity && !stream->ended) {
        HV_TRY(look_ahead(stream));
        HV_TRY(take_moved(stream));
        HV_TRY(hv_set_reserve(&work->seen, work->memory, 1));
        stream->ended = !stream->settled.count;
        if (stream->ended)
            break;
        const hv_hit *hit = take_nearest(stream);
        float distance = hv_reported_distance(&graph->layout, hit->distance);
        stream->ended = stream->options.has_radius && distance > stream->options.radius;
        bool late = distance < stream->last_distance && !stream->options.complete;
        if (stream->ended || late || hv_nodes_find_owner(&graph->nodes, hit->id) != hit->node ||
            !hv_set_add(&work->seen, hit->id))
            continue;
        stream->last_distance = distance;
        hv_results_add(results, hit->id, distance);
    }
    return HOPVEC_OK;
}
