/* A probe: a point, prepared so that records can be measured against it.
 *
 * With R the rotation, c a node, n its neighbour and q the probe, a link stores
 *
 *     r = R(n - c)     s = sign(r)     slope = 2|r|^2 / <r, s>     base = |r|^2 + slope <Rc, s>
 *
 * and then |q - n|^2 is about |q - c|^2 + base - slope <Rq, s>. This is RaBitQ's estimator (Gao and
 * Long, SIGMOD 2024), placed on links as in SymphonyQG (Gou et al., arXiv 2411.12229). */
#ifndef HOPVEC_GRAPH_PROBE_H
#define HOPVEC_GRAPH_PROBE_H

#include "graph/nodes/graph.h"

typedef enum hv_space {
    HV_SPACE_L2, /* Squared distance. Cosine is this between unit vectors. */
    HV_SPACE_IP, /* -2 <q, c>. */
    /* Squared distance between x / |x|^2 and y / |y|^2. An inner-product index is built in it: it
     * is a metric, and the long vectors, which win searches, lie close together (Zhou et al.,
     * "Moebius Transformation for Fast Inner Product Search on Graph", NeurIPS 2019). */
    HV_SPACE_INVERTED
} hv_space;

typedef struct hv_probe {
    hv_graph *graph;
    hv_space space;
    float norm; /* Squared. */
    float *point;
    float *rotated;
    uint8_t *tables; /* For `rotated`. */
    hv_table_scale table_scale;
    float *residual; /* Scratch: the rotated difference from one record, and its tables. */
    uint8_t *residual_tables;
    const float *zeros;
} hv_probe;

typedef struct hv_measure {
    float distance;   /* In the probe's space. */
    float plain;      /* The squared distance or the inner product that it came from. */
    float rounding;   /* How far the vector measured may lie from the true one. */
    hv_format format; /* What was read of it. */
} hv_measure;

/* Each only sets the point. A walk with sketches also needs hv_probe_make_tables(). */
void hv_probe_set_query(hv_probe *probe, const float *query);
void hv_probe_set_record(hv_probe *probe, const hv_record *record);
void hv_probe_rotate(hv_probe *probe);
void hv_probe_make_tables(hv_probe *probe);

/* `ahead` is a record to prefetch meanwhile, or the same one. The quick form reads only the upper
 * halves of an f32 vector, unless they are too coarse at this distance. */
hv_measure hv_measure_quickly(const hv_probe *probe, const hv_record *record, const void *ahead);
hv_measure hv_measure_exactly(const hv_probe *probe, const hv_record *record, const void *ahead);

/* The true distance is at least this. */
float hv_least_distance(const hv_probe *probe, float distance, float rounding);

/* Estimates the distance of each neighbour, and returns the lanes that are below `bound`. */
uint32_t hv_estimate(hv_probe *probe, const hv_record *record, hv_measure measure, float bound,
                     const void *ahead, float estimates[HV_LINKS]);

/* Sets `residual` to R(factor * the record's vector - the point), and makes its tables. */
hv_table_scale hv_probe_residual(hv_probe *probe, const hv_record *record, hv_format format,
                                 float factor);

/* From the probe's space to what the caller sees. */
float hv_reported_distance(const hv_layout *layout, float distance);

/* The squared distance in which links are chosen, from a plain one and two squared lengths. */
static inline float hv_link_distance(const hv_layout *layout, float squared, float norm,
                                     float other_norm)
{
    const float least_norm = 1e-30f; /* The zero vector would invert to infinity. */
    if (layout->metric != HOPVEC_METRIC_IP)
        return squared;
    return squared / (norm > least_norm ? norm : least_norm) /
           (other_norm > least_norm ? other_norm : least_norm);
}

#endif
