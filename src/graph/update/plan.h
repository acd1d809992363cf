/* Planning an insert: working out all that it will do. Any thread plans, beside searches, other
 * plans and the writer. insert.c begins with the algorithm. */
#ifndef HOPVEC_GRAPH_UPDATE_PLAN_H
#define HOPVEC_GRAPH_UPDATE_PLAN_H

#include "graph/update/link.h"
#include "graph/update/updater.h"

/* The node, or the peer, that is to be offered a link to the new one. */
typedef struct hv_link_back {
    uint32_t from;
    unsigned level;
} hv_link_back;

/* It starts zeroed, and is reusable. */
typedef struct hv_insertion {
    /* The caller's, after hv_insertion_init(). */
    uint64_t id;
    hv_record *record; /* Of level 0. It has a checked vector, to which planning adds links. */
    hv_peers peers;

    bool complete;      /* False if planning failed, and once applying has used the plan. */
    uint32_t duplicate; /* An owner or a peer with the same vector, or HV_NONE. */
    unsigned level;
    HV_ARRAY(uint8_t) upper_records;
    uint64_t nearest[HV_PARENT_CANDIDATES]; /* Keys on level 0, in order. */
    size_t nearest_count;

    /* The links back, in three arrays of one order. Those of peers have no plan or sketch. */
    HV_ARRAY(hv_link_back) back;
    HV_ARRAY(hv_planned_link) back_plans;
    HV_ARRAY(uint8_t) back_sketches;

    uint64_t reuses, added; /* The graph's counts when planning began. */
    float bound;            /* The distance within which it has taken in every node it could. */

    /* Once it is applied. */
    uint32_t owner;
    uint32_t nodes[HV_MAX_LEVEL + 1]; /* HV_NONE if the id has become an alias. */
} hv_insertion;

/* Free it also after a failure. */
hopvec_status hv_insertion_init(hv_insertion *insertion, const hv_graph *graph);
void hv_insertion_free(hv_insertion *insertion, const hv_graph *graph);

/* About the most that one takes. */
size_t hv_insertion_bytes(const hv_layout *layout);

/* The highest level of the vector that has this id. */
unsigned hv_level_of_id(const hv_graph *graph, uint64_t id);

hv_record *hv_insertion_record(const hv_insertion *insertion, const hv_graph *graph,
                               unsigned level);

hopvec_status hv_insertion_plan(hv_updater *updater, hv_insertion *insertion);

/* While the writer changes nothing: mends the plan for the nodes that were added since it was made.
 * If that cannot be done it leaves the plan incomplete. */
hopvec_status hv_insertion_mend(hv_updater *updater, hv_insertion *insertion);

#endif
