/* Places: what each call on an index must write, in a cache line for each thread.
 *
 * An index starts with one place, and gets more only when calls meet in them. A thread keeps to its
 * place until it finds another thread there. Nobody owns one, so nothing is to be done when a
 * thread ends, and two threads in one place are slower but never wrong. */
#ifndef HOPVEC_OS_PLACES_H
#define HOPVEC_OS_PLACES_H

#include "base/chunks.h"
#include "base/relaxed.h"

#define HV_PLACES_PER_CHUNK 8
#define HV_MAX_PLACES (1 + 32 * HV_PLACES_PER_CHUNK) /* A large POWER9 has 192 threads. */
#define HV_IDLE_PER_PLACE 4
#define HV_TOTALS_PER_PLACE 8

typedef struct hv_place {
    _Alignas(HV_ALIGNMENT) atomic_uint inside;    /* The gate's. */
    _Atomic(void *) announced;                    /* The cache's: a pin. */
    _Atomic(void *) idle[HV_IDLE_PER_PLACE];      /* Workspaces between calls. */
    _Atomic uint64_t totals[HV_TOTALS_PER_PLACE]; /* Its share of the stats. */
} hv_place;

_Static_assert(sizeof(hv_place) == HV_ALIGNMENT, "a place is one line");

/* Starts zeroed. */
typedef struct hv_places {
    hv_place first;
    hv_chunks more;
} hv_places;

static inline size_t hv_places_count(const hv_places *places)
{
    return 1 + hv_chunks_count(&places->more) * HV_PLACES_PER_CHUNK;
}

/* Whether calls have ever met. */
static inline bool hv_places_are_many(const hv_places *places)
{
    return HV_LOAD_RELAXED(&places->more.count) != 0;
}

static inline hv_place *hv_place_at(hv_places *places, size_t nth)
{
    if (nth-- == 0)
        return &places->first;
    return (hv_place *)hv_chunk_at(&places->more, nth / HV_PLACES_PER_CHUNK) +
           nth % HV_PLACES_PER_CHUNK;
}

/* The calling thread's place. The second makes that another one. */
hv_place *hv_own_place(hv_places *places);
hv_place *hv_move_to_place(hv_places *places, size_t nth);

/* Adds some, unless memory is short. One thread at a time. */
void hv_places_grow(hv_places *places, hv_memory *memory);

void hv_places_free(hv_places *places, hv_memory *memory);

#endif
