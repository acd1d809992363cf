/* The policy for getting frames, over the mechanisms of slab.c, evict.c and trade.c. */
#include "cache/frames.h"

#include "base/error.h"
#include "cache/evict.h"
#include "cache/slab.h"
#include "cache/slot.h"
#include "cache/trade.h"
#include "os/fork.h"
#include "os/thread.h"

/* What a thread needs of a pool: so many frames in all, or if that is 0, one for `node`. */
typedef struct need {
    size_t frames;
    uint32_t node;
    hv_access access;
} need;

static uint8_t *evict_by_policy(hv_pool *pool, uint32_t node, hv_access access)
{
    uint8_t *frame = hv_evict(pool, node, access);
    if (frame && HV_LOAD_RELAXED(&pool->cache->discard_all))
        for (uint8_t *other; (other = hv_evict(pool, HV_NONE_INCOMING, access));)
            hv_return_frame(pool, other);
    return frame;
}

/* NULL if the pool should grow instead, or must. */
static uint8_t *evict_if_full(hv_pool *pool, uint32_t node, hv_access access)
{
    hopvec_cache *cache = pool->cache;
    bool backing_off = HV_LOAD_RELAXED(&cache->backoff_left) > 0;
    if ((!backing_off && hv_slab_fits(pool)) || (access == HV_ACCESS_NORMAL && hv_rebalance(pool)))
        return NULL;
    uint8_t *frame = evict_by_policy(pool, node, access);
    if (frame && backing_off)
        HV_SUB_RELAXED(&cache->backoff_left, 1);
    return frame;
}

static bool meet_without_growing(hv_pool *pool, const need *wanted)
{
    if (wanted->frames)
        return hv_staying_frames(pool) >= wanted->frames;
    uint8_t *frame = hv_take_unused_frame(pool);
    if (frame)
        hv_lock_and_note_frame(pool, frame, wanted->node);
    if (frame && !pool->in_memory)
        hv_lru_admit(pool, wanted->node, wanted->access);
    else if (!pool->in_memory)
        frame = evict_if_full(pool, wanted->node, wanted->access);
    HV_STORE_RELAXED(&hv_slot_of(pool, wanted->node)->frame, frame);
    return frame != NULL;
}

/* Whether other threads have just added frames, or freed the budget that was lacking. */
static bool is_worth_another_try(hv_pool *pool, const need *wanted, bool system_refused)
{
    bool met = wanted->frames ? hv_staying_frames(pool) >= wanted->frames
                              : HV_LOAD_RELAXED(&pool->unused_frames) > 0;
    return met || (!system_refused && hv_slab_fits(pool));
}

/* The pool has nothing to evict and got no slab, from the budget or from the system. */
static hopvec_status take_from_others(hv_pool *pool, const need *wanted, bool system_refused,
                                      hv_supply *supply)
{
    if (is_worth_another_try(pool, wanted, system_refused))
        return HOPVEC_OK;
    HV_TRY(hv_reclaim(pool->cache, pool, supply));
    if (*supply != HV_EXHAUSTED)
        return HOPVEC_OK;
    if (is_worth_another_try(pool, wanted, system_refused))
        *supply = HV_SUPPLIED;
    else if (!pool->in_memory &&
             HV_LOAD_RELAXED(&pool->frames) >
                 HV_LOAD_RELAXED(&pool->dirty_count)) /* The clean ones are pinned. */
        *supply = HV_CONTENDED;
    return *supply == HV_EXHAUSTED && system_refused ? HOPVEC_NO_MEMORY : HOPVEC_OK;
}

/* Adds a slab, or makes room for one. `*supply` stays HV_SUPPLIED if another try makes sense. */
static hopvec_status grow(hv_pool *pool, const need *wanted, hv_supply *supply)
{
    bool was_backing_off = HV_LOAD_RELAXED(&pool->cache->backoff_left) > 0, added = false;
    hopvec_status status = hv_slab_add(pool, &added);
    bool system_refused = status == HOPVEC_NO_MEMORY;
    if (added || (status != HOPVEC_OK && !system_refused))
        return status;
    if (system_refused && !was_backing_off && !pool->in_memory)
        return HOPVEC_OK; /* The backoff has begun, so the next try evicts. */
    return take_from_others(pool, wanted, system_refused, supply);
}

static hopvec_status try_to_meet(hv_pool *pool, const need *wanted, hv_supply *supply)
{
    hopvec_status status = HOPVEC_OK;
    *supply = HV_SUPPLIED;
    hv_defer_forks();
    while (status == HOPVEC_OK && *supply == HV_SUPPLIED && !meet_without_growing(pool, wanted))
        status = grow(pool, wanted, supply);
    hv_allow_forks();
    return status;
}

/* One thread polls and the rest sleep: a crowd would starve those that hold the frames. */
static hopvec_status wait_to_meet(hv_pool *pool, const need *wanted, hv_supply *supply)
{
    hopvec_status status = HOPVEC_OK;
    pthread_mutex_lock(&pool->queue);
    for (unsigned pauses = 0; pauses < HV_MAX_PAUSES_FOR_FRAME; pauses++) {
        status = try_to_meet(pool, wanted, supply);
        if (status != HOPVEC_OK || *supply != HV_CONTENDED)
            break;
        hv_pause();
    }
    pthread_mutex_unlock(&pool->queue);
    return status;
}

static hopvec_status fail_full(hv_pool *pool)
{
    size_t budget = HV_LOAD_RELAXED(&pool->cache->budget);
    if (pool->in_memory)
        return HV_FAIL(HOPVEC_FULL,
                       "the cache budget of %zu bytes is spent, and an index with no file cannot "
                       "evict: raise cache_bytes, or keep the index in a file",
                       budget);
    return hv_fail_exhausted(pool->cache);
}

static hopvec_status meet(hv_pool *pool, const need *wanted)
{
    hv_supply supply;
    HV_TRY(try_to_meet(pool, wanted, &supply));
    if (supply == HV_CONTENDED)
        HV_TRY(wait_to_meet(pool, wanted, &supply));
    return supply == HV_SUPPLIED ? HOPVEC_OK : fail_full(pool);
}

hopvec_status hv_find_frame(hv_pool *pool, uint32_t node, hv_access access)
{
    return meet(pool, &(need){.node = node, .access = access});
}

hopvec_status hv_grow_to_frames(hv_pool *pool, size_t frames)
{
    return meet(pool, &(need){.frames = frames});
}
