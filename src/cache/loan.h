/* Loans: memory outside any pool that counts against a cache's budget. */
#ifndef HOPVEC_CACHE_LOAN_H
#define HOPVEC_CACHE_LOAN_H

#include "cache/state.h"

/* Takes slabs from the pools if it must. HOPVEC_FULL if they cannot give enough. */
hopvec_status hv_cache_lend(hopvec_cache *cache, size_t bytes);
void hv_cache_take_back(hopvec_cache *cache, size_t bytes);

#endif
