/* Growth of a chunked array. A reader may still hold an outgrown directory, so each directory keeps
 * the one before it in an extra place at its end. Each is twice as large as that one. */
#include "base/chunks.h"

#include <string.h>

#define FIRST_CAPACITY 16

static hopvec_status grow_directory(hv_chunks *chunks, hv_memory *memory)
{
    size_t capacity = chunks->capacity ? 2 * chunks->capacity : FIRST_CAPACITY;
    void **directory = hv_allocate(memory, capacity + 1, sizeof *directory);
    if (!directory)
        return HOPVEC_NO_MEMORY;
    if (chunks->capacity)
        memcpy(directory, chunks->directory, chunks->capacity * sizeof *directory);
    directory[capacity] = chunks->directory;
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

static void free_outgrown_directories(hv_chunks *chunks, hv_memory *memory)
{
    size_t capacity = chunks->capacity;
    if (!capacity)
        return;
    void **outgrown = chunks->directory[capacity];
    chunks->directory[capacity] = NULL;
    while (outgrown) {
        capacity /= 2;
        void **earlier = outgrown[capacity];
        hv_release(memory, outgrown);
        outgrown = earlier;
    }
}

void hv_chunks_trim(hv_chunks *chunks, hv_memory *memory, size_t count)
{
    while (chunks->count > count)
        hv_release(memory, chunks->directory[--chunks->count]);
    free_outgrown_directories(chunks, memory);
}

void hv_chunks_clear(hv_chunks *chunks, hv_memory *memory)
{
    hv_chunks_trim(chunks, memory, 0);
    hv_release(memory, chunks->directory);
    chunks->directory = NULL;
    chunks->capacity = 0;
}
