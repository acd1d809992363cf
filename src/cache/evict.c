/* Finding a frame: an unused one, a new slab, another pool's slab, or the least recently used. */
#include "cache/cache.h"
#include "error.h"

#define MISSES_PER_REBALANCE 64
#define MAX_PAUSES 30000 /* About half a minute without a frame. */

static uint32_t tick(hv_pool *pool)
{
    return atomic_fetch_add_explicit(pool->clock, 2, memory_order_relaxed) + 2;
}

static hv_lru *next_shard(hv_pool *pool, unsigned first, unsigned nth)
{
    return &pool->shards[(first + nth) % HV_SHARDS];
}

/* Refiles used records until the top one is truly the least recently used. Under constant hits
 * that might never end, so it stops after one round. */
static hv_slot *settle(hv_pool *pool, hv_lru *shard)
{
    for (size_t refiled = 0;; refiled++) {
        hv_lru_entry top = shard->heap[0];
        hv_slot *slot = hv_pool_slot(pool, top.node);
        uint32_t used_at = atomic_load_explicit(&slot->used_at, memory_order_relaxed);
        if (!hv_earlier(top.filed_at, used_at) || refiled == shard->count)
            return slot;
        hv_lru_replace_top(shard, (hv_lru_entry){top.node, used_at});
    }
}

/* The entry for a record that is coming in. One that a scan reads is the first to go again. */
static hv_lru_entry new_entry(hv_pool *pool, const hv_lru *shard, uint32_t node, hv_access access)
{
    uint32_t time = tick(pool);
    if (access == HV_ACCESS_SCAN && shard->count)
        time = shard->heap[0].filed_at;
    atomic_store_explicit(&hv_pool_slot(pool, node)->used_at, time, memory_order_relaxed);
    return (hv_lru_entry){node, time};
}

static uint8_t *evict_from(hv_pool *pool, hv_lru *shard, uint32_t heir, hv_access access)
{
    for (size_t tries = shard->count; tries; tries--) {
        hv_slot *slot = settle(pool, shard);
        unsigned idle = slot->state & (HV_SLOT_VALID | HV_SLOT_AWAITED);
        if (!atomic_compare_exchange_strong(&slot->state, &idle, idle | HV_SLOT_LATCHED)) {
            hv_lru_replace_top(shard, (hv_lru_entry){shard->heap[0].node, tick(pool)});
            continue;
        }
        uint8_t *frame = atomic_load_explicit(&slot->frame, memory_order_relaxed);
        atomic_store_explicit(&slot->frame, NULL, memory_order_relaxed);
        hv_unlatch(pool, slot, 0, HV_SLOT_VALID);
        if (heir == HV_NO_HEIR)
            hv_lru_pop(shard);
        else
            hv_lru_replace_top(shard, new_entry(pool, shard, heir, access));
        if (shard->count) /* The next to go has long left the CPU's cache. */
            HV_PREFETCH(hv_pool_slot(pool, shard->heap[0].node));
        atomic_fetch_add_explicit(&pool->evictions, 1, memory_order_relaxed);
        return frame;
    }
    return NULL;
}

uint8_t *hv_evict(hv_pool *pool, uint32_t heir, hv_access access)
{
    unsigned first = atomic_fetch_add_explicit(&pool->turn, 1, memory_order_relaxed);
    uint8_t *frame = NULL;
    for (unsigned nth = 0; nth < HV_SHARDS && !frame; nth++) {
        hv_lru *shard = next_shard(pool, first, nth);
        pthread_mutex_lock(&shard->lock);
        frame = evict_from(pool, shard, heir, access);
        pthread_mutex_unlock(&shard->lock);
    }
    return frame;
}

/* Shards take turns, so they stay the same size. Together they have room for every frame. */
static void file_record(hv_pool *pool, uint32_t node, hv_access access)
{
    unsigned first = atomic_fetch_add_explicit(&pool->turn, 1, memory_order_relaxed);
    bool filed = false;
    for (unsigned nth = 0; !filed; nth++) {
        hv_lru *shard = next_shard(pool, first, nth);
        pthread_mutex_lock(&shard->lock);
        filed = shard->count < shard->capacity;
        if (filed)
            hv_lru_push(shard, new_entry(pool, shard, node, access));
        pthread_mutex_unlock(&shard->lock);
    }
}

/* How long the pool's least recently used record has lain, going by one shard. */
static uint32_t idle_time(hv_pool *pool)
{
    for (unsigned nth = 0; nth < HV_SHARDS; nth++) {
        hv_lru *shard = &pool->shards[nth];
        pthread_mutex_lock(&shard->lock);
        bool filled = shard->count > 0;
        uint32_t time = 0;
        if (filled) {
            settle(pool, shard);
            time = *pool->clock + 1 - shard->heap[0].filed_at;
        }
        pthread_mutex_unlock(&shard->lock);
        if (filled)
            return time;
    }
    return 0;
}

static bool can_give(const hv_pool *pool, const hv_pool *except)
{
    return pool != except && pool->source.read && pool->slabs;
}

static hv_pool *idlest_pool(hopvec_cache *cache, const hv_pool *except, uint32_t *longest)
{
    hv_pool *idlest = NULL;
    *longest = 0;
    for (hv_pool *pool = cache->pools; pool; pool = pool->next) {
        if (!can_give(pool, except))
            continue;
        uint32_t time = idle_time(pool);
        if (!idlest || time > *longest) {
            idlest = pool;
            *longest = time;
        }
    }
    return idlest;
}

/* Writes another index's dirty records, if its store allows that and its writer is away. */
static hopvec_status write_for(hv_pool *pool)
{
    if (!pool->source.writer)
        return HOPVEC_FULL;
    if (pthread_mutex_trylock(pool->source.writer) != 0)
        return HOPVEC_BUSY;
    hopvec_status status = hv_pool_write_all(pool);
    pthread_mutex_unlock(pool->source.writer);
    return status;
}

hopvec_status hv_reclaim(hopvec_cache *cache, const hv_pool *except)
{
    uint32_t time;
    hv_pool *idlest = idlest_pool(cache, except, &time);
    if (idlest && hv_slab_vacate(idlest))
        return HOPVEC_OK;
    for (hv_pool *pool = cache->pools; pool; pool = pool->next)
        if (can_give(pool, except) && hv_slab_vacate(pool))
            return HOPVEC_OK;

    hopvec_status outcome = cache->growing ? HOPVEC_BUSY : HOPVEC_FULL;
    for (hv_pool *pool = cache->pools; pool; pool = pool->next) {
        if (!can_give(pool, except))
            continue;
        hopvec_status status = write_for(pool);
        if (status == HOPVEC_OK)
            status = hv_slab_vacate(pool) ? HOPVEC_OK : HOPVEC_BUSY;
        if (status == HOPVEC_BUSY)
            outcome = status;
        else if (status != HOPVEC_FULL)
            return status;
    }
    return outcome;
}

/* Now and then, takes a slab from a pool whose records lie unused for twice as long as ours. */
static bool rebalance(hv_pool *pool)
{
    hopvec_cache *cache = pool->cache;
    if (cache->pool_count < 2 || pool->turn % MISSES_PER_REBALANCE != 0 ||
        pthread_mutex_trylock(&cache->lock) != 0)
        return false;
    uint32_t time;
    hv_pool *idlest = idlest_pool(cache, pool, &time);
    bool freed = idlest && time / 2 > idle_time(pool) && hv_slab_vacate(idlest);
    pthread_mutex_unlock(&cache->lock);
    return freed;
}

static uint8_t *evict_by_policy(hv_pool *pool, uint32_t node, hv_access access)
{
    uint8_t *frame = hv_evict(pool, node, access);
    if (frame && pool->cache->discard_all)
        for (uint8_t *other; (other = hv_evict(pool, HV_NO_HEIR, access));)
            hv_return_frame(pool, other);
    return frame;
}

/* The pool has nothing to evict. HOPVEC_BUSY means that waiting may help. */
static hopvec_status make_room(hv_pool *pool)
{
    hopvec_cache *cache = pool->cache;
    pthread_mutex_lock(&cache->lock);
    hopvec_status status = hv_pool_has_room(pool) ? HOPVEC_OK : hv_reclaim(cache, pool);
    if (status == HOPVEC_FULL && pool->source.read && pool->frames > pool->dirty_count)
        status = HOPVEC_BUSY; /* Other threads have them pinned. */
    pthread_mutex_unlock(&cache->lock);
    return status;
}

static hopvec_status fail_full(hv_pool *pool)
{
    size_t budget = pool->cache->budget;
    if (!pool->source.read)
        return HV_FAIL(HOPVEC_FULL,
                       "the cache budget of %zu bytes is spent, and an index with no file cannot "
                       "evict: raise cache_bytes, or keep the index in a file",
                       budget);
    return HV_FAIL(HOPVEC_FULL,
                   "the cache budget of %zu bytes is spent on records that cannot be evicted: "
                   "raise cache_bytes, commit, or close an index in memory",
                   budget);
}

/* HOPVEC_BUSY and HOPVEC_FULL come with no message. */
static hopvec_status try_for_frame(hv_pool *pool, uint32_t node, hv_access access)
{
    bool evicts = pool->source.read != NULL;
    uint8_t *frame = NULL;
    for (;;) {
        if ((frame = hv_take_unused_frame(pool))) {
            if (evicts)
                file_record(pool, node, access);
            break;
        }
        hopvec_status status = hv_slab_add(pool);
        if (status == HOPVEC_FULL && evicts) {
            if (access == HV_ACCESS_NORMAL && rebalance(pool))
                continue;
            if ((frame = evict_by_policy(pool, node, access)))
                break;
        }
        HV_TRY(status == HOPVEC_FULL ? make_room(pool) : status);
    }
    atomic_store_explicit(&hv_pool_slot(pool, node)->frame, frame, memory_order_relaxed);
    return HOPVEC_OK;
}

hopvec_status hv_find_frame(hv_pool *pool, uint32_t node, hv_access access)
{
    hopvec_status status = try_for_frame(pool, node, access);
    if (status == HOPVEC_BUSY) {
        /* One thread polls and the rest sleep: a crowd would starve those that hold the frames. */
        pthread_mutex_lock(&pool->queue);
        for (unsigned pauses = 0; pauses < MAX_PAUSES; pauses++) {
            if ((status = try_for_frame(pool, node, access)) != HOPVEC_BUSY)
                break;
            hv_pause();
        }
        pthread_mutex_unlock(&pool->queue);
    }
    return status == HOPVEC_BUSY || status == HOPVEC_FULL ? fail_full(pool) : status;
}
