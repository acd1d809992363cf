/* Sizing, mapping and freeing slabs. */
#include "cache/slab.h"

#include "base/error.h"
#include "base/invariant.h"
#include "os/fork.h"

#define SLAB_BOOKKEEPING (sizeof(hv_slab) + 2 * (size_t)HV_ALLOCATION_OVERHEAD)
#define POOL_BOOKKEEPING (HV_SHARDS * (HV_ALLOCATION_OVERHEAD + sizeof(hv_lru_entry)))

static size_t bookkeeping_per_frame(const hv_pool *pool)
{
    return sizeof(uint32_t) + (pool->in_memory ? 0 : sizeof(hv_lru_entry));
}

static size_t slab_cost(const hv_pool *pool, size_t size)
{
    return size + size / pool->record_bytes * bookkeeping_per_frame(pool) + SLAB_BOOKKEEPING +
           POOL_BOOKKEEPING;
}

static size_t least_slab(const hv_pool *pool)
{
    return hv_round_up(pool->record_bytes, pool->cache->base_page_bytes);
}

static size_t wanted_slab(const hv_pool *pool, size_t budget)
{
    const hopvec_cache *cache = pool->cache;
    size_t full = hv_max(HV_FULL_SLAB_BYTES, cache->large_page_bytes);
    size_t bytes = HV_LOAD_RELAXED(&pool->bytes);
    if (cache->pages == HOPVEC_PAGES_REQUIRE)
        return hv_max(cache->large_page_bytes, bytes / HV_GROWTH_DIVISOR);
    size_t size =
        hv_max(hv_min(hv_max(bytes, HV_FIRST_SLAB_BYTES), full), bytes / HV_GROWTH_DIVISOR);
    return hv_min(size, budget / HV_LEAST_SLABS_IN_BUDGET);
}

/* The size of the next slab, or 0 if none fits. */
static size_t next_slab(const hv_pool *pool, size_t budget)
{
    hopvec_cache *cache = pool->cache;
    size_t used = HV_LOAD_RELAXED(&cache->used), least = least_slab(pool);
    if (used > budget || slab_cost(pool, least) > budget - used)
        return 0;
    size_t size = hv_min(wanted_slab(pool, budget), budget - used);
    size_t cost = slab_cost(pool, size);
    if (cost > budget - used)
        size -= hv_min(size, cost - (budget - used));
    size_t base = cache->base_page_bytes, large = cache->large_page_bytes;
    size -= size % (large > base && size >= large ? large : base);
    return hv_max(size, least);
}

bool hv_slab_fits(const hv_pool *pool)
{
    return next_slab(pool, HV_LOAD_RELAXED(&pool->cache->budget)) != 0;
}

/* Each slab wastes less than a record. They double, then have the full size, then grow with the
 * pool, which bounds their number. */
uint64_t hv_slab_budget_for(const hv_pool *pool, uint64_t records)
{
    const uint64_t doubling_slabs = 32, most_later_slabs = 512;
    uint64_t bytes = records * (pool->record_bytes + bookkeeping_per_frame(pool));
    uint64_t slabs = doubling_slabs + hv_min(bytes / HV_FULL_SLAB_BYTES, most_later_slabs);
    return bytes + slabs * (pool->record_bytes + SLAB_BOOKKEEPING + POOL_BOOKKEEPING) +
           least_slab(pool);
}

/* Under a limit on address space, a pool that can evict instead must not take the last of it:
 * searches need scratch, and the host has its own uses. */
static hopvec_status check_headroom(hv_pool *pool, size_t size)
{
    if (pool->in_memory || HV_LOAD_RELAXED(&pool->frames) < HV_MIN_CACHE_RECORDS)
        return HOPVEC_OK;
    size_t headroom = hv_round_up(hv_min(HV_LOAD_RELAXED(&pool->bytes), HV_MAX_HEADROOM),
                                  pool->cache->base_page_bytes);
    hv_mapping trial;
    HV_TRY(hv_map_pages(size + headroom, HOPVEC_PAGES_OFF, &trial));
    hv_unmap_pages(&trial);
    return HOPVEC_OK;
}

static hopvec_status map_slab(hv_pool *pool, size_t size, hv_mapping *mapping)
{
    hopvec_cache *cache = pool->cache;
    if (!cache->host_memory) {
        HV_TRY(check_headroom(pool, size));
        return hv_map_pages(size, cache->pages, mapping);
    }
    *mapping = (hv_mapping){.start = hv_allocate(&cache->memory, 1, size), .size = size};
    return mapping->start ? HOPVEC_OK : HOPVEC_NO_MEMORY;
}

static void free_slab(hopvec_cache *cache, hv_slab *slab)
{
    if (cache->host_memory)
        hv_release(&cache->memory, slab->mapping.start);
    else if (slab->mapping.start)
        hv_unmap_pages(&slab->mapping);
    HV_SUB_RELAXED(&cache->used, slab->cost);
    hv_release(&cache->memory, slab);
}

static hopvec_status size_shards(hv_pool *pool, size_t frames)
{
    for (unsigned nth = 0; nth < HV_SHARDS && !pool->in_memory; nth++)
        HV_TRY(hv_lru_resize(&pool->shards[nth], &pool->cache->memory, frames / HV_SHARDS + 1));
    return HOPVEC_OK;
}

/* Takes the locks under which the list of slabs is read, but for the cache's. */
static void lock_slabs(hv_pool *pool)
{
    for (unsigned nth = 0; nth < HV_SHARDS; nth++)
        pthread_mutex_lock(&pool->shards[nth].lock);
    pthread_mutex_lock(&pool->lock);
}

static void unlock_slabs(hv_pool *pool)
{
    pthread_mutex_unlock(&pool->lock);
    for (unsigned nth = 0; nth < HV_SHARDS; nth++)
        pthread_mutex_unlock(&pool->shards[nth].lock);
}

static hopvec_status link_slab(hv_pool *pool, hv_slab *slab)
{
    HV_ASSERT(C6, hv_defers_forks());
    pthread_mutex_lock(&pool->cache->lock);
    hopvec_status status = size_shards(pool, HV_LOAD_RELAXED(&pool->frames) + slab->frames);
    if (status == HOPVEC_OK) {
        lock_slabs(pool);
        slab->next = pool->slabs;
        pool->slabs = slab;
        HV_ADD_RELAXED(&pool->frames, slab->frames);
        HV_ADD_RELAXED(&pool->unused_frames, slab->frames);
        HV_ADD_RELAXED(&pool->bytes, slab->cost);
        unlock_slabs(pool);
    }
    pthread_mutex_unlock(&pool->cache->lock);
    return status;
}

/* No lock is held while the system maps the pages. `growing` tells others that frames are due. */
static hopvec_status add_slab(hv_pool *pool, bool *added)
{
    hopvec_cache *cache = pool->cache;
    pthread_mutex_lock(&cache->lock);
    size_t budget = HV_LOAD_RELAXED(&cache->budget), size = next_slab(pool, budget),
           cost = slab_cost(pool, size);
    if (size) {
        HV_ADD_RELAXED(&cache->used, cost);
        HV_ASSERT(C4, HV_LOAD_RELAXED(&cache->used) <= budget);
        HV_ADD_RELAXED(&cache->growing, 1);
    }
    pthread_mutex_unlock(&cache->lock);
    if (!size)
        return HOPVEC_OK;

    hopvec_status status = HOPVEC_NO_MEMORY;
    size_t frames = size / pool->record_bytes;
    hv_slab *slab =
        hv_allocate_zeroed(&cache->memory, 1, sizeof *slab + frames * sizeof *slab->nodes);
    if (slab) {
        hv_mapping mapping;
        slab->cost = cost;
        slab->frames = frames;
        status = map_slab(pool, size, &mapping);
        if (status == HOPVEC_OK) {
            slab->mapping = mapping;
            status = link_slab(pool, slab);
        }
        if (status != HOPVEC_OK)
            free_slab(cache, slab);
    } else {
        HV_SUB_RELAXED(&cache->used, cost);
    }
    atomic_fetch_sub_explicit(&cache->growing, 1, memory_order_release);
    *added = status == HOPVEC_OK;
    return status;
}

hopvec_status hv_slab_add(hv_pool *pool, bool *added)
{
    hopvec_cache *cache = pool->cache;
    *added = false;
    if (!hv_slab_fits(pool))
        return HOPVEC_OK;
    hv_defer_forks();
    hopvec_status status = add_slab(pool, added);
    hv_allow_forks();
    if (status == HOPVEC_NO_MEMORY && HV_LOAD_RELAXED(&cache->backoff_left) <= 0) {
        size_t backoff =
            hv_min(hv_max(2 * (size_t)HV_LOAD_RELAXED(&cache->backoff), HV_FIRST_BACKOFF),
                   HV_LONGEST_BACKOFF);
        HV_STORE_RELAXED(&cache->backoff, (unsigned)backoff);
        HV_STORE_RELAXED(&cache->backoff_left, (int)backoff);
    }
    return status;
}

/* A slab's frames are subtracted before they cease to count as leaving. */
size_t hv_staying_frames(const hv_pool *pool)
{
    size_t leaving = atomic_load_explicit(&pool->leaving_frames, memory_order_seq_cst);
    size_t frames = HV_LOAD_RELAXED(&pool->frames);
    return frames > leaving ? frames - leaving : 0;
}

/* Slabs grow with the pool and the largest come first, so this looks at a few tens at any size. */
void hv_note_frame(hv_pool *pool, const uint8_t *frame, uint32_t node)
{
    hv_slab *slab = pool->slabs;
    while (!hv_slab_holds(slab, frame))
        slab = slab->next;
    size_t nth = (size_t)(frame - (const uint8_t *)slab->mapping.start) / pool->record_bytes;
    HV_STORE_RELAXED(&slab->nodes[nth], node);
}

void hv_lock_and_note_frame(hv_pool *pool, const uint8_t *frame, uint32_t node)
{
    pthread_mutex_lock(&pool->lock);
    hv_note_frame(pool, frame, node);
    pthread_mutex_unlock(&pool->lock);
}

uint8_t *hv_take_unused_frame(hv_pool *pool)
{
    if (!HV_LOAD_RELAXED(&pool->unused_frames))
        return NULL;
    pthread_mutex_lock(&pool->lock);
    uint8_t *frame = hv_pop_frame(&pool->spare);
    for (hv_slab *slab = pool->slabs; slab && !frame; slab = slab->next)
        if (slab->handed_out < slab->frames)
            frame = (uint8_t *)slab->mapping.start + slab->handed_out++ * pool->record_bytes;
    if (frame)
        HV_SUB_RELAXED(&pool->unused_frames, 1);
    pthread_mutex_unlock(&pool->lock);
    return frame;
}

void hv_return_frame(hv_pool *pool, uint8_t *frame)
{
    *frame = 0; /* Its first touch, perhaps, and that must not happen under the lock. */
    pthread_mutex_lock(&pool->lock);
    hv_push_frame(&pool->spare, frame);
    HV_ADD_RELAXED(&pool->unused_frames, 1);
    pthread_mutex_unlock(&pool->lock);
}

/* The pool may have grown since the slab was its newest. */
void hv_slab_remove(hv_pool *pool, hv_slab *slab)
{
    pthread_mutex_lock(&pool->cache->lock);
    lock_slabs(pool);
    hv_slab **link = &pool->slabs;
    while (*link != slab)
        link = &(*link)->next;
    *link = slab->next;
    HV_SUB_RELAXED(&pool->frames, slab->frames);
    HV_SUB_RELAXED(&pool->bytes, slab->cost);
    unlock_slabs(pool);
    (void)size_shards(pool, HV_LOAD_RELAXED(&pool->frames)); /* Larger heaps serve as well. */
    pthread_mutex_unlock(&pool->cache->lock);
    free_slab(pool->cache, slab);
}

static void reset_frames(hv_pool *pool)
{
    for (unsigned nth = 0; nth < HV_SHARDS; nth++) {
        hv_lru *shard = &pool->shards[nth];
        shard->heap = NULL;
        shard->count = shard->capacity = 0;
    }
    pool->slabs = NULL;
    pool->spare = NULL;
    HV_STORE_RELAXED(&pool->frames, 0);
    HV_STORE_RELAXED(&pool->unused_frames, 0);
    HV_STORE_RELAXED(&pool->kept_frames, 0);
    HV_STORE_RELAXED(&pool->bytes, 0);
    HV_STORE_RELAXED(&pool->dirty_count, 0);
}

void hv_slab_free_all(hv_pool *pool)
{
    for (hv_slab *slab = pool->slabs, *next; slab; slab = next) {
        next = slab->next;
        free_slab(pool->cache, slab);
    }
    for (unsigned nth = 0; nth < HV_SHARDS; nth++)
        hv_release(&pool->cache->memory, pool->shards[nth].heap);
    reset_frames(pool);
}

void hv_slab_forget_all(hv_pool *pool)
{
    for (hv_slab *slab = pool->slabs; slab; slab = slab->next) {
        if (!pool->cache->host_memory)
            hv_unmap_pages(&slab->mapping);
        HV_SUB_RELAXED(&pool->cache->used, slab->cost);
    }
    reset_frames(pool);
}
