/* A cursor: the walk with no bound, paused between calls. A radius search is a cursor that ends at
 * its radius. */
#ifndef HOPVEC_GRAPH_SEARCH_CURSOR_H
#define HOPVEC_GRAPH_SEARCH_CURSOR_H

#include "graph/search/scan.h"
#include "graph/search/walk.h"

typedef enum hv_cursor_state {
    HV_CURSOR_NEW,
    HV_CURSOR_WALKING,
    HV_CURSOR_SCANNED, /* Every id left has been measured. */
    HV_CURSOR_ENDED
} hv_cursor_state;

/* Zeroed but for the first five fields, and reusable. */
typedef struct hv_cursor {
    hv_operation *op;
    hv_query *query;
    hv_walk *walk;
    hv_scan *scan;
    hv_point *crowd_member; /* Scratch. */

    hopvec_search_options options;
    hv_filter filter;
    hv_cursor_state state;
    uint64_t reloads;   /* The graph's count when the walk began. */
    uint64_t move_mark; /* Earlier moves have been seen to. */

    hv_hits hits;           /* One for each id. The two heaps hold indexes into it. */
    hv_keys unsettled;      /* Hits that a candidate may still beat, */
    hv_keys settled;        /* and those that none seems able to. */
    size_t settled_vectors; /* While it walks: the distinct vectors among those. */
    size_t vectors_passed;
    bool judged; /* Whether its first hits are a crowd is known. */
    hv_shortlist first_hits;
    hv_keys sorted_first_hits;
    hv_ids ids_of_hit;
    hv_set yielded;
    float last_distance; /* As it was reported. */
} hv_cursor;

/* `query` has been checked. It reads nothing of the graph yet. */
void hv_cursor_open(hv_cursor *cursor, const float *query, const hopvec_search_options *options,
                    hv_filter filter);

/* Fills `results`, or ends. */
hopvec_status hv_cursor_next(hv_cursor *cursor, hv_results *results);

void hv_cursor_free(hv_cursor *cursor);

#endif
