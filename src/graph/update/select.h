/* Selecting neighbours: whether a record takes a new link, and which one it gives up for it.
 *
 * The paper's SELECT-NEIGHBORS-HEURISTIC (Algorithm 4) drops a link if the end of a shorter one is
 * nearer to its end than the record is: the shorter *occludes* it. We keep the degree of that,
 *
 *     occlusion = the link's length / the distance between the two ends      (both squared)
 *
 * at its greatest over the shorter links, so the paper would drop those above 1. Since estimating a
 * neighbour costs nothing, an empty position would be waste. So a record takes every link until it
 * is full, and then drops its worst, by occlusion and length, which may be the new one. */
#ifndef HOPVEC_GRAPH_UPDATE_SELECT_H
#define HOPVEC_GRAPH_UPDATE_SELECT_H

#include "graph/update/neighborhood.h"

typedef struct hv_selection {
    unsigned position;           /* HV_NO_POSITION if the record declines. */
    uint8_t occlusion[HV_LINKS]; /* Of all its links, once it has the new one. */
} hv_selection;

/* Whether the link from `from` to `to` is one of the tree's, which may not be dropped (G2). */
bool hv_is_protected(const hv_nodes *nodes, uint32_t from, uint32_t to);

/* `from` is the record's node, or HV_NONE for a new one, and `length` the new link's, in the link
 * geometry. With `force` it declines only if all its links are protected. It changes `around`. */
void hv_select_link(const hv_nodes *nodes, uint32_t from, const hv_record *header,
                    hv_neighborhood *around, float length, bool force, hv_selection *selection);

#endif
