/* An array that grows without moving its elements, so that readers need no lock.
 * One thread grows it at a time. New elements are zero. */
#ifndef HOPVEC_CHUNKS_H
#define HOPVEC_CHUNKS_H

#include "base/memory.h"

#define HV_CHUNK 256 /* Elements in a chunk. */

typedef struct hv_chunks {
    _Atomic(void **) directory;
    atomic_size_t count; /* Chunks in use. */
    size_t capacity;
    void *retired[32]; /* Outgrown directories, which a reader may still hold. */
    size_t retired_count;
} hv_chunks;

hopvec_status hv_chunks_reserve(hv_chunks *chunks, hv_memory *memory, size_t elements,
                                size_t chunk_bytes);

/* Frees the chunks beyond the first `elements`. Nobody may be reading. */
void hv_chunks_trim(hv_chunks *chunks, hv_memory *memory, size_t elements);

/* Leaves it empty and usable. */
void hv_chunks_clear(hv_chunks *chunks, hv_memory *memory);

/* The chunk that holds an element. */
static inline void *hv_chunk_of(const hv_chunks *chunks, size_t element)
{
    hv_chunks *shared = (hv_chunks *)chunks; /* Older compilers refuse const atomics. */
    return atomic_load_explicit(&shared->directory, memory_order_acquire)[element / HV_CHUNK];
}

#endif
