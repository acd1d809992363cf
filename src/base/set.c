/* Open addressing with linear probing, at most half full. Values that are given all at once and lie
 * close together make a bitmap instead, which is several times as fast to fill. */
#include "base/set.h"

#include "base/error.h"
#include "base/hash.h"

#include <string.h>

#define WORD_BITS 64
#define VALUES_AHEAD 16 /* Whose buckets are prefetched. */

void hv_set_clear(hv_set *set)
{
    set->size = set->count = 0;
    set->has_zero = set->is_bitmap = false;
}

void hv_set_free(hv_set *set, hv_memory *memory)
{
    hv_release(memory, set->buckets);
}

static size_t home_of(const hv_set *set, uint64_t value)
{
    return hv_mix(value) & (set->size - 1);
}

static uint64_t *bucket_of(const hv_set *set, uint64_t value)
{
    size_t at = home_of(set, value);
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
    bool is_new = !set->has_zero;
    if (value) {
        uint64_t *bucket = bucket_of(set, value);
        is_new = !*bucket;
        *bucket = value;
    } else {
        set->has_zero = true;
    }
    set->count += is_new;
    return is_new;
}

static hopvec_status make_bitmap(hv_set *set, hv_memory *memory, uint64_t least, size_t words)
{
    if (words > set->capacity) {
        uint64_t *buckets = hv_allocate(memory, words, sizeof *buckets);
        if (!buckets)
            return HOPVEC_NO_MEMORY;
        hv_release(memory, set->buckets);
        set->buckets = buckets;
        set->capacity = words;
    }
    memset(set->buckets, 0, words * sizeof *set->buckets);
    set->size = words;
    set->least = least;
    set->is_bitmap = true;
    return HOPVEC_OK;
}

static void fill_bitmap(hv_set *set, const uint64_t *values, size_t count)
{
    uint64_t *words = set->buckets, least = set->least;
    /* In a sorted list each bit would wait for the last one's store, so it takes turns in four
     * parts of the list. */
    size_t part = count / 4;
    for (size_t nth = 0; nth < part; nth++) {
        for (size_t at = nth; at < 4 * part; at += part)
            words[(values[at] - least) / WORD_BITS] |= 1ull << (values[at] - least) % WORD_BITS;
    }
    for (size_t at = 4 * part; at < count; at++)
        words[(values[at] - least) / WORD_BITS] |= 1ull << (values[at] - least) % WORD_BITS;
    for (size_t at = 0; at < set->size; at++)
        set->count += HV_COUNT_BITS_64(words[at]);
}

hopvec_status hv_set_assign(hv_set *set, hv_memory *memory, const uint64_t *values, size_t count)
{
    uint64_t least = UINT64_MAX, most = 0;
    hv_set_clear(set);
    if (count > PTRDIFF_MAX / sizeof *values)
        return HV_FAIL(HOPVEC_NO_MEMORY, "%zu values exceed the address space", count);
    for (size_t nth = 0; nth < count; nth++) {
        least = values[nth] < least ? values[nth] : least;
        most = values[nth] > most ? values[nth] : most;
    }
    if ((most - least) / WORD_BITS < count) {
        HV_TRY(make_bitmap(set, memory, least, (size_t)((most - least) / WORD_BITS) + 1));
        fill_bitmap(set, values, count);
        return HOPVEC_OK;
    }
    HV_TRY(hv_set_reserve(set, memory, count));
    for (size_t nth = 0; nth < count; nth++) {
        if (nth + VALUES_AHEAD < count)
            HV_PREFETCH(&set->buckets[home_of(set, values[nth + VALUES_AHEAD])]);
        hv_set_add(set, values[nth]);
    }
    return HOPVEC_OK;
}

bool hv_set_has(const hv_set *set, uint64_t value)
{
    if (set->is_bitmap) {
        uint64_t bit = value - set->least;
        return bit / WORD_BITS < set->size && set->buckets[bit / WORD_BITS] >> bit % WORD_BITS & 1;
    }
    if (!value)
        return set->has_zero;
    return set->size && *bucket_of(set, value);
}

/* A position is the number of a bit. */
static bool next_in_bitmap(const hv_set *set, uint64_t *position, uint64_t *value)
{
    for (; *position / WORD_BITS < set->size; *position += WORD_BITS - *position % WORD_BITS) {
        uint64_t rest = set->buckets[*position / WORD_BITS] >> *position % WORD_BITS;
        if (rest) {
            *position += HV_LOWEST_BIT_64(rest);
            *value = set->least + (*position)++;
            return true;
        }
    }
    return false;
}

bool hv_set_next(const hv_set *set, uint64_t *position, uint64_t *value)
{
    if (set->is_bitmap)
        return next_in_bitmap(set, position, value);
    while (*position < set->size)
        if ((*value = set->buckets[(*position)++]))
            return true;
    *value = 0;
    return (*position)++ == set->size && set->has_zero;
}
