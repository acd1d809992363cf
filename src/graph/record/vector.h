/* The vector in a record, in each vector type. */
#ifndef HOPVEC_GRAPH_RECORD_VECTOR_H
#define HOPVEC_GRAPH_RECORD_VECTOR_H

#include "graph/record/record.h"

/* Refuse what cannot be stored or measured, naming the cause. */
hopvec_status hv_check_vector(const hv_layout *layout, const float *vector);
hopvec_status hv_check_query(const hv_layout *layout, const float *query);

/* Makes a record with no links from a checked vector. */
void hv_record_init(const hv_layout *layout, const float *vector, hv_record *record);

/* The same from another record, whose vector it keeps bit for bit. */
void hv_record_init_from(const hv_layout *layout, const hv_record *source, hv_record *record);

void hv_record_get_vector(const hv_layout *layout, const hv_record *record, float *vector);
bool hv_record_same_vector(const hv_layout *layout, const hv_record *one, const hv_record *other);

/* Whether its numbers are finite and the vector has its recorded norm. `scratch` has room for it.
 */
bool hv_record_vector_is_sound(const hv_layout *layout, const hv_record *record, float *scratch);

double hv_squared_norm(const float *vector, size_t dim);

/* Of the vector as it is measured. */
static inline float hv_record_squared_norm(const hv_layout *layout, const hv_record *record)
{
    return layout->rules.unit_length ? 1 : record->squared_norm;
}

/* From a stored element to a component as it is measured; see kernels.h. */
typedef struct hv_scaling {
    float scale;
    float bias;
} hv_scaling;

static inline hv_scaling hv_record_scaling(const hv_layout *layout, const hv_record *record)
{
    float unit = layout->rules.unit_length ? record->inverse_norm : 1;
    if (layout->format == HV_FORMAT_U8)
        return (hv_scaling){record->step * unit, record->least * unit};
    return (hv_scaling){unit, 0};
}

#endif
