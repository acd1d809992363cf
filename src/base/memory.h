/* Counted allocation through the host's allocator. The core takes heap memory no other way. */
#ifndef HOPVEC_BASE_MEMORY_H
#define HOPVEC_BASE_MEMORY_H

#include "base/compiler.h"
#include "hopvec.h"

#include <stdatomic.h>

/* Of every allocation, and of fields that different threads write. It is a whole number of cache
 * lines on every CPU, and x86 fetches its lines in pairs. */
#define HV_ALIGNMENT 128
_Static_assert(HV_ALIGNMENT % HV_CACHE_LINE == 0, "padding must keep lines apart");

/* What an allocation costs beyond its size. */
#define HV_ALLOCATION_OVERHEAD (HV_ALIGNMENT + 16)

typedef struct hv_memory {
    hopvec_allocator allocator;
    atomic_size_t bytes;     /* Taken from the allocator and not yet returned. */
    struct hv_memory *whole; /* Counts those bytes too; or NULL. */
} hv_memory;

/* `allocator` may be NULL. */
void hv_memory_init(hv_memory *memory, const hopvec_allocator *allocator);

/* Starts a separate count for a part of `whole`. */
void hv_memory_init_part(hv_memory *part, hv_memory *whole);

/* These return NULL, with the message set, on failure or if count * size overflows. */
void *hv_allocate(hv_memory *memory, size_t count, size_t size);
void *hv_allocate_zeroed(hv_memory *memory, size_t count, size_t size);

/* Copies what fits into a new allocation and frees the old one, which may be NULL. On failure the
 * old one is untouched. */
void *hv_reallocate(hv_memory *memory, void *allocation, size_t count, size_t size);

/* NULL is harmless. `memory` may lie inside the allocation. */
void hv_release(hv_memory *memory, void *allocation);

static inline size_t hv_round_up(size_t value, size_t multiple)
{
    return (value + multiple - 1) / multiple * multiple;
}

static inline size_t hv_min(size_t one, size_t other)
{
    return one < other ? one : other;
}

static inline size_t hv_max(size_t one, size_t other)
{
    return one > other ? one : other;
}

#endif
