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
 *                                             hv_insert(), for the writer
 *
 *                                             mend the plan for nodes added since
 *                                             store the records as dead nodes
 *                                             make the links back, and one from a parent (tree.h)
 *   if l is the highest, enter there          make the nodes live, in one step with the id
 *
 * Only the last step cannot fail, so a failure leaves nothing that a sweep will not clear. If the
 * vector is in the graph already, the id just becomes an alias. */
#include "graph/update/insert.h"

#include "graph/update/remove.h"
#include "graph/update/tree.h"

#include <string.h>

/* ---- Links back ------------------------------------------------------------------------------ */

/* If numbers have been reused, either end may be another vector now. A link between them does no
 * harm, so long as it is not made by the plan. */
bool hv_ends_of_link_back(const hv_graph *graph, const hv_insertion *insertion, size_t nth,
                          uint32_t *from, uint32_t *to)
{
    hv_link_back back = insertion->back.items[nth];
    *from = hv_real_node(insertion->peers, back.from, back.level);
    *to = insertion->nodes[back.level];
    return *from != *to && hv_is_live_on(&graph->nodes, *from, back.level) &&
           hv_is_live_on(&graph->nodes, *to, back.level);
}

void hv_prefetch_link_back(const hv_graph *graph, const hv_insertion *insertion, size_t nth,
                           uint32_t from)
{
    const hv_layout *layout = &graph->layout;
    const void *record = hv_pool_peek(&graph->pool, from);
    HV_PREFETCH(hv_node_at(&graph->nodes, from));
    hv_prefetch_part(record, 0, sizeof(hv_record));
    hv_prefetch_part(record, layout->lengths, layout->bytes - layout->lengths);
    hv_prefetch_part(&insertion->back_plans.items[nth], 0, sizeof(hv_planned_link));
}

static hopvec_status offer_link_back(hv_pair *scratch, const hv_insertion *insertion, size_t nth,
                                     uint32_t from, uint32_t to)
{
    const hv_graph *graph = scratch->op->graph;
    if (hv_is_peer(insertion->back.items[nth].from) || insertion->reuses != hv_graph_reuses(graph))
        return hv_offer_link(scratch, from, to);
    return hv_apply_link(scratch, &insertion->back_plans.items[nth],
                         insertion->back_sketches.items + nth * (graph->layout.bits / 8), from, to);
}

hopvec_status hv_make_link_back(hv_pair *scratch, const hv_insertion *insertion, size_t nth)
{
    uint32_t from, to;
    if (!hv_ends_of_link_back(scratch->op->graph, insertion, nth, &from, &to))
        return HOPVEC_OK;
    return offer_link_back(scratch, insertion, nth, from, to);
}

/* While the new nodes are still dead. */
static hopvec_status make_all_links_back(hv_pair *scratch, hv_insertion *insertion)
{
    for (size_t nth = 0; nth < insertion->back.count; nth++) {
        hv_link_back back = insertion->back.items[nth];
        uint32_t from = hv_real_node(insertion->peers, back.from, back.level);
        if (hv_is_live_on(&scratch->op->graph->nodes, from, back.level))
            HV_TRY(offer_link_back(scratch, insertion, nth, from, insertion->nodes[back.level]));
    }
    insertion->back.count = 0;
    return HOPVEC_OK;
}

/* By its plan if there is one, which is cheaper than forcing it. */
static hopvec_status link_from_parent(hv_pair *scratch, hv_insertion *insertion, uint32_t parent)
{
    for (size_t nth = 0; nth < insertion->back.count; nth++) {
        if (insertion->back.items[nth].from == parent) {
            HV_TRY(offer_link_back(scratch, insertion, nth, parent, insertion->nodes[0]));
            insertion->back.items[nth].from = HV_NONE;
        }
    }
    return hv_force_link(scratch, parent, insertion->nodes[0]);
}

/* ---- New nodes ------------------------------------------------------------------------------- */

static hopvec_status reserve(hv_graph *graph, const hv_insertion *insertion)
{
    hv_nodes *nodes = &graph->nodes;
    uint32_t holder = hv_nodes_find(nodes, insertion->id);
    size_t ids = hv_id_count(nodes) + (holder == HV_NONE);
    size_t limit = (size_t)hv_node_limit_relaxed(nodes) + insertion->level + 1;
    if (ids > HOPVEC_MAX_VECTORS || limit >= HV_FIRST_PEER)
        return HV_FAIL(HOPVEC_FULL, "an index holds at most %u vectors", HOPVEC_MAX_VECTORS);
    bool frees_a_vector = holder != HV_NONE && hv_is_sole_id(nodes, holder);
    if (insertion->duplicate == HV_NONE && !frees_a_vector)
        HV_TRY(hv_graph_keep_room(graph, (size_t)nodes->owners + 1));
    return hv_graph_reserve(graph, limit);
}

/* Gives links to peers their real ends. Drops those to nodes that have died since the plan, and may
 * be doomed by now (G3). */
static void settle_links(const hv_graph *graph, hv_peers peers, unsigned level, hv_record *planned)
{
    bool may_be_dead = hv_dead_records(&graph->nodes) > level; /* Its own lower nodes are. */
    HV_EACH_POSITION (position, planned->occupied) {
        uint32_t node = hv_real_node(peers, planned->links[position], level);
        planned->links[position] = node;
        if (node == HV_NONE || (may_be_dead && !hv_is_live(&graph->nodes, node)))
            hv_record_clear_link(&graph->layout, planned, position);
    }
}

static hopvec_status store_dead_node(hv_operation *op, const hv_insertion *insertion,
                                     unsigned level)
{
    hv_graph *graph = op->graph;
    const uint32_t *nodes = insertion->nodes;
    hv_record *planned = hv_insertion_record(insertion, graph, level), *record = NULL;
    settle_links(graph, insertion->peers, level, planned);
    HV_TRY(hv_begin_change(op, nodes[level], HV_OVERWRITE, &record));
    memcpy(record, planned, graph->layout.bytes);
    record->down = level > 0 ? nodes[level - 1] : HV_NONE;
    record->up = level < insertion->level ? nodes[level + 1] : HV_NONE;
    hv_nodes_create(&graph->nodes, nodes[level], level);
    hv_end_change(op, nodes[level]);
    return HOPVEC_OK;
}

static hopvec_status store_dead_nodes(hv_operation *op, hv_insertion *insertion)
{
    hv_graph *graph = op->graph;
    unsigned top = insertion->level, level = 0;
    hopvec_status status = HOPVEC_OK;
    for (unsigned nth = 0; nth <= top; nth++)
        insertion->nodes[nth] = hv_nodes_take(&graph->nodes);
    while (level <= top && status == HOPVEC_OK) {
        status = store_dead_node(op, insertion, level);
        level += status == HOPVEC_OK;
    }
    for (unsigned nth = top + 1; nth > level; nth--)
        hv_nodes_give_back(&graph->nodes, insertion->nodes[nth - 1]);
    return status;
}

static hopvec_status choose_parent(hv_operation *op, const hv_insertion *insertion,
                                   const hv_removal *old, uint32_t *parent)
{
    uint32_t nearest[HV_PARENT_CANDIDATES];
    size_t count = 0;
    for (size_t nth = 0; nth < insertion->nearest_count; nth++) {
        nearest[count] = hv_real_node(insertion->peers, hv_key_value(insertion->nearest[nth]), 0);
        count += nearest[count] != HV_NONE;
    }
    return hv_tree_choose_parent(op, nearest, count, old->count ? old->nodes[0] : HV_NONE, parent);
}

/* The new nodes are live before the old ones die, so a search finds one vector or the other. */
static void make_live(hv_graph *graph, const hv_insertion *insertion, uint32_t parent,
                      const hv_removal *old)
{
    hv_nodes *table = &graph->nodes;
    const uint32_t *nodes = insertion->nodes;
    hv_nodes_begin_id_change(table);
    hv_nodes_log_move(table, insertion->id);
    hv_nodes_set_id(table, nodes[0], insertion->id);
    hv_nodes_mark_live(table, nodes, insertion->level + 1);
    hv_removal_finish(graph, old);
    hv_nodes_map_id(table, nodes[0]);
    hv_nodes_end_id_change(table);

    hv_tree_attach(graph, nodes[0], parent);
    hv_graph_offer_entry(graph, nodes[insertion->level]);
    graph->added.owners[HV_LOAD_RELAXED(&graph->added.count) % HV_RECENT_NODES] = nodes[0];
    atomic_fetch_add_explicit(&graph->added.count, 1, memory_order_release);
}

/* A vector that replaces another is linked in full first, so that no search finds neither. */
static hopvec_status add_nodes(hv_updater *updater, hv_insertion *insertion, bool leaves_links)
{
    hv_pair *scratch = &updater->pair;
    hv_graph *graph = updater->op->graph;
    uint32_t parent = HV_NONE;
    hv_removal old;
    HV_TRY(store_dead_nodes(updater->op, insertion));
    if (!leaves_links || hv_nodes_find(&graph->nodes, insertion->id) != HV_NONE)
        HV_TRY(make_all_links_back(scratch, insertion));
    HV_TRY(hv_removal_prepare(scratch, insertion->id, &old));
    HV_TRY(choose_parent(updater->op, insertion, &old, &parent));
    if (parent != HV_NONE)
        HV_TRY(link_from_parent(scratch, insertion, parent));
    make_live(graph, insertion, parent, &old);
    insertion->owner = insertion->nodes[0];
    return HOPVEC_OK;
}

static hopvec_status add_alias(hv_updater *updater, hv_insertion *insertion)
{
    hv_graph *graph = updater->op->graph;
    hv_nodes *table = &graph->nodes;
    hv_removal old;
    insertion->owner = insertion->duplicate;
    insertion->back.count = 0;
    for (unsigned level = 0; level <= HV_MAX_LEVEL; level++)
        insertion->nodes[level] = HV_NONE;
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

/* ---- Applying -------------------------------------------------------------------------------- */

static bool plan_stands(const hv_graph *graph, hv_insertion *insertion)
{
    if (!insertion->complete || insertion->reuses != hv_graph_reuses(graph))
        return false;
    if (hv_is_peer(insertion->duplicate))
        insertion->duplicate = hv_peer_of(insertion->peers, insertion->duplicate)->owner;
    return insertion->duplicate == HV_NONE || hv_is_live(&graph->nodes, insertion->duplicate);
}

static hopvec_status try_to_apply(hv_updater *updater, hv_insertion *insertion, bool leaves_links)
{
    if (!plan_stands(updater->op->graph, insertion)) {
        insertion->peers.count = 0; /* They are in the graph by now. */
        HV_TRY(hv_insertion_plan(updater, insertion));
    }
    insertion->complete = false;
    HV_TRY(reserve(updater->op->graph, insertion));
    return insertion->duplicate == HV_NONE ? add_nodes(updater, insertion, leaves_links)
                                           : add_alias(updater, insertion);
}

static hopvec_status apply(hv_updater *updater, hv_insertion *insertion, bool leaves_links)
{
    const hv_graph *graph = updater->op->graph;
    HV_TRY(hv_sweep_step(&updater->sweeper, insertion->id));
    hopvec_status status = try_to_apply(updater, insertion, leaves_links);
    /* A vector on many levels can need more frames than the sweep has freed so far. */
    if (status == HOPVEC_FULL && hv_graph_in_memory(graph) && hv_dead_records(&graph->nodes) &&
        HV_LOAD_RELAXED(&graph->pool.unused_frames) == 0) {
        HV_TRY(hv_sweep_all(&updater->sweeper, NULL));
        status = try_to_apply(updater, insertion, leaves_links);
    }
    return status;
}

hopvec_status hv_insert(hv_updater *updater, hv_insertion *insertion)
{
    HV_TRY(hv_insertion_mend(updater, insertion));
    return apply(updater, insertion, false);
}

hopvec_status hv_insert_leaving_links(hv_updater *updater, hv_insertion *insertion)
{
    return apply(updater, insertion, true);
}

/* The first link back is most often the parent's. */
void hv_prefetch_insertion(const hv_graph *graph, const hv_insertion *insertion, uint64_t next_id)
{
    if (!insertion->complete || insertion->reuses != hv_graph_reuses(graph))
        return;
    hv_id_map_prefetch(&graph->nodes.ids, next_id, insertion->id);
    for (size_t nth = 0; nth < insertion->nearest_count; nth++)
        if (!hv_is_peer(hv_key_value(insertion->nearest[nth])))
            HV_PREFETCH(hv_node_at(&graph->nodes, hv_key_value(insertion->nearest[nth])));
    if (insertion->back.count && !hv_is_peer(insertion->back.items[0].from))
        hv_prefetch_link_back(graph, insertion, 0, insertion->back.items[0].from);
}
