/* The parts of arrays and heaps that are not worth inlining. */
#include "base/heap.h"

hopvec_status hv_grow(hv_memory *memory, void *items_address, size_t *capacity, size_t wanted,
                      size_t item_bytes)
{
    size_t count = wanted > 2 * *capacity ? wanted : 2 * *capacity;
    void *items;
    memcpy(&items, items_address, sizeof items);
    count = count < 16 ? 16 : count;
    items = hv_reallocate(memory, items, count, item_bytes);
    if (!items)
        return HOPVEC_NO_MEMORY;
    memcpy(items_address, &items, sizeof items);
    *capacity = count;
    return HOPVEC_OK;
}

void hv_shortlist_sort(hv_keys *list)
{
    size_t count = list->count;
    while (list->count) {
        uint64_t worst = ~hv_heap_pop(list);
        list->items[list->count] = worst;
    }
    list->count = count;
}
