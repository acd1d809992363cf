/* Planning and making links. Plans need no lock; making one takes the writer's. */
#include "graph/update/link.h"

#include "base/error.h"
#include "base/little_endian.h"

#include <math.h>

/* A bridge is a link far longer than the record's others, that none of them stands in for. It leads
 * out of a tight cluster, so a record keeps a few however bad their length makes them. */
#define MAX_BRIDGES 8
#define MAX_BRIDGE_OCCLUSION 92 /* 1.2 squared, which is DiskANN's slack. */
#define BRIDGE_EXPONENTS 2      /* Four times the squared lengths' geometric mean. */

static uint32_t usable_lanes(hv_graph *graph, const hv_record *record)
{
    return graph->dead_records ? hv_live_lanes(graph, record) : record->lanes;
}

static void read_lengths(const hv_layout *layout, const hv_record *record, hv_survey *survey)
{
    memcpy(survey->lengths, hv_part(record, layout->lengths), sizeof survey->lengths);
    if (layout->metric != HOPVEC_METRIC_IP)
        return;
    const float *norms = hv_part(record, layout->norms);
    for (size_t lane = 0; lane < HV_LINKS; lane++)
        survey->lengths[lane] =
            hv_link_distance(layout, survey->lengths[lane], record->size, norms[lane]);
}

/* `direction` is 1 if the residual runs from the record's vector to the newcomer, else -1. */
static void survey_by_sketches(hv_workspace *work, const hv_record *record, const hv_pair *pair,
                               float direction, hv_survey *survey)
{
    hv_graph *graph = work->graph;
    const hv_layout *layout = &graph->layout;
    const float *lengths = hv_part(record, layout->lengths);
    hv_table_scale scale = {pair->table_scale.step * direction,
                            pair->table_scale.offset * direction};
    float products[HV_LINKS];
    graph->kernels->scan(hv_part(record, layout->codes), work->probe.residual_tables, layout->bits,
                         scale, hv_part(record, layout->codes), products);
    graph->kernels->estimate(products, lengths, hv_part(record, layout->slope), pair->length, 0,
                             survey->gaps);
    read_lengths(layout, record, survey);
    survey->lanes = usable_lanes(graph, record);
    if (layout->metric != HOPVEC_METRIC_IP)
        return;
    const float *norms = hv_part(record, layout->norms);
    float newcomer_norm = direction > 0 ? pair->norm : work->probe.norm;
    for (size_t lane = 0; lane < HV_LINKS; lane++)
        survey->gaps[lane] =
            hv_link_distance(layout, survey->gaps[lane], newcomer_norm, norms[lane]);
}

static hopvec_status survey_by_vectors(hv_workspace *work, const hv_record *header,
                                       const hv_probe *owner, const hv_probe *newcomer,
                                       hv_survey *survey)
{
    hv_pool *pool = &work->graph->pool;
    *survey = (hv_survey){.lanes = usable_lanes(work->graph, header)};
    HV_EACH_LANE (lane, survey->lanes) {
        uint32_t later = survey->lanes & ~1u << lane;
        const void *ahead = later ? hv_pool_peek(pool, header->links[HV_LOWEST_BIT(later)]) : NULL;
        hv_prefetch_record(ahead, 0, 1);
        hv_pin pin;
        hopvec_status status = hv_work_pin(work, header->links[lane], HV_ACCESS_NORMAL, &pin);
        if (status == HOPVEC_NOT_FOUND) {
            survey->lanes &= ~(1u << lane);
            continue;
        }
        HV_TRY(status);
        const hv_record *record = hv_pinned(&pin);
        survey->lengths[lane] = hv_measure_quickly(owner, record, ahead ? ahead : record).distance;
        survey->gaps[lane] = hv_measure_quickly(newcomer, record, record).distance;
        hv_pool_unpin(pool, &pin);
    }
    return HOPVEC_OK;
}

/* Without sketches, the residual buffer holds the other node's vector. */
static hv_probe other_probe(const hv_workspace *work, const hv_pair *pair)
{
    hv_probe probe = work->probe;
    probe.point = probe.residual;
    probe.norm = pair->norm;
    return probe;
}

static uint32_t lanes_occluded_at_most(const hv_record *header, uint32_t lanes, uint8_t occlusion)
{
    uint32_t chosen = 0;
    HV_EACH_LANE (lane, lanes)
        chosen |= (uint32_t)(header->occlusion[lane] <= occlusion) << lane;
    return chosen;
}

hopvec_status hv_survey_links(hv_workspace *work, uint32_t node, uint8_t occlusion,
                              hv_record *header, hv_survey *survey)
{
    hv_graph *graph = work->graph;
    hv_probe owner = other_probe(work, &(hv_pair){0});
    hv_pin pin;
    HV_TRY(hv_work_pin(work, node, HV_ACCESS_NORMAL, &pin));
    const hv_record *record = hv_pinned(&pin);
    *header = *record;
    header->lanes = lanes_occluded_at_most(header, header->lanes, occlusion);
    if (graph->layout.bits) {
        hv_estimate(&work->probe, record, hv_measure_quickly(&work->probe, record, record),
                    INFINITY, record, survey->gaps);
        read_lengths(&graph->layout, record, survey);
        survey->lanes = usable_lanes(graph, header);
    } else {
        hv_probe_set_record(&owner, record);
    }
    hv_pool_unpin(&graph->pool, &pin);
    return graph->layout.bits ? HOPVEC_OK
                              : survey_by_vectors(work, header, &owner, &work->probe, survey);
}

hopvec_status hv_pair_measure(hv_workspace *work, uint32_t node, const hv_record *own,
                              const void *ahead, hv_pair *pair)
{
    hv_graph *graph = work->graph;
    const hv_layout *layout = &graph->layout;
    hv_pin pin;
    HV_TRY(hv_work_pin(work, node, HV_ACCESS_NORMAL, &pin));
    const hv_record *record = hv_pinned(&pin);
    ahead = ahead ? ahead : record;
    hv_prefetch_record(ahead, 0, 1);
    hv_prefetch_record(ahead, layout->lengths, layout->bytes - layout->lengths);
    hv_measure measure = hv_measure_quickly(&work->probe, record, ahead);
    *pair = (hv_pair){
        .node = node,
        .same_vector = own && hv_record_same_vector(layout, own, record),
        .lost = record->lost,
        .length = measure.plain,
        .norm = hv_record_norm(layout, record),
    };
    if (layout->bits) {
        pair->table_scale = hv_probe_residual(&work->probe, record, measure.format, 1);
        graph->kernels->sign(work->probe.residual, work->probe.rotated, layout->bits, work->signs,
                             pair->sums);
    } else {
        hv_probe other = other_probe(work, pair);
        hv_probe_set_record(&other, record);
    }
    hv_pool_unpin(&graph->pool, &pin);
    return HOPVEC_OK;
}

static bool is_protected(hv_graph *graph, uint32_t from, uint32_t to)
{
    return from != HV_NONE && hv_node_at(&graph->nodes, to)->parent == from &&
           hv_state(&graph->nodes, to) == HV_LIVE;
}

/* Positive floats order like their bits, which are also roughly their logarithms. Integers let the
 * compiler vectorise. The lowest bits are left free for a lane. */
static inline int32_t magnitude(float value)
{
    int32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits & INT32_MAX & -HV_LINKS;
}

/* A link is the worse, the better others stand in for it and, to a lesser degree, the longer it is.
 * One that is barely occluded is better than any that is: those lead to other clusters. */
static inline int32_t badness(int32_t occlusion, float length)
{
    float squared = (float)((occlusion + 1) * (occlusion + 1)) * 0x1p-12f;
    int32_t rank = magnitude(squared * squared * length) / 2 & -HV_LINKS;
    return rank | (occlusion > HV_BARELY_OCCLUDED) << 30;
}

static inline bool is_bridge(int32_t occlusion, float length, int32_t mean)
{
    return (occlusion <= MAX_BRIDGE_OCCLUSION) &
           (magnitude(length) - mean > BRIDGE_EXPONENTS << 23);
}

/* The worst lane that may go, if it is worse than the offer; or else HV_LINKS. */
static unsigned worst_lane(hv_graph *graph, const hv_record *header, const hv_survey *survey,
                           const hv_link *link, int32_t occlusion, float length, bool force)
{
    int32_t scores[HV_LINKS], mean = 0, bridges = 0;
    for (int32_t lane = 0; lane < HV_LINKS; lane++) {
        scores[lane] = badness(link->occlusion[lane], survey->lengths[lane]) | lane;
        mean += magnitude(survey->lengths[lane]) / HV_LINKS;
    }
    for (size_t lane = 0; lane < HV_LINKS; lane++)
        bridges += is_bridge(link->occlusion[lane], survey->lengths[lane], mean);
    bool offers_bridge = is_bridge(occlusion, length, mean);
    bool keeps_bridges = bridges + offers_bridge <= MAX_BRIDGES;
    int32_t offered = force || (offers_bridge && keeps_bridges)
                          ? -1
                          : badness(occlusion, length) | (HV_LINKS - 1);
    for (;;) {
        int32_t worst = -1;
        for (size_t lane = 0; lane < HV_LINKS; lane++)
            worst = scores[lane] > worst ? scores[lane] : worst;
        if (worst <= offered)
            return HV_LINKS;
        unsigned lane = (unsigned)worst % HV_LINKS;
        if (survey->lanes >> lane & 1 &&
            !(keeps_bridges && is_bridge(link->occlusion[lane], survey->lengths[lane], mean)) &&
            !is_protected(graph, link->from, header->links[lane]))
            return lane;
        scores[lane] = -1;
    }
}

/* Of two links, the shorter occludes the longer by the longer's length over the gap between their
 * ends. Above 1, which is stored as 64, HNSW's heuristic would drop the longer. */
static void choose_lane(hv_graph *graph, const hv_record *header, hv_survey *survey, float length,
                        bool force, hv_link *link)
{
    int32_t own = 0, occlusions[HV_LINKS];
    HV_EACH_LANE (lane, ~survey->lanes)
        survey->gaps[lane] = INFINITY;
    for (size_t lane = 0; lane < HV_LINKS; lane++) {
        float other = survey->lengths[lane], gap = survey->gaps[lane];
        float ratio = 64 * ((other > length ? other : length) / (gap > 0 ? gap : 0));
        ratio = ratio < 255 ? ratio : 255;
        int32_t occlusion = (int32_t)(ratio > 0 ? ratio : 0), shorter = -(other <= length);
        own = (occlusion & shorter) > own ? occlusion & shorter : own;
        occlusions[lane] = occlusion & ~shorter;
    }
    for (size_t lane = 0; lane < HV_LINKS; lane++) {
        uint8_t before = header->occlusion[lane], occlusion = (uint8_t)occlusions[lane];
        link->occlusion[lane] = occlusion > before ? occlusion : before;
    }
    /* A good link to a dead node is left for the sweep, which finds it an heir. */
    uint32_t vacant = ~survey->lanes;
    if (!force)
        vacant &= ~lanes_occluded_at_most(header, header->lanes & vacant, HV_BARELY_OCCLUDED);
    if (vacant)
        link->lane = HV_LOWEST_BIT(vacant);
    else
        link->lane = worst_lane(graph, header, survey, link, own, length, force);
    if (link->lane < HV_LINKS)
        link->occlusion[link->lane] = (uint8_t)own;
}

/* `center_product` is <Rc, s> for the record c that gets the link. */
static void set_factors(const hv_pair *pair, float center_product, float norm, hv_link *link)
{
    link->length = pair->length;
    link->slope = pair->sums[0] > 0 ? 2 * (pair->length / pair->sums[0]) : 0;
    link->base = pair->length + link->slope * center_product;
    link->norm = norm;
}

static void write_link(const hv_graph *graph, hv_record *record, const hv_link *link,
                       const uint8_t *signs, uint32_t to)
{
    const hv_layout *layout = &graph->layout;
    unsigned lane = link->lane;
    record->links[lane] = to;
    record->lanes |= 1u << lane;
    memcpy(record->occlusion, link->occlusion, sizeof record->occlusion);
    if (!layout->bits)
        return;
    ((float *)hv_part_to_change(record, layout->base))[lane] = link->base;
    ((float *)hv_part_to_change(record, layout->slope))[lane] = link->slope;
    ((float *)hv_part_to_change(record, layout->lengths))[lane] = link->length;
    if (layout->metric == HOPVEC_METRIC_IP)
        ((float *)hv_part_to_change(record, layout->norms))[lane] = link->norm;
    graph->kernels->set_lane(hv_part_to_change(record, layout->codes), layout->bits, lane, signs);
}

static float link_length(const hv_workspace *work, const hv_pair *pair)
{
    return hv_link_distance(&work->graph->layout, pair->length, work->probe.norm, pair->norm);
}

hopvec_status hv_link_outward(hv_workspace *work, const hv_pair *pair, uint32_t own_node,
                              hv_record *own, bool *taken)
{
    const hv_layout *layout = &work->graph->layout;
    hv_link link = {.from = own_node};
    hv_survey survey = {0};
    if (layout->bits) {
        survey_by_sketches(work, own, pair, 1, &survey);
        set_factors(pair, pair->sums[1], pair->norm, &link);
    } else {
        hv_probe other = other_probe(work, pair);
        HV_TRY(survey_by_vectors(work, own, &work->probe, &other, &survey));
    }
    choose_lane(work->graph, own, &survey, link_length(work, pair), false, &link);
    *taken = link.lane < HV_LINKS;
    if (*taken)
        write_link(work->graph, own, &link, work->signs, pair->node);
    return HOPVEC_OK;
}

hopvec_status hv_link_plan_inward(hv_workspace *work, const hv_pair *pair, bool force,
                                  hv_link *link, uint8_t *signs)
{
    const hv_layout *layout = &work->graph->layout;
    hv_survey survey = {0};
    hv_pin pin;
    HV_TRY(hv_work_pin(work, pair->node, HV_ACCESS_NORMAL, &pin));
    hv_record header = *hv_pinned(&pin);
    if (layout->bits)
        survey_by_sketches(work, hv_pinned(&pin), pair, -1, &survey);
    hv_pool_unpin(&work->graph->pool, &pin);
    link->from = pair->node;
    if (layout->bits) {
        /* The reverse link has the opposite signs, and its centre is one residual further on. */
        set_factors(pair, -(pair->sums[1] + pair->sums[0]), work->probe.norm, link);
        const uint8_t *outward = work->signs;
        for (size_t at = 0, size = layout->bits / 8; at < size; at += 4)
            hv_store32(signs + at, ~hv_load32(outward + at));
    } else {
        hv_probe other = other_probe(work, pair);
        HV_TRY(survey_by_vectors(work, &header, &other, &work->probe, &survey));
    }
    choose_lane(work->graph, &header, &survey, link_length(work, pair), force, link);
    link->seen_lanes = header.lanes;
    memcpy(link->seen_links, header.links, sizeof link->seen_links);
    return HOPVEC_OK;
}

/* Sets `*made` to false, changing nothing, if the plan is out of date. */
static hopvec_status make_link(hv_graph *graph, const hv_link *link, const uint8_t *signs,
                               uint32_t to, bool *made)
{
    hv_record *record = NULL;
    HV_TRY(hv_graph_begin_change(graph, link->from, false, &record));
    *made = record->lanes == link->seen_lanes &&
            memcmp(record->links, link->seen_links, sizeof record->links) == 0 &&
            !(record->lanes >> link->lane & 1 &&
              is_protected(graph, link->from, record->links[link->lane]));
    if (*made)
        write_link(graph, record, link, signs, to);
    hv_graph_end_change(graph, link->from);
    return HOPVEC_OK;
}

hopvec_status hv_link_apply(hv_workspace *work, const hv_link *link, const uint8_t *signs,
                            uint32_t to)
{
    bool made = false;
    HV_TRY(make_link(work->graph, link, signs, to, &made));
    return made ? HOPVEC_OK : hv_link_offer(work, link->from, to, false);
}

hopvec_status hv_link_inward(hv_workspace *work, const hv_pair *pair, uint32_t to, bool force)
{
    hv_record header;
    hv_link link;
    HV_TRY(hv_graph_copy(work->graph, pair->node, &header, sizeof header));
    if (hv_record_lane_of(&header, to) < HV_LINKS)
        return HOPVEC_OK;
    HV_TRY(hv_link_plan_inward(work, pair, force, &link, work->signs));
    bool made = false;
    if (link.lane < HV_LINKS)
        HV_TRY(make_link(work->graph, &link, work->signs, to, &made));
    if (force && !made)
        return HV_FAIL(HOPVEC_CORRUPT, "node %u has no link that it could give up", pair->node);
    return HOPVEC_OK;
}

hopvec_status hv_link_offer(hv_workspace *work, uint32_t from, uint32_t to, bool force)
{
    hv_graph *graph = work->graph;
    hv_pair pair;
    hv_pin pin;
    hv_record header;
    HV_TRY(hv_graph_copy(graph, from, &header, sizeof header));
    if (hv_record_lane_of(&header, to) < HV_LINKS)
        return HOPVEC_OK;
    HV_TRY(hv_graph_pin(graph, to, HV_ACCESS_NORMAL, &pin));
    hv_probe_set_record(&work->probe, hv_pinned(&pin));
    hv_pool_unpin(&graph->pool, &pin);
    hv_probe_rotate(&work->probe);
    HV_TRY(hv_pair_measure(work, from, NULL, NULL, &pair));
    return hv_link_inward(work, &pair, to, force);
}
