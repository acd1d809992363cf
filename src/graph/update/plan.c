/* Making a plan, and mending one that other adds have overtaken. */
#include "graph/update/plan.h"

#include "base/hash.h"

#include <math.h>
#include <string.h>

hopvec_status hv_insertion_init(hv_insertion *insertion, const hv_graph *graph)
{
    insertion->record = hv_allocate(graph->memory, 1, graph->layout.bytes);
    return insertion->record ? HOPVEC_OK : HOPVEC_NO_MEMORY;
}

void hv_insertion_free(hv_insertion *insertion, const hv_graph *graph)
{
    hv_release(graph->memory, insertion->record);
    hv_release(graph->memory, insertion->upper_records.items);
    hv_release(graph->memory, insertion->back.items);
    hv_release(graph->memory, insertion->back_plans.items);
    hv_release(graph->memory, insertion->back_sketches.items);
}

/* A reused one soon has room for an upper level's record and links too. */
size_t hv_insertion_bytes(const hv_layout *layout)
{
    size_t link = sizeof(hv_link_back) + sizeof(hv_planned_link) + layout->bits / 8;
    return sizeof(hv_insertion) + 2 * (layout->bytes + HV_LINKS * link);
}

unsigned hv_level_of_id(const hv_graph *graph, uint64_t id)
{
    uint64_t bits = hv_mix(hv_mix(id) ^ graph->seed);
    unsigned level = 0;
    for (; level < HV_MAX_LEVEL && bits % (1u << HV_LEVEL_BITS) == 0; bits >>= HV_LEVEL_BITS)
        level++;
    return level;
}

hv_record *hv_insertion_record(const hv_insertion *insertion, const hv_graph *graph, unsigned level)
{
    if (level == 0)
        return insertion->record;
    return (hv_record *)(insertion->upper_records.items + (level - 1) * graph->layout.bytes);
}

/* ---- Planning -------------------------------------------------------------------------------- */

/* Leaves a record with no links for each level. */
static hopvec_status begin_plan(hv_graph *graph, hv_insertion *insertion)
{
    const hv_layout *layout = &graph->layout;
    insertion->complete = false;
    insertion->reuses = hv_graph_reuses(graph);
    insertion->added = atomic_load_explicit(&graph->added.count, memory_order_acquire);
    insertion->level = hv_level_of_id(graph, insertion->id);
    insertion->duplicate = HV_NONE;
    insertion->nearest_count = 0;
    insertion->back.count = insertion->back_plans.count = insertion->back_sketches.count = 0;
    HV_EACH_POSITION (position, insertion->record->occupied)
        hv_record_clear_link(layout, insertion->record, position);
    HV_TRY(HV_RESERVE(graph->memory, &insertion->upper_records, insertion->level * layout->bytes));
    for (unsigned level = 1; level <= insertion->level; level++)
        memcpy(hv_insertion_record(insertion, graph, level), insertion->record, layout->bytes);
    return HOPVEC_OK;
}

/* Farther candidates come in no order, and stay behind the nearest. */
static void note_near_node(hv_insertion *insertion, uint64_t candidate)
{
    uint64_t *nearest = insertion->nearest;
    size_t at = insertion->nearest_count;
    insertion->nearest_count += at < HV_PARENT_CANDIDATES;
    for (; at && hv_key_distance(nearest[at - 1]) > hv_key_distance(candidate); at--)
        if (at < HV_PARENT_CANDIDATES)
            nearest[at] = nearest[at - 1];
    if (at < HV_PARENT_CANDIDATES)
        nearest[at] = candidate;
}

/* A peer's links are not known yet, so it decides later. */
static hopvec_status plan_link_back(hv_pair *pair, hv_insertion *insertion, unsigned level)
{
    hv_graph *graph = pair->op->graph;
    size_t sketch_bytes = graph->layout.bits / 8;
    HV_TRY(HV_RESERVE(graph->memory, &insertion->back, 1));
    HV_TRY(HV_RESERVE(graph->memory, &insertion->back_plans, 1));
    /* One at least, so that even without sketches there is an array to point into. */
    HV_TRY(HV_RESERVE(graph->memory, &insertion->back_sketches, hv_max(sketch_bytes, 1)));
    if (!hv_is_peer(pair->node)) {
        hv_planned_link *planned = &insertion->back_plans.items[insertion->back_plans.count];
        HV_TRY(hv_plan_inward(pair, planned,
                              insertion->back_sketches.items + insertion->back_sketches.count));
        if (!hv_is_taken(&planned->link))
            return HOPVEC_OK;
    }
    HV_APPEND(&insertion->back, ((hv_link_back){pair->node, level}));
    insertion->back_plans.count++;
    insertion->back_sketches.count += sketch_bytes;
    return HOPVEC_OK;
}

/* `next` is the record of the candidate after this one, or NULL. */
static hopvec_status consider(hv_pair *pair, hv_insertion *insertion, unsigned level,
                              uint64_t candidate, const void *next)
{
    hv_record *own = hv_insertion_record(insertion, pair->op->graph, level);
    bool taken = false;
    HV_TRY(hv_pair_measure(pair, hv_key_value(candidate), level ? NULL : own, next));
    if (!hv_pair_is_usable(pair))
        return HOPVEC_OK;
    if (pair->same_vector) {
        insertion->duplicate = pair->node;
        return HOPVEC_OK;
    }
    if (level == 0)
        note_near_node(insertion, candidate);
    HV_TRY(hv_offer_outward(pair, HV_NONE, own, &taken));
    return taken ? plan_link_back(pair, insertion, level) : HOPVEC_OK;
}

static hopvec_status plan_level(hv_updater *updater, hv_insertion *insertion, unsigned level)
{
    const hv_operation *op = updater->op;
    const hv_keys *candidates = &updater->candidates.nodes;
    HV_TRY(hv_find_candidates(&updater->candidates, level, op->graph->ef_construction,
                              insertion->peers));
    if (level == 0)
        insertion->bound = updater->candidates.nearest->walk->bound;
    for (size_t nth = 0; nth < candidates->count && insertion->duplicate == HV_NONE; nth++) {
        const void *next = nth + 1 < candidates->count
                               ? hv_peek_node_or_peer(op, insertion->peers,
                                                      hv_key_value(candidates->items[nth + 1]))
                               : NULL;
        HV_TRY(consider(&updater->pair, insertion, level, candidates->items[nth], next));
    }
    return HOPVEC_OK;
}

hopvec_status hv_insertion_plan(hv_updater *updater, hv_insertion *insertion)
{
    HV_TRY(begin_plan(updater->op->graph, insertion));
    updater->pair.peers = insertion->peers;
    hv_point_set_record(&updater->query->point, insertion->record);
    hv_query_make_tables(updater->query);
    for (unsigned level = 0; level <= insertion->level && insertion->duplicate == HV_NONE; level++)
        HV_TRY(plan_level(updater, insertion, level));
    insertion->complete = true;
    return HOPVEC_OK;
}

/* ---- Mending --------------------------------------------------------------------------------- */

static hopvec_status consider_added(hv_updater *updater, hv_insertion *insertion, uint32_t node)
{
    hv_operation *op = updater->op;
    hv_pin pin;
    if (!hv_is_live(&op->graph->nodes, node) || hv_links_to(insertion->record, node))
        return HOPVEC_OK;
    HV_TRY(hv_pin_record(op, node, HV_ACCESS_NORMAL, &pin));
    float distance = hv_measure_quickly(&updater->query->point, hv_pinned(&pin), NULL).distance;
    hv_unpin(op, &pin);
    if (distance > insertion->bound)
        return HOPVEC_OK;
    return consider(&updater->pair, insertion, 0, hv_key(distance, node), NULL);
}

hopvec_status hv_insertion_mend(hv_updater *updater, hv_insertion *insertion)
{
    const hv_graph *graph = updater->op->graph;
    uint64_t added = HV_LOAD_RELAXED(&graph->added.count);
    if (insertion->reuses != hv_graph_reuses(graph) || added - insertion->added > HV_RECENT_NODES)
        insertion->complete = false;
    if (!insertion->complete || insertion->added == added)
        return HOPVEC_OK;
    insertion->complete = false;
    updater->pair.peers = insertion->peers;
    hv_point_set_record(&updater->query->point, insertion->record);
    hv_query_rotate(updater->query);
    for (; insertion->added < added && insertion->duplicate == HV_NONE; insertion->added++)
        HV_TRY(consider_added(updater, insertion,
                              graph->added.owners[insertion->added % HV_RECENT_NODES]));
    insertion->complete = true;
    return HOPVEC_OK;
}
