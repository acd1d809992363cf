/* The passes over a narrow frontier. They use the compiler's generic vectors, which every
 * target's baseline has, because no compiler will vectorise a float minimum by itself. */
#include "graph/search/frontier.h"

#define LANES 4

typedef float floats __attribute__((vector_size(16), may_alias));
typedef int32_t masks __attribute__((vector_size(16), may_alias));

void hv_frontier_reset(hv_frontier *frontier, size_t width)
{
    frontier->width = width;
    frontier->heap.count = frontier->count = 0;
    frontier->limit = frontier->top_distance = INFINITY;
}

void hv_frontier_free(hv_frontier *frontier, hv_memory *memory)
{
    hv_release(memory, frontier->heap.items);
}

/* Keeps those below `limit`, and returns the mean of their distances. */
static float keep_below(hv_frontier *frontier, float limit)
{
    size_t kept = 0;
    for (size_t at = 0, count = frontier->count; at < count; at++) {
        float distance = frontier->distances[at];
        frontier->distances[kept] = distance;
        frontier->nodes[kept] = frontier->nodes[at];
        kept += distance < limit;
    }
    float sums[LANES] = {0};
    size_t whole = kept - kept % LANES;
    for (size_t at = 0; at < whole; at += LANES)
        for (size_t lane = 0; lane < LANES; lane++)
            sums[lane] += frontier->distances[at + lane];
    frontier->count = kept;
    return whole ? (sums[0] + sums[1] + sums[2] + sums[3]) / (float)whole : limit;
}

/* Leaves the nearest copy of nearly every node, and makes the others infinite. */
static void merge_copies(hv_frontier *frontier)
{
    uint16_t places[2 * HV_MAX_WIDTH] = {0};
    for (size_t at = 1; at < frontier->count; at++) {
        uint16_t *place = &places[frontier->nodes[at] % (2 * HV_MAX_WIDTH)];
        float *earlier = &frontier->distances[*place], *own = &frontier->distances[at];
        if (frontier->nodes[*place] == frontier->nodes[at]) {
            *own = *earlier < *own ? *earlier : *own;
            *earlier = INFINITY;
        }
        *place = (uint16_t)at;
    }
}

hopvec_status hv_frontier_make_room(hv_frontier *frontier, hv_memory *memory, float bound)
{
    if (!frontier->width)
        return HV_RESERVE(memory, &frontier->heap, HV_FRONTIER_SLACK);
    if (frontier->count < frontier->width)
        return HOPVEC_OK;
    if (frontier->width >= HV_MERGING_WIDTH)
        merge_copies(frontier);
    float mean = keep_below(frontier, nextafterf(bound, INFINITY));
    while (frontier->count > frontier->width / 4 * HV_QUARTERS_KEPT) {
        size_t before = frontier->count;
        frontier->limit = mean;
        mean = keep_below(frontier, mean);
        if (frontier->count == before) /* All equal, and the mean was rounded up. */
            frontier->count /= 2;
    }
    return HOPVEC_OK;
}

static inline floats nearer(floats one, floats other)
{
    floats result;
    for (size_t lane = 0; lane < LANES; lane++)
        result[lane] = one[lane] < other[lane] ? one[lane] : other[lane];
    return result;
}

/* Drops every copy of the top node, and returns the least distance left. */
static float drop_top(hv_frontier *frontier, size_t vectors)
{
    const floats none = {INFINITY, INFINITY, INFINITY, INFINITY};
    const masks *nodes = (const masks *)frontier->nodes;
    floats *distances = (floats *)frontier->distances;
    floats least[LANES] = {none, none, none, none};
    int32_t top = (int32_t)frontier->top;
    for (size_t at = 0; at < vectors; at += LANES) {
        for (size_t way = 0; way < LANES; way++) {
            distances[at + way] += (floats)((nodes[at + way] == top) & (masks)none);
            least[way] = nearer(distances[at + way], least[way]);
        }
    }
    floats all = nearer(nearer(least[0], least[1]), nearer(least[2], least[3]));
    all = nearer(all, (floats){all[2], all[3], all[0], all[1]});
    return all[0] < all[1] ? all[0] : all[1];
}

/* The last of the nodes at `distance`: the least of the negated places that match. */
static uint32_t find(const hv_frontier *frontier, size_t vectors, float distance)
{
    const floats *distances = (const floats *)frontier->distances;
    floats places = {0, 1, 2, 3}, last = {0};
    for (size_t at = 0; at < vectors; at++, places += LANES)
        last = nearer((floats)((distances[at] == distance) & (masks)-places), last);
    last = nearer(last, (floats){last[2], last[3], last[0], last[1]});
    return frontier->nodes[(int32_t) - (last[0] < last[1] ? last[0] : last[1])];
}

void hv_frontier_pop(hv_frontier *frontier)
{
    if (!frontier->width) {
        hv_heap_pop(&frontier->heap);
        return;
    }
    for (size_t at = 0; at < HV_FRONTIER_STRIDE; at++)
        frontier->distances[frontier->count + at] = INFINITY;
    size_t vectors = hv_round_up(frontier->count, HV_FRONTIER_STRIDE) / LANES;
    frontier->top_distance = drop_top(frontier, vectors);
    frontier->top = find(frontier, vectors, frontier->top_distance);
}
