/* A pair: the query and one other node, measured for a link between them in either direction. */
#ifndef HOPVEC_GRAPH_UPDATE_PAIR_H
#define HOPVEC_GRAPH_UPDATE_PAIR_H

#include "graph/nodes/operation.h"
#include "graph/record/query.h"
#include "graph/update/peers.h"

#include <pthread.h>

typedef struct hv_pair {
    hv_operation *op;
    hv_query *query; /* A record's vector. */
    hv_peers peers;  /* Of the row that is being planned. */
    /* Set while several threads make links for the writer, each in other records. They take it in
     * turns to do what only the writer may. */
    pthread_mutex_t *writers_turn;

    uint32_t node;
    bool present;       /* False if the node has gone; the rest is then not set. */
    bool lost;          /* Its record is a stand-in, which is no use as a neighbour. */
    bool same_vector;   /* As the record given. */
    float length;       /* The squared Euclidean distance. */
    float squared_norm; /* Of the node's vector. */

    /* With sketches: the rotated difference r from the query to the node; and after
     * hv_pair_make_sketch(), its sketch s and the products <r, s> and <R query, s>. */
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

/* For a link that is taken. Only this needs the query to have been rotated. */
void hv_pair_make_sketch(hv_pair *pair);

/* As hv_pin_if_present() and hv_unpin(), for a node or one of the peers. */
static inline hopvec_status hv_pin_node_or_peer(hv_operation *op, hv_peers peers, uint32_t node,
                                                hv_pin *pin)
{
    if (!hv_is_peer(node))
        return hv_pin_if_present(op, node, HV_ACCESS_NORMAL, pin);
    *pin = (hv_pin){.frame = (const uint8_t *)hv_peer_of(peers, node)->record};
    return HOPVEC_OK;
}

static inline void hv_unpin_node_or_peer(hv_operation *op, uint32_t node, const hv_pin *pin)
{
    if (!hv_is_peer(node))
        hv_unpin(op, pin);
}

/* As hv_pool_peek(). */
static inline const void *hv_peek_node_or_peer(const hv_operation *op, hv_peers peers,
                                               uint32_t node)
{
    return hv_is_peer(node) ? hv_peer_of(peers, node)->record
                            : hv_pool_peek(&op->graph->pool, node);
}

static inline bool hv_pair_is_usable(const hv_pair *pair)
{
    return pair->present && !pair->lost;
}

#endif
