/* A walk's frontier: nodes waiting to be expanded, by estimated distance. A node may be in it more
 * than once, since each link to it gives an estimate of its own.
 *
 * A walk of unknown length keeps them all, in a heap. A plain search keeps only the nearer ones,
 * unsorted: a hop pushes many and pops one, and one pass without branches costs less than the
 * mispredictions of a heap or a sorted array. */
#ifndef HOPVEC_GRAPH_FRONTIER_H
#define HOPVEC_GRAPH_FRONTIER_H

#include "base/heap.h"
#include "graph/nodes/graph.h"

#include <math.h>

#define HV_MAX_WIDTH 512
#define HV_FRONTIER_STRIDE 16 /* A pass takes this many at a time. */
#define HV_FRONTIER_SLACK 64  /* Room for one hop's pushes, and for a pass to overshoot. */

typedef struct hv_frontier {
    size_t width; /* About the most that it keeps; 0 for the heap. */
    hv_keys heap;

    size_t count;
    float limit;        /* Nodes at or beyond it have been, or will be, dropped. */
    float top_distance; /* Infinite if it is empty. */
    uint32_t top;
    _Alignas(16) float distances[HV_MAX_WIDTH + HV_FRONTIER_SLACK]; /* Infinite once popped. */
    _Alignas(16) uint32_t nodes[HV_MAX_WIDTH + HV_FRONTIER_SLACK];
} hv_frontier;

void hv_frontier_reset(hv_frontier *frontier, size_t width);

/* Makes room for one hop's pushes. Nodes beyond `bound` may go. */
hopvec_status hv_frontier_make_room(hv_frontier *frontier, hv_memory *memory, float bound);

/* Removes the top node; with a width, every copy of it. */
void hv_frontier_pop(hv_frontier *frontier);

static inline bool hv_frontier_is_empty(const hv_frontier *frontier)
{
    return frontier->width ? frontier->top_distance == INFINITY : frontier->heap.count == 0;
}

static inline uint32_t hv_frontier_top(const hv_frontier *frontier)
{
    return frontier->width ? frontier->top : (uint32_t)frontier->heap.items[0];
}

static inline float hv_frontier_top_distance(const hv_frontier *frontier)
{
    return frontier->width ? frontier->top_distance : hv_key_distance(frontier->heap.items[0]);
}

/* Pushes those of a record's links that are in `lanes`. */
static inline void hv_frontier_push_lanes(hv_frontier *frontier, const float *distances,
                                          const uint32_t *nodes, uint32_t lanes)
{
    if (!frontier->width) {
        HV_EACH_LANE (lane, lanes)
            hv_heap_push(&frontier->heap, hv_key(distances[lane], nodes[lane]));
        return;
    }
    size_t count = frontier->count;
    uint32_t top = frontier->top;
    float top_distance = frontier->top_distance;
    HV_EACH_LANE (lane, lanes) {
        float distance = distances[lane];
        uint32_t node = nodes[lane], nearer = -(uint32_t)(distance < top_distance);
        top = (node & nearer) | (top & ~nearer);
        top_distance = distance < top_distance ? distance : top_distance;
        frontier->distances[count] = distance;
        frontier->nodes[count++] = node;
    }
    frontier->count = count;
    frontier->top = top;
    frontier->top_distance = top_distance;
}

static inline void hv_frontier_push(hv_frontier *frontier, float distance, uint32_t node)
{
    hv_frontier_push_lanes(frontier, &distance, &node, 1);
}

#endif
