/* Open addressing with linear probing, at most half full. */
#include "base/set.h"

#include "base/hash.h"

#include <string.h>

void hv_set_clear(hv_set *set)
{
    set->size = set->count = 0;
    set->has_zero = false;
}

void hv_set_free(hv_set *set, hv_memory *memory)
{
    hv_release(memory, set->buckets);
}

static uint64_t *bucket_of(const hv_set *set, uint64_t value)
{
    size_t at = hv_mix(value) & (set->size - 1);
    while (set->buckets[at] && set->buckets[at] != value)
        at = (at + 1) & (set->size - 1);
    return &set->buckets[at];
}

hopvec_status hv_set_reserve(hv_set *set, hv_memory *memory, size_t more)
{
    size_t size = 64;
    if (2 * (set->count + more) < set->size)
        return HOPVEC_OK;
    while (size / 2 <= set->count + more && size <= SIZE_MAX / 2)
        size *= 2;
    if (set->size == 0 && size <= set->capacity) {
        memset(set->buckets, 0, size * sizeof *set->buckets);
        set->size = size;
        return HOPVEC_OK;
    }
    hv_set grown = *set;
    grown.buckets = hv_allocate_zeroed(memory, size, sizeof *grown.buckets);
    grown.size = grown.capacity = size;
    if (!grown.buckets)
        return HOPVEC_NO_MEMORY;
    for (size_t at = 0; at < set->size; at++)
        if (set->buckets[at])
            *bucket_of(&grown, set->buckets[at]) = set->buckets[at];
    hv_release(memory, set->buckets);
    *set = grown;
    return HOPVEC_OK;
}

bool hv_set_add(hv_set *set, uint64_t value)
{
    if (hv_set_has(set, value))
        return false;
    if (value)
        *bucket_of(set, value) = value;
    else
        set->has_zero = true;
    set->count++;
    return true;
}

bool hv_set_has(const hv_set *set, uint64_t value)
{
    if (!value)
        return set->has_zero;
    return set->size && *bucket_of(set, value);
}

bool hv_set_next(const hv_set *set, size_t *position, uint64_t *value)
{
    while (*position < set->size)
        if ((*value = set->buckets[(*position)++]))
            return true;
    *value = 0;
    return (*position)++ == set->size && set->has_zero;
}
