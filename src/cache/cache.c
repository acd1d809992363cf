/* Making and resizing caches, and attaching pools to them. */
#include "cache/cache.h"

#include "base/error.h"
#include "cache/pool.h"
#include "cache/slab.h"
#include "cache/trade.h"
#include "os/fork.h"
#include "os/thread.h"

#include <string.h>

/* The default cache exists while an index uses it, so an unloaded library leaves nothing. */
static pthread_mutex_t holders_lock = PTHREAD_MUTEX_INITIALIZER;
static hopvec_cache *default_cache;

static void lock(pthread_mutex_t *mutex)
{
    hv_defer_forks();
    pthread_mutex_lock(mutex);
}

static void unlock(pthread_mutex_t *mutex)
{
    pthread_mutex_unlock(mutex);
    hv_allow_forks();
}

static hopvec_status check_budget(size_t budget, size_t record_bytes)
{
    if (budget < HOPVEC_MIN_CACHE_BYTES)
        return HV_FAIL(HOPVEC_INVALID, "cache_bytes is %zu, but must be at least %u", budget,
                       HOPVEC_MIN_CACHE_BYTES);
    if (budget / HV_MIN_CACHE_RECORDS < record_bytes)
        return HV_FAIL(HOPVEC_INVALID,
                       "cache_bytes is %zu, but must be at least %zu to hold %d of this index's "
                       "records",
                       budget, HV_MIN_CACHE_RECORDS * record_bytes, HV_MIN_CACHE_RECORDS);
    return HOPVEC_OK;
}

/* A bad set-up should show at once, and not when the index has grown. */
static hopvec_status probe_large_pages(const hopvec_cache_options *options)
{
    if (options->allocator)
        return HV_FAIL(HOPVEC_INVALID, "pages=require cannot be combined with an allocator, which "
                                       "supplies the pages itself");
    hv_mapping probe;
    hv_defer_forks();
    hopvec_status status = hv_map_pages(hv_large_page_bytes(), HOPVEC_PAGES_REQUIRE, &probe);
    if (status == HOPVEC_OK)
        hv_unmap_pages(&probe);
    hv_allow_forks();
    HV_TRY(status);
    if (options->cache_bytes < 2 * probe.size)
        return HV_FAIL(HOPVEC_INVALID, "cache_bytes is %zu, but pages=require needs at least %zu",
                       options->cache_bytes, 2 * probe.size);
    return HOPVEC_OK;
}

static size_t budget_or_default(size_t budget)
{
    return budget ? budget : hv_available_memory() / 2;
}

hopvec_status hv_cache_create(hopvec_cache_options options, hopvec_cache **result)
{
    options.cache_bytes = budget_or_default(options.cache_bytes);
    HV_TRY(check_budget(options.cache_bytes, 0));
    if (options.pages == HOPVEC_PAGES_REQUIRE)
        HV_TRY(probe_large_pages(&options));

    hv_memory memory;
    hv_memory_init(&memory, options.allocator);
    hopvec_cache *cache = hv_allocate_zeroed(&memory, 1, sizeof *cache);
    if (!cache)
        return HOPVEC_NO_MEMORY;
    cache->memory = memory;
    HV_STORE_RELAXED(&cache->budget, options.cache_bytes);
    cache->pages = options.pages;
    cache->host_memory = options.allocator != NULL;
    cache->base_page_bytes = hv_base_page_bytes();
    cache->large_page_bytes = hv_large_page_bytes();
    cache->holders = 1;
    pthread_mutex_init(&cache->lock, NULL);
    pthread_cond_init(&cache->unclaimed, NULL);
    *result = cache;
    return HOPVEC_OK;
}

void hv_cache_hold(hopvec_cache *cache)
{
    lock(&holders_lock);
    cache->holders++;
    unlock(&holders_lock);
}

hopvec_status hv_cache_hold_default(hopvec_cache **cache)
{
    hopvec_status status = HOPVEC_OK;
    lock(&holders_lock);
    if (default_cache)
        default_cache->holders++;
    else
        status = hv_cache_create((hopvec_cache_options){0}, &default_cache);
    *cache = default_cache;
    unlock(&holders_lock);
    return status;
}

void hv_cache_release(hopvec_cache *cache)
{
    lock(&holders_lock);
    bool last = --cache->holders == 0;
    if (last && cache == default_cache)
        default_cache = NULL;
    unlock(&holders_lock);
    if (last) {
        pthread_cond_destroy(&cache->unclaimed);
        pthread_mutex_destroy(&cache->lock);
        hv_release(&cache->memory, cache);
    }
}

/* With the lock. Refuses a budget that no amount of evicting can meet. */
static hopvec_status check_new_budget(hopvec_cache *cache, size_t budget)
{
    size_t held = 0;
    HV_TRY(check_budget(budget, 0));
    for (hv_pool *pool = cache->pools; pool; pool = pool->next) {
        HV_TRY(check_budget(budget, pool->record_bytes));
        held += pool->in_memory ? HV_LOAD_RELAXED(&pool->kept_frames) * pool->record_bytes : 0;
    }
    if (held > budget)
        return HV_FAIL(HOPVEC_FULL,
                       "cache_bytes is %zu, but indexes with no file hold %zu and cannot evict",
                       budget, held);
    return HOPVEC_OK;
}

static hopvec_status shrink_to_budget(hopvec_cache *cache, size_t wanted)
{
    while (HV_LOAD_RELAXED(&cache->used) > HV_LOAD_RELAXED(&cache->budget)) {
        hv_supply supply;
        hopvec_status status = hv_reclaim(cache, NULL, &supply);
        if (HV_LOAD_RELAXED(&cache->used) <= HV_LOAD_RELAXED(&cache->budget))
            break;
        HV_TRY(status);
        if (supply == HV_EXHAUSTED)
            return HV_FAIL(HOPVEC_FULL,
                           "cache_bytes is %zu, but %zu cannot be evicted: they hold indexes with "
                           "no file, or changes to flush or commit first",
                           wanted, HV_LOAD_RELAXED(&cache->used));
        if (supply == HV_CONTENDED)
            hv_pause();
    }
    return HOPVEC_OK;
}

hopvec_status hv_cache_resize(hopvec_cache *cache, size_t budget)
{
    budget = budget_or_default(budget);
    lock(&cache->lock);
    size_t previous = HV_LOAD_RELAXED(&cache->budget);
    hopvec_status status = check_new_budget(cache, budget);
    if (status == HOPVEC_OK)
        HV_STORE_RELAXED(&cache->budget, budget);
    unlock(&cache->lock);
    HV_TRY(status);
    HV_STORE_RELAXED(&cache->backoff_left, 0);
    status = shrink_to_budget(cache, budget);
    if (status != HOPVEC_OK) { /* Goes back, unless another thread has set a budget meanwhile. */
        lock(&cache->lock);
        if (HV_LOAD_RELAXED(&cache->budget) == budget)
            HV_STORE_RELAXED(&cache->budget, previous);
        unlock(&cache->lock);
    }
    return status;
}

void hv_cache_set_discard_all(hopvec_cache *cache, bool enabled)
{
    HV_STORE_RELAXED(&cache->discard_all, enabled);
}

static void init_locks(hv_pool *pool)
{
    pthread_mutex_init(&pool->lock, NULL);
    pthread_mutex_init(&pool->queue, NULL);
    for (unsigned nth = 0; nth < HV_WAITING_ROOMS; nth++) {
        pthread_mutex_init(&pool->rooms[nth].lock, NULL);
        pthread_cond_init(&pool->rooms[nth].changed, NULL);
    }
    for (unsigned nth = 0; nth < HV_SHARDS; nth++)
        pthread_mutex_init(&pool->shards[nth].lock, NULL);
}

hopvec_status hv_pool_attach(hv_pool *pool, hopvec_cache *cache, hv_memory *memory,
                             hv_mutex *writer, size_t record_bytes, const hv_source *source)
{
    lock(&cache->lock);
    hopvec_status status = check_budget(HV_LOAD_RELAXED(&cache->budget), record_bytes);
    if (status == HOPVEC_OK) {
        pool->clock = &cache->clock;
        pool->cache = cache;
        pool->memory = memory;
        pool->writer = writer;
        pool->in_memory = !source;
        pool->source = source ? *source : (hv_source){0};
        pool->record_bytes = record_bytes;
        init_locks(pool);
        pool->next = cache->pools;
        cache->pools = pool;
        HV_ADD_RELAXED(&cache->pool_count, 1);
    }
    unlock(&cache->lock);
    return status;
}

static bool has_fork_unsafe_slab(const hv_pool *pool)
{
    const hv_slab *slab = pool->slabs;
    while (slab && !slab->mapping.fork_unsafe)
        slab = slab->next;
    return slab != NULL;
}

/* It writes only to slots that change, so the rest stay shared with the parent. */
void hv_pool_after_fork(hv_pool *pool, bool was_in_use)
{
    init_locks(pool);
    pool->source.any_thread_writes = false; /* The file is the parent's to write. */
    bool reads_afresh =
        !pool->in_memory && !HV_LOAD_RELAXED(&pool->dirty_count) && has_fork_unsafe_slab(pool);
    if (reads_afresh)
        hv_slab_forget_all(pool);
    unsigned lasting = reads_afresh ? 0 : HV_SLOT_VALID | HV_SLOT_DIRTY | HV_SLOT_HOT;
    for (size_t nth = was_in_use ? hv_places_count(&pool->places) : 0; nth--;)
        HV_STORE_RELAXED(&hv_place_at(&pool->places, nth)->announced, NULL);
    size_t nodes = was_in_use || reads_afresh ? hv_slot_count(pool) : 0;
    for (uint32_t node = 0; node < nodes; node++) {
        hv_slot *slot = hv_slot_of(pool, node);
        if (hv_slot_state(slot) & ~lasting)
            HV_STORE_RELAXED(&slot->state, hv_slot_state(slot) & lasting);
        if (reads_afresh && HV_LOAD_RELAXED(&slot->frame))
            HV_STORE_RELAXED(&slot->frame, NULL);
    }
}

void hv_pool_abandon(hv_pool *pool)
{
    init_locks(pool);
    hv_slab_forget_all(pool);
    memset(&pool->slots, 0, sizeof pool->slots);
    memset(&pool->dirty_chunks, 0, sizeof pool->dirty_chunks);
}

void hv_pool_detach(hv_pool *pool)
{
    hopvec_cache *cache = pool->cache;
    if (!cache)
        return;
    hv_pool_clear(pool); /* With no slab, nobody claims it again. */
    lock(&cache->lock);
    hv_pool **link = &cache->pools;
    while (*link != pool)
        link = &(*link)->next;
    *link = pool->next;
    HV_SUB_RELAXED(&cache->pool_count, 1);
    unlock(&cache->lock);
    for (unsigned nth = 0; nth < HV_SHARDS; nth++)
        pthread_mutex_destroy(&pool->shards[nth].lock);
    for (unsigned nth = 0; nth < HV_WAITING_ROOMS; nth++) {
        pthread_mutex_destroy(&pool->rooms[nth].lock);
        pthread_cond_destroy(&pool->rooms[nth].changed);
    }
    pthread_mutex_destroy(&pool->queue);
    pthread_mutex_destroy(&pool->lock);
}
