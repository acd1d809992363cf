/* The scratch for adding and removing vectors. */
#ifndef HOPVEC_GRAPH_UPDATE_UPDATER_H
#define HOPVEC_GRAPH_UPDATE_UPDATER_H

#include "graph/update/candidates.h"
#include "graph/update/sweep.h"

/* Reusable. All its parts share one operation and one query, those of the walk. */
typedef struct hv_updater {
    hv_operation *op;
    hv_query *query;
    hv_pair pair;
    hv_candidates candidates;
    hv_sweeper sweeper;
} hv_updater;

hopvec_status hv_updater_create(hv_nearest *nearest, hv_updater **updater);

/* NULL is harmless. */
void hv_updater_free(hv_updater *updater);

#endif
