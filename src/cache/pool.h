/* A pool: one index's part of a cache. The graph reaches records only through it.
 *
 * Each node has a slot, which says where its record is and who is using it. A pin lets a thread
 * read a record and keeps it resident; a latch is exclusive, to load, change or move it.
 *
 * Invariants:
 * - A thread holds at most one pin or latch, so waiting for a frame cannot deadlock.
 * - One thread at a time, the index's writer, calls the functions marked "writer".
 * - Eviction takes only clean records. The writer keeps a quarter of a full pool clean, so a
 *   search never writes its own index. With no frame at all, it may write another's file. */
#ifndef HOPVEC_CACHE_POOL_H
#define HOPVEC_CACHE_POOL_H

#include "base/chunks.h"
#include "cache/lru.h"
#include "os/thread.h"

#define HV_SHARDS 8

/* A slot's state: the number of pins, plus these. */
#define HV_SLOT_PINS 0x0fffffffu
#define HV_SLOT_VALID 0x10000000u /* The frame holds the node's record. */
#define HV_SLOT_DIRTY 0x20000000u
#define HV_SLOT_LATCHED 0x40000000u
#define HV_SLOT_AWAITED 0x80000000u /* A thread sleeps until the state changes. */

typedef struct hv_slot {
    _Atomic(uint8_t *) frame;
    atomic_uint state;
    atomic_uint used_at; /* By the cache's clock. */
} hv_slot;

typedef struct hv_slot_chunk {
    hv_slot slots[HV_CHUNK];
    uint32_t dirty_count;
} hv_slot_chunk;

/* Where records come from and go to. `read` and `write` are NULL for an index in memory. */
typedef struct hv_source {
    void *owner;
    bool (*exists)(void *owner, uint32_t node);
    hopvec_status (*read)(void *owner, uint32_t node, uint8_t *record);
    hopvec_status (*write)(void *owner, uint32_t node, const uint8_t *record);
    /* The writer's lock, if whoever holds it may call `write`; NULL for a host's store. */
    pthread_mutex_t *writer;
} hv_source;

typedef struct hv_slab hv_slab;

/* Where threads sleep on a slot. With only one, each wake would rouse every sleeper of the pool. */
#define HV_WAITING_ROOMS 61
typedef struct hv_waiting_room {
    pthread_mutex_t lock;
    pthread_cond_t changed;
} hv_waiting_room;

typedef struct hv_pool {
    hv_chunks slots;
    atomic_uint *clock;
    hopvec_cache *cache;
    hv_memory *memory; /* The index's, for the slots. */
    hv_source source;
    size_t record_bytes;
    struct hv_pool *next; /* In the cache's list. */
    bool claimed;         /* Under the cache's lock: a thread is taking slabs from it. */
    uint64_t round;       /* Of the last search for a slab that looked at it; under that lock. */

    pthread_mutex_t lock; /* For the slabs and spare frames. */
    hv_slab *slabs;       /* Newest first. */
    uint8_t *spare;       /* A list through the frames themselves. */
    atomic_size_t frames;
    atomic_size_t leaving; /* Those of a slab that is being emptied. */
    atomic_size_t unused_frames;
    atomic_size_t kept_frames; /* For an index in memory: no other pool may take these. */
    atomic_size_t bytes;

    atomic_size_t dirty_count;
    size_t write_position;
    hv_lru shards[HV_SHARDS];
    atomic_uint turn;
    _Atomic uint64_t misses;
    _Atomic uint64_t evictions;
    pthread_mutex_t queue; /* Of threads that wait for a frame; taken before the cache's lock. */
    hv_waiting_room rooms[HV_WAITING_ROOMS];
} hv_pool;

/* A scan reads each record once. It leaves the order of the others as it was. */
typedef enum hv_access {
    HV_ACCESS_NORMAL,
    HV_ACCESS_SCAN
} hv_access;

hopvec_status hv_pool_attach(hv_pool *pool, hopvec_cache *cache, hv_memory *memory,
                             size_t record_bytes, const hv_source *source);
void hv_pool_detach(hv_pool *pool);

/* Forgets every record and slot, and returns the memory. Nobody else may be using the pool. */
void hv_pool_clear(hv_pool *pool);

/* In a forked child: releases what the parent's other threads held. Unless `was_in_use`, they had
 * no pins or latches. */
void hv_pool_after_fork(hv_pool *pool, bool was_in_use);

/* Instead of that, if one of them was the writer: forgets everything. It can then only detach. */
void hv_pool_abandon(hv_pool *pool);

/* Writer of an index in memory: has at least this many frames, used or not, from now on. */
hopvec_status hv_pool_keep(hv_pool *pool, size_t frames);

/* Writer of an index in memory: returns the slabs that it can do without. */
void hv_pool_shrink(hv_pool *pool);

/* Frees the slots of all but this many nodes; they have no frames. Nobody else may be using the
 * pool. */
void hv_pool_trim(hv_pool *pool, size_t nodes);

/* Writer: provides slots for this many nodes. */
hopvec_status hv_pool_reserve(hv_pool *pool, size_t nodes);

static inline hv_slot *hv_pool_slot(const hv_pool *pool, uint32_t node)
{
    return &((hv_slot_chunk *)hv_chunk_of(&pool->slots, node))->slots[node % HV_CHUNK];
}

/* Where the record was a moment ago, or NULL: only good for prefetching. */
static inline const uint8_t *hv_pool_peek(const hv_pool *pool, uint32_t node)
{
    return atomic_load_explicit(&hv_pool_slot(pool, node)->frame, memory_order_relaxed);
}

typedef struct hv_pin {
    hv_slot *slot;
    const uint8_t *record;
    bool missed;
} hv_pin;

void hv_pool_wake(hv_pool *pool, hv_slot *slot);
hopvec_status hv_pool_pin_slowly(hv_pool *pool, uint32_t node, hv_access access, hv_pin *pin);

static inline void hv_pool_unpin(hv_pool *pool, const hv_pin *pin)
{
    if (atomic_fetch_sub_explicit(&pin->slot->state, 1, memory_order_release) & HV_SLOT_AWAITED)
        hv_pool_wake(pool, pin->slot);
}

/* HOPVEC_NOT_FOUND, with no message, means that the node has no record (any more). */
static inline hopvec_status hv_pool_pin(hv_pool *pool, uint32_t node, hv_access access, hv_pin *pin)
{
    hv_slot *slot = pin->slot = hv_pool_slot(pool, node);
    unsigned state = atomic_fetch_add_explicit(&slot->state, 1, memory_order_acquire);
    pin->missed = false;
    if ((state & (HV_SLOT_VALID | HV_SLOT_LATCHED)) != HV_SLOT_VALID) {
        hv_pool_unpin(pool, pin);
        return hv_pool_pin_slowly(pool, node, access, pin);
    }
    pin->record = atomic_load_explicit(&slot->frame, memory_order_relaxed);
    if (access == HV_ACCESS_NORMAL) {
        unsigned now = atomic_load_explicit(pool->clock, memory_order_relaxed) + 1;
        atomic_store_explicit(&slot->used_at, now, memory_order_relaxed);
    }
    return HOPVEC_OK;
}

/* Writer: latches a record to change it. With `fresh`, its old contents are not loaded. */
hopvec_status hv_pool_begin_change(hv_pool *pool, uint32_t node, bool fresh, uint8_t **record);
void hv_pool_end_change(hv_pool *pool, uint32_t node);

/* Writer: forgets a record, dirty or not. */
void hv_pool_drop(hv_pool *pool, uint32_t node);

/* Writer: whether a record differs from the store's. */
bool hv_pool_is_dirty(const hv_pool *pool, uint32_t node);

/* Writer: writes every dirty record. */
hopvec_status hv_pool_write_all(hv_pool *pool);

/* Whether another record is likely to come in without evicting one. */
bool hv_pool_has_room(hv_pool *pool);

/* About how many can come in without evicting one or taking another pool's memory. */
size_t hv_pool_frames_left(hv_pool *pool);

/* The budget that holds this many records. */
uint64_t hv_pool_bytes_for(const hv_pool *pool, uint64_t records);

size_t hv_pool_page_bytes(hv_pool *pool);

#endif
