/* Slots: finding a node's, latching it, and sleeping until it changes. */
#ifndef HOPVEC_CACHE_SLOT_H
#define HOPVEC_CACHE_SLOT_H

#include "cache/state.h"

static inline hv_slot_chunk *hv_slot_chunk_of(const hv_pool *pool, size_t node)
{
    return hv_chunk_at(&pool->slots, node / HV_SLOTS_PER_CHUNK);
}

static inline hv_slot *hv_slot_of(const hv_pool *pool, uint32_t node)
{
    return &hv_slot_chunk_of(pool, node)->slots[node % HV_SLOTS_PER_CHUNK];
}

static inline size_t hv_slot_count(const hv_pool *pool)
{
    return hv_chunks_count(&pool->slots) * HV_SLOTS_PER_CHUNK;
}

/* Sleeps until none of these bits of the state is set. */
void hv_slot_wait(hv_pool *pool, hv_slot *slot, unsigned bits);
void hv_slot_wake(hv_pool *pool, hv_slot *slot);

static inline void hv_slot_unpin(hv_pool *pool, hv_slot *slot)
{
    if (atomic_fetch_sub_explicit(&slot->state, 1, memory_order_release) & HV_SLOT_AWAITED)
        hv_slot_wake(pool, slot);
}

/* Pins a slot once it is not latched. False if it has no valid record: the caller then has the
 * latch too, to load one. */
bool hv_slot_pin_or_latch(hv_pool *pool, hv_slot *slot);

/* Both wait for the pins to go. The first gives false if another thread has the latch. */
bool hv_slot_try_latch(hv_pool *pool, hv_slot *slot);
void hv_slot_latch(hv_pool *pool, hv_slot *slot);

/* Sets and clears bits of the state in the same step. */
void hv_slot_unlatch(hv_pool *pool, hv_slot *slot, unsigned set, unsigned clear);

#endif
