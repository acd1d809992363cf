/* The nodes that a new one may link to.
 *
 * The nearest may all lie in one cluster, and do once it has more than ef. Without farther
 * candidates, only the first vectors of an index would link clusters, and replacing those would
 * leave the clusters ever harder to find. */
#ifndef HOPVEC_GRAPH_UPDATE_CANDIDATES_H
#define HOPVEC_GRAPH_UPDATE_CANDIDATES_H

#include "base/set.h"
#include "graph/search/nearest.h"
#include "graph/update/peers.h"

/* Reusable. */
typedef struct hv_candidates {
    hv_keys nodes; /* The result. A node that was never measured has an infinite distance. */

    hv_nearest *nearest;
    hv_ranking found;
    hv_set listed;
    hv_shortlist far_links; /* Of nodes, by how well a link to them suits the query. */
    hv_keys sorted_far_links;
    hv_keys peer_heap, near_peers; /* The second has those that have left the first, in order. */
    HV_ARRAY(float) rivals;
    hv_point center;
} hv_candidates;

/* `candidates` is zeroed, and must be freed also after a failure. */
hopvec_status hv_candidates_init(hv_candidates *candidates, hv_nearest *nearest);
void hv_candidates_free(hv_candidates *candidates);

/* Lists live nodes of the level: the `ef` nearest to the walk's query, in order with the peers that
 * are as near, and then farther ones that may lead out of its cluster. */
hopvec_status hv_find_candidates(hv_candidates *candidates, unsigned level, size_t ef,
                                 hv_peers peers);

#endif
