/* The graph: a node table, and records behind a pool.
 *
 * A vector has one node on each level that it is on. Links join nodes of one level, and `down`
 * leads to the level below. Invariants, which hv_graph_check() verifies:
 * - Every link leads to a node that has a record.
 * - The live nodes of level 0 form a tree from `root`: each has a live parent that links to it,
 *   and that link is never dropped. So every vector can be reached.
 * - No link to a dead node is ever made, so one sweep over all records frees those dead before it.
 *
 * Any number of threads read. One at a time, the writer, changes things, in steps that each leave
 * the graph valid. The step that changes the set of ids comes last and cannot fail. */
#ifndef HOPVEC_GRAPH_GRAPH_H
#define HOPVEC_GRAPH_GRAPH_H

#include "base/error.h"
#include "cache/pool.h"
#include "graph/nodes/table.h"
#include "graph/record/rotation.h"

#define HV_RECENT 256    /* The writer remembers this many of the newest nodes. */
#define HV_WORKSPACES 16 /* Kept between calls. */

typedef struct hv_workspace hv_workspace;

typedef struct hv_graph {
    hv_layout layout;
    const hv_kernels *kernels;
    hv_rotation rotation;
    hv_memory *memory;
    const char *name; /* For messages. */
    uint64_t seed;
    uint32_t ef_construction;
    bool exact_visited;
    _Atomic uint32_t entry; /* A node of the top level, perhaps dead. */
    _Atomic uint32_t root;

    hv_pool pool;
    hv_nodes nodes;

    _Alignas(HV_ALIGNMENT) _Atomic uint32_t live_records;
    _Atomic uint32_t dead_records; /* The doomed included. */
    uint32_t vectors;              /* Live nodes of level 0. */
    bool sweeping;
    uint32_t sweep_position;
    uint64_t stamp;             /* Of the next flush. */
    _Atomic uint64_t reloads;   /* Counts the times that every node number may have changed. */
    _Atomic uint64_t reuses;    /* Counts the times that some may have. */
    _Atomic uint64_t additions; /* recent[n % HV_RECENT] is the nth. */
    uint32_t recent[HV_RECENT];

    _Alignas(HV_ALIGNMENT) _Atomic(hv_workspace *) idle[HV_WORKSPACES];
    _Atomic uint64_t hits, searches, hops, bytes_read;
} hv_graph;

/* Reports the progress of a long call. NULL is allowed wherever one is taken. */
typedef struct hv_progress {
    hopvec_progress_fn report;
    void *context;
} hv_progress;

/* HOPVEC_CANCELLED if the caller says so. */
hopvec_status hv_report(const hv_progress *progress, uint64_t done, uint64_t total);

/* `graph` is zeroed but for its layout, kernels, memory, name, seed and ef_construction. */
hopvec_status hv_graph_init(hv_graph *graph, hopvec_cache *cache, const hv_source *source);
void hv_graph_destroy(hv_graph *graph);

/* Writer: provides table entries and slots for this many nodes. */
hopvec_status hv_graph_reserve(hv_graph *graph, size_t count);

/* Writer: an index in memory makes sure of the frames that this many vectors need. */
hopvec_status hv_graph_keep_room(hv_graph *graph, size_t vectors);

/* Writer: for live nodes. */
void hv_graph_mark_dead(hv_graph *graph, const uint32_t *nodes, size_t count);

/* Writer: moves the entry to a live node, if it is not on one. */
void hv_graph_renew_entry(hv_graph *graph);

/* Writer: as the pool's, for a node that must have a record. */
hopvec_status hv_graph_pin(hv_graph *graph, uint32_t node, hv_access access, hv_pin *pin);
hopvec_status hv_graph_begin_change(hv_graph *graph, uint32_t node, bool fresh, hv_record **record);
void hv_graph_end_change(hv_graph *graph, uint32_t node);

/* Writer: copies the first `bytes` of a record. */
hopvec_status hv_graph_copy(hv_graph *graph, uint32_t node, hv_record *copy, size_t bytes);

/* Pins the record that holds the vector of `id`, or returns HOPVEC_NOT_FOUND. */
hopvec_status hv_graph_pin_id(hv_graph *graph, uint64_t id, uint32_t *owner, hv_pin *pin);

/* The lanes whose links lead to live nodes. */
uint32_t hv_live_lanes(hv_graph *graph, const hv_record *record);

hopvec_status hv_graph_warm(hv_graph *graph, const hv_progress *progress);

/* Writer. Faults are findings; it fails only if it cannot go on. */
hopvec_status hv_graph_check(hv_graph *graph, const hv_progress *progress, hv_findings *findings);

static inline const hv_record *hv_pinned(const hv_pin *pin)
{
    return (const hv_record *)pin->record;
}

/* Loops over the set bits of a mask. */
#define HV_EACH_LANE(lane, mask)                                                                   \
    for (uint32_t hv_left = (mask), lane; hv_left && ((lane) = HV_LOWEST_BIT(hv_left), 1);         \
         hv_left &= hv_left - 1)

#endif
