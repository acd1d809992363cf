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
    hv_release(memory, candidates->near_peers.items);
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

static hopvec_status rank_peers(hv_candidates *candidates, hv_peers peers)
{
    const hv_walk *walk = candidates->nearest->walk;
    const hv_point *point = &walk->query->point;
    hv_keys *near = &candidates->near_peers;
    near->count = 0;
    HV_TRY(HV_RESERVE(walk->op->memory, near, peers.count));
    for (size_t nth = 0; nth < peers.count; nth++) {
        if (peers.items[nth].level < walk->goal.level)
            continue;
        const hv_record *next = nth + 1 < peers.count ? peers.items[nth + 1].record : NULL;
        hv_prefetch_part(next, 0, 1);
        float distance =
            hv_measure_quickly(point, peers.items[nth].record, hv_vector_of(point->layout, next))
                .distance;
        if (!(distance > walk->bound))
            hv_heap_push(near, hv_key(distance, HV_FIRST_PEER + (uint32_t)nth));
    }
    return HOPVEC_OK;
}

/* Later peers with the same vector will be aliases, and would only crowd others out. */
static uint64_t take_nearest_peer(hv_candidates *candidates, hv_peers peers)
{
    const hv_layout *layout = &candidates->nearest->walk->op->graph->layout;
    hv_keys *near = &candidates->near_peers;
    uint64_t key = hv_heap_pop(near);
    while (near->count && hv_key_distance(near->items[0]) == hv_key_distance(key) &&
           hv_record_same_vector(layout, hv_peer_of(peers, hv_key_value(key))->record,
                                 hv_peer_of(peers, hv_key_value(near->items[0]))->record))
        hv_heap_pop(near);
    return key;
}

/* Hits and peers in one order, as many as a walk would have found had the peers been in. */
static void append_nearest(hv_candidates *candidates, hv_peers peers, size_t ef)
{
    const hv_ranking *found = &candidates->found;
    const hv_keys *near = &candidates->near_peers;
    for (size_t nth = 0; candidates->nodes.count < hv_max(ef, found->order.count);) {
        const hv_hit *hit = nth < found->order.count ? hv_ranked(found, nth) : NULL;
        if (near->count && (!hit || hv_key_distance(near->items[0]) < hit->distance))
            HV_APPEND(&candidates->nodes, take_nearest_peer(candidates, peers));
        else if (hit)
            append_hit(candidates, hv_ranked(found, nth++));
        else
            break;
    }
}

hopvec_status hv_find_candidates(hv_candidates *candidates, unsigned level, size_t ef,
                                 hv_peers peers)
{
    hv_memory *memory = candidates->nearest->walk->op->memory;
    hv_ranking *found = &candidates->found;
    HV_TRY(hv_find_nearest(candidates->nearest, (hv_target){level, ef, ef, NULL}, found));
    HV_TRY(rank_peers(candidates, peers));
    size_t most = found->hits.count + HV_MAX_PASSED + HV_MAX_BORROWED;
    candidates->nodes.count = 0;
    hv_set_clear(&candidates->listed);
    HV_TRY(hv_set_reserve(&candidates->listed, memory, most));
    HV_TRY(HV_RESERVE(memory, &candidates->nodes, most + candidates->near_peers.count));
    append_nearest(candidates, peers, ef);
    append_passed(candidates);
    return append_borrowed(candidates);
}
