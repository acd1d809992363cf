/* The map's tree. Its shape follows from the number of entries and the page size alone, and every
 * page of that shape exists, so a file cannot claim a map larger than itself. */
#include "store/map.h"

#include "base/error.h"
#include "base/invariant.h"
#include "base/little_endian.h"
#include "kernels.h"

#include <inttypes.h>
#include <string.h>

#define ENTRY_BYTES 4
#define CHILD_BYTES 16
#define MAX_PAGE_BYTES (HV_MAP_CHUNK * ENTRY_BYTES)

typedef struct tree_shape {
    size_t page_bytes;
    size_t leaf_entries;
    size_t fan_out;
    unsigned height;
    size_t pages[HV_MAP_LEVELS];
} tree_shape;

static size_t page_bytes_of(const hv_blocks *blocks)
{
    size_t bytes = MAX_PAGE_BYTES;
    while (bytes > blocks->blob_bytes && bytes > HV_FILE_MIN_BLOB)
        bytes /= 2;
    return bytes;
}

static tree_shape shape_of(const hv_blocks *blocks, uint32_t entries)
{
    tree_shape shape = {.page_bytes = page_bytes_of(blocks)};
    shape.leaf_entries = shape.page_bytes / ENTRY_BYTES;
    shape.fan_out = shape.page_bytes / CHILD_BYTES;
    size_t count = (entries + shape.leaf_entries - 1) / shape.leaf_entries;
    while (count) {
        shape.pages[shape.height++] = count;
        count = count == 1 ? 0 : (count + shape.fan_out - 1) / shape.fan_out;
    }
    return shape;
}

static uint64_t checksum_of(const uint8_t *bytes, const tree_shape *shape, unsigned parity,
                            unsigned level, size_t page)
{
    uint64_t seed = (uint64_t)(parity + 1) << 40 | (uint64_t)level << 32 | page;
    return hv_kernels_at(0)->checksum(bytes, shape->page_bytes, seed);
}

/* ---- In memory ------------------------------------------------------------------------------- */

hopvec_status hv_map_reserve(hv_map *map, const hv_blocks *blocks, uint32_t entries)
{
    if (entries <= atomic_load(&map->entries))
        return HOPVEC_OK;
    tree_shape shape = shape_of(blocks, entries);
    for (unsigned level = 0; level < shape.height; level++)
        HV_TRY(HV_EXTEND(blocks->memory, &map->levels[level], shape.pages[level]));
    return hv_chunks_reserve(&map->chunks, blocks->memory, hv_chunks_for(entries, HV_MAP_CHUNK),
                             MAX_PAGE_BYTES);
}

void hv_map_set(hv_map *map, const hv_blocks *blocks, uint32_t entry, uint32_t block)
{
    if (hv_map_find(map, entry) == block)
        return;
    atomic_store_explicit(hv_map_entry(map, entry), block, memory_order_release);
    map->levels[0].items[entry / (page_bytes_of(blocks) / ENTRY_BYTES)].stored = false;
    if (entry >= atomic_load(&map->entries))
        atomic_store(&map->entries, entry + 1);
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

static void encode_page(hv_map *map, const tree_shape *shape, unsigned level, size_t page,
                        uint8_t *bytes)
{
    if (level == 0) {
        _Atomic uint32_t *entries = hv_map_entry(map, page * shape->leaf_entries);
        for (size_t nth = 0; nth < shape->leaf_entries; nth++)
            hv_store32(bytes + nth * ENTRY_BYTES,
                       atomic_load_explicit(&entries[nth], memory_order_relaxed));
        return;
    }
    memset(bytes, 0, shape->page_bytes);
    size_t first = page * shape->fan_out;
    for (size_t nth = 0; nth < shape->fan_out && first + nth < shape->pages[level - 1]; nth++) {
        const hv_map_page *child = &map->levels[level - 1].items[first + nth];
        hv_store32(bytes + nth * CHILD_BYTES, child->block);
        hv_store64(bytes + nth * CHILD_BYTES + 8, child->checksum);
    }
}

hopvec_status hv_map_save(hv_map *map, hv_blocks *blocks, hv_space *space, unsigned parity,
                          hv_map_root *root)
{
    uint8_t bytes[MAX_PAGE_BYTES];
    *root = (hv_map_root){.entries = atomic_load(&map->entries)};
    tree_shape shape = shape_of(blocks, root->entries);
    for (unsigned level = 0; level < shape.height; level++) {
        hv_map_page *pages = map->levels[level].items;
        for (size_t page = 0; page < shape.pages[level]; page++) {
            if (pages[page].stored)
                continue;
            uint32_t block;
            encode_page(map, &shape, level, page, bytes);
            HV_TRY(hv_space_choose(space, pages[page].block, &block));
            HV_ASSERT(F1, hv_space_may_write(space, block));
            HV_TRY(hv_blocks_write(blocks, block, bytes, shape.page_bytes));
            hv_space_move(space, pages[page].block, block);
            pages[page] =
                (hv_map_page){checksum_of(bytes, &shape, parity, level, page), block, true};
            if (level + 1 < shape.height)
                map->levels[level + 1].items[page / shape.fan_out].stored = false;
        }
        root->block = pages[0].block;
        root->checksum = pages[0].checksum;
    }
    return HOPVEC_OK;
}

/* ---- Loading --------------------------------------------------------------------------------- */

typedef struct loader {
    hv_map *map;
    hv_map *previous;
    hv_blocks *blocks;
    hv_block_set *used;
    tree_shape shape;
    unsigned parity;
    uint32_t entries;
    uint32_t highest_block;
} loader;

static hopvec_status claim(loader *load, uint32_t block)
{
    if (block == 0 || block > load->highest_block || hv_block_set_has(load->used, block))
        return HV_FAIL(HOPVEC_CORRUPT,
                       "%s: the block map names block %" PRIu32 " of %" PRIu32
                       ", which does not exist or is used twice",
                       load->blocks->name, block, load->highest_block);
    hv_block_set_add(load->used, block);
    return HOPVEC_OK;
}

static hopvec_status fetch_page(loader *load, unsigned level, size_t page, uint8_t *bytes)
{
    const hv_map_page *wanted = &load->map->levels[level].items[page];
    HV_TRY(claim(load, wanted->block));
    if (level == 0 && load->previous && page < load->previous->levels[0].count) {
        const hv_map_page *known = &load->previous->levels[0].items[page];
        if (known->stored && known->block == wanted->block && known->checksum == wanted->checksum) {
            encode_page(load->previous, &load->shape, 0, page, bytes);
            return HOPVEC_OK;
        }
    }
    HV_TRY(hv_blocks_read(load->blocks, wanted->block, bytes, load->shape.page_bytes));
    if (checksum_of(bytes, &load->shape, load->parity, level, page) != wanted->checksum)
        return HV_FAIL(HOPVEC_CORRUPT, "%s: the block map's page in block %" PRIu32 " is damaged",
                       load->blocks->name, wanted->block);
    return HOPVEC_OK;
}

static hopvec_status decode_leaf(loader *load, size_t page, const uint8_t *bytes)
{
    size_t first = page * load->shape.leaf_entries;
    _Atomic uint32_t *entries = hv_map_entry(load->map, first);
    for (size_t nth = 0; nth < load->shape.leaf_entries; nth++) {
        uint32_t block = hv_load32(bytes + nth * ENTRY_BYTES);
        if (block == 0)
            continue;
        if (first + nth >= load->entries)
            return HV_FAIL(HOPVEC_CORRUPT, "%s: the block map has an entry past its end",
                           load->blocks->name);
        HV_TRY(claim(load, block));
        atomic_store_explicit(&entries[nth], block, memory_order_relaxed);
    }
    return HOPVEC_OK;
}

static void decode_branch(loader *load, unsigned level, size_t page, const uint8_t *bytes)
{
    const tree_shape *shape = &load->shape;
    size_t first = page * shape->fan_out;
    for (size_t nth = 0; nth < shape->fan_out && first + nth < shape->pages[level - 1]; nth++) {
        const uint8_t *child = bytes + nth * CHILD_BYTES;
        load->map->levels[level - 1].items[first + nth] =
            (hv_map_page){hv_load64(child + 8), hv_load32(child), true};
    }
}

static hopvec_status load_page(loader *load, unsigned level, size_t page)
{
    uint8_t bytes[MAX_PAGE_BYTES];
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
                   .shape = shape_of(blocks, root->entries),
                   .parity = parity,
                   .entries = root->entries,
                   .highest_block = source->highest_block};
    if (load.shape.height == 0)
        return HOPVEC_OK;
    if (load.shape.pages[0] > source->highest_block)
        return HV_FAIL(HOPVEC_CORRUPT, "%s: the block map is larger than the file", blocks->name);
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
    atomic_store(&map->entries, root->entries);
    return HOPVEC_OK;
}

hopvec_status hv_maps_load(const hv_map_source *source, hv_map maps[2], hv_block_set *used)
{
    HV_TRY(hv_block_set_reserve(used, source->blocks->memory, source->highest_block));
    HV_TRY(load_map(source, 0, &maps[0], used));
    return load_map(source, 1, &maps[1], used);
}
