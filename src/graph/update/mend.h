/* Mending: putting a stand-in in the place of a damaged record; see nodes/damage.h. */
#ifndef HOPVEC_GRAPH_UPDATE_MEND_H
#define HOPVEC_GRAPH_UPDATE_MEND_H

#include "graph/nodes/operation.h"

/* Writer: mends a node, unless its record can be read after all. */
hopvec_status hv_mend_node(hv_operation *op, uint32_t node);

#endif
