/* A pair: the query and one other node, measured for a link between them in either direction. */
#ifndef HOPVEC_GRAPH_UPDATE_PAIR_H
#define HOPVEC_GRAPH_UPDATE_PAIR_H

#include "graph/nodes/operation.h"
#include "graph/record/query.h"

typedef struct hv_pair {
    hv_operation *op;
    hv_query *query; /* A record's vector, which has been rotated. */

    uint32_t node;
    bool present;       /* False if the node has gone; the rest is then not set. */
    bool lost;          /* Its record is a stand-in, which is no use as a neighbour. */
    bool same_vector;   /* As the record given. */
    float length;       /* The squared Euclidean distance. */
    float squared_norm; /* Of the node's vector. */

    /* With sketches: the rotated difference r from the query to the node, its sketch s, and the
     * products <r, s> and <R query, s>. */
    hv_tables difference;
    uint8_t *sketch;
    float difference_product, query_product;

    hv_point other; /* Without sketches: the node's vector. */
} hv_pair;

/* `pair` is zeroed, and must be freed also after a failure. */
hopvec_status hv_pair_init(hv_pair *pair, hv_operation *op, hv_query *query);
void hv_pair_free(hv_pair *pair);

/* Both records may be NULL. It compares with the vector of `own`, and prefetches `next`. */
hopvec_status hv_pair_measure(hv_pair *pair, uint32_t node, const hv_record *own, const void *next);

static inline bool hv_pair_is_usable(const hv_pair *pair)
{
    return pair->present && !pair->lost;
}

#endif
