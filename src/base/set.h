/* An exact set of 64-bit values. It starts zeroed. */
#ifndef HOPVEC_BASE_SET_H
#define HOPVEC_BASE_SET_H

#include "base/memory.h"

typedef struct hv_set {
    uint64_t *buckets; /* 0 marks an empty one. In a bitmap, each has the bits of 64 values. */
    size_t size;       /* Buckets in use: a power of two, or 0; in a bitmap, any number. */
    size_t capacity;   /* Buckets allocated. */
    size_t count;      /* Values. */
    bool has_zero;
    bool is_bitmap;
    uint64_t least; /* The value of a bitmap's first bit. */
} hv_set;

/* Keeps the memory. */
void hv_set_clear(hv_set *set);
void hv_set_free(hv_set *set, hv_memory *memory);

/* Makes it the set of these values, which may repeat. It takes no more until it is cleared. */
hopvec_status hv_set_assign(hv_set *set, hv_memory *memory, const uint64_t *values, size_t count);

/* Makes room for `more` calls of hv_set_add(). */
hopvec_status hv_set_reserve(hv_set *set, hv_memory *memory, size_t more);

/* False if the value was there already. */
bool hv_set_add(hv_set *set, uint64_t value);
bool hv_set_has(const hv_set *set, uint64_t value);

/* Gives the values in no particular order, and false after the last. `*position` starts at 0. */
bool hv_set_next(const hv_set *set, uint64_t *position, uint64_t *value);

#endif
