/* Switches for the tests and the benchmark driver. The shared library does not export them. */
#ifndef HOPVEC_INTERNAL_API_H
#define HOPVEC_INTERNAL_API_H

#include "hopvec.h"

/* The baseline that LRU is measured against: throw everything away when the cache is full. */
void hv_cache_use_discard_all(hopvec_cache *cache, bool enabled);

/* The baseline that the bloom filter is measured against. Set it while no search runs. */
void hv_index_use_exact_visited(hopvec_index *index, bool enabled);

/* A digest of every record and link, to compare two graphs. */
hopvec_status hv_index_digest(hopvec_index *index, uint64_t *digest);

#endif
