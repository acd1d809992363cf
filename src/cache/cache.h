/* A cache: a budget, and the pools that share it. Private to this folder but for the first calls.
 *
 * A pool takes memory in slabs, each cut into frames of its record size. When the budget is spent
 * it evicts its own records, or takes a slab from a pool whose records have lain unused longer.
 *
 * Lock order: the cache's, then a shard's, then a pool's. Nothing sleeps, reads or writes under any
 * of them: to take a slab from a pool, a thread claims the pool and lets go of the cache's lock.
 * Whoever moves frames or slabs defers forks, so a child finds them all in their places. */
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
    /* After the system has refused a slab, pools evict for a while instead of asking again. */
    atomic_uint backoff; /* In evictions; it doubles with each refusal. */
    atomic_int backoff_left;
    atomic_bool discard_all;
    hopvec_pages pages;
    bool host_memory;
    size_t base_page_bytes;
    size_t large_page_bytes;
    hv_memory memory;
    size_t holders;       /* Under the lock that also guards the default cache. */
    pthread_mutex_t lock; /* For the list of pools, their claims, and their lists of slabs. */
    pthread_cond_t unclaimed;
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

/* HOPVEC_FULL, with no message, if the budget has no room. HOPVEC_NO_MEMORY starts a backoff. */
hopvec_status hv_slab_add(hv_pool *pool);
bool hv_slab_fits(const hv_pool *pool);
uint8_t *hv_take_unused_frame(hv_pool *pool);
void hv_return_frame(hv_pool *pool, uint8_t *frame);

/* With the cache's lock. Whether the pool could give up its newest slab, at most by writing. */
bool hv_slab_can_go(const hv_pool *pool);

/* For a claimed pool. Emptying a slab evicts the pool's least recently used records and moves the
 * slab's others into their frames. It fails if too many are dirty, or stay in use. */
bool hv_slab_vacate(hv_pool *pool);
void hv_slab_free_all(hv_pool *pool);

/* The same in a forked child's handler, which must not call the allocator: what came from there is
 * never returned. */
void hv_slab_forget_all(hv_pool *pool);

/* ---- Trading slabs between pools (trade.c) ---- */

/* Waits until no other thread has claimed the pool. Forks are deferred until hv_unclaim(). */
void hv_claim(hv_pool *pool);
void hv_unclaim(hv_pool *pool);

/* Frees a slab of some pool but `except`, writing back if it must. HOPVEC_BUSY if another thread is
 * in the way, HOPVEC_FULL if nothing can go; neither has a message. */
hopvec_status hv_reclaim(hopvec_cache *cache, const hv_pool *except);

/* Now and then, frees a slab of a pool whose records lie unused for twice as long as this one's. */
bool hv_rebalance(hv_pool *pool);

/* ---- Eviction (evict.c) ---- */

#define HV_NO_HEIR UINT32_MAX

/* Gives a frame to a latched slot that has none. */
hopvec_status hv_find_frame(hv_pool *pool, uint32_t node, hv_access access);

/* Frees a frame and files `heir` in its place. NULL if every record is pinned or dirty. */
uint8_t *hv_evict(hv_pool *pool, uint32_t heir, hv_access access);

/* How long the pool's least recently used record has lain, by the cache's clock. */
uint32_t hv_idle_time(hv_pool *pool);

/* ---- Latches (pool.c) ---- */

/* False if another thread has the latch. Waits for the pins to go. */
bool hv_try_latch(hv_pool *pool, hv_slot *slot);
void hv_unlatch(hv_pool *pool, hv_slot *slot, unsigned set, unsigned clear);

#endif
