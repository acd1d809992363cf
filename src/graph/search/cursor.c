/* As in Dijkstra's algorithm, a hit is *settled* once no candidate seems nearer. The cursor yields
 * its nearest hit when ef vectors are settled, which is when a top-k search with that ef would have
 * stopped. When the walk runs dry, or a scan becomes cheaper, one scan measures all that is left.
 */
#include "graph/search/cursor.h"

#include "graph/search/crowd.h"
#include "graph/search/moved.h"

#include <math.h>

void hv_cursor_open(hv_cursor *cursor, const float *query, const hopvec_search_options *options,
                    hv_filter filter)
{
    cursor->options = *options;
    cursor->options.ef = options->ef ? options->ef : HOPVEC_DEFAULT_EF;
    cursor->filter = filter;
    cursor->filter.for_cursor = true;
    cursor->state = HV_CURSOR_NEW;
    cursor->vectors_passed = 0;
    cursor->judged = false;
    cursor->last_distance = -INFINITY;
    hv_set_clear(&cursor->yielded);
    cursor->op->answers_query = true;
    hv_point_set_query(&cursor->query->point, query);
    hv_query_make_tables(cursor->query);
}

void hv_cursor_free(hv_cursor *cursor)
{
    hv_memory *memory = cursor->op->memory;
    hv_release(memory, cursor->hits.items);
    hv_release(memory, cursor->unsettled.items);
    hv_release(memory, cursor->settled.items);
    hv_release(memory, cursor->ids_of_hit.items);
    hv_shortlist_free(&cursor->first_hits, memory);
    hv_release(memory, cursor->sorted_first_hits.items);
    hv_set_free(&cursor->yielded, memory);
}

static hv_hit *hit_of(const hv_cursor *cursor, uint64_t key)
{
    return &cursor->hits.items[hv_key_value(key)];
}

/* Enters the hits from `first` on. Each unsettled one has room among the settled too. */
static hopvec_status enter_hits(hv_cursor *cursor, size_t first)
{
    hv_memory *memory = cursor->op->memory;
    hv_keys *heap = cursor->state == HV_CURSOR_SCANNED ? &cursor->settled : &cursor->unsettled;
    size_t count = cursor->hits.count - first;
    HV_TRY(HV_RESERVE(memory, &cursor->unsettled, count));
    HV_TRY(HV_RESERVE(memory, &cursor->settled, cursor->unsettled.count + count));
    for (size_t nth = first; nth < cursor->hits.count; nth++)
        hv_heap_push(heap, hv_key_of_hit(&cursor->hits, nth));
    return HOPVEC_OK;
}

/* ---- The walk's goal ------------------------------------------------------------------------- */

static hopvec_status collect(void *context, const hv_hit *hit, float *bound)
{
    (void)bound;
    hv_cursor *cursor = context;
    hv_ids *ids = &cursor->ids_of_hit;
    size_t first = cursor->hits.count;
    HV_TRY(hv_filter_ids(&cursor->filter, cursor->op, hit, SIZE_MAX, ids));
    HV_TRY(HV_RESERVE(cursor->op->memory, &cursor->hits, ids->count));
    for (size_t nth = 0; nth < ids->count; nth++)
        HV_APPEND(&cursor->hits, ((hv_hit){.id = ids->items[nth],
                                           .node = hit->node,
                                           .distance = hit->distance,
                                           .is_further = nth > 0}));
    return enter_hits(cursor, first);
}

static size_t vectors_wanted(const hv_cursor *cursor)
{
    return cursor->options.ef + cursor->vectors_passed / HV_VECTORS_PER_EXTRA_EF;
}

/* A cursor's stopping rule. It first settles the hits that it can. */
static bool has_enough(void *context, float nearest_candidate)
{
    hv_cursor *cursor = context;
    uint64_t limit = hv_key(nearest_candidate, UINT32_MAX);
    while (cursor->unsettled.count && cursor->unsettled.items[0] <= limit) {
        uint64_t key = hv_heap_pop(&cursor->unsettled);
        hv_heap_push(&cursor->settled, key);
        cursor->settled_vectors += !hit_of(cursor, key)->is_further;
    }
    return cursor->settled_vectors >= vectors_wanted(cursor);
}

/* ---- Finding the next hit -------------------------------------------------------------------- */

/* Also after a rollback or the like, which leaves only the ids yielded so far worth keeping. */
static hopvec_status begin_walk(hv_cursor *cursor, bool again)
{
    const hv_graph *graph = cursor->op->graph;
    cursor->state = HV_CURSOR_WALKING;
    cursor->reloads = hv_graph_reloads(graph);
    cursor->move_mark = hv_moves_mark(&graph->nodes.moves);
    cursor->hits.count = cursor->unsettled.count = cursor->settled.count = 0;
    cursor->settled_vectors = 0;
    hv_goal goal = {.wanted = vectors_wanted(cursor),
                    .endless = true,
                    .filter = &cursor->filter,
                    .context = cursor,
                    .collect = collect,
                    .has_enough = has_enough};
    return hv_walk_begin(cursor->walk, &goal, again);
}

static hopvec_status scan_the_rest(hv_cursor *cursor)
{
    hv_ranking rest = {cursor->hits, cursor->settled};
    cursor->op->counts.repeats[HV_REPEAT_SCAN] += cursor->walk->steps > 0;
    cursor->state = HV_CURSOR_SCANNED;
    cursor->unsettled.count = 0;
    cursor->move_mark = hv_moves_mark(&cursor->op->graph->nodes.moves);
    hopvec_status status =
        hv_scan_nearest(cursor->scan, &cursor->filter, SIZE_MAX, &cursor->yielded, &rest);
    cursor->hits = rest.hits;
    cursor->settled = rest.order; /* A sorted array is a heap. */
    return status;
}

static hopvec_status walk_to_pause(hv_cursor *cursor)
{
    hv_walk *walk = cursor->walk;
    walk->goal.wanted = vectors_wanted(cursor);
    HV_TRY(hv_walk_run(walk));
    while (walk->state == HV_WALK_MISLED) {
        HV_TRY(begin_walk(cursor, true));
        HV_TRY(hv_walk_run(walk));
    }
    return HOPVEC_OK;
}

/* At the first pause. As for a top-k search, a crowd raises ef. */
static hopvec_status walk_past_a_crowd(hv_cursor *cursor)
{
    hv_keys *first = &cursor->sorted_first_hits;
    bool crowd = false;
    cursor->judged = true;
    hv_shortlist_reset(&cursor->first_hits, HV_CROWD);
    for (size_t nth = 0; nth < cursor->hits.count; nth++)
        if (!cursor->hits.items[nth].is_further)
            HV_TRY(hv_shortlist_offer(&cursor->first_hits, cursor->op->memory,
                                      hv_key_of_hit(&cursor->hits, nth)));
    hv_shortlist_drain(&cursor->first_hits, first);
    if (first->count == HV_CROWD)
        HV_TRY(hv_is_crowd(cursor->op, &cursor->query->point, hit_of(cursor, first->items[0]),
                           hit_of(cursor, first->items[HV_CROWD - 1]), cursor->crowd_member,
                           &crowd));
    if (!crowd)
        return HOPVEC_OK;
    cursor->op->counts.repeats[HV_REPEAT_CROWD]++;
    cursor->options.ef *= HV_CROWDED_EF_FACTOR;
    return walk_to_pause(cursor);
}

static hopvec_status walk_on(hv_cursor *cursor)
{
    const hv_walk *walk = cursor->walk;
    if (cursor->options.exact)
        return scan_the_rest(cursor);
    HV_TRY(walk_to_pause(cursor));
    if (walk->state == HV_WALK_PAUSED && !cursor->judged)
        HV_TRY(walk_past_a_crowd(cursor));
    return walk->state == HV_WALK_PAUSED ? HOPVEC_OK : scan_the_rest(cursor);
}

/* The hit that an id had before it moved is skipped when its turn comes, so it needs a new one. A
 * cursor that was left waiting through more moves than the log holds misses the earlier ones. */
static hopvec_status enter_moved(hv_cursor *cursor)
{
    const hv_move_log *log = &cursor->op->graph->nodes.moves;
    size_t first = cursor->hits.count;
    uint64_t mark = cursor->move_mark;
    bool complete;
    if (!hv_moves_since(log, mark))
        return HOPVEC_OK;
    cursor->move_mark = hv_moves_mark(log);
    HV_TRY(hv_measure_moved(cursor->op, &cursor->query->point, &cursor->filter, mark, &cursor->hits,
                            &complete));
    return enter_hits(cursor, first);
}

/* The nearest hit may still be unsettled, if a nearer candidate has come up since others were. */
static const hv_hit *take_nearest(hv_cursor *cursor)
{
    bool settled =
        !cursor->unsettled.count || cursor->settled.items[0] < cursor->unsettled.items[0];
    const hv_hit *hit =
        hit_of(cursor, hv_heap_pop(settled ? &cursor->settled : &cursor->unsettled));
    cursor->settled_vectors -= settled && cursor->state == HV_CURSOR_WALKING && !hit->is_further;
    cursor->vectors_passed += !hit->is_further;
    return hit;
}

/* Yields the nearest hit, unless it is late, removed or a repeat; or ends the cursor. */
static void yield_nearest(hv_cursor *cursor, hv_results *results)
{
    hv_graph *graph = cursor->op->graph;
    const hv_hit *hit = take_nearest(cursor);
    float distance = graph->layout.rules.reported(hit->distance);
    bool late = distance < cursor->last_distance && !cursor->options.complete;
    if (cursor->options.has_radius && distance > cursor->options.radius) {
        cursor->state = HV_CURSOR_ENDED;
    } else if (!late && hv_nodes_find_owner(&graph->nodes, hit->id) == hit->node &&
               hv_set_add(&cursor->yielded, hit->id)) {
        cursor->last_distance = distance;
        hv_results_add(results, hit->id, distance);
    }
}

hopvec_status hv_cursor_next(hv_cursor *cursor, hv_results *results)
{
    if (cursor->state == HV_CURSOR_ENDED)
        return HOPVEC_OK;
    if (cursor->state == HV_CURSOR_NEW || cursor->reloads != hv_graph_reloads(cursor->op->graph))
        HV_TRY(begin_walk(cursor, false));
    while (results->count < results->capacity && cursor->state != HV_CURSOR_ENDED) {
        if (cursor->state == HV_CURSOR_WALKING)
            HV_TRY(walk_on(cursor));
        HV_TRY(enter_moved(cursor));
        HV_TRY(hv_set_reserve(&cursor->yielded, cursor->op->memory, 1));
        if (cursor->settled.count)
            yield_nearest(cursor, results);
        else
            cursor->state = HV_CURSOR_ENDED;
    }
    return HOPVEC_OK;
}
