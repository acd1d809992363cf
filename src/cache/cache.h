/* A cache's life, its budget, and the pools that come and go. */
#ifndef HOPVEC_CACHE_CACHE_H
#define HOPVEC_CACHE_CACHE_H

#include "cache/state.h"

/* `options` have been checked but for the budget and the pages. The caller holds the new cache. */
hopvec_status hv_cache_create(hopvec_cache_options options, hopvec_cache **cache);

void hv_cache_hold(hopvec_cache *cache);
hopvec_status hv_cache_hold_default(hopvec_cache **cache);

/* The last holder frees it. */
void hv_cache_release(hopvec_cache *cache);

/* As hopvec_cache_resize(). */
hopvec_status hv_cache_resize(hopvec_cache *cache, size_t budget);

void hv_cache_set_discard_all(hopvec_cache *cache, bool enabled);

/* `pool` is zeroed. `source` is NULL for an index in memory. */
hopvec_status hv_pool_attach(hv_pool *pool, hopvec_cache *cache, hv_memory *memory,
                             hv_mutex *writer, size_t record_bytes, const hv_source *source);

/* Harmless if it was never attached. */
void hv_pool_detach(hv_pool *pool);

/* In a forked child: releases what the parent's other threads held. Unless `was_in_use`, they had
 * no pins or latches. */
void hv_pool_after_fork(hv_pool *pool, bool was_in_use);

/* Instead of that, if one of them was the writer: forgets everything. It can then only detach. */
void hv_pool_abandon(hv_pool *pool);

#endif
