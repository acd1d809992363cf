/* The calls on a cache. */
#include "cache/cache.h"
#include "api/arguments.h"

hopvec_status hopvec_cache_create(const hopvec_cache_options *given, hopvec_cache **cache)
{
    hopvec_cache_options options;
    if (!cache)
        return HV_FAIL(HOPVEC_INVALID, "the pointer to receive the cache is NULL");
    *cache = NULL;
    HV_TRY(hv_read_struct(&options, sizeof options, given, "hopvec_cache_options"));
    HV_TRY(hv_check_allocator(options.allocator));
    if (!hopvec_pages_name(options.pages))
        return HV_FAIL(HOPVEC_INVALID, "pages is %d, which is no hopvec_pages", options.pages);
    return hv_cache_create(options, cache);
}

void hopvec_cache_release(hopvec_cache *cache)
{
    if (cache)
        hv_cache_release(cache);
}

hopvec_status hopvec_cache_resize(hopvec_cache *cache, size_t cache_bytes)
{
    if (!cache)
        return HV_FAIL(HOPVEC_INVALID, "the cache is NULL");
    return hv_cache_resize(cache, cache_bytes);
}

hopvec_status hopvec_cache_get_stats(hopvec_cache *cache, hopvec_cache_stats *stats)
{
    if (!cache)
        return HV_FAIL(HOPVEC_INVALID, "the cache is NULL");
    hopvec_cache_stats value = {sizeof value, HV_LOAD_RELAXED(&cache->budget),
                                HV_LOAD_RELAXED(&cache->used), HV_LOAD_RELAXED(&cache->pool_count)};
    return hv_write_struct(stats, &value, sizeof value, "hopvec_cache_stats");
}

hopvec_cache *hopvec_index_cache(hopvec_index *index)
{
    return index ? index->cache : NULL;
}

hopvec_status hopvec_warm(hopvec_index *index, const hopvec_job *given)
{
    hv_job job;
    HV_TRY(hv_read_job(index, given, &job));
    HV_TRY(hv_enter(index));
    hv_operation op = hv_operation_on(&index->graph, &index->memory);
    hopvec_status status = hv_warm(&op, &job.progress);
    hv_leave(index);
    return status;
}
