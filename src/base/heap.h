/* Keys, and two orderings of them: the min-heap and the shortlist.
 *
 * A key is a distance and a 32-bit value, packed so that integer order is the distance's order,
 * NaN included. */
#ifndef HOPVEC_BASE_HEAP_H
#define HOPVEC_BASE_HEAP_H

#include "base/array.h"
#include "base/float_bits.h"

typedef HV_ARRAY(uint64_t) hv_keys;

static inline uint64_t hv_key(float distance, uint32_t value)
{
    uint32_t bits = hv_bits_of(distance);
    bits ^= -(bits >> 31) | 0x80000000u;
    return (uint64_t)bits << 32 | value;
}

static inline float hv_key_distance(uint64_t key)
{
    uint32_t bits = (uint32_t)(key >> 32);
    return hv_float_of(bits ^ (((bits >> 31) - 1) | 0x80000000u));
}

static inline uint32_t hv_key_value(uint64_t key)
{
    return (uint32_t)key;
}

/* ---- A min-heap. Its least key is items[0]. ---- */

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

/* ---- A shortlist: the `size` least keys that it was offered. It starts zeroed. ---- */

typedef struct hv_shortlist {
    hv_keys complements; /* A heap, so the greatest key is on top. */
    size_t size;
} hv_shortlist;

static inline void hv_shortlist_reset(hv_shortlist *list, size_t size)
{
    list->complements.count = 0;
    list->size = size;
}

static inline bool hv_shortlist_is_full(const hv_shortlist *list)
{
    return list->complements.count == list->size;
}

/* The list is not empty. */
static inline uint64_t hv_shortlist_worst(const hv_shortlist *list)
{
    return ~list->complements.items[0];
}

static inline bool hv_shortlist_would_take(const hv_shortlist *list, uint64_t key)
{
    return !hv_shortlist_is_full(list) || key < hv_shortlist_worst(list);
}

/* A full list gives up its worst key for a lesser one. */
static inline hopvec_status hv_shortlist_offer(hv_shortlist *list, hv_memory *memory, uint64_t key)
{
    if (hv_shortlist_is_full(list)) {
        if (key < hv_shortlist_worst(list))
            hv_heap_replace_top(&list->complements, ~key);
        return HOPVEC_OK;
    }
    hopvec_status status = HV_RESERVE(memory, &list->complements, 1);
    if (status == HOPVEC_OK)
        hv_heap_push(&list->complements, ~key);
    return status;
}

/* Empties the list into `sorted`, least first. The two trade their memory. */
void hv_shortlist_drain(hv_shortlist *list, hv_keys *sorted);

void hv_shortlist_free(hv_shortlist *list, hv_memory *memory);

#endif
