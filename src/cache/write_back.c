/* Write-back. */
#include "cache/write_back.h"

#include "base/error.h"
#include "base/invariant.h"
#include "cache/slot.h"

void hv_count_dirty(hv_pool *pool, uint32_t node, int change)
{
    HV_ASSERT(C2, hv_mutex_is_mine(pool->writer));
    hv_slot_chunk_of(pool, node)->dirty_count += (uint32_t)change;
    pool->dirty_count += (size_t)change;
}

/* Goes round the nodes in order, so that writes tend to be adjacent. Some record is dirty. */
static uint32_t next_dirty(hv_pool *pool)
{
    for (;; pool->write_position++) {
        if (pool->write_position >= hv_slot_count(pool))
            pool->write_position = 0;
        hv_slot_chunk *chunk = hv_slot_chunk_of(pool, pool->write_position);
        if (!chunk->dirty_count)
            pool->write_position |= HV_SLOTS_PER_CHUNK - 1;
        else if (chunk->slots[pool->write_position % HV_SLOTS_PER_CHUNK].state & HV_SLOT_DIRTY)
            return (uint32_t)pool->write_position++;
    }
}

static hopvec_status write_next(hv_pool *pool)
{
    uint32_t node = next_dirty(pool);
    hv_slot *slot = hv_slot_of(pool, node);
    bool resident = hv_slot_pin_or_latch(pool, slot);
    HV_ASSERT(C3, resident);
    hopvec_status status = pool->source.write(pool->source.context, node, slot->frame);
    if (status == HOPVEC_OK) {
        slot->state &= ~HV_SLOT_DIRTY;
        hv_count_dirty(pool, node, -1);
    }
    hv_slot_unpin(pool, slot);
    return status;
}

static bool too_dirty(hv_pool *pool)
{
    size_t leaving = pool->leaving_frames, frames = pool->frames;
    size_t staying = frames > leaving ? frames - leaving : 0;
    hopvec_cache *cache = pool->cache;
    bool full = cache->used > cache->budget / 4 * HV_DIRTY_QUARTERS || cache->backoff_left > 0;
    return pool->dirty_count && full && (pool->dirty_count + 1) * 4 > staying * HV_DIRTY_QUARTERS;
}

hopvec_status hv_write_back_some(hv_pool *pool)
{
    for (unsigned written = 0; written < HV_WRITES_PER_CHANGE && too_dirty(pool); written++)
        HV_TRY(write_next(pool));
    return HOPVEC_OK;
}

hopvec_status hv_write_back_all(hv_pool *pool)
{
    pool->write_position = 0;
    while (pool->dirty_count)
        HV_TRY(write_next(pool));
    return HOPVEC_OK;
}
