/* The sweep: a pass over all records that replaces links to dead nodes. It dooms the dead before
 * that. Afterwards nothing links to them (G3), and it frees their numbers. Each of the three is
 * spread over many writes. Where many die together, their neighbours are repaired at once. All of
 * this is the writer's. */
#ifndef HOPVEC_GRAPH_UPDATE_SWEEP_H
#define HOPVEC_GRAPH_UPDATE_SWEEP_H

#include "graph/search/nearest.h"
#include "graph/update/pair.h"

/* Reusable. */
typedef struct hv_sweeper {
    hv_pair *pair; /* Its query is the vector of the node under repair. */
    hv_nearest *nearest;

    hv_record *copy;      /* Of that node's record. */
    hv_keys replacements; /* A heap of the nodes that it might link to instead, by distance. */
    hv_set offered;
    hv_ranking found;
    hv_point center;
} hv_sweeper;

/* `sweeper` is zeroed, and must be freed also after a failure. */
hopvec_status hv_sweeper_init(hv_sweeper *sweeper, hv_pair *pair, hv_nearest *nearest);
void hv_sweeper_free(hv_sweeper *sweeper);

/* One write's share of the work, before it removes or replaces `id`, which may be absent. Any
 * step may doom any dead node, and free any doomed one. */
hopvec_status hv_sweep_step(hv_sweeper *sweeper, uint64_t id);

/* Until no dead node is left. */
hopvec_status hv_sweep_all(hv_sweeper *sweeper, const hv_progress *progress);

/* With no live node, frees the dead at once. */
void hv_sweep_if_empty(hv_graph *graph);

#endif
