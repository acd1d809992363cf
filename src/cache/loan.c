/* Making room for a loan. */
#include "cache/loan.h"

#include "base/error.h"
#include "cache/trade.h"
#include "os/fork.h"
#include "os/thread.h"

static bool try_to_lend(hopvec_cache *cache, size_t bytes)
{
    hv_defer_forks();
    pthread_mutex_lock(&cache->lock);
    bool fits = HV_LOAD_RELAXED(&cache->used) + bytes <= HV_LOAD_RELAXED(&cache->budget);
    if (fits)
        HV_ADD_RELAXED(&cache->used, bytes);
    pthread_mutex_unlock(&cache->lock);
    hv_allow_forks();
    return fits;
}

hopvec_status hv_cache_lend(hopvec_cache *cache, size_t bytes)
{
    for (unsigned pauses = 0; !try_to_lend(cache, bytes);) {
        hv_supply supply;
        HV_TRY(hv_reclaim(cache, NULL, &supply));
        if (supply == HV_EXHAUSTED || pauses == HV_MAX_PAUSES_FOR_FRAME)
            return hv_fail_exhausted(cache);
        if (supply == HV_CONTENDED) {
            hv_pause();
            pauses++;
        }
    }
    return HOPVEC_OK;
}

void hv_cache_take_back(hopvec_cache *cache, size_t bytes)
{
    HV_SUB_RELAXED(&cache->used, bytes);
}
