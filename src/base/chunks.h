/* An array that grows by whole chunks, which never move, so that readers need no lock. It starts
 * zeroed, and one thread grows it at a time. New chunks hold zeros. */
#ifndef HOPVEC_BASE_CHUNKS_H
#define HOPVEC_BASE_CHUNKS_H

#include "base/memory.h"

typedef struct hv_chunks {
    _Atomic(void **) directory;
    atomic_size_t count; /* Of chunks. */
    size_t capacity;     /* Of the directory. */
} hv_chunks;

/* Grows to at least `count` chunks. */
hopvec_status hv_chunks_reserve(hv_chunks *chunks, hv_memory *memory, size_t count,
                                size_t chunk_bytes);

/* Frees all but the first `count`. Nobody may be reading. */
void hv_chunks_trim(hv_chunks *chunks, hv_memory *memory, size_t count);

/* Leaves it empty and usable. */
void hv_chunks_clear(hv_chunks *chunks, hv_memory *memory);

static inline void *hv_chunk_at(const hv_chunks *chunks, size_t nth)
{
    return atomic_load_explicit(&chunks->directory, memory_order_acquire)[nth];
}

/* How many chunks hold this many elements. */
static inline size_t hv_chunks_for(size_t elements, size_t per_chunk)
{
    return (elements + per_chunk - 1) / per_chunk;
}

#endif
