/* An id leaves the node table. If it was its vector's last, the owner leaves the tree, and the
 * vector's nodes die. */
#include "graph/update/remove.h"

#include "graph/update/tree.h"

hopvec_status hv_removal_prepare(hv_pair *scratch, uint64_t id, hv_removal *removal)
{
    const hv_nodes *nodes = &scratch->op->graph->nodes;
    uint32_t node = removal->holder = hv_nodes_find(nodes, id);
    removal->count = 0;
    if (node == HV_NONE || !hv_is_sole_id(nodes, node))
        return HOPVEC_OK;
    while (node != HV_NONE) {
        hv_record header;
        if (!hv_is_live(nodes, node) || hv_level(nodes, node) != removal->count)
            return HV_FAIL(HOPVEC_CORRUPT, "node %u is not the next level of node %u", node,
                           removal->holder);
        HV_TRY(hv_copy_header(scratch->op, node, &header));
        removal->nodes[removal->count++] = node;
        node = header.up;
    }
    return hv_tree_make_leaf(scratch, removal->holder);
}

void hv_removal_finish(hv_graph *graph, const hv_removal *removal)
{
    if (removal->holder == HV_NONE)
        return;
    hv_nodes_remove_id(&graph->nodes, removal->holder);
    if (!removal->count)
        return;
    hv_tree_detach_leaf(graph, removal->holder);
    hv_nodes_mark_dead(&graph->nodes, removal->nodes, removal->count);
    (void)hv_graph_keep_room(graph, graph->nodes.owners); /* Less room is never refused. */
}

hopvec_status hv_remove(hv_updater *updater, uint64_t id, bool *removed)
{
    hv_graph *graph = updater->op->graph;
    hv_removal removal;
    *removed = false;
    if (hv_nodes_find(&graph->nodes, id) == HV_NONE)
        return HOPVEC_OK;
    HV_TRY(hv_sweep_step(&updater->sweeper, id));
    HV_TRY(hv_removal_prepare(&updater->pair, id, &removal));
    hv_nodes_begin_id_change(&graph->nodes);
    hv_removal_finish(graph, &removal);
    hv_nodes_end_id_change(&graph->nodes);
    hv_sweep_if_empty(graph);
    *removed = true;
    return HOPVEC_OK;
}
