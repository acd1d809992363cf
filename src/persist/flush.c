/* Writing the index: its changes to its own store, or all of it to a new file. The node table goes
 * before the records, so that a file which loses its end still has their ids. */
#include "graph/nodes/damage.h"
#include "persist/blobs.h"

#include <string.h>

/* How a copy numbers the nodes. The arrays are NULL when the numbers stay. */
typedef struct numbering {
    uint32_t *old_of_new;
    uint32_t *new_of_old;
    uint32_t limit;
    uint64_t stamp;
} numbering;

static uint32_t renumbered(const numbering *numbers, uint32_t node)
{
    return numbers->new_of_old && node != HV_NONE ? numbers->new_of_old[node] : node;
}

static void encode_entry(const hv_nodes *nodes, const numbering *numbers, uint32_t node,
                         uint8_t *at)
{
    hv_node *entry = hv_node_at(nodes, node);
    hv_node_state state = hv_state(nodes, node);
    if (state == HV_FREE)
        return;
    bool has_id = hv_owner(nodes, node) != HV_NONE;
    hv_store64(at, has_id ? entry->id : 0);
    hv_store32(at + 8, renumbered(numbers, entry->parent));
    hv_store32(at + 12, renumbered(numbers, entry->next));
    if (state >= HV_LIVE)
        hv_store32(at + 16, numbers->new_of_old ? (uint32_t)numbers->stamp : entry->stamp);
    at[20] = (uint8_t)state;
    at[21] = entry->level;
}

static hopvec_status put_page(hopvec_index *index, const hopvec_store *file_store,
                              const numbering *numbers, size_t page)
{
    const hv_nodes *nodes = &index->graph.nodes;
    size_t first = page * nodes->per_page;
    memset(index->blob, 0, index->graph.layout.bytes);
    for (size_t nth = 0; nth < nodes->per_page && first + nth < numbers->limit; nth++)
        encode_entry(nodes, numbers,
                     numbers->old_of_new ? numbers->old_of_new[first + nth]
                                         : (uint32_t)(first + nth),
                     index->blob + sizeof(uint64_t) + nth * HV_ENTRY_BYTES);
    hv_set_page_stamp(index->blob, (uint32_t)numbers->stamp);
    return hv_put_blob(index, file_store, hv_page_key(page), 0);
}

static hopvec_status put_meta(hopvec_index *index, const hopvec_store *file_store,
                              const numbering *numbers, uint64_t page_sum)
{
    hv_graph *graph = &index->graph;
    hv_meta meta = {
        .dim = graph->layout.dim,
        .metric = graph->layout.metric,
        .vector_type = graph->layout.type,
        .bits = graph->layout.bits,
        .ef_construction = graph->ef_construction,
        .node_limit = numbers->limit,
        .entry = renumbered(numbers, graph->entry),
        .root = renumbered(numbers, graph->root),
        .sweep_position = file_store ? 0 : graph->sweep_position, /* A copy's starts over. */
        .seed = graph->seed,
        .stamp = numbers->stamp,
        .page_sum = page_sum,
        .user_data = index->pending_user_data,
    };
    return hv_put_meta(index, file_store, &meta);
}

static hopvec_status remove_freed_records(hopvec_index *index, size_t page)
{
    hv_nodes *nodes = &index->graph.nodes;
    size_t end = (page + 1) * nodes->per_page;
    for (size_t node = page * nodes->per_page; node < end && node < nodes->limit; node++) {
        hv_node *entry = hv_node_at(nodes, (uint32_t)node);
        if (!entry->stored || entry->state >= HV_LIVE)
            continue;
        hopvec_status status =
            index->store.remove(index->store.context, hv_call_context(), hv_record_key(node));
        HV_TRY(hv_store_outcome(index, status, "remove"));
        entry->stored = false;
    }
    return HOPVEC_OK;
}

hopvec_status hv_flush(hopvec_index *index)
{
    hv_graph *graph = &index->graph;
    hv_nodes *nodes = &graph->nodes;
    if (!index->store.get || !nodes->changed)
        return HOPVEC_OK;
    numbering numbers = {.limit = nodes->limit, .stamp = graph->stamp};
    uint64_t page_sum = 0;
    index->unsynced = true;
    for (size_t page = 0; page * nodes->per_page < numbers.limit; page++) {
        if (nodes->pages[page].dirty) {
            HV_TRY(remove_freed_records(index, page));
            HV_TRY(put_page(index, NULL, &numbers, page));
            nodes->pages[page] = (hv_page){.checksum = hv_load64(index->blob), .suspect = true};
        }
        page_sum += nodes->pages[page].checksum;
    }
    HV_TRY(hv_pool_write_all(&graph->pool));
    HV_TRY(put_meta(index, NULL, &numbers, page_sum));
    index->stored_stamp = graph->stamp;
    graph->stamp = hv_unique();
    nodes->changed = false;
    return HOPVEC_OK;
}

static hopvec_status copy_record(hopvec_index *index, const hopvec_store *file_store,
                                 const numbering *numbers, uint32_t node)
{
    hv_graph *graph = &index->graph;
    hv_record *record = (hv_record *)index->blob;
    HV_TRY(hv_graph_copy(graph, numbers->old_of_new[node], record, graph->layout.bytes));
    if (hv_is_lost(graph, numbers->old_of_new[node], record))
        return hv_fail_lost(graph, numbers->old_of_new[node]);
    record->down = renumbered(numbers, record->down);
    record->up = renumbered(numbers, record->up);
    HV_EACH_LANE (lane, record->lanes) {
        record->links[lane] = renumbered(numbers, record->links[lane]);
        if (record->links[lane] == HV_NONE)
            return HV_FAIL(HOPVEC_CORRUPT, "%s: record %u links to a free node", index->name,
                           numbers->old_of_new[node]);
    }
    return hv_put_record(index, file_store, node, (uint32_t)numbers->stamp);
}

static hopvec_status copy_all(hopvec_index *index, const hopvec_store *file_store,
                              const numbering *numbers, const hv_progress *progress,
                              uint64_t *omitted)
{
    hv_nodes *nodes = &index->graph.nodes;
    uint64_t page_sum = 0;
    for (size_t page = 0; page * nodes->per_page < numbers->limit; page++) {
        HV_TRY(put_page(index, file_store, numbers, page));
        page_sum += hv_load64(index->blob);
    }
    for (uint32_t node = 0; node < numbers->limit; node++) {
        if (node % HV_CHUNK == 0)
            HV_TRY(hv_report(progress, node, numbers->limit));
        if (hv_state(nodes, numbers->old_of_new[node]) < HV_LIVE)
            continue;
        hopvec_status status = copy_record(index, file_store, numbers, node);
        if (status == HOPVEC_CORRUPT && omitted)
            ++*omitted;
        else
            HV_TRY(status);
    }
    HV_TRY(hv_report(progress, numbers->limit, numbers->limit));
    return put_meta(index, file_store, numbers, page_sum);
}

hopvec_status hv_write_copy(hopvec_index *index, const hopvec_store *file_store,
                            const hv_progress *progress, uint64_t *omitted)
{
    hv_nodes *nodes = &index->graph.nodes;
    uint32_t limit = nodes->limit;
    uint32_t *both = hv_allocate(&index->memory, limit, 2 * sizeof *both);
    if (!both)
        return HOPVEC_NO_MEMORY;
    numbering numbers = {both, both + limit, 0, hv_unique()};
    for (uint32_t node = 0; node < limit; node++) {
        bool kept = hv_state(nodes, node) != HV_FREE;
        numbers.new_of_old[node] = kept ? numbers.limit : HV_NONE;
        if (kept)
            numbers.old_of_new[numbers.limit++] = node;
    }
    hopvec_status status = copy_all(index, file_store, &numbers, progress, omitted);
    hv_release(&index->memory, both);
    return status;
}
