/* Changing a map, saving its changes, and loading all of it. */
#include "store/map.h"

#include "base/error.h"
#include "base/invariant.h"

#include <string.h>

/* ---- In memory ------------------------------------------------------------------------------- */

hopvec_status hv_map_reserve(hv_map *map, const hv_blocks *blocks, uint32_t entries)
{
    if (entries <= hv_map_entries(map))
        return HOPVEC_OK;
    hv_map_shape shape = hv_map_shape_of(blocks, entries);
    for (unsigned level = 0; level < shape.height; level++)
        HV_TRY(HV_EXTEND(blocks->memory, &map->levels[level], shape.pages[level]));
    return hv_chunks_reserve(&map->chunks, blocks->memory, hv_chunks_for(entries, HV_MAP_CHUNK),
                             HV_MAP_PAGE_BYTES);
}

static void mark_path(hv_map *map, const hv_map_shape *shape, size_t leaf)
{
    for (unsigned level = 0; level < shape->height; level++, leaf /= shape->fan_out)
        map->levels[level].items[leaf].stored = false;
}

void hv_map_set(hv_map *map, const hv_blocks *blocks, uint32_t entry, uint32_t block)
{
    if (hv_map_find(map, entry) == block)
        return;
    uint32_t entries = hv_map_entries(map);
    hv_map_shape shape = hv_map_shape_of(blocks, entry < entries ? entries : entry + 1);
    atomic_store_explicit(hv_map_entry(map, entry), block, memory_order_release);
    mark_path(map, &shape, entry / shape.leaf_entries);
    if (entry < entries)
        return;
    size_t first_new = hv_chunks_for(entries, shape.leaf_entries);
    if (first_new < shape.pages[0]) /* Every old branch that gets a child lies above it. */
        mark_path(map, &shape, first_new);
    atomic_store_explicit(&map->entries, entry + 1, memory_order_release);
}

static void free_map(hv_map *map, hv_memory *memory)
{
    hv_chunks_clear(&map->chunks, memory);
    for (unsigned level = 0; level < HV_MAP_LEVELS; level++)
        hv_release(memory, map->levels[level].items);
    memset(map, 0, sizeof *map);
}

void hv_maps_free(hv_map maps[2], hv_memory *memory)
{
    free_map(&maps[0], memory);
    free_map(&maps[1], memory);
}

/* ---- Saving ---------------------------------------------------------------------------------- */

static void encode_page(const hv_map *map, const hv_map_shape *shape, hv_map_place at,
                        uint8_t *bytes)
{
    if (at.level == 0) {
        _Atomic uint32_t *entries = hv_map_entry(map, at.page * shape->leaf_entries);
        for (size_t nth = 0; nth < shape->leaf_entries; nth++)
            hv_store32(bytes + nth * HV_MAP_ENTRY_BYTES,
                       atomic_load_explicit(&entries[nth], memory_order_relaxed));
        return;
    }
    memset(bytes, 0, shape->page_bytes);
    const hv_map_page *children = &map->levels[at.level - 1].items[at.page * shape->fan_out];
    for (size_t nth = 0, count = hv_map_children(shape, at); nth < count; nth++) {
        hv_store32(bytes + nth * HV_MAP_CHILD_BYTES, children[nth].block);
        hv_store64(bytes + nth * HV_MAP_CHILD_BYTES + 8, children[nth].checksum);
    }
}

/* Goes down from the root to a changed page whose children are all stored. */
static hv_map_place next_to_save(const hv_map *map, const hv_map_shape *shape, unsigned parity)
{
    hv_map_place at = {parity, shape->height - 1, 0};
    for (size_t nth = 0; at.level && nth < hv_map_children(shape, at);) {
        hv_map_place child = hv_map_child_place(shape, at, nth++);
        if (!map->levels[child.level].items[child.page].stored) {
            at = child;
            nth = 0;
        }
    }
    return at;
}

hopvec_status hv_map_save(hv_map *map, hv_blocks *blocks, hv_space *space, unsigned parity,
                          hv_map_root *root)
{
    uint8_t bytes[HV_MAP_PAGE_BYTES];
    *root = (hv_map_root){.entries = hv_map_entries(map)};
    hv_map_shape shape = hv_map_shape_of(blocks, root->entries);
    if (shape.height == 0)
        return HOPVEC_OK;
    const hv_map_page *top = map->levels[shape.height - 1].items;
    while (!top->stored) {
        hv_map_place at = next_to_save(map, &shape, parity);
        hv_map_page *page = &map->levels[at.level].items[at.page];
        uint32_t block;
        encode_page(map, &shape, at, bytes);
        HV_TRY(hv_space_choose(space, page->block, &block));
        HV_ASSERT(F1, hv_space_may_write(space, block));
        HV_TRY(hv_blocks_write(blocks, block, bytes, shape.page_bytes));
        hv_space_move(space, page->block, block);
        *page = (hv_map_page){hv_map_checksum(&shape, at, bytes), block, true};
    }
    root->block = top->block;
    root->checksum = top->checksum;
    return HOPVEC_OK;
}

/* ---- Loading --------------------------------------------------------------------------------- */

typedef struct loader {
    hv_map *map;
    hv_map *previous;
    hv_blocks *blocks;
    hv_block_set *used;
    hv_map_shape shape;
    unsigned parity;
    uint32_t entries;
    uint32_t highest_block;
} loader;

static hopvec_status claim(loader *load, uint32_t block)
{
    return hv_map_claim(load->blocks, load->used, block, load->highest_block);
}

static hopvec_status fetch_page(loader *load, unsigned level, size_t page, uint8_t *bytes)
{
    const hv_map_page *wanted = &load->map->levels[level].items[page];
    hv_map_place at = {load->parity, level, page};
    HV_TRY(claim(load, wanted->block));
    if (level == 0 && load->previous && page < load->previous->levels[0].count) {
        const hv_map_page *known = &load->previous->levels[0].items[page];
        if (known->stored && known->block == wanted->block && known->checksum == wanted->checksum) {
            encode_page(load->previous, &load->shape, at, bytes);
            return HOPVEC_OK;
        }
    }
    return hv_map_read_page(load->blocks, &load->shape, at, *wanted, bytes);
}

static hopvec_status decode_leaf(loader *load, size_t page, const uint8_t *bytes)
{
    size_t first = page * load->shape.leaf_entries;
    _Atomic uint32_t *entries = hv_map_entry(load->map, first);
    for (size_t nth = 0; nth < load->shape.leaf_entries; nth++) {
        uint32_t block = hv_load32(bytes + nth * HV_MAP_ENTRY_BYTES);
        if (block == 0)
            continue;
        if (first + nth >= load->entries)
            return hv_map_fail_past_end(load->blocks);
        HV_TRY(claim(load, block));
        atomic_store_explicit(&entries[nth], block, memory_order_relaxed);
    }
    return HOPVEC_OK;
}

static void decode_branch(loader *load, unsigned level, size_t page, const uint8_t *bytes)
{
    size_t count = hv_map_children(&load->shape, (hv_map_place){load->parity, level, page});
    hv_map_page *children = &load->map->levels[level - 1].items[page * load->shape.fan_out];
    for (size_t nth = 0; nth < count; nth++)
        children[nth] = hv_map_child(bytes, nth);
}

static hopvec_status load_page(loader *load, unsigned level, size_t page)
{
    uint8_t bytes[HV_MAP_PAGE_BYTES];
    HV_TRY(fetch_page(load, level, page, bytes));
    if (level == 0)
        return decode_leaf(load, page, bytes);
    decode_branch(load, level, page, bytes);
    return HOPVEC_OK;
}

static hopvec_status load_map(const hv_map_source *source, unsigned parity, hv_map *map,
                              hv_block_set *used)
{
    const hv_map_root *root = &source->roots[parity];
    hv_blocks *blocks = source->blocks;
    loader load = {.map = map,
                   .previous = source->previous ? &source->previous[parity] : NULL,
                   .blocks = blocks,
                   .used = used,
                   .shape = hv_map_shape_of(blocks, root->entries),
                   .parity = parity,
                   .entries = root->entries,
                   .highest_block = source->highest_block};
    if (load.shape.height == 0)
        return HOPVEC_OK;
    HV_TRY(hv_map_check_size(blocks, &load.shape, source->highest_block));
    HV_TRY(hv_map_reserve(map, blocks, root->entries));
    map->levels[load.shape.height - 1].items[0] = (hv_map_page){root->checksum, root->block, true};
    for (unsigned level = load.shape.height; level-- > 0;) {
        for (size_t page = 0; page < load.shape.pages[level]; page++) {
            if (!map->levels[level].items[page].stored) /* Its parent could not be read. */
                continue;
            hopvec_status status = load_page(&load, level, page);
            if (status == HOPVEC_OK)
                continue;
            if (!source->findings)
                return status;
            hv_report_finding(source->findings, NULL);
        }
    }
    atomic_store_explicit(&map->entries, root->entries, memory_order_relaxed);
    return HOPVEC_OK;
}

hopvec_status hv_maps_load(const hv_map_source *source, hv_map maps[2], hv_block_set *used)
{
    HV_TRY(hv_block_set_reserve(used, source->blocks->memory, source->highest_block));
    HV_TRY(load_map(source, 0, &maps[0], used));
    return load_map(source, 1, &maps[1], used);
}
