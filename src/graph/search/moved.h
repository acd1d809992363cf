/* Catching up with the ids that moved while a search ran; see nodes/move_log.h. */
#ifndef HOPVEC_GRAPH_SEARCH_MOVED_H
#define HOPVEC_GRAPH_SEARCH_MOVED_H

#include "graph/record/point.h"
#include "graph/search/filter.h"

/* Appends to `hits` those that have moved since `mark` and pass, with exact distances. `*complete`
 * is false if the log has lost some. */
hopvec_status hv_measure_moved(hv_operation *op, const hv_point *query, const hv_filter *filter,
                               uint64_t mark, hv_hits *hits, bool *complete);

/* If it has, before another try: makes room for them, with enough to spare. */
hopvec_status hv_remember_more_moves(hv_graph *graph, uint64_t mark);

#endif
