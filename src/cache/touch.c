/* The frames go back in the order in which they came. */
#include "cache/touch.h"

#include "cache/slab.h"
#include "os/fork.h"

static uint8_t *take_frame(hv_pool *pool)
{
    uint8_t *frame = hv_take_unused_frame(pool);
    bool added = false;
    if (!frame && HV_LOAD_RELAXED(&pool->cache->backoff_left) <= 0)
        (void)hv_slab_add(pool, &added);
    return added ? hv_take_unused_frame(pool) : frame;
}

void hv_touch_frames(hv_pool *pool, size_t count)
{
    uint8_t *touched = NULL, *frame;
    hv_defer_forks();
    for (; count && (frame = take_frame(pool)); count--) {
        for (size_t at = 0; at < pool->record_bytes; at += pool->cache->base_page_bytes)
            frame[at] = 0;
        frame[pool->record_bytes - 1] = 0;
        hv_push_frame(&touched, frame);
    }
    while ((frame = hv_pop_frame(&touched)))
        hv_return_frame(pool, frame);
    hv_allow_forks();
}
