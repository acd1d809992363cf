/* Records that cannot be read.
 *
 * A reader that needs one fails, and names the id. The writer mends it: it puts a stand-in in its
 * place, a sound record that has only the node's protected links and is marked `lost`. The graph's
 * invariants then hold again, so writes go on. Searches still fail at a stand-in, until its ids
 * have been removed or replaced. */
#ifndef HOPVEC_GRAPH_DAMAGE_H
#define HOPVEC_GRAPH_DAMAGE_H

#include "graph/nodes/graph.h"

/* Returns `status`, that of reading a node's record. If it is HOPVEC_CORRUPT, adds to the message
 * whose vector that was, and notes the node. No pin may be held. */
hopvec_status hv_explain_read(hv_graph *graph, uint32_t node, hopvec_status status);

/* The node that this thread last noted, or HV_NONE. It is then forgotten. */
uint32_t hv_take_damaged_node(void);

/* Fails for a node whose record is a stand-in. */
hopvec_status hv_fail_lost(hv_graph *graph, uint32_t node);

/* Whether a node's record stands in for the vector of some id. */
static inline bool hv_is_lost(const hv_graph *graph, uint32_t node, const hv_record *record)
{
    return record->lost && hv_owner(&graph->nodes, node) == node;
}

/* Unpins and fails if the pinned record does. */
static inline hopvec_status hv_refuse_lost(hv_graph *graph, uint32_t node, hv_pin *pin)
{
    if (!hv_is_lost(graph, node, hv_pinned(pin)))
        return HOPVEC_OK;
    hv_pool_unpin(&graph->pool, pin);
    return hv_fail_lost(graph, node);
}

/* Writer: mends a node, unless its record can be read after all. */
hopvec_status hv_mend_node(hv_graph *graph, uint32_t node);

#endif
