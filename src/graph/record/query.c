/* Measuring records, and estimating their neighbours, against a probe. */
#include "graph/record/query.h"

#include <math.h>
#include <string.h>

/* The byte tables of q err by about 0.008|q|, and a sketch by about 0.6|q - c|. Where |q| is over
 * 32 times |q - c|, as in a tight cluster far from the origin, a hop makes tables of q - c. */
#define FAR_FROM_ORIGIN (32.0f * 32.0f)

/* Upper halves will do while their rounding is under a 32nd of the distance. */
#define FINE_ENOUGH (32.0f * 32.0f)

void hv_probe_set_query(hv_probe *probe, const float *query)
{
    const hv_layout *layout = &probe->graph->layout;
    double norm = hv_squared_length(query, layout->dim);
    probe->space = layout->metric == HOPVEC_METRIC_IP ? HV_SPACE_IP : HV_SPACE_L2;
    if (layout->metric == HOPVEC_METRIC_COSINE) {
        float unit = (float)(1 / sqrt(norm)), *point = probe->point;
        for (size_t i = 0, dim = layout->dim; i < dim; i++)
            point[i] = query[i] * unit;
        probe->norm = 1;
    } else {
        memcpy(probe->point, query, layout->dim * sizeof *query);
        probe->norm = (float)norm;
    }
}

void hv_probe_set_record(hv_probe *probe, const hv_record *record)
{
    const hv_layout *layout = &probe->graph->layout;
    hv_scaling scaling = hv_record_scaling(layout, record);
    probe->space = layout->metric == HOPVEC_METRIC_IP ? HV_SPACE_INVERTED : HV_SPACE_L2;
    probe->norm = hv_record_norm(layout, record);
    probe->graph->kernels->subtract[layout->format](hv_part(record, layout->vector), layout->dim,
                                                    scaling.scale, scaling.bias, probe->zeros,
                                                    probe->point);
}

void hv_probe_rotate(hv_probe *probe)
{
    const hv_graph *graph = probe->graph;
    if (!graph->layout.bits)
        return;
    memcpy(probe->rotated, probe->point, graph->layout.dim * sizeof(float));
    hv_rotate(&graph->rotation, graph->kernels, probe->rotated, graph->layout.dim);
}

void hv_probe_make_tables(hv_probe *probe)
{
    const hv_graph *graph = probe->graph;
    if (!graph->layout.bits)
        return;
    hv_probe_rotate(probe);
    probe->table_scale =
        graph->kernels->make_tables(probe->rotated, graph->layout.bits, probe->tables);
}

static inline hv_measure measure_as(const hv_probe *probe, const hv_record *record,
                                    hv_format format, const void *ahead)
{
    const hv_layout *layout = &probe->graph->layout;
    const hv_kernels *kernels = probe->graph->kernels;
    hv_scaling scaling = hv_record_scaling(layout, record);
    hv_distance_fn kernel =
        probe->space == HV_SPACE_IP ? kernels->dot[format] : kernels->l2[format];
    float plain = kernel(probe->point, hv_part(record, layout->vector), layout->dim, scaling.scale,
                         scaling.bias, hv_part(ahead, layout->vector));
    hv_measure measure = {plain, plain, format == HV_FORMAT_UPPER ? record->rounding : 0, format};
    if (probe->space == HV_SPACE_IP)
        measure.distance = 0 - 2 * plain;
    else if (probe->space == HV_SPACE_INVERTED)
        measure.distance = hv_link_distance(layout, plain, probe->norm, record->size);
    return measure;
}

hv_measure hv_measure_exactly(const hv_probe *probe, const hv_record *record, const void *ahead)
{
    return measure_as(probe, record, probe->graph->layout.format, ahead);
}

hv_measure hv_measure_quickly(const hv_probe *probe, const hv_record *record, const void *ahead)
{
    hv_measure measure = measure_as(probe, record, probe->graph->layout.walk_format, ahead);
    bool coarse = measure.rounding * measure.rounding * FINE_ENOUGH > measure.plain;
    if (probe->space == HV_SPACE_IP) /* Within six degrees, differences are small. */
        coarse = (double)measure.plain * measure.plain > 0.99 * probe->norm * record->size;
    return coarse && measure.rounding > 0 ? hv_measure_exactly(probe, record, record) : measure;
}

float hv_least_distance(const hv_probe *probe, float distance, float rounding)
{
    return distance - 2 * rounding * sqrtf(probe->space == HV_SPACE_IP ? probe->norm : distance);
}

hv_table_scale hv_probe_residual(hv_probe *probe, const hv_record *record, hv_format format,
                                 float factor)
{
    const hv_graph *graph = probe->graph;
    const hv_layout *layout = &graph->layout;
    hv_scaling scaling = hv_record_scaling(layout, record);
    graph->kernels->subtract[format](hv_part(record, layout->vector), layout->dim,
                                     scaling.scale * factor, scaling.bias * factor, probe->point,
                                     probe->residual);
    hv_rotate(&graph->rotation, graph->kernels, probe->residual, layout->dim);
    return graph->kernels->make_tables(probe->residual, layout->bits, probe->residual_tables);
}

/* Scans with the tables of q - along * c, whose squared length is `gap`, if q's own are too coarse.
 * Returns the term that goes with the products: `base`, or the part of it that is left. */
static inline const float *scan(hv_probe *probe, const hv_record *record, float along, float gap,
                                const void *ahead, float products[HV_LINKS])
{
    const hv_layout *layout = &probe->graph->layout;
    const uint8_t *tables = probe->tables;
    hv_table_scale scale = probe->table_scale;
    size_t term = layout->base;
    if (gap * FAR_FROM_ORIGIN < probe->norm) {
        scale = hv_probe_residual(probe, record, layout->format, along);
        scale = (hv_table_scale){-scale.step, -scale.offset};
        tables = probe->residual_tables;
        term = layout->lengths;
    }
    probe->graph->kernels->scan(hv_part(record, layout->codes), tables, layout->bits, scale,
                                hv_part(ahead, layout->codes), products);
    return hv_part(record, term);
}

/* The part of q along c meets a link exactly, so only the rest of q is estimated. */
static uint32_t estimate_products(hv_probe *probe, const hv_record *record, hv_measure measure,
                                  float bound, const void *ahead, float estimates[HV_LINKS])
{
    const hv_layout *layout = &probe->graph->layout;
    const float *norms = hv_part(record, layout->norms);
    float products[HV_LINKS], base[HV_LINKS];
    float along = record->size > 0 ? measure.plain / record->size : 0;
    const float *term =
        scan(probe, record, along, probe->norm - along * measure.plain, ahead, products);
    for (size_t lane = 0; lane < HV_LINKS; lane++)
        base[lane] = along * (term[lane] + (record->size - norms[lane]));
    return probe->graph->kernels->estimate(products, base, hv_part(record, layout->slope),
                                           measure.distance, bound, estimates);
}

uint32_t hv_estimate(hv_probe *probe, const hv_record *record, hv_measure measure, float bound,
                     const void *ahead, float estimates[HV_LINKS])
{
    const hv_layout *layout = &probe->graph->layout;
    if (probe->space == HV_SPACE_IP)
        return estimate_products(probe, record, measure, bound, ahead, estimates) & record->lanes;

    float products[HV_LINKS];
    const float *base = scan(probe, record, 1, measure.plain, ahead, products);
    uint32_t lanes = probe->graph->kernels->estimate(products, base, hv_part(record, layout->slope),
                                                     measure.plain, bound, estimates);
    if (probe->space == HV_SPACE_INVERTED) {
        const float *norms = hv_part(record, layout->norms);
        lanes = 0;
        for (unsigned lane = 0; lane < HV_LINKS; lane++) {
            estimates[lane] = hv_link_distance(layout, estimates[lane], probe->norm, norms[lane]);
            lanes |= (uint32_t)(estimates[lane] < bound) << lane;
        }
    }
    return lanes & record->lanes;
}

float hv_reported_distance(const hv_layout *layout, float distance)
{
    if (layout->metric == HOPVEC_METRIC_L2)
        return sqrtf(distance);
    return layout->metric == HOPVEC_METRIC_COSINE && distance > 4 ? 2 : distance / 2;
}
