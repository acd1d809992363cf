/* Counted, aligned allocation. A header before each block remembers what the allocator gave. */
#include "base/memory.h"

#include "base/error.h"

#include <stdlib.h>
#include <string.h>

typedef struct block_header {
    void *start;
    size_t size;
} block_header;

static void *libc_allocate(void *context, size_t size)
{
    (void)context;
    return malloc(size);
}

static void libc_release(void *context, void *block, size_t size)
{
    (void)context;
    (void)size;
    free(block);
}

void hv_memory_init(hv_memory *memory, const hopvec_allocator *allocator)
{
    memory->allocator = (hopvec_allocator){
        .struct_size = sizeof(hopvec_allocator),
        .context = allocator ? allocator->context : NULL,
        .allocate = allocator ? allocator->allocate : libc_allocate,
        .release = allocator ? allocator->release : libc_release,
    };
    atomic_init(&memory->bytes, 0);
}

void *hv_allocate(hv_memory *memory, size_t count, size_t size)
{
    char *start = NULL;
    if (size == 0 || count <= (SIZE_MAX / 2) / size)
        start =
            memory->allocator.allocate(memory->allocator.context, count * size + HV_BLOCK_OVERHEAD);
    if (!start) {
        hv_set_message("out of memory: could not allocate %zu x %zu bytes", count, size);
        return NULL;
    }
    atomic_fetch_add_explicit(&memory->bytes, count * size + HV_BLOCK_OVERHEAD,
                              memory_order_relaxed);
    char *block = start + HV_BLOCK_OVERHEAD;
    block -= (uintptr_t)block % HV_ALIGNMENT;
    ((block_header *)block)[-1] = (block_header){start, count * size};
    return block;
}

void *hv_allocate_zeroed(hv_memory *memory, size_t count, size_t size)
{
    void *block = hv_allocate(memory, count, size);
    if (block)
        memset(block, 0, count * size);
    return block;
}

void *hv_reallocate(hv_memory *memory, void *block, size_t count, size_t size)
{
    void *moved = hv_allocate(memory, count, size);
    if (moved && block) {
        size_t old_size = ((block_header *)block)[-1].size;
        memcpy(moved, block, old_size < count * size ? old_size : count * size);
        hv_release(memory, block);
    }
    return moved;
}

void hv_release(hv_memory *memory, void *block)
{
    if (!block)
        return;
    block_header header = ((block_header *)block)[-1];
    size_t size = header.size + HV_BLOCK_OVERHEAD;
    atomic_fetch_sub_explicit(&memory->bytes, size, memory_order_relaxed);
    memory->allocator.release(memory->allocator.context, header.start, size);
}
