/* A bucket is a block in memory, and a chain of full ones in the spill. */
#include "bulk/postponed.h"

#include "base/heap.h"
#include "cache/write_back.h"

#define LINKS_PER_BLOCK 61 /* Which makes it 512 bytes. */
#define BLOCKS_AT_ONCE 32

typedef struct hv_bucket {
    uint64_t checksum;
    uint64_t earlier; /* The offset of the block before. The stash lies at 0, so that means none. */
    uint64_t count;
    uint64_t links[LINKS_PER_BLOCK]; /* from << 32 | to. */
} hv_bucket;

hopvec_status hv_postponed_init(hv_postponed *postponed, hv_spill *spill, size_t nodes)
{
    *postponed =
        (hv_postponed){.spill = spill, .bucket_count = hv_chunks_for(nodes, HV_NODES_PER_BUCKET)};
    postponed->buckets =
        hv_allocate_zeroed(spill->graph->memory, postponed->bucket_count, sizeof(hv_bucket));
    return postponed->buckets ? HOPVEC_OK : HOPVEC_NO_MEMORY;
}

void hv_postponed_free(hv_postponed *postponed)
{
    hv_release(postponed->spill->graph->memory, postponed->buckets);
}

hopvec_status hv_write_closed(hv_postponed *postponed, hv_pool *pool, size_t most)
{
    hv_window *window = &postponed->window;
    for (; window->unwritten < window->first_node && most; window->unwritten++) {
        if (hv_pool_is_dirty(pool, window->unwritten) &&
            hv_is_closed(postponed, window->unwritten)) {
            HV_TRY(hv_write_back(pool, window->unwritten));
            most--;
        }
    }
    return HOPVEC_OK;
}

hopvec_status hv_postpone(hv_postponed *postponed, uint32_t from, uint32_t to)
{
    hv_bucket *bucket = &postponed->buckets[hv_bucket_of(from)];
    if (bucket->count == LINKS_PER_BLOCK) {
        uint64_t offset = hv_spill_extend(postponed->spill, sizeof *bucket);
        HV_TRY(hv_spill_write(postponed->spill, offset, bucket, 1, sizeof *bucket));
        bucket->earlier = offset;
        bucket->count = 0;
    }
    bucket->links[bucket->count++] = (uint64_t)from << 32 | to;
    return HOPVEC_OK;
}

/* Moves the newest links into a heap, which has room. */
static hopvec_status take_links(const hv_spill *spill, hv_bucket *bucket, hv_keys *links)
{
    for (size_t blocks = 0; blocks < BLOCKS_AT_ONCE; blocks++) {
        while (bucket->count)
            hv_heap_push(links, bucket->links[--bucket->count]);
        if (bucket->earlier)
            HV_TRY(hv_spill_read(spill, bucket->earlier, bucket, sizeof *bucket));
    }
    return HOPVEC_OK;
}

static hopvec_status make_links(const hv_spill *spill, hv_bucket *bucket, hv_pair *scratch,
                                hv_keys *links)
{
    while (bucket->count) {
        HV_TRY(HV_RESERVE(scratch->op->memory, links, (size_t)BLOCKS_AT_ONCE * LINKS_PER_BLOCK));
        HV_TRY(take_links(spill, bucket, links));
        while (links->count) {
            uint64_t link = hv_heap_pop(links);
            HV_TRY(hv_offer_link(scratch, (uint32_t)(link >> 32), (uint32_t)link));
        }
    }
    return HOPVEC_OK;
}

hopvec_status hv_make_postponed_links(hv_postponed *postponed, size_t bucket, hv_pair *scratch)
{
    hv_keys links = {0};
    hopvec_status status =
        make_links(postponed->spill, &postponed->buckets[bucket], scratch, &links);
    hv_release(scratch->op->memory, links.items);
    return status;
}
