/* An exact set of 64-bit values. */
#ifndef HOPVEC_GRAPH_SET_H
#define HOPVEC_GRAPH_SET_H

#include "base/memory.h"

typedef struct hv_set {
    uint64_t *buckets; /* 0 marks an empty one. */
    size_t size;       /* A power of two, or 0. */
    size_t capacity;
    size_t count;
    bool has_zero;
} hv_set;

/* Keeps the memory. */
void hv_set_clear(hv_set *set);

/* Makes room for `more` calls of hv_set_add(). */
hopvec_status hv_set_reserve(hv_set *set, hv_memory *memory, size_t more);

/* False if the value was there already. */
bool hv_set_add(hv_set *set, uint64_t value);
bool hv_set_has(const hv_set *set, uint64_t value);

#endif
