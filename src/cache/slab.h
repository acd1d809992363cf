/* Slabs: a pool's memory, taken and returned against the budget, and the frames cut from them. */
#ifndef HOPVEC_CACHE_SLAB_H
#define HOPVEC_CACHE_SLAB_H

#include "cache/state.h"

#include <string.h>

/* Whether the budget has room for another slab. */
bool hv_slab_fits(const hv_pool *pool);

/* Adds one if it has, and says so in `*added`. HOPVEC_NO_MEMORY starts a backoff. */
hopvec_status hv_slab_add(hv_pool *pool, bool *added);

/* Returns a slab none of whose frames is in use, or counted as unused. */
void hv_slab_remove(hv_pool *pool, hv_slab *slab);

void hv_slab_free_all(hv_pool *pool);

/* The same in a forked child's handler, which must not call the allocator: what came from there is
 * never returned. */
void hv_slab_forget_all(hv_pool *pool);

/* The budget whose slabs would hold this many records. */
uint64_t hv_slab_budget_for(const hv_pool *pool, uint64_t records);

/* The frames that the writer can count on. */
size_t hv_staying_frames(const hv_pool *pool);

/* Remembers whom a frame is given to. The caller holds the pool's lock or a shard's. */
void hv_note_frame(hv_pool *pool, const uint8_t *frame, uint32_t node);

/* The same, taking the pool's lock. */
void hv_lock_and_note_frame(hv_pool *pool, const uint8_t *frame, uint32_t node);

/* NULL if there is none. */
uint8_t *hv_take_unused_frame(hv_pool *pool);
void hv_return_frame(hv_pool *pool, uint8_t *frame);

static inline bool hv_slab_holds(const hv_slab *slab, const uint8_t *frame)
{
    return (uintptr_t)frame - (uintptr_t)slab->mapping.start < slab->mapping.size;
}

/* A list of free frames runs through the frames themselves. */
static inline void hv_push_frame(uint8_t **list, uint8_t *frame)
{
    memcpy(frame, list, sizeof *list);
    *list = frame;
}

static inline uint8_t *hv_pop_frame(uint8_t **list)
{
    uint8_t *frame = *list;
    if (frame)
        memcpy(list, frame, sizeof *list);
    return frame;
}

#endif
