/* Finding a frame: an unused one, a new slab, another pool's slab, or the least recently used. */
#include "base/error.h"
#include "cache/cache.h"
#include "os/fork.h"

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

/* Goes by one shard. */
uint32_t hv_idle_time(hv_pool *pool)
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

static uint8_t *evict_by_policy(hv_pool *pool, uint32_t node, hv_access access)
{
    uint8_t *frame = hv_evict(pool, node, access);
    if (frame && pool->cache->discard_all)
        for (uint8_t *other; (other = hv_evict(pool, HV_NO_HEIR, access));)
            hv_return_frame(pool, other);
    return frame;
}

/* What a thread needs of a pool: so many frames in all, or if that is 0, one for `node`. */
typedef struct need {
    size_t frames;
    uint32_t node;
    hv_access access;
} need;

static bool has_frames(hv_pool *pool, size_t frames)
{
    return pool->frames >= frames + pool->leaving;
}

/* Whether other threads have just added frames, or freed some of the budget. */
static bool is_worth_another_try(hv_pool *pool, const need *wanted, hopvec_status refusal)
{
    bool met = wanted->frames ? has_frames(pool, wanted->frames) : pool->unused_frames;
    return met || (refusal == HOPVEC_FULL && hv_slab_fits(pool));
}

/* The pool has nothing to evict, and got no slab: `refusal` says why. HOPVEC_BUSY means that
 * waiting may help. */
static hopvec_status make_room(hv_pool *pool, const need *wanted, hopvec_status refusal)
{
    if (is_worth_another_try(pool, wanted, refusal))
        return HOPVEC_OK;
    hopvec_status status = hv_reclaim(pool->cache, pool);
    if (status != HOPVEC_FULL)
        return status;
    if (is_worth_another_try(pool, wanted, refusal))
        return HOPVEC_OK;
    bool in_use = pool->source.read && pool->frames > pool->dirty_count;
    return in_use ? HOPVEC_BUSY : refusal;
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

/* Adds a slab, or makes room for one. */
static hopvec_status grow(hv_pool *pool, const need *wanted)
{
    bool would_evict = pool->cache->backoff_left > 0;
    hopvec_status status = hv_slab_add(pool);
    if (status == HOPVEC_NO_MEMORY && !would_evict && pool->source.read)
        return HOPVEC_OK; /* It will now. */
    return status == HOPVEC_FULL || status == HOPVEC_NO_MEMORY ? make_room(pool, wanted, status)
                                                               : status;
}

/* NULL if the pool should grow instead, or must. */
static uint8_t *evict_if_full(hv_pool *pool, uint32_t node, hv_access access)
{
    hopvec_cache *cache = pool->cache;
    bool backing_off = cache->backoff_left > 0;
    if ((!backing_off && hv_slab_fits(pool)) || (access == HV_ACCESS_NORMAL && hv_rebalance(pool)))
        return NULL;
    uint8_t *frame = evict_by_policy(pool, node, access);
    if (frame && backing_off)
        cache->backoff_left--;
    return frame;
}

static bool meet_as_it_is(hv_pool *pool, const need *wanted)
{
    if (wanted->frames)
        return has_frames(pool, wanted->frames);
    uint8_t *frame = hv_take_unused_frame(pool);
    if (frame && pool->source.read)
        file_record(pool, wanted->node, wanted->access);
    else if (pool->source.read)
        frame = evict_if_full(pool, wanted->node, wanted->access);
    atomic_store_explicit(&hv_pool_slot(pool, wanted->node)->frame, frame, memory_order_relaxed);
    return frame != NULL;
}

/* HOPVEC_BUSY and HOPVEC_FULL come with no message. */
static hopvec_status try_to_meet(hv_pool *pool, const need *wanted)
{
    hopvec_status status = HOPVEC_OK;
    hv_defer_forks();
    while (status == HOPVEC_OK && !meet_as_it_is(pool, wanted))
        status = grow(pool, wanted);
    hv_allow_forks();
    return status;
}

static hopvec_status meet(hv_pool *pool, const need *wanted)
{
    hopvec_status status = try_to_meet(pool, wanted);
    if (status == HOPVEC_BUSY) {
        /* One thread polls and the rest sleep: a crowd would starve those that hold the frames. */
        pthread_mutex_lock(&pool->queue);
        for (unsigned pauses = 0; pauses < MAX_PAUSES; pauses++) {
            if ((status = try_to_meet(pool, wanted)) != HOPVEC_BUSY)
                break;
            hv_pause();
        }
        pthread_mutex_unlock(&pool->queue);
    }
    return status == HOPVEC_BUSY || status == HOPVEC_FULL ? fail_full(pool) : status;
}

hopvec_status hv_find_frame(hv_pool *pool, uint32_t node, hv_access access)
{
    return meet(pool, &(need){.node = node, .access = access});
}

hopvec_status hv_pool_keep(hv_pool *pool, size_t frames)
{
    size_t before = atomic_exchange(&pool->kept_frames, frames);
    hopvec_status status = frames > before ? meet(pool, &(need){.frames = frames}) : HOPVEC_OK;
    if (status != HOPVEC_OK)
        pool->kept_frames = before;
    return status;
}
