/* A load replaces the entries of the pages that differ, and then derives what is not stored. */
#include "graph/nodes/table_load.h"

#include "base/error.h"
#include "base/little_endian.h"

typedef struct loader {
    hv_nodes *nodes;
    const hv_stored_table *stored;
    size_t comparable_pages; /* The pages before this one are full, in the old table and the new. */
    bool mapped;             /* The id map has the old table's ids. */
} loader;

static hv_node *entry_of(hv_nodes *nodes, uint32_t node)
{
    return hv_entry_at(&nodes->entries, node);
}

static hopvec_status fail_entry(const loader *load, uint32_t node)
{
    return HV_FAIL(HOPVEC_CORRUPT, "%s: the node table's entry %u is impossible",
                   load->stored->name, node);
}

/* ---- Replacing entries ----------------------------------------------------------------------- */

static void replace_entry(const loader *load, uint32_t node, hv_stored_entry stored)
{
    hv_nodes *nodes = load->nodes;
    hv_node *entry = entry_of(nodes, node);
    if (load->mapped && hv_owner(nodes, node) != HV_NONE)
        hv_id_map_remove(&nodes->ids, hv_id(nodes, node));
    if (hv_has_record(nodes, node))
        load->stored->replacing(load->stored->context, node, &stored);
    atomic_store_explicit(&entry->id, stored.id, memory_order_relaxed);
    atomic_store_explicit(&entry->parent, stored.parent, memory_order_relaxed);
    atomic_store_explicit(&entry->next_alias, stored.next_alias, memory_order_relaxed);
    atomic_store_explicit(&entry->state, stored.state, memory_order_relaxed);
    atomic_store_explicit(&entry->level, stored.level, memory_order_relaxed);
    entry->stamp = stored.stamp;
    entry->stored = hv_state_has_record(stored.state);
}

/* Leaves the page suspect, and dirty if its entries were replaced, until their ids are mapped. */
static hopvec_status load_page(const loader *load, size_t page)
{
    hv_nodes *nodes = load->nodes;
    hv_page_span span = hv_span_of_page(nodes->per_page, page, load->stored->limit);
    const uint8_t *bytes = NULL;
    HV_TRY(load->stored->read_page(load->stored->context, page, span.end, &bytes));
    HV_TRY(hv_nodes_reserve(nodes, span.end));
    if (nodes->limit < span.end) /* So that the next try sees them, should this one fail. */
        nodes->limit = span.end;
    uint64_t checksum = hv_load64(bytes);
    hv_page *known = &nodes->pages.items[page];
    bool differs = page >= load->comparable_pages || known->dirty || known->checksum != checksum;
    for (uint32_t node = span.first; differs && node < span.end; node++)
        replace_entry(load, node, hv_page_entry(bytes, node - span.first));
    *known = (hv_page){.checksum = checksum, .dirty = differs, .suspect = true};
    return HOPVEC_OK;
}

static bool likely_differs(const loader *load, size_t page)
{
    const hv_page *pages = load->nodes->pages.items;
    return page >= load->comparable_pages || pages[page].dirty || pages[page].suspect;
}

/* Reads the pages that this handle has changed. After a rollback they are all that differ, which
 * the sum of the checksums proves; otherwise a second round reads the rest. */
static hopvec_status load_pages(const loader *load)
{
    hv_nodes *nodes = load->nodes;
    uint32_t limit = load->stored->limit;
    for (uint32_t node = limit; node < nodes->limit; node++)
        replace_entry(load, node, (hv_stored_entry){.state = HV_FREE});
    for (int round = 0; round < 2; round++) {
        uint64_t page_sum = 0;
        for (size_t page = 0; page * nodes->per_page < limit; page++) {
            if (likely_differs(load, page) == (round == 0))
                HV_TRY(load_page(load, page));
            page_sum += nodes->pages.items[page].checksum;
        }
        nodes->limit = limit;
        if (page_sum == load->stored->page_sum)
            return HOPVEC_OK;
    }
    return HV_FAIL(HOPVEC_CORRUPT, "%s: the node table is not of the same commit as the metadata",
                   load->stored->name);
}

/* ---- Deriving the rest ----------------------------------------------------------------------- */

/* Clears the counts of children and the aliases' back links. Returns the number of aliases. */
static size_t forget_derived(hv_nodes *nodes)
{
    size_t aliases = 0;
    for (uint32_t node = 0; node < nodes->limit; node++) {
        hv_node *entry = entry_of(nodes, node);
        entry->children = 0;
        if (atomic_load_explicit(&entry->state, memory_order_relaxed) == HV_ALIAS) {
            entry->previous_alias = HV_NONE;
            aliases++;
        }
    }
    return aliases;
}

static bool join_parent(const loader *load, uint32_t node)
{
    hv_nodes *nodes = load->nodes;
    uint32_t parent = entry_of(nodes, node)->parent;
    if (node == load->stored->root)
        return parent == HV_NONE;
    return parent != node && parent < nodes->limit && hv_is_owner(nodes, parent) &&
           ++entry_of(nodes, parent)->children < HV_LINKS;
}

/* Sets each alias's back link. One that has it already would be in the chain twice. */
static bool join_aliases(hv_nodes *nodes, uint32_t owner, size_t *chained)
{
    for (uint32_t node = owner, next; (next = entry_of(nodes, node)->next_alias) != HV_NONE;
         node = next) {
        if (next >= nodes->limit || hv_state(nodes, next) != HV_ALIAS)
            return false;
        hv_node *alias = entry_of(nodes, next);
        if (alias->owner != owner || alias->previous_alias != HV_NONE)
            return false;
        alias->previous_alias = node;
        ++*chained;
    }
    return true;
}

static hopvec_status join_entries(const loader *load, size_t *aliases)
{
    hv_nodes *nodes = load->nodes;
    size_t chained = 0;
    *aliases = forget_derived(nodes);
    for (uint32_t node = nodes->limit; node--;) {
        const hv_node *entry = hv_node_at(nodes, node);
        bool possible = hv_state(nodes, node) <= HV_DOOMED && entry->level <= HV_MAX_LEVEL;
        if (hv_is_owner(nodes, node))
            possible = join_parent(load, node) && join_aliases(nodes, node, &chained);
        else if (hv_has_record(nodes, node))
            possible = possible && entry->parent == HV_NONE && entry->next_alias == HV_NONE;
        if (!possible)
            return fail_entry(load, node);
    }
    if (chained < *aliases)
        return HV_FAIL(HOPVEC_CORRUPT, "%s: %zu ids lead to no vector", load->stored->name,
                       *aliases - chained);
    return HOPVEC_OK;
}

static hopvec_status map_replaced_ids(const loader *load)
{
    hv_nodes *nodes = load->nodes;
    for (size_t page = 0; page * nodes->per_page < nodes->limit; page++) {
        hv_page *known = &nodes->pages.items[page];
        hv_page_span span = hv_span_of_page(nodes->per_page, page, nodes->limit);
        for (uint32_t node = span.first; known->dirty && node < span.end; node++) {
            if (hv_owner(nodes, node) == HV_NONE)
                continue;
            if (hv_nodes_find(nodes, hv_id(nodes, node)) != HV_NONE)
                return fail_entry(load, node);
            hv_id_map_add(&nodes->ids, node);
        }
        known->dirty = known->suspect = false;
    }
    return HOPVEC_OK;
}

hopvec_status hv_nodes_load(hv_nodes *nodes, const hv_stored_table *stored, bool unsound)
{
    size_t aliases = 0, common = hv_min(nodes->limit, stored->limit);
    loader load = {nodes, stored, unsound ? 0 : common / nodes->per_page, !unsound};
    if (unsound)
        hv_id_map_clear(&nodes->ids);
    HV_TRY(load_pages(&load));
    HV_TRY(join_entries(&load, &aliases));
    hv_nodes_recount(nodes);
    HV_TRY(hv_nodes_reserve_ids(nodes, nodes->owners + aliases));
    HV_TRY(map_replaced_ids(&load));
    hv_nodes_mark_stored(nodes);
    return HOPVEC_OK;
}
