/* Measuring records against a point. */
#include "graph/record/point.h"

#include "graph/record/vector.h"
#include "graph/tuning.h"

#include <float.h>
#include <math.h>
#include <string.h>

/* One allocation holds the components, any integers and, if the point has none yet, the zeros. */
static hopvec_status allocate_arrays(hv_point *point, hv_memory *memory)
{
    const hv_layout *layout = point->layout;
    size_t floats = hv_round_up(layout->dim, HV_ALIGNMENT / sizeof(float));
    size_t zeros = point->zeros ? 0 : floats;
    bool has_integers = layout->format == HV_FORMAT_U8 && layout->dim >= HV_LEAST_INTEGER_DIM;
    size_t pairs = has_integers ? floats / 2 : 0;
    float *arrays = hv_allocate_zeroed(memory, floats + zeros + pairs, sizeof *arrays);
    if (!arrays)
        return HOPVEC_NO_MEMORY;
    point->components = arrays;
    if (zeros)
        point->zeros = arrays + floats;
    if (pairs)
        point->rounded.integers = (int16_t *)(arrays + floats + zeros);
    return HOPVEC_OK;
}

hopvec_status hv_point_init(hv_point *point, const hv_layout *layout, const hv_kernels *kernels,
                            hv_memory *memory)
{
    *point = (hv_point){.layout = layout, .kernels = kernels};
    return allocate_arrays(point, memory);
}

hopvec_status hv_point_init_like(hv_point *point, const hv_point *model, hv_memory *memory)
{
    *point = (hv_point){.layout = model->layout, .kernels = model->kernels, .zeros = model->zeros};
    return allocate_arrays(point, memory);
}

void hv_point_free(hv_point *point, hv_memory *memory)
{
    hv_release(memory, point->components);
}

/* Rounding moves the point q by half a step at most in each dimension, which is `moved` * |q|.
 *
 * The exact form and the record's norm come from floats, which round each component of x by an
 * epsilon of x's whole range. That adds up to slack |q| |x| to a product, or slack (|q| + |x|)^2 to
 * a squared distance. A distance d with rounding r is kept only if d >= F r, with F the root of
 * HV_FINE_ENOUGH. So r allows its square an error of 2 r d >= 2 F r^2, which is solved for r. */
static void bound_rounding(hv_point *point, float norm)
{
    hv_rounded_point *rounded = &point->rounded;
    float root_of_dim = sqrtf((float)point->layout->dim);
    float moved = root_of_dim / 2 / HV_INTEGER_LENGTH, slack = 4 * FLT_EPSILON * (root_of_dim + 2);
    if (point->geometry == HV_GEOMETRY_IP) {
        rounded->rounding_per_norm = moved + slack;
        rounded->rounding = 0;
    } else {
        rounded->rounding_per_norm = sqrtf(slack / (2 * sqrtf(HV_FINE_ENOUGH)));
        rounded->rounding = (moved + rounded->rounding_per_norm) * norm;
    }
}

static uint32_t count_nonzero(const float *components, size_t dim)
{
    uint32_t count = 0;
    for (size_t i = 0; i < dim; i++)
        count += components[i] != 0;
    return count;
}

/* Two kinds of point are measured in floats. In one, a few huge components leave most others
 * faint, and those may be all that tells vectors apart. In the other, all components share an
 * offset so large that nearly every measure would have to be made again. */
static void round_point(hv_point *point)
{
    hv_rounded_point *rounded = &point->rounded;
    rounded->usable = rounded->integers && point->squared_norm >= FLT_MIN;
    if (!rounded->usable)
        return;
    uint32_t dim = point->layout->dim;
    float norm = sqrtf(point->squared_norm), factor = HV_INTEGER_LENGTH / norm;
    hv_integer_sums sums =
        point->kernels->to_integers(point->components, dim, factor, rounded->integers);
    bool loud = 2 * sums.clear < dim && 2 * sums.clear < count_nonzero(point->components, dim);
    bool offset = (double)sums.sum * sums.sum > HV_NEARLY_PARALLEL * dim * sums.squares;
    rounded->usable = !loud && !offset;
    rounded->step = 1.0 / factor;
    rounded->sum = rounded->step * sums.sum;
    rounded->squared_norm = rounded->step * rounded->step * sums.squares;
    bound_rounding(point, norm);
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
    round_point(point);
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
    round_point(point);
}

void hv_point_finish(hv_point *point, hv_geometry geometry)
{
    point->geometry = geometry;
    point->squared_norm = (float)hv_squared_norm(point->components, point->layout->dim);
    round_point(point);
}

static inline hv_measure measure_of(const hv_point *point, const hv_record *record, float raw,
                                    float rounding, hv_format format)
{
    hv_measure measure = {raw, raw, rounding, format};
    if (point->geometry == HV_GEOMETRY_IP)
        measure.distance = 0 - 2 * raw; /* Never -0, which would sort apart from 0. */
    else if (point->geometry == HV_GEOMETRY_INVERTED)
        measure.distance =
            hv_link_distance(point->layout, raw, point->squared_norm, record->squared_norm);
    return measure;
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
    return measure_of(point, record, raw, format == HV_FORMAT_UPPER ? record->rounding : 0, format);
}

hv_measure hv_measure_exactly(const hv_point *point, const hv_record *record, const void *prefetch)
{
    return measure_as(point, record, point->layout->format, prefetch);
}

static inline bool is_too_coarse(const hv_point *point, const hv_record *record, float raw,
                                 float rounding)
{
    if (point->geometry != HV_GEOMETRY_IP)
        return rounding * rounding * HV_FINE_ENOUGH > raw;
    return (double)raw * raw > HV_NEARLY_PARALLEL * point->squared_norm * record->squared_norm;
}

/* The product with the rounded point is exact. A squared distance comes from it and the two norms,
 * of which the record's is only a float, so far from the origin little of it is left. */
static hv_measure measure_by_integers(const hv_point *point, const hv_record *record,
                                      const void *prefetch)
{
    const hv_layout *layout = point->layout;
    const hv_rounded_point *rounded = &point->rounded;
    const uint8_t *bytes = hv_part(record, layout->vector);
    int32_t sum = point->kernels->dot_integers(rounded->integers, bytes, layout->dim,
                                               prefetch ? prefetch : bytes);
    hv_scaling scaling = hv_record_scaling(layout, record);
    double product = scaling.scale * rounded->step * sum + scaling.bias * rounded->sum;
    float squared_norm = hv_record_squared_norm(layout, record);
    float rounding = rounded->rounding + rounded->rounding_per_norm * sqrtf(squared_norm);
    bool is_product = point->geometry == HV_GEOMETRY_IP;
    float raw = (float)(is_product ? product : rounded->squared_norm + squared_norm - 2 * product);
    /* A product's usual error is under a step times the norm, and far under its bound. */
    bool swamped = is_product && product * product <
                                     HV_FINE_ENOUGH * rounded->step * rounded->step * squared_norm;
    if (swamped || record->lost || is_too_coarse(point, record, raw, rounding))
        return hv_measure_exactly(point, record, NULL);
    return measure_of(point, record, raw, rounding, HV_FORMAT_U8);
}

hv_measure hv_measure_quickly(const hv_point *point, const hv_record *record, const void *prefetch)
{
    if (point->rounded.usable)
        return measure_by_integers(point, record, prefetch);
    hv_measure measure = measure_as(point, record, point->layout->walk_format, prefetch);
    bool coarse = is_too_coarse(point, record, measure.raw, measure.rounding);
    return coarse && measure.rounding > 0 ? hv_measure_exactly(point, record, NULL) : measure;
}

float hv_least_distance(const hv_point *point, float distance, float rounding)
{
    return distance -
           2 * rounding * sqrtf(point->geometry == HV_GEOMETRY_IP ? point->squared_norm : distance);
}
