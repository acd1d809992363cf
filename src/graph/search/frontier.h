/* A walk's frontier, the paper's C: the candidates waiting to be expanded, by estimated distance. A
 * node may be in it more than once, since each link to it gives an estimate of its own.
 *
 * A wide frontier keeps them all, in a heap. A narrow one keeps only the nearer ones, unsorted: a
 * hop pushes many and pops one, and one pass without branches costs less than the mispredictions of
 * a heap or a sorted array. */
#ifndef HOPVEC_GRAPH_SEARCH_FRONTIER_H
#define HOPVEC_GRAPH_SEARCH_FRONTIER_H

#include "base/heap.h"
#include "graph/record/record.h"
#include "graph/tuning.h"

#include <math.h>

#define HV_FRONTIER_STRIDE 16 /* A pass takes this many at a time. */
#define HV_FRONTIER_SLACK 64  /* Room for one hop's pushes, and for a pass to overshoot. */

typedef struct hv_frontier {
    size_t width; /* About the most that it keeps; 0 if it is wide. */
    hv_keys heap;

    /* The rest is for a narrow one. */
    size_t count;
    float limit;        /* Nodes at or beyond it have been, or will be, dropped. */
    float top_distance; /* Infinite if it is empty. */
    uint32_t top;
    _Alignas(16) float distances[HV_MAX_WIDTH + HV_FRONTIER_SLACK]; /* Infinite once popped. */
    _Alignas(16) uint32_t nodes[HV_MAX_WIDTH + HV_FRONTIER_SLACK];
} hv_frontier;

/* The width for a walk with this ef, if it is no more than HV_MAX_WIDTH. */
static inline size_t hv_narrow_width(size_t ef)
{
    return HV_WIDTH_PER_EF * ef + HV_WIDTH_MARGIN + hv_min(ef, HV_WIDTH_MARGIN);
}

void hv_frontier_reset(hv_frontier *frontier, size_t width);
void hv_frontier_free(hv_frontier *frontier, hv_memory *memory);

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
    return frontier->width ? frontier->top : hv_key_value(frontier->heap.items[0]);
}

static inline float hv_frontier_top_distance(const hv_frontier *frontier)
{
    return frontier->width ? frontier->top_distance : hv_key_distance(frontier->heap.items[0]);
}

/* Pushes those of a record's links that are at `positions`. */
static inline void hv_frontier_push_some(hv_frontier *frontier, const float *distances,
                                         const uint32_t *nodes, uint32_t positions)
{
    if (!frontier->width) {
        HV_EACH_POSITION (position, positions)
            hv_heap_push(&frontier->heap, hv_key(distances[position], nodes[position]));
        return;
    }
    size_t count = frontier->count;
    uint32_t top = frontier->top;
    float top_distance = frontier->top_distance;
    HV_EACH_POSITION (position, positions) {
        float distance = distances[position];
        uint32_t node = nodes[position], nearer = -(uint32_t)(distance < top_distance);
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
    hv_frontier_push_some(frontier, &distance, &node, 1);
}

#endif
