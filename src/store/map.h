/* A map from dense entry numbers to blocks: an array in memory, and a tree of copy-on-write pages
 * in the file, each checksummed by its parent. Any number of threads may look up, without a lock,
 * beside one that does everything else. A zeroed map is empty. */
#ifndef HOPVEC_STORE_MAP_H
#define HOPVEC_STORE_MAP_H

#include "base/chunks.h"
#include "base/report.h"
#include "store/map_tree.h"

typedef HV_ARRAY(hv_map_page) hv_map_level;

typedef struct hv_map {
    _Atomic uint32_t entries;
    hv_chunks chunks;                   /* Of the entries' blocks. */
    hv_map_level levels[HV_MAP_LEVELS]; /* Leaves first. */
} hv_map;

static inline _Atomic uint32_t *hv_map_entry(const hv_map *map, size_t entry)
{
    return (_Atomic uint32_t *)hv_chunk_at(&map->chunks, entry / HV_MAP_CHUNK) +
           entry % HV_MAP_CHUNK;
}

/* For the thread that changes it. */
static inline uint32_t hv_map_entries(const hv_map *map)
{
    return atomic_load_explicit(&map->entries, memory_order_relaxed);
}

/* The entry's block, or 0. */
static inline uint32_t hv_map_find(const hv_map *map, uint64_t entry)
{
    if (entry >= atomic_load_explicit(&map->entries, memory_order_acquire))
        return 0;
    return atomic_load_explicit(hv_map_entry(map, entry), memory_order_acquire);
}

/* Makes room for `entries`, so that hv_map_set() cannot fail. */
hopvec_status hv_map_reserve(hv_map *map, const hv_blocks *blocks, uint32_t entries);
void hv_map_set(hv_map *map, const hv_blocks *blocks, uint32_t entry, uint32_t block);

/* A commit's two maps, to be loaded. */
typedef struct hv_map_source {
    hv_blocks *blocks;
    const hv_map_root *roots;
    uint32_t highest_block;
    hv_map *previous; /* Two maps whose pages need not be read again, or NULL. */
    /* If set, a page that cannot be read is a finding, and the entries under it stay absent. */
    hv_findings *findings;
} hv_map_source;

/* Fills two empty maps, and adds every block that they name to `used`. The caller frees `maps` and
 * `used`, also after a failure. */
hopvec_status hv_maps_load(const hv_map_source *source, hv_map maps[2], hv_block_set *used);

/* Writes the changed pages. After a failure it can be called again. */
hopvec_status hv_map_save(hv_map *map, hv_blocks *blocks, hv_space *space, unsigned parity,
                          hv_map_root *root);

void hv_maps_free(hv_map maps[2], hv_memory *memory);

#endif
