/* The node table: what each node number stands for, and which node has each id.
 *
 * Only the index's writer changes it. Others read `id`, `state`, `level`, `parent` and `next`
 * without a lock, and take `lock` for the id map and the alias chains. A node's id and state belong
 * to its record for as long as that record is pinned: reusing the number takes the latch. */
#ifndef HOPVEC_GRAPH_NODES_H
#define HOPVEC_GRAPH_NODES_H

#include "base/chunks.h"
#include "graph/record/record.h"

#include <pthread.h>

/* The values are part of the file format. */
typedef enum hv_node_state {
    HV_FREE = 0,
    HV_ALIAS = 1,  /* A further id for a live node's vector. It has no record. */
    HV_LIVE = 2,   /* This and the states below have records. */
    HV_DEAD = 3,   /* Removed, or not yet fully added. Searches pass through it. */
    HV_DOOMED = 4, /* Dead, and freed when the running sweep ends. */
} hv_node_state;

typedef struct hv_node {
    _Atomic uint64_t id;
    _Atomic uint32_t parent; /* Live on level 0: whose link to it is protected. Alias: its owner. */
    _Atomic uint32_t next;   /* In the chain of aliases, or of free nodes. */
    union {
        uint32_t stamp;    /* With a record: of the flush that wrote it, or will. */
        uint32_t previous; /* Alias: in the chain. */
    };
    _Atomic uint8_t state;
    _Atomic uint8_t level;
    uint8_t children;
    bool stored; /* The store may have a record under this number. */
} hv_node;

/* The table rests in pages of the same size as records. */
typedef struct hv_page {
    uint64_t checksum;
    bool dirty;
    bool suspect; /* Written since the last load, so a rollback is likely to undo it. */
} hv_page;

#define HV_ENTRY_BYTES 24
#define HV_LEAST_MOVES 256

static inline size_t hv_entries_per_page(size_t page_bytes)
{
    return (page_bytes - sizeof(uint64_t)) / HV_ENTRY_BYTES;
}

typedef struct hv_nodes {
    hv_chunks entries;
    _Atomic uint32_t limit; /* Every node number is below it. */
    uint32_t first_free;
    hv_memory *memory;

    hv_page *pages;
    size_t page_capacity;
    size_t per_page;
    atomic_bool changed; /* Since the last flush. */

    pthread_mutex_t lock;
    uint32_t *buckets; /* Open addressing; node + 1, or 0. */
    size_t bucket_count;
    uint64_t salt;
    _Atomic uint64_t id_count;
    _Atomic uint64_t version; /* Odd while ids change. */

    /* A ring of the ids that last moved to another node, which a running search may have passed. */
    uint64_t *moved;
    size_t moved_capacity;
    uint64_t oldest_move;            /* That was logged in this ring. */
    _Atomic uint64_t moves;          /* Counted before the move shows, */
    _Atomic uint64_t finished_moves; /* and after. */
} hv_nodes;

hopvec_status hv_nodes_init(hv_nodes *nodes, hv_memory *memory, size_t page_bytes);
void hv_nodes_destroy(hv_nodes *nodes);

/* Empties the table and returns its memory. */
void hv_nodes_clear(hv_nodes *nodes);

/* Frees what the free numbers at its end take. Nobody else may be using the table. */
void hv_nodes_trim(hv_nodes *nodes);

static inline hv_node *hv_node_at(const hv_nodes *nodes, uint32_t node)
{
    return (hv_node *)hv_chunk_of(&nodes->entries, node) + node % HV_CHUNK;
}

static inline hv_node_state hv_state(const hv_nodes *nodes, uint32_t node)
{
    return atomic_load_explicit(&hv_node_at(nodes, node)->state, memory_order_acquire);
}

/* The node whose record holds the vector of `node`'s id, or HV_NONE if it has no id. */
static inline uint32_t hv_owner(const hv_nodes *nodes, uint32_t node)
{
    hv_node *entry = hv_node_at(nodes, node);
    hv_node_state state = hv_state(nodes, node);
    if (state == HV_LIVE && entry->level == 0)
        return node;
    return state == HV_ALIAS ? entry->parent : HV_NONE;
}

/* Whether the id of a live node or an alias is the only one that its vector has. */
static inline bool hv_is_sole_id(const hv_nodes *nodes, uint32_t node)
{
    return hv_state(nodes, node) == HV_LIVE && hv_node_at(nodes, node)->next == HV_NONE;
}

/* Writer: puts a free number at the head of the free list. */
static inline void hv_nodes_list_free(hv_nodes *nodes, uint32_t node)
{
    hv_node_at(nodes, node)->next = nodes->first_free;
    nodes->first_free = node;
}

/* Writer: an entry that is about to change. */
hv_node *hv_node_to_change(hv_nodes *nodes, uint32_t node);

/* Writer: provides entries for this many nodes, and buckets for this many ids. */
hopvec_status hv_nodes_reserve(hv_nodes *nodes, size_t count);
hopvec_status hv_nodes_reserve_ids(hv_nodes *nodes, size_t count);

/* Writer: takes a free number, or the next reserved one; and gives one back. */
uint32_t hv_nodes_take(hv_nodes *nodes);
void hv_nodes_give_back(hv_nodes *nodes, uint32_t node);

/* With the lock, or as the writer: the live node or alias that has `id`, or HV_NONE. */
uint32_t hv_nodes_find(const hv_nodes *nodes, uint64_t id);

/* Takes the lock: the node whose record holds `id`'s vector, or HV_NONE. */
uint32_t hv_nodes_find_owner(hv_nodes *nodes, uint64_t id);

/* Takes the lock: the id of the nth move, counting from 0. False if the ring has lost it. */
bool hv_nodes_moved_id(hv_nodes *nodes, uint64_t nth, uint64_t *id);

/* Any thread: makes the ring hold this many moves from now on. */
hopvec_status hv_nodes_reserve_moves(hv_nodes *nodes, size_t count);

/* Writer: the rest, which cannot fail, go between these two. */
void hv_nodes_begin_change(hv_nodes *nodes);
void hv_nodes_end_change(hv_nodes *nodes);

/* Before `id` is given another node. Harmless if it has none. */
void hv_nodes_log_move(hv_nodes *nodes, uint64_t id);

void hv_nodes_map_id(hv_nodes *nodes, uint32_t node);
void hv_nodes_unmap_id(hv_nodes *nodes, uint64_t id);
void hv_nodes_add_alias(hv_nodes *nodes, uint32_t owner, uint32_t alias, uint64_t id);

/* Takes the id of `node` out of the map. If other ids share the vector, that frees an alias. */
void hv_nodes_remove_id(hv_nodes *nodes, uint32_t node);

#endif
