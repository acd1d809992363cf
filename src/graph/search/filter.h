/* Which ids may be results, and whether to walk or to scan for them. The caller's callback never
 * runs under a lock or a pin. */
#ifndef HOPVEC_GRAPH_SEARCH_FILTER_H
#define HOPVEC_GRAPH_SEARCH_FILTER_H

#include "base/set.h"
#include "graph/nodes/operation.h"
#include "graph/search/hit.h"

/* Searches only read it. */
struct hopvec_id_set {
    hv_set ids;
    hv_memory memory;
};

/* Each search has its own copy. Zeroed, it passes every id. */
typedef struct hv_filter {
    hopvec_filter_fn callback; /* May be NULL. */
    void *context;
    const hv_set *allowed; /* NULL for all. */
    bool for_cursor;       /* Whose walk and scan cost more than a top-k search's. */

    size_t tested;    /* The walk's hits that were put to it, */
    size_t passed;    /* and those that had an id that passes. */
    bool started;     /* The search has asked whether to scan, and the rest is set. */
    bool sampled;     /* Until then `scan_cost` is only the least that it can be. */
    double scan_cost; /* In the unit of tuning.h. */
    double matches;   /* In the whole index, by the sample; 0 before it. */
    double spent_before;
    double descent_cost; /* What the walk had spent before its first hit. */
} hv_filter;

/* Fills `allowed` from the options' list, if they have one. Their prepared set is borrowed. */
hopvec_status hv_filter_init(hv_filter *filter, const hopvec_search_options *options,
                             hv_set *allowed, hv_memory *memory);

static inline bool hv_filter_is_active(const hv_filter *filter)
{
    return filter->callback || filter->allowed;
}

bool hv_filter_passes(const hv_filter *filter, uint64_t id);

/* Sets `ids` to at most `most` of a hit's ids that pass. */
hopvec_status hv_filter_ids(hv_filter *filter, hv_operation *op, const hv_hit *hit, size_t most,
                            hv_ids *ids);

/* Whether a scan looks up each id of the list, rather than testing each id of the node table. */
bool hv_filter_scans_list(const hv_filter *filter, const hv_nodes *nodes);

/* Whether a walk for `wanted` matches should give up for a scan, by the work that `op` has counted.
 * Ask before each step. */
bool hv_filter_prefers_scan(hv_filter *filter, const hv_operation *op, size_t wanted);

#endif
