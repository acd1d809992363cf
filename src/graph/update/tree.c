/* The tree of protected links, which keeps every live vector reachable from the root. */
#include "base/error.h"
#include "graph/update/change.h"

/* Proving that a node is no descendant means climbing to the root. Sorted data can make that a
 * long way, and then the grandparent, which is always safe, serves instead. */
#define MAX_CLIMB 256

static bool is_child(hv_graph *graph, uint32_t node, uint32_t parent)
{
    return hv_owner(&graph->nodes, node) == node &&
           hv_node_at(&graph->nodes, node)->parent == parent;
}

static hopvec_status find_child(hv_graph *graph, uint32_t node, uint32_t except, uint32_t *child)
{
    hv_record header;
    HV_TRY(hv_graph_copy(graph, node, &header, sizeof header));
    *child = HV_NONE;
    HV_EACH_LANE (lane, header.lanes) {
        uint32_t other = header.links[lane];
        if (other != except && is_child(graph, other, node) &&
            (*child == HV_NONE || hv_node_at(&graph->nodes, other)->children <
                                      hv_node_at(&graph->nodes, *child)->children))
            *child = other;
    }
    if (*child == HV_NONE)
        return HV_FAIL(HOPVEC_CORRUPT, "node %u has no link to one of its children", node);
    return HOPVEC_OK;
}

hopvec_status hv_tree_find_room(hv_graph *graph, uint32_t start, uint32_t except, uint32_t *parent)
{
    *parent = start;
    for (uint32_t depth = 0; hv_node_at(&graph->nodes, *parent)->children >= HV_MAX_CHILDREN;) {
        if (depth++ > graph->live_records)
            return HV_FAIL(HOPVEC_CORRUPT, "node %u is its own ancestor", *parent);
        HV_TRY(find_child(graph, *parent, except, parent));
    }
    return HOPVEC_OK;
}

void hv_tree_set_parent(hv_graph *graph, uint32_t node, uint32_t parent)
{
    hv_node *entry = hv_node_to_change(&graph->nodes, node);
    if (entry->parent != HV_NONE)
        hv_node_at(&graph->nodes, entry->parent)->children--;
    if (parent != HV_NONE)
        hv_node_at(&graph->nodes, parent)->children++;
    entry->parent = parent;
}

static hopvec_status adopt(hv_workspace *work, uint32_t parent, uint32_t child)
{
    HV_TRY(hv_link_offer(work, parent, child, true));
    hv_tree_set_parent(work->graph, child, parent);
    return HOPVEC_OK;
}

/* A parent below `leaving` would do, if it is not below `child`; but the tree would grow deeper. */
static bool may_adopt(hv_graph *graph, uint32_t node, uint32_t leaving)
{
    if (hv_owner(&graph->nodes, node) != node ||
        hv_node_at(&graph->nodes, node)->children >= HV_MAX_CHILDREN)
        return false;
    for (unsigned climbed = 0; climbed < MAX_CLIMB && node != leaving; climbed++) {
        node = hv_node_at(&graph->nodes, node)->parent;
        if (node == HV_NONE)
            return true;
    }
    return false;
}

/* The nearest of the child's neighbours that may adopt it, or HV_NONE. */
static hopvec_status find_near_parent(hv_workspace *work, uint32_t child, uint32_t leaving,
                                      uint32_t *parent)
{
    hv_graph *graph = work->graph;
    uint64_t keys[HV_LINKS];
    hv_keys heap = {keys, 0, HV_LINKS};
    hv_pin pin;
    HV_TRY(hv_graph_pin(graph, child, HV_ACCESS_NORMAL, &pin));
    const hv_record *record = hv_pinned(&pin);
    const float *lengths = graph->layout.bits ? hv_part(record, graph->layout.lengths) : NULL;
    HV_EACH_LANE (lane, record->lanes) /* Without lengths, the least occluded are the nearest. */
        hv_heap_push(&heap, hv_key(lengths ? lengths[lane] : (float)record->occlusion[lane],
                                   record->links[lane]));
    hv_pool_unpin(&graph->pool, &pin);
    for (*parent = HV_NONE; heap.count && *parent == HV_NONE;) {
        uint32_t node = (uint32_t)hv_heap_pop(&heap);
        if (may_adopt(graph, node, leaving))
            *parent = node;
    }
    return HOPVEC_OK;
}

/* One of the root's children becomes the root, and the old root a node below it. */
static hopvec_status hand_over_root(hv_workspace *work, uint32_t root)
{
    hv_graph *graph = work->graph;
    uint32_t heir = HV_NONE, parent = HV_NONE;
    HV_TRY(find_child(graph, root, HV_NONE, &heir));
    HV_TRY(hv_tree_find_room(graph, heir, HV_NONE, &parent));
    HV_TRY(adopt(work, parent, root));
    hv_tree_set_parent(graph, heir, HV_NONE);
    graph->root = heir;
    return HOPVEC_OK;
}

hopvec_status hv_tree_make_leaf(hv_workspace *work, uint32_t node)
{
    hv_graph *graph = work->graph;
    hv_node *entry = hv_node_at(&graph->nodes, node);
    if (entry->children && entry->parent == HV_NONE)
        HV_TRY(hand_over_root(work, node));
    for (unsigned left = entry->children; left; left--) {
        uint32_t child = HV_NONE, parent = HV_NONE;
        HV_TRY(find_child(graph, node, HV_NONE, &child));
        HV_TRY(find_near_parent(work, child, node, &parent));
        if (parent == HV_NONE)
            HV_TRY(hv_tree_find_room(graph, entry->parent, node, &parent));
        HV_TRY(adopt(work, parent, child));
    }
    if (entry->children)
        return HV_FAIL(HOPVEC_CORRUPT, "node %u is its own ancestor", node);
    return HOPVEC_OK;
}
