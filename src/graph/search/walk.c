/* The walk is SEARCH-LAYER (Algorithm 2) of Malkov and Yashunin, "Efficient and robust approximate
 * nearest neighbor search using Hierarchical Navigable Small World graphs" (arXiv 1603.09320),
 * with the descent of their K-NN-SEARCH (Algorithm 5) folded in.
 *
 *   The paper, once for each level            hv_walk_run(), once for all levels
 *
 *   C, W, v = the entry point                 frontier = the entry; bound = infinity
 *   while C is not empty                      while a candidate is within the bound
 *     c = the nearest in C                      c = the nearest candidate
 *     stop if c is beyond all of W              measure c, and mark it visited
 *     for each neighbour e of c not in v        if c is above the target level, push c.down
 *       add e to v, and measure it              estimate all its neighbours from its sketches,
 *       if e is nearer than W's farthest          and push those within the bound
 *         add e to C and W; trim W to ef        if c is on the target level, the goal collects it
 *                                                 (W), and lowers the bound to W's farthest
 *
 * So a hop reads one record, and a node is measured only when its estimate has made it the nearest
 * candidate. Going down is a link like any other, so a descent that ends in the wrong cluster can
 * still turn back. Without sketches a hop measures the neighbours and marks them, as the paper
 * does.
 *
 * A node may be freed or reused between being seen and being expanded. It is then skipped, or
 * measured as what it has become. */
#include "graph/search/walk.h"

#include <float.h>
#include <math.h>

static bool has_candidate(hv_walk *walk);
static hopvec_status expand_nearest(hv_walk *walk, hv_hit *hit);

hopvec_status hv_walk_run(hv_walk *walk, const hv_goal *goal, hv_walk_end *end)
{
    hv_operation *op = walk->op;
    for (*end = HV_WALK_FINISHED; has_candidate(walk); walk->steps++) {
        if (goal->has_enough &&
            goal->has_enough(goal->context, hv_frontier_top_distance(&walk->frontier))) {
            *end = HV_WALK_PAUSED;
            break;
        }
        if (goal->filter &&
            hv_filter_prefers_scan(goal->filter, op->graph, goal->wanted, walk->steps)) {
            *end = HV_WALK_GAVE_UP;
            break;
        }
        hv_hit hit = {.node = HV_NONE};
        HV_TRY(hv_tick(op));
        HV_TRY(expand_nearest(walk, &hit));
        if (hit.node != HV_NONE)
            HV_TRY(goal->collect(goal->context, &hit, &walk->bound));
    }
    return HOPVEC_OK;
}

/* ---- The frontier ---------------------------------------------------------------------------- */

static bool has_sketches(const hv_walk *walk)
{
    return walk->op->graph->layout.bits != 0;
}

/* For one hop. Without sketches it may visit every neighbour, the node below and the root. */
static hopvec_status make_room(hv_walk *walk)
{
    hv_memory *memory = walk->op->memory;
    HV_TRY(hv_frontier_make_room(&walk->frontier, memory, walk->bound));
    return hv_visited_reserve(&walk->visited, memory, has_sketches(walk) ? 1 : HV_LINKS + 2);
}

/* For a node whose distance is known, or does not matter. */
static void push_one(hv_walk *walk, float distance, uint32_t node)
{
    if (node == HV_NONE || hv_visited_has(&walk->visited, node))
        return;
    if (!has_sketches(walk))
        hv_visited_add(&walk->visited, node);
    HV_PREFETCH(hv_slot_of(&walk->op->graph->pool, node));
    hv_frontier_push(&walk->frontier, distance, node);
}

/* Marks the hidden vector's nodes as visited, on every level. */
static hopvec_status hide(hv_walk *walk)
{
    hv_operation *op = walk->op;
    uint32_t node = op->hidden;
    for (unsigned level = 0; level <= HV_MAX_LEVEL && node != HV_NONE; level++) {
        hv_pin pin;
        HV_TRY(hv_visited_reserve(&walk->visited, op->memory, 1));
        HV_TRY(hv_pin_if_present(op, node, HV_ACCESS_NORMAL, &pin));
        if (!hv_pinned(&pin))
            break;
        hv_visited_add(&walk->visited, node);
        node = hv_pinned(&pin)->up;
        hv_unpin(op, &pin);
    }
    return HOPVEC_OK;
}

hopvec_status hv_walk_begin(hv_walk *walk, unsigned level, size_t ef, hv_walk_kind kind)
{
    const hv_graph *graph = walk->op->graph;
    size_t visits = (ef + HV_EXPECTED_EXTRA_HOPS) *
                    (has_sketches(walk) ? 1 : HV_EXPECTED_VISITS_PER_CLASSIC_HOP);
    walk->level = level;
    walk->exact = kind == HV_WALK_ENDLESS;
    walk->bound = INFINITY;
    walk->steps = walk->passed_count = 0;
    walk->root_tried = level > 0; /* The tree is on level 0. */
    hv_frontier_reset(&walk->frontier, kind == HV_WALK_NARROW ? hv_narrow_width(ef) : 0);
    HV_TRY(hv_visited_reset(&walk->visited, walk->op->memory,
                            hv_min(visits, HV_MAX_EXPECTED_VISITS),
                            kind == HV_WALK_ENDLESS || graph->exact_visited));
    HV_TRY(hide(walk));
    HV_TRY(make_room(walk));
    push_one(walk, 0, graph->entry);
    return HOPVEC_OK;
}

void hv_walk_free(hv_walk *walk)
{
    hv_frontier_free(&walk->frontier, walk->op->memory);
    hv_visited_free(&walk->visited, walk->op->memory);
}

/* First drops nodes that were expanded through another link since they were pushed. */
static inline bool top_is_within_bound(hv_walk *walk)
{
    hv_frontier *frontier = &walk->frontier;
    for (; !hv_frontier_is_empty(frontier); hv_frontier_pop(frontier)) {
        if (hv_frontier_top_distance(frontier) > walk->bound)
            return false;
        if (!has_sketches(walk) || !hv_visited_has(&walk->visited, hv_frontier_top(frontier)))
            return true;
    }
    return false;
}

/* A walk that runs dry before it has a bound goes on from the root, which leads to everything. */
static bool has_candidate(hv_walk *walk)
{
    if (top_is_within_bound(walk))
        return true;
    uint32_t root = walk->op->graph->root;
    if (walk->root_tried || walk->bound < INFINITY || root == HV_NONE ||
        hv_visited_has(&walk->visited, root))
        return false;
    walk->root_tried = true;
    push_one(walk, -FLT_MAX, root);
    return true;
}

/* ---- Prefetching, which changes no result ---------------------------------------------------- */

/* Starts to fetch the record that is about to be expanded, unless the last hop foresaw it. Returns
 * whether that was needed. */
static bool prefetch_if_unforeseen(const hv_walk *walk, uint32_t node)
{
    const hv_graph *graph = walk->op->graph;
    const hv_layout *layout = &graph->layout;
    const void *record = hv_pool_peek(&graph->pool, node);
    if (record == walk->prefetched || !has_sketches(walk))
        return false;
    HV_PREFETCH(hv_node_at(&graph->nodes, node));
    hv_prefetch_part(record, 0, 1);
    hv_prefetch_part(record, layout->vector,
                     hv_min(layout->walk_vector_bytes, HV_VECTOR_HEAD_BYTES));
    hv_prefetch_part(record, HV_RECORD_UNIT, layout->sketches + HV_SKETCH_HEAD_BYTES);
    return true;
}

/* Guesses that the best candidate left will be next, and starts to fetch its header. */
static const void *prefetch_next(hv_walk *walk)
{
    const hv_graph *graph = walk->op->graph;
    if (!top_is_within_bound(walk))
        return NULL;
    uint32_t node = hv_frontier_top(&walk->frontier);
    const void *record = hv_pool_peek(&graph->pool, node);
    HV_PREFETCH(hv_node_at(&graph->nodes, node));
    hv_prefetch_part(record, 0, graph->layout.sketches);
    return record;
}

/* The distance kernel prefetches as it reads. If this record was not foreseen, it is aimed at the
 * rest of this record's sketches, which are needed next; otherwise at the next record's vector. */
static const void *prefetch_while_measuring(const hv_walk *walk, const hv_record *record,
                                            bool unforeseen)
{
    const hv_layout *layout = &walk->op->graph->layout;
    if (unforeseen)
        return hv_part(record, layout->sketches + HV_SKETCH_HEAD_BYTES);
    return has_sketches(walk) ? hv_vector_of(layout, walk->prefetched) : NULL;
}

/* ---- One hop --------------------------------------------------------------------------------- */

/* With the node's record pinned, so that its id is the record's. A dead node is no hit. */
static void fill_hit(const hv_nodes *nodes, uint32_t node, hv_measure measure, hv_hit *hit)
{
    if (hv_is_live(nodes, node))
        *hit = (hv_hit){.id = hv_id(nodes, node),
                        .node = node,
                        .distance = measure.distance,
                        .rounding = measure.rounding,
                        .has_aliases = hv_has_aliases(nodes, node)};
}

static void push_node_below(hv_walk *walk, unsigned level, const hv_record *record, float distance)
{
    if (level == walk->level + 1 && walk->passed_count < HV_MAX_PASSED)
        walk->passed[walk->passed_count++] = record->down;
    push_one(walk, distance, record->down);
}

/* High above the target level, a neighbour that is no nearer is not worth keeping. */
static float bound_for_neighbors(const hv_walk *walk, unsigned level, float distance)
{
    float bound = walk->frontier.limit < walk->bound ? walk->frontier.limit : walk->bound;
    float about_as_near = distance + fabsf(distance) / HV_DESCENT_SLACK_DIVISOR;
    return level > walk->level + 1 && about_as_near < bound ? about_as_near : bound;
}

static void push_estimated_neighbors(hv_walk *walk, const hv_record *record, unsigned level,
                                     hv_measure measure, float bound)
{
    float estimates[HV_LINKS];
    uint32_t near = hv_estimate(walk->query, record, measure, bound, walk->prefetched, estimates);
    HV_EACH_POSITION (position, near)
        HV_PREFETCH(hv_slot_of(&walk->op->graph->pool, record->links[position]));
    if (level == walk->level) /* Above it few have been visited, and they are dropped later. */
        HV_EACH_POSITION (position, near)
            near ^= (uint32_t)hv_visited_has(&walk->visited, record->links[position]) << position;
    hv_frontier_push_some(&walk->frontier, estimates, record->links, near);
}

/* Measures each new neighbour, while the next ones are fetched. */
static hopvec_status push_measured_neighbors(hv_walk *walk, const hv_record *header, float bound)
{
    hv_operation *op = walk->op;
    const hv_pool *pool = &op->graph->pool;
    const hv_layout *layout = &op->graph->layout;
    uint32_t nodes[HV_LINKS] = {0};
    const void *records[HV_LINKS];
    size_t count = 0;
    HV_EACH_POSITION (position, header->occupied) {
        HV_PREFETCH(hv_slot_of(pool, header->links[position]));
        nodes[count] = header->links[position];
        count += !hv_visited_has(&walk->visited, header->links[position]);
    }
    for (size_t nth = 0; nth < count; nth++) {
        hv_visited_add(&walk->visited, nodes[nth]);
        records[nth] = hv_pool_peek(pool, nodes[nth]);
        hv_prefetch_part(records[nth], 0, 1);
        hv_prefetch_part(records[nth], layout->vector,
                         nth < HV_RECORDS_AHEAD ? layout->walk_vector_bytes : 1);
    }
    for (size_t nth = 0; nth < count; nth++) {
        hv_pin pin;
        HV_TRY(hv_pin_if_present(op, nodes[nth], HV_ACCESS_NORMAL, &pin));
        if (!hv_pinned(&pin))
            continue;
        const void *ahead = nth + HV_RECORDS_AHEAD < count ? records[nth + HV_RECORDS_AHEAD] : NULL;
        hv_measure measure =
            hv_measure_quickly(&walk->query->point, hv_pinned(&pin), hv_vector_of(layout, ahead));
        hv_unpin(op, &pin);
        if (!(measure.distance > bound))
            hv_frontier_push(&walk->frontier, measure.distance, nodes[nth]);
    }
    op->counts.bytes_read += count * (HV_RECORD_UNIT + layout->walk_vector_bytes);
    return HOPVEC_OK;
}

/* Fills `hit` if the nearest candidate is live and on the target level. */
static hopvec_status expand_nearest(hv_walk *walk, hv_hit *hit)
{
    hv_operation *op = walk->op;
    const hv_graph *graph = op->graph;
    const hv_point *query = &walk->query->point;
    HV_TRY(make_room(walk));
    uint32_t node = hv_frontier_top(&walk->frontier);
    bool unforeseen = prefetch_if_unforeseen(walk, node);
    hv_frontier_pop(&walk->frontier);
    if (has_sketches(walk))
        hv_visited_add(&walk->visited, node);
    walk->prefetched = prefetch_next(walk);

    hv_pin pin;
    HV_TRY(hv_pin_if_present(op, node, HV_ACCESS_NORMAL, &pin));
    const hv_record *record = hv_pinned(&pin);
    if (!record)
        return HOPVEC_OK;
    unsigned level = hv_level(&graph->nodes, node);
    if (level < walk->level) { /* The graph is not that high, or the number has been reused. */
        hv_unpin(op, &pin);
        return HOPVEC_OK;
    }
    op->counts.hops++;
    op->counts.bytes_read += graph->layout.vector + graph->layout.walk_vector_bytes;

    const void *prefetch = prefetch_while_measuring(walk, record, unforeseen);
    hv_measure measure = walk->exact ? hv_measure_exactly(query, record, prefetch)
                                     : hv_measure_quickly(query, record, prefetch);
    if (level == walk->level)
        fill_hit(&graph->nodes, node, measure, hit);
    else
        push_node_below(walk, level, record, measure.distance);

    float bound = bound_for_neighbors(walk, level, measure.distance);
    if (has_sketches(walk)) {
        push_estimated_neighbors(walk, record, level, measure, bound);
        hv_unpin(op, &pin);
        return HOPVEC_OK;
    }
    hv_record header = *record; /* The neighbours need pins of their own. */
    hv_unpin(op, &pin);
    return push_measured_neighbors(walk, &header, bound);
}
