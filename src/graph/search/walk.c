/* The walk. A node may be freed or reused between being seen and being expanded; it is then
 * skipped, or measured as what it has become. */
#include "graph/search/walk.h"

#include "base/error.h"

#include <float.h>
#include <math.h>

#define MAX_FIRST_GUESS 4096 /* Of the nodes visited; the bloom filter grows from there. */

/* The bytes of its vector and of its codes to ask for at once, when a record was not foreseen.
 * Asking for all of it would stall the core until nearly all had come. */
#define VECTOR_HEAD 512
#define CODES_HEAD 256

static bool has_sketches(const hv_workspace *work)
{
    return work->graph->layout.bits != 0;
}

/* For a node whose distance is known, or needs no measuring. */
static void push_unmeasured(hv_workspace *work, float distance, uint32_t node)
{
    if (node == HV_NONE || hv_visited_has(&work->visited, node))
        return;
    if (!has_sketches(work))
        hv_visited_add(&work->visited, node);
    HV_PREFETCH(hv_pool_slot(&work->graph->pool, node));
    hv_frontier_push(&work->frontier, distance, node);
}

static hopvec_status make_room(hv_workspace *work)
{
    HV_TRY(hv_frontier_make_room(&work->frontier, work->memory, work->bound));
    return hv_visited_reserve(&work->visited, work->memory, has_sketches(work) ? 1 : HV_LINKS + 2);
}

hopvec_status hv_walk_begin(hv_workspace *work, unsigned level, size_t ef, hv_walk_kind kind)
{
    hv_graph *graph = work->graph;
    size_t expected = (ef + 24) * (has_sketches(work) ? 1 : 16);
    work->level = level;
    work->passed_count = 0;
    work->exact = kind == HV_WALK_STREAM;
    work->bound = INFINITY;
    hv_frontier_reset(&work->frontier, kind == HV_WALK_NARROW ? hv_narrow_width(ef) : 0);
    work->root_tried = level > 0;
    HV_TRY(hv_visited_reset(&work->visited, work->memory,
                            expected < MAX_FIRST_GUESS ? expected : MAX_FIRST_GUESS,
                            work->exact || graph->exact_visited));
    HV_TRY(make_room(work));
    push_unmeasured(work, 0, graph->entry);
    return HOPVEC_OK;
}

/* Drops nodes that were expanded through another link since they were pushed. */
static inline bool top_is_within_bound(hv_workspace *work)
{
    hv_frontier *frontier = &work->frontier;
    for (; !hv_frontier_is_empty(frontier); hv_frontier_pop(frontier)) {
        if (hv_frontier_top_distance(frontier) > work->bound)
            return false;
        if (!has_sketches(work) || !hv_visited_has(&work->visited, hv_frontier_top(frontier)))
            return true;
    }
    return false;
}

bool hv_walk_has_next(hv_workspace *work)
{
    if (top_is_within_bound(work))
        return true;
    /* A walk that runs dry too soon goes on from the root, which leads to everything. */
    uint32_t root = work->graph->root;
    if (work->root_tried || work->bound < INFINITY || root == HV_NONE ||
        hv_visited_has(&work->visited, root))
        return false;
    work->root_tried = true;
    push_unmeasured(work, -FLT_MAX, root);
    return true;
}

/* The record that will probably be expanded next, with its first lines on their way. */
static const void *look_ahead(hv_workspace *work)
{
    hv_graph *graph = work->graph;
    if (!top_is_within_bound(work))
        return NULL;
    uint32_t node = hv_frontier_top(&work->frontier);
    const void *ahead = hv_pool_peek(&graph->pool, node);
    HV_PREFETCH(hv_node_at(&graph->nodes, node));
    hv_prefetch_record(ahead, 0, graph->layout.codes);
    return ahead;
}

static void push_estimates(hv_workspace *work, const hv_record *record, hv_measure measure,
                           float bound, bool passing, const void *ahead)
{
    float estimates[HV_LINKS];
    uint32_t lanes = hv_estimate(&work->probe, record, measure, bound, ahead, estimates);
    HV_EACH_LANE (lane, lanes)
        HV_PREFETCH(hv_pool_slot(&work->graph->pool, record->links[lane]));
    if (!passing) /* On the way down few have been visited, and they are dropped later anyway. */
        HV_EACH_LANE (lane, lanes)
            lanes ^= (uint32_t)hv_visited_has(&work->visited, record->links[lane]) << lane;
    hv_frontier_push_lanes(&work->frontier, estimates, record->links, lanes);
}

/* The classic hop: measures each new neighbour, while the next ones are fetched. */
static hopvec_status push_measured(hv_workspace *work, const uint32_t *links, uint32_t lanes,
                                   float bound)
{
    hv_pool *pool = &work->graph->pool;
    const hv_layout *layout = &work->graph->layout;
    uint32_t nodes[HV_LINKS] = {0};
    const void *frames[HV_LINKS];
    size_t count = 0;
    HV_EACH_LANE (lane, lanes) {
        HV_PREFETCH(hv_pool_slot(pool, links[lane]));
        nodes[count] = links[lane];
        count += !hv_visited_has(&work->visited, links[lane]);
    }
    for (size_t nth = 0; nth < count; nth++) {
        hv_visited_add(&work->visited, nodes[nth]);
        frames[nth] = hv_pool_peek(pool, nodes[nth]);
        hv_prefetch_record(frames[nth], 0, 1);
        hv_prefetch_record(frames[nth], layout->vector, nth < 2 ? layout->walk_vector_bytes : 1);
    }
    for (size_t nth = 0; nth < count; nth++) {
        hv_pin pin;
        hopvec_status status = hv_work_pin(work, nodes[nth], HV_ACCESS_NORMAL, &pin);
        if (status == HOPVEC_NOT_FOUND)
            continue;
        HV_TRY(status);
        const void *ahead = nth + 2 < count && frames[nth + 2] ? frames[nth + 2] : pin.record;
        float distance = hv_measure_quickly(&work->probe, hv_pinned(&pin), ahead).distance;
        hv_pool_unpin(pool, &pin);
        if (!(distance > bound))
            hv_frontier_push(&work->frontier, distance, nodes[nth]);
    }
    work->bytes_read += count * (HV_LINE + layout->walk_vector_bytes);
    return HOPVEC_OK;
}

static void describe(hv_workspace *work, uint32_t node, hv_measure measure, hv_hit *hit)
{
    hv_node *entry = hv_node_at(&work->graph->nodes, node);
    if (hv_state(&work->graph->nodes, node) != HV_LIVE)
        return;
    hit->id = atomic_load_explicit(&entry->id, memory_order_relaxed);
    hit->shared = atomic_load_explicit(&entry->next, memory_order_relaxed) != HV_NONE;
    hit->node = node;
    hit->distance = measure.distance;
    hit->rounding = measure.rounding;
}

/* Takes the top node off the frontier, and starts to fetch its record unless that is under way. */
static uint32_t take_top(hv_workspace *work, bool *unforeseen)
{
    hv_graph *graph = work->graph;
    const hv_layout *layout = &graph->layout;
    uint32_t node = hv_frontier_top(&work->frontier);
    const void *frame = hv_pool_peek(&graph->pool, node);
    *unforeseen = frame != work->fetched && has_sketches(work);
    if (*unforeseen) {
        HV_PREFETCH(hv_node_at(&graph->nodes, node));
        hv_prefetch_record(frame, 0, 1);
        hv_prefetch_record(frame, layout->vector,
                           layout->walk_vector_bytes < VECTOR_HEAD ? layout->walk_vector_bytes
                                                                   : VECTOR_HEAD);
        hv_prefetch_record(frame, HV_LINE, layout->codes + CODES_HEAD);
    }
    hv_frontier_pop(&work->frontier);
    if (has_sketches(work))
        hv_visited_add(&work->visited, node);
    return node;
}

/* Measuring prefetches the vector of a record. This one's lies on `record`'s later codes. */
static const void *own_codes(const hv_layout *layout, const hv_record *record)
{
    /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
    return (const void *)((uintptr_t)record + layout->codes + CODES_HEAD - layout->vector);
}

static void descend(hv_workspace *work, unsigned level, const hv_record *record, float distance)
{
    if (level == work->level + 1 && work->passed_count < HV_MAX_PASSED)
        work->passed[work->passed_count++] = record->down;
    push_unmeasured(work, distance, record->down);
}

/* High above the level sought, a neighbour that is no nearer is not worth keeping. */
static float bound_for_neighbors(const hv_workspace *work, unsigned level, float distance)
{
    float bound = work->frontier.limit < work->bound ? work->frontier.limit : work->bound;
    float about_as_near = distance + fabsf(distance) / 16;
    return level > work->level + 1 && about_as_near < bound ? about_as_near : bound;
}

hopvec_status hv_walk_step(hv_workspace *work, hv_hit *hit)
{
    hv_graph *graph = work->graph;
    hit->node = HV_NONE;
    HV_TRY(make_room(work));
    bool unforeseen = false;
    uint32_t node = take_top(work, &unforeseen);
    const void *ahead = work->fetched = look_ahead(work);

    hv_pin pin;
    hopvec_status status = hv_work_pin(work, node, HV_ACCESS_NORMAL, &pin);
    if (status != HOPVEC_OK)
        return status == HOPVEC_NOT_FOUND ? HOPVEC_OK : status;
    const hv_record *record = hv_pinned(&pin);
    unsigned level =
        atomic_load_explicit(&hv_node_at(&graph->nodes, node)->level, memory_order_relaxed);
    if (level < work->level) {
        hv_pool_unpin(&graph->pool, &pin);
        return HOPVEC_OK;
    }
    work->hops++;
    work->bytes_read += graph->layout.vector + graph->layout.walk_vector_bytes;
    ahead = ahead && has_sketches(work) ? ahead : record;
    const void *next = unforeseen ? own_codes(&graph->layout, record) : ahead;
    hv_measure measure = work->exact ? hv_measure_exactly(&work->probe, record, next)
                                     : hv_measure_quickly(&work->probe, record, next);
    if (level == work->level)
        describe(work, node, measure, hit);
    else
        descend(work, level, record, measure.distance);

    float bound = bound_for_neighbors(work, level, measure.distance);
    if (has_sketches(work)) {
        push_estimates(work, record, measure, bound, level > work->level, ahead);
        hv_pool_unpin(&graph->pool, &pin);
        return HOPVEC_OK;
    }
    hv_record header = *record;
    hv_pool_unpin(&graph->pool, &pin);
    return push_measured(work, header.links, header.lanes, bound);
}
