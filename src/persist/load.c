/* Feeds the node table its pages, and keeps the pool in step. */
#include "persist/load.h"

#include "graph/nodes/table_load.h"
#include "persist/blobs.h"

static hopvec_status read_page(void *context, size_t page, uint32_t end, const uint8_t **bytes)
{
    hv_storage *storage = context;
    *bytes = storage->buffer;
    HV_TRY(hv_get_page(storage, page, storage->buffer));
    return hv_pool_reserve(&storage->graph->pool, end);
}

/* A cached record stays if the store's has the same stamp. */
static void drop_if_outdated(void *context, uint32_t node, const hv_stored_entry *stored)
{
    hv_graph *graph = ((hv_storage *)context)->graph;
    if (!hv_state_has_record(stored->state) ||
        stored->stamp != hv_node_at(&graph->nodes, node)->stamp ||
        hv_pool_is_dirty(&graph->pool, node))
        hv_pool_drop(&graph->pool, node);
}

hopvec_status hv_load(hv_storage *storage, const hv_meta *meta, bool unsound)
{
    hv_graph *graph = storage->graph;
    const hv_layout *layout = &graph->layout;
    hv_graph_note_reload(graph);
    if (meta->dim != layout->dim || meta->metric != layout->metric ||
        meta->vector_type != layout->type || meta->bits != layout->bits ||
        meta->seed != graph->seed)
        return HV_FAIL(HOPVEC_INVALID, "%s: now holds an index with other options; open it afresh",
                       graph->name);
    hv_stored_table table = {.name = graph->name,
                             .limit = meta->node_limit,
                             .root = meta->root,
                             .page_sum = meta->page_sum,
                             .context = storage,
                             .read_page = read_page,
                             .replacing = drop_if_outdated};
    hopvec_status status = hv_nodes_load(&graph->nodes, &table, unsound);
    if (status == HOPVEC_OK)
        status = hv_graph_restore(graph, meta->entry, meta->root, meta->sweep_position);
    if (status == HOPVEC_CORRUPT)
        hv_set_message("%s; " HV_SALVAGE_ADVICE, hopvec_last_error());
    if (status == HOPVEC_OK)
        storage->stamp = meta->stamp;
    return status;
}

static void suspect_page(void *nodes, uint64_t key)
{
    hv_nodes_suspect_page(nodes, (size_t)(key / 2));
}

hopvec_status hv_refresh_file(hv_storage *storage)
{
    return hv_file_refresh(storage->file, suspect_page, &storage->graph->nodes);
}
