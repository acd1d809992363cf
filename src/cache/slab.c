/* Slabs: a pool's memory, taken and returned against the budget. While a pool is in use, its list
 * of slabs changes only under both the cache's lock and the pool's. */
#include "base/error.h"
#include "cache/cache.h"
#include "os/fork.h"

#include <string.h>

#define FIRST_SLAB_BYTES ((size_t)16 << 10)
#define FULL_SLAB_BYTES ((size_t)2 << 20)
#define SLAB_BOOKKEEPING (sizeof(hv_slab) + 2 * (size_t)HV_BLOCK_OVERHEAD)
#define POOL_BOOKKEEPING (HV_SHARDS * (HV_BLOCK_OVERHEAD + sizeof(hv_lru_entry)))

/* In evictions. A first refusal may pass; a lasting limit is tried ever less often. */
#define FIRST_BACKOFF 256
#define LONGEST_BACKOFF (1 << 20)

#define MAX_HEADROOM ((size_t)16 << 20)
#define MAX_IDLE_PAUSES 50 /* While emptying a slab, for a record that is being read in. */

static size_t smaller(size_t a, size_t b)
{
    return a < b ? a : b;
}

static size_t larger(size_t a, size_t b)
{
    return a > b ? a : b;
}

static size_t bookkeeping_per_frame(const hv_pool *pool)
{
    return pool->source.read ? sizeof(hv_lru_entry) : 0;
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

/* A small pool doubles, so it costs kilobytes. From one large page on it grows by whole large
 * pages, and by a 32nd, so that little of the last slab lies unused. */
static size_t wanted_slab(const hv_pool *pool, size_t budget)
{
    const hopvec_cache *cache = pool->cache;
    size_t full = larger(FULL_SLAB_BYTES, cache->large_page_bytes);
    size_t bytes = ((hv_pool *)pool)->bytes;
    if (cache->pages == HOPVEC_PAGES_REQUIRE)
        return larger(cache->large_page_bytes, bytes / 32);
    size_t size = larger(smaller(larger(bytes, FIRST_SLAB_BYTES), full), bytes / 32);
    return smaller(size, budget / 8); /* Slabs are the unit in which pools trade memory. */
}

/* The size of the next slab, or 0 if none fits. */
static size_t next_slab(const hv_pool *pool)
{
    hopvec_cache *cache = pool->cache;
    size_t budget = cache->budget, used = cache->used, least = least_slab(pool);
    if (used > budget || slab_cost(pool, least) > budget - used)
        return 0;
    size_t size = smaller(wanted_slab(pool, budget), budget - used);
    size_t cost = slab_cost(pool, size);
    if (cost > budget - used)
        size -= smaller(size, cost - (budget - used));
    size_t base = cache->base_page_bytes, large = cache->large_page_bytes;
    size -= size % (large > base && size >= large ? large : base);
    return larger(size, least);
}

bool hv_slab_fits(const hv_pool *pool)
{
    return next_slab(pool) != 0;
}

bool hv_pool_has_room(hv_pool *pool)
{
    return pool->unused_frames || (pool->cache->backoff_left <= 0 && hv_slab_fits(pool));
}

size_t hv_pool_frames_left(hv_pool *pool)
{
    size_t budget = pool->cache->budget, used = pool->cache->used;
    return pool->unused_frames +
           (hv_slab_fits(pool) && used < budget ? (budget - used) / pool->record_bytes : 0);
}

uint64_t hv_pool_bytes_for(const hv_pool *pool, uint64_t records)
{
    records = larger(records, ((hv_pool *)pool)->kept_frames);
    /* Each slab wastes less than a record, and slabs are at least a 32nd of what came before. */
    uint64_t bytes = records * (pool->record_bytes + bookkeeping_per_frame(pool));
    uint64_t slabs = 32 + smaller(bytes / FULL_SLAB_BYTES, 512);
    bytes += slabs * (pool->record_bytes + SLAB_BOOKKEEPING + POOL_BOOKKEEPING);
    bytes += least_slab(pool);
    uint64_t least = larger(HOPVEC_MIN_CACHE_BYTES, HV_MIN_CACHE_RECORDS * pool->record_bytes);
    return bytes > least ? bytes : least;
}

/* Under a limit on address space, a pool that can evict instead must not take the last of it:
 * searches need scratch, and the host has its own uses. */
static hopvec_status check_headroom(hv_pool *pool, size_t size)
{
    if (!pool->source.read || pool->frames < HV_MIN_CACHE_RECORDS)
        return HOPVEC_OK;
    size_t headroom = hv_round_up(smaller(pool->bytes, MAX_HEADROOM), pool->cache->base_page_bytes);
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
    cache->used -= slab->cost;
    hv_release(&cache->memory, slab);
}

static hopvec_status size_shards(hv_pool *pool, size_t frames)
{
    for (unsigned nth = 0; nth < HV_SHARDS && pool->source.read; nth++)
        HV_TRY(hv_lru_resize(&pool->shards[nth], &pool->cache->memory, frames / HV_SHARDS + 1));
    return HOPVEC_OK;
}

static hopvec_status link_slab(hv_pool *pool, hv_slab *slab)
{
    pthread_mutex_lock(&pool->cache->lock);
    hopvec_status status = size_shards(pool, pool->frames + slab->frames);
    if (status == HOPVEC_OK) {
        pthread_mutex_lock(&pool->lock);
        slab->next = pool->slabs;
        pool->slabs = slab;
        pool->frames += slab->frames;
        pool->unused_frames += slab->frames;
        pool->bytes += slab->cost;
        pthread_mutex_unlock(&pool->lock);
    }
    pthread_mutex_unlock(&pool->cache->lock);
    return status;
}

/* No lock is held while the system maps the pages. `growing` tells others that frames are due. */
static hopvec_status add_slab(hv_pool *pool)
{
    hopvec_cache *cache = pool->cache;
    pthread_mutex_lock(&cache->lock);
    size_t size = next_slab(pool), cost = slab_cost(pool, size);
    if (size) {
        cache->used += cost;
        cache->growing++;
    }
    pthread_mutex_unlock(&cache->lock);
    if (!size)
        return HOPVEC_FULL;

    hopvec_status status = HOPVEC_NO_MEMORY;
    hv_slab *slab = hv_allocate(&cache->memory, 1, sizeof *slab);
    if (slab) {
        hv_mapping mapping;
        *slab = (hv_slab){.cost = cost, .frames = size / pool->record_bytes};
        status = map_slab(pool, size, &mapping);
        if (status == HOPVEC_OK) {
            slab->mapping = mapping;
            status = link_slab(pool, slab);
        }
        if (status != HOPVEC_OK)
            free_slab(cache, slab);
    } else {
        cache->used -= cost;
    }
    cache->growing--;
    return status;
}

hopvec_status hv_slab_add(hv_pool *pool)
{
    hopvec_cache *cache = pool->cache;
    if (!hv_slab_fits(pool))
        return HOPVEC_FULL;
    hv_defer_forks();
    hopvec_status status = add_slab(pool);
    hv_allow_forks();
    if (status == HOPVEC_NO_MEMORY && cache->backoff_left <= 0) {
        cache->backoff =
            (unsigned)smaller(larger(2 * (size_t)cache->backoff, FIRST_BACKOFF), LONGEST_BACKOFF);
        cache->backoff_left = (int)cache->backoff;
    }
    return status;
}

static uint8_t *pop_frame(uint8_t **list)
{
    uint8_t *frame = *list;
    if (frame)
        memcpy(list, frame, sizeof *list);
    return frame;
}

static void push_frame(uint8_t **list, uint8_t *frame)
{
    memcpy(frame, list, sizeof *list);
    *list = frame;
}

uint8_t *hv_take_unused_frame(hv_pool *pool)
{
    if (!pool->unused_frames)
        return NULL;
    pthread_mutex_lock(&pool->lock);
    uint8_t *frame = pop_frame(&pool->spare);
    for (hv_slab *slab = pool->slabs; slab && !frame; slab = slab->next)
        if (slab->handed_out < slab->frames)
            frame = (uint8_t *)slab->mapping.start + slab->handed_out++ * pool->record_bytes;
    if (frame)
        pool->unused_frames--;
    pthread_mutex_unlock(&pool->lock);
    return frame;
}

void hv_return_frame(hv_pool *pool, uint8_t *frame)
{
    *frame = 0; /* Its first touch, perhaps, and that must not happen under the lock. */
    pthread_mutex_lock(&pool->lock);
    push_frame(&pool->spare, frame);
    pool->unused_frames++;
    pthread_mutex_unlock(&pool->lock);
}

/* The emptying of one slab. */
typedef struct vacancy {
    hv_pool *pool;
    hv_slab *slab;
    size_t missing;   /* The slab's frames that are still in use. */
    uint8_t *emptied; /* Those that are not. */
    uint8_t *outside; /* Free frames of other slabs, to move records into. */
    size_t outside_count;
} vacancy;

static bool in_slab(const hv_slab *slab, const uint8_t *frame)
{
    return (uintptr_t)frame - (uintptr_t)slab->mapping.start < slab->mapping.size;
}

static void collect(vacancy *work, uint8_t *frame)
{
    if (in_slab(work->slab, frame)) {
        push_frame(&work->emptied, frame);
        work->missing--;
    } else {
        push_frame(&work->outside, frame);
        work->outside_count++;
    }
}

static void free_frames(vacancy *work)
{
    for (uint8_t *frame; work->missing && (frame = hv_take_unused_frame(work->pool));)
        collect(work, frame);
    for (uint8_t *frame; work->outside_count < work->missing &&
                         (frame = hv_evict(work->pool, HV_NO_HEIR, HV_ACCESS_NORMAL));)
        collect(work, frame);
}

static void move_records_out(vacancy *work)
{
    hv_pool *pool = work->pool;
    size_t nodes = pool->slots.count * HV_CHUNK;
    for (uint32_t node = 0; node < nodes && work->missing && work->outside; node++) {
        hv_slot *slot = hv_pool_slot(pool, node);
        /* Never waits for a latch: its holder may be waiting for the cache's lock. */
        if (!in_slab(work->slab, hv_pool_peek(pool, node)) || !hv_try_latch(pool, slot))
            continue;
        uint8_t *frame = slot->frame;
        if (in_slab(work->slab, frame)) {
            slot->frame = memcpy(pop_frame(&work->outside), frame, pool->record_bytes);
            work->outside_count--;
            collect(work, frame);
        }
        hv_unlatch(pool, slot, 0, 0);
    }
}

/* An index in memory must have room left for all its records. Any other must for the dirty ones,
 * one that the writer may be changing just now, and one for searches to work in. `in_hand` frames
 * are unused, but not counted as such. */
static bool can_do_without(hv_pool *pool, const hv_slab *slab, size_t in_hand)
{
    if (!pool->source.read)
        return pool->kept_frames + slab->frames <= pool->frames &&
               slab->frames <= pool->unused_frames + in_hand;
    size_t dirty = pool->dirty_count;
    return dirty == 0 || dirty + 2 + slab->frames <= pool->frames;
}

bool hv_slab_can_go(const hv_pool *pool)
{
    return pool->slabs && (pool->source.read || can_do_without((hv_pool *)pool, pool->slabs, 0));
}

static bool empty_slab(hv_pool *pool, hv_slab *slab)
{
    vacancy work = {.pool = pool, .slab = slab, .missing = slab->frames};
    for (unsigned pauses = 0;
         work.missing && pauses < MAX_IDLE_PAUSES &&
         can_do_without(pool, slab, slab->frames - work.missing + work.outside_count);) {
        size_t missing = work.missing;
        free_frames(&work);
        move_records_out(&work);
        if (work.missing == missing) {
            hv_pause();
            pauses++;
        }
    }
    for (uint8_t *frame; (frame = pop_frame(&work.outside));)
        hv_return_frame(pool, frame);
    for (uint8_t *frame; work.missing && (frame = pop_frame(&work.emptied));)
        hv_return_frame(pool, frame);
    return !work.missing;
}

/* The pool may have grown since the slab was its newest. */
static void unlink_slab(hv_pool *pool, const hv_slab *slab)
{
    pthread_mutex_lock(&pool->cache->lock);
    pthread_mutex_lock(&pool->lock);
    hv_slab **link = &pool->slabs;
    while (*link != slab)
        link = &(*link)->next;
    *link = slab->next;
    pool->frames -= slab->frames;
    pool->bytes -= slab->cost;
    pthread_mutex_unlock(&pool->lock);
    (void)size_shards(pool, pool->frames); /* Larger heaps serve as well. */
    pthread_mutex_unlock(&pool->cache->lock);
}

bool hv_slab_vacate(hv_pool *pool)
{
    pthread_mutex_lock(&pool->lock);
    hv_slab *slab = pool->slabs;
    pthread_mutex_unlock(&pool->lock);
    if (!slab)
        return false;
    pool->leaving = slab->frames; /* From here on the writer does not count on them. */
    bool emptied = empty_slab(pool, slab);
    if (emptied) {
        unlink_slab(pool, slab);
        free_slab(pool->cache, slab);
    }
    pool->leaving = 0;
    return emptied;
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
    pool->frames = pool->unused_frames = pool->kept_frames = pool->bytes = pool->dirty_count = 0;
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
        pool->cache->used -= slab->cost;
    }
    reset_frames(pool);
}

size_t hv_pool_page_bytes(hv_pool *pool)
{
    enum {
        SAMPLE = 64 /* The newest slabs, which are the largest. */
    };
    hv_mapping mappings[SAMPLE];
    size_t count = 0;
    pthread_mutex_lock(&pool->lock);
    for (hv_slab *slab = pool->slabs; slab && count < SAMPLE; slab = slab->next)
        mappings[count++] = slab->mapping;
    pthread_mutex_unlock(&pool->lock);
    return count ? hv_obtained_page_bytes(mappings, count) : pool->cache->base_page_bytes;
}
