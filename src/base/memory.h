/* Counted allocation through the host's allocator. The core takes heap memory no other way. */
#ifndef HOPVEC_MEMORY_H
#define HOPVEC_MEMORY_H

#include "hopvec.h"

#include <stdatomic.h>

/* Every block starts on a cache line: 128 bytes on POWER, and a multiple of everyone else's. */
#define HV_ALIGNMENT 128

typedef struct hv_memory {
    hopvec_allocator allocator;
    atomic_size_t bytes; /* Taken from the allocator and not yet returned. */
} hv_memory;

/* `allocator` may be NULL. */
void hv_memory_init(hv_memory *memory, const hopvec_allocator *allocator);

/* These return NULL, with the message set, on failure or if count * size overflows. */
void *hv_allocate(hv_memory *memory, size_t count, size_t size);
void *hv_allocate_zeroed(hv_memory *memory, size_t count, size_t size);

/* Copies what fits into a new block and frees the old one, which may be NULL. On failure the old
 * one is untouched. */
void *hv_reallocate(hv_memory *memory, void *block, size_t count, size_t size);

/* NULL is harmless. `memory` may lie inside the block. */
void hv_release(hv_memory *memory, void *block);

/* What a block costs beyond its size. */
#define HV_BLOCK_OVERHEAD (HV_ALIGNMENT + 16)

static inline size_t hv_round_up(size_t value, size_t multiple)
{
    return (value + multiple - 1) / multiple * multiple;
}

#endif
