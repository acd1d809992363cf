/* A query's tables, and the estimates that they give. */
#include "graph/record/query.h"

#include "base/error.h"
#include "graph/record/vector.h"
#include "graph/tuning.h"

#include <float.h>
#include <math.h>
#include <string.h>

/* A table has 16 bytes for each four components, so the tables are no larger than the floats. */
hopvec_status hv_tables_init(hv_tables *tables, const hv_layout *layout, hv_memory *memory)
{
    size_t bytes = layout->rotated * sizeof(float);
    if (!bytes)
        return HOPVEC_OK;
    if (!(tables->rotated = hv_allocate(memory, 2, bytes)))
        return HOPVEC_NO_MEMORY;
    tables->bytes = (uint8_t *)tables->rotated + bytes;
    return HOPVEC_OK;
}

void hv_tables_free(hv_tables *tables, hv_memory *memory)
{
    hv_release(memory, tables->rotated);
}

hopvec_status hv_query_init(hv_query *query, const hv_layout *layout, const hv_kernels *kernels,
                            const hv_rotation *rotation, hv_memory *memory)
{
    HV_TRY(hv_point_init(&query->point, layout, kernels, memory));
    query->rotation = rotation;
    /* A sketch sees this share of a vector's squared length, and 2 / pi of that is signal. */
    float share = layout->bits ? (float)layout->bits / (float)layout->rotated : 0;
    query->noise = sqrtf(share * (1 - 0.6366f * share));
    HV_TRY(hv_tables_init(&query->tables, layout, memory));
    return hv_tables_init(&query->local_tables, layout, memory);
}

void hv_query_free(hv_query *query, hv_memory *memory)
{
    hv_point_free(&query->point, memory);
    hv_tables_free(&query->tables, memory);
    hv_tables_free(&query->local_tables, memory);
}

void hv_query_rotate(hv_query *query)
{
    const hv_point *point = &query->point;
    if (!point->layout->bits)
        return;
    memcpy(query->tables.rotated, point->components, point->layout->dim * sizeof(float));
    hv_rotate(query->rotation, point->kernels, query->tables.rotated, point->layout->dim);
}

void hv_query_make_tables(hv_query *query)
{
    const hv_point *point = &query->point;
    hv_tables *tables = &query->tables;
    if (!point->layout->bits)
        return;
    hv_query_rotate(query);
    tables->scale =
        point->kernels->make_tables(tables->rotated, point->layout->bits, tables->bytes);
}

void hv_tables_of_difference(const hv_query *query, const hv_record *record, hv_format format,
                             float factor, hv_tables *tables)
{
    const hv_layout *layout = query->point.layout;
    const hv_kernels *kernels = query->point.kernels;
    hv_scaling scaling = hv_record_scaling(layout, record);
    kernels->subtract[format](hv_part(record, layout->vector), layout->dim, scaling.scale * factor,
                              scaling.bias * factor, query->point.components, tables->rotated);
    hv_rotate(query->rotation, kernels, tables->rotated, layout->dim);
    tables->scale = kernels->make_tables(tables->rotated, layout->bits, tables->bytes);
}

/* Gives <Rq, s> for each link, and returns the term that goes with them, `base`. If q's tables are
 * too coarse beside `apart`, the squared norm of q - along * c, it gives the products with that
 * vector instead. They include the second term of `base`, so it returns the first, the lengths. */
static inline const float *multiply_sketches(hv_query *query, const hv_record *record, float along,
                                             float apart, const void *next,
                                             float products[HV_LINKS])
{
    const hv_layout *layout = query->point.layout;
    hv_tables tables = query->tables;
    size_t term = layout->base;
    if (apart * HV_FAR_FROM_ORIGIN < query->point.squared_norm) {
        hv_tables_of_difference(query, record, layout->format, along, &query->local_tables);
        tables = query->local_tables;
        tables.scale = (hv_table_scale){-tables.scale.step, -tables.scale.offset};
        term = layout->lengths;
    }
    query->point.kernels->scan(hv_part(record, layout->sketches), tables.bytes, layout->bits,
                               tables.scale, hv_part(next ? next : record, layout->sketches),
                               products);
    return hv_part(record, term);
}

/* `apart` is as above. */
static inline void set_errors(const hv_query *query, const hv_record *record, float apart,
                              float *restrict errors)
{
    const float *slopes = hv_part(record, query->point.layout->slope);
    float noise = query->noise * sqrtf(apart > 0 ? apart : 0);
    for (size_t position = 0; position < HV_LINKS; position++)
        errors[position] = slopes[position] * noise + FLT_MIN;
}

/* The part of q along c meets a link exactly, so only the rest of q is estimated. */
static uint32_t estimate_inner_products(hv_query *query, const hv_record *record,
                                        hv_measure measure, float bound, const void *next,
                                        hv_estimates *estimates)
{
    const hv_layout *layout = query->point.layout;
    const float *norms = hv_part(record, layout->neighbor_norms);
    float products[HV_LINKS], base[HV_LINKS];
    float along = record->squared_norm > 0 ? measure.raw / record->squared_norm : 0;
    float apart = query->point.squared_norm - along * measure.raw;
    const float *term = multiply_sketches(query, record, along, apart, next, products);
    for (size_t position = 0; position < HV_LINKS; position++)
        base[position] = along * (term[position] + (record->squared_norm - norms[position]));
    set_errors(query, record, apart, estimates->errors);
    return query->point.kernels->estimate(products, base, hv_part(record, layout->slope),
                                          measure.distance, bound, estimates->distances);
}

/* Takes Euclidean estimates to the inverted geometry. */
static uint32_t invert(const hv_point *point, const hv_record *record, float bound,
                       hv_estimates *estimates)
{
    const hv_layout *layout = point->layout;
    const float *norms = hv_part(record, layout->neighbor_norms);
    uint32_t within = 0;
    for (unsigned position = 0; position < HV_LINKS; position++) {
        float *distance = &estimates->distances[position], *error = &estimates->errors[position];
        *distance = hv_link_distance(layout, *distance, point->squared_norm, norms[position]);
        *error = hv_link_distance(layout, *error, point->squared_norm, norms[position]) + FLT_MIN;
        within |= (uint32_t)(*distance < bound) << position;
    }
    return within;
}

uint32_t hv_estimate(hv_query *query, const hv_record *record, hv_measure measure, float bound,
                     const void *next, hv_estimates *estimates)
{
    const hv_point *point = &query->point;
    if (point->geometry == HV_GEOMETRY_IP)
        return estimate_inner_products(query, record, measure, bound, next, estimates) &
               record->occupied;
    float products[HV_LINKS];
    const float *base = multiply_sketches(query, record, 1, measure.raw, next, products);
    uint32_t within =
        point->kernels->estimate(products, base, hv_part(record, point->layout->slope), measure.raw,
                                 bound, estimates->distances);
    set_errors(query, record, measure.raw, estimates->errors);
    if (point->geometry == HV_GEOMETRY_INVERTED)
        within = invert(point, record, bound, estimates);
    return within & record->occupied;
}
