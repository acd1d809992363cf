/* A record's neighbours, measured from the record's own vector, its center, and from a candidate
 * for a new link. With sketches that reads no other record. Distances are in the link geometry. */
#ifndef HOPVEC_GRAPH_UPDATE_NEIGHBORHOOD_H
#define HOPVEC_GRAPH_UPDATE_NEIGHBORHOOD_H

#include "graph/update/pair.h"

typedef struct hv_neighborhood {
    uint32_t live; /* The positions that were measured: those that lead to live nodes. */
    float from_center[HV_LINKS];
    float from_candidate[HV_LINKS];
} hv_neighborhood;

/* The center is the pair's query, whose record is `own`, and the candidate the pair's node. */
hopvec_status hv_neighborhood_of_query(hv_pair *pair, const hv_record *own,
                                       hv_neighborhood *around);

/* The other way round. It copies the node's header, unless the node has gone: then it sets
 * pair->present to false. */
hopvec_status hv_neighborhood_of_pair_node(hv_pair *pair, hv_record *header,
                                           hv_neighborhood *around);

/* The same for any node, with no pair: the candidate is a query that has its tables. It measures
 * only the links that are at most so occluded. `center` is scratch. */
hopvec_status hv_neighborhood_of_node(hv_operation *op, hv_query *query, hv_point *center,
                                      uint32_t node, uint8_t occlusion, hv_record *header,
                                      hv_neighborhood *around, bool *present);

/* With sketches: a node's header, and all of `around` but the distances from a candidate. */
hopvec_status hv_neighborhood_as_stored(hv_operation *op, uint32_t node, hv_record *header,
                                        hv_neighborhood *around);

#endif
