/* The node table: what each node number stands for, and which node holds each id. Only the files
 * named table*.c write to it: this one in memory, and table_pages.c and table_load.c at rest.
 *
 * Any thread reads the atomic fields of an entry without a lock, and takes `lock` for the id map
 * and the chains of aliases. A node's id and state belong to its record for as long as that is
 * pinned, since reusing the number takes the latch.
 *
 * Invariants:
 * N1  Only the holder of the index's writer lock changes the table.
 * N2  States change only as entry.h draws them, and the counts follow the states.
 * N3  Ids change only between hv_nodes_begin_id_change() and hv_nodes_end_id_change(), so whoever
 *     takes the lock sees each id once, with its old vector or with its new one. */
#ifndef HOPVEC_GRAPH_NODES_TABLE_H
#define HOPVEC_GRAPH_NODES_TABLE_H

#include "base/array.h"
#include "graph/nodes/id_map.h"
#include "graph/nodes/move_log.h"
#include "os/mutex.h"

/* What the table knows of one of the pages in which it rests. */
typedef struct hv_page {
    uint64_t checksum; /* As last read or written. */
    bool dirty;        /* Its entries have changed since. */
    bool suspect;      /* Written since the last load, so a rollback is likely to undo it. */
} hv_page;

typedef HV_ARRAY(uint64_t) hv_ids;

typedef struct hv_nodes {
    hv_chunks entries;
    _Atomic uint32_t limit; /* Every node number is below it. */
    uint32_t first_free;
    hv_memory *memory;
    const hv_mutex *writer;

    HV_ARRAY(hv_page) pages;
    size_t per_page;
    atomic_bool changed; /* The store lacks something: an entry, a record or the metadata. */

    pthread_mutex_t lock;
    hv_id_map ids;
    _Atomic uint64_t version; /* Odd while ids change. */
    hv_move_log moves;

    _Alignas(HV_ALIGNMENT) _Atomic uint32_t live_records;
    _Atomic uint32_t dead_records; /* The doomed included. */
    uint32_t owners;
} hv_nodes;

/* ---- Its life ---- */

/* `nodes` is zeroed, and must be destroyed also after a failure. It starts empty and changed. */
hopvec_status hv_nodes_init(hv_nodes *nodes, hv_memory *memory, const hv_mutex *writer,
                            size_t entries_per_page);
void hv_nodes_destroy(hv_nodes *nodes);

/* Nobody else may be using the table. The first empties it, and the second frees what the free
 * numbers at its end take. */
void hv_nodes_clear(hv_nodes *nodes);
void hv_nodes_trim(hv_nodes *nodes);

/* In a forked child: frees the lock, which a reader of the parent's may have held. */
void hv_nodes_after_fork(hv_nodes *nodes);

/* ---- Reading, on any thread ---- */

/* Every number below it has an entry and a slot. */
static inline uint32_t hv_node_limit(const hv_nodes *nodes)
{
    return atomic_load_explicit(&nodes->limit, memory_order_acquire);
}

/* The same with no barrier: for the writer, and for others as a size but not as a bound on nodes.
 */
static inline uint32_t hv_node_limit_relaxed(const hv_nodes *nodes)
{
    return atomic_load_explicit(&nodes->limit, memory_order_relaxed);
}

/* These three order nothing. The first dips for a moment during a replace. */
static inline uint64_t hv_id_count(const hv_nodes *nodes)
{
    return atomic_load_explicit(&nodes->ids.count, memory_order_relaxed);
}

static inline uint32_t hv_live_records(const hv_nodes *nodes)
{
    return atomic_load_explicit(&nodes->live_records, memory_order_relaxed);
}

static inline uint32_t hv_dead_records(const hv_nodes *nodes)
{
    return atomic_load_explicit(&nodes->dead_records, memory_order_relaxed);
}

/* A seqlock around all changes of ids. The second is false only if no read between the two, even a
 * relaxed one, saw any part of a change that the first did not wait for: the writer makes the
 * version odd and then fences, so a read of its work brings that version through the fence here. */
static inline uint64_t hv_ids_version(const hv_nodes *nodes)
{
    return atomic_load_explicit(&nodes->version, memory_order_acquire);
}

static inline bool hv_ids_changed_since(const hv_nodes *nodes, uint64_t version)
{
    atomic_thread_fence(memory_order_acquire);
    return version % 2 || version != atomic_load_explicit(&nodes->version, memory_order_relaxed);
}

static inline const hv_node *hv_node_at(const hv_nodes *nodes, uint32_t node)
{
    return hv_entry_at(&nodes->entries, node);
}

static inline hv_node_state hv_state(const hv_nodes *nodes, uint32_t node)
{
    return atomic_load_explicit(&hv_node_at(nodes, node)->state, memory_order_acquire);
}

/* With no barrier: for the writer, and for a reader that goes on to read nothing else of the entry,
 * or only what a pin orders. The id of a node that has just become live needs hv_state(). */
static inline hv_node_state hv_state_relaxed(const hv_nodes *nodes, uint32_t node)
{
    return atomic_load_explicit(&hv_node_at(nodes, node)->state, memory_order_relaxed);
}

static inline unsigned hv_level(const hv_nodes *nodes, uint32_t node)
{
    return atomic_load_explicit(&hv_node_at(nodes, node)->level, memory_order_relaxed);
}

static inline uint64_t hv_id(const hv_nodes *nodes, uint32_t node)
{
    return atomic_load_explicit(&hv_node_at(nodes, node)->id, memory_order_relaxed);
}

static inline bool hv_is_live(const hv_nodes *nodes, uint32_t node)
{
    return hv_state(nodes, node) == HV_LIVE;
}

static inline bool hv_has_record(const hv_nodes *nodes, uint32_t node)
{
    return hv_state_has_record(hv_state(nodes, node));
}

static inline bool hv_is_owner(const hv_nodes *nodes, uint32_t node)
{
    return hv_is_live(nodes, node) && hv_level(nodes, node) == 0;
}

/* The node whose record has the vector of `node`'s id, or HV_NONE if it holds no id. */
static inline uint32_t hv_owner(const hv_nodes *nodes, uint32_t node)
{
    hv_node_state state = hv_state(nodes, node);
    if (state == HV_LIVE && hv_level(nodes, node) == 0)
        return node;
    if (state != HV_ALIAS)
        return HV_NONE;
    return atomic_load_explicit(&hv_node_at(nodes, node)->owner, memory_order_acquire);
}

static inline bool hv_has_aliases(const hv_nodes *nodes, uint32_t owner)
{
    return atomic_load_explicit(&hv_node_at(nodes, owner)->next_alias, memory_order_relaxed) !=
           HV_NONE;
}

/* Whether the id of an owner or an alias is the only one that its vector has. */
static inline bool hv_is_sole_id(const hv_nodes *nodes, uint32_t node)
{
    return hv_is_live(nodes, node) && !hv_has_aliases(nodes, node);
}

/* The positions of a record whose links lead to live nodes. It orders nothing. */
uint32_t hv_live_links(const hv_nodes *nodes, const hv_record *record);

/* These take the lock. Without it `ids.count` dips for a moment during a replace. */
uint64_t hv_nodes_count_ids(hv_nodes *nodes);
uint32_t hv_nodes_find_owner(hv_nodes *nodes, uint64_t id); /* HV_NONE if it is absent. */

/* Takes the lock: sets `ids` to at most `most` ids of the vector that had `id` at `owner`. If that
 * has changed meanwhile, it gives just `id`. */
hopvec_status hv_nodes_ids_of(hv_nodes *nodes, uint32_t owner, uint64_t id, size_t most,
                              hv_memory *memory, hv_ids *ids);

/* ---- Changing nodes; for the writer. Only the first two can fail. ---- */

/* Provide entries for this many nodes, and room for this many ids. */
hopvec_status hv_nodes_reserve(hv_nodes *nodes, size_t count);
hopvec_status hv_nodes_reserve_ids(hv_nodes *nodes, size_t count);

/* The owner or alias that holds `id`, or HV_NONE. */
uint32_t hv_nodes_find(const hv_nodes *nodes, uint64_t id);

/* Takes a free number, or the next reserved one; and gives back one that is unused or doomed. */
uint32_t hv_nodes_take(hv_nodes *nodes);
void hv_nodes_give_back(hv_nodes *nodes, uint32_t node);

/* Makes a number that was taken a dead node. Its record is latched. */
void hv_nodes_create(hv_nodes *nodes, uint32_t node, unsigned level);

void hv_nodes_mark_live(hv_nodes *nodes, const uint32_t *some, size_t count);
void hv_nodes_mark_dead(hv_nodes *nodes, const uint32_t *some, size_t count);
void hv_nodes_doom_the_dead(hv_nodes *nodes);

/* `parent` links to `node`, or is HV_NONE. */
void hv_nodes_set_parent(hv_nodes *nodes, uint32_t node, uint32_t parent);

/* The flush with this stamp will store the node's record. */
void hv_nodes_set_stamp(hv_nodes *nodes, uint32_t node, uint32_t stamp);

/* Changes to entries do the first themselves; it is for those to the metadata alone. */
void hv_nodes_mark_changed(hv_nodes *nodes);
void hv_nodes_mark_stored(hv_nodes *nodes);

/* ---- Changing ids; for the writer. Nothing here can fail. ---- */

/* If `id` is about to get another vector, the change begins with the second. */
void hv_nodes_begin_id_change(hv_nodes *nodes);
void hv_nodes_log_move(hv_nodes *nodes, uint64_t id);
void hv_nodes_end_id_change(hv_nodes *nodes);

/* A new owner gets its id before it is live, and enters the map once the old holder has left. */
void hv_nodes_set_id(hv_nodes *nodes, uint32_t node, uint64_t id);
void hv_nodes_map_id(hv_nodes *nodes, uint32_t node);

void hv_nodes_add_alias(hv_nodes *nodes, uint32_t owner, uint64_t id);

/* Takes the id of `node` out of the map. If other ids share the vector, that frees an alias. */
void hv_nodes_remove_id(hv_nodes *nodes, uint32_t node);

/* ---- For table_load.c ---- */

/* Derives the free list and the counts from the states. */
void hv_nodes_recount(hv_nodes *nodes);

#endif
