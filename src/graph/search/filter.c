/* Testing ids, and the cost of a walk against that of a scan. */
#include "graph/search/filter.h"

#include "base/hash.h"

hopvec_status hv_filter_init(hv_filter *filter, const hopvec_search_options *options,
                             hv_set *allowed, hv_memory *memory)
{
    *filter = (hv_filter){.callback = options->filter, .context = options->filter_context};
    if (options->allow_set)
        filter->allowed = &options->allow_set->ids;
    if (!options->allow)
        return HOPVEC_OK;
    HV_TRY(hv_set_assign(allowed, memory, options->allow, options->allow_count));
    filter->allowed = allowed;
    return HOPVEC_OK;
}

bool hv_filter_passes(const hv_filter *filter, uint64_t id)
{
    HV_ASSERT(C1, hv_pool_count_held(0) == 0); /* The callback may search another index. */
    return (!filter->allowed || hv_set_has(filter->allowed, id)) &&
           (!filter->callback || filter->callback(filter->context, id));
}

hopvec_status hv_filter_ids(hv_filter *filter, hv_operation *op, const hv_hit *hit, size_t most,
                            hv_ids *ids)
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
    filter->tested++;
    filter->passed += kept > 0;
    return HOPVEC_OK;
}

/* ---- The cost of a scan ---------------------------------------------------------------------- */

static double cost_of_testing_the_table(const hv_filter *filter, const hv_nodes *nodes)
{
    bool hashes = filter->allowed && !filter->allowed->is_bitmap;
    bool calls = filter->callback && !filter->allowed;
    return (double)hv_node_limit_relaxed(nodes) *
           (HV_ENTRY_COST + (hashes ? HV_HASHED_TEST_COST : 0) + (calls ? HV_CALLBACK_COST : 0));
}

static double cost_of_looking_up_the_list(const hv_filter *filter)
{
    return (double)filter->allowed->count * HV_LOOK_UP_COST;
}

bool hv_filter_scans_list(const hv_filter *filter, const hv_nodes *nodes)
{
    return filter->allowed &&
           cost_of_looking_up_the_list(filter) < cost_of_testing_the_table(filter, nodes);
}

static double cost_of_scan(const hv_filter *filter, const hv_graph *graph, double matches)
{
    const hv_layout *layout = &graph->layout;
    double finding = hv_filter_scans_list(filter, &graph->nodes)
                         ? cost_of_looking_up_the_list(filter)
                         : cost_of_testing_the_table(filter, &graph->nodes);
    size_t bytes = filter->for_cursor ? layout->vector_bytes : layout->walk_vector_bytes;
    double each = HV_MATCH_COST + (filter->for_cursor ? HV_RANKING_COST : 0) +
                  (double)(HV_RECORD_UNIT + bytes) * HV_SCANNED_BYTE_COST;
    return finding + matches * each;
}

/* ---- Guessing it from a sample --------------------------------------------------------------- */

/* Steps of `stride` on average, but uneven, since a filter may well pass every nth id. */
static uint64_t next_in_sample(uint64_t nth, uint64_t stride)
{
    return nth + 1 + ((hv_mix(nth + stride) >> 32) * (2 * stride - 1) >> 32);
}

static bool holds_id(const hv_nodes *nodes, uint32_t node)
{
    hv_node_state state = hv_state_relaxed(nodes, node);
    return state == HV_ALIAS || (state == HV_LIVE && hv_level(nodes, node) == 0);
}

/* An id must be read after its node's state. One fence does that for many. */
static size_t sample_table(const hv_filter *filter, const hv_nodes *nodes, size_t stride)
{
    size_t passed = 0;
    for (uint64_t next = next_in_sample(0, stride), limit = hv_node_limit(nodes); next <= limit;) {
        uint32_t holders[HV_FIRST_SAMPLE];
        size_t count = 0;
        for (; next <= limit && count < HV_FIRST_SAMPLE; next = next_in_sample(next, stride))
            if (holds_id(nodes, (uint32_t)(next - 1)))
                holders[count++] = (uint32_t)(next - 1);
        atomic_thread_fence(memory_order_acquire);
        for (size_t nth = 0; nth < count; nth++)
            passed += hv_filter_passes(filter, hv_id(nodes, holders[nth]));
    }
    return passed;
}

static size_t sample_list(const hv_filter *filter, hv_nodes *nodes, size_t stride)
{
    size_t passed = 0;
    uint64_t position = 0, id, next = next_in_sample(0, stride);
    for (uint64_t nth = 1; hv_set_next(filter->allowed, &position, &id); nth++) {
        if (nth < next)
            continue;
        passed += hv_nodes_find_owner(nodes, id) != HV_NONE && hv_filter_passes(filter, id);
        next = next_in_sample(next, stride);
    }
    return passed;
}

/* Tries ever more ids, until one match more or less among them would change little. */
static double guess_matches(const hv_filter *filter, hv_graph *graph)
{
    hv_nodes *nodes = &graph->nodes;
    if (!hv_filter_is_active(filter))
        return (double)hv_id_count(nodes);
    bool by_list = hv_filter_scans_list(filter, nodes);
    size_t stride =
        (by_list ? filter->allowed->count : hv_node_limit_relaxed(nodes)) / HV_FIRST_SAMPLE;
    for (;; stride /= HV_SAMPLE_GROWTH) {
        stride = hv_max(stride, HV_LEAST_SAMPLE_STRIDE);
        size_t passed =
            by_list ? sample_list(filter, nodes, stride) : sample_table(filter, nodes, stride);
        double cost = cost_of_scan(filter, graph, (double)passed * (double)stride);
        double one_more = cost_of_scan(filter, graph, (double)(passed + 1) * (double)stride) - cost;
        if (one_more * HV_SAMPLE_RESOLUTION <= cost || stride == HV_LEAST_SAMPLE_STRIDE)
            return (double)passed * (double)stride;
    }
}

/* ---- The choice ------------------------------------------------------------------------------ */

static double cost_of_walk(const hv_filter *filter, const hv_layout *layout, double hops,
                           double measured)
{
    double vector = (double)layout->walk_vector_bytes;
    double hop = (layout->bits ? HV_SKETCH_HOP_COST : HV_CLASSIC_HOP_COST) +
                 ((double)layout->vector + vector) * HV_WALKED_BYTE_COST;
    double measure = HV_MEASURE_COST + (HV_RECORD_UNIT + vector) * HV_WALKED_BYTE_COST;
    return (hops * hop + measured * measure) * (filter->for_cursor ? HV_CURSOR_WALK_FACTOR : 1);
}

/* The bytes that the hops do not account for are of nodes that were only measured. */
static double cost_so_far(const hv_filter *filter, const hv_operation *op)
{
    const hv_layout *layout = &op->graph->layout;
    double hops = (double)op->counts.hops, vector = (double)layout->walk_vector_bytes;
    double other_bytes = (double)op->counts.bytes_read - hops * ((double)layout->vector + vector);
    return cost_of_walk(filter, layout, hops, other_bytes / (HV_RECORD_UNIT + vector));
}

/* Whether the rest of the walk would cost more than the scan, even if matches came from now on a
 * little faster than so far, or as thickly as they lie in the whole index. */
static bool looks_hopeless(const hv_filter *filter, const hv_graph *graph, size_t wanted,
                           double spent)
{
    if (filter->passed >= wanted || filter->passed == filter->tested)
        return false;
    double tested = (double)filter->tested;
    double nearby = ((double)filter->passed + HV_LUCKY_MATCHES) / tested;
    double overall = filter->matches / ((double)hv_id_count(&graph->nodes) + 1);
    double needed = (double)wanted * (graph->layout.bits ? HV_MATCHES_PER_WANTED : 1);
    double hits = needed / (nearby > overall ? nearby : overall);
    return (hits - tested) * (spent - filter->descent_cost) / tested > filter->scan_cost;
}

/* What a walk may spend, as a share of the scan's cost. */
static double allowed_share(const hv_filter *filter, const hv_graph *graph, size_t wanted,
                            double spent)
{
    if (looks_hopeless(filter, graph, wanted, spent))
        return HV_HOPELESS_SHARE;
    double progress = filter->passed < wanted ? (double)filter->passed / (double)wanted : 1;
    return HV_UNEARNED_SHARE + (1 - HV_UNEARNED_SHARE) * progress;
}

/* Nothing tells beforehand whether the matches lie near the query, where a walk is short however
 * few they are. So a walk may spend what the scan would cost, and the two together cost at most
 * twice the scan. It starts with only a part of that, and earns the rest by finding matches. It
 * loses most of it if they come too slowly. */
bool hv_filter_prefers_scan(hv_filter *filter, const hv_operation *op, size_t wanted)
{
    hv_graph *graph = op->graph;
    double spent = cost_so_far(filter, op);
    if (!filter->started) {
        filter->started = true;
        filter->spent_before = spent;
        filter->scan_cost = cost_of_scan(filter, graph, 0);
    }
    spent -= filter->spent_before;
    if (filter->tested == 0)
        filter->descent_cost = spent;
    double least_hops = (double)wanted / HV_WANTED_PER_LEAST_HOP + HV_LEAST_EXTRA_HOPS;
    double least = cost_of_walk(filter, &graph->layout, least_hops, (double)wanted);
    double cost = spent > least ? spent : least;
    if (cost <= allowed_share(filter, graph, wanted, spent) * filter->scan_cost)
        return false;
    if (!filter->sampled) {
        filter->sampled = true;
        filter->matches = guess_matches(filter, graph);
        filter->scan_cost = cost_of_scan(filter, graph, filter->matches);
    }
    return cost > allowed_share(filter, graph, wanted, spent) * filter->scan_cost;
}
