/* Inserting. Planning reads the graph beside other threads. Applying creates the nodes dead, links
 * them, and only then makes them live, so a failure leaves nothing that a sweep will not clear. */
#include "base/error.h"
#include "base/hash.h"
#include "graph/update/candidates.h"
#include "graph/update/change.h"

#include <math.h>

#define LEVEL_BITS 5 /* One node in 32 is on the next level too. */

#define UPPER_EF_FACTOR 3 /* Upper levels are few, and decide which cluster a search ends in. */

static unsigned level_of(const hv_graph *graph, uint64_t id)
{
    uint64_t bits = hv_mix(hv_mix(id) ^ graph->seed);
    unsigned level = 0;
    for (; level < HV_MAX_LEVEL && bits % (1u << LEVEL_BITS) == 0; bits >>= LEVEL_BITS)
        level++;
    return level;
}

static hv_record *record_for(const hv_graph *graph, const hv_insertion *insertion, unsigned level)
{
    return (hv_record *)(insertion->records.items + level * graph->layout.bytes);
}

static hopvec_status plan_inward(hv_workspace *work, hv_insertion *insertion, unsigned level,
                                 const hv_pair *pair)
{
    size_t sign_bytes = work->graph->layout.bits / 8;
    HV_TRY(HV_RESERVE(work->memory, &insertion->inward, 1));
    HV_TRY(HV_RESERVE(work->memory, &insertion->signs, sign_bytes + 1));
    hv_planned_link *planned = &insertion->inward.items[insertion->inward.count];
    planned->level = level;
    hopvec_status status = hv_link_plan_inward(work, pair, false, &planned->link,
                                               insertion->signs.items + insertion->signs.count);
    if (status != HOPVEC_OK)
        return status == HOPVEC_NOT_FOUND ? HOPVEC_OK : status;
    if (planned->link.lane < HV_LINKS) {
        insertion->inward.count++;
        insertion->signs.count += sign_bytes;
    }
    return HOPVEC_OK;
}

static hopvec_status plan_level(hv_workspace *work, hv_insertion *insertion, unsigned level)
{
    hv_graph *graph = work->graph;
    hv_record *own = record_for(graph, insertion, level);
    size_t ef = (size_t)graph->ef_construction * (level ? UPPER_EF_FACTOR : 1);
    HV_TRY(hv_find_candidates(work, level, ef));
    for (size_t nth = 0; nth < work->best.count; nth++) {
        uint32_t node = hv_nth_best(work, nth)->node;
        const void *ahead = nth + 1 < work->best.count
                                ? hv_pool_peek(&graph->pool, hv_nth_best(work, nth + 1)->node)
                                : NULL;
        hv_pair pair;
        hopvec_status status = hv_pair_measure(work, node, level ? NULL : own, ahead, &pair);
        if (status == HOPVEC_NOT_FOUND || (status == HOPVEC_OK && pair.lost))
            continue;
        HV_TRY(status);
        if (pair.same_vector) {
            insertion->twin = node;
            return HOPVEC_OK;
        }
        if (level == 0 && insertion->nearest_count < HV_NEAREST) {
            insertion->nearest[insertion->nearest_count++] = node;
            if (insertion->nearest_count == HV_NEAREST / 2)
                insertion->near_distance = hv_key_distance(work->best.items[nth]);
        }
        bool taken = false;
        HV_TRY(hv_link_outward(work, &pair, HV_NONE, own, &taken));
        if (taken)
            HV_TRY(plan_inward(work, insertion, level, &pair));
    }
    return HOPVEC_OK;
}

hopvec_status hv_insertion_plan(hv_workspace *work, hv_insertion *insertion)
{
    hv_graph *graph = work->graph;
    const hv_layout *layout = &graph->layout;
    insertion->complete = false;
    insertion->reuses = graph->reuses;
    insertion->additions = graph->additions;
    insertion->level = level_of(graph, insertion->id);
    insertion->twin = HV_NONE;
    insertion->near_distance = INFINITY;
    insertion->nearest_count = insertion->inward.count = insertion->signs.count = 0;
    HV_TRY(HV_RESERVE(work->memory, &insertion->records, (insertion->level + 1) * layout->bytes));
    hv_record *first = record_for(graph, insertion, 0);
    if (insertion->record)
        hv_record_init_from(layout, insertion->record, first);
    else
        hv_record_init(layout, insertion->vector, first);
    for (unsigned level = 1; level <= insertion->level; level++)
        memcpy(record_for(graph, insertion, level), first, layout->bytes);
    hv_probe_set_record(&work->probe, first);
    hv_probe_make_tables(&work->probe);
    for (unsigned level = 0; level <= insertion->level && insertion->twin == HV_NONE; level++)
        HV_TRY(plan_level(work, insertion, level));
    insertion->complete = true;
    return HOPVEC_OK;
}

void hv_insertion_free(hv_insertion *insertion, hv_memory *memory)
{
    hv_release(memory, insertion->records.items);
    hv_release(memory, insertion->inward.items);
    hv_release(memory, insertion->signs.items);
}

/* Rows added at the same time are often alike, and must not miss each other. */
static hopvec_status missed_a_near_node(hv_workspace *work, const hv_insertion *insertion,
                                        bool *missed)
{
    hv_graph *graph = work->graph;
    hv_probe_set_record(&work->probe, record_for(graph, insertion, 0));
    for (uint64_t nth = insertion->additions; nth < graph->additions && !*missed; nth++) {
        hv_pin pin;
        HV_TRY(hv_graph_pin(graph, graph->recent[nth % HV_RECENT], HV_ACCESS_NORMAL, &pin));
        hv_measure measure = hv_measure_quickly(&work->probe, hv_pinned(&pin), pin.record);
        hv_pool_unpin(&graph->pool, &pin);
        *missed = !(measure.distance >= insertion->near_distance);
    }
    return HOPVEC_OK;
}

static hopvec_status bring_up_to_date(hv_workspace *work, hv_insertion *insertion)
{
    hv_graph *graph = work->graph;
    bool stale = !insertion->complete || insertion->reuses != graph->reuses;
    if (!stale && insertion->twin != HV_NONE) {
        stale = hv_state(&graph->nodes, insertion->twin) != HV_LIVE;
    } else if (!stale && insertion->additions != graph->additions) {
        stale = graph->additions - insertion->additions > HV_RECENT;
        HV_TRY(missed_a_near_node(work, insertion, &stale));
    }
    return stale ? hv_insertion_plan(work, insertion) : HOPVEC_OK;
}

static hopvec_status reserve(hv_graph *graph, const hv_insertion *insertion)
{
    uint32_t holder = hv_nodes_find(&graph->nodes, insertion->id);
    size_t ids = graph->nodes.id_count + (holder == HV_NONE);
    size_t limit = (size_t)graph->nodes.limit + insertion->level + 1;
    if (ids > HOPVEC_MAX_VECTORS || limit >= HV_NONE)
        return HV_FAIL(HOPVEC_FULL, "an index holds at most %u vectors", HOPVEC_MAX_VECTORS);
    bool frees_a_vector = holder != HV_NONE && hv_is_sole_id(&graph->nodes, holder);
    if (insertion->twin == HV_NONE && !frees_a_vector)
        HV_TRY(hv_graph_keep_room(graph, (size_t)graph->vectors + 1));
    HV_TRY(hv_nodes_reserve_ids(&graph->nodes, ids));
    return hv_graph_reserve(graph, limit);
}

static hopvec_status create_node(hv_graph *graph, hv_record *planned, uint32_t node, unsigned level)
{
    HV_EACH_LANE (lane, planned->lanes & ~hv_live_lanes(graph, planned))
        hv_record_clear_lane(&graph->layout, planned, lane);
    hv_record *record = NULL;
    HV_TRY(hv_graph_begin_change(graph, node, true, &record));
    memcpy(record, planned, graph->layout.bytes);
    hv_node *entry = hv_node_to_change(&graph->nodes, node);
    entry->level = (uint8_t)level;
    entry->state = HV_DEAD;
    entry->stored = graph->pool.source.write != NULL;
    graph->dead_records++;
    hv_graph_end_change(graph, node);
    return HOPVEC_OK;
}

static hopvec_status create_nodes(hv_graph *graph, hv_insertion *insertion, uint32_t *nodes)
{
    unsigned top = insertion->level, level = 0;
    hopvec_status status = HOPVEC_OK;
    for (unsigned nth = 0; nth <= top; nth++)
        nodes[nth] = hv_nodes_take(&graph->nodes);
    while (level <= top && status == HOPVEC_OK) {
        hv_record *record = record_for(graph, insertion, level);
        record->down = level > 0 ? nodes[level - 1] : HV_NONE;
        record->up = level < top ? nodes[level + 1] : HV_NONE;
        status = create_node(graph, record, nodes[level], level);
        level += status == HOPVEC_OK;
    }
    for (unsigned nth = top + 1; nth > level; nth--)
        hv_nodes_give_back(&graph->nodes, nodes[nth - 1]);
    return status;
}

static hopvec_status link_inward(hv_workspace *work, const hv_insertion *insertion,
                                 const uint32_t *nodes)
{
    size_t sign_bytes = work->graph->layout.bits / 8;
    for (size_t nth = 0; nth < insertion->inward.count; nth++) {
        const hv_planned_link *planned = &insertion->inward.items[nth];
        if (hv_state(&work->graph->nodes, planned->link.from) == HV_LIVE)
            HV_TRY(hv_link_apply(work, &planned->link, insertion->signs.items + nth * sign_bytes,
                                 nodes[planned->level]));
    }
    return HOPVEC_OK;
}

/* The nearest node with room for a child. HV_NONE if the new node is to be the only one. */
static hopvec_status choose_parent(hv_graph *graph, const hv_insertion *insertion, uint32_t dying,
                                   uint32_t *parent)
{
    uint32_t start = graph->root == dying ? HV_NONE : graph->root;
    for (size_t nth = insertion->nearest_count; nth--;) {
        uint32_t node = insertion->nearest[nth];
        if (node == dying || hv_state(&graph->nodes, node) != HV_LIVE)
            continue;
        if (hv_node_at(&graph->nodes, node)->children < HV_MAX_CHILDREN)
            *parent = node;
        start = node;
    }
    if (*parent != HV_NONE || start == HV_NONE)
        return HOPVEC_OK;
    return hv_tree_find_room(graph, start, dying, parent);
}

static void make_live(hv_graph *graph, const hv_insertion *insertion, const uint32_t *nodes,
                      uint32_t parent, const hv_removal *old)
{
    hv_nodes *table = &graph->nodes;
    hv_nodes_begin_change(table);
    hv_nodes_log_move(table, insertion->id);
    hv_node_to_change(table, nodes[0])->id = insertion->id;
    for (unsigned level = 0; level <= insertion->level; level++)
        hv_node_to_change(table, nodes[level])->state = HV_LIVE;
    graph->dead_records -= insertion->level + 1;
    graph->live_records += insertion->level + 1;
    graph->vectors++;
    hv_removal_finish(graph, old);
    hv_nodes_map_id(table, nodes[0]);
    hv_nodes_end_change(table);

    hv_tree_set_parent(graph, nodes[0], parent);
    uint32_t entry = graph->entry;
    if (parent == HV_NONE)
        graph->root = nodes[0];
    if (parent == HV_NONE || entry == HV_NONE ||
        insertion->level + (hv_state(table, entry) != HV_LIVE) > hv_node_at(table, entry)->level)
        graph->entry = nodes[insertion->level];
    graph->recent[graph->additions % HV_RECENT] = nodes[0];
    graph->additions++;
}

static hopvec_status add_nodes(hv_workspace *work, hv_insertion *insertion)
{
    hv_graph *graph = work->graph;
    uint32_t nodes[HV_MAX_LEVEL + 1], parent = HV_NONE;
    hv_removal old;
    HV_TRY(create_nodes(graph, insertion, nodes));
    HV_TRY(link_inward(work, insertion, nodes));
    HV_TRY(hv_removal_prepare(work, insertion->id, &old));
    HV_TRY(choose_parent(graph, insertion, old.count ? old.nodes[0] : HV_NONE, &parent));
    if (parent != HV_NONE)
        HV_TRY(hv_link_offer(work, parent, nodes[0], true));
    make_live(graph, insertion, nodes, parent, &old);
    return HOPVEC_OK;
}

static hopvec_status add_alias(hv_workspace *work, const hv_insertion *insertion)
{
    hv_nodes *table = &work->graph->nodes;
    hv_removal old;
    if (hv_nodes_find_owner(table, insertion->id) == insertion->twin)
        return HOPVEC_OK;
    HV_TRY(hv_removal_prepare(work, insertion->id, &old));
    hv_nodes_begin_change(table);
    hv_nodes_log_move(table, insertion->id);
    hv_removal_finish(work->graph, &old);
    hv_nodes_add_alias(table, insertion->twin, hv_nodes_take(table), insertion->id);
    hv_nodes_end_change(table);
    return HOPVEC_OK;
}

static hopvec_status apply(hv_workspace *work, hv_insertion *insertion)
{
    hv_graph *graph = work->graph;
    HV_TRY(bring_up_to_date(work, insertion));
    HV_TRY(reserve(graph, insertion));
    return insertion->twin == HV_NONE ? add_nodes(work, insertion) : add_alias(work, insertion);
}

hopvec_status hv_insertion_apply(hv_workspace *work, hv_insertion *insertion)
{
    hv_graph *graph = work->graph;
    HV_TRY(hv_sweep_step(work));
    hopvec_status status = apply(work, insertion);
    /* A vector on many levels can need more frames than the sweep has freed so far. */
    if (status == HOPVEC_FULL && !graph->pool.source.read && graph->dead_records &&
        graph->pool.unused_frames == 0) {
        HV_TRY(hv_sweep_all(work, NULL));
        status = apply(work, insertion);
    }
    return status;
}
