/* Choosing links.
 *
 * A record keeps its 32 most useful links. Each has an occlusion: how well the record's shorter
 * links stand in for it. Offering a link updates these, and a full record drops its worst link,
 * which may be the offer. With sketches that reads no other record, since the sketches give the
 * distances from the newcomer to the neighbours. */
#ifndef HOPVEC_GRAPH_LINK_H
#define HOPVEC_GRAPH_LINK_H

#include "graph/search/nearest.h"

#define HV_BARELY_OCCLUDED 70 /* 64, and the usual error of the sketches. */

/* A record's links, seen from a newcomer, in link distances. */
typedef struct hv_survey {
    uint32_t lanes; /* Those that lead to live nodes. */
    float lengths[HV_LINKS];
    float gaps[HV_LINKS]; /* From the newcomer to each neighbour. */
} hv_survey;

/* The workspace's probe and one node. It uses the probe's residual until the next is measured. */
typedef struct hv_pair {
    uint32_t node;
    bool same_vector; /* As the `own` record given. */
    bool lost;        /* The node's record is a stand-in, which is no use as a neighbour. */
    float length;     /* Squared. */
    float norm;
    float sums[2];
    hv_table_scale table_scale;
} hv_pair;

typedef struct hv_link {
    uint32_t from;
    unsigned lane; /* HV_LINKS if the offer was declined. */
    float length, base, slope, norm;
    uint8_t occlusion[HV_LINKS];
    uint32_t seen_lanes; /* The record as it was when this was planned. */
    uint32_t seen_links[HV_LINKS];
} hv_link;

/* Surveys from the probe, which has its tables, those of a node's links that are at most so
 * occluded. HOPVEC_NOT_FOUND if the node has gone. */
hopvec_status hv_survey_links(hv_workspace *work, uint32_t node, uint8_t occlusion,
                              hv_record *header, hv_survey *survey);

/* The probe has been rotated. HOPVEC_NOT_FOUND if the node has gone. `ahead` may be NULL. */
hopvec_status hv_pair_measure(hv_workspace *work, uint32_t node, const hv_record *own,
                              const void *ahead, hv_pair *pair);

/* Offers the pair's node to `own`, a private copy of the probe's record. `own_node` is HV_NONE for
 * a new one. `*taken` tells whether it was. */
hopvec_status hv_link_outward(hv_workspace *work, const hv_pair *pair, uint32_t own_node,
                              hv_record *own, bool *taken);

/* Plans the offer of the probe to the pair's node. `signs` receives the sketch. HOPVEC_NOT_FOUND
 * if the node has gone. */
hopvec_status hv_link_plan_inward(hv_workspace *work, const hv_pair *pair, bool force,
                                  hv_link *link, uint8_t *signs);

/* Writer: makes a planned link to `to`, planning again if the record has changed. */
hopvec_status hv_link_apply(hv_workspace *work, const hv_link *link, const uint8_t *signs,
                            uint32_t to);

/* Writer: offers the probe, which is the node `to`, to the pair's node. */
hopvec_status hv_link_inward(hv_workspace *work, const hv_pair *pair, uint32_t to, bool force);

/* Writer: offers `to` to `from`. With `force`, the link exists afterwards. Changes the probe. */
hopvec_status hv_link_offer(hv_workspace *work, uint32_t from, uint32_t to, bool force);

#endif
