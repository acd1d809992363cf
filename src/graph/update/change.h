/* Adding and removing vectors. All but hv_insertion_plan() are the writer's. */
#ifndef HOPVEC_GRAPH_CHANGE_H
#define HOPVEC_GRAPH_CHANGE_H

#include "graph/update/link.h"

/* ---- Adding (insert.c) ---- */

#define HV_NEAREST 8

typedef struct hv_planned_link {
    hv_link link;
    unsigned level;
} hv_planned_link;

/* All that an insert will do, worked out beside other threads' work. Starts zeroed; reusable. */
typedef struct hv_insertion {
    uint64_t id;
    const float *vector;
    const hv_record *record; /* If not NULL, it has the vector instead. */
    bool complete;           /* False if planning stopped at a damaged record. */
    unsigned level;
    uint64_t reuses, additions; /* The graph's counts when planning began. */
    uint32_t twin;              /* A node with the same vector. */
    uint32_t nearest[HV_NEAREST];
    size_t nearest_count;
    float near_distance; /* A newer node nearer than this makes the plan too old. */
    struct {
        uint8_t *items; /* One record for each level. */
        size_t count, capacity;
    } records;
    struct {
        hv_planned_link *items;
        size_t count, capacity;
    } inward;
    struct {
        uint8_t *items; /* A sketch for each inward link. */
        size_t count, capacity;
    } signs;
} hv_insertion;

/* Plans the insertion of its `id` and checked `vector`, which must stay until it is applied. */
hopvec_status hv_insertion_plan(hv_workspace *work, hv_insertion *insertion);
hopvec_status hv_insertion_apply(hv_workspace *work, hv_insertion *insertion);
void hv_insertion_free(hv_insertion *insertion, hv_memory *memory);

/* ---- Removing (remove.c) ---- */

typedef struct hv_removal {
    uint32_t holder;                  /* The node or alias that has the id, or HV_NONE. */
    uint32_t nodes[HV_MAX_LEVEL + 1]; /* Those that die with it. */
    size_t count;
} hv_removal;

/* Does all that can fail, and leaves the ids as they are. */
hopvec_status hv_removal_prepare(hv_workspace *work, uint64_t id, hv_removal *removal);

/* Between hv_nodes_begin_change() and hv_nodes_end_change(). */
void hv_removal_finish(hv_graph *graph, const hv_removal *removal);

hopvec_status hv_graph_remove(hv_workspace *work, uint64_t id, bool *removed);

/* ---- The tree of protected links (tree.c) ---- */

#define HV_MAX_CHILDREN 12 /* The other lanes stay free for the most useful links. */

/* Finds a node with room for a child: `start` or one below it, but not `except` or below that. */
hopvec_status hv_tree_find_room(hv_graph *graph, uint32_t start, uint32_t except, uint32_t *parent);

/* `parent` links to `node`, or is HV_NONE. */
void hv_tree_set_parent(hv_graph *graph, uint32_t node, uint32_t parent);

/* Gives all of a node's children other parents. It is then the root only if it is alone. */
hopvec_status hv_tree_make_leaf(hv_workspace *work, uint32_t node);

/* ---- The sweep (sweep.c) ---- */

/* One write's share of the work. */
hopvec_status hv_sweep_step(hv_workspace *work);

/* Until no dead node is left. */
hopvec_status hv_sweep_all(hv_workspace *work, const hv_progress *progress);

/* With no live node, frees the dead at once. */
void hv_sweep_if_empty(hv_graph *graph);

#endif
