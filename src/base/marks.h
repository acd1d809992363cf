/* A mask of marks for each item of an array, under a tree of their unions, so that the next item
 * with a mark is found without passing over the others. It starts zeroed, and is one thread's. */
#ifndef HOPVEC_BASE_MARKS_H
#define HOPVEC_BASE_MARKS_H

#include "base/memory.h"

/* The items, seven levels that unite 32 each, and where the last ends. */
#define HV_MARKS_LEVELS 9
#define HV_UNMARKED SIZE_MAX

typedef struct hv_marks {
    uint16_t *masks; /* The items', and then each level's. The last is the union of all. */
    size_t starts[HV_MARKS_LEVELS];
    unsigned top; /* The level of that last one. */
} hv_marks;

/* Provides at least this many items, at most 2^32. New ones have no marks. */
hopvec_status hv_marks_reserve(hv_marks *marks, hv_memory *memory, size_t count);

/* Leaves it empty and usable. */
void hv_marks_free(hv_marks *marks, hv_memory *memory);

static inline unsigned hv_marks_of(const hv_marks *marks, size_t item)
{
    return marks->masks[item];
}

void hv_marks_set(hv_marks *marks, size_t item, unsigned mask);

/* The first item, from `from` on, that has any of the marks in `wanted`; or HV_UNMARKED. */
size_t hv_marks_next(const hv_marks *marks, size_t from, unsigned wanted);

#endif
