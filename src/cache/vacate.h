/* Emptying a pool's newest slab, so that it can go back to the budget. */
#ifndef HOPVEC_CACHE_VACATE_H
#define HOPVEC_CACHE_VACATE_H

#include "cache/state.h"

/* With the cache's lock. Whether the pool could give it up, at most by writing back. */
bool hv_can_vacate(const hv_pool *pool);

/* For a claimed pool. Evicts its least recently used records, moves the slab's others into their
 * frames, and frees the slab. False if too many are dirty, or stay in use. */
bool hv_vacate(hv_pool *pool);

#endif
