/* The nodes that a new one may link to. */
#ifndef HOPVEC_GRAPH_CANDIDATES_H
#define HOPVEC_GRAPH_CANDIDATES_H

#include "graph/update/link.h"

/* Leaves live nodes of the level in work->best: the `ef` nearest, in order, and then farther ones
 * that may lead out of the probe's cluster. */
hopvec_status hv_find_candidates(hv_workspace *work, unsigned level, size_t ef);

#endif
