/* Checking, encoding and decoding vectors. */
#include "graph/record/vector.h"

#include "base/error.h"
#include "base/float_bits.h"

#include <math.h>
#include <string.h>

#define MAX_HALF 65504.0f
#define MIN_HALF 0x1p-24f

/* A stored vector's length may differ from the recorded one by one part in this many. */
#define LENGTH_TOLERANCE 64

/* Compares bit patterns, which puts NaN above infinity and lets the compiler vectorise. */
static float largest_magnitude(const float *vector, size_t dim)
{
    int32_t largest = 0;
    for (size_t i = 0; i < dim; i++) {
        int32_t magnitude = (int32_t)(hv_bits_of(vector[i]) & 0x7fffffffu);
        largest = magnitude > largest ? magnitude : largest;
    }
    return hv_float_of((uint32_t)largest);
}

static hopvec_status fail_component(const float *vector, float limit)
{
    size_t at = 0;
    while (fabsf(vector[at]) <= limit)
        at++;
    if (!isfinite(vector[at]))
        return HV_FAIL(HOPVEC_INVALID, "component %zu is %s", at,
                       isnan(vector[at]) ? "NaN" : "infinite");
    return HV_FAIL(HOPVEC_INVALID, "component %zu is %g, beyond the limit of %g", at,
                   (double)vector[at], (double)limit);
}

static hopvec_status check_range(const hv_layout *layout, const float *vector, float least,
                                 float most)
{
    float largest = largest_magnitude(vector, layout->dim);
    if (!(largest <= most))
        return fail_component(vector, most);
    if (largest == 0 && layout->rules.unit_length)
        return HV_FAIL(HOPVEC_INVALID, "a zero vector has no direction, so cosine cannot use it");
    if (largest > 0 && largest < least)
        return HV_FAIL(HOPVEC_INVALID, "the largest component is %g, below the limit of %g",
                       (double)largest, (double)least);
    return HOPVEC_OK;
}

static float limit_for(const hv_layout *layout, double limit)
{
    return (float)(layout->rules.unit_length ? limit * limit : limit);
}

hopvec_status hv_check_vector(const hv_layout *layout, const float *vector)
{
    if (layout->type == HOPVEC_VECTOR_F16)
        return check_range(layout, vector, MIN_HALF, MAX_HALF);
    return check_range(layout, vector, limit_for(layout, HOPVEC_MIN_COMPONENT),
                       limit_for(layout, HOPVEC_MAX_COMPONENT));
}

hopvec_status hv_check_query(const hv_layout *layout, const float *query)
{
    /* Where its direction does not matter, a tiny query is just a point near the origin. */
    bool by_direction = layout->rules.unit_length || layout->rules.query_geometry == HV_GEOMETRY_IP;
    float least = by_direction ? limit_for(layout, HOPVEC_MIN_COMPONENT) : 0;
    return check_range(layout, query, least, limit_for(layout, HOPVEC_MAX_COMPONENT));
}

double hv_squared_norm(const float *vector, size_t dim)
{
    enum {
        WAYS = 8 /* Independent sums, since the compiler may not reorder one. */
    };
    double sums[WAYS] = {0};
    size_t i = 0;
    for (; i + WAYS <= dim; i += WAYS)
        for (size_t way = 0; way < WAYS; way++)
            sums[way] += (double)vector[i + way] * vector[i + way];
    for (; i < dim; i++)
        sums[0] += (double)vector[i] * vector[i];
    for (size_t way = 1; way < WAYS; way++)
        sums[0] += sums[way];
    return sums[0];
}

/* Each encoder returns the squared norm of what it stored. */
static double encode_split(const float *vector, size_t dim, uint16_t *halves, double *rounding)
{
    double error = 0;
    for (size_t i = 0; i < dim; i++) {
        uint32_t bits = hv_bits_of(vector[i]), upper = (bits + 0x8000u) & 0xffff0000u;
        double difference = vector[i] - hv_float_of(upper);
        halves[i] = (uint16_t)(upper >> 16);
        halves[dim + i] = (uint16_t)bits;
        error += difference * difference;
    }
    *rounding = sqrt(error);
    return hv_squared_norm(vector, dim);
}

static double encode_half(const float *vector, size_t dim, uint16_t *halves)
{
    double norm = 0;
    for (size_t i = 0; i < dim; i++) {
        halves[i] = hv_float_to_half(vector[i]);
        double value = hv_half_to_float(halves[i]);
        norm += value * value;
    }
    return norm;
}

static double encode_bytes(const float *vector, size_t dim, uint8_t *codes, hv_record *record)
{
    float least = vector[0], most = vector[0];
    for (size_t i = 1; i < dim; i++) {
        least = vector[i] < least ? vector[i] : least;
        most = vector[i] > most ? vector[i] : most;
    }
    double range = (double)most - least, per_step = range > 0 ? 255 / range : 0, norm = 0;
    record->least = least;
    record->step = (float)(range / 255);
    for (size_t i = 0; i < dim; i++) {
        codes[i] = (uint8_t)lrint(((double)vector[i] - least) * per_step);
        double value = record->step * (float)codes[i] + least;
        norm += value * value;
    }
    return norm;
}

void hv_record_init(const hv_layout *layout, const float *vector, hv_record *record)
{
    memset(record, 0, layout->bytes);
    record->down = record->up = HV_NONE;
    void *stored = hv_part_to_change(record, layout->vector);
    double norm, rounding = 0;
    if (layout->type == HOPVEC_VECTOR_F32)
        norm = encode_split(vector, layout->dim, stored, &rounding);
    else if (layout->type == HOPVEC_VECTOR_F16)
        norm = encode_half(vector, layout->dim, stored);
    else
        norm = encode_bytes(vector, layout->dim, stored, record);
    if (layout->rules.unit_length) {
        record->inverse_norm = (float)(1 / sqrt(norm));
        rounding /= sqrt(norm);
    } else {
        record->squared_norm = (float)norm;
    }
    if (layout->type == HOPVEC_VECTOR_F32)
        record->rounding = (float)rounding;
}

void hv_record_init_from(const hv_layout *layout, const hv_record *source, hv_record *record)
{
    memset(record, 0, layout->bytes);
    record->down = record->up = HV_NONE;
    record->squared_norm = source->squared_norm; /* Or the other members of these unions. */
    record->step = source->step;
    record->least = source->least;
    memcpy(hv_part_to_change(record, layout->vector), hv_part(source, layout->vector),
           layout->vector_bytes);
}

void hv_record_get_vector(const hv_layout *layout, const hv_record *record, float *vector)
{
    const uint16_t *halves = hv_part(record, layout->vector);
    const uint8_t *codes = hv_part(record, layout->vector);
    size_t dim = layout->dim;
    if (layout->type == HOPVEC_VECTOR_F32) {
        for (size_t i = 0; i < dim; i++) {
            uint32_t lower = halves[dim + i];
            vector[i] = hv_float_of(((uint32_t)halves[i] << 16) + lower - ((lower & 0x8000u) << 1));
        }
    } else if (layout->type == HOPVEC_VECTOR_F16) {
        for (size_t i = 0; i < dim; i++)
            vector[i] = hv_half_to_float(halves[i]);
    } else {
        for (size_t i = 0; i < dim; i++)
            vector[i] = record->step * (float)codes[i] + record->least;
    }
}

bool hv_record_same_vector(const hv_layout *layout, const hv_record *one, const hv_record *other)
{
    return one->lost == other->lost && one->squared_norm == other->squared_norm &&
           one->step == other->step && hv_bits_of(one->least) == hv_bits_of(other->least) &&
           memcmp(hv_part(one, layout->vector), hv_part(other, layout->vector),
                  layout->vector_bytes) == 0;
}

bool hv_record_vector_is_sound(const hv_layout *layout, const hv_record *record, float *scratch)
{
    const double largest = 2 * HOPVEC_MAX_COMPONENT * HOPVEC_MAX_COMPONENT * HOPVEC_MAX_DIM;
    bool inverse = layout->rules.unit_length;
    double stored = inverse ? record->inverse_norm : record->squared_norm;
    double recorded = inverse ? 1 / (stored * stored) : stored;
    hv_record_get_vector(layout, record, scratch);
    double norm = hv_squared_norm(scratch, layout->dim);
    return isfinite(norm) && isfinite(record->step) && isfinite(record->least) && stored >= 0 &&
           stored <= largest && fabs(norm - recorded) <= norm / LENGTH_TOLERANCE;
}
