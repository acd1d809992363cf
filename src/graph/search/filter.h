/* Which ids may be results, and the scan over all that may. */
#ifndef HOPVEC_GRAPH_FILTER_H
#define HOPVEC_GRAPH_FILTER_H

#include "graph/search/walk.h"

typedef struct hv_filter {
    hopvec_filter_fn passes;
    void *context;
    const hv_set *allowed; /* NULL for all. */
    size_t matches;        /* A guess at how many pass; SIZE_MAX until it is needed. */
} hv_filter;

/* Fills `allowed` from the options' list, if they have one. */
hopvec_status hv_filter_init(hv_filter *filter, const hopvec_search_options *options,
                             hv_set *allowed, hv_memory *memory);

static inline bool hv_filter_is_active(const hv_filter *filter)
{
    return filter->passes || filter->allowed;
}

/* Puts at most `most` of a hit's ids that pass into work->ids. No pin may be held. */
hopvec_status hv_filter_ids(const hv_filter *filter, hv_workspace *work, const hv_hit *hit,
                            size_t most);

/* Whether measuring every match costs less than a walk for `ef` of them is likely to, or than the
 * `hops` that it has made so far, as when the matches lie far from the query. */
bool hv_filter_prefers_scan(hv_filter *filter, hv_workspace *work, size_t ef, size_t hops);

/* A search can miss an id that moves to another node while it runs: the old node is gone when the
 * search gets there, and the new one lies where it has been. So it takes a mark before it begins,
 * and afterwards measures the ids that have moved since. */
static inline uint64_t hv_mark_moves(const hv_workspace *work)
{
    return work->graph->nodes.finished_moves;
}

/* Appends to work->hits those of them that pass, with exact distances. `*complete` is false if
 * there were too many to remember. */
hopvec_status hv_measure_moved(const hv_filter *filter, hv_workspace *work, uint64_t mark,
                               bool *complete);

/* If so: makes room for them, with enough to spare for the next try. */
static inline hopvec_status hv_remember_more_moves(hv_workspace *work, uint64_t mark)
{
    hv_nodes *nodes = &work->graph->nodes;
    return hv_nodes_reserve_moves(nodes, 4 * (nodes->moves - mark));
}

/* Leaves in work->best, nearest first, the k nearest ids that pass and are not in `except`, which
 * may be NULL. The distances are exact. It misses no id that is there throughout. Only with a k of
 * SIZE_MAX may one that is replaced meanwhile come twice. */
hopvec_status hv_scan_nearest(const hv_filter *filter, hv_workspace *work, size_t k,
                              const hv_set *except);

#endif
