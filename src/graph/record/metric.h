/* What sets the metrics apart. The rest of the core asks these rules, never which metric it has. */
#ifndef HOPVEC_GRAPH_RECORD_METRIC_H
#define HOPVEC_GRAPH_RECORD_METRIC_H

#include "hopvec.h"

/* A way to measure two points. Smaller is nearer. point.c measures in each, and query.c estimates
 * in each from sketches. */
typedef enum hv_geometry {
    HV_GEOMETRY_L2, /* The squared distance. */
    HV_GEOMETRY_IP, /* -2 <q, c>. */
    /* The squared distance between x / |x|^2 and y / |y|^2. An inner-product graph is built in it:
     * it is a metric, and the long vectors, which win searches, lie close together (Zhou et al.,
     * "Moebius Transformation for Fast Inner Product Search on Graph", NeurIPS 2019). */
    HV_GEOMETRY_INVERTED
} hv_geometry;

typedef struct hv_metric_rules {
    bool unit_length;           /* Vectors and queries are scaled to it before they are measured. */
    hv_geometry query_geometry; /* In which queries are answered. */
    hv_geometry link_geometry;  /* In which links are chosen. */
    float (*reported)(float distance); /* From the query geometry to what the caller sees. */
} hv_metric_rules;

/* NULL for a value that is no metric. */
const hv_metric_rules *hv_rules_of(hopvec_metric metric);

#endif
