/* An update reads the pages that differ, and notes the entries that do; moves their blocks in the
 * set of used ones, which shows any that is named twice; and only then changes the maps. */
#include "store/map_update.h"

#include "base/error.h"

typedef struct patch {
    hv_map_place at;
    hv_map_page page; /* Zeros for one that is gone. */
} patch;

typedef struct moved_entry {
    uint32_t entry, block;
} moved_entry;

typedef struct update {
    hv_map *maps;
    hv_block_set *used;
    const hv_map_target *target;
    HV_ARRAY(patch) patches;
    HV_ARRAY(moved_entry) moves[2];

    /* Of the map that is being read: its new shape, and how many pages of each level lie wholly
     * before its old end and its new. */
    hv_map_shape shape;
    size_t settled[HV_MAP_LEVELS];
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
    const hv_map_page *known = page_at(work, at);
    return known->stored && known->block == wanted.block && known->checksum == wanted.checksum &&
           at.page < work->settled[at.level];
}

static hopvec_status compare_leaf(update *work, hv_map_place at, const uint8_t *bytes)
{
    hv_blocks *blocks = work->target->blocks;
    size_t count = work->shape.leaf_entries, first = at.page * count;
    size_t end = work->target->header->maps[at.parity].entries;
    for (size_t nth = end > first ? end - first : 0; nth < count; nth++)
        if (hv_load32(bytes + nth * HV_MAP_ENTRY_BYTES))
            return hv_map_fail_past_end(blocks);
    HV_TRY(HV_RESERVE(blocks->memory, &work->moves[at.parity], count));
    _Atomic uint32_t *entries = hv_map_entry(&work->maps[at.parity], first);
    for (size_t nth = 0; nth < count; nth++) {
        uint32_t block = hv_load32(bytes + nth * HV_MAP_ENTRY_BYTES);
        if (block != atomic_load_explicit(&entries[nth], memory_order_relaxed))
            HV_APPEND(&work->moves[at.parity], ((moved_entry){(uint32_t)(first + nth), block}));
    }
    return HOPVEC_OK;
}

static hopvec_status compare_branch(update *work, hv_map_place at, const uint8_t *bytes)
{
    for (size_t nth = 0, count = hv_map_children(&work->shape, at); nth < count; nth++) {
        patch child = {hv_map_child_place(&work->shape, at, nth), hv_map_child(bytes, nth)};
        if (!is_unchanged(work, child.at, child.page))
            HV_TRY(add_patch(work, child));
    }
    return HOPVEC_OK;
}

static hopvec_status read_patch(update *work, patch wanted)
{
    const hv_map_target *target = work->target;
    uint8_t bytes[HV_MAP_PAGE_BYTES];
    if (wanted.page.block == 0 || wanted.page.block > target->header->blocks)
        return hv_map_fail_block(target->blocks, wanted.page.block, target->header->blocks);
    HV_TRY(hv_map_read_page(target->blocks, &work->shape, wanted.at, wanted.page, bytes));
    return wanted.at.level ? compare_branch(work, wanted.at, bytes)
                           : compare_leaf(work, wanted.at, bytes);
}

static hopvec_status drop_pages_past_the_end(update *work, unsigned parity)
{
    static const uint8_t zeros[HV_MAP_PAGE_BYTES];
    hv_map_shape old = hv_map_shape_of(work->target->blocks, hv_map_entries(&work->maps[parity]));
    for (hv_map_place at = {parity, 0, 0}; at.level < old.height; at.level++) {
        for (at.page = work->shape.pages[at.level]; at.page < old.pages[at.level]; at.page++) {
            HV_TRY(add_patch(work, (patch){.at = at}));
            if (at.level == 0)
                HV_TRY(compare_leaf(work, at, zeros));
        }
    }
    return HOPVEC_OK;
}

/* The patches are also the queue of pages to read. */
static hopvec_status read_map(update *work, unsigned parity)
{
    hv_blocks *blocks = work->target->blocks;
    const hv_map_root *root = &work->target->header->maps[parity];
    uint32_t before = hv_map_entries(&work->maps[parity]);
    work->shape = hv_map_shape_of(blocks, root->entries);
    size_t whole = hv_min(before, root->entries) / work->shape.leaf_entries;
    for (unsigned level = 0; level < HV_MAP_LEVELS; level++, whole /= work->shape.fan_out)
        work->settled[level] = before == root->entries ? SIZE_MAX : whole;
    HV_TRY(hv_map_check_size(blocks, &work->shape, work->target->header->blocks));
    HV_TRY(hv_map_reserve(&work->maps[parity], blocks, root->entries));
    HV_TRY(drop_pages_past_the_end(work, parity));
    size_t next = work->patches.count;
    patch top = {{parity, work->shape.height - 1, 0}, {root->checksum, root->block, true}};
    if (work->shape.height && !is_unchanged(work, top.at, top.page))
        HV_TRY(add_patch(work, top));
    for (; next < work->patches.count; next++)
        HV_TRY(read_patch(work, work->patches.items[next]));
    return HOPVEC_OK;
}

/* ---- Applying them --------------------------------------------------------------------------- */

/* Block 0 stands for none, and is never in the set. */
static void release_blocks(const update *work)
{
    for (size_t nth = 0; nth < work->patches.count; nth++)
        hv_block_set_remove(work->used, page_at(work, work->patches.items[nth].at)->block);
    for (unsigned parity = 0; parity < 2; parity++)
        for (size_t nth = 0; nth < work->moves[parity].count; nth++)
            hv_block_set_remove(
                work->used, hv_map_find(&work->maps[parity], work->moves[parity].items[nth].entry));
}

static hopvec_status claim(const update *work, uint32_t block)
{
    const hv_map_target *target = work->target;
    return block ? hv_map_claim(target->blocks, work->used, block, target->header->blocks)
                 : HOPVEC_OK;
}

static hopvec_status claim_blocks(const update *work)
{
    for (size_t nth = 0; nth < work->patches.count; nth++)
        HV_TRY(claim(work, work->patches.items[nth].page.block));
    for (unsigned parity = 0; parity < 2; parity++)
        for (size_t nth = 0; nth < work->moves[parity].count; nth++)
            HV_TRY(claim(work, work->moves[parity].items[nth].block));
    uint32_t kept = hv_block_set_highest(work->used), highest = work->target->header->blocks;
    return kept > highest ? hv_map_fail_block(work->target->blocks, kept, highest) : HOPVEC_OK;
}

/* Undoes those two. Only a corrupt commit needs it, so it may pass over all. */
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

static void apply(const update *work)
{
    const hv_map_target *target = work->target;
    for (size_t nth = 0; nth < work->patches.count; nth++)
        *page_at(work, work->patches.items[nth].at) = work->patches.items[nth].page;
    for (unsigned parity = 0; parity < 2; parity++) {
        hv_map *map = &work->maps[parity];
        for (size_t nth = 0; nth < work->moves[parity].count; nth++) {
            moved_entry move = work->moves[parity].items[nth];
            atomic_store_explicit(hv_map_entry(map, move.entry), move.block, memory_order_relaxed);
            if (parity && target->moved)
                target->moved(target->context, 2 * (uint64_t)move.entry + 1);
        }
        atomic_store_explicit(&map->entries, target->header->maps[parity].entries,
                              memory_order_relaxed);
    }
    work->used->count = target->header->blocks / 64 + 1; /* The rest are clear. */
}

static hopvec_status run(update *work)
{
    const hv_map_target *target = work->target;
    HV_TRY(read_map(work, 0));
    HV_TRY(read_map(work, 1));
    HV_TRY(hv_block_set_reserve(work->used, target->blocks->memory, target->header->blocks));
    release_blocks(work);
    hopvec_status status = claim_blocks(work);
    if (status == HOPVEC_OK)
        apply(work);
    else
        restore_blocks(work);
    return status;
}

hopvec_status hv_maps_update(hv_map maps[2], hv_block_set *used, const hv_map_target *target)
{
    update work = {.maps = maps, .used = used, .target = target};
    hopvec_status status = run(&work);
    hv_release(target->blocks->memory, work.patches.items);
    hv_release(target->blocks->memory, work.moves[0].items);
    hv_release(target->blocks->memory, work.moves[1].items);
    return status;
}
