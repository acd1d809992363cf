/* Telling a crowd. */
#include "graph/search/crowd.h"

#include <math.h>

hopvec_status hv_is_crowd(hv_operation *op, const hv_point *query, const hv_hit *first,
                          const hv_hit *last, hv_point *member, bool *crowd)
{
    *crowd = false;
    if (last->distance - first->distance > fabsf(first->distance) / HV_CROWD_SPREAD_DIVISOR)
        return HOPVEC_OK; /* Seen from afar, a crowd is all at one distance. */
    hv_pin pin;
    HV_TRY(hv_pin_if_present(op, first->node, HV_ACCESS_NORMAL, &pin));
    if (!hv_pinned(&pin))
        return HOPVEC_OK;
    hv_point_set_record(member, hv_pinned(&pin));
    hv_unpin(op, &pin);
    HV_TRY(hv_pin_if_present(op, last->node, HV_ACCESS_NORMAL, &pin));
    if (!hv_pinned(&pin))
        return HOPVEC_OK;
    hv_measure apart = hv_measure_quickly(member, hv_pinned(&pin), NULL);
    hv_unpin(op, &pin);
    /* An inner product is no distance to compare with, so the vectors' own norm serves. */
    *crowd = query->geometry == HV_GEOMETRY_IP
                 ? apart.raw * HV_CROWD_TIGHTNESS * HV_CROWD_TIGHTNESS < member->squared_norm
                 : apart.distance * HV_CROWD_TIGHTNESS < first->distance;
    return HOPVEC_OK;
}
