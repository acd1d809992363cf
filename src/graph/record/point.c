/* Measuring records against a point. */
#include "graph/record/point.h"

#include "graph/record/vector.h"
#include "graph/tuning.h"

#include <math.h>
#include <string.h>

hopvec_status hv_point_init_like(hv_point *point, const hv_point *model, hv_memory *memory)
{
    *point = *model;
    point->components = hv_allocate(memory, model->layout->dim, sizeof *point->components);
    return point->components ? HOPVEC_OK : HOPVEC_NO_MEMORY;
}

void hv_point_free(hv_point *point, hv_memory *memory)
{
    hv_release(memory, point->components);
}

void hv_point_set_query(hv_point *point, const float *query)
{
    const hv_layout *layout = point->layout;
    double squared_norm = hv_squared_norm(query, layout->dim);
    point->geometry = layout->rules.query_geometry;
    if (layout->rules.unit_length) {
        float unit = (float)(1 / sqrt(squared_norm)), *components = point->components;
        for (size_t i = 0, dim = layout->dim; i < dim; i++)
            components[i] = query[i] * unit;
        point->squared_norm = 1;
    } else {
        memcpy(point->components, query, layout->dim * sizeof *query);
        point->squared_norm = (float)squared_norm;
    }
}

void hv_point_set_record(hv_point *point, const hv_record *record)
{
    const hv_layout *layout = point->layout;
    hv_scaling scaling = hv_record_scaling(layout, record);
    point->geometry = layout->rules.link_geometry;
    point->squared_norm = hv_record_squared_norm(layout, record);
    point->kernels->subtract[layout->format](hv_part(record, layout->vector), layout->dim,
                                             scaling.scale, scaling.bias, point->zeros,
                                             point->components);
}

static inline hv_measure measure_as(const hv_point *point, const hv_record *record,
                                    hv_format format, const void *prefetch)
{
    const hv_layout *layout = point->layout;
    const void *vector = hv_part(record, layout->vector);
    hv_scaling scaling = hv_record_scaling(layout, record);
    hv_distance_fn kernel = point->geometry == HV_GEOMETRY_IP ? point->kernels->dot[format]
                                                              : point->kernels->l2[format];
    float raw = kernel(point->components, vector, layout->dim, scaling.scale, scaling.bias,
                       prefetch ? prefetch : vector);
    hv_measure measure = {raw, raw, format == HV_FORMAT_UPPER ? record->rounding : 0, format};
    if (point->geometry == HV_GEOMETRY_IP)
        measure.distance = 0 - 2 * raw; /* Never -0, which would sort apart from 0. */
    else if (point->geometry == HV_GEOMETRY_INVERTED)
        measure.distance = hv_link_distance(layout, raw, point->squared_norm, record->squared_norm);
    return measure;
}

hv_measure hv_measure_exactly(const hv_point *point, const hv_record *record, const void *prefetch)
{
    return measure_as(point, record, point->layout->format, prefetch);
}

hv_measure hv_measure_quickly(const hv_point *point, const hv_record *record, const void *prefetch)
{
    hv_measure measure = measure_as(point, record, point->layout->walk_format, prefetch);
    bool coarse = measure.rounding * measure.rounding * HV_FINE_ENOUGH > measure.raw;
    if (point->geometry == HV_GEOMETRY_IP)
        coarse = (double)measure.raw * measure.raw >
                 HV_NEARLY_PARALLEL * point->squared_norm * record->squared_norm;
    return coarse && measure.rounding > 0 ? hv_measure_exactly(point, record, NULL) : measure;
}

float hv_least_distance(const hv_point *point, float distance, float rounding)
{
    return distance -
           2 * rounding * sqrtf(point->geometry == HV_GEOMETRY_IP ? point->squared_norm : distance);
}
