/* A scan measures each match some turns after finding it. Meanwhile it prefetches the slot, then
 * the record's header, and then the vector. On a cold disk more of them wait. */
#include "graph/search/scan.h"

#include "graph/search/moved.h"

#include <math.h>

_Static_assert(HV_SCAN_SLOTS_AHEAD < HV_MAX_READ_AHEAD, "the matches that wait must fit the ring");

/* An id that passes, where the scan found it. */
typedef struct match {
    uint64_t id;
    uint32_t holder; /* The owner or alias that had the id. */
    uint32_t owner;  /* HV_NONE if the node holds no id. */
} match;

/* One pass over the ids. */
typedef struct scan_pass {
    hv_scan *scan;
    const hv_filter *filter;
    const hv_set *except;
    hv_hits *hits;
    bool by_list;
    float bound; /* The kth distance so far. */

    match waiting[HV_MAX_READ_AHEAD]; /* A ring. */
    size_t found, measured;
} scan_pass;

/* A hit that displaces another takes its place in the array. */
static hopvec_status keep(scan_pass *pass, const hv_hit *hit)
{
    hv_memory *memory = pass->scan->op->memory;
    hv_shortlist *best = &pass->scan->best;
    bool full = hv_shortlist_is_full(best);
    if (full && !(hit->distance < pass->bound))
        return HOPVEC_OK;
    if (best->size != SIZE_MAX) { /* An id that is replaced meanwhile must not take two places. */
        HV_TRY(hv_set_reserve(&pass->scan->taken_ids, memory, 1));
        if (!hv_set_add(&pass->scan->taken_ids, hit->id))
            return HOPVEC_OK;
    }
    if (!full)
        HV_TRY(HV_RESERVE(memory, pass->hits, 1));
    size_t place = full ? hv_key_value(hv_shortlist_worst(best)) : pass->hits->count++;
    pass->hits->items[place] = *hit;
    HV_TRY(hv_shortlist_offer(best, memory, hv_key_of_hit(pass->hits, place)));
    if (hv_shortlist_is_full(best))
        pass->bound = hv_key_distance(hv_shortlist_worst(best));
    return HOPVEC_OK;
}

/* With the owner's record pinned. It takes the table's lock only if something has changed. */
static bool is_current(hv_nodes *nodes, match found)
{
    return (hv_owner(nodes, found.holder) == found.owner &&
            hv_id(nodes, found.holder) == found.id) ||
           hv_nodes_find_owner(nodes, found.id) == found.owner;
}

static hopvec_status measure_match(scan_pass *pass, match found, const void *next)
{
    hv_operation *op = pass->scan->op;
    const hv_point *query = pass->scan->query;
    const hv_layout *layout = query->layout;
    hv_pin pin;
    HV_TRY(hv_reader_pin(&pass->scan->reader, op, found.owner,
                         hv_pool_peek(&op->graph->pool, found.owner), HV_ACCESS_SCAN, &pin));
    const hv_record *record = hv_pinned(&pin);
    if (!record)
        return HOPVEC_OK;
    bool wanted = true;
    const void *ahead = hv_vector_of(layout, next);
    if (hv_measures_roughly(query) && pass->bound < INFINITY) {
        hv_measure rough = hv_measure_quickly(query, record, ahead);
        wanted = !(hv_least_distance(query, rough.distance, rough.rounding) > pass->bound);
    }
    float distance = wanted ? hv_measure_exactly(query, record, ahead).distance : INFINITY;
    op->counts.bytes_read +=
        HV_RECORD_UNIT + (wanted ? layout->vector_bytes : layout->walk_vector_bytes);
    wanted = wanted && !(distance > pass->bound) && is_current(&op->graph->nodes, found);
    hv_unpin(op, &pin);
    hv_hit hit = {.id = found.id, .node = found.owner, .distance = distance};
    return wanted ? keep(pass, &hit) : HOPVEC_OK;
}

/* The record that is to be measured in so many turns, if that is known and cached. */
static inline const void *peek_ahead(const scan_pass *pass, size_t turns)
{
    size_t nth = pass->measured + turns;
    if (nth >= pass->found)
        return NULL;
    return hv_pool_peek(&pass->scan->op->graph->pool, pass->waiting[nth % HV_MAX_READ_AHEAD].owner);
}

/* Measures all but the last `left` of those that wait. */
static inline hopvec_status measure_waiting(scan_pass *pass, size_t left)
{
    while (pass->found - pass->measured > left) {
        hv_prefetch_part(peek_ahead(pass, HV_SCAN_HEADERS_AHEAD), 0, 1);
        const void *next = peek_ahead(pass, HV_SCAN_VECTORS_AHEAD);
        HV_TRY(measure_match(pass, pass->waiting[pass->measured++ % HV_MAX_READ_AHEAD], next));
    }
    return HOPVEC_OK;
}

/* The system reads ahead by itself, and better, where most of a file is read in order. */
static bool is_sparse(const scan_pass *pass, match latest)
{
    return pass->by_list || pass->found * HV_NODES_PER_SPARSE_MATCH < latest.holder;
}

/* Lets a match wait, and measures those that have waited long enough. */
static hopvec_status advance(scan_pass *pass, match found)
{
    hv_operation *op = pass->scan->op;
    hv_reader *reader = &pass->scan->reader;
    HV_PREFETCH(hv_slot_of(&op->graph->pool, found.owner));
    HV_TRY(hv_tick(op));
    pass->waiting[pass->found++ % HV_MAX_READ_AHEAD] = found;
    if (!reader->cold || !is_sparse(pass, found))
        return measure_waiting(pass, HV_SCAN_SLOTS_AHEAD);
    hv_reader_hint(reader, op, found.owner);
    return measure_waiting(pass, HV_MAX_READ_AHEAD - 1);
}

static bool is_excepted(const scan_pass *pass, uint64_t id)
{
    return pass->except && hv_set_has(pass->except, id);
}

static hopvec_status consider(scan_pass *pass, match found)
{
    bool wanted = found.owner != HV_NONE && found.owner != pass->scan->op->hidden &&
                  !is_excepted(pass, found.id) && hv_filter_passes(pass->filter, found.id);
    return wanted ? advance(pass, found) : HOPVEC_OK;
}

static hopvec_status scan_allowed(scan_pass *pass)
{
    uint64_t ids[HV_LOOK_UPS_AT_ONCE], position = 0;
    uint32_t owners[HV_LOOK_UPS_AT_ONCE];
    for (size_t count = HV_LOOK_UPS_AT_ONCE; count == HV_LOOK_UPS_AT_ONCE;) {
        for (count = 0; count < HV_LOOK_UPS_AT_ONCE; count++)
            if (!hv_set_next(pass->filter->allowed, &position, &ids[count]))
                break;
        hv_nodes_find_owners(&pass->scan->op->graph->nodes, ids, count, owners);
        for (size_t nth = 0; nth < count; nth++)
            HV_TRY(consider(pass, (match){ids[nth], owners[nth], owners[nth]}));
    }
    return measure_waiting(pass, 0);
}

static hopvec_status scan_table(scan_pass *pass)
{
    const hv_nodes *nodes = &pass->scan->op->graph->nodes;
    for (uint32_t node = 0, limit = hv_node_limit(nodes); node < limit; node++) {
        uint32_t owner = hv_owner(nodes, node);
        HV_TRY(consider(pass, (match){hv_id(nodes, node), node, owner}));
    }
    return measure_waiting(pass, 0);
}

static hopvec_status keep_moved(scan_pass *pass, uint64_t mark, bool *complete)
{
    hv_scan *scan = pass->scan;
    scan->moved.count = 0;
    HV_TRY(hv_measure_moved(scan->op, scan->query, pass->filter, mark, &scan->moved, complete));
    for (size_t nth = 0; nth < scan->moved.count; nth++)
        if (!is_excepted(pass, scan->moved.items[nth].id))
            HV_TRY(keep(pass, &scan->moved.items[nth]));
    return HOPVEC_OK;
}

hopvec_status hv_scan_nearest(hv_scan *scan, const hv_filter *filter, size_t k,
                              const hv_set *except, hv_ranking *found)
{
    hv_graph *graph = scan->op->graph;
    for (;;) {
        bool by_list = hv_filter_scans_list(filter, &graph->nodes);
        scan_pass pass = {scan, filter, except, &found->hits, by_list, .bound = INFINITY};
        uint64_t mark = hv_moves_mark(&graph->nodes.moves);
        bool complete;
        found->hits.count = 0;
        hv_shortlist_reset(&scan->best, k);
        hv_set_clear(&scan->taken_ids);
        HV_TRY(by_list ? scan_allowed(&pass) : scan_table(&pass));
        HV_TRY(keep_moved(&pass, mark, &complete));
        if (complete)
            break;
        HV_TRY(hv_remember_more_moves(graph, mark));
        scan->op->counts.repeats[HV_REPEAT_WRITER]++;
    }
    hv_shortlist_drain(&scan->best, &found->order);
    return HOPVEC_OK;
}

void hv_scan_free(hv_scan *scan)
{
    hv_memory *memory = scan->op->memory;
    hv_shortlist_free(&scan->best, memory);
    hv_set_free(&scan->taken_ids, memory);
    hv_release(memory, scan->moved.items);
}
