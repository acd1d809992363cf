/* A point: a vector in plain floats, against which the vectors of records are measured. */
#ifndef HOPVEC_GRAPH_RECORD_POINT_H
#define HOPVEC_GRAPH_RECORD_POINT_H

#include "base/memory.h"
#include "graph/record/record.h"

/* A point rounded to multiples of `step`, which the bytes of an i8 vector multiply directly. */
typedef struct hv_rounded_point {
    int16_t *integers; /* NULL in an index that has no use for them. */
    bool usable;       /* They are set, and fine enough for this point. */
    double step;
    double sum; /* Of the rounded components. */
    double squared_norm;
    float rounding, rounding_per_norm; /* A measure's, from the norm of the record's vector. */
} hv_rounded_point;

typedef struct hv_point {
    const hv_layout *layout;
    const hv_kernels *kernels;
    const float *zeros; /* As many as it has components. */
    float *components;
    float squared_norm;
    hv_geometry geometry;
    hv_rounded_point rounded;
} hv_point;

/* The second gives it the index of `model`, which must outlive it. Free it also after a failure. */
hopvec_status hv_point_init(hv_point *point, const hv_layout *layout, const hv_kernels *kernels,
                            hv_memory *memory);
hopvec_status hv_point_init_like(hv_point *point, const hv_point *model, hv_memory *memory);
void hv_point_free(hv_point *point, hv_memory *memory);

/* A caller's checked query, in the metric's query geometry. */
void hv_point_set_query(hv_point *point, const float *query);

/* A record's vector, in the metric's link geometry. */
void hv_point_set_record(hv_point *point, const hv_record *record);

/* After setting its components by hand. */
void hv_point_finish(hv_point *point, hv_geometry geometry);

typedef struct hv_measure {
    float distance;   /* In the point's geometry. */
    float raw;        /* The squared Euclidean distance or the inner product that it came from. */
    float rounding;   /* It errs no more than if the vector had moved this far. */
    hv_format format; /* What was read of it. */
} hv_measure;

/* As the kernel reads the vector, it prefetches as many bytes from `prefetch`, which may be NULL.
 * The quick form reads only the upper halves of an f32 vector, and multiplies an i8 vector by the
 * rounded point, unless that is too coarse at this distance. */
hv_measure hv_measure_quickly(const hv_point *point, const hv_record *record, const void *prefetch);
hv_measure hv_measure_exactly(const hv_point *point, const hv_record *record, const void *prefetch);

/* Whether the quick form may differ from the exact one. */
static inline bool hv_measures_roughly(const hv_point *point)
{
    return point->rounded.usable || point->layout->walk_format != point->layout->format;
}

/* What to prefetch if `record`, which may be NULL, is the next to be measured. */
static inline const void *hv_vector_of(const hv_layout *layout, const void *record)
{
    return record ? hv_part(record, layout->vector) : NULL;
}

/* The true distance is at least this. */
float hv_least_distance(const hv_point *point, float distance, float rounding);

/* From the squared Euclidean distance of two vectors to their distance in the link geometry. */
static inline float hv_link_distance(const hv_layout *layout, float squared, float squared_norm,
                                     float other_squared_norm)
{
    const float least = 1e-30f; /* The zero vector would invert to infinity. */
    if (!hv_has_inverted_links(layout))
        return squared;
    return squared / (squared_norm > least ? squared_norm : least) /
           (other_squared_norm > least ? other_squared_norm : least);
}

#endif
