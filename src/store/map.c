/* The map's tree. Its shape follows from the number of entries and the page size alone, and every
 * page of that shape exists, so a file cannot claim a map larger than itself. */
#include "store/map.h"

#include "base/error.h"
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

static size_t page_bytes_of(const hv_slots *slots)
{
    size_t bytes = MAX_PAGE_BYTES;
    while (bytes > slots->blob_bytes && bytes > HV_FILE_MIN_BLOB)
        bytes /= 2;
    return bytes;
}

static tree_shape shape_of(const hv_slots *slots, uint32_t entries)
{
    tree_shape shape = {.page_bytes = page_bytes_of(slots)};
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

static _Atomic uint32_t *entry_at(hv_map *map, size_t entry)
{
    hv_map_directory *directory = atomic_load_explicit(&map->directory, memory_order_relaxed);
    return &directory->chunks[entry / HV_MAP_CHUNK][entry % HV_MAP_CHUNK];
}

/* ---- In memory ------------------------------------------------------------------------------- */

static hopvec_status reserve_chunks(hv_map *map, hv_memory *memory, size_t count)
{
    hv_map_directory *directory = atomic_load(&map->directory);
    if (!directory || count > directory->capacity) {
        size_t capacity = count * 2 + 8;
        hv_map_directory *larger =
            hv_allocate(memory, 1, sizeof *larger + capacity * sizeof larger->chunks[0]);
        if (!larger)
            return HOPVEC_NO_MEMORY;
        larger->outgrown = directory;
        larger->capacity = capacity;
        if (directory)
            memcpy(larger->chunks, directory->chunks, map->chunk_count * sizeof larger->chunks[0]);
        atomic_store(&map->directory, larger);
        directory = larger;
    }
    for (; map->chunk_count < count; map->chunk_count++) {
        _Atomic uint32_t *chunk = hv_allocate_zeroed(memory, HV_MAP_CHUNK, sizeof *chunk);
        if (!chunk)
            return HOPVEC_NO_MEMORY;
        directory->chunks[map->chunk_count] = chunk;
    }
    return HOPVEC_OK;
}

static hopvec_status reserve_pages(hv_map_level *level, hv_memory *memory, size_t count)
{
    if (count <= level->capacity)
        return HOPVEC_OK;
    count += count / 8 + 4;
    hv_map_page *pages = hv_reallocate(memory, level->pages, count, sizeof *pages);
    if (!pages)
        return HOPVEC_NO_MEMORY;
    for (size_t page = level->capacity; page < count; page++)
        pages[page] = (hv_map_page){.changed = true};
    *level = (hv_map_level){pages, count};
    return HOPVEC_OK;
}

hopvec_status hv_map_reserve(hv_map *map, const hv_slots *slots, uint32_t entries)
{
    if (entries <= atomic_load(&map->entries))
        return HOPVEC_OK;
    tree_shape shape = shape_of(slots, entries);
    for (unsigned level = 0; level < shape.height; level++)
        HV_TRY(reserve_pages(&map->levels[level], slots->memory, shape.pages[level]));
    return reserve_chunks(map, slots->memory, ((size_t)entries - 1) / HV_MAP_CHUNK + 1);
}

void hv_map_set(hv_map *map, const hv_slots *slots, uint32_t entry, uint32_t slot)
{
    if (hv_map_find(map, entry) == slot)
        return;
    atomic_store_explicit(entry_at(map, entry), slot, memory_order_release);
    map->levels[0].pages[entry / (page_bytes_of(slots) / ENTRY_BYTES)].changed = true;
    if (entry >= atomic_load(&map->entries))
        atomic_store(&map->entries, entry + 1);
}

static void free_map(hv_map *map, hv_memory *memory)
{
    hv_map_directory *directory = atomic_load(&map->directory);
    for (size_t chunk = 0; chunk < map->chunk_count; chunk++)
        hv_release(memory, (void *)directory->chunks[chunk]);
    while (directory) {
        hv_map_directory *outgrown = directory->outgrown;
        hv_release(memory, directory);
        directory = outgrown;
    }
    for (unsigned level = 0; level < HV_MAP_LEVELS; level++)
        hv_release(memory, map->levels[level].pages);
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
        _Atomic uint32_t *entries = entry_at(map, page * shape->leaf_entries);
        for (size_t nth = 0; nth < shape->leaf_entries; nth++)
            hv_store32(bytes + nth * ENTRY_BYTES,
                       atomic_load_explicit(&entries[nth], memory_order_relaxed));
        return;
    }
    memset(bytes, 0, shape->page_bytes);
    size_t first = page * shape->fan_out;
    for (size_t nth = 0; nth < shape->fan_out && first + nth < shape->pages[level - 1]; nth++) {
        const hv_map_page *child = &map->levels[level - 1].pages[first + nth];
        hv_store32(bytes + nth * CHILD_BYTES, child->slot);
        hv_store64(bytes + nth * CHILD_BYTES + 8, child->checksum);
    }
}

hopvec_status hv_map_save(hv_map *map, hv_slots *slots, hv_space *space, unsigned parity,
                          hv_map_root *root)
{
    uint8_t bytes[MAX_PAGE_BYTES];
    *root = (hv_map_root){.entries = atomic_load(&map->entries)};
    tree_shape shape = shape_of(slots, root->entries);
    for (unsigned level = 0; level < shape.height; level++) {
        hv_map_page *pages = map->levels[level].pages;
        for (size_t page = 0; page < shape.pages[level]; page++) {
            if (!pages[page].changed)
                continue;
            uint32_t slot;
            encode_page(map, &shape, level, page, bytes);
            HV_TRY(hv_space_choose(space, pages[page].slot, &slot));
            HV_TRY(hv_slots_write(slots, slot, bytes, shape.page_bytes));
            hv_space_move(space, pages[page].slot, slot);
            pages[page] =
                (hv_map_page){checksum_of(bytes, &shape, parity, level, page), slot, false};
            if (level + 1 < shape.height)
                map->levels[level + 1].pages[page / shape.fan_out].changed = true;
        }
        root->slot = pages[0].slot;
        root->checksum = pages[0].checksum;
    }
    return HOPVEC_OK;
}

/* ---- Loading --------------------------------------------------------------------------------- */

typedef struct loader {
    hv_map *map;
    hv_map *previous;
    hv_slots *slots;
    hv_slot_set *used;
    tree_shape shape;
    unsigned parity;
    uint32_t entries;
    uint32_t highest_slot;
} loader;

static hopvec_status claim(loader *load, uint32_t slot)
{
    if (slot == 0 || slot > load->highest_slot || hv_slot_set_has(load->used, slot))
        return HV_FAIL(HOPVEC_CORRUPT,
                       "%s: the slot map names slot %" PRIu32 " of %" PRIu32
                       ", which does not exist or is used twice",
                       load->slots->name, slot, load->highest_slot);
    hv_slot_set_add(load->used, slot);
    return HOPVEC_OK;
}

static hopvec_status fetch_page(loader *load, unsigned level, size_t page, uint8_t *bytes)
{
    const hv_map_page *wanted = &load->map->levels[level].pages[page];
    HV_TRY(claim(load, wanted->slot));
    if (level == 0 && load->previous && page < load->previous->levels[0].capacity) {
        const hv_map_page *known = &load->previous->levels[0].pages[page];
        if (!known->changed && known->slot == wanted->slot && known->checksum == wanted->checksum) {
            encode_page(load->previous, &load->shape, 0, page, bytes);
            return HOPVEC_OK;
        }
    }
    HV_TRY(hv_slots_read(load->slots, wanted->slot, bytes, load->shape.page_bytes));
    if (checksum_of(bytes, &load->shape, load->parity, level, page) != wanted->checksum)
        return HV_FAIL(HOPVEC_CORRUPT, "%s: the slot map's page in slot %" PRIu32 " is damaged",
                       load->slots->name, wanted->slot);
    return HOPVEC_OK;
}

static hopvec_status decode_leaf(loader *load, size_t page, const uint8_t *bytes)
{
    size_t first = page * load->shape.leaf_entries;
    _Atomic uint32_t *entries = entry_at(load->map, first);
    for (size_t nth = 0; nth < load->shape.leaf_entries; nth++) {
        uint32_t slot = hv_load32(bytes + nth * ENTRY_BYTES);
        if (slot == 0)
            continue;
        if (first + nth >= load->entries)
            return HV_FAIL(HOPVEC_CORRUPT, "%s: the slot map has an entry past its end",
                           load->slots->name);
        HV_TRY(claim(load, slot));
        atomic_store_explicit(&entries[nth], slot, memory_order_relaxed);
    }
    return HOPVEC_OK;
}

static void decode_branch(loader *load, unsigned level, size_t page, const uint8_t *bytes)
{
    const tree_shape *shape = &load->shape;
    size_t first = page * shape->fan_out;
    for (size_t nth = 0; nth < shape->fan_out && first + nth < shape->pages[level - 1]; nth++) {
        const uint8_t *child = bytes + nth * CHILD_BYTES;
        load->map->levels[level - 1].pages[first + nth] =
            (hv_map_page){hv_load64(child + 8), hv_load32(child), false};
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
                              hv_slot_set *used)
{
    const hv_map_root *root = &source->roots[parity];
    hv_slots *slots = source->slots;
    loader load = {.map = map,
                   .previous = source->previous ? &source->previous[parity] : NULL,
                   .slots = slots,
                   .used = used,
                   .shape = shape_of(slots, root->entries),
                   .parity = parity,
                   .entries = root->entries,
                   .highest_slot = source->highest_slot};
    if (load.shape.height == 0)
        return HOPVEC_OK;
    if (load.shape.pages[0] > source->highest_slot)
        return HV_FAIL(HOPVEC_CORRUPT, "%s: the slot map is larger than the file", slots->name);
    HV_TRY(hv_map_reserve(map, slots, root->entries));
    map->levels[load.shape.height - 1].pages[0] = (hv_map_page){root->checksum, root->slot, false};
    for (unsigned level = load.shape.height; level-- > 0;) {
        for (size_t page = 0; page < load.shape.pages[level]; page++) {
            if (map->levels[level].pages[page].changed) /* Its parent could not be read. */
                continue;
            hopvec_status status = load_page(&load, level, page);
            if (status == HOPVEC_OK)
                continue;
            if (!source->findings)
                return status;
            hv_found(source->findings, NULL);
        }
    }
    atomic_store(&map->entries, root->entries);
    return HOPVEC_OK;
}

hopvec_status hv_maps_load(const hv_map_source *source, hv_map maps[2], hv_slot_set *used)
{
    HV_TRY(hv_slot_set_reserve(used, source->slots->memory, source->highest_slot));
    HV_TRY(load_map(source, 0, &maps[0], used));
    return load_map(source, 1, &maps[1], used);
}
