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
 *       if e is nearer than W's farthest          and merge those estimates into the frontier
 *         add e to C and W; trim W to ef        if c is on the target level, the goal collects it
 *                                                 (W), and lowers the bound to W's farthest
 *
 * So a hop reads one record, and a node is measured only when its estimates have made it the
 * nearest candidate. Going down is a link like any other, so a descent that ends in the wrong
 * cluster can still turn back. Without sketches, or if they cannot be trusted (trust.h), the walk
 * is *classic*: a hop measures the neighbours and marks them, as the paper does.
 *
 * A node may be freed or reused between being seen and being expanded. It is then skipped, or
 * measured as what it has become. */
#include "graph/search/walk.h"

#include <float.h>
#include <math.h>

static bool has_candidate(hv_walk *walk);
static const void *touch(const hv_graph *graph, uint32_t node);
static hopvec_status expand_nearest(hv_walk *walk, hv_walk *following, hv_hit *hit);

/* Decides whether there is to be another hop. If so, the frontier's top is its node. */
static inline hv_walk_state next_state(hv_walk *walk)
{
    const hv_goal *goal = &walk->goal;
    if (!has_candidate(walk))
        return HV_WALK_FINISHED;
    if (goal->has_enough && goal->has_enough(goal->context, hv_frontier_top_key(&walk->frontier)))
        return HV_WALK_PAUSED;
    if (goal->filter && hv_filter_prefers_scan(goal->filter, walk->op, goal->wanted))
        return HV_WALK_GAVE_UP;
    return HV_WALK_RUNNING;
}

/* The next hop will be one of `following`, which may be the same walk. */
static hopvec_status step(hv_walk *walk, hv_walk *following)
{
    hv_hit hit = {.node = HV_NONE};
    HV_TRY(hv_tick(walk->op));
    HV_TRY(expand_nearest(walk, following, &hit));
    if (hit.node != HV_NONE)
        HV_TRY(walk->goal.collect(walk->goal.context, &hit, &walk->bound));
    walk->steps++;
    walk->hits += hit.node != HV_NONE;
    hv_guide guide = walk->trust.guide;
    if (hv_trust_is_shaken(&walk->trust))
        HV_TRY(hv_trust_reconsider(&walk->trust, walk->op, walk->query));
    walk->state = walk->trust.guide == guide ? next_state(walk) : HV_WALK_MISLED;
    return HOPVEC_OK;
}

hopvec_status hv_walk_run(hv_walk *walk)
{
    if (walk->state == HV_WALK_PAUSED)
        walk->state = next_state(walk);
    while (walk->state == HV_WALK_RUNNING)
        HV_TRY(step(walk, walk));
    return HOPVEC_OK;
}

hopvec_status hv_walk_run_together(hv_walk *const *walks, size_t count)
{
    for (bool all_run = true; all_run;) {
        for (size_t nth = 0; nth < count; nth++)
            touch(walks[nth]->op->graph, hv_frontier_top(&walks[nth]->frontier));
        for (size_t nth = 0; nth < count; nth++) {
            HV_TRY(step(walks[nth], walks[nth + 1 < count ? nth + 1 : 0]));
            all_run &= walks[nth]->state == HV_WALK_RUNNING;
        }
    }
    return HOPVEC_OK;
}

/* ---- The frontier ---------------------------------------------------------------------------- */

static bool is_classic(const hv_walk *walk)
{
    return walk->trust.guide == HV_GUIDE_MEASURES;
}

/* For one hop. A classic one may visit every neighbour, the node below and the root. */
static hopvec_status make_room(hv_walk *walk)
{
    hv_memory *memory = walk->op->memory;
    HV_TRY(hv_frontier_make_room(&walk->frontier, memory));
    return hv_visited_reserve(&walk->visited, memory, is_classic(walk) ? HV_LINKS + 2 : 1);
}

/* For a node whose distance is known, or does not matter. */
static void push_one(hv_walk *walk, float distance, uint32_t node)
{
    if (node == HV_NONE || hv_visited_has(&walk->visited, node))
        return;
    if (is_classic(walk))
        hv_visited_add(&walk->visited, node);
    HV_PREFETCH(hv_slot_of(&walk->op->graph->pool, node));
    hv_frontier_push(&walk->frontier, &distance, &node, 1);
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

hopvec_status hv_walk_begin(hv_walk *walk, const hv_goal *goal, bool again)
{
    const hv_graph *graph = walk->op->graph;
    walk->goal = *goal;
    if (again)
        walk->op->counts.repeats[HV_REPEAT_NOISE] += walk->state == HV_WALK_MISLED;
    else
        hv_trust_reset(&walk->trust, walk->op);
    walk->bound = INFINITY;
    walk->steps = walk->hits = walk->passed_count = 0;
    walk->wrong_guesses = HV_MAX_WRONG_GUESSES;
    walk->dead_credit =
        (goal->wanted / HV_EF_PER_DEAD_HOP + HV_EXTRA_DEAD_HOPS) * HV_LIVE_HOPS_PER_DEAD;
    walk->root_tried = goal->level > 0; /* The tree is on level 0. */
    size_t hops = hv_min(goal->wanted, HV_MAX_EXPECTED_VISITS) + HV_EXPECTED_EXTRA_HOPS;
    size_t visits = hops * (is_classic(walk) ? HV_EXPECTED_VISITS_PER_CLASSIC_HOP : 1);
    HV_TRY(hv_frontier_reset(&walk->frontier, graph->kernels, walk->op->memory,
                             hv_min(hops, hv_node_limit_relaxed(&graph->nodes))));
    HV_TRY(hv_visited_reset(&walk->visited, walk->op->memory,
                            hv_min(visits, HV_MAX_EXPECTED_VISITS),
                            goal->endless || graph->exact_visited));
    HV_TRY(hide(walk));
    HV_TRY(make_room(walk));
    push_one(walk, 0, hv_graph_entry(graph));
    walk->state = next_state(walk);
    return HOPVEC_OK;
}

void hv_walk_free(hv_walk *walk)
{
    hv_trust_free(&walk->trust, walk->op->memory);
    hv_frontier_free(&walk->frontier, walk->op->memory);
    hv_visited_free(&walk->visited, walk->op->memory);
    hv_release(walk->op->memory, walk->aside);
}

/* First drops sightings that are spent, and those of nodes that have been expanded. */
static inline bool top_is_within_bound(hv_walk *walk)
{
    hv_frontier *frontier = &walk->frontier;
    for (; !hv_frontier_is_empty(frontier); hv_frontier_pop(frontier)) {
        if (hv_frontier_top_key(frontier) > walk->bound)
            return false;
        if (is_classic(walk) || (!hv_frontier_top_is_spent(frontier) &&
                                 !hv_visited_has(&walk->visited, hv_frontier_top(frontier))))
            return true;
    }
    return false;
}

/* A walk that runs dry before it has a bound goes on from the root, which leads to everything. */
static bool has_candidate(hv_walk *walk)
{
    if (top_is_within_bound(walk))
        return true;
    if (walk->root_tried || walk->bound < INFINITY)
        return false;
    uint32_t root = hv_graph_root(walk->op->graph);
    if (root == HV_NONE || hv_visited_has(&walk->visited, root))
        return false;
    walk->root_tried = true;
    push_one(walk, -FLT_MAX, root);
    return true;
}

/* ---- Prefetching, which changes no result ---------------------------------------------------- */

static size_t bytes_of_a_hop(const hv_layout *layout)
{
    return layout->vector + layout->walk_vector_bytes;
}

/* Starts to fetch a node's entry and its record's header. It also touches the far end, since the
 * address translations that the two may need then overlap. */
static const void *touch(const hv_graph *graph, uint32_t node)
{
    const void *record = hv_pool_peek(&graph->pool, node);
    HV_PREFETCH(hv_node_at(&graph->nodes, node));
    hv_prefetch_part(record, 0, 1);
    hv_prefetch_part(record, bytes_of_a_hop(&graph->layout) - 1, 1);
    return record;
}

/* Returns the record of the likely next hop, or NULL. The kernels fetch the rest of it as they read
 * this hop's. Another walk's is certain. This one's is guessed to be the best candidate left,
 * unless the last two guesses were wrong: the walk is then closing in, and four in five would be.
 */
static const void *foresee(hv_walk *walk, hv_walk *following, uint32_t node)
{
    walk->wrong_guesses = node == walk->guess ? 0 : walk->wrong_guesses + 1;
    following->guess =
        top_is_within_bound(following) ? hv_frontier_top(&following->frontier) : HV_NONE;
    bool likely = following != walk || walk->wrong_guesses < HV_MAX_WRONG_GUESSES;
    following->prefetched =
        likely && following->guess != HV_NONE ? touch(walk->op->graph, following->guess) : NULL;
    return following->prefetched;
}

/* Takes the top candidate for expanding, and returns the next hop's record as above. If this one
 * was not foreseen, its vector is asked for first and its sketches after the work on the frontier:
 * asking for all at once would stall the core until most had come. */
static inline const void *take_top(hv_walk *walk, hv_walk *following)
{
    const hv_graph *graph = walk->op->graph;
    const hv_layout *layout = &graph->layout;
    uint32_t node = hv_frontier_top(&walk->frontier);
    const void *record = touch(graph, node);
    bool unforeseen = record != walk->prefetched && !is_classic(walk);
    if (unforeseen)
        hv_prefetch_part(record, layout->vector, layout->walk_vector_bytes);
    hv_frontier_pop(&walk->frontier);
    if (!is_classic(walk))
        hv_visited_add(&walk->visited, node);
    const void *next = foresee(walk, following, node);
    if (unforeseen)
        hv_prefetch_part(record, HV_CACHE_LINE, layout->vector - HV_CACHE_LINE);
    hv_prefetch_part(next, HV_CACHE_LINE, layout->sketches - HV_CACHE_LINE);
    return next;
}

/* Before a miss on a cold disk: hints at the node, so that it is first in the disk's queue, and at
 * the best candidates. The more hits there are, the likelier those are to keep their places. */
static void read_ahead(hv_walk *walk, uint32_t node)
{
    hv_leaders leaders;
    size_t most = hv_min(1 + walk->hits, HV_READ_AHEAD + walk->hits / HV_HITS_PER_READ_AHEAD);
    hv_frontier_leaders(&walk->frontier, walk->bound, is_classic(walk) ? NULL : &walk->visited,
                        hv_min(most, HV_MAX_READ_AHEAD), &leaders);
    if (leaders.count)
        hv_reader_hint(&walk->reader, walk->op, node);
    for (size_t nth = 0; nth < leaders.count; nth++)
        hv_reader_hint(&walk->reader, walk->op, leaders.nodes[nth]);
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
    if (level == walk->goal.level + 1 && walk->passed_count < HV_MAX_PASSED)
        walk->passed[walk->passed_count++] = record->down;
    push_one(walk, distance, record->down);
}

static void push_estimated_neighbors(hv_walk *walk, const hv_record *record, unsigned level,
                                     hv_measure measure, const void *next)
{
    const hv_graph *graph = walk->op->graph;
    hv_estimates estimates;
    /* Until there is a bound, only those nearer than this node are likely to be expanded soon. */
    float likely = walk->bound < INFINITY ? walk->bound : measure.distance;
    uint32_t near = hv_estimate(walk->query, record, measure, likely, next, &estimates);
    HV_EACH_POSITION (position, near)
        HV_PREFETCH(hv_slot_of(&graph->pool, record->links[position]));
    if (walk->trust.guide == HV_GUIDE_MUTED_ESTIMATES)
        hv_trust_mend_estimates(&walk->trust, record, measure, &estimates);
    if (level > walk->goal.level)
        hv_frontier_glance(&walk->frontier, record, &estimates);
    else
        hv_frontier_sight(&walk->frontier, record, &estimates,
                          walk->op->answers_query ? HV_QUERY_DOUBT : HV_INSERT_DOUBT);
    walk->op->counts.bytes_read += graph->layout.vector - HV_RECORD_UNIT;
}

/* Asks for all the new neighbours at once, and then measures each. */
static hopvec_status push_measured_neighbors(hv_walk *walk, const hv_record *header)
{
    hv_operation *op = walk->op;
    const hv_pool *pool = &op->graph->pool;
    const hv_layout *layout = &op->graph->layout;
    uint32_t nodes[HV_LINKS] = {0};
    const void *records[HV_LINKS];
    float distances[HV_LINKS];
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
        hv_prefetch_part(records[nth], layout->vector, layout->walk_vector_bytes);
    }
    for (size_t nth = 0; walk->reader.cold && nth < count; nth++)
        hv_reader_hint(&walk->reader, op, nodes[nth]);
    size_t kept = 0;
    for (size_t nth = 0; nth < count; nth++) {
        hv_pin pin;
        HV_TRY(hv_reader_pin(&walk->reader, op, nodes[nth], records[nth], HV_ACCESS_NORMAL, &pin));
        if (!hv_pinned(&pin))
            continue;
        hv_measure measure = hv_measure_quickly(&walk->query->point, hv_pinned(&pin), NULL);
        hv_unpin(op, &pin);
        distances[kept] = measure.distance;
        nodes[kept] = nodes[nth];
        kept += !(measure.distance > walk->bound);
    }
    if (kept)
        hv_frontier_push(&walk->frontier, distances, nodes, kept);
    op->counts.bytes_read += count * (HV_RECORD_UNIT + layout->walk_vector_bytes);
    return HOPVEC_OK;
}

/* Dead nodes lower no bound, so a walk would expand all that lie near the query. It earns credit
 * for them by expanding live ones, and drops those that it cannot pay for. */
static bool may_expand(hv_walk *walk, uint32_t node)
{
    if (hv_state_relaxed(&walk->op->graph->nodes, node) == HV_LIVE)
        walk->dead_credit++;
    else if (walk->dead_credit >= HV_LIVE_HOPS_PER_DEAD)
        walk->dead_credit -= HV_LIVE_HOPS_PER_DEAD;
    else
        return false;
    return true;
}

/* A query needs each record once, so a full cache need not take it in. It is read aside, into lines
 * that the CPU has, and nothing is evicted. Inserts and classic walks come back to theirs. */
static hopvec_status pin_missing(hv_walk *walk, uint32_t node, hv_pin *pin)
{
    hv_operation *op = walk->op;
    bool once = op->answers_query && !is_classic(walk);
    if (walk->reader.cold)
        read_ahead(walk, node);
    if (once && !walk->aside && !hv_pool_has_room(&op->graph->pool) &&
        !(walk->aside = hv_allocate(op->memory, 1, op->graph->layout.bytes)))
        return HOPVEC_NO_MEMORY;
    pin->aside = walk->aside;
    return hv_reader_pin_missing(&walk->reader, op, node,
                                 once && walk->aside ? HV_ACCESS_PASSING : HV_ACCESS_NORMAL, pin);
}

/* Fills `hit` if the nearest candidate is live and on the target level. */
static hopvec_status expand_nearest(hv_walk *walk, hv_walk *following, hv_hit *hit)
{
    hv_operation *op = walk->op;
    const hv_graph *graph = op->graph;
    const hv_point *query = &walk->query->point;
    HV_TRY(make_room(walk));
    uint32_t node = hv_frontier_top(&walk->frontier);
    float error = hv_frontier_top_error(&walk->frontier);
    const void *next = take_top(walk, following);
    if (!may_expand(walk, node))
        return HOPVEC_OK;

    hv_pin pin;
    bool cached = hv_pool_peek(&graph->pool, node) != NULL;
    HV_TRY(cached ? hv_pin_if_present(op, node, HV_ACCESS_NORMAL, &pin)
                  : pin_missing(walk, node, &pin));
    const hv_record *record = hv_pinned(&pin);
    if (!record)
        return HOPVEC_OK;
    unsigned level = hv_level(&graph->nodes, node);
    if (level < walk->goal.level) { /* The graph is not that high, or the number has been reused. */
        hv_unpin(op, &pin);
        return HOPVEC_OK;
    }
    op->counts.hops++;
    op->counts.bytes_read += HV_RECORD_UNIT + graph->layout.walk_vector_bytes;

    const void *prefetch = is_classic(walk) ? NULL : hv_vector_of(&graph->layout, next);
    hv_measure measure = walk->goal.endless ? hv_measure_exactly(query, record, prefetch)
                                            : hv_measure_quickly(query, record, prefetch);
    if (level == walk->goal.level)
        fill_hit(&graph->nodes, node, measure, hit);
    else
        push_node_below(walk, level, record, measure.distance);
    if (hv_pinned(&pin) == (const void *)walk->aside && !walk->goal.endless &&
        hv_measures_roughly(query)) {
        hit->exact_distance = hv_measure_exactly(query, record, NULL).distance;
        hit->has_exact_distance = true;
    }

    if (!is_classic(walk)) {
        if (error > 0)
            hv_trust_note(&walk->trust, node, measure.distance, error);
        push_estimated_neighbors(walk, record, level, measure, next);
        hv_unpin(op, &pin);
        return HOPVEC_OK;
    }
    hv_record header = *record; /* The neighbours need pins of their own. */
    hv_unpin(op, &pin);
    op->counts.bytes_read += sizeof header - HV_RECORD_UNIT;
    return push_measured_neighbors(walk, &header);
}
