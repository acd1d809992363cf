/* The kernels in plain C, for every CPU, and half precision. */
#include "base/float_bits.h"
#include "checksum.h"
#include "elements.h"

#include <math.h>

/* Independent sums, which hide an add's latency and keep rounding errors small. */
#define SUMS 8

/* No subnormal float is formed on the way: some CPUs are slow on them, and hosts may flush them. */
HV_INLINE float finite_half_to_float(uint16_t half)
{
    uint32_t subnormal = (half & 0x7c00u) == 0 ? UINT32_MAX : 0;
    uint32_t rebased = ((half & 0x7fffu) << 13) + (112u << 23) + (subnormal & 1u << 23);
    float magnitude = hv_float_of(rebased) - hv_float_of(subnormal & 113u << 23);
    return hv_float_of(hv_bits_of(magnitude) | (half & 0x8000u) << 16);
}

float hv_half_to_float(uint16_t half)
{
    if ((half & 0x7c00u) == 0x7c00u)
        return hv_float_of((half & 0x8000u) << 16 | 0x7f800000u | (half & 0x3ffu) << 13);
    return finite_half_to_float(half);
}

uint16_t hv_float_to_half(float value)
{
    uint32_t sign_bit = hv_bits_of(value) >> 16 & 0x8000u;
    uint32_t magnitude = hv_bits_of(value) & 0x7fffffffu;
    if (magnitude > 0x7f800000u)
        return (uint16_t)(sign_bit | 0x7e00u);
    if (magnitude >= hv_bits_of(65520.0f))
        return (uint16_t)(sign_bit | 0x7c00u);
    if (magnitude <= hv_bits_of(0x1p-25f))
        return (uint16_t)sign_bit;

    uint32_t dropped = 13;
    if (magnitude >= hv_bits_of(0x1p-14f)) {
        magnitude -= 112u << 23;
    } else {
        dropped = 126 - (magnitude >> 23);
        magnitude = (magnitude & 0x7fffffu) | 0x800000u;
    }
    magnitude += (1u << (dropped - 1)) - 1 + (magnitude >> dropped & 1);
    return (uint16_t)(sign_bit | magnitude >> dropped);
}

HV_INLINE float component(hv_format format, const void *data, size_t dim, size_t at, float scale,
                          float bias)
{
    const uint16_t *halves = data;
    switch (format) {
    case HV_FORMAT_SPLIT:
        return scale *
               hv_float_of(((uint32_t)halves[at] << 16) + (uint32_t)(int16_t)halves[dim + at]);
    case HV_FORMAT_UPPER:
        return scale * hv_float_of((uint32_t)halves[at] << 16);
    case HV_FORMAT_F16:
        return scale * finite_half_to_float(halves[at]);
    default:
        return scale * (float)((const uint8_t *)data)[at] + bias;
    }
}

HV_INLINE float term(bool squared, float query, float value)
{
    return squared ? (query - value) * (query - value) : query * value;
}

HV_INLINE float total(const float sums[SUMS])
{
    return ((sums[0] + sums[4]) + (sums[2] + sums[6])) +
           ((sums[1] + sums[5]) + (sums[3] + sums[7]));
}

HV_INLINE float distance(hv_format format, bool squared, const float *query, const void *data,
                         size_t dim, float scale, float bias, const void *ahead)
{
    if (dim > 0)
        hv_prefetch_rest(ahead, 0,
                         dim * (format == HV_FORMAT_SPLIT ? 4 : hv_element_bytes(format)));
    float sums[SUMS] = {0};
    size_t at = 0;
    for (; at + SUMS <= dim; at += SUMS)
        for (size_t i = 0; i < SUMS; i++)
            sums[i] +=
                term(squared, query[at + i], component(format, data, dim, at + i, scale, bias));
    float sum = total(sums);
    for (; at < dim; at++)
        sum += term(squared, query[at], component(format, data, dim, at, scale, bias));
    return sum;
}

HV_INLINE void subtract(hv_format format, const void *data, size_t dim, float scale, float bias,
                        const float *origin, float *out)
{
    for (size_t at = 0; at < dim; at++)
        out[at] = component(format, data, dim, at, scale, bias) - origin[at];
}

HV_DEFINE_FORMAT(split, HV_FORMAT_SPLIT)
HV_DEFINE_FORMAT(upper, HV_FORMAT_UPPER)
HV_DEFINE_FORMAT(f16, HV_FORMAT_F16)
HV_DEFINE_FORMAT(u8, HV_FORMAT_U8)

static hv_integer_sums to_integers(const float *vector, size_t dim, float factor, int16_t *integers)
{
    uint32_t sum = 0, squares = 0, clear = 0;
    for (size_t at = 0; at < dim; at++) {
        uint32_t rounded = hv_bits_of(vector[at] * factor + HV_ROUNDER) - hv_bits_of(HV_ROUNDER);
        integers[at] = (int16_t)rounded;
        sum += rounded;
        squares += rounded * rounded;
        clear += rounded + HV_FAINT > 2 * HV_FAINT;
    }
    return (hv_integer_sums){(int32_t)sum, squares, clear};
}

static int32_t dot_integers(const int16_t *integers, const uint8_t *elements, size_t dim,
                            const void *ahead)
{
    if (dim > 0)
        hv_prefetch_rest(ahead, 0, dim);
    uint32_t sum = 0;
    for (size_t at = 0; at < dim; at++)
        sum += (uint32_t)(integers[at] * elements[at]);
    return (int32_t)sum;
}

/* Every kernel takes the stages in this order, and so gives the same bits. */
static void hadamard(float *data, const float *factors, size_t count)
{
    for (size_t at = 0; at < count; at += 4) {
        float a = data[at] * factors[at], b = data[at + 1] * factors[at + 1];
        float c = data[at + 2] * factors[at + 2], d = data[at + 3] * factors[at + 3];
        data[at] = (a + b) + (c + d);
        data[at + 1] = (a - b) + (c - d);
        data[at + 2] = (a + b) - (c + d);
        data[at + 3] = (a - b) - (c - d);
    }
    for (size_t stride = 4; stride < count; stride *= 2) {
        for (float *block = data; block < data + count; block += 2 * stride) {
            float *restrict low = block, *restrict high = block + stride;
            for (size_t at = 0; at < stride; at++) {
                float sum = low[at] + high[at];
                high[at] = low[at] - high[at];
                low[at] = sum;
            }
        }
    }
}

static void butterfly(float *low, float *high, size_t count)
{
    for (size_t at = 0; at < count; at++) {
        float sum = low[at] + high[at];
        high[at] = (low[at] - high[at]) * HV_SQRT_HALF;
        low[at] = sum * HV_SQRT_HALF;
    }
}

static void sign(const float *edge, const float *center, size_t bits, uint8_t *signs, float sums[2])
{
    float edge_sums[SUMS] = {0}, center_sums[SUMS] = {0};
    for (size_t at = 0; at < bits; at += 8) {
        uint32_t byte = 0;
        for (size_t i = 0; i < 8; i++) {
            uint32_t positive = edge[at + i] > 0.0f;
            byte |= positive << i;
            edge_sums[i] += fabsf(edge[at + i]);
            center_sums[i] += hv_float_of(hv_bits_of(center[at + i]) ^ (positive ^ 1) << 31);
        }
        signs[at / 8] = (uint8_t)byte;
    }
    sums[0] = total(edge_sums);
    sums[1] = total(center_sums);
}

static hv_table_scale make_tables(const float *rotated, size_t bits, uint8_t *tables)
{
    float reach = 0.0f, inverse;
    for (const float *four = rotated; four < rotated + bits; four += 4) {
        float sum = (fabsf(four[0]) + fabsf(four[1])) + (fabsf(four[2]) + fabsf(four[3]));
        reach = sum > reach ? sum : reach;
    }
    hv_table_scale scale = hv_scale_for_reach(reach, bits, &inverse);

    for (const float *four = rotated; four < rotated + bits; four += 4, tables += 16) {
        float a = four[0] * inverse, b = four[1] * inverse;
        float c = four[2] * inverse, d = four[3] * inverse;
        const float low[4] = {-a - b, a - b, b - a, a + b};
        const float high[4] = {-c - d, c - d, d - c, c + d};
        /* Adding 2^23 leaves the nearest integer in the low bits; a cast of NaN is undefined. */
        for (size_t j = 0; j < 4; j++)
            for (size_t i = 0; i < 4; i++)
                tables[4 * j + i] = (uint8_t)hv_bits_of((low[i] + high[j]) + (0x1p23f + 128.0f));
    }
    return scale;
}

static void scan(const uint8_t *codes, const uint8_t *tables, size_t bits, hv_table_scale scale,
                 const void *ahead, float products[HV_LINKS])
{
    hv_prefetch_rest(ahead, 0, 4 * bits);
    for (size_t first = 0; first < 16; first += 4) {
        uint32_t low[4] = {0}, high[4] = {0};
        for (size_t at = 0; at < 4 * bits; at += 16) {
            const uint8_t *table = tables + at, *code = codes + at + first;
            HV_UNROLLED
            for (size_t i = 0; i < 4; i++) {
                low[i] += table[code[i] & 15];
                high[i] += table[code[i] >> 4];
            }
        }
        for (size_t i = 0; i < 4; i++) {
            products[first + i] = scale.step * (float)low[i] + scale.offset;
            products[first + i + 16] = scale.step * (float)high[i] + scale.offset;
        }
    }
}

static void set_sketch(uint8_t *codes, size_t bits, unsigned link, const uint8_t *signs)
{
    unsigned shift = link / 16 * 4, keep = 0xf0u >> shift;
    for (size_t i = 0; i < bits / 8; i++) {
        uint8_t *code = codes + 32 * i + link % 16;
        unsigned byte = signs ? signs[i] : 0;
        code[0] = (uint8_t)((code[0] & keep) | (byte & 15) << shift);
        code[16] = (uint8_t)((code[16] & keep) | (byte >> 4) << shift);
    }
}

static uint32_t estimate(const float *products, const float *base, const float *slope, float center,
                         float bound, float estimates[HV_LINKS])
{
    uint32_t below = 0;
    for (size_t link = 0; link < HV_LINKS; link++) {
        estimates[link] = center + base[link] - slope[link] * products[link];
        below |= (uint32_t)(estimates[link] < bound) << link;
    }
    return below;
}

static void merge(const float *estimates, const float *new_errors, float doubt,
                  float keys[HV_LINKS], float errors[HV_LINKS])
{
    for (size_t link = 0; link < HV_LINKS; link++) {
        float ratio = new_errors[link] / errors[link], share = 1 / (1 + ratio * ratio);
        float mean = keys[link] * (1 - share) + estimates[link] * share;
        errors[link] = new_errors[link] * sqrtf(share);
        float key = mean - doubt * errors[link];
        keys[link] = key < __builtin_inff() ? key : __builtin_inff();
    }
}

static unsigned least(const float keys[HV_LINKS])
{
    unsigned best = 0;
    for (unsigned link = 1; link < HV_LINKS; link++)
        best = keys[link] < keys[best] ? link : best;
    return best;
}

const hv_kernels hv_scalar_kernels = HV_KERNELS("scalar", hv_scalar_checksum);
