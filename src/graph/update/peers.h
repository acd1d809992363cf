/* Peers: rows that are planned at the same time, against a graph that has none of them. Such rows
 * are often alike, so each also considers those before it. Until a peer is in the graph, links name
 * it by a number that no node has. */
#ifndef HOPVEC_GRAPH_UPDATE_PEERS_H
#define HOPVEC_GRAPH_UPDATE_PEERS_H

#include "graph/record/record.h"

#define HV_MAX_PEERS 1024
#define HV_FIRST_PEER (HV_NONE - HV_MAX_PEERS)

typedef struct hv_peer {
    const hv_record *record; /* Only its vector may be read: its own thread is linking it. */
    unsigned level;
    uint32_t owner;                   /* Of its vector, once it is in. */
    uint32_t nodes[HV_MAX_LEVEL + 1]; /* Then too; HV_NONE if it has become an alias. */
} hv_peer;

/* Those before one row. Zeroed, it has none. */
typedef struct hv_peers {
    const hv_peer *items;
    size_t count;
} hv_peers;

static inline bool hv_is_peer(uint32_t node)
{
    return node - HV_FIRST_PEER < HV_MAX_PEERS;
}

static inline const hv_peer *hv_peer_of(hv_peers peers, uint32_t node)
{
    return &peers.items[node - HV_FIRST_PEER];
}

/* Once the peers are in: the real number of a node or a peer, which may be HV_NONE. */
static inline uint32_t hv_real_node(hv_peers peers, uint32_t node, unsigned level)
{
    return hv_is_peer(node) ? hv_peer_of(peers, node)->nodes[level] : node;
}

#endif
