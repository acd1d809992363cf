/* A pool's LRU order, across its shards, and taking frames from the end of it. */
#ifndef HOPVEC_CACHE_EVICT_H
#define HOPVEC_CACHE_EVICT_H

#include "cache/state.h"

#define HV_NONE_INCOMING UINT32_MAX

/* Enters a node that has just got an unused frame. */
void hv_lru_admit(hv_pool *pool, uint32_t node, hv_access access);

/* Whether a record that has no frame is not worth evicting another for. It notes the request. */
bool hv_turns_away(hv_pool *pool, uint32_t node);

/* Frees the frame of a least recently used record, and enters the node `incoming` in its place.
 * NULL if every record is pinned or dirty. */
uint8_t *hv_evict(hv_pool *pool, uint32_t incoming, hv_access access);

/* How long the pool's least recently used record has lain, by the cache's clock. */
uint32_t hv_idle_time(hv_pool *pool);

#endif
