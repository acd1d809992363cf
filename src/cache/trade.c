/* Taking slabs from one pool for another, or for a smaller budget. A pool is chosen and claimed
 * under the cache's lock; the slow part, emptying its slab and perhaps writing, happens outside. */
#include "cache/cache.h"
#include "os/fork.h"

#define MISSES_PER_REBALANCE 64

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
    bool busy; /* Another thread was moving memory, so a later round may find more. */
} slab_search;

/* With the cache's lock. The unused frames of an index in memory count as idle for ever. */
static hv_pool *claim_idlest(slab_search *pass)
{
    hv_pool *idlest = NULL;
    uint32_t longest = pass->least_idle_time;
    pass->busy |= pass->cache->growing != 0;
    for (hv_pool *pool = pass->cache->pools; pool; pool = pool->next) {
        pass->busy |= pool->claimed;
        if (pool == pass->except || pool->claimed || pool->round == pass->number ||
            !hv_slab_can_go(pool))
            continue;
        uint32_t time = pool->source.read ? hv_idle_time(pool) : UINT32_MAX;
        if (time >= longest) {
            idlest = pool;
            longest = time;
        }
    }
    if (idlest) {
        idlest->claimed = true;
        idlest->round = pass->number;
    }
    return idlest;
}

/* Writes another index's dirty records, if its store allows that and its writer is away. */
static hopvec_status write_for(hv_pool *pool)
{
    if (!pool->dirty_count)
        return HOPVEC_OK;
    if (!pool->source.writer)
        return HOPVEC_FULL;
    if (pthread_mutex_trylock(pool->source.writer) != 0)
        return HOPVEC_BUSY;
    hopvec_status status = hv_pool_write_all(pool);
    pthread_mutex_unlock(pool->source.writer);
    return status;
}

static hopvec_status take_slab(hv_pool *pool, bool may_write)
{
    hopvec_status status = may_write ? write_for(pool) : HOPVEC_OK;
    if (status == HOPVEC_OK && !hv_slab_vacate(pool))
        status = may_write ? HOPVEC_BUSY : HOPVEC_FULL;
    release_claim(pool);
    return status;
}

/* A pool whose file cannot be written gives the outcome only if no other has a slab. */
static hopvec_status run_round(hopvec_cache *cache, const hv_pool *except, bool may_write)
{
    slab_search pass = {.cache = cache, .except = except, .number = hv_unique()};
    hopvec_status outcome = HOPVEC_FULL;
    /* Rounds that run at once overwrite each other's marks, so each has a limit too. */
    for (size_t left = cache->pool_count + 1; left; left--) {
        pthread_mutex_lock(&cache->lock);
        hv_pool *pool = claim_idlest(&pass);
        pthread_mutex_unlock(&cache->lock);
        if (!pool)
            return pass.busy && outcome == HOPVEC_FULL ? HOPVEC_BUSY : outcome;
        hopvec_status status = take_slab(pool, may_write);
        if (status == HOPVEC_OK)
            return status;
        if (status == HOPVEC_BUSY)
            pass.busy = true;
        else if (status != HOPVEC_FULL)
            outcome = status;
    }
    return HOPVEC_BUSY;
}

hopvec_status hv_reclaim(hopvec_cache *cache, const hv_pool *except)
{
    hv_defer_forks();
    hopvec_status status = run_round(cache, except, false);
    if (status != HOPVEC_OK)
        status = run_round(cache, except, true);
    hv_allow_forks();
    return status;
}

bool hv_rebalance(hv_pool *pool)
{
    hopvec_cache *cache = pool->cache;
    if (cache->pool_count < 2 || pool->turn % MISSES_PER_REBALANCE != 0 ||
        pthread_mutex_trylock(&cache->lock) != 0)
        return false;
    uint32_t own = hv_idle_time(pool);
    slab_search pass = {.cache = cache,
                        .except = pool,
                        .number = hv_unique(),
                        .least_idle_time = own < UINT32_MAX / 2 ? 2 * own + 2 : UINT32_MAX};
    hv_pool *idlest = claim_idlest(&pass);
    pthread_mutex_unlock(&cache->lock);
    return idlest && take_slab(idlest, false) == HOPVEC_OK;
}

void hv_pool_shrink(hv_pool *pool)
{
    hv_claim(pool);
    while (hv_slab_vacate(pool))
        continue;
    hv_unclaim(pool);
}
