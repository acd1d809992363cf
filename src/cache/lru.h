/* One shard's least-recently-used order, kept lazily.
 *
 * A hit only writes the time into its slot. The shard is a heap by the time at which each record
 * was last ordered; the evictor reorders any that has been used since, so what it finally finds on
 * top is the shard's least recently used record. Times wrap around, so compare them here. */
#ifndef HOPVEC_CACHE_LRU_H
#define HOPVEC_CACHE_LRU_H

#include "base/memory.h"

#include <pthread.h>

typedef struct hv_lru_entry {
    uint32_t node;
    uint32_t ordered_at;
} hv_lru_entry;

typedef struct hv_lru {
    _Alignas(HV_ALIGNMENT) pthread_mutex_t lock;
    hv_lru_entry *heap;
    size_t count;
    size_t capacity;
} hv_lru;

static inline bool hv_earlier(uint32_t time, uint32_t other)
{
    return (time - other) >> 31;
}

/* Takes the lock itself. Never goes below the count. One thread resizes at a time. */
hopvec_status hv_lru_resize(hv_lru *lru, hv_memory *memory, size_t capacity);

/* The caller holds the lock. */
void hv_lru_push(hv_lru *lru, hv_lru_entry entry);
void hv_lru_replace_top(hv_lru *lru, hv_lru_entry entry);
void hv_lru_pop(hv_lru *lru);

#endif
