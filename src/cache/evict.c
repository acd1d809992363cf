/* Eviction. Shards take turns, so they stay the same size, and each one's oldest record is about as
 * old as the pool's. */
#include "cache/evict.h"

#include "base/invariant.h"
#include "cache/slab.h"
#include "cache/slot.h"

static uint32_t tick(hv_pool *pool)
{
    uint32_t time = HV_ADD_RELAXED(&pool->cache->time, 2) + 2;
    uint32_t step = 2 * (uint32_t)(HV_LOAD_RELAXED(&pool->frames) / HV_CLOCK_STEPS_PER_POOL);
    if (!hv_earlier(time, HV_LOAD_RELAXED(pool->clock) + step))
        HV_STORE_RELAXED(pool->clock, time);
    return time;
}

static unsigned take_turn(hv_pool *pool)
{
    return HV_ADD_RELAXED(&pool->next_shard, 1);
}

/* Reorders the records that were used since they were ordered, until the top one is truly the least
 * recently used. Under constant hits that might never end, so it stops after one round. */
static hv_slot *least_recently_used(hv_pool *pool, hv_lru *shard)
{
    for (size_t reordered = 0;; reordered++) {
        hv_lru_entry top = shard->heap[0];
        hv_slot *slot = hv_slot_of(pool, top.node);
        uint32_t used_at = HV_LOAD_RELAXED(&slot->used_at);
        if (!hv_earlier(top.ordered_at, used_at) || reordered == shard->count)
            return slot;
        hv_lru_replace_top(shard, (hv_lru_entry){top.node, used_at});
    }
}

/* The entry for a record that is coming in. One that a scan reads is the first to go again. */
static hv_lru_entry new_entry(hv_pool *pool, const hv_lru *shard, uint32_t node, hv_access access)
{
    uint32_t time = tick(pool);
    if (access == HV_ACCESS_SCAN && shard->count)
        time = shard->heap[0].ordered_at;
    HV_STORE_RELAXED(&hv_slot_of(pool, node)->used_at, time);
    return (hv_lru_entry){node, time};
}

static uint8_t *evict_from(hv_pool *pool, hv_lru *shard, uint32_t incoming, hv_access access)
{
    for (size_t tries = shard->count; tries; tries--) {
        hv_slot *slot = least_recently_used(pool, shard);
        if (!hv_slot_latch_if_idle(pool, slot)) {
            hv_lru_replace_top(shard, (hv_lru_entry){shard->heap[0].node, tick(pool)});
            continue;
        }
        HV_ASSERT(C3, !pool->in_memory && !(hv_slot_state(slot) & HV_SLOT_DIRTY));
        uint8_t *frame = HV_LOAD_RELAXED(&slot->frame);
        HV_STORE_RELAXED(&slot->frame, NULL);
        hv_slot_unlatch(pool, slot, 0, HV_SLOT_VALID);
        if (incoming == HV_NONE_INCOMING) {
            hv_lru_pop(shard);
        } else {
            hv_note_frame(pool, frame, incoming);
            hv_lru_replace_top(shard, new_entry(pool, shard, incoming, access));
        }
        if (shard->count) /* The next to go has long left the CPU's cache. */
            HV_PREFETCH(hv_slot_of(pool, shard->heap[0].node));
        HV_ADD_RELAXED(&pool->evictions, 1);
        return frame;
    }
    return NULL;
}

uint8_t *hv_evict(hv_pool *pool, uint32_t incoming, hv_access access)
{
    unsigned first = take_turn(pool);
    uint8_t *frame = NULL;
    for (unsigned nth = 0; nth < HV_SHARDS && !frame; nth++) {
        hv_lru *shard = &pool->shards[(first + nth) % HV_SHARDS];
        pthread_mutex_lock(&shard->lock);
        frame = evict_from(pool, shard, incoming, access);
        pthread_mutex_unlock(&shard->lock);
    }
    return frame;
}

/* Most records that miss in a small pool would be evicted before their next use. So one gets a
 * frame only when it is asked for again, within as many misses as there are frames. Pools that
 * share a cache turn none away, since they trade memory by their evictions. */
bool hv_turns_away(hv_pool *pool, uint32_t node)
{
    const hopvec_cache *cache = pool->cache;
    if (HV_LOAD_RELAXED(&pool->unused_frames) || HV_LOAD_RELAXED(&cache->pool_count) > 1 ||
        HV_LOAD_RELAXED(&cache->discard_all) || hv_slab_fits(pool))
        return false;
    hv_slot *slot = hv_slot_of(pool, node);
    uint32_t age = HV_LOAD_RELAXED(&cache->time) - HV_LOAD_RELAXED(&slot->used_at);
    if (age / 2 < HV_LOAD_RELAXED(&pool->frames))
        return false;
    HV_STORE_RELAXED(&slot->used_at, tick(pool));
    return true;
}

/* Together the shards have room for every frame. */
void hv_lru_admit(hv_pool *pool, uint32_t node, hv_access access)
{
    bool admitted = false;
    for (unsigned turn = take_turn(pool); !admitted; turn++) {
        hv_lru *shard = &pool->shards[turn % HV_SHARDS];
        pthread_mutex_lock(&shard->lock);
        admitted = shard->count < shard->capacity;
        if (admitted)
            hv_lru_push(shard, new_entry(pool, shard, node, access));
        pthread_mutex_unlock(&shard->lock);
    }
}

/* Goes by the first shard that has any record. */
uint32_t hv_idle_time(hv_pool *pool)
{
    for (unsigned nth = 0; nth < HV_SHARDS; nth++) {
        hv_lru *shard = &pool->shards[nth];
        pthread_mutex_lock(&shard->lock);
        bool filled = shard->count > 0;
        uint32_t time = 0;
        if (filled) {
            least_recently_used(pool, shard);
            time = HV_LOAD_RELAXED(&pool->cache->time) + 1 - shard->heap[0].ordered_at;
        }
        pthread_mutex_unlock(&shard->lock);
        if (filled)
            return time;
    }
    return 0;
}
