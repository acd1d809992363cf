/* Pins, latches and write-back. */
#include "base/error.h"
#include "cache/cache.h"

static hv_waiting_room *room_of(hv_pool *pool, const hv_slot *slot)
{
    return &pool->rooms[(uintptr_t)slot / sizeof *slot % HV_WAITING_ROOMS];
}

void hv_pool_wake(hv_pool *pool, hv_slot *slot)
{
    hv_waiting_room *room = room_of(pool, slot);
    pthread_mutex_lock(&room->lock);
    slot->state &= ~HV_SLOT_AWAITED;
    pthread_mutex_unlock(&room->lock);
    pthread_cond_broadcast(&room->changed);
}

static void wait_until_clear(hv_pool *pool, hv_slot *slot, unsigned bits)
{
    hv_waiting_room *room = room_of(pool, slot);
    pthread_mutex_lock(&room->lock);
    while (atomic_fetch_or(&slot->state, HV_SLOT_AWAITED) & bits)
        pthread_cond_wait(&room->changed, &room->lock);
    pthread_mutex_unlock(&room->lock);
}

bool hv_try_latch(hv_pool *pool, hv_slot *slot)
{
    unsigned state = atomic_fetch_or(&slot->state, HV_SLOT_LATCHED);
    if (state & HV_SLOT_LATCHED)
        return false;
    if (state & HV_SLOT_PINS)
        wait_until_clear(pool, slot, HV_SLOT_PINS);
    return true;
}

static void latch(hv_pool *pool, hv_slot *slot)
{
    while (!hv_try_latch(pool, slot))
        wait_until_clear(pool, slot, HV_SLOT_LATCHED);
}

void hv_unlatch(hv_pool *pool, hv_slot *slot, unsigned set, unsigned clear)
{
    unsigned state = atomic_load_explicit(&slot->state, memory_order_relaxed);
    while (!atomic_compare_exchange_weak(&slot->state, &state,
                                         (state | set) & ~(clear | HV_SLOT_LATCHED)))
        continue;
    if (state & HV_SLOT_AWAITED)
        hv_pool_wake(pool, slot);
}

/* Brings a record into its latched slot. A slot keeps its frame even if that fails. */
static hopvec_status load(hv_pool *pool, uint32_t node, hv_slot *slot, hv_access access)
{
    if (!pool->source.read || !pool->source.exists(pool->source.owner, node))
        return HOPVEC_NOT_FOUND;
    if (!slot->frame)
        HV_TRY(hv_find_frame(pool, node, access));
    atomic_fetch_add_explicit(&pool->misses, 1, memory_order_relaxed);
    return pool->source.read(pool->source.owner, node, slot->frame);
}

hopvec_status hv_pool_pin_slowly(hv_pool *pool, uint32_t node, hv_access access, hv_pin *pin)
{
    hv_slot *slot = pin->slot;
    for (;;) {
        unsigned state = slot->state;
        if (state & HV_SLOT_LATCHED) {
            wait_until_clear(pool, slot, HV_SLOT_LATCHED);
        } else if (state & HV_SLOT_VALID) {
            if (atomic_compare_exchange_weak(&slot->state, &state, state + 1))
                break;
        } else if (atomic_compare_exchange_weak(&slot->state, &state,
                                                (state + 1) | HV_SLOT_LATCHED)) {
            /* Other pins on an invalid slot are on their way out, and never read the frame. */
            hopvec_status status = load(pool, node, slot, access);
            hv_unlatch(pool, slot, status == HOPVEC_OK ? HV_SLOT_VALID : 0, 0);
            if (status != HOPVEC_OK) {
                hv_pool_unpin(pool, pin);
                return status;
            }
            pin->missed = true;
            break;
        }
    }
    pin->record = slot->frame;
    return HOPVEC_OK;
}

hopvec_status hv_pool_reserve(hv_pool *pool, size_t nodes)
{
    return hv_chunks_reserve(&pool->slots, pool->memory, nodes, sizeof(hv_slot_chunk));
}

bool hv_pool_is_dirty(const hv_pool *pool, uint32_t node)
{
    return hv_pool_slot(pool, node)->state & HV_SLOT_DIRTY;
}

static void count_dirty(hv_pool *pool, uint32_t node, int change)
{
    hv_slot_chunk *chunk = hv_chunk_of(&pool->slots, node);
    chunk->dirty_count += (uint32_t)change;
    pool->dirty_count += (size_t)change;
}

/* Goes round the nodes in order, so that writes tend to be adjacent. Some record is dirty. */
static uint32_t next_dirty(hv_pool *pool)
{
    for (;; pool->write_position++) {
        if (pool->write_position >= pool->slots.count * HV_CHUNK)
            pool->write_position = 0;
        hv_slot_chunk *chunk = hv_chunk_of(&pool->slots, pool->write_position);
        if (!chunk->dirty_count)
            pool->write_position |= HV_CHUNK - 1;
        else if (chunk->slots[pool->write_position % HV_CHUNK].state & HV_SLOT_DIRTY)
            return (uint32_t)pool->write_position++;
    }
}

static hopvec_status write_next(hv_pool *pool)
{
    uint32_t node = next_dirty(pool);
    hv_pin pin;
    HV_TRY(hv_pool_pin(pool, node, HV_ACCESS_SCAN, &pin));
    hopvec_status status = pool->source.write(pool->source.owner, node, pin.record);
    if (status == HOPVEC_OK) {
        pin.slot->state &= ~HV_SLOT_DIRTY;
        count_dirty(pool, node, -1);
    }
    hv_pool_unpin(pool, &pin);
    return status;
}

hopvec_status hv_pool_write_all(hv_pool *pool)
{
    pool->write_position = 0;
    while (pool->dirty_count)
        HV_TRY(write_next(pool));
    return HOPVEC_OK;
}

static bool too_dirty(hv_pool *pool)
{
    size_t leaving = pool->leaving, frames = pool->frames;
    size_t staying = frames > leaving ? frames - leaving : 0;
    hopvec_cache *cache = pool->cache;
    bool full = cache->used > cache->budget / 4 * 3 || cache->backoff_left > 0;
    return pool->dirty_count && full && (pool->dirty_count + 1) * 4 > staying * 3;
}

hopvec_status hv_pool_begin_change(hv_pool *pool, uint32_t node, bool fresh, uint8_t **record)
{
    /* Grows before the last clean frame is gone, to learn in time if the system refuses. */
    if (pool->dirty_count && pool->dirty_count + 2 > pool->frames)
        (void)hv_slab_add(pool);
    /* Several writes for one change catch up with a cache that has just filled or shrunk. */
    for (unsigned written = 0; written < 4 && too_dirty(pool); written++)
        HV_TRY(write_next(pool));

    hv_slot *slot = hv_pool_slot(pool, node);
    hopvec_status status = HOPVEC_OK;
    latch(pool, slot);
    if (fresh && !slot->frame)
        status = hv_find_frame(pool, node, HV_ACCESS_NORMAL);
    else if (!fresh && !(slot->state & HV_SLOT_VALID))
        status = load(pool, node, slot, HV_ACCESS_NORMAL);
    if (status != HOPVEC_OK) {
        hv_unlatch(pool, slot, 0, 0);
        return status;
    }
    atomic_store_explicit(&slot->used_at, *pool->clock + 1, memory_order_relaxed);
    *record = slot->frame;
    return HOPVEC_OK;
}

void hv_pool_end_change(hv_pool *pool, uint32_t node)
{
    unsigned set = HV_SLOT_VALID;
    if (pool->source.write && !hv_pool_is_dirty(pool, node)) {
        count_dirty(pool, node, 1);
        set |= HV_SLOT_DIRTY;
    }
    hv_unlatch(pool, hv_pool_slot(pool, node), set, 0);
}

void hv_pool_drop(hv_pool *pool, uint32_t node)
{
    hv_slot *slot = hv_pool_slot(pool, node);
    latch(pool, slot);
    if (slot->state & HV_SLOT_DIRTY)
        count_dirty(pool, node, -1);
    if (!pool->source.read && slot->frame) /* No eviction would ever take it. */
        hv_return_frame(pool, atomic_exchange(&slot->frame, NULL));
    hv_unlatch(pool, slot, 0, HV_SLOT_VALID | HV_SLOT_DIRTY);
}
