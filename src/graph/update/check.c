/* Validating the graph against the invariants in graph.h. */
#include "api/workspace.h"
#include "base/error.h"

#include <math.h>

#define FAULT(...) HV_FAIL(HOPVEC_CORRUPT, __VA_ARGS__)

static hopvec_status check_links(hv_graph *graph, uint32_t node, const hv_record *record)
{
    hv_nodes *nodes = &graph->nodes;
    hv_node *entry = hv_node_at(nodes, node);
    bool swept = graph->sweeping && node < graph->sweep_position && entry->state != HV_DOOMED;
    unsigned children = 0;
    HV_EACH_LANE (lane, ~record->lanes)
        if (record->links[lane])
            return FAULT("node %u has a link in a lane that is not in use", node);
    HV_EACH_LANE (lane, record->lanes) {
        uint32_t other = record->links[lane];
        hv_node *target = hv_node_at(nodes, other);
        if (other == node || hv_record_lane_of(record, other) != lane)
            return FAULT("node %u links to node %u twice, or to itself", node, other);
        if (target->state < HV_LIVE || (swept && target->state == HV_DOOMED))
            return FAULT("node %u links to node %u, which has been given up", node, other);
        if (target->level != entry->level)
            return FAULT("node %u links to node %u, which is on another level", node, other);
        children += target->state == HV_LIVE && target->parent == node;
    }
    if (children != entry->children)
        return FAULT("node %u has %u children, but links to %u", node, entry->children, children);
    return HOPVEC_OK;
}

static bool is_live_on(hv_graph *graph, uint32_t node, unsigned level)
{
    return node != HV_NONE && hv_state(&graph->nodes, node) == HV_LIVE &&
           hv_node_at(&graph->nodes, node)->level == level;
}

static hopvec_status check_levels(hv_graph *graph, uint32_t node, const hv_record *record)
{
    unsigned level = hv_node_at(&graph->nodes, node)->level;
    if ((level ? !is_live_on(graph, record->down, level - 1) : record->down != HV_NONE) ||
        (record->up != HV_NONE && !is_live_on(graph, record->up, level + 1)))
        return FAULT("node %u is not joined to the levels above and below it", node);
    if (!level)
        return HOPVEC_OK;
    hv_pin pin;
    hopvec_status status = hv_graph_pin(graph, record->down, HV_ACCESS_SCAN, &pin);
    if (status != HOPVEC_OK) /* Damage to that record is found in its own turn. */
        return status == HOPVEC_CORRUPT ? HOPVEC_OK : status;
    bool same = hv_pinned(&pin)->up == node &&
                hv_record_same_vector(&graph->layout, record, hv_pinned(&pin));
    hv_pool_unpin(&graph->pool, &pin);
    return same ? HOPVEC_OK : FAULT("node %u differs from the node below it", node);
}

static hopvec_status check_numbers(hv_workspace *work, uint32_t node, const hv_record *record)
{
    const hv_layout *layout = &work->graph->layout;
    if (!hv_record_vector_is_sound(layout, record, work->probe.point))
        return FAULT("the vector of node %u does not have its recorded length", node);
    const float *factors = hv_part(record, layout->base);
    for (size_t nth = 0; nth < (layout->codes - layout->base) / sizeof *factors; nth++)
        if (!isfinite(factors[nth]))
            return FAULT("a sketch of node %u is not finite", node);
    return HOPVEC_OK;
}

/* Reads the store's copy where there is one, since the cache may hide damage to it. */
static hopvec_status check_record(hv_workspace *work, uint32_t node)
{
    hv_graph *graph = work->graph;
    const hv_source *source = &graph->pool.source;
    if (source->read && !hv_pool_is_dirty(&graph->pool, node))
        HV_TRY(hv_explain_read(graph, node,
                               source->read(source->owner, node, (uint8_t *)work->record)));
    else
        HV_TRY(hv_graph_copy(graph, node, work->record, graph->layout.bytes));
    if (hv_is_lost(graph, node, work->record))
        return hv_fail_lost(graph, node);
    HV_TRY(check_links(graph, node, work->record));
    HV_TRY(check_numbers(work, node, work->record));
    if (hv_state(&graph->nodes, node) == HV_LIVE)
        HV_TRY(check_levels(graph, node, work->record));
    return HOPVEC_OK;
}

/* Every parent links to its children, so a node is reachable if its ancestors end at the root. */
static hopvec_status check_reachable(hv_graph *graph, uint32_t node, uint8_t *reached)
{
    uint32_t top = node;
    for (uint32_t climbed = 0; top != graph->root && !(reached[top / 8] >> top % 8 & 1);) {
        top = hv_node_at(&graph->nodes, top)->parent;
        if (!is_live_on(graph, top, 0) || climbed++ > graph->live_records)
            return FAULT("node %u cannot be reached from the root", node);
    }
    for (; node != top; node = hv_node_at(&graph->nodes, node)->parent)
        reached[node / 8] |= (uint8_t)(1u << node % 8);
    return HOPVEC_OK;
}

/* Makes a fault a finding. */
static hopvec_status note(hv_findings *findings, hopvec_status status)
{
    if (status == HOPVEC_CORRUPT)
        hv_found(findings, NULL);
    return status == HOPVEC_CORRUPT ? HOPVEC_OK : status;
}

/* A fault in the record of a live vector is a finding for each of its ids. */
static hopvec_status note_record(hv_workspace *work, uint32_t node, hv_findings *findings)
{
    hv_nodes *nodes = &work->graph->nodes;
    hopvec_status status = check_record(work, node);
    if (status != HOPVEC_CORRUPT || hv_owner(nodes, node) != node)
        return note(findings, status);
    for (uint32_t holder = node; holder != HV_NONE; holder = hv_node_at(nodes, holder)->next) {
        uint64_t id = hv_node_at(nodes, holder)->id;
        if (holder != node)
            hv_set_message("%s: id %llu has the same record as id %llu", work->graph->name,
                           (unsigned long long)id, (unsigned long long)hv_node_at(nodes, node)->id);
        hv_found(findings, &id);
    }
    return HOPVEC_OK;
}

static hopvec_status check_id(hv_graph *graph, uint32_t node)
{
    hv_nodes *nodes = &graph->nodes;
    if (!is_live_on(graph, hv_owner(nodes, node), 0) ||
        hv_nodes_find(nodes, hv_node_at(nodes, node)->id) != node)
        return FAULT("the id of node %u does not lead to its vector", node);
    return HOPVEC_OK;
}

static hopvec_status check_totals(hv_graph *graph)
{
    hv_nodes *nodes = &graph->nodes;
    uint64_t ids = 0, vectors = 0, live = 0, dead = 0;
    for (uint32_t node = 0; node < nodes->limit; node++) {
        ids += hv_owner(nodes, node) != HV_NONE;
        vectors += hv_owner(nodes, node) == node;
        live += hv_state(nodes, node) == HV_LIVE;
        dead += hv_state(nodes, node) > HV_LIVE;
    }
    if (ids != nodes->id_count || vectors != graph->vectors || live != graph->live_records ||
        dead != graph->dead_records)
        return FAULT("the counts of ids and records differ from the node table");
    if (live && (graph->entry == HV_NONE || hv_state(nodes, graph->entry) < HV_LIVE))
        return FAULT("the graph has no entry point");
    return HOPVEC_OK;
}

static hopvec_status check_nodes(hv_workspace *work, uint8_t *reached, const hv_progress *progress,
                                 hv_findings *findings)
{
    hv_graph *graph = work->graph;
    hv_nodes *nodes = &graph->nodes;
    for (uint32_t node = 0; node < nodes->limit; node++) {
        uint32_t owner = hv_owner(nodes, node);
        if (node % HV_CHUNK == 0)
            HV_TRY(hv_report(progress, node, nodes->limit));
        if (hv_state(nodes, node) >= HV_LIVE)
            HV_TRY(note_record(work, node, findings));
        if (owner == node)
            HV_TRY(note(findings, check_reachable(graph, node, reached)));
        if (owner != HV_NONE)
            HV_TRY(note(findings, check_id(graph, node)));
    }
    return note(findings, check_totals(graph));
}

hopvec_status hv_graph_check(hv_graph *graph, const hv_progress *progress, hv_findings *findings)
{
    hv_workspace *work = NULL;
    HV_TRY(hv_workspace_take(graph, &work));
    uint8_t *reached = hv_allocate_zeroed(graph->memory, graph->nodes.limit / 8 + 1, 1);
    hopvec_status status =
        reached ? check_nodes(work, reached, progress, findings) : HOPVEC_NO_MEMORY;
    hv_release(graph->memory, reached);
    hv_workspace_return(work);
    return status;
}
