/* Encoding and decoding pages of the node table. */
#include "graph/nodes/table_pages.h"

#include "base/little_endian.h"

/* Within an entry. */
enum {
    AT_ID = 0,
    AT_PARENT = 8,
    AT_NEXT_ALIAS = 12,
    AT_STAMP = 16,
    AT_STATE = 20,
    AT_LEVEL = 21,
    AT_SPARE = 22 /* The first two entries of a page each keep 16 bits of its stamp here. */
};

static size_t offset_of_entry(size_t nth)
{
    return sizeof(uint64_t) + nth * HV_ENTRY_BYTES;
}

hv_stored_entry hv_page_entry(const uint8_t *page, size_t nth)
{
    const uint8_t *at = page + offset_of_entry(nth);
    return (hv_stored_entry){.id = hv_load64(at + AT_ID),
                             .parent = hv_load32(at + AT_PARENT),
                             .next_alias = hv_load32(at + AT_NEXT_ALIAS),
                             .stamp = hv_load32(at + AT_STAMP),
                             .state = at[AT_STATE],
                             .level = at[AT_LEVEL]};
}

uint32_t hv_page_stamp(const uint8_t *page)
{
    return hv_load16(page + offset_of_entry(0) + AT_SPARE) |
           (uint32_t)hv_load16(page + offset_of_entry(1) + AT_SPARE) << 16;
}

hopvec_status hv_renumbering_init(hv_renumbering *numbers, const hv_nodes *nodes)
{
    uint32_t limit = nodes->limit;
    uint32_t *both = hv_allocate(nodes->memory, limit, 2 * sizeof *both);
    if (!both)
        return HOPVEC_NO_MEMORY;
    *numbers = (hv_renumbering){both, both + limit, 0};
    for (uint32_t node = 0; node < limit; node++) {
        bool kept = hv_state(nodes, node) != HV_FREE;
        numbers->new_of_old[node] = kept ? numbers->limit : HV_NONE;
        if (kept)
            numbers->old_of_new[numbers->limit++] = node;
    }
    return HOPVEC_OK;
}

void hv_renumbering_free(hv_renumbering *numbers, const hv_nodes *nodes)
{
    hv_release(nodes->memory, numbers->old_of_new);
}

static void encode_entry(const hv_nodes *nodes, const hv_renumbering *numbers, uint32_t node,
                         uint32_t stamp, uint8_t *at)
{
    const hv_node *entry = hv_node_at(nodes, node);
    hv_node_state state = hv_state(nodes, node);
    if (state == HV_FREE)
        return;
    hv_store64(at + AT_ID, hv_owner(nodes, node) == HV_NONE ? 0 : entry->id);
    hv_store32(at + AT_PARENT, hv_renumbered(numbers, entry->parent));
    hv_store32(at + AT_NEXT_ALIAS, hv_renumbered(numbers, entry->next_alias));
    if (hv_state_has_record(state))
        hv_store32(at + AT_STAMP, numbers ? stamp : entry->stamp);
    at[AT_STATE] = (uint8_t)state;
    at[AT_LEVEL] = entry->level;
}

void hv_page_encode(const hv_nodes *nodes, const hv_renumbering *numbers, size_t page,
                    uint32_t stamp, uint8_t *bytes)
{
    hv_page_span span =
        hv_span_of_page(nodes->per_page, page, numbers ? numbers->limit : nodes->limit);
    for (uint32_t node = span.first; node < span.end; node++)
        encode_entry(nodes, numbers, numbers ? numbers->old_of_new[node] : node, stamp,
                     bytes + offset_of_entry(node - span.first));
    hv_store16(bytes + offset_of_entry(0) + AT_SPARE, (uint16_t)stamp);
    hv_store16(bytes + offset_of_entry(1) + AT_SPARE, (uint16_t)(stamp >> 16));
}

void hv_nodes_page_written(hv_nodes *nodes, size_t page, uint64_t checksum)
{
    nodes->pages.items[page] = (hv_page){.checksum = checksum, .suspect = true};
}

void hv_nodes_record_removed(hv_nodes *nodes, uint32_t node)
{
    hv_entry_at(&nodes->entries, node)->stored = false;
}
