/* Naming what a damaged record held. */
#include "graph/nodes/damage.h"

#include "base/error.h"

#include <stdio.h>

#define NEARBY 128 /* How far to look for a vector's other nodes, which are made together. */

hopvec_status hv_find_adjoining(hv_graph *graph, uint32_t node, hv_direction direction,
                                uint32_t reach, uint32_t *found)
{
    const hv_nodes *nodes = &graph->nodes;
    uint64_t limit = hv_node_limit(nodes);
    bool above = direction == HV_ABOVE;
    int level = (int)hv_level(nodes, node) + direction;
    *found = HV_NONE;
    for (uint64_t step = 1; step < limit && step <= reach && *found == HV_NONE; step++) {
        uint32_t other = (uint32_t)((above ? node + step : node + limit - step) % limit);
        if (!hv_is_live(nodes, other) || (int)hv_level(nodes, other) != level)
            continue;
        hv_pin pin;
        hopvec_status status = hv_pool_pin(&graph->pool, other, HV_ACCESS_SCAN, &pin);
        if (status == HOPVEC_CORRUPT)
            continue;
        HV_TRY(status);
        const hv_record *record = (const hv_record *)pin.frame;
        if (!record)
            continue;
        if ((above ? record->down : record->up) == node)
            *found = other;
        hv_pool_unpin(&graph->pool, &pin);
    }
    return HOPVEC_OK;
}

static hopvec_status name_the_id(hv_graph *graph, uint32_t node, const char *fault)
{
    hv_nodes *nodes = &graph->nodes;
    if (!hv_is_live(nodes, node))
        return HV_FAIL(HOPVEC_CORRUPT,
                       "%s: it held a removed vector. Compact the index; or " HV_SALVAGE_ADVICE,
                       fault);
    uint32_t base = node;
    while (base != HV_NONE && hv_level(nodes, base) > 0)
        (void)hv_find_adjoining(graph, base, HV_BELOW, NEARBY, &base);
    if (base == HV_NONE)
        return HV_FAIL(HOPVEC_CORRUPT,
                       "%s: it held an upper level's copy of a vector. Compact the "
                       "index; or " HV_SALVAGE_ADVICE,
                       fault);
    unsigned long long id = hv_id(nodes, base);
    if (base != node)
        return HV_FAIL(HOPVEC_CORRUPT,
                       "%s: it held an upper level's copy of id %llu. Compact the "
                       "index; or " HV_SALVAGE_ADVICE,
                       fault, id);
    return HV_FAIL(HOPVEC_CORRUPT,
                   "%s: it held id %llu%s. Remove or replace that; or " HV_SALVAGE_ADVICE, fault,
                   id, hv_has_aliases(nodes, node) ? " and its duplicates" : "");
}

hopvec_status hv_fail_damaged(hv_graph *graph, uint32_t node)
{
    char fault[HV_MESSAGE_BYTES];
    snprintf(fault, sizeof fault, "%.800s", hopvec_last_error());
    return name_the_id(graph, node, fault);
}

hopvec_status hv_fail_lost(hv_graph *graph, uint32_t node)
{
    char fault[HV_MESSAGE_BYTES];
    snprintf(fault, sizeof fault, "%.700s: record %u was found damaged", graph->name, node);
    return name_the_id(graph, node, fault);
}
