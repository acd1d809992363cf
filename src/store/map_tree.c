/* The tree's shape, and reading its pages. */
#include "store/map_tree.h"

#include "base/error.h"
#include "kernels.h"

#include <inttypes.h>

hv_map_shape hv_map_shape_of(const hv_blocks *blocks, uint32_t entries)
{
    hv_map_shape shape = {.page_bytes = HV_MAP_PAGE_BYTES};
    while (shape.page_bytes > blocks->blob_bytes && shape.page_bytes > HV_FILE_MIN_BLOB)
        shape.page_bytes /= 2;
    shape.leaf_entries = shape.page_bytes / HV_MAP_ENTRY_BYTES;
    shape.fan_out = shape.page_bytes / HV_MAP_CHILD_BYTES;
    size_t count = (entries + shape.leaf_entries - 1) / shape.leaf_entries;
    while (count) {
        shape.pages[shape.height++] = count;
        count = count == 1 ? 0 : (count + shape.fan_out - 1) / shape.fan_out;
    }
    return shape;
}

uint64_t hv_map_checksum(const hv_map_shape *shape, hv_map_place at, const uint8_t *bytes)
{
    uint64_t seed = (uint64_t)(at.parity + 1) << 40 | (uint64_t)at.level << 32 | at.page;
    return hv_kernels_at(0)->checksum(bytes, shape->page_bytes, seed);
}

hopvec_status hv_map_check_size(const hv_blocks *blocks, const hv_map_shape *shape,
                                uint32_t highest)
{
    if (shape->pages[0] > highest)
        return HV_FAIL(HOPVEC_CORRUPT, "%s: the block map is larger than the file", blocks->name);
    return HOPVEC_OK;
}

hopvec_status hv_map_fail_block(const hv_blocks *blocks, uint32_t block, uint32_t highest)
{
    return HV_FAIL(HOPVEC_CORRUPT,
                   "%s: the block map names block %" PRIu32 " of %" PRIu32
                   ", which does not exist or is used twice",
                   blocks->name, block, highest);
}

hopvec_status hv_map_fail_past_end(const hv_blocks *blocks)
{
    return HV_FAIL(HOPVEC_CORRUPT, "%s: the block map has an entry past its end", blocks->name);
}

hopvec_status hv_map_read_page(hv_blocks *blocks, const hv_map_shape *shape, hv_map_place at,
                               hv_map_page wanted, uint8_t *bytes)
{
    HV_TRY(hv_blocks_read(blocks, wanted.block, bytes, shape->page_bytes));
    if (hv_map_checksum(shape, at, bytes) != wanted.checksum)
        return HV_FAIL(HOPVEC_CORRUPT, "%s: the block map's page in block %" PRIu32 " is damaged",
                       blocks->name, wanted.block);
    return HOPVEC_OK;
}
