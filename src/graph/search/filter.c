/* Testing ids, and the cost of a walk against that of a scan. */
#include "graph/search/filter.h"

#include "base/hash.h"

hopvec_status hv_filter_init(hv_filter *filter, const hopvec_search_options *options,
                             hv_set *allowed, hv_memory *memory)
{
    *filter = (hv_filter){options->filter, options->filter_context, NULL, SIZE_MAX};
    if (!options->allow)
        return HOPVEC_OK;
    hv_set_clear(allowed);
    HV_TRY(hv_set_reserve(allowed, memory, options->allow_count));
    for (size_t nth = 0; nth < options->allow_count; nth++)
        hv_set_add(allowed, options->allow[nth]);
    filter->allowed = allowed;
    return HOPVEC_OK;
}

bool hv_filter_passes(const hv_filter *filter, uint64_t id)
{
    HV_ASSERT(C1, hv_pool_count_held(0) == 0); /* The callback may search another index. */
    return (!filter->allowed || hv_set_has(filter->allowed, id)) &&
           (!filter->callback || filter->callback(filter->context, id));
}

hopvec_status hv_filter_ids(const hv_filter *filter, hv_operation *op, const hv_hit *hit,
                            size_t most, hv_ids *ids)
{
    ids->count = 0;
    if (hit->has_aliases) {
        HV_TRY(hv_nodes_ids_of(&op->graph->nodes, hit->node, hit->id,
                               hv_filter_is_active(filter) ? SIZE_MAX : most, op->memory, ids));
    } else {
        HV_TRY(HV_RESERVE(op->memory, ids, 1));
        HV_APPEND(ids, hit->id);
    }
    size_t kept = 0;
    for (size_t nth = 0; nth < ids->count && kept < most; nth++)
        if (hv_filter_passes(filter, ids->items[nth]))
            ids->items[kept++] = ids->items[nth];
    ids->count = kept;
    return HOPVEC_OK;
}

static size_t guess_matches(const hv_filter *filter, const hv_nodes *nodes, uint32_t limit)
{
    size_t passed = 0;
    for (uint64_t nth = 0; nth < HV_FILTER_SAMPLE && limit; nth++) {
        uint32_t node = (uint32_t)((hv_mix(nth) >> 32) * limit >> 32);
        passed += hv_owner(nodes, node) != HV_NONE && hv_filter_passes(filter, hv_id(nodes, node));
    }
    return passed * limit / HV_FILTER_SAMPLE;
}

bool hv_filter_prefers_scan(hv_filter *filter, const hv_graph *graph, size_t wanted, size_t hops)
{
    const hv_nodes *nodes = &graph->nodes;
    uint32_t limit = nodes->limit;
    bool slow = hops > HV_SLOW_WALK_HOPS_PER_EF * wanted + HV_SLOW_WALK_EXTRA_HOPS;
    if (filter->callback && filter->guessed_matches == SIZE_MAX && slow)
        filter->guessed_matches = guess_matches(filter, nodes, limit);
    size_t ids = nodes->ids.count, most = filter->allowed ? filter->allowed->count : ids;
    double matches = (double)hv_min(filter->guessed_matches, most);
    double scan_cost = matches + (filter->allowed ? 0 : (double)limit / HV_IDS_TESTED_PER_COST);
    double expected_hops = (double)wanted * (double)ids / (matches + 1);
    double hop_cost = graph->layout.bits ? HV_SKETCH_HOP_COST : HV_CLASSIC_HOP_COST;
    return scan_cost < (expected_hops > (double)hops ? expected_hops : (double)hops) * hop_cost;
}
