/* Switches for the tests and the benchmark driver. The shared library does not export them. */
#ifndef HOPVEC_API_INTERNAL_H
#define HOPVEC_API_INTERNAL_H

#include "hopvec.h"

/* The baseline that LRU is measured against: throw everything away when the cache is full. */
void hv_cache_use_discard_all(hopvec_cache *cache, bool enabled);

/* The baseline that the bloom filter is measured against. Set it while no search runs. */
void hv_index_use_exact_visited(hopvec_index *index, bool enabled);

/* How often the index's searches and cursors have done their work once more, by the reason. */
typedef struct hv_repeats {
    uint64_t noise;  /* The estimates were noise, so the walk measured instead. */
    uint64_t crowd;  /* The best hits were a crowd. */
    uint64_t writer; /* A writer left the search short, or moved more ids than the log holds. */
    uint64_t scan;   /* It walked, and then scanned after all. */
} hv_repeats;

hv_repeats hv_index_repeats(hopvec_index *index);

/* A digest of every record and link, to compare two graphs. */
hopvec_status hv_index_digest(hopvec_index *index, uint64_t *digest);

#endif
