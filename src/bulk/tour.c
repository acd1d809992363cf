/* A stretch grows from one node, always by the node to which it has the most and shortest links. */
#include "bulk/tour.h"

#include "graph/update/neighborhood.h"

#include <math.h>

#define UNVISITED UINT32_MAX

typedef struct tourist {
    hv_tour *tour;
    hv_updater *updater;
    float *pulls;       /* By node: how strongly the stretch links to it. */
    hv_keys waiting;    /* A heap, by negated pull. A node comes again when its pull grows. */
    uint32_t next_seed; /* No earlier node of the level is unvisited. */
} tourist;

static unsigned rank_by_length(const hv_neighborhood *around, unsigned position)
{
    unsigned rank = 1;
    HV_EACH_POSITION (rival, around->live)
        rank += around->from_center[rival] < around->from_center[position];
    return rank;
}

static hopvec_status pull_neighbors(tourist *run, uint32_t node)
{
    hv_updater *updater = run->updater;
    hv_record header, *record = updater->sweeper.copy;
    hv_neighborhood around;
    bool present;
    HV_TRY(HV_RESERVE(updater->op->memory, &run->waiting, HV_LINKS));
    HV_TRY(hv_copy_record(updater->op, node, record));
    hv_point_set_record(&updater->query->point, record);
    hv_query_make_tables(updater->query);
    HV_TRY(hv_neighborhood_of_node(updater->op, updater->query, &updater->candidates.center, node,
                                   UINT8_MAX, &header, &around, &present));
    HV_EACH_POSITION (position, present ? around.live : 0) {
        uint32_t other = header.links[position];
        if (run->tour->stops[other] != UNVISITED)
            continue;
        unsigned rank = rank_by_length(&around, position);
        run->pulls[other] += 1 / (float)(rank * rank);
        hv_heap_push(&run->waiting, hv_key(-run->pulls[other], other));
    }
    return HOPVEC_OK;
}

/* HV_NONE at the end. */
static uint32_t next_node(tourist *run)
{
    const hv_nodes *nodes = &run->updater->op->graph->nodes;
    while (run->waiting.count) {
        uint32_t node = hv_key_value(hv_heap_pop(&run->waiting));
        if (run->tour->stops[node] == UNVISITED)
            return node;
    }
    for (; run->next_seed < hv_node_limit_relaxed(nodes); run->next_seed++)
        if (run->tour->stops[run->next_seed] == UNVISITED && hv_is_live(nodes, run->next_seed) &&
            hv_level(nodes, run->next_seed) == run->tour->level)
            return run->next_seed;
    return HV_NONE;
}

static void forget_pulls(tourist *run)
{
    while (run->waiting.count)
        run->pulls[hv_key_value(run->waiting.items[--run->waiting.count])] = 0;
}

static hopvec_status visit_all(tourist *run, size_t stretch, const hv_progress *progress)
{
    hv_operation *op = run->updater->op;
    for (uint32_t stop = 0, node; (node = next_node(run)) != HV_NONE; stop++) {
        if (stop % HV_STEPS_PER_REPORT == 0)
            HV_TRY(hv_report_progress(progress, op->done, op->total));
        if (stop % stretch == 0)
            forget_pulls(run);
        run->tour->stops[node] = stop;
        HV_TRY(pull_neighbors(run, node));
    }
    return HOPVEC_OK;
}

hopvec_status hv_tour_make(hv_tour *tour, hv_updater *updater, unsigned level, size_t stretch,
                           const hv_progress *progress)
{
    const hv_graph *graph = updater->op->graph;
    size_t limit = hv_node_limit(&graph->nodes);
    tourist run = {.tour = tour, .updater = updater};
    hopvec_status status = HOPVEC_NO_MEMORY;
    *tour = (hv_tour){level, hv_allocate(graph->memory, limit, sizeof *tour->stops)};
    run.pulls = hv_allocate_zeroed(graph->memory, limit, sizeof *run.pulls);
    if (tour->stops && run.pulls) {
        for (size_t node = 0; node < limit; node++)
            tour->stops[node] = UNVISITED;
        status = visit_all(&run, stretch, progress);
    }
    hv_release(graph->memory, run.pulls);
    hv_release(updater->op->memory, run.waiting.items);
    return status;
}

hopvec_status hv_find_stop(const hv_tour *tour, hv_updater *updater, uint32_t *stop)
{
    hv_candidates *candidates = &updater->candidates;
    hv_target target = {.level = tour->level, .count = HV_STOP_EF, .ef = HV_STOP_EF};
    hv_query_make_tables(updater->query);
    HV_TRY(hv_find_nearest(candidates->nearest, target, &candidates->found));
    *stop = candidates->found.order.count ? tour->stops[hv_ranked(&candidates->found, 0)->node] : 0;
    return HOPVEC_OK;
}
