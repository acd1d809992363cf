/* The graph's life, its room, and its entry point. */
#include "graph/nodes/graph.h"

#include "base/error.h"
#include "cache/cache.h"
#include "graph/nodes/table_pages.h"
#include "os/thread.h"

hopvec_status hv_graph_init(hv_graph *graph, hopvec_cache *cache, hv_mutex *writer,
                            const hv_source *source)
{
    size_t record_bytes = graph->layout.bytes;
    atomic_init(&graph->entry, HV_NONE);
    atomic_init(&graph->root, HV_NONE);
    graph->stamp = hv_unique();
    HV_TRY(hv_nodes_init(&graph->nodes, graph->memory, writer, hv_entries_per_page(record_bytes)));
    if (graph->layout.bits)
        HV_TRY(
            hv_rotation_init(&graph->rotation, graph->memory, graph->layout.rotated, graph->seed));
    return hv_pool_attach(&graph->pool, cache, graph->memory, writer, record_bytes, source);
}

void hv_graph_destroy(hv_graph *graph)
{
    if (!graph->nodes.memory)
        return;
    hv_pool_detach(&graph->pool);
    hv_release(graph->memory, graph->rotation.factors);
    hv_nodes_destroy(&graph->nodes);
}

hopvec_status hv_graph_reserve(hv_graph *graph, size_t count)
{
    HV_TRY(hv_nodes_reserve(&graph->nodes, count));
    return hv_pool_reserve(&graph->pool, count);
}

hopvec_status hv_graph_keep_room(hv_graph *graph, size_t vectors)
{
    if (!hv_graph_in_memory(graph))
        return HOPVEC_OK;
    size_t extra = (vectors + HV_VECTORS_PER_EXTRA_FRAME - 1) / HV_VECTORS_PER_EXTRA_FRAME;
    return hv_pool_keep(&graph->pool, vectors + vectors / HV_VECTORS_PER_SPARE_FRAME +
                                          hv_min(extra, HV_MAX_EXTRA_FRAMES));
}

static uint32_t own_entry(const hv_graph *graph)
{
    return atomic_load_explicit(&graph->entry, memory_order_relaxed);
}

static void set_entry(hv_graph *graph, uint32_t node)
{
    atomic_store_explicit(&graph->entry, node, memory_order_release);
}

/* A live node takes over from a dead one of the same level. */
void hv_graph_offer_entry(hv_graph *graph, uint32_t node)
{
    const hv_nodes *nodes = &graph->nodes;
    uint32_t entry = own_entry(graph);
    if (nodes->owners == 1 || entry == HV_NONE ||
        hv_level(nodes, node) + !hv_is_live(nodes, entry) > hv_level(nodes, entry))
        set_entry(graph, node);
}

void hv_graph_renew_entry(hv_graph *graph)
{
    const hv_nodes *nodes = &graph->nodes;
    if (own_entry(graph) == HV_NONE || hv_is_live(nodes, own_entry(graph)))
        return;
    uint32_t highest = HV_NONE;
    for (unsigned level = HV_MAX_LEVEL + 1; highest == HV_NONE && level--;)
        highest = hv_nodes_next(nodes, 0, (unsigned)HV_KIND_OWNER << level);
    set_entry(graph, highest);
}

void hv_graph_note_reuse(hv_graph *graph)
{
    atomic_fetch_add_explicit(&graph->reuses, 1, memory_order_release);
}

void hv_graph_note_flush(hv_graph *graph)
{
    graph->stamp = hv_unique();
    hv_nodes_mark_stored(&graph->nodes);
}

void hv_graph_note_reload(hv_graph *graph)
{
    atomic_fetch_add_explicit(&graph->reloads, 1, memory_order_relaxed);
    hv_graph_note_reuse(graph);
}

hopvec_status hv_graph_restore(hv_graph *graph, uint32_t entry, uint32_t root,
                               uint32_t sweep_position)
{
    const hv_nodes *nodes = &graph->nodes;
    bool has_root = root == HV_NONE ? !hv_live_records(nodes) : hv_is_owner(nodes, root);
    bool has_entry = entry == HV_NONE ? !hv_live_records(nodes) : hv_has_record(nodes, entry);
    if (!has_root || !has_entry)
        return HV_FAIL(HOPVEC_CORRUPT, "%s: the graph has no entry point", graph->name);
    atomic_store_explicit(&graph->entry, entry, memory_order_relaxed);
    atomic_store_explicit(&graph->root, root, memory_order_relaxed);
    graph->sweep.running = hv_nodes_next(nodes, 0, HV_KIND_DOOMED) != HV_NONE;
    graph->sweep.position = sweep_position;
    graph->stamp = hv_unique();
    return HOPVEC_OK;
}

void hv_graph_clear(hv_graph *graph)
{
    hv_pool_clear(&graph->pool);
    hv_nodes_clear(&graph->nodes);
}

void hv_graph_trim(hv_graph *graph)
{
    hv_graph_note_reload(graph);
    hv_nodes_trim(&graph->nodes);
    hv_pool_trim(&graph->pool, hv_node_limit_relaxed(&graph->nodes));
}
