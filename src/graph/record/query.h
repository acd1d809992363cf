/* A query: the point that a walk heads for, prepared so that one record's sketches estimate its
 * distance to all of that record's neighbours. In an insert it is the new vector.
 *
 * With R the rotation, c a node, n its neighbour and q the query, a link stores the sketch s and
 * two floats:
 *
 *     r = R(n - c)     s = sign(r)     slope = 2|r|^2 / <r, s>     base = |r|^2 + slope <Rc, s>
 *
 * Then |q - n|^2 is about |q - c|^2 + base - slope <Rq, s>, and look-up tables of Rq give <Rq, s>
 * for all links in one pass. This is RaBitQ's estimator (Gao and Long, SIGMOD 2024), placed on
 * links as in SymphonyQG (Gou et al., arXiv 2411.12229). */
#ifndef HOPVEC_GRAPH_RECORD_QUERY_H
#define HOPVEC_GRAPH_RECORD_QUERY_H

#include "graph/record/point.h"
#include "graph/record/rotation.h"

/* A rotated vector, and the tables that give its products with sketches. */
typedef struct hv_tables {
    float *rotated;
    uint8_t *bytes;
    hv_table_scale scale;
} hv_tables;

typedef struct hv_query {
    hv_point point;
    const hv_rotation *rotation;
    hv_tables tables;       /* Of the point. */
    hv_tables local_tables; /* Of its difference from one record, where those are too coarse. */
    float noise;            /* The standard error of a product with a sketch, for a unit vector. */
} hv_query;

/* Each is zeroed first, and must be freed also after a failure. */
hopvec_status hv_tables_init(hv_tables *tables, const hv_layout *layout, hv_memory *memory);
void hv_tables_free(hv_tables *tables, hv_memory *memory);
hopvec_status hv_query_init(hv_query *query, const hv_layout *layout, const hv_kernels *kernels,
                            const hv_rotation *rotation, hv_memory *memory);
void hv_query_free(hv_query *query, hv_memory *memory);

/* After setting the point. Making a link needs the first, and a walk the second, which includes it.
 * Without sketches they do nothing. */
void hv_query_rotate(hv_query *query);
void hv_query_make_tables(hv_query *query);

/* Makes tables of R(factor * the record's vector - the point), reading the vector as `format`. */
void hv_tables_of_difference(const hv_query *query, const hv_record *record, hv_format format,
                             float factor, hv_tables *tables);

typedef struct hv_estimates {
    float distances[HV_LINKS];
    float errors[HV_LINKS]; /* Standard errors, which are positive. */
} hv_estimates;

/* Estimates the distance of each of a record's neighbours from `measure`, which is the record's
 * own, and returns the positions of those below `bound`. It prefetches the sketches of the record
 * `next`, which may be NULL. */
uint32_t hv_estimate(hv_query *query, const hv_record *record, hv_measure measure, float bound,
                     const void *next, hv_estimates *estimates);

#endif
