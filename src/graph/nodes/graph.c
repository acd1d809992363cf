/* The graph's life, and access to its records. */
#include "graph/nodes/graph.h"

#include "api/workspace.h"
#include "base/error.h"
#include "graph/nodes/damage.h"

hopvec_status hv_report(const hv_progress *progress, uint64_t done, uint64_t total)
{
    if (progress && progress->report && !progress->report(progress->context, done, total))
        return HV_FAIL(HOPVEC_CANCELLED, "cancelled by the progress callback");
    return HOPVEC_OK;
}

hopvec_status hv_graph_init(hv_graph *graph, hopvec_cache *cache, const hv_source *source)
{
    graph->entry = graph->root = HV_NONE;
    graph->stamp = hv_unique();
    HV_TRY(hv_nodes_init(&graph->nodes, graph->memory, graph->layout.bytes));
    if (graph->layout.bits)
        HV_TRY(hv_rotation_init(&graph->rotation, graph->memory, graph->layout.bits, graph->seed));
    return hv_pool_attach(&graph->pool, cache, graph->memory, graph->layout.bytes, source);
}

void hv_graph_destroy(hv_graph *graph)
{
    if (!graph->nodes.memory)
        return;
    hv_pool_detach(&graph->pool);
    for (size_t nth = 0; nth < HV_WORKSPACES; nth++)
        hv_workspace_free(graph->idle[nth]);
    hv_release(graph->memory, graph->rotation.factors);
    hv_nodes_destroy(&graph->nodes);
}

hopvec_status hv_graph_reserve(hv_graph *graph, size_t count)
{
    HV_TRY(hv_nodes_reserve(&graph->nodes, count));
    return hv_pool_reserve(&graph->pool, count);
}

/* One vector in 31 has an upper node. As many frames again, and a few for a small index, hold the
 * removed while the sweep frees them. Without those, every change would need a whole sweep. */
hopvec_status hv_graph_keep_room(hv_graph *graph, size_t vectors)
{
    size_t few = (vectors < 64 ? vectors + 7 : 64) / 8;
    return graph->pool.source.read ? HOPVEC_OK
                                   : hv_pool_keep(&graph->pool, vectors + vectors / 16 + few);
}

void hv_graph_mark_dead(hv_graph *graph, const uint32_t *nodes, size_t count)
{
    for (size_t nth = 0; nth < count; nth++)
        hv_node_to_change(&graph->nodes, nodes[nth])->state = HV_DEAD;
    graph->live_records -= (uint32_t)count;
    graph->dead_records += (uint32_t)count;
}

void hv_graph_renew_entry(hv_graph *graph)
{
    hv_nodes *nodes = &graph->nodes;
    if (graph->entry == HV_NONE || hv_state(nodes, graph->entry) == HV_LIVE)
        return;
    uint32_t highest = HV_NONE;
    for (uint32_t node = 0; node < nodes->limit; node++)
        if (hv_state(nodes, node) == HV_LIVE &&
            (highest == HV_NONE ||
             hv_node_at(nodes, node)->level > hv_node_at(nodes, highest)->level))
            highest = node;
    graph->entry = highest;
}

static hopvec_status must_exist(hv_graph *graph, uint32_t node, hopvec_status status)
{
    if (status == HOPVEC_NOT_FOUND)
        return HV_FAIL(HOPVEC_CORRUPT, "node %u is in use, but has no record", node);
    return hv_explain_read(graph, node, status);
}

hopvec_status hv_graph_pin(hv_graph *graph, uint32_t node, hv_access access, hv_pin *pin)
{
    return must_exist(graph, node, hv_pool_pin(&graph->pool, node, access, pin));
}

hopvec_status hv_graph_begin_change(hv_graph *graph, uint32_t node, bool fresh, hv_record **record)
{
    uint8_t *frame = NULL;
    HV_TRY(must_exist(graph, node, hv_pool_begin_change(&graph->pool, node, fresh, &frame)));
    *record = (hv_record *)frame;
    return HOPVEC_OK;
}

void hv_graph_end_change(hv_graph *graph, uint32_t node)
{
    if (graph->pool.source.write)
        hv_node_to_change(&graph->nodes, node)->stamp = (uint32_t)graph->stamp;
    hv_pool_end_change(&graph->pool, node);
}

hopvec_status hv_graph_copy(hv_graph *graph, uint32_t node, hv_record *copy, size_t bytes)
{
    hv_pin pin;
    HV_TRY(hv_graph_pin(graph, node, HV_ACCESS_SCAN, &pin));
    memcpy(copy, pin.record, bytes);
    hv_pool_unpin(&graph->pool, &pin);
    return HOPVEC_OK;
}

hopvec_status hv_graph_pin_id(hv_graph *graph, uint64_t id, uint32_t *owner, hv_pin *pin)
{
    uint32_t node = hv_nodes_find_owner(&graph->nodes, id);
    while (node != HV_NONE) {
        hopvec_status status = hv_pool_pin(&graph->pool, node, HV_ACCESS_NORMAL, pin);
        if (status != HOPVEC_OK && status != HOPVEC_NOT_FOUND)
            return hv_explain_read(graph, node, status);
        uint32_t pinned = node; /* The id may have moved before the pin took hold. */
        *owner = node = hv_nodes_find_owner(&graph->nodes, id);
        if (status == HOPVEC_OK && node == pinned)
            return hv_refuse_lost(graph, node, pin);
        if (status == HOPVEC_OK)
            hv_pool_unpin(&graph->pool, pin);
    }
    return HV_FAIL(HOPVEC_NOT_FOUND, "id %llu is not in the index", (unsigned long long)id);
}

uint32_t hv_live_lanes(hv_graph *graph, const hv_record *record)
{
    uint32_t live = 0;
    HV_EACH_LANE (lane, record->lanes)
        live |= (uint32_t)(hv_state(&graph->nodes, record->links[lane]) == HV_LIVE) << lane;
    return live;
}

hopvec_status hv_graph_warm(hv_graph *graph, const hv_progress *progress)
{
    uint64_t done = 0, total = (uint64_t)graph->live_records + graph->dead_records;
    for (unsigned level = HV_MAX_LEVEL + 1; level--;) {
        for (uint32_t node = 0; node < graph->nodes.limit; node++) {
            if (hv_state(&graph->nodes, node) < HV_LIVE ||
                hv_node_at(&graph->nodes, node)->level != level)
                continue;
            if (!hv_pool_peek(&graph->pool, node) && !hv_pool_has_room(&graph->pool))
                return HOPVEC_OK;
            if (done % HV_CHUNK == 0)
                HV_TRY(hv_report(progress, done, total));
            hv_pin pin;
            hopvec_status status = hv_pool_pin(&graph->pool, node, HV_ACCESS_NORMAL, &pin);
            if (status == HOPVEC_OK)
                hv_pool_unpin(&graph->pool, &pin);
            else if (status != HOPVEC_NOT_FOUND)
                return hv_explain_read(graph, node, status);
            done += done < total;
        }
    }
    return HOPVEC_OK;
}
