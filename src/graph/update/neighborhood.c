/* Measuring a neighbourhood, by sketches or by reading each neighbour. */
#include "graph/update/neighborhood.h"

#include <math.h>
#include <string.h>

static uint32_t live_links(const hv_graph *graph, const hv_record *record)
{
    uint32_t live = record->occupied;
    HV_EACH_POSITION (position, hv_dead_records(&graph->nodes) ? record->occupied : 0) {
        uint32_t node = record->links[position];
        live ^= (uint32_t)(!hv_is_peer(node) && !hv_is_live(&graph->nodes, node)) << position;
    }
    return live;
}

/* From squared Euclidean distances between a vector and the neighbours, to the link geometry. */
static void to_link_geometry(const hv_layout *layout, const hv_record *record, float squared_norm,
                             float distances[HV_LINKS])
{
    if (!hv_has_inverted_links(layout))
        return;
    const float *norms = hv_part(record, layout->neighbor_norms);
    for (size_t position = 0; position < HV_LINKS; position++)
        distances[position] =
            hv_link_distance(layout, distances[position], squared_norm, norms[position]);
}

static void read_lengths(const hv_layout *layout, const hv_record *record, hv_neighborhood *around)
{
    memcpy(around->from_center, hv_part(record, layout->lengths), sizeof around->from_center);
    to_link_geometry(layout, record, record->squared_norm, around->from_center);
}

/* With d from the center to the candidate and r a link, |d - r|^2 = |d|^2 + |r|^2 - 2 <d, r>, and
 * the link's sketch estimates that product. `direction` is 1 if the pair's difference is d, and -1
 * if it is -d. */
static void estimate_by_sketches(const hv_pair *pair, const hv_record *record, float direction,
                                 float candidate_norm, hv_neighborhood *around)
{
    const hv_graph *graph = pair->op->graph;
    const hv_layout *layout = &graph->layout;
    const void *sketches = hv_part(record, layout->sketches);
    hv_table_scale scale = {pair->difference.scale.step * direction,
                            pair->difference.scale.offset * direction};
    float products[HV_LINKS];
    graph->kernels->scan(sketches, pair->difference.bytes, layout->bits, scale, sketches, products);
    graph->kernels->estimate(products, hv_part(record, layout->lengths),
                             hv_part(record, layout->slope), pair->length, 0,
                             around->from_candidate);
    to_link_geometry(layout, record, candidate_norm, around->from_candidate);
    read_lengths(layout, record, around);
    around->live = live_links(graph, record);
}

static hopvec_status measure_neighbors(hv_operation *op, hv_peers peers, const hv_record *header,
                                       const hv_point *center, const hv_point *candidate,
                                       hv_neighborhood *around)
{
    const hv_graph *graph = op->graph;
    *around = (hv_neighborhood){.live = live_links(graph, header)};
    HV_EACH_POSITION (position, around->live) {
        uint32_t later = around->live & ~1u << position;
        const void *next =
            later ? hv_peek_node_or_peer(op, peers, header->links[HV_LOWEST_BIT(later)]) : NULL;
        hv_prefetch_part(next, 0, 1);
        hv_pin pin;
        HV_TRY(hv_pin_node_or_peer(op, peers, header->links[position], &pin));
        const hv_record *neighbor = hv_pinned(&pin);
        if (!neighbor) {
            around->live &= ~(1u << position);
            continue;
        }
        around->from_center[position] =
            hv_measure_quickly(center, neighbor, hv_vector_of(&graph->layout, next)).distance;
        around->from_candidate[position] = hv_measure_quickly(candidate, neighbor, NULL).distance;
        hv_unpin_node_or_peer(op, header->links[position], &pin);
    }
    return HOPVEC_OK;
}

hopvec_status hv_neighborhood_of_query(hv_pair *pair, const hv_record *own, hv_neighborhood *around)
{
    if (!pair->op->graph->layout.bits)
        return measure_neighbors(pair->op, pair->peers, own, &pair->query->point, &pair->other,
                                 around);
    estimate_by_sketches(pair, own, 1, pair->squared_norm, around);
    return HOPVEC_OK;
}

hopvec_status hv_neighborhood_of_pair_node(hv_pair *pair, hv_record *header,
                                           hv_neighborhood *around)
{
    bool has_sketches = pair->op->graph->layout.bits != 0;
    const hv_point *query = &pair->query->point;
    hv_pin pin;
    HV_TRY(hv_pin_if_present(pair->op, pair->node, HV_ACCESS_NORMAL, &pin));
    const hv_record *record = hv_pinned(&pin);
    pair->present = record != NULL;
    if (!record)
        return HOPVEC_OK;
    *header = *record;
    if (has_sketches)
        estimate_by_sketches(pair, record, -1, query->squared_norm, around);
    hv_unpin(pair->op, &pin);
    return has_sketches
               ? HOPVEC_OK
               : measure_neighbors(pair->op, pair->peers, header, &pair->other, query, around);
}

hopvec_status hv_neighborhood_of_node(hv_operation *op, hv_query *query, hv_point *center,
                                      uint32_t node, uint8_t occlusion, hv_record *header,
                                      hv_neighborhood *around, bool *present)
{
    const hv_layout *layout = &op->graph->layout;
    hv_pin pin;
    HV_TRY(hv_pin_if_present(op, node, HV_ACCESS_NORMAL, &pin));
    const hv_record *record = hv_pinned(&pin);
    *present = record != NULL;
    if (!record)
        return HOPVEC_OK;
    *header = *record;
    header->occupied = hv_occluded_at_most(header, header->occupied, occlusion);
    if (!layout->bits) {
        hv_point_set_record(center, record);
        hv_unpin(op, &pin);
        return measure_neighbors(op, (hv_peers){0}, header, center, &query->point, around);
    }
    hv_estimates estimates;
    hv_estimate(query, record, hv_measure_quickly(&query->point, record, NULL), INFINITY, NULL,
                &estimates);
    memcpy(around->from_candidate, estimates.distances, sizeof around->from_candidate);
    read_lengths(layout, record, around);
    around->live = live_links(op->graph, header);
    hv_unpin(op, &pin);
    return HOPVEC_OK;
}

hopvec_status hv_neighborhood_as_stored(hv_operation *op, uint32_t node, hv_record *header,
                                        hv_neighborhood *around)
{
    hv_pin pin;
    HV_TRY(hv_pin_record(op, node, HV_ACCESS_NORMAL, &pin));
    *header = *hv_pinned(&pin);
    read_lengths(&op->graph->layout, hv_pinned(&pin), around);
    hv_unpin(op, &pin);
    around->live = live_links(op->graph, header);
    return HOPVEC_OK;
}
