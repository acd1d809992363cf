/* Ranking a record's links. The loops are over all positions, in integers and without branches, so
 * that the compiler vectorises them. */
#include "graph/update/select.h"

#include "base/float_bits.h"

#include <math.h>

bool hv_is_protected(const hv_nodes *nodes, uint32_t from, uint32_t to)
{
    return from != HV_NONE && hv_parent(nodes, to) == from && hv_is_live(nodes, to);
}

/* Positive floats order like their bits, which are also roughly their logarithms. The lowest bits
 * are left free for a position. */
static inline int32_t magnitude(float value)
{
    return (int32_t)(hv_bits_of(value) & INT32_MAX) & -HV_LINKS;
}

/* A link is the worse, the greater occlusion^8 * length is. But one that is barely occluded is
 * better than any that is, since those lead to other clusters (heuristic 1). */
static inline int32_t badness(int32_t occlusion, float length)
{
    const float per_one_squared = 1.0f / (HV_OCCLUSION_ONE * HV_OCCLUSION_ONE);
    float squared = (float)((occlusion + 1) * (occlusion + 1)) * per_one_squared;
    float fourth = squared * squared;
    int32_t rank = magnitude(fourth * fourth * length) / 2 & -HV_LINKS;
    return rank | (occlusion > HV_BARELY_OCCLUDED) << 30;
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
    int32_t scores[HV_LINKS];
    for (int32_t position = 0; position < HV_LINKS; position++)
        scores[position] = badness(occlusions[position], lengths[position]) | position;
    int32_t offered = link.force ? -1 : badness(link.occlusion, link.length) | (HV_LINKS - 1);
    for (;;) {
        int32_t worst = -1;
        for (size_t position = 0; position < HV_LINKS; position++)
            worst = scores[position] > worst ? scores[position] : worst;
        if (worst <= offered)
            return HV_NO_POSITION;
        unsigned position = (unsigned)worst % HV_LINKS;
        if (around->live >> position & 1 &&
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
    uint32_t good = hv_occluded_at_most(header, header->occupied & vacant, HV_BARELY_OCCLUDED);
    if (!force && HV_COUNT_BITS(good) <= HV_MAX_AWAITING_HEIRS)
        vacant &= ~good;
    selection->position = vacant
                              ? HV_LOWEST_BIT(vacant)
                              : worst_position(nodes, header, around, selection->occlusion, link);
    if (selection->position != HV_NO_POSITION)
        selection->occlusion[selection->position] = (uint8_t)link.occlusion;
}
