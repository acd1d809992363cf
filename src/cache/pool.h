/* A pool: one index's part of a cache. The graph reaches records only through it. state.h has the
 * terms and the invariants. */
#ifndef HOPVEC_CACHE_POOL_H
#define HOPVEC_CACHE_POOL_H

#include "base/invariant.h"
#include "cache/slot.h"

/* ---- Reading records ---- */

typedef struct hv_pin {
    hv_slot *slot;
    const uint8_t *frame; /* NULL if the node has no record (any more). Nothing is pinned then. */
    bool missed;
} hv_pin;

/* Where the record was a moment ago, or NULL: only good for prefetching. */
static inline const void *hv_pool_peek(const hv_pool *pool, uint32_t node)
{
    return atomic_load_explicit(&hv_slot_of(pool, node)->frame, memory_order_relaxed);
}

/* For assertions: counts the pins and latches of the calling thread, and gives the new count. */
int hv_pool_count_held(int change);

hopvec_status hv_pool_pin_slowly(hv_pool *pool, uint32_t node, hv_access access, hv_pin *pin);

/* A hit takes no lock: it adds one to the slot's state, and notes the time there. */
static inline hopvec_status hv_pool_pin(hv_pool *pool, uint32_t node, hv_access access, hv_pin *pin)
{
    HV_ASSERT(C1, hv_pool_count_held(0) == 0);
    hv_slot *slot = pin->slot = hv_slot_of(pool, node);
    unsigned state = atomic_fetch_add_explicit(&slot->state, 1, memory_order_acquire);
    if ((state & (HV_SLOT_VALID | HV_SLOT_LATCHED)) != HV_SLOT_VALID) {
        hv_slot_unpin(pool, slot);
        return hv_pool_pin_slowly(pool, node, access, pin);
    }
    pin->missed = false;
    pin->frame = atomic_load_explicit(&slot->frame, memory_order_relaxed);
    if (access == HV_ACCESS_NORMAL) {
        unsigned now = atomic_load_explicit(pool->clock, memory_order_relaxed) + 1;
        atomic_store_explicit(&slot->used_at, now, memory_order_relaxed);
    }
    HV_ASSERT(C1, hv_pool_count_held(1) == 1);
    return HOPVEC_OK;
}

static inline void hv_pool_unpin(hv_pool *pool, const hv_pin *pin)
{
    HV_ASSERT(C1, hv_pool_count_held(-1) == 0);
    hv_slot_unpin(pool, pin->slot);
}

/* Whether the source can start a read without waiting for it. */
static inline bool hv_pool_can_read_ahead(const hv_pool *pool)
{
    return pool->source.prefetch != NULL;
}

/* If it can: hints that a record will soon be pinned. It takes no frame, and cannot fail. */
static inline void hv_pool_read_ahead(const hv_pool *pool, uint32_t node)
{
    pool->source.prefetch(pool->source.context, node);
}

/* ---- Changing records; for the writer ---- */

typedef enum hv_change {
    HV_MODIFY,   /* The record is loaded first. */
    HV_OVERWRITE /* The caller fills all of it. */
} hv_change;

/* Latches a record to change it. `*frame` is NULL if there is none to modify. */
hopvec_status hv_pool_begin_change(hv_pool *pool, uint32_t node, hv_change change, uint8_t **frame);
void hv_pool_end_change(hv_pool *pool, uint32_t node);

/* For any thread that works for the writer, beside others that do: latches a record only if a
 * change needs no bookkeeping, because it is dirty already or has no source. Otherwise it gives
 * NULL. */
uint8_t *hv_pool_begin_further_change(hv_pool *pool, uint32_t node);
void hv_pool_end_further_change(hv_pool *pool, uint32_t node);

/* Forgets a record, dirty or not. */
void hv_pool_drop(hv_pool *pool, uint32_t node);

/* Whether a record differs from the source's. */
bool hv_pool_is_dirty(const hv_pool *pool, uint32_t node);

/* Reads the source's copy of a record, whatever the pool holds. */
hopvec_status hv_pool_read_source(hv_pool *pool, uint32_t node, uint8_t *record);

/* ---- Room ---- */

/* Writer: provides slots for this many nodes. */
hopvec_status hv_pool_reserve(hv_pool *pool, size_t nodes);

/* Writer of an index in memory: has at least this many frames, used or not, from now on. */
hopvec_status hv_pool_keep(hv_pool *pool, size_t frames);

/* Writer of an index in memory: returns the slabs that it can do without. */
void hv_pool_shrink(hv_pool *pool);

/* Frees the slots of all but this many nodes; they have no frames. Nobody else may be using the
 * pool. */
void hv_pool_trim(hv_pool *pool, size_t nodes);

/* Forgets every record and slot, and returns the memory. Nobody else may be using the pool. */
void hv_pool_clear(hv_pool *pool);

/* Whether another record is likely to come in without evicting one. */
bool hv_pool_has_room(const hv_pool *pool);

/* About how many can come in without evicting one or taking another pool's memory. */
size_t hv_pool_frames_left(const hv_pool *pool);

/* The budget that holds this many records. */
uint64_t hv_pool_budget_for(const hv_pool *pool, uint64_t records);

size_t hv_pool_page_bytes(hv_pool *pool);

#endif
