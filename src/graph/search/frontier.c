/* Merging sightings, and finding the best of a group. */
#include "graph/search/frontier.h"

#include "base/error.h"

#include <float.h>
#include <string.h>

#define SIGHTING_BYTES (2 * sizeof(float) + 2 * sizeof(uint32_t))

/* No two nodes have one hash. Its upper bits are a place in `latest`, and the rest are stored
 * there, above the sighting's number. */
static inline uint32_t hash_of(uint32_t node)
{
    return node * 0x9e3779b1u;
}

/* Makes room for 2^order sightings, with as many places in `latest`, all empty. The size follows
 * from the walk alone, so a walk can be repeated. */
static hopvec_status resize(hv_frontier *frontier, hv_memory *memory, unsigned order)
{
    size_t size = (size_t)1 << order, count = frontier->count;
    if (size > frontier->capacity) {
        float *keys = hv_allocate(memory, size, SIGHTING_BYTES), *errors = keys;
        if (!keys)
            return HOPVEC_NO_MEMORY;
        errors += size;
        uint32_t *nodes = (uint32_t *)(errors + size);
        if (count) {
            memcpy(keys, frontier->keys, count * sizeof *keys);
            memcpy(errors, frontier->errors, count * sizeof *errors);
            memcpy(nodes, frontier->nodes, count * sizeof *nodes);
        }
        hv_release(memory, frontier->keys);
        frontier->keys = keys;
        frontier->errors = errors;
        frontier->nodes = nodes;
        frontier->latest = nodes + size;
        frontier->capacity = size;
    }
    frontier->order = order;
    memset(frontier->latest, 0, size * sizeof *frontier->latest);
    return HV_RESERVE(memory, &frontier->heap, size / HV_LINKS - frontier->heap.count);
}

hopvec_status hv_frontier_reset(hv_frontier *frontier, const hv_kernels *kernels, hv_memory *memory,
                                size_t hops)
{
    unsigned order = HV_LEAST_FRONTIER_ORDER;
    while (order < HV_MAX_FIRST_FRONTIER_ORDER && ((size_t)1 << order) < hops * HV_LINKS)
        order++;
    frontier->count = frontier->heap.count = 0;
    HV_TRY(resize(frontier, memory, order));
    frontier->kernels = kernels;
    frontier->count = HV_LINKS;
    return HOPVEC_OK;
}

hopvec_status hv_frontier_grow(hv_frontier *frontier, hv_memory *memory)
{
    unsigned order = frontier->order + 1;
    if (order == 32)
        return HV_FAIL(HOPVEC_NO_MEMORY, "a walk cannot keep more than 2^31 sightings");
    HV_TRY(resize(frontier, memory, order));
    for (uint32_t at = HV_LINKS; at < frontier->count; at++) {
        uint32_t hash = hash_of(frontier->nodes[at]);
        if (frontier->errors[at] > 0)
            frontier->latest[hash >> (32 - order)] = hash << order | at;
    }
    return HOPVEC_OK;
}

void hv_frontier_free(hv_frontier *frontier, hv_memory *memory)
{
    hv_release(memory, frontier->keys);
    hv_release(memory, frontier->heap.items);
}

/* The heap's entry for the group that begins at `first`; false if none of it is left. */
static inline bool best_of_group(const hv_frontier *frontier, size_t first, uint64_t *entry)
{
    size_t best = first + frontier->kernels->least(frontier->keys + first);
    *entry = hv_key(frontier->keys[best], (uint32_t)best);
    return frontier->keys[best] < INFINITY;
}

static inline void end_group(hv_frontier *frontier)
{
    uint64_t entry;
    if (best_of_group(frontier, frontier->count, &entry))
        hv_heap_push(&frontier->heap, entry);
    frontier->count += HV_LINKS;
}

/* Makes the new group the latest sightings of its nodes. Returns the positions of those that had
 * one, and gives its number. */
static inline uint32_t exchange_latest(hv_frontier *frontier, uint32_t *restrict earlier)
{
    const uint32_t *nodes = frontier->nodes + frontier->count;
    uint32_t *restrict latest = frontier->latest;
    uint32_t first = (uint32_t)frontier->count, seen = 0;
    uint64_t size = (uint64_t)1 << frontier->order;
    for (uint32_t position = HV_LINKS; position--;) {
        uint64_t hash = (uint64_t)hash_of(nodes[position]) * size;
        uint32_t *place = &latest[hash >> 32];
        earlier[position] = *place ^ (uint32_t)hash;
        *place = (uint32_t)hash | (first + position);
        seen += seen + (earlier[position] - 1 < first - 1);
    }
    return seen;
}

void hv_frontier_sight(hv_frontier *frontier, const hv_record *record,
                       const hv_estimates *estimates, float doubt)
{
    float *keys = frontier->keys + frontier->count, *errors = frontier->errors + frontier->count;
    uint32_t *nodes = frontier->nodes + frontier->count, earlier[HV_LINKS];
    memcpy(nodes, record->links, sizeof record->links);
    HV_EACH_POSITION (position, ~record->occupied)
        nodes[position] = HV_NONE;
    uint32_t seen = exchange_latest(frontier, earlier) & record->occupied;
    for (size_t position = 0; position < HV_LINKS; position++) {
        keys[position] = 0;
        errors[position] = INFINITY;
    }
    HV_EACH_POSITION (position, seen) {
        float *key = &frontier->keys[earlier[position]];
        errors[position] = frontier->errors[earlier[position]];
        keys[position] = *key + doubt * errors[position];
        *key = INFINITY;
    }
    frontier->kernels->merge(estimates->distances, estimates->errors, doubt, keys, errors);
    HV_EACH_POSITION (position, ~record->occupied) {
        keys[position] = INFINITY;
        errors[position] = 0;
    }
    end_group(frontier);
}

void hv_frontier_glance(hv_frontier *frontier, const hv_record *record,
                        const hv_estimates *estimates)
{
    float *restrict keys = frontier->keys + frontier->count;
    memcpy(frontier->nodes + frontier->count, record->links, sizeof record->links);
    memcpy(frontier->errors + frontier->count, estimates->errors, sizeof estimates->errors);
    for (size_t position = 0; position < HV_LINKS; position++) {
        float distance = estimates->distances[position];
        keys[position] = distance < INFINITY ? distance : INFINITY;
    }
    HV_EACH_POSITION (position, ~record->occupied) {
        keys[position] = INFINITY;
        frontier->errors[frontier->count + position] = 0;
    }
    end_group(frontier);
}

void hv_frontier_push(hv_frontier *frontier, const float *distances, const uint32_t *nodes,
                      size_t count)
{
    size_t first = frontier->count;
    for (size_t nth = 0; nth < HV_LINKS; nth++) {
        frontier->keys[first + nth] = INFINITY;
        frontier->errors[first + nth] = 0;
        frontier->nodes[first + nth] = HV_NONE;
    }
    for (size_t nth = 0; nth < count; nth++) {
        frontier->keys[first + nth] = distances[nth] < FLT_MAX ? distances[nth] : FLT_MAX;
        frontier->nodes[first + nth] = nodes[nth];
    }
    end_group(frontier);
}

void hv_frontier_pop(hv_frontier *frontier)
{
    uint32_t top = hv_key_value(frontier->heap.items[0]);
    uint64_t entry;
    frontier->keys[top] = INFINITY;
    if (best_of_group(frontier, top - top % HV_LINKS, &entry))
        hv_heap_replace_top(&frontier->heap, entry);
    else
        hv_heap_pop(&frontier->heap);
}

/* ---- Looking ahead --------------------------------------------------------------------------- */

typedef struct selection {
    const hv_frontier *frontier;
    const hv_visited *except;
    size_t most;
    float bound; /* The last leader's key, once there are enough. */
    hv_leaders *leaders;
} selection;

static void offer(selection *best, float key, uint32_t node)
{
    hv_leaders *leaders = best->leaders;
    size_t at = leaders->count < best->most ? leaders->count++ : best->most - 1;
    for (; at && leaders->keys[at - 1] > key; at--) {
        leaders->keys[at] = leaders->keys[at - 1];
        leaders->nodes[at] = leaders->nodes[at - 1];
    }
    leaders->keys[at] = key;
    leaders->nodes[at] = node;
    if (leaders->count == best->most)
        best->bound = leaders->keys[best->most - 1];
}

/* No key in a group, or in those below it in the heap, is less than the heap has for it. */
static void select_from(selection *best, size_t place)
{
    const hv_frontier *frontier = best->frontier;
    if (place >= frontier->heap.count ||
        !(hv_key_distance(frontier->heap.items[place]) < best->bound))
        return;
    size_t first = hv_key_value(frontier->heap.items[place]) / HV_LINKS * (size_t)HV_LINKS;
    for (size_t at = first; at < first + HV_LINKS; at++)
        if (frontier->keys[at] < best->bound &&
            !(best->except && hv_visited_has(best->except, frontier->nodes[at])))
            offer(best, frontier->keys[at], frontier->nodes[at]);
    select_from(best, 2 * place + 1);
    select_from(best, 2 * place + 2);
}

void hv_frontier_leaders(const hv_frontier *frontier, float bound, const hv_visited *except,
                         size_t most, hv_leaders *leaders)
{
    leaders->count = 0;
    select_from(&(selection){frontier, except, most, bound, leaders}, 0);
}
