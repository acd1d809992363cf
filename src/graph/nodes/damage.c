/* Naming and mending damaged records. A damaged record cannot say which nodes hold the same vector
 * on other levels, so these are found by asking their own records. */
#include "graph/nodes/damage.h"

#include <stdio.h>
#include <string.h>

#define NEARBY 128 /* How far a message looks for those nodes. They are made together. */

static _Thread_local uint32_t damaged_node = HV_NONE;

uint32_t hv_take_damaged_node(void)
{
    uint32_t node = damaged_node;
    damaged_node = HV_NONE;
    return node;
}

/* The readable live node that is directly above or below `node`, among the next `reach` numbers in
 * that direction; or HV_NONE. */
static hopvec_status find_adjoining(hv_graph *graph, uint32_t node, bool above, uint32_t reach,
                                    uint32_t *found)
{
    hv_nodes *nodes = &graph->nodes;
    uint64_t limit = nodes->limit;
    int level = hv_node_at(nodes, node)->level + (above ? 1 : -1);
    *found = HV_NONE;
    for (uint64_t step = 1; step < limit && step <= reach && *found == HV_NONE; step++) {
        uint32_t other = (uint32_t)((above ? node + step : node + limit - step) % limit);
        if (hv_state(nodes, other) != HV_LIVE || hv_node_at(nodes, other)->level != level)
            continue;
        hv_pin pin;
        hopvec_status status = hv_pool_pin(&graph->pool, other, HV_ACCESS_SCAN, &pin);
        if (status == HOPVEC_CORRUPT || status == HOPVEC_NOT_FOUND)
            continue;
        HV_TRY(status);
        if ((above ? hv_pinned(&pin)->down : hv_pinned(&pin)->up) == node)
            *found = other;
        hv_pool_unpin(&graph->pool, &pin);
    }
    return HOPVEC_OK;
}

/* ---- Naming ---------------------------------------------------------------------------------- */

static hopvec_status name_the_id(hv_graph *graph, uint32_t node, const char *fault)
{
    hv_nodes *nodes = &graph->nodes;
    if (hv_state(nodes, node) != HV_LIVE)
        return HV_FAIL(HOPVEC_CORRUPT,
                       "%s: it held a removed vector. Compact the index; or " HV_SALVAGE_ADVICE,
                       fault);
    uint32_t base = node;
    while (base != HV_NONE && hv_node_at(nodes, base)->level > 0)
        (void)find_adjoining(graph, base, false, NEARBY, &base);
    if (base == HV_NONE)
        return HV_FAIL(HOPVEC_CORRUPT,
                       "%s: it held an upper level's copy of a vector. Compact the "
                       "index; or " HV_SALVAGE_ADVICE,
                       fault);
    unsigned long long id = hv_node_at(nodes, base)->id;
    if (base != node)
        return HV_FAIL(HOPVEC_CORRUPT,
                       "%s: it held an upper level's copy of id %llu. Compact the "
                       "index; or " HV_SALVAGE_ADVICE,
                       fault, id);
    return HV_FAIL(HOPVEC_CORRUPT,
                   "%s: it held id %llu%s. Remove or replace that; or " HV_SALVAGE_ADVICE, fault,
                   id, hv_node_at(nodes, node)->next == HV_NONE ? "" : " and its duplicates");
}

hopvec_status hv_explain_read(hv_graph *graph, uint32_t node, hopvec_status status)
{
    if (status != HOPVEC_CORRUPT)
        return status;
    char fault[HV_MESSAGE_BYTES];
    snprintf(fault, sizeof fault, "%.800s", hopvec_last_error());
    damaged_node = node;
    return name_the_id(graph, node, fault);
}

hopvec_status hv_fail_lost(hv_graph *graph, uint32_t node)
{
    char fault[HV_MESSAGE_BYTES];
    snprintf(fault, sizeof fault, "%.700s: record %u was found damaged", graph->name, node);
    return name_the_id(graph, node, fault);
}

/* ---- Mending --------------------------------------------------------------------------------- */

/* `source` is a readable node with the same vector, or HV_NONE. */
static hopvec_status make_stand_in(hv_graph *graph, uint32_t source, hv_record *record)
{
    const hv_layout *layout = &graph->layout;
    if (source != HV_NONE) {
        hv_pin pin;
        HV_TRY(hv_graph_pin(graph, source, HV_ACCESS_SCAN, &pin));
        hv_record_init_from(layout, hv_pinned(&pin), record);
        hv_pool_unpin(&graph->pool, &pin);
        return HOPVEC_OK;
    }
    float *vector = hv_allocate_zeroed(graph->memory, layout->dim, sizeof *vector);
    if (!vector)
        return HOPVEC_NO_MEMORY;
    vector[0] = 1; /* Any vector that every metric accepts. */
    hv_record_init(layout, vector, record);
    record->lost = 1;
    hv_release(graph->memory, vector);
    return HOPVEC_OK;
}

/* With sketches of zeros, each child is estimated to be as near as its parent. */
static void link_to_children(hv_nodes *nodes, uint32_t node, hv_record *record)
{
    unsigned lane = 0;
    for (uint32_t child = 0; child < nodes->limit && lane < HV_LINKS; child++) {
        if (hv_owner(nodes, child) == child && hv_node_at(nodes, child)->parent == node) {
            record->lanes |= 1u << lane;
            record->links[lane++] = child;
        }
    }
}

static hopvec_status replace_record(hv_graph *graph, uint32_t node, uint32_t source)
{
    hv_record *frame, *record = hv_allocate(graph->memory, 1, graph->layout.bytes);
    hopvec_status status = record ? make_stand_in(graph, source, record) : HOPVEC_NO_MEMORY;
    if (status == HOPVEC_OK) {
        link_to_children(&graph->nodes, node, record);
        status = hv_graph_begin_change(graph, node, true, &frame);
    }
    if (status == HOPVEC_OK) {
        memcpy(frame, record, graph->layout.bytes);
        hv_graph_end_change(graph, node);
    }
    hv_release(graph->memory, record);
    return status;
}

static hopvec_status detach_from_below(hv_graph *graph, uint32_t node)
{
    uint32_t below;
    hv_record *record;
    HV_TRY(find_adjoining(graph, node, false, UINT32_MAX, &below));
    if (below == HV_NONE)
        return HOPVEC_OK;
    HV_TRY(hv_graph_begin_change(graph, below, false, &record));
    record->up = HV_NONE;
    hv_graph_end_change(graph, below);
    return HOPVEC_OK;
}

/* The vector leaves the upper levels from the damaged node up. If that is on level 0, a node above
 * it has a copy of the vector, and then nothing is lost. */
static hopvec_status mend_live_node(hv_graph *graph, uint32_t node)
{
    uint32_t tower[HV_MAX_LEVEL + 2] = {node};
    size_t height = 0;
    for (; tower[height] != HV_NONE; height++)
        HV_TRY(find_adjoining(graph, tower[height], true, UINT32_MAX, &tower[height + 1]));
    if (hv_node_at(&graph->nodes, node)->level == 0) {
        HV_TRY(replace_record(graph, node, tower[1]));
        hv_graph_mark_dead(graph, tower + 1, height - 1);
        return HOPVEC_OK;
    }
    HV_TRY(detach_from_below(graph, node));
    hv_graph_mark_dead(graph, tower, height);
    return replace_record(graph, node, HV_NONE);
}

hopvec_status hv_mend_node(hv_graph *graph, uint32_t node)
{
    hv_pin pin;
    if (node >= graph->nodes.limit || hv_state(&graph->nodes, node) < HV_LIVE)
        return HOPVEC_OK;
    hopvec_status status = hv_pool_pin(&graph->pool, node, HV_ACCESS_SCAN, &pin);
    if (status == HOPVEC_OK)
        hv_pool_unpin(&graph->pool, &pin);
    if (status != HOPVEC_CORRUPT)
        return status;
    graph->reuses++; /* Plans made before this are stale. */
    status = hv_state(&graph->nodes, node) == HV_LIVE ? mend_live_node(graph, node)
                                                      : replace_record(graph, node, HV_NONE);
    hv_graph_renew_entry(graph);
    return status;
}
