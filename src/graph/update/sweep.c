/* Repairing one record's links, doing so where the dead lie thick, and pacing the pass over all. */
#include "graph/update/sweep.h"

#include "graph/update/link.h"

#define NO_HEIR UINT64_MAX

/* A write dooms or frees this many nodes, which takes less time than its share of repairs. Each
 * write that frees makes the plans of other threads stale, so there should be few of them. */
#define NODES_PER_STEP 256

hopvec_status hv_sweeper_init(hv_sweeper *sweeper, hv_pair *pair, hv_nearest *nearest)
{
    hv_operation *op = pair->op;
    sweeper->pair = pair;
    sweeper->nearest = nearest;
    if (!(sweeper->copy = hv_allocate(op->memory, 1, op->graph->layout.bytes)))
        return HOPVEC_NO_MEMORY;
    return hv_point_init_like(&sweeper->center, &pair->query->point, op->memory);
}

void hv_sweeper_free(hv_sweeper *sweeper)
{
    hv_memory *memory = sweeper->pair->op->memory;
    hv_release(memory, sweeper->copy);
    hv_release(memory, sweeper->replacements.items);
    hv_set_free(&sweeper->offered, memory);
    hv_ranking_free(&sweeper->found, memory);
    hv_point_free(&sweeper->center, memory);
}

/* ---- Repairing a record ---------------------------------------------------------------------- */

/* Adds the neighbours of `dead`, a neighbour of `node`, to the replacements. Its *heir* is the
 * nearest of those that it occluded, which are nearer to it than to `node` (heuristic 4). */
static hopvec_status look_beyond(hv_sweeper *sweeper, uint32_t node, uint32_t dead, uint64_t *heir)
{
    hv_operation *op = sweeper->pair->op;
    hv_record header;
    hv_neighborhood around;
    bool present;
    HV_TRY(HV_RESERVE(op->memory, &sweeper->replacements, HV_LINKS));
    HV_TRY(hv_neighborhood_of_node(op, sweeper->pair->query, &sweeper->center, dead, UINT8_MAX,
                                   &header, &around, &present));
    if (!present)
        return hv_fail_no_record(dead);
    HV_EACH_POSITION (position, around.live) {
        uint32_t other = header.links[position];
        uint64_t key = hv_key(around.from_candidate[position], other);
        hv_heap_push(&sweeper->replacements, key);
        if (key < *heir && around.from_center[position] < around.from_candidate[position] &&
            other != node && !hv_links_to(sweeper->copy, other))
            *heir = key;
    }
    return HOPVEC_OK;
}

/* Offers the copy links to the nearest `count` new nodes of a heap. Those that it takes are offered
 * a link back, as they may have been reached only through the dead. */
static hopvec_status offer_nearest(hv_sweeper *sweeper, uint32_t node, hv_keys *heap, size_t count)
{
    hv_pair *pair = sweeper->pair;
    const hv_nodes *nodes = &pair->op->graph->nodes;
    hv_set_clear(&sweeper->offered);
    HV_TRY(hv_set_reserve(&sweeper->offered, pair->op->memory, count));
    while (heap->count && sweeper->offered.count < count) {
        uint32_t other = hv_key_value(hv_heap_pop(heap));
        if (other == node || hv_links_to(sweeper->copy, other) || !hv_is_live(nodes, other) ||
            hv_level(nodes, other) != hv_level(nodes, node) ||
            !hv_set_add(&sweeper->offered, other))
            continue;
        bool taken = false;
        HV_TRY(hv_pair_measure(pair, other, NULL, NULL));
        if (hv_pair_is_usable(pair))
            HV_TRY(hv_offer_outward(pair, node, sweeper->copy, &taken));
        if (taken)
            HV_TRY(hv_offer_inward(pair, node));
    }
    return HOPVEC_OK;
}

static hopvec_status link_afresh(hv_sweeper *sweeper, uint32_t node)
{
    hv_operation *op = sweeper->pair->op;
    size_t ef = op->graph->ef_construction;
    hv_target target = {.level = hv_level(&op->graph->nodes, node), .count = ef, .ef = ef};
    hv_ranking *found = &sweeper->found;
    hv_keys *nearest = &sweeper->replacements;
    HV_TRY(hv_find_nearest(sweeper->nearest, target, found));
    nearest->count = 0;
    HV_TRY(HV_RESERVE(op->memory, nearest, found->order.count));
    for (size_t nth = 0; nth < found->order.count; nth++) /* A sorted array is a heap. */
        HV_APPEND(nearest, hv_key(hv_ranked(found, nth)->distance, hv_ranked(found, nth)->node));
    return offer_nearest(sweeper, node, nearest, nearest->count);
}

/* Barely occluded links pass to heirs, which keeps clusters joined. The rest, and one more, go to
 * the nearest replacements. */
static hopvec_status replace_links(hv_sweeper *sweeper, uint32_t node, const hv_record *before,
                                   uint32_t dead_links)
{
    hv_query *query = sweeper->pair->query;
    uint64_t keys[HV_LINKS];
    hv_keys heirs = {keys, 0, HV_LINKS};
    hv_point_set_record(&query->point, sweeper->copy);
    hv_query_make_tables(query);
    sweeper->replacements.count = 0;
    HV_EACH_POSITION (position, dead_links) {
        uint64_t heir = NO_HEIR;
        HV_TRY(look_beyond(sweeper, node, before->links[position], &heir));
        if (heir != NO_HEIR && before->occlusion[position] <= HV_BARELY_OCCLUDED)
            hv_heap_push(&heirs, heir);
    }
    size_t others = HV_COUNT_BITS(dead_links) + 1 - heirs.count;
    HV_TRY(offer_nearest(sweeper, node, &heirs, heirs.count));
    HV_TRY(offer_nearest(sweeper, node, &sweeper->replacements, others));
    if (HV_COUNT_BITS(sweeper->copy->occupied) < HV_FEW_LINKS)
        HV_TRY(link_afresh(sweeper, node));
    return HOPVEC_OK;
}

/* A dead node or a stand-in only loses its links to the dead. */
static hopvec_status repair(hv_sweeper *sweeper, uint32_t node)
{
    hv_operation *op = sweeper->pair->op;
    const hv_nodes *nodes = &op->graph->nodes;
    hv_record before, *copy = sweeper->copy;
    HV_TRY(hv_copy_header(op, node, &before));
    uint32_t dead_links = before.occupied & ~hv_live_links(nodes, &before);
    if (!dead_links)
        return HOPVEC_OK;
    HV_TRY(hv_copy_record(op, node, copy));
    copy->occupied &= ~dead_links;
    if (hv_is_live(nodes, node) && !before.lost)
        HV_TRY(replace_links(sweeper, node, &before, dead_links));
    HV_EACH_POSITION (position, dead_links & ~copy->occupied)
        hv_record_clear_link(&op->graph->layout, copy, position);
    HV_ASSERT(G3, hv_live_links(nodes, copy) == copy->occupied);
    return hv_overwrite_record(op, node, copy);
}

/* ---- Where the dead lie thick ---------------------------------------------------------------- */

static bool is_among_the_dead(const hv_nodes *nodes, const hv_record *header)
{
    unsigned dead = HV_COUNT_BITS(header->occupied & ~hv_live_links(nodes, header));
    return dead && dead * HV_LINKS_PER_DEAD >= (unsigned)HV_COUNT_BITS(header->occupied);
}

static hopvec_status repair_neighbors(hv_sweeper *sweeper, const hv_record *center)
{
    hv_operation *op = sweeper->pair->op;
    const hv_nodes *nodes = &op->graph->nodes;
    HV_EACH_POSITION (position, hv_live_links(nodes, center)) {
        hv_record header;
        HV_TRY(hv_copy_header(op, center->links[position], &header));
        if (is_among_the_dead(nodes, &header))
            HV_TRY(repair(sweeper, center->links[position]));
    }
    return HOPVEC_OK;
}

/* A walk expands only so many dead nodes, so the living must stay joined without them. Where a
 * vector is about to die among the dead, its neighbours do not wait for the pass. */
static hopvec_status repair_around(hv_sweeper *sweeper, uint64_t id)
{
    hv_operation *op = sweeper->pair->op;
    const hv_nodes *nodes = &op->graph->nodes;
    uint32_t node = hv_nodes_find(nodes, id);
    if (node == HV_NONE || !hv_is_sole_id(nodes, node))
        return HOPVEC_OK;
    for (unsigned level = 0; level <= HV_MAX_LEVEL && node != HV_NONE; level++) {
        hv_record header;
        HV_TRY(hv_copy_header(op, node, &header));
        if (is_among_the_dead(nodes, &header))
            HV_TRY(repair_neighbors(sweeper, &header));
        node = header.up;
    }
    return HOPVEC_OK;
}

/* ---- The pass -------------------------------------------------------------------------------- */

/* The table and the position tell how far a sweep is, so any handle can go on with a stored one.
 * It dooms while the position is 0, repairs while a record lies at or beyond it, and then frees.
 * The doomed are repaired too, so that none links to another that is freed before it. */

static void begin_sweep(hv_graph *graph)
{
    graph->sweep.running = true;
    graph->sweep.position = 0;
}

static void free_the_doomed(hv_graph *graph, size_t most)
{
    hv_nodes *nodes = &graph->nodes;
    uint32_t node = hv_nodes_next(nodes, 0, HV_KIND_DOOMED);
    hv_graph_renew_entry(graph);
    for (; node != HV_NONE && most; most--, node = hv_nodes_next(nodes, node, HV_KIND_DOOMED)) {
        hv_nodes_give_back(nodes, node);
        hv_pool_drop(&graph->pool, node);
    }
    hv_graph_note_reuse(graph);
    graph->sweep.running = node != HV_NONE;
    graph->sweep.position = graph->sweep.running ? hv_node_limit_relaxed(nodes) : 0;
}

void hv_sweep_if_empty(hv_graph *graph)
{
    if (!hv_live_records(&graph->nodes) && hv_dead_records(&graph->nodes)) {
        hv_nodes_doom_the_dead(&graph->nodes, SIZE_MAX);
        free_the_doomed(graph, SIZE_MAX);
    }
}

/* Repairs at most `records`, and dooms or frees at most `numbers`. */
static hopvec_status advance(hv_sweeper *sweeper, size_t records, size_t numbers)
{
    hv_graph *graph = sweeper->pair->op->graph;
    hv_nodes *nodes = &graph->nodes;
    hv_nodes_mark_changed(nodes); /* The position is stored. */
    if (graph->sweep.position == 0) {
        if (!hv_nodes_doom_the_dead(nodes, numbers))
            return HOPVEC_OK;
        hv_graph_renew_entry(graph); /* A doomed one may be about to lose all its links. */
    }
    unsigned kinds = HV_KIND_LIVE | HV_KIND_DEAD | HV_KIND_DOOMED;
    for (uint32_t node; (node = hv_nodes_next(nodes, graph->sweep.position, kinds)) != HV_NONE;) {
        if (records-- == 0)
            return HOPVEC_OK;
        HV_TRY(repair(sweeper, node));
        graph->sweep.position = node + 1;
    }
    free_the_doomed(graph, numbers);
    return HOPVEC_OK;
}

hopvec_status hv_sweep_step(hv_sweeper *sweeper, uint64_t id)
{
    hv_graph *graph = sweeper->pair->op->graph;
    const hv_nodes *nodes = &graph->nodes;
    size_t live = hv_live_records(nodes), dead = hv_dead_records(nodes);
    if (!dead && !graph->sweep.running)
        return HOPVEC_OK;
    HV_TRY(repair_around(sweeper, id));
    /* How many more nodes can be made before some must be reused. */
    size_t room = hv_graph_in_memory(graph) ? hv_pool_frames_left(&graph->pool) : SIZE_MAX;
    if (!graph->sweep.running && dead > hv_min(live / HV_LIVE_PER_DEAD, room))
        begin_sweep(graph);
    if (!graph->sweep.running)
        return HOPVEC_OK;
    /* Near the budget it goes faster, to end while half of that room is left. */
    size_t left = hv_min(hv_node_limit_relaxed(nodes) - graph->sweep.position, live + dead);
    size_t records = hv_max(left / (room / 2 + 1), HV_RECORDS_PER_SWEEP_STEP);
    return advance(sweeper, records, hv_max(records, NODES_PER_STEP));
}

hopvec_status hv_sweep_all(hv_sweeper *sweeper, const hv_progress *progress)
{
    hv_graph *graph = sweeper->pair->op->graph;
    const hv_nodes *nodes = &graph->nodes;
    if (hv_dead_records(nodes))
        begin_sweep(graph);
    while (graph->sweep.running) {
        HV_TRY(hv_report_progress(progress, graph->sweep.position, hv_node_limit_relaxed(nodes)));
        HV_TRY(advance(sweeper, HV_RECORDS_PER_SWEEP_STEP, SIZE_MAX));
    }
    return HOPVEC_OK;
}
