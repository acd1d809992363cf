/* A walk's frontier, the paper's C: the candidates waiting to be expanded, by *key*.
 *
 * Each link to a node is a *sighting* of it: an estimate of its distance, with a known standard
 * error. The errors are nearly independent, so the frontier merges a node's sightings into their
 * weighted mean. Its key is that mean less some of the error that remains, which gives a node that
 * is little known the benefit of the doubt.
 *
 * A hop's sightings stay together as one group, and a heap holds only the best of each. So a hop
 * costs one push however many neighbours it has, and nothing is ever dropped. */
#ifndef HOPVEC_GRAPH_SEARCH_FRONTIER_H
#define HOPVEC_GRAPH_SEARCH_FRONTIER_H

#include "base/heap.h"
#include "graph/record/query.h"
#include "graph/search/visited.h"
#include "graph/tuning.h"

#include <math.h>

/* Zeroed, and reusable. The first group is unused, so that number 0 can stand for no sighting. */
typedef struct hv_frontier {
    const hv_kernels *kernels;

    float *keys;   /* Infinite once it is expanded, or merged into a later sighting. */
    float *errors; /* 0 for a distance that is known. */
    uint32_t *nodes;
    size_t count, capacity;

    /* By a hash of the node: its last sighting, unless another node has taken the place since.
     * That only loses a merge. */
    uint32_t *latest;
    unsigned order; /* There is room for 2^order sightings, and it has as many places. */

    hv_keys
        heap; /* A key and its sighting for each group. The key may since have become infinite. */
} hv_frontier;

/* `hops` is how many to expect. */
hopvec_status hv_frontier_reset(hv_frontier *frontier, const hv_kernels *kernels, hv_memory *memory,
                                size_t hops);
void hv_frontier_free(hv_frontier *frontier, hv_memory *memory);

hopvec_status hv_frontier_grow(hv_frontier *frontier, hv_memory *memory);

/* Makes room for one hop: its neighbours, the node below and the root. */
static inline hopvec_status hv_frontier_make_room(hv_frontier *frontier, hv_memory *memory)
{
    bool has_room = frontier->count + 3 * (size_t)HV_LINKS <= (size_t)1 << frontier->order;
    return has_room ? HOPVEC_OK : hv_frontier_grow(frontier, memory);
}

/* Adds sightings of a record's neighbours. `doubt` is the number of standard errors that their keys
 * lose, and must be the same for all sightings of a node. */
void hv_frontier_sight(hv_frontier *frontier, const hv_record *record,
                       const hv_estimates *estimates, float doubt);

/* The same with no merging and no doubt, which gain nothing on the way down. */
void hv_frontier_glance(hv_frontier *frontier, const hv_record *record,
                        const hv_estimates *estimates);

/* Adds up to HV_LINKS nodes whose distances are known. */
void hv_frontier_push(hv_frontier *frontier, const float *distances, const uint32_t *nodes,
                      size_t count);

/* Removes the top sighting, or the place of one that is spent. */
void hv_frontier_pop(hv_frontier *frontier);

/* Candidates in order of their keys. */
typedef struct hv_leaders {
    float keys[HV_MAX_READ_AHEAD];
    uint32_t nodes[HV_MAX_READ_AHEAD];
    size_t count;
} hv_leaders;

/* Gives the best candidates within `bound` that are not in `except`, which may be NULL: `most` of
 * them, which is 1 to HV_MAX_READ_AHEAD, or fewer. They stay in the frontier. */
void hv_frontier_leaders(const hv_frontier *frontier, float bound, const hv_visited *except,
                         size_t most, hv_leaders *leaders);

static inline bool hv_frontier_is_empty(const hv_frontier *frontier)
{
    return frontier->heap.count == 0;
}

static inline float hv_frontier_top_key(const hv_frontier *frontier)
{
    return hv_key_distance(frontier->heap.items[0]);
}

static inline uint32_t hv_frontier_top(const hv_frontier *frontier)
{
    return frontier->nodes[hv_key_value(frontier->heap.items[0])];
}

static inline float hv_frontier_top_error(const hv_frontier *frontier)
{
    return frontier->errors[hv_key_value(frontier->heap.items[0])];
}

/* Whether a later sighting has taken over from the top one, which is then to be popped. */
static inline bool hv_frontier_top_is_spent(const hv_frontier *frontier)
{
    return frontier->keys[hv_key_value(frontier->heap.items[0])] == INFINITY;
}

#endif
