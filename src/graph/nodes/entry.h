/* An entry of the node table: what one node number stands for. */
#ifndef HOPVEC_GRAPH_NODES_ENTRY_H
#define HOPVEC_GRAPH_NODES_ENTRY_H

#include "base/chunks.h"
#include "graph/record/record.h"

/*            +-> ALIAS -> FREE
 *     FREE --+
 *            +-> DEAD <-> LIVE         A new node starts dead, and is live once it is linked.
 *                 +-> DOOMED -> FREE
 *
 * The values are part of the file format. */
typedef enum hv_node_state {
    HV_FREE = 0,
    HV_ALIAS = 1,  /* A further id for a live node's vector. It has no record. */
    HV_LIVE = 2,   /* This and the states below have records. */
    HV_DEAD = 3,   /* Removed, or not yet fully added. Searches pass through it. */
    HV_DOOMED = 4, /* Dead, and freed when the running sweep ends. */
} hv_node_state;

static inline bool hv_state_has_record(unsigned state)
{
    return state >= HV_LIVE;
}

enum {
    HV_ENTRY_STORED = 1,  /* The store may have a record under this number. */
    HV_ENTRY_TAKEN = 2,   /* It is free, but about to be used. */
    HV_ENTRY_DETACHED = 4 /* Within a load; see table_load.c. */
};

/* A live node of level 0 is the *owner* of its vector. It and each of its aliases hold an id. */
typedef struct hv_node {
    _Atomic uint64_t id;
    union {
        _Atomic uint32_t parent; /* Owner: the node whose link to it is protected. */
        _Atomic uint32_t owner;  /* Alias. */
    };
    _Atomic uint32_t next_alias; /* Owner or alias. */
    union {
        uint32_t stamp;          /* With a record: of the flush that wrote it, or will. */
        uint32_t previous_alias; /* Alias: or its owner, if it is the first. */
    };
    _Atomic uint8_t state;
    _Atomic uint8_t level;
    uint8_t children; /* Owner: how many name it as their parent. */
    uint8_t flags;    /* The writer's. */
} hv_node;

#define HV_ENTRIES_PER_CHUNK 256

typedef struct hv_entry_chunk {
    hv_node entries[HV_ENTRIES_PER_CHUNK];
    _Atomic uint32_t next_in_bucket[HV_ENTRIES_PER_CHUNK]; /* These two are id_map.c's. */
    _Atomic uint32_t buckets[HV_ENTRIES_PER_CHUNK];
} hv_entry_chunk;

/* For the table's own files. Others have hv_node_at(), which is read-only. */
static inline hv_node *hv_entry_at(const hv_chunks *entries, uint32_t node)
{
    hv_entry_chunk *chunk = hv_chunk_at(entries, node / HV_ENTRIES_PER_CHUNK);
    return &chunk->entries[node % HV_ENTRIES_PER_CHUNK];
}

#endif
