/* The kernels for little-endian AArch64. */
#include "checksum.h"
#include "elements.h"

#include <arm_neon.h>

typedef float32x4_t floats;
#define LANES 4

HV_INLINE floats load(const float *from)
{
    return vld1q_f32(from);
}

HV_INLINE void store(float *to, floats value)
{
    vst1q_f32(to, value);
}

HV_INLINE floats splat(float value)
{
    return vdupq_n_f32(value);
}

HV_INLINE floats both(floats a, floats b)
{
    return (floats)((uint32x4_t)a & (uint32x4_t)b);
}

HV_INLINE floats mul_add(floats a, floats b, floats c)
{
    return vfmaq_f32(c, a, b);
}

HV_INLINE floats sub_mul(floats c, floats a, floats b)
{
    return vfmsq_f32(c, a, b);
}

HV_INLINE floats magnitude(floats value)
{
    return vabsq_f32(value);
}

HV_INLINE floats larger(floats a, floats b)
{
    return vmaxq_f32(a, b);
}

HV_INLINE floats smaller(floats a, floats b)
{
    return vminnmq_f32(a, b);
}

HV_INLINE floats root(floats value)
{
    return vsqrtq_f32(value);
}

HV_INLINE floats swap_lanes(floats value, int apart)
{
    return apart == 1 ? vrev64q_f32(value) : vextq_f32(value, value, 2);
}

#define QUAD_LANE(value, lane) vdupq_laneq_f32(value, lane)

HV_INLINE float total(floats value)
{
    return vaddvq_f32(value);
}

HV_INLINE float largest(floats value)
{
    return vmaxvq_f32(value);
}

HV_INLINE floats flip_unless_positive(floats value, floats test)
{
    return vbslq_f32(vcltq_f32(splat(0.0f), test), value, vnegq_f32(value));
}

HV_INLINE uint32_t less_bits(const floats *a, const floats *b)
{
    const uint16x8_t weights = {1, 2, 4, 8, 16, 32, 64, 128};
    uint16x8_t low =
        vuzp1q_u16((uint16x8_t)vcltq_f32(a[0], b[0]), (uint16x8_t)vcltq_f32(a[1], b[1]));
    uint16x8_t high =
        vuzp1q_u16((uint16x8_t)vcltq_f32(a[2], b[2]), (uint16x8_t)vcltq_f32(a[3], b[3]));
    return vaddvq_u16((low & weights) | (high & vshlq_n_u16(weights, 8)));
}

HV_INLINE void decode_eight(hv_format format, const uint8_t *at, const uint8_t *lower, floats *out)
{
    uint16x8_t upper = (uint16x8_t)vld1q_u8(at), rest = vdupq_n_u16(0);
    if (format == HV_FORMAT_F16) {
        out[0] = vcvt_f32_f16(vget_low_f16(vreinterpretq_f16_u16(upper)));
        out[1] = vcvt_high_f32_f16(vreinterpretq_f16_u16(upper));
        return;
    }
    if (format == HV_FORMAT_SPLIT) {
        rest = (uint16x8_t)vld1q_u8(lower);
        upper = (uint16x8_t)vsraq_n_s16((int16x8_t)upper, (int16x8_t)rest, 15); /* It may borrow. */
    }
    out[0] = (floats)vzip1q_u16(rest, upper);
    out[1] = (floats)vzip2q_u16(rest, upper);
}

HV_INLINE void decode(hv_format format, const uint8_t *at, const uint8_t *lower, floats *out)
{
    if (format != HV_FORMAT_U8) {
        decode_eight(format, at, lower, out);
        decode_eight(format, at + 16, lower + 16, out + 2);
        return;
    }
    uint8x16_t elements = vld1q_u8(at);
    HV_UNROLLED
    for (uint32_t i = 0; i < 4; i++) {
        /* An index out of range gives zero. */
        uint32x4_t pattern = (uint32x4_t){0, 1, 2, 3} + (0xffffff00u + 4 * i);
        out[i] = (floats)vqtbl1q_u8(elements, (uint8x16_t)pattern);
    }
}

HV_INLINE floats convert(hv_format format, floats lanes)
{
    return format == HV_FORMAT_U8 ? vcvtq_f32_u32((uint32x4_t)lanes) : lanes;
}

HV_INLINE void store_tables(uint8_t *out, floats low, floats high)
{
    const uint8x16_t order = {1, 5, 9, 13, 3, 7, 11, 15, 15, 11, 7, 3, 13, 9, 5, 1};
    const uint8x16_t mirror = {1, 1, 1, 1, 1, 1, 1, 1, 255, 255, 255, 255, 255, 255, 255, 255};
    uint8x16_t joined = (uint8x16_t)vtrn1q_u16((uint16x8_t)low, (uint16x8_t)high);
    vst1q_u8(out, vmulq_u8(vqtbl1q_u8(joined, order), mirror));
}

typedef uint16x8_t halves;
typedef uint32x4_t words;
typedef uint8x16_t byte_group;
#define load_group vld1q_u8

HV_INLINE halves load_integers(const int16_t *from)
{
    return (halves)vld1q_s16(from);
}

HV_INLINE void store_integers(int16_t *to, halves value)
{
    vst1q_s16(to, (int16x8_t)value);
}

HV_INLINE floats nearest_integers(floats value)
{
    return (floats)vcvtnq_s32_f32(value);
}

HV_INLINE halves pack(floats a, floats b)
{
    return vuzp1q_u16((halves)a, (halves)b);
}

HV_INLINE words multiply_sum(halves a, halves b, words sums)
{
    int16x8_t left = (int16x8_t)a, right = (int16x8_t)b;
    int32x4_t half = vmlal_s16((int32x4_t)sums, vget_low_s16(left), vget_low_s16(right));
    return (words)vmlal_high_s16(half, left, right);
}

HV_INLINE void widen(byte_group group, halves *out)
{
    out[0] = vmovl_u8(vget_low_u8(group));
    out[1] = vmovl_high_u8(group);
}

#include "integer_loops.h"

HV_INLINE void look_up(const uint8_t *codes, const uint8_t *tables, uint16x8_t sums[4])
{
    uint8x16_t code = vld1q_u8(codes), table = vld1q_u8(tables);
    uint8x16_t low = vqtbl1q_u8(table, code & vdupq_n_u8(15));
    uint8x16_t high = vqtbl1q_u8(table, vshrq_n_u8(code, 4));
    sums[0] = vaddw_u8(sums[0], vget_low_u8(low));
    sums[1] = vaddw_high_u8(sums[1], low);
    sums[2] = vaddw_u8(sums[2], vget_low_u8(high));
    sums[3] = vaddw_high_u8(sums[3], high);
}

static void scan(const uint8_t *codes, const uint8_t *tables, size_t bits, hv_table_scale scale,
                 const void *ahead, float products[HV_LINKS])
{
    uint32x4_t totals[8] = {{0}};
    for (size_t at = 0, size = 4 * bits; at < size;) {
        size_t end = size - at < HV_SCAN_RUN_BYTES ? size : at + HV_SCAN_RUN_BYTES;
        uint16x8_t sums[4] = {{0}};
        HV_ROLLED
        for (; at < end; at += 64, codes += 64, tables += 64) {
            hv_prefetch(ahead, at);
            HV_UNROLLED
            for (size_t i = 0; i < 64; i += 16)
                look_up(codes + i, tables + i, sums);
        }
        HV_UNROLLED
        for (size_t i = 0; i < 4; i++) {
            totals[2 * i] = vaddw_u16(totals[2 * i], vget_low_u16(sums[i]));
            totals[2 * i + 1] = vaddw_high_u16(totals[2 * i + 1], sums[i]);
        }
    }
    hv_prefetch(ahead, 4 * bits - 1);
    HV_UNROLLED
    for (size_t i = 0; i < 8; i++)
        store(products + 4 * i, vcvtq_f32_u32(totals[i]) * splat(scale.step) + splat(scale.offset));
}

const hv_kernels hv_neon_kernels = HV_KERNELS("neon", hv_scalar_checksum);
