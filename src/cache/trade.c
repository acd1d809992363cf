/* A pool is chosen and claimed under the cache's lock. The slow part, emptying its slab and perhaps
 * writing, happens outside. */
#include "cache/trade.h"

#include "cache/evict.h"
#include "cache/vacate.h"
#include "cache/write_back.h"
#include "os/fork.h"
#include "os/thread.h"

void hv_claim(hv_pool *pool)
{
    hopvec_cache *cache = pool->cache;
    hv_defer_forks();
    pthread_mutex_lock(&cache->lock);
    while (pool->claimed)
        pthread_cond_wait(&cache->unclaimed, &cache->lock);
    pool->claimed = true;
    pthread_mutex_unlock(&cache->lock);
}

static void release_claim(hv_pool *pool)
{
    hopvec_cache *cache = pool->cache;
    pthread_mutex_lock(&cache->lock);
    pool->claimed = false;
    pthread_cond_broadcast(&cache->unclaimed);
    pthread_mutex_unlock(&cache->lock);
}

void hv_unclaim(hv_pool *pool)
{
    release_claim(pool);
    hv_allow_forks();
}

/* One pass over the pools that could give a slab, idlest first. */
typedef struct slab_search {
    hopvec_cache *cache;
    const hv_pool *except;
    uint64_t number;
    uint32_t least_idle_time;
    bool contended; /* Another thread was moving memory, so a later pass may find more. */
} slab_search;

/* With the cache's lock. The unused frames of an index in memory count as idle for ever. */
static hv_pool *claim_idlest(slab_search *pass)
{
    hv_pool *idlest = NULL;
    uint32_t longest = pass->least_idle_time;
    pass->contended |= atomic_load_explicit(&pass->cache->growing, memory_order_acquire) != 0;
    for (hv_pool *pool = pass->cache->pools; pool; pool = pool->next) {
        pass->contended |= pool->claimed;
        if (pool == pass->except || pool->claimed || pool->last_pass == pass->number ||
            !hv_can_vacate(pool))
            continue;
        uint32_t time = pool->in_memory ? UINT32_MAX : hv_idle_time(pool);
        if (time >= longest) {
            idlest = pool;
            longest = time;
        }
    }
    if (idlest) {
        idlest->claimed = true;
        idlest->last_pass = pass->number;
    }
    return idlest;
}

/* Writes another index's dirty records first, if its source allows that and its writer is away. */
static hopvec_status write_and_vacate(hv_pool *pool, hv_supply *supply)
{
    hopvec_status status = HOPVEC_OK;
    if (HV_LOAD_RELAXED(&pool->dirty_count)) {
        *supply = pool->source.any_thread_writes ? HV_CONTENDED : HV_EXHAUSTED;
        if (!pool->source.any_thread_writes || !hv_mutex_try_lock(pool->writer))
            return HOPVEC_OK;
        status = hv_write_back_all(pool);
        hv_mutex_unlock(pool->writer);
    }
    if (status != HOPVEC_OK)
        *supply = HV_EXHAUSTED;
    else
        *supply = hv_vacate(pool) ? HV_SUPPLIED : HV_CONTENDED;
    return status;
}

/* A pool whose file cannot be written makes the pass fail only if no other has a slab. */
static hopvec_status run_pass(hopvec_cache *cache, const hv_pool *except, bool may_write,
                              hv_supply *supply)
{
    slab_search pass = {.cache = cache, .except = except, .number = hv_unique()};
    hopvec_status failure = HOPVEC_OK;
    /* Passes that run at once overwrite each other's marks, so each has a limit too. */
    for (size_t left = HV_LOAD_RELAXED(&cache->pool_count) + 1; left; left--) {
        pthread_mutex_lock(&cache->lock);
        hv_pool *pool = claim_idlest(&pass);
        pthread_mutex_unlock(&cache->lock);
        if (!pool) {
            *supply = pass.contended ? HV_CONTENDED : HV_EXHAUSTED;
            return failure;
        }
        hopvec_status status = HOPVEC_OK;
        if (may_write)
            status = write_and_vacate(pool, supply);
        else
            *supply = hv_vacate(pool) ? HV_SUPPLIED : HV_EXHAUSTED;
        release_claim(pool);
        if (*supply == HV_SUPPLIED)
            return HOPVEC_OK;
        pass.contended |= *supply == HV_CONTENDED;
        failure = status == HOPVEC_OK ? failure : status;
    }
    *supply = HV_CONTENDED;
    return HOPVEC_OK;
}

hopvec_status hv_reclaim(hopvec_cache *cache, const hv_pool *except, hv_supply *supply)
{
    hv_defer_forks();
    hopvec_status status = run_pass(cache, except, false, supply);
    if (*supply != HV_SUPPLIED)
        status = run_pass(cache, except, true, supply);
    hv_allow_forks();
    return status;
}

bool hv_rebalance(hv_pool *pool)
{
    hopvec_cache *cache = pool->cache;
    if (HV_LOAD_RELAXED(&cache->pool_count) < 2 ||
        HV_LOAD_RELAXED(&pool->next_shard) % HV_MISSES_PER_REBALANCE != 0 ||
        pthread_mutex_trylock(&cache->lock) != 0)
        return false;
    uint64_t far_longer = HV_IDLE_RATIO * ((uint64_t)hv_idle_time(pool) + 1);
    slab_search pass = {.cache = cache,
                        .except = pool,
                        .number = hv_unique(),
                        .least_idle_time = (uint32_t)hv_min(far_longer, UINT32_MAX)};
    hv_pool *idlest = claim_idlest(&pass);
    pthread_mutex_unlock(&cache->lock);
    if (!idlest)
        return false;
    bool vacated = hv_vacate(idlest);
    release_claim(idlest);
    return vacated;
}
