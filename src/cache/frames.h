/* Finding frames: unused ones, a new slab, the least recently used, or another pool's slab.
 * Both calls may wait, and give HOPVEC_FULL if the budget cannot supply them. */
#ifndef HOPVEC_CACHE_FRAMES_H
#define HOPVEC_CACHE_FRAMES_H

#include "cache/state.h"

/* Gives a frame to a latched slot that has none. */
hopvec_status hv_find_frame(hv_pool *pool, uint32_t node, hv_access access);

/* Grows a pool in memory to this many frames, used or not. */
hopvec_status hv_grow_to_frames(hv_pool *pool, size_t frames);

#endif
