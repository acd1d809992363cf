/* A load reads the pages that may differ, and *detaches* the entries that do: it takes them out of
 * the counts, the id map, the tree and the chains of aliases. Then it verifies each and joins it
 * again. The others were sound and still are, unless they refer to a detached one: a child does,
 * which its parent's count of children shows; and an owner and its aliases are detached together.
 */
#include "graph/nodes/table_load.h"

#include "base/error.h"
#include "base/little_endian.h"

/* Mapping an id misses the cache twice, so each miss is begun this many nodes before the next. */
#define LOOK_AHEAD 8

/* Until the end, the table's limit is the greater of the old and the new. */
typedef struct loader {
    hv_nodes *nodes;
    const hv_stored_table *stored;
    uint32_t sound_limit; /* Entries from here on have nothing worth keeping. */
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

/* ---- Detaching ------------------------------------------------------------------------------- */

static void mark_detached(hv_nodes *nodes, uint32_t node)
{
    size_t group = node / HV_NODES_PER_GROUP;
    entry_of(nodes, node)->flags |= HV_ENTRY_DETACHED;
    if (!(hv_marks_of(&nodes->kinds, group) & HV_KIND_DETACHED))
        hv_marks_set(&nodes->kinds, group, HV_KIND_DETACHED);
}

static void detach_holders(hv_nodes *nodes, uint32_t owner)
{
    for (uint32_t node = owner; node != HV_NONE; node = hv_next_alias(nodes, node)) {
        hv_id_map_remove(&nodes->ids, node);
        if (node != owner)
            entry_of(nodes, node)->previous_alias = HV_NONE;
        mark_detached(nodes, node);
    }
}

static void detach(hv_nodes *nodes, uint32_t node)
{
    if (entry_of(nodes, node)->flags & HV_ENTRY_DETACHED)
        return;
    if (hv_state_relaxed(nodes, node) == HV_FREE) {
        mark_detached(nodes, node);
        return;
    }
    uint32_t owner = hv_owner(nodes, node);
    if (owner != HV_NONE) {
        detach_holders(nodes, owner);
        node = owner;
    }
    if (hv_has_record(nodes, node))
        hv_nodes_count_child(nodes, hv_parent(nodes, node), -1);
    hv_nodes_count(nodes, node, -1);
    mark_detached(nodes, node);
}

/* Relies on nothing in the entries. */
static void detach_all(hv_nodes *nodes)
{
    hv_id_map_clear(&nodes->ids);
    hv_nodes_zero_counts(nodes);
    for (uint32_t node = hv_node_limit_relaxed(nodes); node--;) {
        entry_of(nodes, node)->children = 0;
        mark_detached(nodes, node);
    }
}

/* ---- Replacing entries ----------------------------------------------------------------------- */

static bool differs_in_more_than_stamp(hv_stored_entry one, hv_stored_entry other)
{
    return one.state != other.state || one.level != other.level || one.id != other.id ||
           one.parent != other.parent || one.next_alias != other.next_alias;
}

static void replace_entry(const loader *load, uint32_t node, hv_stored_entry stored)
{
    hv_nodes *nodes = load->nodes;
    hv_node *entry = entry_of(nodes, node);
    if (hv_state_has_record(hv_state_relaxed(nodes, node)))
        load->stored->replacing(load->stored->context, node, &stored);
    if (node >= hv_min(load->sound_limit, load->stored->limit) ||
        entry->flags & (HV_ENTRY_TAKEN | HV_ENTRY_DETACHED) ||
        differs_in_more_than_stamp(stored, hv_entry_at_rest(nodes, node))) {
        detach(nodes, node);
        atomic_store_explicit(&entry->id, stored.id, memory_order_relaxed);
        atomic_store_explicit(&entry->parent, stored.parent, memory_order_relaxed);
        atomic_store_explicit(&entry->next_alias, stored.next_alias, memory_order_relaxed);
        atomic_store_explicit(&entry->state, stored.state, memory_order_relaxed);
        atomic_store_explicit(&entry->level, stored.level, memory_order_relaxed);
        entry->previous_alias = HV_NONE;
    }
    entry->flags &= HV_ENTRY_DETACHED;
    if (hv_state_has_record(stored.state)) {
        entry->stamp = stored.stamp;
        entry->flags |= HV_ENTRY_STORED;
    }
}

/* With `outdated`, the page's checksum does not speak for the entries. */
static hopvec_status load_page(const loader *load, size_t page, bool outdated)
{
    hv_nodes *nodes = load->nodes;
    hv_page_span span = hv_span_of_page(nodes->per_page, page, load->stored->limit);
    const uint8_t *bytes = NULL;
    HV_TRY(load->stored->read_page(load->stored->context, page, span.end, &bytes));
    uint64_t checksum = hv_load64(bytes);
    if (!outdated && checksum == nodes->pages.items[page].checksum)
        return HOPVEC_OK;
    HV_TRY(hv_nodes_reserve(nodes, span.end));
    if (hv_node_limit_relaxed(nodes) < span.end)
        atomic_store_explicit(&nodes->limit, span.end, memory_order_relaxed);
    for (uint32_t node = span.first; node < span.end; node++)
        replace_entry(load, node, hv_page_entry(bytes, node - span.first));
    hv_nodes_page_stored(nodes, page, checksum);
    return HOPVEC_OK;
}

static void cut_off_the_end(const loader *load)
{
    hv_nodes *nodes = load->nodes;
    uint32_t old = hv_node_limit_relaxed(nodes), limit = load->stored->limit;
    for (uint32_t node = limit; node < old; node++)
        replace_entry(load, node, (hv_stored_entry){.state = HV_FREE});
    for (size_t page = hv_pages_for(nodes, limit); page < hv_pages_for(nodes, old); page++)
        hv_nodes_forget_page(nodes, page);
}

/* Reads the pages that this handle has changed or lacks. Then it reads others, the most suspect
 * first, until the sum of the checksums proves that none is left that differs. */
static hopvec_status load_pages(const loader *load)
{
    hv_nodes *nodes = load->nodes;
    const hv_stored_table *stored = load->stored;
    size_t count = hv_pages_for(nodes, stored->limit), loaded = 0;
    size_t first_new =
        stored->limit > load->sound_limit ? load->sound_limit / nodes->per_page : count;
    cut_off_the_end(load);
    for (size_t page; (page = hv_nodes_next_dirty_page(nodes, 0)) < first_new; loaded++)
        HV_TRY(load_page(load, page, true));
    for (size_t page = first_new; page < count; page++, loaded++)
        HV_TRY(load_page(load, page, true));

    uint32_t page = nodes->most_suspect;
    for (; loaded; loaded--) /* Loading put them first. */
        page = nodes->pages.items[page].less_suspect;
    while (nodes->page_sum != stored->page_sum) {
        if (page == HV_NONE)
            return HV_FAIL(HOPVEC_CORRUPT,
                           "%s: the node table is not of the same commit as the metadata",
                           stored->name);
        uint32_t next = nodes->pages.items[page].less_suspect;
        HV_TRY(load_page(load, page, false));
        page = next;
    }
    return HOPVEC_OK;
}

/* ---- Joining --------------------------------------------------------------------------------- */

static uint32_t next_detached(const hv_nodes *nodes, uint32_t from)
{
    if (from < hv_node_limit_relaxed(nodes) && hv_node_at(nodes, from)->flags & HV_ENTRY_DETACHED)
        return from;
    return hv_nodes_next(nodes, from, HV_KIND_DETACHED);
}

static bool join_parent(const loader *load, uint32_t node)
{
    hv_nodes *nodes = load->nodes;
    uint32_t parent = hv_parent(nodes, node);
    if (node == load->stored->root)
        return parent == HV_NONE;
    if (parent == node || parent >= load->stored->limit || !hv_is_owner(nodes, parent))
        return false;
    hv_nodes_count_child(nodes, parent, 1);
    return entry_of(nodes, parent)->children < HV_LINKS;
}

/* Sets each alias's back link. One that has it already would be in a chain twice. */
static bool join_aliases(const loader *load, uint32_t owner, size_t *chained)
{
    hv_nodes *nodes = load->nodes;
    for (uint32_t node = owner, next; (next = hv_next_alias(nodes, node)) != HV_NONE; node = next) {
        if (next >= load->stored->limit || hv_state_relaxed(nodes, next) != HV_ALIAS)
            return false;
        hv_node *alias = entry_of(nodes, next);
        if (hv_owner(nodes, next) != owner || alias->previous_alias != HV_NONE)
            return false;
        alias->previous_alias = node;
        ++*chained;
    }
    return true;
}

static bool join_entry(const loader *load, uint32_t node, size_t *chained)
{
    hv_nodes *nodes = load->nodes;
    hv_node_state state = hv_state_relaxed(nodes, node);
    if (state > HV_DOOMED || hv_level(nodes, node) > HV_MAX_LEVEL)
        return false;
    hv_nodes_count(nodes, node, 1);
    if (state == HV_LIVE && hv_level(nodes, node) == 0)
        return join_parent(load, node) && join_aliases(load, node, chained);
    return entry_of(nodes, node)->children == 0 &&
           (!hv_state_has_record(state) ||
            (hv_parent(nodes, node) == HV_NONE && !hv_has_aliases(nodes, node)));
}

/* The root is the one owner without a parent, also if neither it nor the former root has changed.
 */
static bool has_one_root(const loader *load)
{
    const hv_nodes *nodes = load->nodes;
    uint32_t root = load->stored->root;
    bool is_owner = root != HV_NONE && hv_is_owner(nodes, root);
    return nodes->owners == nodes->children + is_owner &&
           (!is_owner || hv_parent(nodes, root) == HV_NONE);
}

static hopvec_status join_entries(const loader *load, size_t *aliases)
{
    hv_nodes *nodes = load->nodes;
    size_t chained = 0;
    for (uint32_t node = 0; (node = next_detached(nodes, node)) != HV_NONE; node++) {
        if (!join_entry(load, node, &chained))
            return fail_entry(load, node);
        *aliases += hv_state_relaxed(nodes, node) == HV_ALIAS;
    }
    if (chained < *aliases)
        return HV_FAIL(HOPVEC_CORRUPT, "%s: %zu ids lead to no vector", load->stored->name,
                       *aliases - chained);
    if (!has_one_root(load))
        return HV_FAIL(HOPVEC_CORRUPT, "%s: the node table has another root than the metadata",
                       load->stored->name);
    return HOPVEC_OK;
}

static hopvec_status map_ids(const loader *load)
{
    hv_nodes *nodes = load->nodes;
    for (uint32_t node = 0; (node = next_detached(nodes, node)) != HV_NONE; node++) {
        if (hv_node_limit_relaxed(nodes) - node > 2 * LOOK_AHEAD)
            hv_id_map_prefetch(&nodes->ids, hv_id(nodes, node + 2 * LOOK_AHEAD),
                               hv_id(nodes, node + LOOK_AHEAD));
        if (hv_owner(nodes, node) == HV_NONE)
            continue;
        if (hv_nodes_find(nodes, hv_id(nodes, node)) != HV_NONE)
            return fail_entry(load, node);
        hv_id_map_add(&nodes->ids, node);
    }
    return HOPVEC_OK;
}

static void finish(const loader *load)
{
    hv_nodes *nodes = load->nodes;
    atomic_store_explicit(&nodes->limit, load->stored->limit, memory_order_relaxed);
    for (size_t group = 0;
         (group = hv_marks_next(&nodes->kinds, group, HV_KIND_DETACHED)) != HV_UNMARKED;) {
        hv_node *entries = entry_of(nodes, (uint32_t)(group * HV_NODES_PER_GROUP));
        for (size_t nth = 0; nth < HV_NODES_PER_GROUP; nth++)
            entries[nth].flags &= (uint8_t)~HV_ENTRY_DETACHED;
        hv_nodes_note_kinds(nodes, group);
    }
    hv_nodes_mark_stored(nodes);
}

hopvec_status hv_nodes_load(hv_nodes *nodes, const hv_stored_table *stored, bool unsound)
{
    loader load = {nodes, stored, unsound ? 0 : hv_node_limit_relaxed(nodes)};
    size_t aliases = 0;
    if (unsound)
        detach_all(nodes);
    HV_TRY(load_pages(&load));
    HV_TRY(join_entries(&load, &aliases));
    hv_id_map_expect(&nodes->ids, nodes->owners + aliases);
    HV_TRY(map_ids(&load));
    finish(&load);
    return HOPVEC_OK;
}
