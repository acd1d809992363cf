/* Verifying every record and entry against the invariants in graph.h. */
#ifndef HOPVEC_GRAPH_NODES_CHECK_H
#define HOPVEC_GRAPH_NODES_CHECK_H

#include "graph/nodes/operation.h"

/* For the writer. Faults are findings; it fails only if it cannot go on. */
hopvec_status hv_graph_check(hv_operation *op, const hv_progress *progress, hv_findings *findings);

#endif
