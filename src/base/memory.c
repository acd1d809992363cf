/* Counted, aligned allocation. A header before each one remembers what the allocator gave. */
#include "base/memory.h"

#include "base/error.h"

#include <stdlib.h>
#include <string.h>

typedef struct prefix {
    void *start;
    size_t size;
} prefix;

static void *libc_allocate(void *context, size_t size)
{
    (void)context;
    return malloc(size);
}

static void libc_release(void *context, void *allocation, size_t size)
{
    (void)context;
    (void)size;
    free(allocation);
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
    memory->whole = NULL;
}

void hv_memory_init_part(hv_memory *part, hv_memory *whole)
{
    hv_memory_init(part, &whole->allocator);
    part->whole = whole;
}

void *hv_allocate(hv_memory *memory, size_t count, size_t size)
{
    size_t taken = count * size + HV_ALLOCATION_OVERHEAD;
    char *start = NULL;
    if (size == 0 || count <= (SIZE_MAX / 2) / size)
        start = memory->allocator.allocate(memory->allocator.context, taken);
    if (!start) {
        hv_set_message("out of memory: could not allocate %zu x %zu bytes", count, size);
        return NULL;
    }
    for (hv_memory *counter = memory; counter; counter = counter->whole)
        atomic_fetch_add_explicit(&counter->bytes, taken, memory_order_relaxed);
    char *allocation = start + HV_ALLOCATION_OVERHEAD;
    allocation -= (uintptr_t)allocation % HV_ALIGNMENT;
    ((prefix *)allocation)[-1] = (prefix){start, count * size};
    return allocation;
}

void *hv_allocate_zeroed(hv_memory *memory, size_t count, size_t size)
{
    void *allocation = hv_allocate(memory, count, size);
    if (allocation)
        memset(allocation, 0, count * size);
    return allocation;
}

void *hv_reallocate(hv_memory *memory, void *allocation, size_t count, size_t size)
{
    void *moved = hv_allocate(memory, count, size);
    if (moved && allocation) {
        memcpy(moved, allocation, hv_min(((prefix *)allocation)[-1].size, count * size));
        hv_release(memory, allocation);
    }
    return moved;
}

void hv_release(hv_memory *memory, void *allocation)
{
    if (!allocation)
        return;
    hopvec_allocator allocator = memory->allocator;
    prefix header = ((prefix *)allocation)[-1];
    size_t taken = header.size + HV_ALLOCATION_OVERHEAD;
    for (hv_memory *counter = memory; counter; counter = counter->whole)
        atomic_fetch_sub_explicit(&counter->bytes, taken, memory_order_relaxed);
    allocator.release(allocator.context, header.start, taken);
}
