/* An array that grows by whole chunks. It starts zeroed, and one thread grows it at a time. New
 * chunks hold zeros.
 *
 * Neither the chunks nor the pointers to them ever move: those lie in segments, each twice as long
 * as the one before. So a reader needs no lock and no barrier of its own. Whatever told it that an
 * element exists has also ordered the writes that lead there. */
#ifndef HOPVEC_BASE_CHUNKS_H
#define HOPVEC_BASE_CHUNKS_H

#include "base/memory.h"

#define HV_FIRST_SEGMENT_BITS 4
#define HV_SEGMENTS (32 - HV_FIRST_SEGMENT_BITS)

typedef struct hv_chunks {
    void **segments[HV_SEGMENTS];
    atomic_size_t count; /* Of chunks. */
} hv_chunks;

/* Grows to at least `count` chunks, which is below 2^31. */
hopvec_status hv_chunks_reserve(hv_chunks *chunks, hv_memory *memory, size_t count,
                                size_t chunk_bytes);

/* Frees all but the first `count`. Nobody may be reading. */
void hv_chunks_trim(hv_chunks *chunks, hv_memory *memory, size_t count);

/* Leaves it empty and usable. */
void hv_chunks_clear(hv_chunks *chunks, hv_memory *memory);

/* Any thread may read that many. */
static inline size_t hv_chunks_count(const hv_chunks *chunks)
{
    return atomic_load_explicit(&chunks->count, memory_order_acquire);
}

typedef struct hv_chunk_address {
    size_t segment, offset;
} hv_chunk_address;

static inline hv_chunk_address hv_chunk_address_of(size_t nth)
{
    uint32_t biased = (uint32_t)nth + (1u << HV_FIRST_SEGMENT_BITS);
    unsigned top = HV_HIGHEST_BIT(biased);
    return (hv_chunk_address){(size_t)top - HV_FIRST_SEGMENT_BITS, biased & ~(1u << top)};
}

static inline void *hv_chunk_at(const hv_chunks *chunks, size_t nth)
{
    hv_chunk_address at = hv_chunk_address_of(nth);
    return chunks->segments[at.segment][at.offset];
}

/* How many chunks hold this many elements. */
static inline size_t hv_chunks_for(size_t elements, size_t per_chunk)
{
    return (elements + per_chunk - 1) / per_chunk;
}

#endif
