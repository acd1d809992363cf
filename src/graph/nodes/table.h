/* The node table: what each node number stands for, and which node holds each id. Only the files
 * named table*.c write to it: this one in memory, and table_pages.c and table_load.c at rest.
 *
 * Any thread reads the atomic fields of an entry without a lock. It reads the id map and the chains
 * of aliases under a seqlock, and takes `lock` only if they changed meanwhile. A node's id and
 * state belong to its record for as long as that is pinned, since reusing the number takes the
 * latch.
 *
 * Invariants:
 * N1  Only the holder of the index's writer lock changes the table.
 * N2  States change only as entry.h draws them, and the counts follow the states.
 * N3  Ids change only between hv_nodes_begin_id_change() and hv_nodes_end_id_change(), so whoever
 *     takes the lock, or passes the seqlock, sees each id once, with its old vector or its new. */
#ifndef HOPVEC_GRAPH_NODES_TABLE_H
#define HOPVEC_GRAPH_NODES_TABLE_H

#include "base/array.h"
#include "base/marks.h"
#include "graph/nodes/id_map.h"
#include "graph/nodes/move_log.h"
#include "os/mutex.h"

/* What the table knows of one of the pages in which it rests. */
typedef struct hv_page {
    uint64_t checksum;                   /* As last read or written. */
    uint32_t more_suspect, less_suspect; /* Its neighbours in that order; equal to 0 if in none. */
} hv_page;

/* The kinds of node that the writer can find without a pass over the table, as bits of a mask. */
enum {
    HV_KIND_OWNER = 1, /* Shifted by a level, the live nodes on that level. */
    HV_KIND_LIVE = (HV_KIND_OWNER << (HV_MAX_LEVEL + 1)) - 1,
    HV_KIND_DEAD = HV_KIND_LIVE + 1,
    HV_KIND_DOOMED = HV_KIND_DEAD << 1,
    HV_KIND_FREE = HV_KIND_DEAD << 2, /* And not taken. */
    HV_KIND_DETACHED = HV_KIND_DEAD << 3
};

/* A change of state reads this many entries, and their mask takes a bit a node. */
#define HV_NODES_PER_GROUP 16

typedef HV_ARRAY(uint64_t) hv_ids;

/* Told of a clean page before any of its entries changes, perhaps under the table's lock. */
typedef void hv_page_watcher(void *context, size_t page);

typedef struct hv_nodes {
    /* Every hop reads this line, and the writer seldom writes it. */
    hv_chunks entries;
    hv_memory *memory;
    const hv_mutex *writer;
    size_t per_page;

    /* Searches read these, and each add or remove writes them. */
    _Alignas(HV_ALIGNMENT) _Atomic uint32_t limit; /* Every node number is below it. */
    _Atomic uint32_t live_records;
    _Atomic uint32_t dead_records; /* The doomed included. */
    _Atomic uint64_t version;      /* Odd while ids change. */
    hv_id_map ids;
    hv_move_log moves;

    _Alignas(HV_ALIGNMENT) pthread_mutex_t lock;
    uint32_t owners;
    uint32_t children; /* Of all of them. */
    hv_marks kinds;    /* For each group, those of its nodes. */

    HV_ARRAY(hv_page) pages;
    hv_marks dirty_pages; /* Their entries have changed since they were read or written. */
    uint64_t page_sum;    /* Of the pages' checksums. */
    /* The pages that have a checksum are listed by how likely the store is to have another version
     * of them: a rollback undoes the latest writes, and a file tells what a commit changed. */
    uint32_t most_suspect;
    atomic_bool changed; /* The store lacks something: an entry, a record or the metadata. */
    hv_page_watcher *watcher;
    void *watcher_context;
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

/* For the writer. `node` may be any number, or HV_NONE. */
static inline bool hv_is_live_on(const hv_nodes *nodes, uint32_t node, unsigned level)
{
    return node < hv_node_limit_relaxed(nodes) && hv_is_live(nodes, node) &&
           hv_level(nodes, node) == level;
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

/* These two order nothing, so only the writer may go on to the node that they give. */
static inline uint32_t hv_parent(const hv_nodes *nodes, uint32_t node)
{
    return atomic_load_explicit(&hv_node_at(nodes, node)->parent, memory_order_relaxed);
}

static inline uint32_t hv_next_alias(const hv_nodes *nodes, uint32_t node)
{
    return atomic_load_explicit(&hv_node_at(nodes, node)->next_alias, memory_order_relaxed);
}

static inline bool hv_has_aliases(const hv_nodes *nodes, uint32_t owner)
{
    return hv_next_alias(nodes, owner) != HV_NONE;
}

/* Whether the id of an owner or an alias is the only one that its vector has. */
static inline bool hv_is_sole_id(const hv_nodes *nodes, uint32_t node)
{
    return hv_is_live(nodes, node) && !hv_has_aliases(nodes, node);
}

/* The positions of a record whose links lead to live nodes. It orders nothing. */
uint32_t hv_live_links(const hv_nodes *nodes, const hv_record *record);

/* These four write nothing shared, unless they meet a change of ids: then they wait for it. */
uint64_t hv_nodes_count_ids(hv_nodes *nodes);
uint32_t hv_nodes_find_owner(hv_nodes *nodes, uint64_t id); /* HV_NONE if it is absent. */

/* For up to HV_LOOK_UPS_AT_ONCE ids. */
void hv_nodes_find_owners(hv_nodes *nodes, const uint64_t *ids, size_t count, uint32_t *owners);

/* Sets `ids` to at most `most` ids of the vector that had `id` at `owner`. If that
 * has changed meanwhile, it gives just `id`. */
hopvec_status hv_nodes_ids_of(hv_nodes *nodes, uint32_t owner, uint64_t id, size_t most,
                              hv_memory *memory, hv_ids *ids);

/* ---- Changing nodes; for the writer. Only the first can fail. ---- */

/* Provide entries for this many nodes, and room for this many ids, which comes with entries. */
hopvec_status hv_nodes_reserve(hv_nodes *nodes, size_t count);

/* The owner or alias that holds `id`, or HV_NONE. */
uint32_t hv_nodes_find(const hv_nodes *nodes, uint64_t id);

/* The first node, from `from` on, of any of these kinds; or HV_NONE. */
uint32_t hv_nodes_next(const hv_nodes *nodes, uint32_t from, unsigned kinds);

/* Takes the lowest free number, or the next reserved one; and gives back one that is unused or
 * doomed. */
uint32_t hv_nodes_take(hv_nodes *nodes);
void hv_nodes_give_back(hv_nodes *nodes, uint32_t node);

/* Makes a number that was taken a dead node. Its record is latched. */
void hv_nodes_create(hv_nodes *nodes, uint32_t node, unsigned level);

void hv_nodes_mark_live(hv_nodes *nodes, const uint32_t *some, size_t count);
void hv_nodes_mark_dead(hv_nodes *nodes, const uint32_t *some, size_t count);

/* Dooms at most `most`, and tells whether that was all of them. */
bool hv_nodes_doom_the_dead(hv_nodes *nodes, size_t most);

/* `parent` links to `node`, or is HV_NONE. */
void hv_nodes_set_parent(hv_nodes *nodes, uint32_t node, uint32_t parent);

/* The flush with this stamp will store the node's record. */
void hv_nodes_set_stamp(hv_nodes *nodes, uint32_t node, uint32_t stamp);

/* Changes to entries do the first themselves; it is for those to the metadata alone. */
void hv_nodes_mark_changed(hv_nodes *nodes);
void hv_nodes_mark_stored(hv_nodes *nodes);

static inline bool hv_nodes_are_changed(const hv_nodes *nodes)
{
    return atomic_load_explicit(&nodes->changed, memory_order_relaxed);
}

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

/* `change` is 1 or -1: for a node that has entered or will leave its state, and for a child of
 * `parent`, which may be HV_NONE. */
void hv_nodes_count(hv_nodes *nodes, uint32_t node, int change);
void hv_nodes_count_child(hv_nodes *nodes, uint32_t parent, int change);
void hv_nodes_zero_counts(hv_nodes *nodes);

/* Derives a group's mask from its entries. */
void hv_nodes_note_kinds(hv_nodes *nodes, size_t group);

#endif
