/* The parts of a shortlist that are not worth inlining. */
#include "base/heap.h"

void hv_shortlist_drain(hv_shortlist *list, hv_keys *sorted)
{
    hv_keys keys = list->complements;
    size_t count = keys.count;
    while (keys.count) {
        uint64_t worst = ~hv_heap_pop(&keys);
        keys.items[keys.count] = worst;
    }
    list->complements = (hv_keys){sorted->items, 0, sorted->capacity};
    *sorted = (hv_keys){keys.items, count, keys.capacity};
}

void hv_shortlist_free(hv_shortlist *list, hv_memory *memory)
{
    hv_release(memory, list->complements.items);
}
