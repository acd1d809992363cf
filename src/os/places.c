/* Which place a thread uses. It has one number for all indexes. */
#include "os/places.h"

static _Thread_local unsigned own_number;

hv_place *hv_own_place(hv_places *places)
{
    if (!hv_places_are_many(places))
        return &places->first;
    unsigned number = own_number, count = (unsigned)hv_places_count(places);
    return hv_place_at(places, number < count ? number : number % count);
}

hv_place *hv_move_to_place(hv_places *places, size_t nth)
{
    own_number = (unsigned)nth;
    return hv_place_at(places, nth);
}

void hv_places_grow(hv_places *places, hv_memory *memory)
{
    size_t chunks = HV_LOAD_RELAXED(&places->more.count) + 1;
    (void)hv_chunks_reserve(&places->more, memory, chunks, HV_PLACES_PER_CHUNK * sizeof(hv_place));
}

void hv_places_free(hv_places *places, hv_memory *memory)
{
    hv_chunks_clear(&places->more, memory);
}
