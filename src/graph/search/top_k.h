/* The k nearest ids, with or without a filter. */
#ifndef HOPVEC_GRAPH_SEARCH_TOP_K_H
#define HOPVEC_GRAPH_SEARCH_TOP_K_H

#include "graph/search/nearest.h"
#include "graph/search/scan.h"

/* Zeroed but for the first four fields, and reusable. */
typedef struct hv_top_k {
    hv_operation *op;
    hv_query *query;
    hv_nearest *nearest;
    hv_scan *scan;

    /* The search that has begun. */
    size_t ef;
    hv_filter filter;
    hv_results results;
    bool walks;       /* Or else it only scans. */
    uint64_t version; /* Of the node table when its walk began, */
    uint64_t mark;    /* and of the move log. */

    hv_ranking found;
    hv_shortlist exact_best; /* Of indexes into those hits, by exact distance. */
    hv_ids ids_of_hit;
    hv_set delivered;
} hv_top_k;

/* k is the capacity of `results`. `query` has been checked. An `ef` of 0 means the default. If the
 * search walks, the caller may then take the walk some or all of the way. */
hopvec_status hv_top_k_begin(hv_top_k *search, const float *query, size_t ef, bool exact,
                             hv_filter filter, hv_results results);

/* Fills search->results. */
hopvec_status hv_top_k_finish(hv_top_k *search);

/* Both of those. */
hopvec_status hv_search_top_k(hv_top_k *search, const float *query, size_t ef, bool exact,
                              hv_filter filter, hv_results *results);

void hv_top_k_free(hv_top_k *search);

#endif
