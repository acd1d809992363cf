/* Planning links, and writing them into records. */
#include "graph/update/link.h"

#include "base/little_endian.h"

#include <string.h>

#define MAX_SKETCH_BYTES ((HOPVEC_MAX_DIM + 1) / 8)

static float link_length(const hv_pair *pair)
{
    const hv_point *query = &pair->query->point;
    return hv_link_distance(query->layout, pair->length, query->squared_norm, pair->squared_norm);
}

/* `center_product` is <Rc, s> for the record c that gets the link. */
static void set_factors(const hv_pair *pair, float center_product, float neighbor_norm,
                        hv_link *link)
{
    float product = pair->difference_product;
    link->length = pair->length;
    link->slope = product > 0 ? 2 * (pair->length / product) : 0;
    link->base = pair->length + link->slope * center_product;
    link->neighbor_norm = neighbor_norm;
}

static void write_link(const hv_graph *graph, hv_record *record, const hv_link *link,
                       const uint8_t *sketch, uint32_t to)
{
    const hv_layout *layout = &graph->layout;
    unsigned position = link->selection.position;
    record->links[position] = to;
    record->occupied |= 1u << position;
    memcpy(record->occlusion, link->selection.occlusion, sizeof record->occlusion);
    if (!layout->bits)
        return;
    ((float *)hv_part_to_change(record, layout->base))[position] = link->base;
    ((float *)hv_part_to_change(record, layout->slope))[position] = link->slope;
    ((float *)hv_part_to_change(record, layout->lengths))[position] = link->length;
    if (hv_has_inverted_links(layout))
        ((float *)hv_part_to_change(record, layout->neighbor_norms))[position] =
            link->neighbor_norm;
    graph->kernels->set_sketch(hv_part_to_change(record, layout->sketches), layout->bits, position,
                               sketch);
}

hopvec_status hv_offer_outward(hv_pair *pair, uint32_t own_node, hv_record *own, bool *taken)
{
    const hv_graph *graph = pair->op->graph;
    hv_neighborhood around;
    hv_link link;
    HV_TRY(hv_neighborhood_of_query(pair, own, &around));
    hv_select_link(&graph->nodes, own_node, own, &around, link_length(pair), false,
                   &link.selection);
    *taken = hv_is_taken(&link);
    if (*taken) {
        set_factors(pair, pair->query_product, pair->squared_norm, &link);
        write_link(graph, own, &link, pair->sketch, pair->node);
    }
    return HOPVEC_OK;
}

static hopvec_status plan_inward(hv_pair *pair, bool force, hv_planned_link *planned,
                                 uint8_t *sketch)
{
    const hv_graph *graph = pair->op->graph;
    hv_link *link = &planned->link;
    hv_neighborhood around;
    hv_record header;
    link->selection.position = HV_NO_POSITION;
    HV_TRY(hv_neighborhood_of_pair_node(pair, &header, &around));
    if (pair->present)
        hv_select_link(&graph->nodes, pair->node, &header, &around, link_length(pair), force,
                       &link->selection);
    if (!hv_is_taken(link))
        return HOPVEC_OK;
    /* Its signs are the outward link's reversed, and its center is one difference further on. */
    set_factors(pair, -(pair->query_product + pair->difference_product),
                pair->query->point.squared_norm, link);
    const uint8_t *outward = pair->sketch;
    for (size_t at = 0, size = graph->layout.bits / 8; at < size; at += sizeof(uint32_t))
        hv_store32(sketch + at, ~hv_load32(outward + at));
    planned->from = pair->node;
    planned->seen_occupied = header.occupied;
    memcpy(planned->seen_links, header.links, sizeof planned->seen_links);
    return HOPVEC_OK;
}

hopvec_status hv_plan_inward(hv_pair *pair, hv_planned_link *planned, uint8_t *sketch)
{
    return plan_inward(pair, false, planned, sketch);
}

/* A link that it would replace may also have become protected since. */
static bool plan_holds(const hv_nodes *nodes, const hv_planned_link *planned,
                       const hv_record *record)
{
    unsigned position = planned->link.selection.position;
    return record->occupied == planned->seen_occupied &&
           memcmp(record->links, planned->seen_links, sizeof record->links) == 0 &&
           !(record->occupied >> position & 1 &&
             hv_is_protected(nodes, planned->from, record->links[position]));
}

/* Changes nothing if the plan is out of date. */
static hopvec_status make_link(hv_operation *op, const hv_planned_link *planned,
                               const uint8_t *sketch, uint32_t to, bool *made)
{
    const hv_nodes *nodes = &op->graph->nodes;
    hv_record *record = NULL;
    HV_ASSERT(G1, hv_has_record(nodes, to));
    HV_ASSERT(G3, hv_state(nodes, to) != HV_DOOMED);
    HV_TRY(hv_begin_change(op, planned->from, HV_MODIFY, &record));
    *made = plan_holds(nodes, planned, record);
    if (*made)
        write_link(op->graph, record, &planned->link, sketch, to);
    hv_end_change(op, planned->from);
    return HOPVEC_OK;
}

/* For a pair whose node has no link to `to` yet. */
static hopvec_status offer_new_inward(hv_pair *pair, uint32_t to, bool force)
{
    hv_planned_link planned;
    uint8_t sketch[MAX_SKETCH_BYTES];
    bool made = false;
    HV_TRY(plan_inward(pair, force, &planned, sketch));
    if (hv_is_taken(&planned.link))
        HV_TRY(make_link(pair->op, &planned, sketch, to, &made));
    if (force && !made)
        return HV_FAIL(HOPVEC_CORRUPT, "node %u has no link that it could give up", pair->node);
    return HOPVEC_OK;
}

static hopvec_status has_link(hv_operation *op, uint32_t from, uint32_t to, bool *linked)
{
    hv_pin pin;
    HV_TRY(hv_pin_record(op, from, HV_ACCESS_SCAN, &pin));
    *linked = hv_links_to(hv_pinned(&pin), to);
    hv_unpin(op, &pin);
    return HOPVEC_OK;
}

hopvec_status hv_offer_inward(hv_pair *pair, uint32_t to)
{
    bool linked;
    HV_TRY(has_link(pair->op, pair->node, to, &linked));
    return linked ? HOPVEC_OK : offer_new_inward(pair, to, false);
}

static hopvec_status offer_afresh(hv_pair *pair, uint32_t from, uint32_t to, bool force)
{
    bool linked;
    hv_pin pin;
    HV_TRY(has_link(pair->op, from, to, &linked));
    if (linked)
        return HOPVEC_OK;
    HV_TRY(hv_pin_record(pair->op, to, HV_ACCESS_NORMAL, &pin));
    hv_point_set_record(&pair->query->point, hv_pinned(&pin));
    hv_unpin(pair->op, &pin);
    hv_query_rotate(pair->query);
    HV_TRY(hv_pair_measure(pair, from, NULL, NULL));
    return offer_new_inward(pair, to, force);
}

hopvec_status hv_apply_link(hv_pair *scratch, const hv_planned_link *planned, const uint8_t *sketch,
                            uint32_t to)
{
    bool made = false;
    HV_TRY(make_link(scratch->op, planned, sketch, to, &made));
    return made ? HOPVEC_OK : offer_afresh(scratch, planned->from, to, false);
}

hopvec_status hv_force_link(hv_pair *scratch, uint32_t from, uint32_t to)
{
    return offer_afresh(scratch, from, to, true);
}
