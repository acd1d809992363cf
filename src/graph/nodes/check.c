/* The check. */
#include "graph/nodes/check.h"

#include "graph/record/vector.h"

#include <math.h>

#define FAULT(...) HV_FAIL(HOPVEC_CORRUPT, __VA_ARGS__)

typedef struct checker {
    hv_operation *op;
    hv_findings *findings;
    hv_record *record; /* The one at hand, */
    float *vector;     /* and its vector. */
    uint8_t *reached;  /* A bit for each node that is known to hang from the root. */
} checker;

static hopvec_status check_links(const hv_graph *graph, uint32_t node, const hv_record *record)
{
    const hv_nodes *nodes = &graph->nodes;
    const hv_node *entry = hv_node_at(nodes, node);
    bool doomed = hv_state_relaxed(nodes, node) == HV_DOOMED;
    bool swept = graph->sweep.running && node < graph->sweep.position;
    unsigned children = 0;
    HV_EACH_POSITION (position, ~record->occupied)
        if (record->links[position])
            return FAULT("node %u has a link in a position that is not in use", node);
    HV_EACH_POSITION (position, record->occupied) {
        uint32_t other = record->links[position];
        hv_node_state state = hv_state_relaxed(nodes, other);
        if (other == node || hv_position_of(record, other) != position)
            return FAULT("node %u links to node %u twice, or to itself", node, other);
        if (doomed) /* G1 */
            continue;
        if (!hv_state_has_record(state) || (swept && state == HV_DOOMED))
            return FAULT("node %u links to node %u, which has been given up", node, other);
        if (hv_level(nodes, other) != hv_level(nodes, node))
            return FAULT("node %u links to node %u, which is on another level", node, other);
        children += state == HV_LIVE && hv_parent(nodes, other) == node;
    }
    if (children != entry->children)
        return FAULT("node %u has %u children, but links to %u", node, entry->children, children);
    return HOPVEC_OK;
}

static hopvec_status check_levels(hv_operation *op, uint32_t node, const hv_record *record)
{
    const hv_graph *graph = op->graph;
    unsigned level = hv_level(&graph->nodes, node);
    if ((level ? !hv_is_live_on(&graph->nodes, record->down, level - 1)
               : record->down != HV_NONE) ||
        (record->up != HV_NONE && !hv_is_live_on(&graph->nodes, record->up, level + 1)))
        return FAULT("node %u is not joined to the levels above and below it", node);
    if (!level)
        return HOPVEC_OK;
    hv_pin pin;
    hopvec_status status = hv_pin_record(op, record->down, HV_ACCESS_SCAN, &pin);
    if (status != HOPVEC_OK) /* Damage to that record is found in its own turn. */
        return status == HOPVEC_CORRUPT ? HOPVEC_OK : status;
    bool same = hv_pinned(&pin)->up == node &&
                hv_record_same_vector(&graph->layout, record, hv_pinned(&pin));
    hv_unpin(op, &pin);
    return same ? HOPVEC_OK : FAULT("node %u differs from the node below it", node);
}

static hopvec_status check_numbers(checker *check, uint32_t node, const hv_record *record)
{
    const hv_layout *layout = &check->op->graph->layout;
    if (!hv_record_vector_is_sound(layout, record, check->vector))
        return FAULT("the vector of node %u does not have its recorded length", node);
    const float *factors = hv_part(record, layout->base);
    for (size_t nth = 0; nth < (layout->sketches - layout->base) / sizeof *factors; nth++)
        if (!isfinite(factors[nth]))
            return FAULT("a sketch of node %u is not finite", node);
    return HOPVEC_OK;
}

/* Reads the store's copy where there is one, since the cache may hide damage to it. */
static hopvec_status check_record(checker *check, uint32_t node)
{
    hv_graph *graph = check->op->graph;
    if (hv_graph_in_memory(graph) || hv_pool_is_dirty(&graph->pool, node))
        HV_TRY(hv_copy_record(check->op, node, check->record));
    else
        HV_TRY(hv_explain_read(check->op, node,
                               hv_pool_read_source(&graph->pool, node, (uint8_t *)check->record)));
    if (hv_is_lost(graph, node, check->record))
        return hv_fail_lost(graph, node);
    HV_TRY(check_links(graph, node, check->record));
    HV_TRY(check_numbers(check, node, check->record));
    if (hv_state_relaxed(&graph->nodes, node) == HV_LIVE)
        HV_TRY(check_levels(check->op, node, check->record));
    return HOPVEC_OK;
}

/* Every parent links to its children, so a node is reachable if its ancestors end at the root. */
static hopvec_status check_reachable(const hv_graph *graph, uint32_t node, uint8_t *reached)
{
    uint32_t top = node;
    for (uint32_t climbed = 0; top != hv_graph_root(graph) && !(reached[top / 8] >> top % 8 & 1);) {
        top = hv_parent(&graph->nodes, top);
        if (!hv_is_live_on(&graph->nodes, top, 0) || climbed++ > hv_live_records(&graph->nodes))
            return FAULT("node %u cannot be reached from the root", node);
    }
    for (; node != top; node = hv_parent(&graph->nodes, node))
        reached[node / 8] |= (uint8_t)(1u << node % 8);
    return HOPVEC_OK;
}

/* Makes a fault a finding. */
static hopvec_status note(hv_findings *findings, hopvec_status status)
{
    if (status == HOPVEC_CORRUPT)
        hv_report_finding(findings, NULL);
    return status == HOPVEC_CORRUPT ? HOPVEC_OK : status;
}

/* A fault in the record of a live vector is a finding for each of its ids. */
static hopvec_status note_record(checker *check, uint32_t node)
{
    hv_findings *findings = check->findings;
    const hv_nodes *nodes = &check->op->graph->nodes;
    hopvec_status status = check_record(check, node);
    if (status != HOPVEC_CORRUPT || !hv_is_owner(nodes, node))
        return note(findings, status);
    for (uint32_t holder = node; holder != HV_NONE; holder = hv_next_alias(nodes, holder)) {
        uint64_t id = hv_id(nodes, holder);
        if (holder != node)
            hv_set_message("%s: id %llu has the same record as id %llu", check->op->graph->name,
                           (unsigned long long)id, (unsigned long long)hv_id(nodes, node));
        hv_report_finding(findings, &id);
    }
    return HOPVEC_OK;
}

static hopvec_status check_id(const hv_graph *graph, uint32_t node)
{
    const hv_nodes *nodes = &graph->nodes;
    if (!hv_is_live_on(&graph->nodes, hv_owner(nodes, node), 0) ||
        hv_nodes_find(nodes, hv_id(nodes, node)) != node)
        return FAULT("the id of node %u does not lead to its vector", node);
    return HOPVEC_OK;
}

static hopvec_status check_totals(const hv_graph *graph)
{
    const hv_nodes *nodes = &graph->nodes;
    uint64_t ids = 0, owners = 0, live = 0, dead = 0;
    for (uint32_t node = 0; node < hv_node_limit_relaxed(nodes); node++) {
        ids += hv_owner(nodes, node) != HV_NONE;
        owners += hv_owner(nodes, node) == node;
        live += hv_state_relaxed(nodes, node) == HV_LIVE;
        dead += hv_state_relaxed(nodes, node) > HV_LIVE;
    }
    if (ids != hv_id_count(nodes) || owners != nodes->owners || live != hv_live_records(nodes) ||
        dead != hv_dead_records(nodes))
        return FAULT("the counts of ids and records differ from the node table");
    if (live && (hv_graph_entry(graph) == HV_NONE || !hv_has_record(nodes, hv_graph_entry(graph))))
        return FAULT("the graph has no entry point");
    return HOPVEC_OK;
}

static hopvec_status check_nodes(checker *check, const hv_progress *progress)
{
    hv_findings *findings = check->findings;
    const hv_graph *graph = check->op->graph;
    const hv_nodes *nodes = &graph->nodes;
    for (uint32_t node = 0; node < hv_node_limit_relaxed(nodes); node++) {
        uint32_t owner = hv_owner(nodes, node);
        if (node % HV_STEPS_PER_REPORT == 0)
            HV_TRY(hv_report_progress(progress, node, hv_node_limit_relaxed(nodes)));
        if (hv_has_record(nodes, node))
            HV_TRY(note_record(check, node));
        if (owner == node)
            HV_TRY(note(findings, check_reachable(graph, node, check->reached)));
        if (owner != HV_NONE)
            HV_TRY(note(findings, check_id(graph, node)));
    }
    return note(findings, check_totals(graph));
}

hopvec_status hv_graph_check(hv_operation *op, const hv_progress *progress, hv_findings *findings)
{
    const hv_graph *graph = op->graph;
    checker check = {
        .op = op,
        .findings = findings,
        .record = hv_allocate(op->memory, 1, graph->layout.bytes),
        .vector = hv_allocate(op->memory, graph->layout.dim, sizeof(float)),
        .reached = hv_allocate_zeroed(op->memory, hv_node_limit_relaxed(&graph->nodes) / 8 + 1, 1),
    };
    hopvec_status status = check.record && check.vector && check.reached
                               ? check_nodes(&check, progress)
                               : HOPVEC_NO_MEMORY;
    hv_release(op->memory, check.record);
    hv_release(op->memory, check.vector);
    hv_release(op->memory, check.reached);
    return status;
}
