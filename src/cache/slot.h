/* Slots: finding a node's, pinning it, and latching it. */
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

/* As it was a moment ago, unless a latch or the writer's lock keeps the bits in question still. */
static inline unsigned hv_slot_state(const hv_slot *slot)
{
    return HV_LOAD_RELAXED(&slot->state);
}

static inline bool hv_slot_is_readable(unsigned state)
{
    return (state & (HV_SLOT_VALID | HV_SLOT_LATCHED)) == HV_SLOT_VALID;
}

/* ---- Counted pins ---- */

void hv_slot_wake(hv_pool *pool, hv_slot *slot);

static inline void hv_slot_unpin(hv_pool *pool, hv_slot *slot)
{
    if (atomic_fetch_sub_explicit(&slot->state, 1, memory_order_release) & HV_SLOT_AWAITED)
        hv_slot_wake(pool, slot);
}

/* False, with no pin, if it is latched or has no valid record. */
static inline bool hv_slot_try_pin(hv_pool *pool, hv_slot *slot)
{
    if (hv_slot_is_readable(atomic_fetch_add_explicit(&slot->state, 1, memory_order_acquire)))
        return true;
    hv_slot_unpin(pool, slot);
    return false;
}

/* Pins a slot once it is not latched. False if it has no valid record: the caller then has the
 * latch too, to load one. */
bool hv_slot_pin_or_latch(hv_pool *pool, hv_slot *slot);

/* ---- Announced pins ---- */

static inline void hv_slot_make_hot(hv_slot *slot)
{
    atomic_fetch_or_explicit(&slot->state, HV_SLOT_HOT, memory_order_relaxed);
}

/* Pins a hot slot without writing to it, and gives the place to withdraw that from. NULL, with no
 * pin, if it is not hot and readable, or if another thread's pin is in the caller's place. */
hv_place *hv_slot_announce(hv_pool *pool, hv_slot *slot);
void hv_slot_withdraw(hv_pool *pool, hv_slot *slot, hv_place *place);

/* ---- Latches ---- */

/* Both wait for the pins to go. The first gives false if another thread has the latch. */
bool hv_slot_try_latch(hv_pool *pool, hv_slot *slot);
void hv_slot_latch(hv_pool *pool, hv_slot *slot);

/* Never waits: false if it is pinned, latched or dirty. */
bool hv_slot_latch_if_idle(hv_pool *pool, hv_slot *slot);

/* Sets and clears bits of the state in the same step. The slot is no longer hot. */
void hv_slot_unlatch(hv_pool *pool, hv_slot *slot, unsigned set, unsigned clear);

#endif
