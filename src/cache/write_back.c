/* Write-back. */
#include "cache/write_back.h"

#include "base/error.h"
#include "base/invariant.h"
#include "cache/slab.h"
#include "cache/slot.h"

#define WORD_BITS 64
#define WORDS_PER_CHUNK 64

static uint64_t *dirty_word(const hv_pool *pool, size_t chunk)
{
    size_t word = chunk / WORD_BITS;
    return (uint64_t *)hv_chunk_at(&pool->dirty_chunks, word / WORDS_PER_CHUNK) +
           word % WORDS_PER_CHUNK;
}

hopvec_status hv_reserve_dirty_bits(hv_pool *pool, size_t chunks)
{
    size_t words = pool->in_memory ? 0 : hv_chunks_for(chunks, WORD_BITS);
    return hv_chunks_reserve(&pool->dirty_chunks, pool->memory,
                             hv_chunks_for(words, WORDS_PER_CHUNK),
                             WORDS_PER_CHUNK * sizeof(uint64_t));
}

void hv_count_dirty(hv_pool *pool, uint32_t node, int change)
{
    HV_ASSERT(C2, hv_mutex_is_mine(pool->writer));
    size_t chunk = node / HV_SLOTS_PER_CHUNK;
    uint64_t *word = dirty_word(pool, chunk), bit = (uint64_t)1 << chunk % WORD_BITS;
    uint32_t count = hv_slot_chunk_of(pool, node)->dirty_count += (uint32_t)change;
    *word = count ? *word | bit : *word & ~bit;
    atomic_fetch_add_explicit(&pool->dirty_count, (size_t)change, memory_order_seq_cst);
}

/* Goes round the nodes in order, so that writes tend to be adjacent. Some record is dirty. One step
 * passes over a word's worth of clean chunks, which is 16,384 nodes. */
static uint32_t next_dirty(hv_pool *pool)
{
    for (size_t node = pool->write_position, count = hv_slot_count(pool);;) {
        node = node < count ? node : 0;
        size_t chunk = node / HV_SLOTS_PER_CHUNK;
        uint64_t later = *dirty_word(pool, chunk) >> chunk % WORD_BITS;
        if (!(later & 1)) {
            chunk += later ? HV_LOWEST_BIT_64(later) : WORD_BITS - chunk % WORD_BITS;
            node = chunk * HV_SLOTS_PER_CHUNK;
        } else if (hv_slot_state(hv_slot_of(pool, (uint32_t)node++)) & HV_SLOT_DIRTY) {
            pool->write_position = node;
            return (uint32_t)(node - 1);
        }
    }
}

hopvec_status hv_write_back(hv_pool *pool, uint32_t node)
{
    hv_slot *slot = hv_slot_of(pool, node);
    bool resident = hv_slot_pin_or_latch(pool, slot);
    HV_ASSERT(C3, resident);
    hopvec_status status =
        pool->source.write(pool->source.context, node, HV_LOAD_RELAXED(&slot->frame));
    if (status == HOPVEC_OK) {
        atomic_fetch_and_explicit(&slot->state, ~HV_SLOT_DIRTY, memory_order_relaxed);
        hv_count_dirty(pool, node, -1);
    }
    hv_slot_unpin(pool, slot);
    return status;
}

static bool too_dirty(hv_pool *pool)
{
    hopvec_cache *cache = pool->cache;
    size_t dirty = HV_LOAD_RELAXED(&pool->dirty_count);
    bool full =
        HV_LOAD_RELAXED(&cache->used) > HV_LOAD_RELAXED(&cache->budget) / 4 * HV_DIRTY_QUARTERS ||
        HV_LOAD_RELAXED(&cache->backoff_left) > 0;
    return dirty && full && (dirty + 1) * 4 > hv_staying_frames(pool) * HV_DIRTY_QUARTERS;
}

hopvec_status hv_write_back_some(hv_pool *pool)
{
    for (unsigned written = 0; written < HV_WRITES_PER_CHANGE && too_dirty(pool); written++)
        HV_TRY(hv_write_back(pool, next_dirty(pool)));
    return HOPVEC_OK;
}

hopvec_status hv_write_back_all(hv_pool *pool)
{
    pool->write_position = 0;
    while (HV_LOAD_RELAXED(&pool->dirty_count))
        HV_TRY(hv_write_back(pool, next_dirty(pool)));
    return HOPVEC_OK;
}
