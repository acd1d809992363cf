/* Reading and changing records on behalf of one call. */
#include "graph/nodes/operation.h"

#include <string.h>

/* Where a place has each total. */
enum {
    CACHE_HITS,
    SEARCHES,
    HOPS,
    BYTES_READ,
    REPEATS
};
_Static_assert(REPEATS + HV_REPEAT_KINDS <= HV_TOTALS_PER_PLACE, "a place holds every total");

void hv_count_search(hv_operation *op)
{
    _Atomic uint64_t *totals = hv_own_place(&op->graph->pool.places)->totals;
    HV_ADD_RELAXED(&totals[SEARCHES], 1);
    HV_ADD_RELAXED(&totals[HOPS], op->counts.hops);
    HV_ADD_RELAXED(&totals[BYTES_READ], op->counts.bytes_read);
    for (size_t kind = 0; kind < HV_REPEAT_KINDS; kind++)
        if (op->counts.repeats[kind])
            HV_ADD_RELAXED(&totals[REPEATS + kind], op->counts.repeats[kind]);
    op->counts = (hv_counts){.cache_hits = op->counts.cache_hits};
}

void hv_operation_end(hv_operation *op)
{
    HV_ADD_RELAXED(&hv_own_place(&op->graph->pool.places)->totals[CACHE_HITS],
                   op->counts.cache_hits);
}

hv_counts hv_totals(hv_graph *graph)
{
    hv_counts sum = {0};
    for (size_t nth = hv_places_count(&graph->pool.places); nth--;) {
        _Atomic uint64_t *totals = hv_place_at(&graph->pool.places, nth)->totals;
        sum.cache_hits += HV_LOAD_RELAXED(&totals[CACHE_HITS]);
        sum.searches += HV_LOAD_RELAXED(&totals[SEARCHES]);
        sum.hops += HV_LOAD_RELAXED(&totals[HOPS]);
        sum.bytes_read += HV_LOAD_RELAXED(&totals[BYTES_READ]);
        for (size_t kind = 0; kind < HV_REPEAT_KINDS; kind++)
            sum.repeats[kind] += HV_LOAD_RELAXED(&totals[REPEATS + kind]);
    }
    return sum;
}

hopvec_status hv_explain_read(hv_operation *op, uint32_t node, hopvec_status status)
{
    if (status != HOPVEC_CORRUPT)
        return status;
    op->damaged_node = node;
    return hv_fail_damaged(op->graph, node);
}

static hopvec_status pin_uncounted(hv_operation *op, uint32_t node, hv_access access, hv_pin *pin)
{
    return hv_explain_read(op, node, hv_pool_pin(&op->graph->pool, node, access, pin));
}

hopvec_status hv_pin_id(hv_operation *op, uint64_t id, uint32_t *owner, hv_pin *pin)
{
    hv_nodes *nodes = &op->graph->nodes;
    for (uint32_t node = hv_nodes_find_owner(nodes, id); node != HV_NONE; node = *owner) {
        HV_TRY(pin_uncounted(op, node, HV_ACCESS_NORMAL, pin));
        *owner = hv_nodes_find_owner(nodes, id); /* It may have moved before the pin took hold. */
        if (hv_pinned(pin) && *owner == node)
            return hv_refuse_lost(op, node, pin);
        if (hv_pinned(pin))
            hv_unpin(op, pin);
    }
    pin->frame = NULL;
    return HOPVEC_OK;
}

hopvec_status hv_pin_present_id(hv_operation *op, uint64_t id, hv_pin *pin)
{
    uint32_t owner;
    HV_TRY(hv_pin_id(op, id, &owner, pin));
    if (!hv_pinned(pin))
        return HV_FAIL(HOPVEC_NOT_FOUND, "id %llu is not in the index", (unsigned long long)id);
    return HOPVEC_OK;
}

hopvec_status hv_warm(hv_operation *op, const hv_progress *progress)
{
    hv_pool *pool = &op->graph->pool;
    const hv_nodes *nodes = &op->graph->nodes;
    uint64_t done = 0, total = (uint64_t)HV_LOAD_RELAXED(&nodes->live_records) +
                               HV_LOAD_RELAXED(&nodes->dead_records);
    for (unsigned level = HV_MAX_LEVEL + 1; level--;) {
        for (uint32_t node = 0; node < hv_node_limit(nodes); node++) {
            if (!hv_has_record(nodes, node) || hv_level(nodes, node) != level)
                continue;
            if (!hv_pool_peek(pool, node) && !hv_pool_has_room(pool))
                return HOPVEC_OK;
            if (done % HV_STEPS_PER_REPORT == 0)
                HV_TRY(hv_report_progress(progress, done, total));
            hv_pin pin;
            HV_TRY(pin_uncounted(op, node, HV_ACCESS_NORMAL, &pin));
            if (hv_pinned(&pin))
                hv_unpin(op, &pin);
            done += done < total;
        }
    }
    return HOPVEC_OK;
}

hopvec_status hv_fail_no_record(uint32_t node)
{
    return HV_FAIL(HOPVEC_CORRUPT, "node %u is in use, but has no record", node);
}

hopvec_status hv_pin_record(hv_operation *op, uint32_t node, hv_access access, hv_pin *pin)
{
    HV_TRY(pin_uncounted(op, node, access, pin));
    return hv_pinned(pin) ? HOPVEC_OK : hv_fail_no_record(node);
}

static hopvec_status copy_bytes(hv_operation *op, uint32_t node, hv_record *copy, size_t bytes)
{
    hv_pin pin;
    HV_TRY(hv_pin_record(op, node, HV_ACCESS_SCAN, &pin));
    memcpy(copy, hv_pinned(&pin), bytes);
    hv_unpin(op, &pin);
    return HOPVEC_OK;
}

hopvec_status hv_copy_header(hv_operation *op, uint32_t node, hv_record *header)
{
    return copy_bytes(op, node, header, sizeof *header);
}

hopvec_status hv_copy_record(hv_operation *op, uint32_t node, hv_record *copy)
{
    return copy_bytes(op, node, copy, op->graph->layout.bytes);
}

hopvec_status hv_begin_change(hv_operation *op, uint32_t node, hv_change change, hv_record **record)
{
    uint8_t *frame = NULL;
    HV_TRY(hv_explain_read(op, node, hv_pool_begin_change(&op->graph->pool, node, change, &frame)));
    *record = (hv_record *)frame;
    return frame ? HOPVEC_OK : hv_fail_no_record(node);
}

void hv_end_change(hv_operation *op, uint32_t node)
{
    hv_graph *graph = op->graph;
    if (!hv_graph_in_memory(graph))
        hv_nodes_set_stamp(&graph->nodes, node, (uint32_t)graph->stamp);
    hv_pool_end_change(&graph->pool, node);
}

hopvec_status hv_overwrite_record(hv_operation *op, uint32_t node, const hv_record *record)
{
    hv_record *frame = NULL;
    HV_TRY(hv_begin_change(op, node, HV_OVERWRITE, &frame));
    memcpy(frame, record, op->graph->layout.bytes);
    hv_end_change(op, node);
    return HOPVEC_OK;
}
