/* Removing, for the writer. A removed vector's nodes stay in the graph, dead, until a sweep has
 * replaced the links to them: many links are one-way, so no local search would find them all. */
#ifndef HOPVEC_GRAPH_UPDATE_REMOVE_H
#define HOPVEC_GRAPH_UPDATE_REMOVE_H

#include "graph/update/updater.h"

hopvec_status hv_remove(hv_updater *updater, uint64_t id, bool *removed);

/* ---- Its two steps, for an insert that replaces an id ---- */

typedef struct hv_removal {
    uint32_t holder;                  /* The owner or alias that has the id, or HV_NONE. */
    uint32_t nodes[HV_MAX_LEVEL + 1]; /* Those that die with it, from level 0 up. */
    size_t count;
} hv_removal;

/* Does all that can fail, and leaves the ids as they are. `scratch` is as in link.h. */
hopvec_status hv_removal_prepare(hv_pair *scratch, uint64_t id, hv_removal *removal);

/* Between hv_nodes_begin_id_change() and hv_nodes_end_id_change(). */
void hv_removal_finish(hv_graph *graph, const hv_removal *removal);

#endif
