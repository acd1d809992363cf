/* Taking slabs from one pool for another, or for a smaller budget. */
#ifndef HOPVEC_CACHE_TRADE_H
#define HOPVEC_CACHE_TRADE_H

#include "base/error.h"
#include "cache/state.h"

/* Waits until no other thread has claimed the pool. Forks are deferred until hv_unclaim(). */
void hv_claim(hv_pool *pool);
void hv_unclaim(hv_pool *pool);

/* How an attempt to get memory ended. */
typedef enum hv_supply {
    HV_SUPPLIED,
    HV_CONTENDED, /* Another thread was in the way, so waiting may help. */
    HV_EXHAUSTED
} hv_supply;

/* Frees a slab of some pool but `except`, writing back if it must. It fails only if that does. */
hopvec_status hv_reclaim(hopvec_cache *cache, const hv_pool *except, hv_supply *supply);

/* For a caller that got no slab in the end. */
static inline hopvec_status hv_fail_exhausted(const hopvec_cache *cache)
{
    return HV_FAIL(HOPVEC_FULL,
                   "the cache budget of %zu bytes is spent on records that cannot be evicted: "
                   "raise cache_bytes, commit, or close an index in memory",
                   HV_LOAD_RELAXED(&cache->budget));
}

/* Now and then, frees a slab of a pool whose records lie unused for far longer than this one's. */
bool hv_rebalance(hv_pool *pool);

#endif
