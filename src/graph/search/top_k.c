/* The k nearest: walk, measure the best hits exactly, and turn them into ids. */
#include "graph/search/top_k.h"

#include "base/error.h"

#include <math.h>

/* Sets hit->node to HV_NONE if the vector has gone since the walk saw it. */
static hopvec_status measure_exactly(hv_workspace *work, hv_hit *hit, const void *ahead)
{
    hv_graph *graph = work->graph;
    hv_pin pin;
    uint32_t node = hit->node;
    hopvec_status status = hv_work_pin(work, node, HV_ACCESS_NORMAL, &pin);
    hit->node = HV_NONE;
    if (status != HOPVEC_OK)
        return status == HOPVEC_NOT_FOUND ? HOPVEC_OK : status;
    hv_node *entry = hv_node_at(&graph->nodes, node);
    if (hv_owner(&graph->nodes, node) == node &&
        (hit->shared || atomic_load_explicit(&entry->id, memory_order_relaxed) == hit->id)) {
        hit->distance =
            hv_measure_exactly(&work->probe, hv_pinned(&pin), ahead ? ahead : pin.record).distance;
        hit->id = atomic_load_explicit(&entry->id, memory_order_relaxed);
        hit->node = node;
    }
    hv_pool_unpin(&graph->pool, &pin);
    work->bytes_read += graph->layout.vector_bytes - graph->layout.walk_vector_bytes;
    return HOPVEC_OK;
}

/* Narrows work->best to the k nearest by exact distance. The lower halves of a vector are read
 * only if its upper halves leave it a chance. */
static hopvec_status rank_exactly(hv_workspace *work, size_t k)
{
    const hv_layout *layout = &work->graph->layout;
    hv_pool *pool = &work->graph->pool;
    hv_keys *ranked = &work->ranked;
    size_t count = work->best.count;
    ranked->count = 0;
    HV_TRY(HV_RESERVE(work->memory, ranked, count));
    for (size_t nth = 0; nth < 2 && nth < count; nth++)
        hv_prefetch_record(hv_pool_peek(pool, hv_nth_best(work, nth)->node),
                           layout->vector + layout->walk_vector_bytes, layout->walk_vector_bytes);
    for (size_t nth = 0; nth < count; nth++) {
        hv_hit *hit = hv_nth_best(work, nth);
        if (ranked->count == k && hv_least_distance(&work->probe, hit->distance, hit->rounding) >
                                      hv_key_distance(hv_shortlist_worst(ranked)))
            continue;
        bool more = nth + 2 < count && nth + 2 <= k;
        HV_TRY(measure_exactly(work, hit,
                               more ? hv_pool_peek(pool, hv_nth_best(work, nth + 2)->node) : NULL));
        uint64_t key = hv_key(hit->distance, (uint32_t)work->best.items[nth]);
        if (hit->node != HV_NONE && hv_shortlist_takes(ranked, k, key))
            hv_shortlist_add(ranked, k, key);
    }
    hv_shortlist_sort(ranked);
    hv_keys narrowed = *ranked;
    *ranked = work->best;
    work->best = narrowed;
    return HOPVEC_OK;
}

/* With `unique`, drops repeats: an id that was replaced during the search may have two hits. */
static hopvec_status deliver(hv_workspace *work, const hv_filter *filter, bool unique,
                             hv_results *results)
{
    results->count = 0;
    hv_set_clear(&work->seen);
    for (size_t nth = 0; nth < work->best.count && results->count < results->capacity; nth++) {
        const hv_hit *hit = hv_nth_best(work, nth);
        const uint64_t *ids = &hit->id;
        size_t count = 1;
        if (hit->shared) {
            HV_TRY(hv_filter_ids(filter, work, hit, results->capacity - results->count));
            ids = work->ids.items;
            count = work->ids.count;
        }
        if (unique)
            HV_TRY(hv_set_reserve(&work->seen, work->memory, count));
        float distance = hv_reported_distance(&work->graph->layout, hit->distance);
        for (size_t at = 0; at < count; at++)
            if (!unique || hv_set_add(&work->seen, ids[at]))
                hv_results_add(results, ids[at], distance);
    }
    return HOPVEC_OK;
}

static hopvec_status deliver_since(hv_workspace *work, const hv_filter *filter, uint64_t version,
                                   hv_results *results)
{
    HV_TRY(deliver(work, filter, false, results));
    if (version % 2 == 0 && version == work->graph->nodes.version)
        return HOPVEC_OK;
    return deliver(work, filter, true, results);
}

/* Merges into work->best, which is in order. */
static hopvec_status add_moved(hv_workspace *work, const hv_filter *filter, uint64_t mark,
                               bool *complete)
{
    hv_keys *best = &work->best;
    size_t first = work->hits.count;
    HV_TRY(hv_measure_moved(filter, work, mark, complete));
    HV_TRY(HV_RESERVE(work->memory, best, work->hits.count - first));
    for (size_t nth = first; nth < work->hits.count; nth++) {
        uint64_t key = hv_key(work->hits.items[nth].distance, (uint32_t)nth);
        size_t at = best->count++;
        for (; at && best->items[at - 1] > key; at--)
            best->items[at] = best->items[at - 1];
        best->items[at] = key;
    }
    return HOPVEC_OK;
}

static bool has_shared_hit(const hv_workspace *work)
{
    bool shared = false;
    for (size_t nth = 0; nth < work->best.count; nth++)
        shared |= hv_nth_best(work, nth)->shared;
    return shared;
}

static bool is_short(const hv_workspace *work, const hv_results *results)
{
    return results->count < results->capacity && results->count < work->graph->nodes.id_count;
}

/* `*done` is false if the walk gave way to a scan, or a writer left it short. */
static hopvec_status walk_for(hv_workspace *work, size_t ef, hv_filter *filter, hv_results *results,
                              bool *done)
{
    const hv_layout *layout = &work->graph->layout;
    hv_nodes *nodes = &work->graph->nodes;
    uint64_t version = nodes->version, mark = hv_mark_moves(work);
    bool abandoned = false, complete = true;
    hv_probe_make_tables(&work->probe);
    size_t count = ef < results->capacity ? results->capacity : ef;
    HV_TRY(hv_filter_is_active(filter) ? hv_walk_nearest(work, 0, count, filter, &abandoned)
                                       : hv_walk_hastily(work, count, ef));
    results->count = 0;
    if (abandoned)
        return HOPVEC_OK;
    /* Beside a writer, spare hits make up for those that turn out gone or repeated. */
    size_t spare = version == nodes->version ? 0 : 4;
    if (layout->format != layout->walk_format)
        HV_TRY(rank_exactly(work, results->capacity + spare));
    uint64_t later_mark = hv_mark_moves(work);
    if (mark != nodes->moves)
        HV_TRY(add_moved(work, filter, mark, &complete));
    if (!complete)
        HV_TRY(hv_remember_more_moves(work, mark));
    HV_TRY(deliver_since(work, filter, version, results));
    /* Aliases are looked up last of all, so one can have moved even since then. */
    complete = complete && (later_mark == nodes->moves || !has_shared_hit(work));
    *done = complete && !is_short(work, results);
    return HOPVEC_OK;
}

hopvec_status hv_search(hv_workspace *work, const float *query, size_t ef, bool exact,
                        hv_filter filter, hv_results *results)
{
    enum {
        TRIES = 3 /* A concurrent removal can leave one short. */
    };
    hv_nodes *nodes = &work->graph->nodes;
    size_t k = results->capacity;
    results->count = 0;
    if (k == 0)
        return HOPVEC_OK;
    if (ef == 0)
        ef = k < HOPVEC_DEFAULT_EF ? HOPVEC_DEFAULT_EF : k;
    ef = ef < k - k / 2 ? k - k / 2 : ef;
    exact = exact || k >= nodes->id_count;
    work->answers = true;
    hv_probe_set_query(&work->probe, query);
    for (size_t nth = 0; nth < TRIES && !exact; nth++) {
        uint64_t version = nodes->version;
        bool done = false;
        HV_TRY(walk_for(work, ef + nth * k, &filter, results, &done));
        if (done)
            return HOPVEC_OK;
        exact = results->count == 0 || version == nodes->version;
    }
    HV_TRY(hv_scan_nearest(&filter, work, k < SIZE_MAX ? k : k - 1, NULL));
    return deliver(work, &filter, false, results);
}

void hv_count_search(hv_workspace *work)
{
    hv_graph *graph = work->graph;
    atomic_fetch_add_explicit(&graph->searches, 1, memory_order_relaxed);
    atomic_fetch_add_explicit(&graph->hops, work->hops, memory_order_relaxed);
    atomic_fetch_add_explicit(&graph->bytes_read, work->bytes_read, memory_order_relaxed);
    work->hops = work->bytes_read = 0;
}
