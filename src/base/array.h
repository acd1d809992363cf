/* The growable array, for one thread at a time. It starts zeroed, and its owner frees `items`.
 * Growing moves the items; chunks.h has the array for readers that take no lock. */
#ifndef HOPVEC_BASE_ARRAY_H
#define HOPVEC_BASE_ARRAY_H

#include "base/memory.h"

#define HV_ARRAY(type)                                                                             \
    struct {                                                                                       \
        type *items; /* NOLINT(bugprone-macro-parentheses) */                                      \
        size_t count, capacity;                                                                    \
    }

/* Makes room for `more` items beyond the count. */
#define HV_RESERVE(memory, array, more)                                                            \
    ((array)->count + (more) <= (array)->capacity                                                  \
         ? HOPVEC_OK                                                                               \
         : hv_grow(memory, &(array)->items, &(array)->capacity, (array)->count + (more),           \
                   sizeof *(array)->items))

/* Appends items of zeros until there are at least `wanted`. */
#define HV_EXTEND(memory, array, wanted)                                                           \
    hv_extend(memory, &(array)->items, &(array)->count, &(array)->capacity, wanted,                \
              sizeof *(array)->items)

/* The room has been reserved. */
#define HV_APPEND(array, item) ((array)->items[(array)->count++] = (item))

hopvec_status hv_grow(hv_memory *memory, void *items_address, size_t *capacity, size_t wanted,
                      size_t item_bytes);
hopvec_status hv_extend(hv_memory *memory, void *items_address, size_t *count, size_t *capacity,
                        size_t wanted, size_t item_bytes);

#endif
