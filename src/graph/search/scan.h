/* The scan: exact search, which measures every id that passes instead of walking. */
#ifndef HOPVEC_GRAPH_SEARCH_SCAN_H
#define HOPVEC_GRAPH_SEARCH_SCAN_H

#include "graph/record/point.h"
#include "graph/search/filter.h"
#include "graph/search/read_ahead.h"

/* Zeroed but for the first two fields, and reusable. */
typedef struct hv_scan {
    hv_operation *op;
    const hv_point *query;

    hv_shortlist best; /* Of indexes into the hits. */
    hv_set taken_ids;  /* Those that it has taken, at any time. */
    hv_hits moved;
    hv_reader reader;
} hv_scan;

/* Finds the k nearest ids that pass and are not in `except`, which may be NULL. It misses no id
 * that is there throughout. A k of SIZE_MAX means all, and only then may an id that is replaced
 * meanwhile come twice. */
hopvec_status hv_scan_nearest(hv_scan *scan, const hv_filter *filter, size_t k,
                              const hv_set *except, hv_ranking *found);

void hv_scan_free(hv_scan *scan);

#endif
