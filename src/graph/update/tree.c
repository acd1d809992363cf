/* Choosing parents. */
#include "graph/update/tree.h"

#include "base/heap.h"
#include "graph/update/link.h"

static void set_root(hv_graph *graph, uint32_t node)
{
    atomic_store_explicit(&graph->root, node, memory_order_release);
}

static bool has_room(const hv_nodes *nodes, uint32_t node)
{
    return hv_node_at(nodes, node)->children < HV_MAX_CHILDREN;
}

static hopvec_status fail_cycle(uint32_t node)
{
    return HV_FAIL(HOPVEC_CORRUPT, "node %u is its own ancestor", node);
}

/* The child, other than `except`, that has the fewest children of its own. */
static hopvec_status find_child(hv_operation *op, uint32_t node, uint32_t except, uint32_t *child)
{
    const hv_nodes *nodes = &op->graph->nodes;
    hv_record header;
    HV_TRY(hv_copy_header(op, node, &header));
    *child = HV_NONE;
    HV_EACH_POSITION (position, header.occupied) {
        uint32_t other = header.links[position];
        const hv_node *entry = hv_node_at(nodes, other);
        if (other != except && hv_is_owner(nodes, other) && hv_parent(nodes, other) == node &&
            (*child == HV_NONE || entry->children < hv_node_at(nodes, *child)->children))
            *child = other;
    }
    if (*child == HV_NONE)
        return HV_FAIL(HOPVEC_CORRUPT, "node %u has no link to one of its children", node);
    return HOPVEC_OK;
}

/* Finds a node with room for a child: `start` or one below it, but not `except` or below that. */
static hopvec_status find_room(hv_operation *op, uint32_t start, uint32_t except, uint32_t *parent)
{
    const hv_nodes *nodes = &op->graph->nodes;
    *parent = start;
    for (uint32_t depth = 0; !has_room(nodes, *parent);) {
        if (depth++ > hv_live_records(nodes))
            return fail_cycle(*parent);
        HV_TRY(find_child(op, *parent, except, parent));
    }
    return HOPVEC_OK;
}

hopvec_status hv_tree_choose_parent(hv_operation *op, const uint32_t *nearest, size_t count,
                                    uint32_t leaving, uint32_t *parent)
{
    const hv_graph *graph = op->graph;
    uint32_t start = hv_graph_root(graph) == leaving ? HV_NONE : hv_graph_root(graph);
    *parent = HV_NONE;
    for (size_t nth = count; nth--;) {
        if (nearest[nth] == leaving || !hv_is_owner(&graph->nodes, nearest[nth]))
            continue;
        start = nearest[nth];
        if (has_room(&graph->nodes, start))
            *parent = start;
    }
    if (start == HV_NONE || *parent != HV_NONE)
        return HOPVEC_OK;
    return find_room(op, start, leaving, parent);
}

void hv_tree_attach(hv_graph *graph, uint32_t node, uint32_t parent)
{
    HV_ASSERT(G2, parent == HV_NONE ? hv_graph_root(graph) == HV_NONE
                                    : hv_is_owner(&graph->nodes, parent));
    hv_nodes_set_parent(&graph->nodes, node, parent);
    if (parent == HV_NONE)
        set_root(graph, node);
}

void hv_tree_detach_leaf(hv_graph *graph, uint32_t node)
{
    HV_ASSERT(G2, hv_node_at(&graph->nodes, node)->children == 0);
    hv_nodes_set_parent(&graph->nodes, node, HV_NONE);
    if (hv_graph_root(graph) == node)
        set_root(graph, HV_NONE);
}

static hopvec_status adopt(hv_pair *scratch, uint32_t parent, uint32_t child)
{
    HV_TRY(hv_force_link(scratch, parent, child));
    hv_nodes_set_parent(&scratch->op->graph->nodes, child, parent);
    return HOPVEC_OK;
}

/* A parent below `leaving` would do, if it is not below the child; but the tree would grow deeper.
 */
static bool may_adopt(const hv_nodes *nodes, uint32_t node, uint32_t leaving)
{
    if (!hv_is_owner(nodes, node) || !has_room(nodes, node))
        return false;
    for (unsigned climbed = 0; climbed < HV_MAX_CLIMB && node != leaving; climbed++) {
        node = hv_parent(nodes, node);
        if (node == HV_NONE)
            return true;
    }
    return false;
}

/* The nearest of the child's neighbours that may adopt it, or HV_NONE. */
static hopvec_status find_near_parent(hv_operation *op, uint32_t child, uint32_t leaving,
                                      uint32_t *parent)
{
    const hv_layout *layout = &op->graph->layout;
    uint64_t keys[HV_LINKS];
    hv_keys heap = {keys, 0, HV_LINKS};
    hv_pin pin;
    HV_TRY(hv_pin_record(op, child, HV_ACCESS_NORMAL, &pin));
    const hv_record *record = hv_pinned(&pin);
    const float *lengths = hv_part(record, layout->lengths);
    HV_EACH_POSITION (position, record->occupied) {
        /* Without sketches there are no lengths, and the least occluded count as the nearest. */
        float rank = layout->bits ? lengths[position] : (float)record->occlusion[position];
        hv_heap_push(&heap, hv_key(rank, record->links[position]));
    }
    hv_unpin(op, &pin);
    for (*parent = HV_NONE; heap.count && *parent == HV_NONE;) {
        uint32_t node = hv_key_value(hv_heap_pop(&heap));
        if (may_adopt(&op->graph->nodes, node, leaving))
            *parent = node;
    }
    return HOPVEC_OK;
}

/* One of the root's children becomes the root, and the old root a node below it. */
static hopvec_status hand_over_root(hv_pair *scratch, uint32_t root)
{
    hv_operation *op = scratch->op;
    uint32_t new_root = HV_NONE, parent = HV_NONE;
    HV_TRY(find_child(op, root, HV_NONE, &new_root));
    HV_TRY(find_room(op, new_root, HV_NONE, &parent));
    HV_TRY(adopt(scratch, parent, root));
    hv_nodes_set_parent(&op->graph->nodes, new_root, HV_NONE);
    set_root(op->graph, new_root);
    return HOPVEC_OK;
}

hopvec_status hv_tree_make_leaf(hv_pair *scratch, uint32_t node)
{
    hv_operation *op = scratch->op;
    const hv_node *entry = hv_node_at(&op->graph->nodes, node);
    if (entry->children && hv_parent(&op->graph->nodes, node) == HV_NONE)
        HV_TRY(hand_over_root(scratch, node));
    for (unsigned left = entry->children; left; left--) {
        uint32_t child = HV_NONE, parent = HV_NONE;
        HV_TRY(find_child(op, node, HV_NONE, &child));
        HV_TRY(find_near_parent(op, child, node, &parent));
        if (parent == HV_NONE)
            HV_TRY(find_room(op, hv_parent(&op->graph->nodes, node), node, &parent));
        HV_TRY(adopt(scratch, parent, child));
    }
    return entry->children ? fail_cycle(node) : HOPVEC_OK;
}
