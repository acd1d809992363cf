/* A top-k search walks, measures the best hits exactly, and turns them into ids. If a scan is
 * cheaper, or walking keeps coming up short, it scans. */
#include "graph/search/top_k.h"

#include "graph/search/moved.h"

void hv_top_k_free(hv_top_k *search)
{
    hv_memory *memory = search->op->memory;
    hv_ranking_free(&search->found, memory);
    hv_shortlist_free(&search->exact_best, memory);
    hv_release(memory, search->ids_of_hit.items);
    hv_set_free(&search->delivered, memory);
}

/* ---- Exact distances ------------------------------------------------------------------------- */

/* Sets hit->node to HV_NONE if the vector has gone since the walk saw it. */
static hopvec_status measure_exactly(hv_top_k *search, hv_hit *hit)
{
    hv_operation *op = search->op;
    const hv_layout *layout = &op->graph->layout;
    const hv_nodes *nodes = &op->graph->nodes;
    uint32_t node = hit->node;
    if (hit->has_exact_distance && hv_is_owner(nodes, node) && hv_id(nodes, node) == hit->id) {
        hit->distance = hit->exact_distance;
        op->counts.bytes_read += layout->vector_bytes - layout->walk_vector_bytes;
        return HOPVEC_OK;
    }
    hv_pin pin;
    HV_TRY(hv_reader_pin(&search->nearest->walk->reader, op, node,
                         hv_pool_peek(&op->graph->pool, node), HV_ACCESS_NORMAL, &pin));
    hit->node = HV_NONE;
    if (!hv_pinned(&pin))
        return HOPVEC_OK;
    if (hv_is_owner(nodes, node) && (hit->has_aliases || hv_id(nodes, node) == hit->id)) {
        hv_measure measure = hv_measure_exactly(&search->query->point, hv_pinned(&pin), NULL);
        hit->distance = measure.distance;
        hit->id = hv_id(nodes, node);
        hit->node = node;
    }
    hv_unpin(op, &pin);
    op->counts.bytes_read += layout->vector_bytes - layout->walk_vector_bytes;
    return HOPVEC_OK;
}

/* Narrows the ranking to the k nearest by exact distance. The lower halves of a vector are read
 * only if its upper halves leave it a chance. */
static hopvec_status rerank(hv_top_k *search, size_t k)
{
    const hv_layout *layout = &search->op->graph->layout;
    const hv_pool *pool = &search->op->graph->pool;
    hv_ranking *found = &search->found;
    hv_shortlist *best = &search->exact_best;
    hv_reader *reader = &search->nearest->walk->reader;
    size_t count = found->order.count;
    hv_shortlist_reset(best, k);
    size_t rest = layout->vector_bytes - layout->walk_vector_bytes;
    /* The first k are certain to be read. Touching each first overlaps their address translations.
     */
    for (size_t nth = 0; nth < hv_min(k, count); nth++)
        hv_prefetch_part(hv_pool_peek(pool, hv_ranked(found, nth)->node),
                         layout->vector + layout->vector_bytes - 1, 1);
    for (size_t nth = 0; nth < hv_min(k, count); nth++)
        hv_prefetch_part(hv_pool_peek(pool, hv_ranked(found, nth)->node),
                         layout->vector + layout->walk_vector_bytes, rest);
    for (size_t nth = 0, hinted = 0; nth < count; nth++) {
        hv_hit *hit = hv_ranked(found, nth);
        size_t certain = reader->cold ? hv_min(hv_min(k, count), nth + HV_MAX_READ_AHEAD) : 0;
        for (hinted = hv_max(hinted, nth); hinted < certain; hinted++)
            if (!hv_ranked(found, hinted)->has_exact_distance)
                hv_reader_hint(reader, search->op, hv_ranked(found, hinted)->node);
        if (hv_shortlist_is_full(best) &&
            hv_least_distance(&search->query->point, hit->distance, hit->rounding) >
                hv_key_distance(hv_shortlist_worst(best)))
            continue;
        HV_TRY(measure_exactly(search, hit));
        if (hit->node != HV_NONE)
            HV_TRY(
                hv_shortlist_offer(best, search->op->memory,
                                   hv_key(hit->distance, hv_key_value(found->order.items[nth]))));
    }
    hv_shortlist_drain(best, &found->order);
    return HOPVEC_OK;
}

/* ---- From hits to ids ------------------------------------------------------------------------ */

/* With `unique`, drops repeats: an id that was replaced during the search may have two hits. */
static hopvec_status deliver(hv_top_k *search, hv_filter *filter, bool unique, hv_results *results)
{
    hv_operation *op = search->op;
    const hv_ranking *found = &search->found;
    results->count = 0;
    hv_set_clear(&search->delivered);
    for (size_t nth = 0; nth < found->order.count && results->count < results->capacity; nth++) {
        const hv_hit *hit = hv_ranked(found, nth);
        const uint64_t *ids = &hit->id;
        size_t count = 1;
        if (hit->has_aliases) {
            HV_TRY(hv_filter_ids(filter, op, hit, results->capacity - results->count,
                                 &search->ids_of_hit));
            ids = search->ids_of_hit.items;
            count = search->ids_of_hit.count;
        }
        if (unique)
            HV_TRY(hv_set_reserve(&search->delivered, op->memory, count));
        float distance = op->graph->layout.rules.reported(hit->distance);
        for (size_t at = 0; at < count; at++)
            if (!unique || hv_set_add(&search->delivered, ids[at]))
                hv_results_add(results, ids[at], distance);
    }
    return HOPVEC_OK;
}

/* ---- Beside a writer ------------------------------------------------------------------------- */

/* Looks for repeats only if some id has changed since the table had `version`. That is a seqlock:
 * the version is read again after all that it guards, behind a fence. */
static hopvec_status deliver_since(hv_top_k *search, hv_filter *filter, uint64_t version,
                                   hv_results *results)
{
    HV_TRY(deliver(search, filter, false, results));
    if (!hv_ids_changed_since(&search->op->graph->nodes, version))
        return HOPVEC_OK;
    return deliver(search, filter, true, results);
}

/* Merges the ids that have moved since `mark` into the ranking. */
static hopvec_status rank_moved(hv_top_k *search, const hv_filter *filter, uint64_t mark,
                                bool *complete)
{
    hv_operation *op = search->op;
    hv_hits *hits = &search->found.hits;
    hv_keys *order = &search->found.order;
    size_t first = hits->count;
    HV_TRY(hv_measure_moved(op, &search->query->point, filter, mark, hits, complete));
    HV_TRY(HV_RESERVE(op->memory, order, hits->count - first));
    for (size_t nth = first; nth < hits->count; nth++) {
        uint64_t key = hv_key_of_hit(hits, nth);
        size_t at = order->count++;
        for (; at && order->items[at - 1] > key; at--)
            order->items[at] = order->items[at - 1];
        order->items[at] = key;
    }
    return *complete ? HOPVEC_OK : hv_remember_more_moves(op->graph, mark);
}

static bool any_has_aliases(const hv_ranking *found)
{
    bool any = false;
    for (size_t nth = 0; nth < found->order.count; nth++)
        any |= hv_ranked(found, nth)->has_aliases;
    return any;
}

/* ---- The search ------------------------------------------------------------------------------ */

typedef enum attempt_end {
    ANSWERED,
    WALK_AGAIN, /* A writer got in the way. */
    SCAN        /* That is cheaper, or no walk will find more. */
} attempt_end;

static hopvec_status begin_attempt(hv_top_k *search)
{
    const hv_nodes *nodes = &search->op->graph->nodes;
    size_t count = hv_max(search->ef, search->results.capacity);
    hv_target target = hv_filter_is_active(&search->filter)
                           ? (hv_target){.count = count, .ef = count, .filter = &search->filter}
                           : (hv_target){.count = count, .ef = search->ef};
    search->version = hv_ids_version(nodes);
    search->mark = hv_moves_mark(&nodes->moves);
    return hv_nearest_begin(search->nearest, target, &search->found);
}

static hopvec_status finish_attempt(hv_top_k *search, attempt_end *end)
{
    const hv_nodes *nodes = &search->op->graph->nodes;
    hv_filter *filter = &search->filter;
    hv_results *results = &search->results;
    uint64_t version = search->version, mark = search->mark;
    size_t k = results->capacity;
    bool complete = true;
    *end = SCAN;
    HV_TRY(hv_nearest_finish(search->nearest));
    if (search->nearest->walk->state == HV_WALK_GAVE_UP)
        return HOPVEC_OK;
    if (hv_measures_roughly(&search->query->point))
        HV_TRY(rerank(search, k + (hv_ids_changed_since(nodes, version) ? HV_SPARE_HITS : 0)));

    uint64_t later_mark = hv_moves_mark(&nodes->moves);
    if (hv_moves_since(&nodes->moves, mark))
        HV_TRY(rank_moved(search, filter, mark, &complete));
    HV_TRY(deliver_since(search, filter, version, results));
    /* Aliases are looked up last of all, so one can have moved even since then. */
    if (hv_moves_since(&nodes->moves, later_mark) && any_has_aliases(&search->found))
        complete = false;

    if (complete && (results->count == k || results->count >= hv_id_count(nodes)))
        *end = ANSWERED;
    else if (results->count && hv_ids_changed_since(nodes, version))
        *end = WALK_AGAIN;
    return HOPVEC_OK;
}

/* Each further walk looks for k more hits. */
static hopvec_status answer_by_walking(hv_top_k *search, bool *answered)
{
    uint64_t *repeats = search->op->counts.repeats;
    attempt_end end;
    HV_TRY(finish_attempt(search, &end));
    for (size_t nth = 1; nth < HV_MAX_WALKS_BESIDE_WRITER && end == WALK_AGAIN; nth++) {
        repeats[HV_REPEAT_WRITER]++;
        search->ef += search->results.capacity;
        HV_TRY(begin_attempt(search));
        HV_TRY(finish_attempt(search, &end));
    }
    *answered = end == ANSWERED;
    repeats[HV_REPEAT_SCAN] += !*answered && search->nearest->walk->steps > 0;
    return HOPVEC_OK;
}

hopvec_status hv_top_k_begin(hv_top_k *search, const float *query, size_t ef, bool exact,
                             hv_filter filter, hv_results results)
{
    size_t k = results.capacity;
    search->ef = ef ? hv_max(ef, k - k / 2) : hv_max(HOPVEC_DEFAULT_EF, k);
    search->filter = filter;
    search->results = results;
    search->results.count = 0;
    search->walks = !exact && k > 0 && k < hv_id_count(&search->op->graph->nodes);
    search->op->answers_query = true;
    hv_point_set_query(&search->query->point, query);
    if (!search->walks)
        return HOPVEC_OK;
    hv_query_make_tables(search->query);
    return begin_attempt(search);
}

hopvec_status hv_top_k_finish(hv_top_k *search)
{
    size_t k = search->results.capacity;
    bool answered = k == 0;
    if (search->walks)
        HV_TRY(answer_by_walking(search, &answered));
    if (answered)
        return HOPVEC_OK;
    /* Never SIZE_MAX, which would let an id come twice. */
    HV_TRY(hv_scan_nearest(search->scan, &search->filter, hv_min(k, SIZE_MAX - 1), NULL,
                           &search->found));
    return deliver(search, &search->filter, false, &search->results);
}

hopvec_status hv_search_top_k(hv_top_k *search, const float *query, size_t ef, bool exact,
                              hv_filter filter, hv_results *results)
{
    HV_TRY(hv_top_k_begin(search, query, ef, exact, filter, *results));
    HV_TRY(hv_top_k_finish(search));
    results->count = search->results.count;
    return HOPVEC_OK;
}
