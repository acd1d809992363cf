/* A walk that stops when it has the nearest nodes of a level. */
#ifndef HOPVEC_GRAPH_NEAREST_H
#define HOPVEC_GRAPH_NEAREST_H

#include "graph/search/filter.h"

/* Walks until nothing left seems nearer than the `ef`th hit, and leaves the best `ef` or more in
 * work->best, nearest first. With a filter it gives up, setting `*abandoned`, once a scan would be
 * cheaper. */
hopvec_status hv_walk_nearest(hv_workspace *work, unsigned level, size_t ef, hv_filter *filter,
                              bool *abandoned);

/* The same on level 0, for `count` hits. A lesser `ef` ends the walk sooner, once it has them. */
hopvec_status hv_walk_hastily(hv_workspace *work, size_t count, size_t ef);

static inline hv_hit *hv_nth_best(const hv_workspace *work, size_t nth)
{
    return &work->hits.items[(uint32_t)work->best.items[nth]];
}

#endif
