/* Which ids may be results, and whether to walk or to scan for them. The caller's callback never
 * runs under a lock or a pin. */
#ifndef HOPVEC_GRAPH_SEARCH_FILTER_H
#define HOPVEC_GRAPH_SEARCH_FILTER_H

#include "base/set.h"
#include "graph/nodes/operation.h"
#include "graph/search/hit.h"

typedef struct hv_filter {
    hopvec_filter_fn callback; /* May be NULL. */
    void *context;
    const hv_set *allowed;  /* NULL for all. */
    size_t guessed_matches; /* Of the callback; SIZE_MAX until a guess is needed. */
} hv_filter;

/* Fills `allowed` from the options' list, if they have one. */
hopvec_status hv_filter_init(hv_filter *filter, const hopvec_search_options *options,
                             hv_set *allowed, hv_memory *memory);

static inline bool hv_filter_is_active(const hv_filter *filter)
{
    return filter->callback || filter->allowed;
}

bool hv_filter_passes(const hv_filter *filter, uint64_t id);

/* Sets `ids` to at most `most` of a hit's ids that pass. */
hopvec_status hv_filter_ids(const hv_filter *filter, hv_operation *op, const hv_hit *hit,
                            size_t most, hv_ids *ids);

/* Whether measuring every match costs less than a walk for `wanted` of them is likely to, or than
 * the `hops` that it has made so far, as when the matches lie far from the query. */
bool hv_filter_prefers_scan(hv_filter *filter, const hv_graph *graph, size_t wanted, size_t hops);

#endif
