/* Laying out records, and putting vectors into them. */
#include "graph/record/record.h"

#include "base/error.h"
#include "base/memory.h"

#include <math.h>
#include <string.h>

#define LANE_FLOATS (HV_LINKS * sizeof(float))
#define MAX_HALF 65504.0f
#define MIN_SKETCH_BITS 256

_Static_assert(sizeof(hv_record) == 3 * (size_t)HV_LINE, "the header is part of the file format");

uint32_t hv_default_sketch_bits(uint32_t dim)
{
    /* Few dimensions would give coarse sketches, so they are rotated into more. */
    return (uint32_t)hv_round_up(dim < MIN_SKETCH_BITS ? MIN_SKETCH_BITS : dim, HV_SKETCH_STEP);
}

hv_layout hv_make_layout(uint32_t dim, hopvec_metric metric, hopvec_vector_type type, uint32_t bits)
{
    static const hv_format whole[] = {HV_FORMAT_SPLIT, HV_FORMAT_F16, HV_FORMAT_U8};
    static const hv_format walked[] = {HV_FORMAT_UPPER, HV_FORMAT_F16, HV_FORMAT_U8};
    static const size_t whole_bytes[] = {4, 2, 1}, walked_bytes[] = {2, 2, 1};
    hv_layout layout = {
        .dim = dim,
        .bits = bits,
        .metric = metric,
        .type = type,
        .format = whole[type],
        .walk_format = walked[type],
        .vector_bytes = dim * whole_bytes[type],
        .walk_vector_bytes = dim * walked_bytes[type],
    };
    size_t per_lane = bits ? LANE_FLOATS : 0;
    layout.base = sizeof(hv_record);
    layout.slope = layout.base + per_lane;
    layout.norms = layout.slope + per_lane;
    layout.codes = layout.norms + (metric == HOPVEC_METRIC_IP ? per_lane : 0);
    layout.vector = layout.codes + (size_t)bits * HV_LINKS / 8;
    layout.lengths = layout.vector + hv_round_up(layout.vector_bytes, HV_LINE);
    layout.bytes = layout.lengths + per_lane;
    return layout;
}

static uint32_t bits_of(float value)
{
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static float float_of(uint32_t bits)
{
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

/* Compares bit patterns, which puts NaN above infinity and lets the compiler vectorise. */
static float largest_magnitude(const float *vector, size_t dim)
{
    int32_t largest = 0;
    for (size_t i = 0; i < dim; i++) {
        int32_t magnitude = (int32_t)(bits_of(vector[i]) & 0x7fffffffu);
        largest = magnitude > largest ? magnitude : largest;
    }
    return float_of((uint32_t)largest);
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
    if (largest == 0 && layout->metric == HOPVEC_METRIC_COSINE)
        return HV_FAIL(HOPVEC_INVALID, "a zero vector has no direction, so cosine cannot use it");
    if (largest > 0 && largest < least)
        return HV_FAIL(HOPVEC_INVALID, "the largest component is %g, below the limit of %g",
                       (double)largest, (double)least);
    return HOPVEC_OK;
}

static float limit_for(const hv_layout *layout, double limit)
{
    return (float)(layout->metric == HOPVEC_METRIC_COSINE ? limit * limit : limit);
}

hopvec_status hv_check_vector(const hv_layout *layout, const float *vector)
{
    if (layout->type == HOPVEC_VECTOR_F16)
        return check_range(layout, vector, 0x1p-24f, MAX_HALF);
    return check_range(layout, vector, limit_for(layout, HOPVEC_MIN_COMPONENT),
                       limit_for(layout, HOPVEC_MAX_COMPONENT));
}

hopvec_status hv_check_query(const hv_layout *layout, const float *query)
{
    /* Under l2 a tiny query is just a point near the origin. */
    float least = layout->metric == HOPVEC_METRIC_L2 ? 0 : limit_for(layout, HOPVEC_MIN_COMPONENT);
    return check_range(layout, query, least, limit_for(layout, HOPVEC_MAX_COMPONENT));
}

double hv_squared_length(const float *vector, size_t dim)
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

/* Each encoder returns the squared length of what it stored. */
static double encode_split(const float *vector, size_t dim, uint16_t *halves, double *rounding)
{
    double error = 0;
    for (size_t i = 0; i < dim; i++) {
        uint32_t bits = bits_of(vector[i]), upper = (bits + 0x8000u) & 0xffff0000u;
        double difference = vector[i] - float_of(upper);
        halves[i] = (uint16_t)(upper >> 16);
        halves[dim + i] = (uint16_t)bits;
        error += difference * difference;
    }
    *rounding = sqrt(error);
    return hv_squared_length(vector, dim);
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
    bool cosine = layout->metric == HOPVEC_METRIC_COSINE;
    record->size = (float)(cosine ? 1 / sqrt(norm) : norm);
    if (layout->type == HOPVEC_VECTOR_F32)
        record->rounding = (float)(cosine ? rounding / sqrt(norm) : rounding);
}

void hv_record_init_from(const hv_layout *layout, const hv_record *source, hv_record *record)
{
    memset(record, 0, layout->bytes);
    record->down = record->up = HV_NONE;
    record->size = source->size;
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
            vector[i] = float_of(((uint32_t)halves[i] << 16) + lower - ((lower & 0x8000u) << 1));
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
    return one->lost == other->lost && one->size == other->size && one->step == other->step &&
           bits_of(one->least) == bits_of(other->least) &&
           memcmp(hv_part(one, layout->vector), hv_part(other, layout->vector),
                  layout->vector_bytes) == 0;
}

bool hv_record_vector_is_sound(const hv_layout *layout, const hv_record *record, float *scratch)
{
    const double largest_size = 2 * HOPVEC_MAX_COMPONENT * HOPVEC_MAX_COMPONENT * HOPVEC_MAX_DIM;
    hv_record_get_vector(layout, record, scratch);
    double norm = hv_squared_length(scratch, layout->dim), recorded = record->size;
    if (layout->metric == HOPVEC_METRIC_COSINE)
        recorded = 1 / (recorded * recorded);
    return isfinite(norm) && isfinite(record->step) && isfinite(record->least) &&
           record->size >= 0 && record->size <= largest_size && fabs(norm - recorded) <= norm / 64;
}

void hv_record_clear_lane(const hv_layout *layout, hv_record *record, unsigned lane)
{
    record->lanes &= ~(1u << lane);
    record->links[lane] = 0;
    record->occlusion[lane] = 0;
    if (!layout->bits)
        return;
    for (size_t part = layout->base; part < layout->codes; part += LANE_FLOATS)
        ((float *)hv_part_to_change(record, part))[lane] = 0;
    ((float *)hv_part_to_change(record, layout->lengths))[lane] = 0;
    uint8_t *codes = hv_part_to_change(record, layout->codes);
    for (size_t at = lane % 16; at < layout->vector - layout->codes; at += 16)
        codes[at] &= lane < 16 ? 0xf0 : 0x0f;
}

unsigned hv_record_lane_of(const hv_record *record, uint32_t node)
{
    unsigned lane = 0;
    while (lane < HV_LINKS && !(record->links[lane] == node && record->lanes >> lane & 1))
        lane++;
    return lane;
}

static void reverse_words(hv_record *record, size_t from, size_t to)
{
    uint32_t *words = hv_part_to_change(record, from);
    for (size_t i = 0; i < (to - from) / sizeof *words; i++)
        words[i] = __builtin_bswap32(words[i]);
}

void hv_record_swap(const hv_layout *layout, hv_record *record)
{
    if (__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__)
        return;
    reverse_words(record, offsetof(hv_record, down), offsetof(hv_record, occlusion));
    reverse_words(record, offsetof(hv_record, links), layout->codes);
    reverse_words(record, layout->lengths, layout->bytes);
    uint16_t *halves = hv_part_to_change(record, layout->vector);
    for (size_t i = 0; layout->type != HOPVEC_VECTOR_I8 && i < layout->vector_bytes / 2; i++)
        halves[i] = __builtin_bswap16(halves[i]);
}
