/* Loading the node table from the store, over whatever the handle had. Everything that later code
 * relies on for its memory safety is verified here, whatever the checksums say. */
#include "persist/blobs.h"

#include <string.h>

#define RELAXED memory_order_relaxed

static hopvec_status fail_node(const hopvec_index *index, uint32_t node)
{
    return HV_FAIL(HOPVEC_CORRUPT, "%s: the node table's entry %u is impossible", index->name,
                   node);
}

/* A cached record stays if the store's has the same stamp. */
static void set_entry(hv_graph *graph, uint32_t node, hv_entry stored)
{
    hv_node *entry = hv_node_at(&graph->nodes, node);
    if (entry->state >= HV_LIVE && (stored.state < HV_LIVE || stored.stamp != entry->stamp ||
                                    hv_pool_is_dirty(&graph->pool, node)))
        hv_pool_drop(&graph->pool, node);
    atomic_store_explicit(&entry->id, stored.id, RELAXED);
    atomic_store_explicit(&entry->parent, stored.parent, RELAXED);
    atomic_store_explicit(&entry->next, stored.next, RELAXED);
    atomic_store_explicit(&entry->state, stored.state, RELAXED);
    atomic_store_explicit(&entry->level, stored.level, RELAXED);
    entry->stamp = stored.stamp;
    entry->stored = stored.state >= HV_LIVE;
}

typedef struct loader {
    hopvec_index *index;
    uint32_t limit;   /* The new one. */
    size_t same_size; /* Pages before this one are full, in the old table and in the new. */
    bool mapped;      /* The id map has the old table's ids. */
} loader;

static void replace_entry(const loader *load, uint32_t node, hv_entry stored)
{
    hv_graph *graph = &load->index->graph;
    if (load->mapped && hv_owner(&graph->nodes, node) != HV_NONE)
        hv_nodes_unmap_id(&graph->nodes, hv_node_at(&graph->nodes, node)->id);
    set_entry(graph, node, stored);
}

static size_t end_of_page(const hv_nodes *nodes, size_t page, uint32_t limit)
{
    size_t end = (page + 1) * nodes->per_page;
    return end < limit ? end : limit;
}

/* Leaves the page suspect, and dirty if its entries were replaced. */
static hopvec_status load_page(const loader *load, size_t page)
{
    hopvec_index *index = load->index;
    hv_nodes *nodes = &index->graph.nodes;
    size_t first = page * nodes->per_page, end = end_of_page(nodes, page, load->limit);
    HV_TRY(hv_get_blob(index, hv_page_key(page), 0, index->blob));
    HV_TRY(hv_graph_reserve(&index->graph, end));
    if (nodes->limit < end) /* So that the next try sees them, should this one fail. */
        nodes->limit = (uint32_t)end;
    uint64_t checksum = hv_load64(index->blob);
    hv_page *known = &nodes->pages[page];
    bool differs = page >= load->same_size || known->dirty || known->checksum != checksum;
    for (size_t node = first; differs && node < end; node++)
        replace_entry(load, (uint32_t)node, hv_page_entry(index->blob, node - first));
    *known = (hv_page){.checksum = checksum, .dirty = differs, .suspect = true};
    return HOPVEC_OK;
}

/* Reads the pages that this handle has changed. After a rollback they are all that differ, which
 * the sum of the checksums proves; otherwise a second round reads the rest. */
static hopvec_status load_pages(hopvec_index *index, const hv_meta *meta, bool unsound)
{
    hv_nodes *nodes = &index->graph.nodes;
    uint32_t least = nodes->limit < meta->node_limit ? nodes->limit : meta->node_limit;
    loader load = {index, meta->node_limit, unsound ? 0 : least / nodes->per_page, !unsound};
    if (unsound && nodes->buckets)
        memset(nodes->buckets, 0, nodes->bucket_count * sizeof *nodes->buckets);
    if (unsound)
        nodes->id_count = 0;
    for (uint32_t node = load.limit; node < nodes->limit; node++)
        replace_entry(&load, node, (hv_entry){.state = HV_FREE});
    for (int round = 0; round < 2; round++) {
        uint64_t page_sum = 0;
        for (size_t page = 0; page * nodes->per_page < load.limit; page++) {
            bool likely =
                page >= load.same_size || nodes->pages[page].dirty || nodes->pages[page].suspect;
            if (likely == (round == 0))
                HV_TRY(load_page(&load, page));
            page_sum += nodes->pages[page].checksum;
        }
        nodes->limit = load.limit;
        if (page_sum == meta->page_sum)
            return HOPVEC_OK;
    }
    return HV_FAIL(HOPVEC_CORRUPT, "%s: the node table is not of the same commit as the metadata",
                   index->name);
}

static bool is_owner(hv_nodes *nodes, uint32_t node)
{
    return node < nodes->limit && hv_state(nodes, node) == HV_LIVE &&
           hv_node_at(nodes, node)->level == 0;
}

static bool join_parent(hv_graph *graph, uint32_t node)
{
    uint32_t parent = hv_node_at(&graph->nodes, node)->parent;
    if (node == graph->root)
        return parent == HV_NONE;
    return parent != node && is_owner(&graph->nodes, parent) &&
           ++hv_node_at(&graph->nodes, parent)->children < HV_LINKS;
}

/* Sets each alias's `previous`. One that has it already would be in the chain twice. */
static bool join_aliases(hv_nodes *nodes, uint32_t owner, size_t *unchained)
{
    for (uint32_t node = owner, next; (next = hv_node_at(nodes, node)->next) != HV_NONE;
         node = next) {
        if (next >= nodes->limit || hv_state(nodes, next) != HV_ALIAS)
            return false;
        hv_node *alias = hv_node_at(nodes, next);
        if (alias->parent != owner || alias->previous != HV_NONE)
            return false;
        alias->previous = node;
        --*unchained;
    }
    return true;
}

/* Clears what is derived and not stored. Returns the number of aliases. */
static size_t forget_structure(hv_nodes *nodes)
{
    size_t aliases = 0;
    for (uint32_t node = 0; node < nodes->limit; node++) {
        hv_node *entry = hv_node_at(nodes, node);
        entry->children = 0;
        if (atomic_load_explicit(&entry->state, RELAXED) == HV_ALIAS) {
            entry->previous = HV_NONE;
            aliases++;
        }
    }
    return aliases;
}

static hopvec_status rebuild_structure(hopvec_index *index, size_t *ids)
{
    hv_graph *graph = &index->graph;
    hv_nodes *nodes = &graph->nodes;
    uint32_t live = 0, dead = 0;
    graph->vectors = 0;
    graph->sweeping = false;
    nodes->first_free = HV_NONE;
    size_t unchained = forget_structure(nodes);
    for (uint32_t node = nodes->limit; node--;) {
        hv_node *entry = hv_node_at(nodes, node);
        hv_node_state state = hv_state(nodes, node);
        bool possible = state <= HV_DOOMED && entry->level <= HV_MAX_LEVEL;
        if (is_owner(nodes, node))
            possible = join_parent(graph, node) && join_aliases(nodes, node, &unchained);
        else if (state >= HV_LIVE)
            possible = possible && entry->parent == HV_NONE && entry->next == HV_NONE;
        if (!possible)
            return fail_node(index, node);
        if (state == HV_FREE)
            hv_nodes_list_free(nodes, node);
        *ids += state == HV_ALIAS || is_owner(nodes, node);
        graph->vectors += is_owner(nodes, node);
        live += state == HV_LIVE;
        dead += state > HV_LIVE;
        graph->sweeping |= state == HV_DOOMED;
    }
    if (unchained)
        return HV_FAIL(HOPVEC_CORRUPT, "%s: %zu ids lead to no vector", index->name, unchained);
    graph->live_records = live;
    graph->dead_records = dead;
    bool has_root = graph->root == HV_NONE ? !live : is_owner(nodes, graph->root);
    bool has_entry = graph->entry == HV_NONE ? !live : hv_state(nodes, graph->entry) >= HV_LIVE;
    if (!has_root || !has_entry)
        return HV_FAIL(HOPVEC_CORRUPT, "%s: the graph has no entry point", index->name);
    return HOPVEC_OK;
}

/* Maps the ids of the pages that were replaced. */
static hopvec_status complete_id_map(hopvec_index *index, size_t ids)
{
    hv_nodes *nodes = &index->graph.nodes;
    HV_TRY(hv_nodes_reserve_ids(nodes, ids));
    for (size_t page = 0; page * nodes->per_page < nodes->limit; page++) {
        size_t end = nodes->pages[page].dirty ? end_of_page(nodes, page, nodes->limit) : 0;
        for (uint32_t node = (uint32_t)(page * nodes->per_page); node < end; node++) {
            if (hv_owner(nodes, node) == HV_NONE)
                continue;
            if (hv_nodes_find(nodes, hv_node_at(nodes, node)->id) != HV_NONE)
                return fail_node(index, node);
            hv_nodes_map_id(nodes, node);
        }
        nodes->pages[page].dirty = nodes->pages[page].suspect = false;
    }
    return HOPVEC_OK;
}

static hopvec_status load_table(hopvec_index *index, const hv_meta *meta, bool unsound)
{
    size_t ids = 0;
    HV_TRY(load_pages(index, meta, unsound));
    HV_TRY(rebuild_structure(index, &ids));
    return complete_id_map(index, ids);
}

hopvec_status hv_load(hopvec_index *index, const hv_meta *meta, bool unsound)
{
    hv_graph *graph = &index->graph;
    const hv_layout *layout = &graph->layout;
    index->broken = true;
    graph->reloads++;
    graph->reuses++;
    if (meta->dim != layout->dim || meta->metric != layout->metric ||
        meta->vector_type != layout->type || meta->bits != layout->bits ||
        meta->seed != graph->seed)
        return HV_FAIL(HOPVEC_INVALID, "%s: now holds an index with other options; open it afresh",
                       index->name);
    graph->entry = meta->entry;
    graph->root = meta->root;
    graph->sweep_position = meta->sweep_position;
    hopvec_status status = load_table(index, meta, unsound);
    if (status == HOPVEC_CORRUPT)
        hv_set_message("%s; " HV_SALVAGE_ADVICE, hopvec_last_error());
    HV_TRY(status);
    graph->stamp = hv_unique();
    graph->nodes.changed = false;
    index->unsynced = false;
    index->stored_stamp = meta->stamp;
    index->user_data = index->pending_user_data = meta->user_data;
    index->broken = false;
    return HOPVEC_OK;
}
