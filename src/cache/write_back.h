/* Dirty records: counting them, and writing them to the source. All of it is the writer's. */
#ifndef HOPVEC_CACHE_WRITE_BACK_H
#define HOPVEC_CACHE_WRITE_BACK_H

#include "cache/state.h"

/* Provides for this many chunks of slots. */
hopvec_status hv_reserve_dirty_bits(hv_pool *pool, size_t chunks);

/* `change` is 1 or -1, as the node's slot gets or loses HV_SLOT_DIRTY. */
void hv_count_dirty(hv_pool *pool, uint32_t node, int change);

/* For a record that is dirty. */
hopvec_status hv_write_back(hv_pool *pool, uint32_t node);

/* Before a change: writes a few records if a full pool has too few clean ones. */
hopvec_status hv_write_back_some(hv_pool *pool);
hopvec_status hv_write_back_all(hv_pool *pool);

#endif
