/* Measuring the ids that moved. */
#include "graph/search/moved.h"

static hopvec_status measure_id(hv_operation *op, const hv_point *query, uint64_t id, hv_hits *hits)
{
    hv_pin pin;
    uint32_t node = HV_NONE;
    HV_TRY(HV_RESERVE(op->memory, hits, 1));
    HV_TRY(hv_pin_id(op, id, &node, &pin));
    if (!hv_pinned(&pin))
        return HOPVEC_OK;
    float distance = hv_measure_exactly(query, hv_pinned(&pin), NULL).distance;
    hv_unpin(op, &pin);
    HV_APPEND(hits, ((hv_hit){.id = id, .node = node, .distance = distance}));
    return HOPVEC_OK;
}

hopvec_status hv_measure_moved(hv_operation *op, const hv_point *query, const hv_filter *filter,
                               uint64_t mark, hv_hits *hits, bool *complete)
{
    hv_move_log *log = &op->graph->nodes.moves;
    *complete = true;
    for (uint64_t left = hv_moves_since(log, mark), id; left && *complete; left--) {
        *complete = hv_move_log_get(log, mark + left - 1, &id);
        if (*complete && hv_filter_passes(filter, id))
            HV_TRY(measure_id(op, query, id, hits));
    }
    return HOPVEC_OK;
}

hopvec_status hv_remember_more_moves(hv_graph *graph, uint64_t mark)
{
    hv_move_log *log = &graph->nodes.moves;
    return hv_move_log_reserve(log, graph->memory, HV_MOVE_LOG_GROWTH * hv_moves_since(log, mark));
}
