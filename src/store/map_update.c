/* An update reads the pages that differ, as patches; moves their blocks in the set of used ones,
 * which shows any that is named twice; and only then changes the maps. */
#include "store/map_update.h"

#include "base/error.h"

#define NO_BYTES SIZE_MAX

typedef struct patch {
    hv_map_place at;
    hv_map_page page; /* Zeros for one that is gone. */
    size_t bytes;     /* Where a leaf that is not gone has them; or NO_BYTES. */
} patch;

typedef struct update {
    hv_map *maps;
    hv_block_set *used;
    const hv_map_target *target;
    hv_map_shape shapes[2]; /* The new ones. */
    HV_ARRAY(patch) patches;
    HV_ARRAY(uint8_t) leaves;
} update;

static hv_map_page *page_at(const update *work, hv_map_place at)
{
    return &work->maps[at.parity].levels[at.level].items[at.page];
}

/* ---- Reading the patches --------------------------------------------------------------------- */

static hopvec_status add_patch(update *work, patch added)
{
    HV_TRY(HV_RESERVE(work->target->blocks->memory, &work->patches, 1));
    HV_APPEND(&work->patches, added);
    return HOPVEC_OK;
}

/* A checksum vouches for all below a page, unless the map's end has moved there. */
static bool is_unchanged(const update *work, hv_map_place at, hv_map_page wanted)
{
    const hv_map_shape *shape = &work->shapes[at.parity];
    const hv_map_page *known = page_at(work, at);
    uint32_t before = hv_map_entries(&work->maps[at.parity]);
    uint32_t after = work->target->header->maps[at.parity].entries;
    uint64_t end = (uint64_t)(at.page + 1) * shape->leaf_entries;
    for (unsigned level = 0; level < at.level; level++)
        end *= shape->fan_out;
    return known->stored && known->block == wanted.block && known->checksum == wanted.checksum &&
           (before == after || end <= hv_min(before, after));
}

static hopvec_status read_page(update *work, hv_map_place at, hv_map_page wanted, uint8_t *bytes)
{
    const hv_map_target *target = work->target;
    if (wanted.block == 0 || wanted.block > target->header->blocks)
        return hv_map_fail_block(target->blocks, wanted.block, target->header->blocks);
    return hv_map_read_page(target->blocks, &work->shapes[at.parity], at, wanted, bytes);
}

static hopvec_status read_leaf(update *work, patch *leaf)
{
    const hv_map_shape *shape = &work->shapes[leaf->at.parity];
    hv_blocks *blocks = work->target->blocks;
    HV_TRY(HV_RESERVE(blocks->memory, &work->leaves, shape->page_bytes));
    leaf->bytes = work->leaves.count;
    work->leaves.count += shape->page_bytes;
    uint8_t *bytes = work->leaves.items + leaf->bytes;
    HV_TRY(read_page(work, leaf->at, leaf->page, bytes));
    size_t entries = work->target->header->maps[leaf->at.parity].entries;
    for (size_t nth = entries - leaf->at.page * shape->leaf_entries; nth < shape->leaf_entries;
         nth++)
        if (hv_load32(bytes + nth * HV_MAP_ENTRY_BYTES))
            return hv_map_fail_past_end(blocks);
    return HOPVEC_OK;
}

static hopvec_status want(update *work, hv_map_place at, hv_map_page wanted)
{
    return is_unchanged(work, at, wanted) ? HOPVEC_OK
                                          : add_patch(work, (patch){at, wanted, NO_BYTES});
}

static hopvec_status read_branch(update *work, patch branch)
{
    const hv_map_shape *shape = &work->shapes[branch.at.parity];
    uint8_t bytes[HV_MAP_PAGE_BYTES];
    HV_TRY(read_page(work, branch.at, branch.page, bytes));
    for (size_t nth = 0, count = hv_map_children(shape, branch.at); nth < count; nth++)
        HV_TRY(want(work, hv_map_child_place(shape, branch.at, nth), hv_map_child(bytes, nth)));
    return HOPVEC_OK;
}

/* The patches are also the queue of pages to read. */
static hopvec_status read_map(update *work, unsigned parity)
{
    hv_blocks *blocks = work->target->blocks;
    const hv_map_root *root = &work->target->header->maps[parity];
    hv_map *map = &work->maps[parity];
    hv_map_shape old = hv_map_shape_of(blocks, hv_map_entries(map)), *shape = &work->shapes[parity];
    *shape = hv_map_shape_of(blocks, root->entries);
    HV_TRY(hv_map_check_size(blocks, shape, work->target->header->blocks));
    HV_TRY(hv_map_reserve(map, blocks, root->entries));
    for (unsigned level = 0; level < old.height; level++)
        for (size_t page = shape->pages[level]; page < old.pages[level]; page++)
            HV_TRY(add_patch(work, (patch){{parity, level, page}, {0}, NO_BYTES}));
    size_t next = work->patches.count;
    if (shape->height)
        HV_TRY(want(work, (hv_map_place){parity, shape->height - 1, 0},
                    (hv_map_page){root->checksum, root->block, true}));
    for (; next < work->patches.count; next++) {
        patch *wanted = &work->patches.items[next];
        HV_TRY(wanted->at.level ? read_branch(work, *wanted) : read_leaf(work, wanted));
    }
    return HOPVEC_OK;
}

/* ---- Applying them --------------------------------------------------------------------------- */

typedef enum step {
    RELEASE,
    CLAIM,
    APPLY
} step;

/* For a page or an entry that was in block `old` and will be in `block`; either may be 0. */
static hopvec_status move_block(const update *work, step what, uint32_t old, uint32_t block)
{
    if (what == RELEASE && old)
        hv_block_set_remove(work->used, old);
    if (what == CLAIM && block)
        return hv_map_claim(work->target->blocks, work->used, block, work->target->header->blocks);
    return HOPVEC_OK;
}

static hopvec_status step_through_leaf(const update *work, step what, const patch *leaf)
{
    const hv_map_target *target = work->target;
    size_t count = work->shapes[leaf->at.parity].leaf_entries, first = leaf->at.page * count;
    _Atomic uint32_t *entries = hv_map_entry(&work->maps[leaf->at.parity], first);
    const uint8_t *bytes = leaf->bytes == NO_BYTES ? NULL : work->leaves.items + leaf->bytes;
    for (size_t nth = 0; nth < count; nth++) {
        uint32_t old = atomic_load_explicit(&entries[nth], memory_order_relaxed);
        uint32_t block = bytes ? hv_load32(bytes + nth * HV_MAP_ENTRY_BYTES) : 0;
        if (block == old)
            continue;
        HV_TRY(move_block(work, what, old, block));
        if (what != APPLY)
            continue;
        atomic_store_explicit(&entries[nth], block, memory_order_relaxed);
        if (leaf->at.parity && target->moved)
            target->moved(target->context, 2 * (uint64_t)(first + nth) + 1);
    }
    return HOPVEC_OK;
}

/* Only claiming can fail. */
static hopvec_status step_through(const update *work, step what)
{
    for (size_t nth = 0; nth < work->patches.count; nth++) {
        const patch *next = &work->patches.items[nth];
        HV_TRY(move_block(work, what, page_at(work, next->at)->block, next->page.block));
        if (next->at.level == 0)
            HV_TRY(step_through_leaf(work, what, next));
        if (what == APPLY)
            *page_at(work, next->at) = next->page;
    }
    return HOPVEC_OK;
}

static hopvec_status move_blocks(const update *work)
{
    uint32_t highest = work->target->header->blocks;
    HV_TRY(step_through(work, RELEASE));
    HV_TRY(step_through(work, CLAIM));
    uint32_t kept = hv_block_set_highest(work->used);
    return kept > highest ? hv_map_fail_block(work->target->blocks, kept, highest) : HOPVEC_OK;
}

/* Undoes any part of that. Only a corrupt commit needs it, so it may pass over all. */
static void restore_blocks(const update *work)
{
    for (size_t word = 0; word < work->used->count; word++)
        work->used->items[word] = 0;
    for (const hv_map *map = work->maps; map < work->maps + 2; map++) {
        for (uint32_t entry = 0; entry < hv_map_entries(map); entry++)
            hv_block_set_add(work->used, hv_map_find(map, entry));
        for (unsigned level = 0; level < HV_MAP_LEVELS; level++)
            for (size_t page = 0; page < map->levels[level].count; page++)
                hv_block_set_add(work->used, map->levels[level].items[page].block);
    }
    hv_block_set_remove(work->used, 0);
}

static hopvec_status run(update *work)
{
    const hv_header *header = work->target->header;
    HV_TRY(read_map(work, 0));
    HV_TRY(read_map(work, 1));
    HV_TRY(hv_block_set_reserve(work->used, work->target->blocks->memory, header->blocks));
    hopvec_status status = move_blocks(work);
    if (status != HOPVEC_OK) {
        restore_blocks(work);
        return status;
    }
    (void)step_through(work, APPLY);
    work->used->count = header->blocks / 64 + 1; /* The rest are clear. */
    for (unsigned parity = 0; parity < 2; parity++)
        atomic_store_explicit(&work->maps[parity].entries, header->maps[parity].entries,
                              memory_order_relaxed);
    return HOPVEC_OK;
}

hopvec_status hv_maps_update(hv_map maps[2], hv_block_set *used, const hv_map_target *target)
{
    update work = {.maps = maps, .used = used, .target = target};
    hopvec_status status = run(&work);
    hv_release(target->blocks->memory, work.patches.items);
    hv_release(target->blocks->memory, work.leaves.items);
    return status;
}
