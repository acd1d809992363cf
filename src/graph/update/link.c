/* Planning links, and writing them into records. */
#include "graph/update/link.h"

#include "base/little_endian.h"
#include "os/serial_clock.h"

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
        hv_pair_make_sketch(pair);
        set_factors(pair, pair->query_product, pair->squared_norm, &link);
        write_link(graph, own, &link, pair->sketch, pair->node);
    }
    return HOPVEC_OK;
}

/* Whether the pair's node would take the inward link, and in which position. */
static hopvec_status select_inward(hv_pair *pair, bool force, hv_planned_link *planned)
{
    hv_link *link = &planned->link;
    hv_neighborhood around;
    hv_record header;
    link->selection.position = HV_NO_POSITION;
    HV_TRY(hv_neighborhood_of_pair_node(pair, &header, &around));
    if (!pair->present)
        return HOPVEC_OK;
    hv_select_link(&pair->op->graph->nodes, pair->node, &header, &around, link_length(pair), force,
                   &link->selection);
    planned->seen_occupied = header.occupied;
    memcpy(planned->seen_links, header.links, sizeof planned->seen_links);
    memcpy(planned->apart, around.from_candidate, sizeof planned->apart);
    return HOPVEC_OK;
}

/* Its signs are the outward link's reversed, and its center is one difference further on. */
static void reverse_sketch(const hv_pair *pair, hv_link *link, uint8_t *sketch)
{
    set_factors(pair, -(pair->query_product + pair->difference_product),
                pair->query->point.squared_norm, link);
    const uint8_t *outward = pair->sketch;
    for (size_t at = 0, size = pair->op->graph->layout.bits / 8; at < size; at += sizeof(uint32_t))
        hv_store32(sketch + at, ~hv_load32(outward + at));
}

hopvec_status hv_plan_inward(hv_pair *pair, hv_planned_link *planned, uint8_t *sketch)
{
    HV_TRY(select_inward(pair, false, planned));
    if (hv_is_taken(&planned->link))
        reverse_sketch(pair, &planned->link, sketch);
    return HOPVEC_OK;
}

/* ---- Changing records ------------------------------------------------------------------------ */

/* A link, ready to be written. */
typedef struct new_link {
    uint32_t from, to;
    const hv_planned_link *planned;
    const uint8_t *sketch;
} new_link;

/* False if the plan is out of date. A link that it would replace may also have become protected. */
static bool write_as_planned(const hv_graph *graph, const new_link *link, hv_record *record)
{
    const hv_planned_link *planned = link->planned;
    unsigned position = planned->link.selection.position;
    bool holds = record->occupied == planned->seen_occupied &&
                 memcmp(record->links, planned->seen_links, sizeof record->links) == 0 &&
                 !(record->occupied >> position & 1 &&
                   hv_is_protected(&graph->nodes, link->from, record->links[position]));
    if (holds)
        write_link(graph, record, &planned->link, link->sketch, link->to);
    return holds;
}

static hopvec_status make_as_writer(hv_operation *op, const new_link *link, bool *made)
{
    hv_record *record = NULL;
    HV_TRY(hv_begin_change(op, link->from, HV_MODIFY, &record));
    *made = write_as_planned(op->graph, link, record);
    hv_end_change(op, link->from);
    return HOPVEC_OK;
}

/* Most records are dirty already, and need no turn. */
static hopvec_status make_for_writer(hv_pair *pair, const new_link *link, bool *made)
{
    hv_graph *graph = pair->op->graph;
    hv_record *record = (hv_record *)hv_pool_begin_further_change(&graph->pool, link->from);
    if (record) {
        *made = write_as_planned(graph, link, record);
        hv_pool_end_further_change(&graph->pool, link->from);
        return HOPVEC_OK;
    }
    pthread_mutex_lock(pair->writers_turn);
    hv_begin_serial_step();
    const void *holder = hv_mutex_borrow(graph->pool.writer);
    hopvec_status status = make_as_writer(pair->op, link, made);
    hv_mutex_hand_back(graph->pool.writer, holder);
    hv_end_serial_step();
    pthread_mutex_unlock(pair->writers_turn);
    return status;
}

static hopvec_status make_link(hv_pair *pair, new_link link, bool *made)
{
    HV_ASSERT(G1, hv_has_record(&pair->op->graph->nodes, link.to));
    HV_ASSERT(G3, hv_state(&pair->op->graph->nodes, link.to) != HV_DOOMED);
    return pair->writers_turn ? make_for_writer(pair, &link, made)
                              : make_as_writer(pair->op, &link, made);
}

/* For a link that has just been selected, and whose pair has its sketch. */
static hopvec_status make_inward(hv_pair *pair, hv_planned_link *planned, uint32_t to, bool *made)
{
    uint8_t sketch[MAX_SKETCH_BYTES];
    reverse_sketch(pair, &planned->link, sketch);
    return make_link(pair, (new_link){pair->node, to, planned, sketch}, made);
}

static hopvec_status has_link(hv_operation *op, uint32_t from, uint32_t to, bool *linked)
{
    hv_pin pin;
    HV_TRY(hv_pin_record(op, from, HV_ACCESS_NORMAL, &pin));
    *linked = hv_links_to(hv_pinned(&pin), to);
    hv_unpin(op, &pin);
    return HOPVEC_OK;
}

hopvec_status hv_offer_inward(hv_pair *pair, uint32_t to)
{
    hv_planned_link planned;
    bool linked;
    HV_TRY(has_link(pair->op, pair->node, to, &linked));
    if (linked)
        return HOPVEC_OK;
    HV_TRY(select_inward(pair, false, &planned));
    return hv_is_taken(&planned.link) ? make_inward(pair, &planned, to, &linked) : HOPVEC_OK;
}

static hopvec_status offer_afresh(hv_pair *pair, uint32_t from, uint32_t to, bool force)
{
    hv_planned_link planned;
    bool linked;
    hv_pin pin;
    HV_TRY(has_link(pair->op, from, to, &linked));
    if (linked)
        return HOPVEC_OK;
    HV_TRY(hv_pin_record(pair->op, to, HV_ACCESS_NORMAL, &pin));
    hv_point_set_record(&pair->query->point, hv_pinned(&pin));
    hv_unpin(pair->op, &pin);
    HV_TRY(hv_pair_measure(pair, from, NULL, NULL));
    HV_TRY(select_inward(pair, force, &planned));
    if (hv_is_taken(&planned.link)) {
        hv_query_rotate(pair->query);
        hv_pair_make_sketch(pair);
        HV_TRY(make_inward(pair, &planned, to, &linked));
    }
    if (force && !linked)
        return HV_FAIL(HOPVEC_CORRUPT, "node %u has no link that it could give up", from);
    return HOPVEC_OK;
}

hopvec_status hv_offer_link(hv_pair *scratch, uint32_t from, uint32_t to)
{
    return offer_afresh(scratch, from, to, false);
}

static uint32_t changed_positions(const hv_planned_link *planned, const hv_record *header)
{
    uint32_t changed = ~planned->seen_occupied;
    for (unsigned position = 0; position < HV_LINKS; position++)
        changed |= (uint32_t)(header->links[position] != planned->seen_links[position]) << position;
    return changed & header->occupied;
}

/* Measures only the links that the plan has not seen. The sketch and its factors still hold. */
static hopvec_status offer_again(hv_pair *pair, new_link link)
{
    hv_operation *op = pair->op;
    hv_point *end = &pair->query->point;
    hv_planned_link mended = *link.planned;
    hv_neighborhood around;
    hv_record header;
    hv_pin pin;
    bool made;
    HV_TRY(hv_neighborhood_as_stored(op, link.from, &header, &around));
    if (hv_links_to(&header, link.to))
        return HOPVEC_OK;
    uint32_t changed = changed_positions(&mended, &header) & around.live;
    if (HV_COUNT_BITS(changed) > HV_MOST_LINKS_MEASURED)
        return hv_offer_link(pair, link.from, link.to);
    HV_TRY(hv_pin_record(op, link.to, HV_ACCESS_NORMAL, &pin));
    hv_point_set_record(end, hv_pinned(&pin));
    hv_unpin(op, &pin);
    memcpy(around.from_candidate, mended.apart, sizeof mended.apart);
    HV_EACH_POSITION (position, changed) {
        HV_TRY(hv_pin_record(op, header.links[position], HV_ACCESS_NORMAL, &pin));
        around.from_candidate[position] = hv_measure_quickly(end, hv_pinned(&pin), NULL).distance;
        hv_unpin(op, &pin);
    }
    float length =
        hv_link_distance(end->layout, mended.link.length, end->squared_norm, header.squared_norm);
    hv_select_link(&op->graph->nodes, link.from, &header, &around, length, false,
                   &mended.link.selection);
    if (!hv_is_taken(&mended.link))
        return HOPVEC_OK;
    mended.seen_occupied = header.occupied;
    memcpy(mended.seen_links, header.links, sizeof mended.seen_links);
    link.planned = &mended;
    return make_link(pair, link, &made);
}

hopvec_status hv_apply_link(hv_pair *scratch, const hv_planned_link *planned, const uint8_t *sketch,
                            uint32_t from, uint32_t to)
{
    new_link link = {from, to, planned, sketch};
    bool made = false;
    HV_TRY(make_link(scratch, link, &made));
    if (made)
        return HOPVEC_OK;
    /* Without sketches a record does not keep the lengths of its links. */
    return scratch->op->graph->layout.bits ? offer_again(scratch, link)
                                           : hv_offer_link(scratch, from, to);
}

hopvec_status hv_force_link(hv_pair *scratch, uint32_t from, uint32_t to)
{
    return offer_afresh(scratch, from, to, true);
}
