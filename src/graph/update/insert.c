/* This is INSERT (Algorithm 1) of Malkov and Yashunin (arXiv 1603.09320), cut in two so that only
 * the second half needs the writer's lock.
 *
 *   The paper                                 hv_insertion_plan(), which only reads the graph
 *
 *   l = a random level                        l = a level from a hash of the id
 *   for each level from l down to 0           for each level from 0 up to l
 *     W = SEARCH-LAYER(efConstruction)          candidates = the walk's hits, and some farther
 *     neighbours = SELECT-NEIGHBORS(W)          offer each to a private record (select.h)
 *     link both ways                            for each that it takes, plan the link back,
 *     shrink the neighbours that are full         and what that neighbour gives up for it
 *
 *                                             hv_insertion_apply(), for the writer
 *
 *                                             plan again if the plan is stale
 *                                             store the records as dead nodes
 *                                             make the links back, and one from a parent (tree.h)
 *   if l is the highest, enter there          make the nodes live, in one step with the id
 *
 * Only the last step cannot fail, so a failure leaves nothing that a sweep will not clear. If the
 * vector is in the graph already, the id just becomes an alias. */
#include "graph/update/insert.h"

#include "base/hash.h"
#include "graph/record/vector.h"
#include "graph/update/remove.h"
#include "graph/update/tree.h"

#include <math.h>
#include <string.h>

static hv_record *record_for(const hv_graph *graph, const hv_insertion *insertion, unsigned level)
{
    return (hv_record *)(insertion->records.items + level * graph->layout.bytes);
}

void hv_insertion_free(hv_insertion *insertion, const hv_graph *graph)
{
    hv_release(graph->memory, insertion->records.items);
    hv_release(graph->memory, insertion->inward.items);
    hv_release(graph->memory, insertion->inward_sketches.items);
}

/* ---- Planning -------------------------------------------------------------------------------- */

static unsigned level_of(const hv_graph *graph, uint64_t id)
{
    uint64_t bits = hv_mix(hv_mix(id) ^ graph->seed);
    unsigned level = 0;
    for (; level < HV_MAX_LEVEL && bits % (1u << HV_LEVEL_BITS) == 0; bits >>= HV_LEVEL_BITS)
        level++;
    return level;
}

/* Leaves a record with no links for each level. */
static hopvec_status begin_plan(hv_graph *graph, hv_insertion *insertion)
{
    const hv_layout *layout = &graph->layout;
    insertion->complete = false;
    insertion->reuses = graph->reuses;
    insertion->added = graph->added.count;
    insertion->level = level_of(graph, insertion->id);
    insertion->duplicate = HV_NONE;
    insertion->near_distance = INFINITY;
    insertion->nearest_count = insertion->inward.count = insertion->inward_sketches.count = 0;
    HV_TRY(HV_RESERVE(graph->memory, &insertion->records, (insertion->level + 1) * layout->bytes));
    hv_record *first = record_for(graph, insertion, 0);
    if (insertion->record)
        hv_record_init_from(layout, insertion->record, first);
    else
        hv_record_init(layout, insertion->vector, first);
    for (unsigned level = 1; level <= insertion->level; level++)
        memcpy(record_for(graph, insertion, level), first, layout->bytes);
    return HOPVEC_OK;
}

static void note_near_node(hv_insertion *insertion, uint64_t candidate)
{
    if (insertion->nearest_count == HV_PARENT_CANDIDATES)
        return;
    insertion->nearest[insertion->nearest_count++] = hv_key_value(candidate);
    if (insertion->nearest_count == HV_STALE_PLAN_RANK)
        insertion->near_distance = hv_key_distance(candidate);
}

static hopvec_status plan_link_back(hv_pair *pair, hv_insertion *insertion, unsigned level)
{
    hv_graph *graph = pair->op->graph;
    size_t sketch_bytes = graph->layout.bits / 8;
    HV_TRY(HV_RESERVE(graph->memory, &insertion->inward, 1));
    /* One more, so that even without sketches there is an array to point into. */
    HV_TRY(HV_RESERVE(graph->memory, &insertion->inward_sketches, sketch_bytes + 1));
    hv_inward_link *inward = &insertion->inward.items[insertion->inward.count];
    inward->level = level;
    HV_TRY(hv_plan_inward(pair, &inward->planned,
                          insertion->inward_sketches.items + insertion->inward_sketches.count));
    if (hv_is_taken(&inward->planned.link)) {
        insertion->inward.count++;
        insertion->inward_sketches.count += sketch_bytes;
    }
    return HOPVEC_OK;
}

static hopvec_status plan_level(hv_updater *updater, hv_insertion *insertion, unsigned level)
{
    const hv_graph *graph = updater->op->graph;
    const hv_keys *candidates = &updater->candidates.nodes;
    hv_pair *pair = &updater->pair;
    hv_record *own = record_for(graph, insertion, level);
    HV_TRY(hv_find_candidates(&updater->candidates, level, graph->ef_construction));
    for (size_t nth = 0; nth < candidates->count; nth++) {
        const void *next =
            nth + 1 < candidates->count
                ? hv_pool_peek(&graph->pool, hv_key_value(candidates->items[nth + 1]))
                : NULL;
        HV_TRY(
            hv_pair_measure(pair, hv_key_value(candidates->items[nth]), level ? NULL : own, next));
        if (!hv_pair_is_usable(pair))
            continue;
        if (pair->same_vector) {
            insertion->duplicate = pair->node;
            break;
        }
        if (level == 0)
            note_near_node(insertion, candidates->items[nth]);
        bool taken = false;
        HV_TRY(hv_offer_outward(pair, HV_NONE, own, &taken));
        if (taken)
            HV_TRY(plan_link_back(pair, insertion, level));
    }
    return HOPVEC_OK;
}

hopvec_status hv_insertion_plan(hv_updater *updater, hv_insertion *insertion)
{
    hv_graph *graph = updater->op->graph;
    HV_TRY(begin_plan(graph, insertion));
    hv_point_set_record(&updater->query->point, record_for(graph, insertion, 0));
    hv_query_make_tables(updater->query);
    for (unsigned level = 0; level <= insertion->level && insertion->duplicate == HV_NONE; level++)
        HV_TRY(plan_level(updater, insertion, level));
    insertion->complete = true;
    return HOPVEC_OK;
}

/* ---- Is the plan stale? ---------------------------------------------------------------------- */

/* Rows added at the same time are often alike, and must not miss each other. */
static hopvec_status missed_a_near_node(hv_updater *updater, const hv_insertion *insertion,
                                        bool *missed)
{
    hv_operation *op = updater->op;
    const hv_graph *graph = op->graph;
    hv_point *point = &updater->query->point;
    hv_point_set_record(point, record_for(graph, insertion, 0));
    for (uint64_t nth = insertion->added; nth < graph->added.count && !*missed; nth++) {
        hv_pin pin;
        HV_TRY(
            hv_pin_record(op, graph->added.owners[nth % HV_RECENT_NODES], HV_ACCESS_NORMAL, &pin));
        hv_measure measure = hv_measure_quickly(point, hv_pinned(&pin), NULL);
        hv_unpin(op, &pin);
        *missed = !(measure.distance >= insertion->near_distance);
    }
    return HOPVEC_OK;
}

static hopvec_status is_stale(hv_updater *updater, const hv_insertion *insertion, bool *stale)
{
    const hv_graph *graph = updater->op->graph;
    uint64_t added_since = graph->added.count - insertion->added;
    *stale = !insertion->complete || insertion->reuses != graph->reuses;
    if (*stale)
        return HOPVEC_OK;
    if (insertion->duplicate != HV_NONE)
        *stale = !hv_is_live(&graph->nodes, insertion->duplicate);
    else if (added_since > HV_RECENT_NODES)
        *stale = true;
    else if (added_since)
        return missed_a_near_node(updater, insertion, stale);
    return HOPVEC_OK;
}

/* ---- Applying -------------------------------------------------------------------------------- */

static hopvec_status reserve(hv_graph *graph, const hv_insertion *insertion)
{
    hv_nodes *nodes = &graph->nodes;
    uint32_t holder = hv_nodes_find(nodes, insertion->id);
    size_t ids = nodes->ids.count + (holder == HV_NONE);
    size_t limit = (size_t)nodes->limit + insertion->level + 1;
    if (ids > HOPVEC_MAX_VECTORS || limit >= HV_NONE)
        return HV_FAIL(HOPVEC_FULL, "an index holds at most %u vectors", HOPVEC_MAX_VECTORS);
    bool frees_a_vector = holder != HV_NONE && hv_is_sole_id(nodes, holder);
    if (insertion->duplicate == HV_NONE && !frees_a_vector)
        HV_TRY(hv_graph_keep_room(graph, (size_t)nodes->owners + 1));
    HV_TRY(hv_nodes_reserve_ids(nodes, ids));
    return hv_graph_reserve(graph, limit);
}

/* First drops its links to nodes that have died since the plan, and may be doomed by now (G3). */
static hopvec_status store_dead_node(hv_operation *op, hv_record *planned, uint32_t node,
                                     unsigned level)
{
    hv_graph *graph = op->graph;
    hv_record *record = NULL;
    HV_EACH_POSITION (position, planned->occupied & ~hv_live_links(&graph->nodes, planned))
        hv_record_clear_link(&graph->layout, planned, position);
    HV_TRY(hv_begin_change(op, node, HV_OVERWRITE, &record));
    memcpy(record, planned, graph->layout.bytes);
    hv_nodes_create(&graph->nodes, node, level);
    hv_end_change(op, node);
    return HOPVEC_OK;
}

/* Fills `nodes` with a number for each level. */
static hopvec_status store_dead_nodes(hv_operation *op, hv_insertion *insertion, uint32_t *nodes)
{
    hv_graph *graph = op->graph;
    unsigned top = insertion->level, level = 0;
    hopvec_status status = HOPVEC_OK;
    for (unsigned nth = 0; nth <= top; nth++)
        nodes[nth] = hv_nodes_take(&graph->nodes);
    while (level <= top && status == HOPVEC_OK) {
        hv_record *record = record_for(graph, insertion, level);
        record->down = level > 0 ? nodes[level - 1] : HV_NONE;
        record->up = level < top ? nodes[level + 1] : HV_NONE;
        status = store_dead_node(op, record, nodes[level], level);
        level += status == HOPVEC_OK;
    }
    for (unsigned nth = top + 1; nth > level; nth--)
        hv_nodes_give_back(&graph->nodes, nodes[nth - 1]);
    return status;
}

static hopvec_status make_links_back(hv_pair *scratch, const hv_insertion *insertion,
                                     const uint32_t *nodes)
{
    const hv_graph *graph = scratch->op->graph;
    size_t sketch_bytes = graph->layout.bits / 8;
    for (size_t nth = 0; nth < insertion->inward.count; nth++) {
        const hv_inward_link *inward = &insertion->inward.items[nth];
        const uint8_t *sketch = insertion->inward_sketches.items + nth * sketch_bytes;
        if (hv_is_live(&graph->nodes, inward->planned.from))
            HV_TRY(hv_apply_link(scratch, &inward->planned, sketch, nodes[inward->level]));
    }
    return HOPVEC_OK;
}

/* The new nodes are live before the old ones die, so a search finds one vector or the other. */
static void make_live(hv_graph *graph, const hv_insertion *insertion, const uint32_t *nodes,
                      uint32_t parent, const hv_removal *old)
{
    hv_nodes *table = &graph->nodes;
    hv_nodes_begin_id_change(table);
    hv_nodes_log_move(table, insertion->id);
    hv_nodes_set_id(table, nodes[0], insertion->id);
    hv_nodes_mark_live(table, nodes, insertion->level + 1);
    hv_removal_finish(graph, old);
    hv_nodes_map_id(table, nodes[0]);
    hv_nodes_end_id_change(table);

    hv_tree_attach(graph, nodes[0], parent);
    hv_graph_offer_entry(graph, nodes[insertion->level]);
    graph->added.owners[graph->added.count % HV_RECENT_NODES] = nodes[0];
    graph->added.count++;
}

static hopvec_status add_nodes(hv_updater *updater, hv_insertion *insertion)
{
    hv_pair *scratch = &updater->pair;
    uint32_t nodes[HV_MAX_LEVEL + 1], parent = HV_NONE;
    hv_removal old;
    HV_TRY(store_dead_nodes(updater->op, insertion, nodes));
    HV_TRY(make_links_back(scratch, insertion, nodes));
    HV_TRY(hv_removal_prepare(scratch, insertion->id, &old));
    HV_TRY(hv_tree_prepare_parent(scratch, nodes[0], insertion->nearest, insertion->nearest_count,
                                  old.count ? old.nodes[0] : HV_NONE, &parent));
    make_live(updater->op->graph, insertion, nodes, parent, &old);
    return HOPVEC_OK;
}

static hopvec_status add_alias(hv_updater *updater, const hv_insertion *insertion)
{
    hv_graph *graph = updater->op->graph;
    hv_nodes *table = &graph->nodes;
    hv_removal old;
    if (hv_nodes_find_owner(table, insertion->id) == insertion->duplicate)
        return HOPVEC_OK;
    HV_TRY(hv_removal_prepare(&updater->pair, insertion->id, &old));
    hv_nodes_begin_id_change(table);
    hv_nodes_log_move(table, insertion->id);
    hv_removal_finish(graph, &old);
    hv_nodes_add_alias(table, insertion->duplicate, insertion->id);
    hv_nodes_end_id_change(table);
    return HOPVEC_OK;
}

static hopvec_status try_to_apply(hv_updater *updater, hv_insertion *insertion)
{
    bool stale;
    HV_TRY(is_stale(updater, insertion, &stale));
    if (stale)
        HV_TRY(hv_insertion_plan(updater, insertion));
    HV_TRY(reserve(updater->op->graph, insertion));
    return insertion->duplicate == HV_NONE ? add_nodes(updater, insertion)
                                           : add_alias(updater, insertion);
}

hopvec_status hv_insertion_apply(hv_updater *updater, hv_insertion *insertion)
{
    const hv_graph *graph = updater->op->graph;
    hopvec_status status = hv_sweep_step(&updater->sweeper, insertion->id);
    if (status == HOPVEC_OK)
        status = try_to_apply(updater, insertion);
    /* A vector on many levels can need more frames than the sweep has freed so far. */
    if (status == HOPVEC_FULL && hv_graph_in_memory(graph) && graph->nodes.dead_records &&
        graph->pool.unused_frames == 0) {
        status = hv_sweep_all(&updater->sweeper, NULL);
        if (status == HOPVEC_OK)
            status = try_to_apply(updater, insertion);
    }
    insertion->complete = false;
    return status;
}
