/* Vacating a slab. */
#include "cache/vacate.h"

#include "base/invariant.h"
#include "cache/evict.h"
#include "cache/slab.h"
#include "cache/slot.h"
#include "os/fork.h"
#include "os/thread.h"

/* The emptying of one slab. */
typedef struct vacancy {
    hv_pool *pool;
    hv_slab *slab;
    size_t missing;   /* The slab's frames that are still in use. */
    uint8_t *emptied; /* Those that are not. */
    uint8_t *outside; /* Free frames of other slabs, to move records into. */
    size_t outside_count;
} vacancy;

static void collect(vacancy *job, uint8_t *frame)
{
    if (hv_slab_holds(job->slab, frame)) {
        hv_push_frame(&job->emptied, frame);
        job->missing--;
    } else {
        hv_push_frame(&job->outside, frame);
        job->outside_count++;
    }
}

static void free_frames(vacancy *job)
{
    for (uint8_t *frame; job->missing && (frame = hv_take_unused_frame(job->pool));)
        collect(job, frame);
    for (uint8_t *frame; job->outside_count < job->missing &&
                         (frame = hv_evict(job->pool, HV_NONE_INCOMING, HV_ACCESS_NORMAL));)
        collect(job, frame);
}

static void move_records_out(vacancy *job)
{
    hv_pool *pool = job->pool;
    for (size_t nth = 0; nth < job->slab->frames && job->missing && job->outside; nth++) {
        uint8_t *frame = (uint8_t *)job->slab->mapping.start + nth * pool->record_bytes;
        uint32_t node = HV_LOAD_RELAXED(&job->slab->nodes[nth]);
        if (node >= hv_slot_count(pool))
            continue;
        hv_slot *slot = hv_slot_of(pool, node);
        /* Never waits for a latch: its holder may be waiting for this very slab. */
        if (HV_LOAD_RELAXED(&slot->frame) != frame || !hv_slot_try_latch(pool, slot))
            continue;
        if (HV_LOAD_RELAXED(&slot->frame) == frame) {
            uint8_t *other = hv_pop_frame(&job->outside);
            hv_lock_and_note_frame(pool, other, node);
            HV_STORE_RELAXED(&slot->frame, memcpy(other, frame, pool->record_bytes));
            job->outside_count--;
            collect(job, frame);
        }
        hv_slot_unlatch(pool, slot, 0, 0);
    }
}

/* An index in memory must have room left for all its records. Any other must for the dirty ones,
 * one that the writer may be changing just now, and one for searches to work in. `in_hand` frames
 * are unused, but not counted as such. */
static bool can_do_without(const hv_pool *pool, const hv_slab *slab, size_t in_hand)
{
    if (pool->in_memory)
        return atomic_load_explicit(&pool->kept_frames, memory_order_seq_cst) + slab->frames <=
                   HV_LOAD_RELAXED(&pool->frames) &&
               slab->frames <= HV_LOAD_RELAXED(&pool->unused_frames) + in_hand;
    size_t dirty = atomic_load_explicit(&pool->dirty_count, memory_order_seq_cst);
    return dirty == 0 || dirty + 2 + slab->frames <= HV_LOAD_RELAXED(&pool->frames);
}

bool hv_can_vacate(const hv_pool *pool)
{
    return pool->slabs && (!pool->in_memory || can_do_without(pool, pool->slabs, 0));
}

static bool empty_slab(hv_pool *pool, hv_slab *slab)
{
    vacancy job = {.pool = pool, .slab = slab, .missing = slab->frames};
    for (unsigned pauses = 0;
         job.missing && pauses < HV_MAX_PAUSES_FOR_SLAB &&
         can_do_without(pool, slab, slab->frames - job.missing + job.outside_count);) {
        size_t missing = job.missing;
        free_frames(&job);
        move_records_out(&job);
        if (job.missing == missing) {
            hv_pause();
            pauses++;
        }
    }
    for (uint8_t *frame; (frame = hv_pop_frame(&job.outside));)
        hv_return_frame(pool, frame);
    for (uint8_t *frame; job.missing && (frame = hv_pop_frame(&job.emptied));)
        hv_return_frame(pool, frame);
    return !job.missing;
}

bool hv_vacate(hv_pool *pool)
{
    HV_ASSERT(C5, pool->claimed);
    HV_ASSERT(C6, hv_defers_forks());
    pthread_mutex_lock(&pool->lock);
    hv_slab *slab = pool->slabs;
    pthread_mutex_unlock(&pool->lock);
    if (!slab)
        return false;
    /* From here on the writer does not count on them. */
    atomic_store_explicit(&pool->leaving_frames, slab->frames, memory_order_seq_cst);
    bool emptied = empty_slab(pool, slab);
    if (emptied)
        hv_slab_remove(pool, slab);
    atomic_store_explicit(&pool->leaving_frames, 0, memory_order_seq_cst);
    return emptied;
}
