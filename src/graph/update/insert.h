/* Inserting, in two steps: any thread plans, beside searches and other plans, and the writer
 * applies. insert.c begins with the algorithm. */
#ifndef HOPVEC_GRAPH_UPDATE_INSERT_H
#define HOPVEC_GRAPH_UPDATE_INSERT_H

#include "graph/update/link.h"
#include "graph/update/updater.h"

typedef struct hv_inward_link {
    hv_planned_link planned;
    unsigned level;
} hv_inward_link;

/* All that an insert will do. It starts zeroed, and is reusable. */
typedef struct hv_insertion {
    /* The caller's. The vector has been checked, and stays until the plan is applied. */
    uint64_t id;
    const float *vector;
    const hv_record *record; /* If not NULL, it has the vector instead. */

    bool complete;      /* False if planning failed, and once applying has used the plan. */
    uint32_t duplicate; /* An owner with the same vector, or HV_NONE. The id becomes its alias. */
    unsigned level;
    HV_ARRAY(uint8_t) records; /* One for each level, with its outward links. */
    HV_ARRAY(hv_inward_link) inward;
    HV_ARRAY(uint8_t) inward_sketches;
    uint32_t nearest[HV_PARENT_CANDIDATES]; /* On level 0. */
    size_t nearest_count;

    /* To tell whether the plan is stale. */
    uint64_t reuses, added; /* The graph's counts when planning began. */
    float near_distance;    /* It should not have missed a node that is nearer than this. */
} hv_insertion;

hopvec_status hv_insertion_plan(hv_updater *updater, hv_insertion *insertion);

/* Plans again first, if the plan is incomplete or stale. Replaces the id's vector, if it has one.
 */
hopvec_status hv_insertion_apply(hv_updater *updater, hv_insertion *insertion);

void hv_insertion_free(hv_insertion *insertion, const hv_graph *graph);

#endif
