/* A shard's heap. */
#include "cache/lru.h"

#include <string.h>

hopvec_status hv_lru_resize(hv_lru *lru, hv_memory *memory, size_t capacity)
{
    /* Zeroed, so that its pages are first touched outside the lock. */
    hv_lru_entry *other = hv_allocate_zeroed(memory, capacity, sizeof *other);
    if (!other)
        return HOPVEC_NO_MEMORY;
    pthread_mutex_lock(&lru->lock);
    if (lru->count <= capacity) {
        hv_lru_entry *old = lru->heap;
        if (lru->count)
            memcpy(other, old, lru->count * sizeof *other);
        lru->heap = other;
        lru->capacity = capacity;
        other = old;
    }
    pthread_mutex_unlock(&lru->lock);
    hv_release(memory, other);
    return HOPVEC_OK;
}

void hv_lru_push(hv_lru *lru, hv_lru_entry entry)
{
    size_t at = lru->count++;
    while (at && hv_earlier(entry.ordered_at, lru->heap[(at - 1) / 2].ordered_at)) {
        lru->heap[at] = lru->heap[(at - 1) / 2];
        at = (at - 1) / 2;
    }
    lru->heap[at] = entry;
}

void hv_lru_replace_top(hv_lru *lru, hv_lru_entry entry)
{
    hv_lru_entry *heap = lru->heap;
    size_t at = 0;
    for (size_t child = 1; child < lru->count; child = 2 * at + 1) {
        child += child + 1 < lru->count &&
                 hv_earlier(heap[child + 1].ordered_at, heap[child].ordered_at);
        if (!hv_earlier(heap[child].ordered_at, entry.ordered_at))
            break;
        heap[at] = heap[child];
        at = child;
    }
    heap[at] = entry;
}

void hv_lru_pop(hv_lru *lru)
{
    lru->count--;
    hv_lru_replace_top(lru, lru->heap[lru->count]);
}
