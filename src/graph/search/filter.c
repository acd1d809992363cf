/* Filters and the exact scan. The caller's callback never runs under a lock or a pin. */
#include "graph/search/filter.h"

#include "base/error.h"
#include "base/hash.h"

#include <math.h>

#define SAMPLE 256

/* Costs, where measuring one vector in a scan is 1. */
#define SKETCH_HOP_COST 2
#define CLASSIC_HOP_COST 12
#define IDS_TESTED_PER_COST 32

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

static bool passes(const hv_filter *filter, uint64_t id)
{
    return (!filter->allowed || hv_set_has(filter->allowed, id)) &&
           (!filter->passes || filter->passes(filter->context, id));
}

/* With the table's lock. HOPVEC_FULL asks for more room, which must be made without it. */
static hopvec_status copy_chain(const hv_nodes *nodes, const hv_hit *hit, size_t most, hv_keys *ids)
{
    ids->count = 0;
    if (hv_owner(nodes, hit->node) != hit->node || hv_node_at(nodes, hit->node)->id != hit->id) {
        ids->items[ids->count++] = hit->id; /* It has changed since it was measured. */
        return HOPVEC_OK;
    }
    for (uint32_t node = hit->node; node != HV_NONE && ids->count < most;) {
        if (ids->count == ids->capacity)
            return HOPVEC_FULL;
        ids->items[ids->count++] = hv_node_at(nodes, node)->id;
        node = hv_node_at(nodes, node)->next;
    }
    return HOPVEC_OK;
}

hopvec_status hv_filter_ids(const hv_filter *filter, hv_workspace *work, const hv_hit *hit,
                            size_t most)
{
    hv_nodes *nodes = &work->graph->nodes;
    hv_keys *ids = &work->ids;
    ids->count = 0;
    for (hopvec_status status = HOPVEC_FULL; status != HOPVEC_OK;) {
        HV_TRY(HV_RESERVE(work->memory, ids, 1));
        if (!hit->shared) {
            ids->items[ids->count++] = hit->id;
            break;
        }
        pthread_mutex_lock(&nodes->lock);
        status = copy_chain(nodes, hit, hv_filter_is_active(filter) ? SIZE_MAX : most, ids);
        pthread_mutex_unlock(&nodes->lock);
    }
    size_t kept = 0;
    for (size_t nth = 0; nth < ids->count && kept < most; nth++)
        if (passes(filter, ids->items[nth]))
            ids->items[kept++] = ids->items[nth];
    ids->count = kept;
    return HOPVEC_OK;
}

static hopvec_status measure_id(hv_workspace *work, uint64_t id)
{
    hv_pin pin;
    uint32_t node;
    HV_TRY(HV_RESERVE(work->memory, &work->hits, 1));
    hopvec_status status = hv_graph_pin_id(work->graph, id, &node, &pin);
    if (status != HOPVEC_OK)
        return status == HOPVEC_NOT_FOUND ? HOPVEC_OK : status;
    float distance = hv_measure_exactly(&work->probe, hv_pinned(&pin), pin.record).distance;
    hv_pool_unpin(&work->graph->pool, &pin);
    work->hits.items[work->hits.count++] = (hv_hit){.id = id, .node = node, .distance = distance};
    return HOPVEC_OK;
}

hopvec_status hv_measure_moved(const hv_filter *filter, hv_workspace *work, uint64_t mark,
                               bool *complete)
{
    hv_nodes *nodes = &work->graph->nodes;
    *complete = true;
    for (uint64_t nth = nodes->moves, id; nth > mark && *complete; nth--) {
        *complete = hv_nodes_moved_id(nodes, nth - 1, &id);
        if (*complete && passes(filter, id))
            HV_TRY(measure_id(work, id));
    }
    return HOPVEC_OK;
}

static size_t guess_matches(const hv_filter *filter, const hv_nodes *nodes, uint32_t limit)
{
    size_t passed = 0;
    for (uint64_t nth = 0; nth < SAMPLE && limit; nth++) {
        uint32_t node = (uint32_t)((hv_mix(nth) >> 32) * limit >> 32);
        passed += hv_owner(nodes, node) != HV_NONE && passes(filter, hv_node_at(nodes, node)->id);
    }
    return passed * limit / SAMPLE;
}

bool hv_filter_prefers_scan(hv_filter *filter, hv_workspace *work, size_t ef, size_t hops)
{
    hv_nodes *nodes = &work->graph->nodes;
    uint32_t limit = nodes->limit;
    if (filter->passes && filter->matches == SIZE_MAX && hops > 2 * ef + 16)
        filter->matches = guess_matches(filter, nodes, limit); /* Only for a walk that drags. */
    size_t most = filter->allowed ? filter->allowed->count : nodes->id_count;
    double matches = (double)(filter->matches < most ? filter->matches : most);
    double scan = matches + (filter->allowed ? 0 : (double)limit / IDS_TESTED_PER_COST);
    double expected = (double)ef * (double)nodes->id_count / (matches + 1);
    double walk = expected > (double)hops ? expected : (double)hops;
    return scan < walk * (work->graph->layout.bits ? SKETCH_HOP_COST : CLASSIC_HOP_COST);
}

/* A scan measures each match one turn after finding it, so that the next can be prefetched. */
typedef struct scan_state {
    hv_workspace *work;
    size_t k;
    hv_hit waiting;
    uint32_t waiting_holder;
} scan_state;

static hopvec_status keep(scan_state *scan, const hv_hit *hit)
{
    hv_workspace *work = scan->work;
    size_t place = work->hits.count;
    bool full = work->best.count == scan->k;
    if (full && !(hit->distance < work->bound))
        return HOPVEC_OK;
    if (scan->k != SIZE_MAX) { /* An id that is replaced meanwhile must not take two places. */
        HV_TRY(hv_set_reserve(&work->kept, work->memory, 1));
        if (!hv_set_add(&work->kept, hit->id))
            return HOPVEC_OK;
    }
    if (full) {
        place = (uint32_t)hv_shortlist_worst(&work->best);
    } else {
        HV_TRY(HV_RESERVE(work->memory, &work->hits, 1));
        HV_TRY(HV_RESERVE(work->memory, &work->best, 1));
        work->hits.count++;
    }
    work->hits.items[place] = *hit;
    hv_shortlist_add(&work->best, scan->k, hv_key(hit->distance, (uint32_t)place));
    if (work->best.count == scan->k)
        work->bound = hv_key_distance(hv_shortlist_worst(&work->best));
    return HOPVEC_OK;
}

static hopvec_status measure_waiting(scan_state *scan, const void *ahead)
{
    hv_workspace *work = scan->work;
    hv_graph *graph = work->graph;
    hv_hit hit = scan->waiting;
    hv_pin pin;
    hopvec_status status = hv_work_pin(work, hit.node, HV_ACCESS_SCAN, &pin);
    if (status != HOPVEC_OK)
        return status == HOPVEC_NOT_FOUND ? HOPVEC_OK : status;
    const hv_record *record = hv_pinned(&pin);
    hv_measure measure = hv_measure_quickly(&work->probe, record, ahead ? ahead : record);
    work->bytes_read += HV_LINE + graph->layout.walk_vector_bytes;
    bool wanted =
        !(hv_least_distance(&work->probe, measure.distance, measure.rounding) > work->bound);
    if (wanted && graph->layout.format != graph->layout.walk_format)
        measure = hv_measure_exactly(&work->probe, record, record);
    if (wanted && (hv_owner(&graph->nodes, scan->waiting_holder) != hit.node ||
                   hv_node_at(&graph->nodes, scan->waiting_holder)->id != hit.id))
        wanted = hv_nodes_find_owner(&graph->nodes, hit.id) == hit.node;
    hv_pool_unpin(&graph->pool, &pin);
    hit.distance = measure.distance;
    return wanted ? keep(scan, &hit) : HOPVEC_OK;
}

/* `holder` is the node or alias that has the id. An `owner` of HV_NONE ends the scan. */
static hopvec_status offer(scan_state *scan, uint64_t id, uint32_t holder, uint32_t owner)
{
    const void *ahead = owner == HV_NONE ? NULL : hv_pool_peek(&scan->work->graph->pool, owner);
    hv_prefetch_record(ahead, 0, 1);
    HV_TRY(hv_work_tick(scan->work));
    if (scan->waiting.node != HV_NONE)
        HV_TRY(measure_waiting(scan, ahead));
    scan->waiting = (hv_hit){.id = id, .node = owner};
    scan->waiting_holder = holder;
    return HOPVEC_OK;
}

static bool wanted_id(const hv_filter *filter, const hv_set *except, uint64_t id)
{
    return !(except && hv_set_has(except, id)) && passes(filter, id);
}

static hopvec_status scan_allowed(scan_state *scan, const hv_filter *filter, const hv_set *except)
{
    const hv_set *allowed = filter->allowed;
    for (size_t at = 0; at < allowed->size + allowed->has_zero; at++) {
        uint64_t id = at < allowed->size ? allowed->buckets[at] : 0;
        if (!id && at < allowed->size)
            continue;
        uint32_t owner = hv_nodes_find_owner(&scan->work->graph->nodes, id);
        if (owner != HV_NONE && wanted_id(filter, except, id))
            HV_TRY(offer(scan, id, owner, owner));
    }
    return HOPVEC_OK;
}

static hopvec_status scan_table(scan_state *scan, const hv_filter *filter, const hv_set *except)
{
    hv_nodes *nodes = &scan->work->graph->nodes;
    for (uint32_t node = 0, limit = nodes->limit; node < limit; node++) {
        uint32_t owner = hv_owner(nodes, node);
        uint64_t id = atomic_load_explicit(&hv_node_at(nodes, node)->id, memory_order_relaxed);
        if (owner != HV_NONE && wanted_id(filter, except, id))
            HV_TRY(offer(scan, id, node, owner));
    }
    return HOPVEC_OK;
}

static hopvec_status keep_moved(scan_state *scan, const hv_filter *filter, const hv_set *except,
                                uint64_t mark, bool *complete)
{
    hv_hits *hits = &scan->work->hits;
    size_t first = hits->count;
    HV_TRY(hv_measure_moved(filter, scan->work, mark, complete));
    size_t end = hits->count;
    hits->count = first; /* Keeping one appends it again, at or before where it lies. */
    for (size_t nth = first; nth < end; nth++) {
        hv_hit hit = hits->items[nth];
        if (!(except && hv_set_has(except, hit.id)))
            HV_TRY(keep(scan, &hit));
    }
    return HOPVEC_OK;
}

hopvec_status hv_scan_nearest(const hv_filter *filter, hv_workspace *work, size_t k,
                              const hv_set *except)
{
    for (bool complete = false; !complete;) {
        scan_state scan = {.work = work, .k = k, .waiting.node = HV_NONE};
        uint64_t mark = hv_mark_moves(work);
        work->hits.count = work->best.count = 0;
        work->bound = INFINITY;
        hv_set_clear(&work->kept);
        HV_TRY(filter->allowed ? scan_allowed(&scan, filter, except)
                               : scan_table(&scan, filter, except));
        HV_TRY(offer(&scan, 0, HV_NONE, HV_NONE));
        HV_TRY(keep_moved(&scan, filter, except, mark, &complete));
        if (!complete)
            HV_TRY(hv_remember_more_moves(work, mark));
    }
    hv_shortlist_sort(&work->best);
    return HOPVEC_OK;
}
