/* Making links. To *offer* one is to let select.h decide. An outward link leads from a pair's query
 * to its node, and an inward link back. Planning needs no lock; changing the graph is the writer's.
 */
#ifndef HOPVEC_GRAPH_UPDATE_LINK_H
#define HOPVEC_GRAPH_UPDATE_LINK_H

#include "graph/update/select.h"

/* All that a record stores for a new link, but its sketch and its end. query.h has the formulas. */
typedef struct hv_link {
    hv_selection selection;
    float length, base, slope, neighbor_norm;
} hv_link;

/* A link that a node will get. If its links change first, it chooses again. */
typedef struct hv_planned_link {
    hv_link link;
    uint32_t seen_occupied;
    uint32_t seen_links[HV_LINKS];
    float apart[HV_LINKS]; /* From the ends of those to its own. */
} hv_planned_link;

static inline bool hv_is_taken(const hv_link *link)
{
    return link->selection.position != HV_NO_POSITION;
}

/* Offers the outward link to `own`, a private copy of the query's record. `own_node` is HV_NONE for
 * a new one. The query has been rotated. */
hopvec_status hv_offer_outward(hv_pair *pair, uint32_t own_node, hv_record *own, bool *taken);

/* Once that is taken: plans the offer of the inward link, and puts its sketch in `sketch`. */
hopvec_status hv_plan_inward(hv_pair *pair, hv_planned_link *planned, uint8_t *sketch);

/* ---- For the writer ---- */

/* The same, but offers it at once. The query is the vector of the node `to`. */
hopvec_status hv_offer_inward(hv_pair *pair, uint32_t to);

/* These three measure a pair of their own, with the vector of `to` as its query. So they replace
 * what `scratch` and its query held. */

/* Does nothing if the link is there. */
hopvec_status hv_offer_link(hv_pair *scratch, uint32_t from, uint32_t to);

/* Makes a planned link, or offers it again if the node's links have changed. */
hopvec_status hv_apply_link(hv_pair *scratch, const hv_planned_link *planned, const uint8_t *sketch,
                            uint32_t from, uint32_t to);

/* Makes sure that `from` links to `to`. */
hopvec_status hv_force_link(hv_pair *scratch, uint32_t from, uint32_t to);

#endif
