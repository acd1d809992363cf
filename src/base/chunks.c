/* Growing and shrinking a chunked array. */
#include "base/chunks.h"

hopvec_status hv_chunks_reserve(hv_chunks *chunks, hv_memory *memory, size_t count,
                                size_t chunk_bytes)
{
    for (size_t nth = atomic_load_explicit(&chunks->count, memory_order_relaxed); nth < count;
         nth++) {
        hv_chunk_address at = hv_chunk_address_of(nth);
        size_t length = (size_t)1 << (at.segment + HV_FIRST_SEGMENT_BITS);
        void ***segment = &chunks->segments[at.segment];
        if (!*segment && !(*segment = hv_allocate(memory, length, sizeof **segment)))
            return HOPVEC_NO_MEMORY;
        if (!((*segment)[at.offset] = hv_allocate_zeroed(memory, 1, chunk_bytes)))
            return HOPVEC_NO_MEMORY;
        atomic_store_explicit(&chunks->count, nth + 1, memory_order_release);
    }
    return HOPVEC_OK;
}

void hv_chunks_trim(hv_chunks *chunks, hv_memory *memory, size_t count)
{
    size_t left = atomic_load_explicit(&chunks->count, memory_order_relaxed);
    while (left > count)
        hv_release(memory, hv_chunk_at(chunks, --left));
    atomic_store_explicit(&chunks->count, left, memory_order_relaxed);
    for (size_t nth = left ? hv_chunk_address_of(left - 1).segment + 1 : 0; nth < HV_SEGMENTS;
         nth++) {
        hv_release(memory, chunks->segments[nth]);
        chunks->segments[nth] = NULL;
    }
}

void hv_chunks_clear(hv_chunks *chunks, hv_memory *memory)
{
    hv_chunks_trim(chunks, memory, 0);
}
