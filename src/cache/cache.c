/* A cache's life, its budget, and the pools that come and go. */
#include "cache/cache.h"

#include "api/arguments.h"
#include "api/internal.h"
#include "base/error.h"
#include "os/fork.h"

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

hopvec_status hopvec_cache_create(const hopvec_cache_options *given, hopvec_cache **result)
{
    hopvec_cache_options options;
    if (!result)
        return HV_FAIL(HOPVEC_INVALID, "the pointer to receive the cache is NULL");
    *result = NULL;
    HV_TRY(hv_read_struct(&options, sizeof options, given, "hopvec_cache_options"));
    HV_TRY(hv_check_allocator(options.allocator));
    if (!hopvec_pages_name(options.pages))
        return HV_FAIL(HOPVEC_INVALID, "pages is %d, which is no hopvec_pages", options.pages);
    if (!options.cache_bytes)
        options.cache_bytes = hv_available_memory() / 2;
    HV_TRY(check_budget(options.cache_bytes, 0));
    if (options.pages == HOPVEC_PAGES_REQUIRE)
        HV_TRY(probe_large_pages(&options));

    hv_memory memory;
    hv_memory_init(&memory, options.allocator);
    hopvec_cache *cache = hv_allocate_zeroed(&memory, 1, sizeof *cache);
    if (!cache)
        return HOPVEC_NO_MEMORY;
    cache->memory = memory;
    cache->budget = options.cache_bytes;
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
        status = hopvec_cache_create(NULL, &default_cache);
    *cache = default_cache;
    unlock(&holders_lock);
    return status;
}

void hopvec_cache_release(hopvec_cache *cache)
{
    if (!cache)
        return;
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
        held += pool->source.read ? 0 : pool->kept_frames * pool->record_bytes;
    }
    if (held > budget)
        return HV_FAIL(HOPVEC_FULL,
                       "cache_bytes is %zu, but indexes with no file hold %zu and cannot evict",
                       budget, held);
    return HOPVEC_OK;
}

/* Unless another thread has set a budget of its own meanwhile. */
static hopvec_status keep_old_budget(hopvec_cache *cache, size_t wanted, size_t old,
                                     hopvec_status status)
{
    if (status == HOPVEC_FULL)
        hv_set_message("cache_bytes is %zu, but %zu cannot be evicted: they hold indexes with no "
                       "file, or changes to flush or commit first",
                       wanted, (size_t)cache->used);
    atomic_compare_exchange_strong(&cache->budget, &wanted, old);
    return status;
}

hopvec_status hopvec_cache_resize(hopvec_cache *cache, size_t cache_bytes)
{
    if (!cache)
        return HV_FAIL(HOPVEC_INVALID, "the cache is NULL");
    if (!cache_bytes)
        cache_bytes = hv_available_memory() / 2;
    lock(&cache->lock);
    size_t previous = cache->budget;
    hopvec_status status = check_new_budget(cache, cache_bytes);
    if (status == HOPVEC_OK)
        cache->budget = cache_bytes;
    unlock(&cache->lock);
    HV_TRY(status);
    cache->backoff_left = 0;
    while (cache->used > cache->budget) {
        status = hv_reclaim(cache, NULL);
        if (status == HOPVEC_BUSY)
            hv_pause();
        else if (status != HOPVEC_OK && cache->used > cache->budget)
            return keep_old_budget(cache, cache_bytes, previous, status);
    }
    return HOPVEC_OK;
}

hopvec_status hopvec_cache_get_stats(hopvec_cache *cache, hopvec_cache_stats *stats)
{
    if (!cache)
        return HV_FAIL(HOPVEC_INVALID, "the cache is NULL");
    hopvec_cache_stats value = {sizeof value, cache->budget, cache->used, cache->pool_count};
    return hv_write_struct(stats, &value, sizeof value, "hopvec_cache_stats");
}

void hv_cache_use_discard_all(hopvec_cache *cache, bool enabled)
{
    cache->discard_all = enabled;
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
                             size_t record_bytes, const hv_source *source)
{
    lock(&cache->lock);
    hopvec_status status = check_budget(cache->budget, record_bytes);
    if (status == HOPVEC_OK) {
        pool->clock = &cache->clock;
        pool->cache = cache;
        pool->memory = memory;
        pool->source = *source;
        pool->record_bytes = record_bytes;
        init_locks(pool);
        pool->next = cache->pools;
        cache->pools = pool;
        cache->pool_count++;
    }
    unlock(&cache->lock);
    return status;
}

void hv_pool_clear(hv_pool *pool)
{
    hv_claim(pool);
    hv_slab_free_all(pool);
    hv_chunks_clear(&pool->slots, pool->memory);
    hv_unclaim(pool);
}

void hv_pool_trim(hv_pool *pool, size_t nodes)
{
    hv_claim(pool);
    hv_chunks_trim(&pool->slots, pool->memory, nodes);
    hv_unclaim(pool);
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
    pool->source.writer = NULL; /* The file is the parent's to write. */
    bool reads_afresh = pool->source.read && !pool->dirty_count && has_fork_unsafe_slab(pool);
    if (reads_afresh)
        hv_slab_forget_all(pool);
    unsigned lasting = reads_afresh ? 0 : HV_SLOT_VALID | HV_SLOT_DIRTY;
    size_t nodes = was_in_use || reads_afresh ? pool->slots.count * HV_CHUNK : 0;
    for (uint32_t node = 0; node < nodes; node++) {
        hv_slot *slot = hv_pool_slot(pool, node);
        if (slot->state & ~lasting)
            slot->state &= lasting;
        if (reads_afresh && slot->frame)
            slot->frame = NULL;
    }
}

void hv_pool_abandon(hv_pool *pool)
{
    init_locks(pool);
    hv_slab_forget_all(pool);
    memset(&pool->slots, 0, sizeof pool->slots);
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
    cache->pool_count--;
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
