/* Taking the page faults of new frames ahead of time. The system clears each page as it is first
 * touched, which takes longer than storing records in it. */
#ifndef HOPVEC_CACHE_TOUCH_H
#define HOPVEC_CACHE_TOUCH_H

#include "cache/state.h"

/* For the writer: touches the next `count` unused frames, as far as the pool has room for them. */
void hv_touch_frames(hv_pool *pool, size_t count);

#endif
