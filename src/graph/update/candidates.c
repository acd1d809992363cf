/* The nearest nodes and peers, then the passed ones (heuristic 2), then the borrowed (heuristic 3).
 */
#include "graph/update/candidates.h"

#include "graph/record/vector.h"
#include "graph/update/neighborhood.h"

#include <math.h>

hopvec_status hv_candidates_init(hv_candidates *candidates, hv_nearest *nearest)
{
    const hv_walk *walk = nearest->walk;
    candidates->nearest = nearest;
    return hv_point_init_like(&candidates->center, &walk->query->point, walk->op->memory);
}

void hv_candidates_free(hv_candidates *candidates)
{
    hv_memory *memory = candidates->nearest->walk->op->memory;
    hv_release(memory, candidates->nodes.items);
    hv_ranking_free(&candidates->found, memory);
    hv_set_free(&candidates->listed, memory);
    hv_shortlist_free(&candidates->far_links, memory);
    hv_release(memory, candidates->sorted_far_links.items);
    hv_release(memory, candidates->peer_heap.items);
    hv_release(memory, candidates->near_peers.items);
    hv_release(memory, candidates->rivals.items);
    hv_point_free(&candidates->center, memory);
}

/* Here and below, the room has been reserved. */
static void append_hit(hv_candidates *candidates, const hv_hit *hit)
{
    hv_set_add(&candidates->listed, hit->node);
    HV_APPEND(&candidates->nodes, hv_key(hit->distance, hit->node));
}

static bool append_if_new(hv_candidates *candidates, uint32_t node)
{
    const hv_walk *walk = candidates->nearest->walk;
    const hv_nodes *nodes = &walk->op->graph->nodes;
    if (node == HV_NONE || !hv_is_live(nodes, node) || hv_level(nodes, node) != walk->goal.level ||
        !hv_set_add(&candidates->listed, node))
        return false;
    HV_APPEND(&candidates->nodes, hv_key(INFINITY, node));
    return true;
}

/* The hits that nearer ones displaced, and the nodes under those expanded one level up. */
static void append_passed(hv_candidates *candidates)
{
    const hv_walk *walk = candidates->nearest->walk;
    const hv_ranking *found = &candidates->found;
    uint64_t worst = found->order.count ? found->order.items[found->order.count - 1] : 0;
    for (size_t nth = 0; nth < found->hits.count; nth++)
        if (hv_key_of_hit(&found->hits, nth) > worst)
            append_hit(candidates, &found->hits.items[nth]);
    for (size_t nth = 0; nth < walk->passed_count; nth++)
        append_if_new(candidates, walk->passed[nth]);
}

/* Ranks the links of a near node that end beyond the walk's bound. One suits the query if its end
 * is near, and if the node would not occlude it: that is, if the query is no farther from that end
 * than the node is. */
static hopvec_status rank_far_links(hv_candidates *candidates, uint32_t node)
{
    const hv_walk *walk = candidates->nearest->walk;
    hv_record header;
    hv_neighborhood around;
    bool present;
    HV_TRY(hv_neighborhood_of_node(walk->op, walk->query, &candidates->center, node,
                                   HV_BARELY_OCCLUDED, &header, &around, &present));
    HV_EACH_POSITION (position, present ? around.live : 0) {
        float distance = around.from_candidate[position];
        float ratio = distance / around.from_center[position];
        if (distance > walk->bound)
            HV_TRY(hv_shortlist_offer(&candidates->far_links, walk->op->memory,
                                      hv_key(ratio * ratio * distance, header.links[position])));
    }
    return HOPVEC_OK;
}

static hopvec_status append_borrowed(hv_candidates *candidates)
{
    const hv_ranking *found = &candidates->found;
    hv_keys *far = &candidates->sorted_far_links;
    hv_shortlist_reset(&candidates->far_links, (size_t)HV_RANKED_PER_BORROWED * HV_MAX_BORROWED);
    for (size_t nth = 0; nth < found->order.count && nth < HV_BORROW_FROM_NEAREST; nth++)
        HV_TRY(rank_far_links(candidates, hv_ranked(found, nth)->node));
    hv_shortlist_drain(&candidates->far_links, far);
    for (size_t nth = 0, borrowed = 0; nth < far->count && borrowed < HV_MAX_BORROWED; nth++)
        borrowed += append_if_new(candidates, hv_key_value(far->items[nth]));
    return HOPVEC_OK;
}

static hopvec_status measure_peers(hv_candidates *candidates, unsigned level, hv_peers peers)
{
    const hv_walk *walk = candidates->nearest->walk;
    const hv_point *point = &walk->query->point;
    hv_keys *heap = &candidates->peer_heap;
    heap->count = candidates->near_peers.count = candidates->rivals.count = 0;
    HV_TRY(HV_RESERVE(walk->op->memory, heap, peers.count));
    HV_TRY(HV_RESERVE(walk->op->memory, &candidates->near_peers, peers.count));
    HV_TRY(HV_RESERVE(walk->op->memory, &candidates->rivals, peers.count));
    for (size_t nth = 0; nth < peers.count; nth++) {
        if (peers.items[nth].level < level)
            continue;
        const hv_record *next = nth + 1 < peers.count ? peers.items[nth + 1].record : NULL;
        hv_prefetch_part(next, 0, 1);
        hv_measure measure =
            hv_measure_quickly(point, peers.items[nth].record, hv_vector_of(point->layout, next));
        hv_heap_push(heap, hv_key(measure.distance, HV_FIRST_PEER + (uint32_t)nth));
    }
    return HOPVEC_OK;
}

/* Sorts the peers as far as the nth, if there is one. Later peers with the same vector will be
 * aliases, and would only crowd others out. */
static bool has_near_peer(hv_candidates *candidates, hv_peers peers, size_t nth)
{
    const hv_layout *layout = &candidates->nearest->walk->op->graph->layout;
    hv_keys *heap = &candidates->peer_heap, *near = &candidates->near_peers;
    while (near->count <= nth && heap->count) {
        uint64_t key = hv_heap_pop(heap), last = near->count ? near->items[near->count - 1] : ~key;
        if (key >> 32 != last >> 32 ||
            !hv_record_same_vector(layout, hv_peer_of(peers, hv_key_value(key))->record,
                                   hv_peer_of(peers, hv_key_value(last))->record))
            HV_APPEND(near, key);
    }
    return nth < near->count;
}

/* Near peers shorten the walk, as they would if they were in the graph. */
static hopvec_status walk_beside_peers(hv_candidates *candidates, unsigned level, size_t ef,
                                       hv_peers peers)
{
    HV_TRY(measure_peers(candidates, level, peers));
    for (size_t nth = 0; nth < ef / 2 && has_near_peer(candidates, peers, nth); nth++)
        HV_APPEND(&candidates->rivals, hv_key_distance(candidates->near_peers.items[nth]));
    hv_target target = {level, ef, ef, NULL, candidates->rivals.items, candidates->rivals.count};
    return hv_find_nearest(candidates->nearest, target, &candidates->found);
}

/* Hits and peers in one order, as many as a walk would have found had the peers been in. */
static void append_nearest(hv_candidates *candidates, hv_peers peers)
{
    const hv_ranking *found = &candidates->found;
    const hv_keys *near = &candidates->near_peers;
    for (size_t hits = 0, taken = 0; hits + taken < candidates->nearest->target.count;) {
        const hv_hit *hit = hits < found->order.count ? hv_ranked(found, hits) : NULL;
        if (has_near_peer(candidates, peers, taken) &&
            (!hit || hv_key_distance(near->items[taken]) < hit->distance))
            HV_APPEND(&candidates->nodes, near->items[taken++]);
        else if (hit)
            append_hit(candidates, hv_ranked(found, hits++));
        else
            break;
    }
}

hopvec_status hv_find_candidates(hv_candidates *candidates, unsigned level, size_t ef,
                                 hv_peers peers)
{
    hv_memory *memory = candidates->nearest->walk->op->memory;
    hv_ranking *found = &candidates->found;
    HV_TRY(walk_beside_peers(candidates, level, ef, peers));
    size_t most = found->hits.count + HV_MAX_PASSED + HV_MAX_BORROWED;
    candidates->nodes.count = 0;
    hv_set_clear(&candidates->listed);
    HV_TRY(hv_set_reserve(&candidates->listed, memory, most));
    HV_TRY(HV_RESERVE(memory, &candidates->nodes, most + peers.count));
    append_nearest(candidates, peers);
    append_passed(candidates);
    return append_borrowed(candidates);
}
