/* A map's tree of pages in the file. Its shape follows from the number of entries and the page size
 * alone, and every page of that shape exists, so a file cannot claim a map larger than itself. */
#ifndef HOPVEC_STORE_MAP_TREE_H
#define HOPVEC_STORE_MAP_TREE_H

#include "base/little_endian.h"
#include "store/blocks.h"
#include "store/space.h"

#define HV_MAP_CHUNK 1024 /* Entries in a chunk, and the most in a page. */
#define HV_MAP_LEVELS 8   /* Enough for the smallest pages: 64 * 16^7 > 2^32. */
#define HV_MAP_ENTRY_BYTES 4
#define HV_MAP_CHILD_BYTES 16
#define HV_MAP_PAGE_BYTES (HV_MAP_CHUNK * HV_MAP_ENTRY_BYTES) /* At most. */

typedef struct hv_map_page {
    uint64_t checksum;
    uint32_t block;
    bool stored; /* That block holds it, and others all below it, as they are now. */
} hv_map_page;

typedef struct hv_map_shape {
    size_t page_bytes;
    size_t leaf_entries;
    size_t fan_out;
    unsigned height;
    size_t pages[HV_MAP_LEVELS]; /* Leaves first. */
} hv_map_shape;

/* Which page of which of a file's two maps. */
typedef struct hv_map_place {
    unsigned parity, level;
    size_t page;
} hv_map_place;

hv_map_shape hv_map_shape_of(const hv_blocks *blocks, uint32_t entries);

/* For a branch: how many children it has, and the place of one. */
static inline size_t hv_map_children(const hv_map_shape *shape, hv_map_place at)
{
    return hv_min(shape->fan_out, shape->pages[at.level - 1] - at.page * shape->fan_out);
}

static inline hv_map_place hv_map_child_place(const hv_map_shape *shape, hv_map_place at,
                                              size_t nth)
{
    return (hv_map_place){at.parity, at.level - 1, at.page * shape->fan_out + nth};
}

static inline hv_map_page hv_map_child(const uint8_t *branch, size_t nth)
{
    const uint8_t *at = branch + nth * HV_MAP_CHILD_BYTES;
    return (hv_map_page){hv_load64(at + 8), hv_load32(at), true};
}

uint64_t hv_map_checksum(const hv_map_shape *shape, hv_map_place at, const uint8_t *bytes);

/* ---- Verifying; each gives HOPVEC_CORRUPT for what no commit can hold ---- */

/* `highest` is the commit's highest block. */
hopvec_status hv_map_check_size(const hv_blocks *blocks, const hv_map_shape *shape,
                                uint32_t highest);
hopvec_status hv_map_fail_block(const hv_blocks *blocks, uint32_t block, uint32_t highest);
hopvec_status hv_map_fail_past_end(const hv_blocks *blocks);

/* Adds a block to `used`, which has room for it if it exists. */
static inline hopvec_status hv_map_claim(const hv_blocks *blocks, hv_block_set *used,
                                         uint32_t block, uint32_t highest)
{
    if (block == 0 || block > highest || hv_block_set_has(used, block))
        return hv_map_fail_block(blocks, block, highest);
    hv_block_set_add(used, block);
    return HOPVEC_OK;
}

hopvec_status hv_map_read_page(hv_blocks *blocks, const hv_map_shape *shape, hv_map_place at,
                               hv_map_page wanted, uint8_t *bytes);

#endif
