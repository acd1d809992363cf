/* The tree of protected links, which keeps every live vector reachable from the root (G2). It joins
 * the owners, on level 0. All of this is the writer's, and `scratch` is as in link.h. */
#ifndef HOPVEC_GRAPH_UPDATE_TREE_H
#define HOPVEC_GRAPH_UPDATE_TREE_H

#include "graph/update/pair.h"

/* Chooses a parent for a new owner, which must then link there: the first of `nearest` that has
 * room for a child, or else a node below it or the root. It is never `leaving`, a leaf or HV_NONE.
 * It is HV_NONE if the new owner is to be the only one. */
hopvec_status hv_tree_choose_parent(hv_operation *op, const uint32_t *nearest, size_t count,
                                    uint32_t leaving, uint32_t *parent);

/* With no parent, the node becomes the root. */
void hv_tree_attach(hv_graph *graph, uint32_t node, uint32_t parent);

/* Gives all of a node's children other parents. It is then the root only if it is alone. */
hopvec_status hv_tree_make_leaf(hv_pair *scratch, uint32_t node);
void hv_tree_detach_leaf(hv_graph *graph, uint32_t node);

#endif
