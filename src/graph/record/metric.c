/* One row for each metric. */
#include "graph/record/metric.h"

#include <math.h>

static float euclidean(float squared)
{
    return sqrtf(squared);
}

/* Between unit vectors the squared distance is 2 - 2 cos. Rounding can take it past 4. */
static float one_minus_cosine(float squared)
{
    return squared > 4 ? 2 : squared / 2;
}

static float negated_product(float doubled)
{
    return doubled / 2;
}

static const hv_metric_rules rules[] = {
    [HOPVEC_METRIC_L2] = {false, HV_GEOMETRY_L2, HV_GEOMETRY_L2, euclidean},
    [HOPVEC_METRIC_COSINE] = {true, HV_GEOMETRY_L2, HV_GEOMETRY_L2, one_minus_cosine},
    [HOPVEC_METRIC_IP] = {false, HV_GEOMETRY_IP, HV_GEOMETRY_INVERTED, negated_product},
};

const hv_metric_rules *hv_rules_of(hopvec_metric metric)
{
    return (size_t)metric < sizeof rules / sizeof *rules && rules[metric].reported ? &rules[metric]
                                                                                   : NULL;
}
