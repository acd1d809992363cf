/* A cache: a budget, and the pools that share it. Private to this folder but for the first calls.
 *
 * A pool takes memory in slabs, each cut into frames of its record size. When the budget is spent
 * it evicts its own records, or takes a slab from a pool whose records have lain unused longer.
 * Lock order: the cache's, then a shard's, then a pool's. */
#ifndef HOPVEC_CACHE_CACHE_H
#define HOPVEC_CACHE_CACHE_H

#include "cache/pool.h"
#include "os/pages.h"

#define HV_MIN_CACHE_RECORDS 64

struct hopvec_cache {
    atomic_uint clock; /* Advances by two with each miss; hits fall between. */
    _Alignas(HV_ALIGNMENT) atomic_size_t budget;
    atomic_size_t used;
    atomic_size_t pool_count;
    atomic_uint growing; /* Slabs that are paid for but not yet in their pools. */
    atomic_bool discard_all;
    hopvec_pages pages;
    bool host_memory;
    size_t base_page_bytes;
    size_t large_page_bytes;
    hv_memory memory;
    size_t holders;       /* Under the lock that also guards the default cache. */
    pthread_mutex_t lock; /* For the list of pools, and to move memory between them. */
    hv_pool *pools;
};

/* Each of these is undone by hopvec_cache_release(). */
void hv_cache_hold(hopvec_cache *cache);
hopvec_status hv_cache_hold_default(hopvec_cache **cache);

/* ---- Slabs (slab.c) ---- */

struct hv_slab {
    hv_slab *next;
    hv_mapping mapping;
    size_t cost; /* Against the budget. */
    size_t frames;
    size_t handed_out;
};

/* HOPVEC_FULL, with no message, if the budget has no room. */
hopvec_status hv_slab_add(hv_pool *pool);
bool hv_slab_fits(const hv_pool *pool);
uint8_t *hv_take_unused_frame(hv_pool *pool);
void hv_return_frame(hv_pool *pool, uint8_t *frame);

/* With the cache's lock. Emptying a slab evicts the pool's least recently used records and moves
 * the slab's others into their frames. It fails if too many are dirty. */
bool hv_slab_vacate(hv_pool *pool);
void hv_slab_free_all(hv_pool *pool);

/* ---- Eviction (evict.c) ---- */

#define HV_NO_HEIR UINT32_MAX

/* Gives a frame to a latched slot that has none. */
hopvec_status hv_find_frame(hv_pool *pool, uint32_t node, hv_access access);

/* Frees a frame and files `heir` in its place. NULL if every record is pinned or dirty. */
uint8_t *hv_evict(hv_pool *pool, uint32_t heir, hv_access access);

/* With the cache's lock: frees a slab of some pool but `except`, writing back if it must.
 * HOPVEC_BUSY if a writer is in the way, HOPVEC_FULL if nothing can go; neither has a message. */
hopvec_status hv_reclaim(hopvec_cache *cache, const hv_pool *except);

/* ---- Latches (pool.c) ---- */

/* False if another thread has the latch. Waits for the pins to go. */
bool hv_try_latch(hv_pool *pool, hv_slot *slot);
void hv_unlatch(hv_pool *pool, hv_slot *slot, unsigned set, unsigned clear);

#endif
