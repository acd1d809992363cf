/* Removing. A removed vector's nodes stay in the graph, dead, until a sweep has repaired the links
 * to them: many links are one-way, so no local search would find them all. */
#include "base/error.h"
#include "graph/update/change.h"

hopvec_status hv_removal_prepare(hv_workspace *work, uint64_t id, hv_removal *removal)
{
    hv_graph *graph = work->graph;
    uint32_t node = removal->holder = hv_nodes_find(&graph->nodes, id);
    removal->count = 0;
    if (node == HV_NONE || !hv_is_sole_id(&graph->nodes, node))
        return HOPVEC_OK;
    while (node != HV_NONE) {
        hv_record header;
        if (hv_state(&graph->nodes, node) != HV_LIVE ||
            hv_node_at(&graph->nodes, node)->level != removal->count)
            return HV_FAIL(HOPVEC_CORRUPT, "node %u is not the next level of node %u", node,
                           removal->holder);
        HV_TRY(hv_graph_copy(graph, node, &header, sizeof header));
        removal->nodes[removal->count++] = node;
        node = header.up;
    }
    return hv_tree_make_leaf(work, removal->holder);
}

void hv_removal_finish(hv_graph *graph, const hv_removal *removal)
{
    if (removal->holder == HV_NONE)
        return;
    hv_nodes_remove_id(&graph->nodes, removal->holder);
    if (!removal->count)
        return;
    hv_tree_set_parent(graph, removal->holder, HV_NONE);
    if (graph->root == removal->holder)
        graph->root = HV_NONE;
    hv_graph_mark_dead(graph, removal->nodes, removal->count);
    (void)hv_graph_keep_room(graph, --graph->vectors); /* Less room is never refused. */
}

hopvec_status hv_graph_remove(hv_workspace *work, uint64_t id, bool *removed)
{
    hv_graph *graph = work->graph;
    hv_removal removal;
    *removed = false;
    if (hv_nodes_find(&graph->nodes, id) == HV_NONE)
        return HOPVEC_OK;
    HV_TRY(hv_sweep_step(work));
    HV_TRY(hv_removal_prepare(work, id, &removal));
    hv_nodes_begin_change(&graph->nodes);
    hv_removal_finish(graph, &removal);
    hv_nodes_end_change(&graph->nodes);
    hv_sweep_if_empty(graph);
    *removed = true;
    return HOPVEC_OK;
}
