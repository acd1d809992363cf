/* Ranking a record's links. The loops are over all positions, in integers and without branches, so
 * that the compiler vectorises them. */
#include "graph/update/select.h"

#include "base/float_bits.h"

#include <math.h>

#define FLOAT_FRACTION_BITS 23

bool hv_is_protected(const hv_nodes *nodes, uint32_t from, uint32_t to)
{
    return from != HV_NONE && hv_node_at(nodes, to)->parent == from && hv_is_live(nodes, to);
}

/* Positive floats order like their bits, which are also roughly their logarithms. The lowest bits
 * are left free for a position. */
static inline int32_t magnitude(float value)
{
    return (int32_t)(hv_bits_of(value) & INT32_MAX) & -HV_LINKS;
}

/* A link is the worse, the greater occlusion^4 * length is. But one that is barely occluded is
 * better than any that is, since those lead to other clusters (heuristic 2). */
static inline int32_t badness(int32_t occlusion, float length)
{
    const float per_one_squared = 1.0f / (HV_OCCLUSION_ONE * HV_OCCLUSION_ONE);
    float squared = (float)((occlusion + 1) * (occlusion + 1)) * per_one_squared;
    int32_t rank = magnitude(squared * squared * length) / 2 & -HV_LINKS;
    return rank | (occlusion > HV_BARELY_OCCLUDED) << 30;
}

/* A bridge leads out of a tight cluster (heuristic 1). `mean` is of the lengths' magnitudes. */
static inline bool is_bridge(int32_t occlusion, float length, int32_t mean)
{
    return (occlusion <= HV_MAX_BRIDGE_OCCLUSION) &
           (magnitude(length) - mean > HV_BRIDGE_DOUBLINGS << FLOAT_FRACTION_BITS);
}

/* The link that a record is offered. */
typedef struct offered_link {
    uint32_t from;
    float length;
    int32_t occlusion;
    bool force;
} offered_link;

/* The worst link that may go, if it is worse than the offer; or else HV_NO_POSITION. */
static unsigned worst_position(const hv_nodes *nodes, const hv_record *header,
                               const hv_neighborhood *around, const uint8_t *occlusions,
                               offered_link link)
{
    const float *lengths = around->from_center;
    int32_t scores[HV_LINKS], mean = 0, bridges = 0;
    for (int32_t position = 0; position < HV_LINKS; position++) {
        scores[position] = badness(occlusions[position], lengths[position]) | position;
        mean += magnitude(lengths[position]) / HV_LINKS;
    }
    for (size_t position = 0; position < HV_LINKS; position++)
        bridges += is_bridge(occlusions[position], lengths[position], mean);
    bool offers_bridge = is_bridge(link.occlusion, link.length, mean);
    bool keeps_bridges = bridges + offers_bridge <= HV_MAX_BRIDGES;
    int32_t offered = link.force || (offers_bridge && keeps_bridges)
                          ? -1
                          : badness(link.occlusion, link.length) | (HV_LINKS - 1);
    for (;;) {
        int32_t worst = -1;
        for (size_t position = 0; position < HV_LINKS; position++)
            worst = scores[position] > worst ? scores[position] : worst;
        if (worst <= offered)
            return HV_NO_POSITION;
        unsigned position = (unsigned)worst % HV_LINKS;
        if (around->live >> position & 1 &&
            !(keeps_bridges && is_bridge(occlusions[position], lengths[position], mean)) &&
            !hv_is_protected(nodes, link.from, header->links[position]))
            return position;
        scores[position] = -1;
    }
}

/* The new link occludes the longer ones, and the shorter ones occlude it. Fills `occlusions` for
 * the others, and returns its own. */
static int32_t occlude(const hv_record *header, hv_neighborhood *around, float length,
                       uint8_t *occlusions)
{
    int32_t own = 0, by_new[HV_LINKS];
    HV_EACH_POSITION (position, ~around->live)
        around->from_candidate[position] = INFINITY;
    for (size_t position = 0; position < HV_LINKS; position++) {
        float other = around->from_center[position], apart = around->from_candidate[position];
        float ratio =
            HV_OCCLUSION_ONE * ((other > length ? other : length) / (apart > 0 ? apart : 0));
        ratio = ratio < UINT8_MAX ? ratio : UINT8_MAX;
        int32_t occlusion = (int32_t)(ratio > 0 ? ratio : 0), shorter = -(other <= length);
        own = (occlusion & shorter) > own ? occlusion & shorter : own;
        by_new[position] = occlusion & ~shorter;
    }
    for (size_t position = 0; position < HV_LINKS; position++) {
        uint8_t before = header->occlusion[position], occlusion = (uint8_t)by_new[position];
        occlusions[position] = occlusion > before ? occlusion : before;
    }
    return own;
}

void hv_select_link(const hv_nodes *nodes, uint32_t from, const hv_record *header,
                    hv_neighborhood *around, float length, bool force, hv_selection *selection)
{
    offered_link link = {from, length, occlude(header, around, length, selection->occlusion),
                         force};
    /* A good link to a dead node is left for the sweep, which finds it an heir. */
    uint32_t vacant = ~around->live;
    if (!force)
        vacant &= ~hv_occluded_at_most(header, header->occupied & vacant, HV_BARELY_OCCLUDED);
    selection->position = vacant
                              ? HV_LOWEST_BIT(vacant)
                              : worst_position(nodes, header, around, selection->occlusion, link);
    if (selection->position != HV_NO_POSITION)
        selection->occlusion[selection->position] = (uint8_t)link.occlusion;
}
