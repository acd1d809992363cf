/* Growable arrays of 64-bit keys, and min-heaps in them. A key is a distance and a 32-bit value,
 * packed so that integer order is the distance's order, NaN included. */
#ifndef HOPVEC_GRAPH_HEAP_H
#define HOPVEC_GRAPH_HEAP_H

#include "base/memory.h"

#include <string.h>

typedef struct hv_keys {
    uint64_t *items;
    size_t count;
    size_t capacity;
} hv_keys;

/* Grows any array to hold at least `wanted` items. */
hopvec_status hv_grow(hv_memory *memory, void *items_address, size_t *capacity, size_t wanted,
                      size_t item_bytes);

/* Makes room for `more` items in a struct that has `items`, `count` and `capacity`. */
#define HV_RESERVE(memory, array, more)                                                            \
    ((array)->count + (more) <= (array)->capacity                                                  \
         ? HOPVEC_OK                                                                               \
         : hv_grow(memory, &(array)->items, &(array)->capacity, (array)->count + (more),           \
                   sizeof *(array)->items))

static inline uint64_t hv_key(float distance, uint32_t value)
{
    uint32_t bits;
    memcpy(&bits, &distance, sizeof bits);
    bits ^= -(bits >> 31) | 0x80000000u;
    return (uint64_t)bits << 32 | value;
}

static inline float hv_key_distance(uint64_t key)
{
    uint32_t bits = (uint32_t)(key >> 32);
    float distance;
    bits ^= ((bits >> 31) - 1) | 0x80000000u;
    memcpy(&distance, &bits, sizeof distance);
    return distance;
}

/* The caller has reserved the room. */
static inline void hv_heap_push(hv_keys *heap, uint64_t key)
{
    uint64_t *items = heap->items;
    size_t at = heap->count++;
    while (at && key < items[(at - 1) / 2]) {
        items[at] = items[(at - 1) / 2];
        at = (at - 1) / 2;
    }
    items[at] = key;
}

static inline void hv_heap_replace_top(hv_keys *heap, uint64_t key)
{
    uint64_t *items = heap->items;
    size_t at = 0, count = heap->count;
    for (size_t lower = 1; lower < count; lower = 2 * at + 1) {
        lower += lower + 1 < count && items[lower + 1] < items[lower];
        if (key <= items[lower])
            break;
        items[at] = items[lower];
        at = lower;
    }
    items[at] = key;
}

static inline uint64_t hv_heap_pop(hv_keys *heap)
{
    uint64_t top = heap->items[0];
    heap->count--;
    hv_heap_replace_top(heap, heap->items[heap->count]);
    return top;
}

/* A shortlist keeps the `size` least keys offered. It is a heap of their complements. */
static inline bool hv_shortlist_takes(const hv_keys *list, size_t size, uint64_t key)
{
    return list->count < size || ~key > list->items[0];
}

static inline void hv_shortlist_add(hv_keys *list, size_t size, uint64_t key)
{
    if (list->count < size)
        hv_heap_push(list, ~key);
    else
        hv_heap_replace_top(list, ~key);
}

static inline uint64_t hv_shortlist_worst(const hv_keys *list)
{
    return ~list->items[0];
}

/* Turns a shortlist into a plain array, least first. */
void hv_shortlist_sort(hv_keys *list);

#endif
