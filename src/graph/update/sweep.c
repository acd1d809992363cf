/* The sweep: a pass over all records, spread over many writes, that replaces links to dead nodes.
 * When it ends, nothing links to those that were dead as it began, and their numbers are free. */
#include "base/error.h"
#include "graph/update/change.h"

/* A sweep begins when a tenth of the records are dead, and ends before a 16th more are. */
#define LIVE_PER_DEAD 10
#define RECORDS_PER_STEP 16
#define FEW_LINKS 12 /* A record left with fewer is linked afresh, by a search. */

static void begin_sweep(hv_graph *graph)
{
    for (uint32_t node = 0; node < graph->nodes.limit; node++)
        if (hv_state(&graph->nodes, node) == HV_DEAD)
            hv_node_to_change(&graph->nodes, node)->state = HV_DOOMED;
    graph->sweeping = true;
    graph->sweep_position = 0;
}

static void end_sweep(hv_graph *graph)
{
    hv_graph_renew_entry(graph);
    for (uint32_t node = graph->nodes.limit; node--;) {
        if (hv_state(&graph->nodes, node) != HV_DOOMED)
            continue;
        hv_nodes_give_back(&graph->nodes, node);
        hv_pool_drop(&graph->pool, node);
        graph->dead_records--;
    }
    graph->reuses++;
    graph->sweeping = false;
    graph->sweep_position = 0;
}

void hv_sweep_if_empty(hv_graph *graph)
{
    if (!graph->live_records && graph->dead_records) {
        begin_sweep(graph);
        end_sweep(graph);
    }
}

/* Puts the neighbours of a dead neighbour into work->ranked, as a heap by distance. Its heir is the
 * nearest of those that it stood in for, which are nearer to it than to the probe. */
static hopvec_status gather_beyond(hv_workspace *work, uint32_t node, uint32_t dead, uint64_t *heir)
{
    hv_record header;
    hv_survey survey;
    *heir = UINT64_MAX;
    HV_TRY(HV_RESERVE(work->memory, &work->ranked, HV_LINKS));
    hopvec_status status = hv_survey_links(work, dead, UINT8_MAX, &header, &survey);
    if (status == HOPVEC_NOT_FOUND)
        return HV_FAIL(HOPVEC_CORRUPT, "node %u links to node %u, which has no record", node, dead);
    HV_TRY(status);
    HV_EACH_LANE (lane, survey.lanes) {
        uint32_t other = header.links[lane];
        uint64_t key = hv_key(survey.gaps[lane], other);
        hv_heap_push(&work->ranked, key);
        if (key < *heir && survey.lengths[lane] < survey.gaps[lane] && other != node &&
            hv_record_lane_of(work->record, other) == HV_LINKS)
            *heir = key;
    }
    return HOPVEC_OK;
}

/* Offers the nearest `count` new nodes of a heap to the copy of a record. With `both_ways`, those
 * that it takes are offered a link back. */
static hopvec_status offer_nearest(hv_workspace *work, uint32_t node, hv_keys *heap, size_t count,
                                   bool both_ways)
{
    hv_nodes *nodes = &work->graph->nodes;
    hv_set_clear(&work->seen);
    HV_TRY(hv_set_reserve(&work->seen, work->memory, count));
    while (heap->count && work->seen.count < count) {
        uint32_t other = (uint32_t)hv_heap_pop(heap);
        if (other == node || hv_record_lane_of(work->record, other) < HV_LINKS ||
            hv_state(nodes, other) != HV_LIVE ||
            hv_node_at(nodes, other)->level != hv_node_at(nodes, node)->level ||
            !hv_set_add(&work->seen, other))
            continue;
        hv_pair pair;
        bool taken = false;
        HV_TRY(hv_pair_measure(work, other, NULL, NULL, &pair));
        if (!pair.lost)
            HV_TRY(hv_link_outward(work, &pair, node, work->record, &taken));
        if (taken && both_ways)
            HV_TRY(hv_link_inward(work, &pair, node, false));
    }
    return HOPVEC_OK;
}

static hopvec_status link_afresh(hv_workspace *work, uint32_t node)
{
    hv_graph *graph = work->graph;
    HV_TRY(hv_walk_nearest(work, hv_node_at(&graph->nodes, node)->level, graph->ef_construction,
                           NULL, NULL));
    for (size_t nth = 0; nth < work->best.count; nth++) {
        const hv_hit *hit = hv_nth_best(work, nth);
        work->best.items[nth] = hv_key(hit->distance, hit->node);
    }
    return offer_nearest(work, node, &work->best, work->best.count, false);
}

/* Good links pass to heirs, and back, which keeps clusters joined. The rest go to near nodes. */
static hopvec_status replace_links(hv_workspace *work, uint32_t node, const hv_record *before,
                                   uint32_t lost)
{
    hv_probe_set_record(&work->probe, work->record);
    hv_probe_make_tables(&work->probe);
    work->ranked.count = 0;
    uint64_t keys[HV_LINKS];
    hv_keys heirs = {keys, 0, HV_LINKS};
    HV_EACH_LANE (lane, lost) {
        uint64_t heir = 0;
        HV_TRY(gather_beyond(work, node, before->links[lane], &heir));
        if (heir != UINT64_MAX && before->occlusion[lane] <= HV_BARELY_OCCLUDED)
            hv_heap_push(&heirs, heir);
    }
    size_t others = (size_t)__builtin_popcount(lost) + 1 - heirs.count;
    HV_TRY(offer_nearest(work, node, &heirs, heirs.count, true));
    HV_TRY(offer_nearest(work, node, &work->ranked, others, false));
    if (__builtin_popcount(work->record->lanes) < FEW_LINKS)
        HV_TRY(link_afresh(work, node));
    return HOPVEC_OK;
}

static hopvec_status repair(hv_workspace *work, uint32_t node)
{
    hv_graph *graph = work->graph;
    hv_record before, *record = NULL;
    HV_TRY(hv_graph_copy(graph, node, &before, sizeof before));
    uint32_t lost = before.lanes & ~hv_live_lanes(graph, &before);
    if (!lost)
        return HOPVEC_OK;
    HV_TRY(hv_graph_copy(graph, node, work->record, graph->layout.bytes));
    HV_EACH_LANE (lane, lost)
        work->record->lanes &= ~(1u << lane);
    if (hv_state(&graph->nodes, node) == HV_LIVE && !before.lost)
        HV_TRY(replace_links(work, node, &before, lost));
    HV_EACH_LANE (lane, lost & ~work->record->lanes)
        hv_record_clear_lane(&graph->layout, work->record, lane);
    HV_TRY(hv_graph_begin_change(graph, node, true, &record));
    memcpy(record, work->record, graph->layout.bytes);
    hv_graph_end_change(graph, node);
    return HOPVEC_OK;
}

static hopvec_status advance(hv_workspace *work, size_t records)
{
    hv_graph *graph = work->graph;
    graph->nodes.changed = true;
    for (size_t repaired = 0; repaired < records; graph->sweep_position++) {
        if (graph->sweep_position >= graph->nodes.limit) {
            end_sweep(graph);
            break;
        }
        hv_node_state state = hv_state(&graph->nodes, graph->sweep_position);
        if (state == HV_LIVE || state == HV_DEAD) {
            HV_TRY(repair(work, graph->sweep_position));
            repaired++;
        }
    }
    return HOPVEC_OK;
}

/* How many more nodes an index in memory can make before it must reuse some. */
static size_t frames_left(hv_graph *graph)
{
    hv_pool *pool = &graph->pool;
    return pool->source.read ? SIZE_MAX : hv_pool_frames_left(pool);
}

hopvec_status hv_sweep_step(hv_workspace *work)
{
    hv_graph *graph = work->graph;
    if (!graph->dead_records && !graph->sweeping)
        return HOPVEC_OK;
    /* The second term pays for reading a table that is mostly free numbers and aliases. */
    uint32_t tolerated = graph->live_records / LIVE_PER_DEAD + graph->nodes.limit / 4096;
    size_t left = frames_left(graph);
    if (!graph->sweeping && (graph->dead_records > tolerated || graph->dead_records > left))
        begin_sweep(graph);
    if (!graph->sweeping)
        return HOPVEC_OK;
    /* Near the budget it goes faster, to end while frames are left. */
    size_t needed = (graph->nodes.limit - graph->sweep_position) / (left / 2 + 1);
    return advance(work, needed > RECORDS_PER_STEP ? needed : RECORDS_PER_STEP);
}

hopvec_status hv_sweep_all(hv_workspace *work, const hv_progress *progress)
{
    hv_graph *graph = work->graph;
    if (graph->dead_records)
        begin_sweep(graph);
    while (graph->sweeping) {
        HV_TRY(hv_report(progress, graph->sweep_position, graph->nodes.limit));
        HV_TRY(advance(work, RECORDS_PER_STEP));
    }
    return HOPVEC_OK;
}
