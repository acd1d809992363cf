/* Making stand-ins, and taking a damaged vector off the upper levels. */
#include "graph/update/mend.h"

#include "graph/record/vector.h"

/* `source` is a readable node with the same vector, or HV_NONE. */
static hopvec_status make_stand_in(hv_operation *op, uint32_t source, hv_record *record)
{
    const hv_layout *layout = &op->graph->layout;
    if (source != HV_NONE) {
        hv_pin pin;
        HV_TRY(hv_pin_record(op, source, HV_ACCESS_SCAN, &pin));
        hv_record_init_from(layout, hv_pinned(&pin), record);
        hv_unpin(op, &pin);
        return HOPVEC_OK;
    }
    float *vector = hv_allocate_zeroed(op->memory, layout->dim, sizeof *vector);
    if (!vector)
        return HOPVEC_NO_MEMORY;
    vector[0] = 1; /* Any vector that every metric accepts. */
    hv_record_init(layout, vector, record);
    record->lost = 1;
    hv_release(op->memory, vector);
    return HOPVEC_OK;
}

/* With sketches of zeros, each child is estimated to be as near as its parent. */
static void link_to_children(const hv_nodes *nodes, uint32_t node, hv_record *record)
{
    unsigned position = 0, children = hv_node_at(nodes, node)->children;
    for (uint32_t child = 0; child < hv_node_limit_relaxed(nodes) && position < children; child++) {
        if (hv_is_owner(nodes, child) && hv_parent(nodes, child) == node) {
            record->occupied |= 1u << position;
            record->links[position++] = child;
        }
    }
}

static hopvec_status replace_record(hv_operation *op, uint32_t node, uint32_t source)
{
    hv_record *record = hv_allocate(op->memory, 1, op->graph->layout.bytes);
    hopvec_status status = record ? make_stand_in(op, source, record) : HOPVEC_NO_MEMORY;
    if (status == HOPVEC_OK) {
        link_to_children(&op->graph->nodes, node, record);
        status = hv_overwrite_record(op, node, record);
    }
    hv_release(op->memory, record);
    return status;
}

static hopvec_status detach_from_below(hv_operation *op, uint32_t node)
{
    uint32_t below;
    hv_record *record = NULL;
    HV_TRY(hv_find_adjoining(op->graph, node, HV_BELOW, UINT32_MAX, &below));
    if (below == HV_NONE)
        return HOPVEC_OK;
    HV_TRY(hv_begin_change(op, below, HV_MODIFY, &record));
    record->up = HV_NONE;
    hv_end_change(op, below);
    return HOPVEC_OK;
}

/* The vector leaves the upper levels from the damaged node up. If that is on level 0, a node above
 * it has a copy of the vector, and then nothing is lost. */
static hopvec_status mend_live_node(hv_operation *op, uint32_t node)
{
    hv_graph *graph = op->graph;
    uint32_t tower[HV_MAX_LEVEL + 2] = {node};
    size_t height = 0;
    for (; tower[height] != HV_NONE; height++)
        HV_TRY(hv_find_adjoining(graph, tower[height], HV_ABOVE, UINT32_MAX, &tower[height + 1]));
    if (hv_level(&graph->nodes, node) == 0) {
        HV_TRY(replace_record(op, node, tower[1]));
        hv_nodes_mark_dead(&graph->nodes, tower + 1, height - 1);
        return HOPVEC_OK;
    }
    HV_TRY(detach_from_below(op, node));
    hv_nodes_mark_dead(&graph->nodes, tower, height);
    return replace_record(op, node, HV_NONE);
}

hopvec_status hv_mend_node(hv_operation *op, uint32_t node)
{
    hv_graph *graph = op->graph;
    hv_pin pin;
    if (node >= hv_node_limit_relaxed(&graph->nodes) || !hv_has_record(&graph->nodes, node))
        return HOPVEC_OK;
    hopvec_status status = hv_pool_pin(&graph->pool, node, HV_ACCESS_SCAN, &pin);
    if (status == HOPVEC_OK && hv_pinned(&pin))
        hv_unpin(op, &pin);
    if (status != HOPVEC_CORRUPT)
        return status;
    hv_graph_note_reuse(graph);
    status = hv_is_live(&graph->nodes, node) ? mend_live_node(op, node)
                                             : replace_record(op, node, HV_NONE);
    hv_graph_renew_entry(graph);
    return status;
}
