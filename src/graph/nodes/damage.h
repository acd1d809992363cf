/* Records that cannot be read.
 *
 * A reader that needs one fails, and names the id. The writer mends it (update/mend.h): it puts a
 * stand-in in its place, a sound record that has only the node's protected links and is marked
 * `lost`. The graph's invariants then hold again, so writes go on. Searches still fail at a
 * stand-in, until its ids have been removed or replaced.
 *
 * These functions pin records, so the caller may hold no pin. */
#ifndef HOPVEC_GRAPH_NODES_DAMAGE_H
#define HOPVEC_GRAPH_NODES_DAMAGE_H

#include "graph/nodes/graph.h"

/* After a record gave HOPVEC_CORRUPT: adds to the message whose vector it held. */
hopvec_status hv_fail_damaged(hv_graph *graph, uint32_t node);

/* Fails for a node whose record is a stand-in. */
hopvec_status hv_fail_lost(hv_graph *graph, uint32_t node);

/* Whether a node's record stands in for the vector of some id. */
static inline bool hv_is_lost(const hv_graph *graph, uint32_t node, const hv_record *record)
{
    return record->lost && hv_is_owner(&graph->nodes, node);
}

typedef enum hv_direction {
    HV_BELOW = -1,
    HV_ABOVE = 1
} hv_direction;

/* A damaged record cannot say which nodes have its vector on other levels, so this asks theirs. It
 * finds the readable live node directly above or below `node`, among the next `reach` numbers in
 * that direction; or HV_NONE. */
hopvec_status hv_find_adjoining(hv_graph *graph, uint32_t node, hv_direction direction,
                                uint32_t reach, uint32_t *found);

#endif
