/* Growth of a chunked array. */
#include "base/chunks.h"

#include <string.h>

static hopvec_status grow_directory(hv_chunks *chunks, hv_memory *memory)
{
    size_t capacity = chunks->capacity ? 2 * chunks->capacity : 16;
    void **directory = hv_allocate(memory, capacity, sizeof *directory);
    if (!directory)
        return HOPVEC_NO_MEMORY;
    if (chunks->capacity) {
        memcpy(directory, chunks->directory, chunks->capacity * sizeof *directory);
        chunks->retired[chunks->retired_count++] = chunks->directory;
    }
    chunks->directory = directory;
    chunks->capacity = capacity;
    return HOPVEC_OK;
}

hopvec_status hv_chunks_reserve(hv_chunks *chunks, hv_memory *memory, size_t count,
                                size_t chunk_bytes)
{
    while (chunks->count < count) {
        if (chunks->count == chunks->capacity && grow_directory(chunks, memory) != HOPVEC_OK)
            return HOPVEC_NO_MEMORY;
        void *chunk = hv_allocate_zeroed(memory, 1, chunk_bytes);
        if (!chunk)
            return HOPVEC_NO_MEMORY;
        chunks->directory[chunks->count] = chunk;
        chunks->count++;
    }
    return HOPVEC_OK;
}

void hv_chunks_trim(hv_chunks *chunks, hv_memory *memory, size_t count)
{
    while (chunks->count > count)
        hv_release(memory, chunks->directory[--chunks->count]);
    while (chunks->retired_count)
        hv_release(memory, chunks->retired[--chunks->retired_count]);
}

void hv_chunks_clear(hv_chunks *chunks, hv_memory *memory)
{
    hv_chunks_trim(chunks, memory, 0);
    hv_release(memory, chunks->directory);
    chunks->directory = NULL;
    chunks->capacity = 0;
}
