/* The kernels for x86 with AVX2, FMA and F16C. */
#include "checksum.h"
#include "elements.h"

#include <immintrin.h>

typedef __m256 floats;
#define LANES 8

HV_INLINE floats load(const float *from)
{
    return _mm256_loadu_ps(from);
}

HV_INLINE void store(float *to, floats value)
{
    _mm256_storeu_ps(to, value);
}

HV_INLINE floats splat(float value)
{
    return _mm256_set1_ps(value);
}

HV_INLINE floats both(floats a, floats b)
{
    return _mm256_and_ps(a, b);
}

HV_INLINE floats mul_add(floats a, floats b, floats c)
{
    return _mm256_fmadd_ps(a, b, c);
}

HV_INLINE floats sub_mul(floats c, floats a, floats b)
{
    return _mm256_fnmadd_ps(a, b, c);
}

HV_INLINE floats magnitude(floats value)
{
    return _mm256_andnot_ps(splat(-0.0f), value);
}

HV_INLINE floats larger(floats a, floats b)
{
    return _mm256_max_ps(a, b);
}

HV_INLINE floats smaller(floats a, floats b)
{
    return _mm256_min_ps(a, b);
}

HV_INLINE floats root(floats value)
{
    return _mm256_sqrt_ps(value);
}

HV_INLINE floats swap_lanes(floats value, int apart)
{
    if (apart == 4)
        return _mm256_permute2f128_ps(value, value, 1);
    __m256i bits = _mm256_castps_si256(value); /* The integer shuffle has more ports. */
    return _mm256_castsi256_ps(apart == 1 ? _mm256_shuffle_epi32(bits, 0xb1)
                                          : _mm256_shuffle_epi32(bits, 0x4e));
}

#define QUAD_LANE(value, lane)                                                                     \
    _mm256_castsi256_ps(_mm256_shuffle_epi32(_mm256_castps_si256(value), (lane)*0x55))

HV_INLINE float total(floats value)
{
    value += swap_lanes(value, 4);
    value += swap_lanes(value, 2);
    return _mm256_cvtss_f32(value + swap_lanes(value, 1));
}

HV_INLINE float largest(floats value)
{
    value = larger(value, swap_lanes(value, 4));
    value = larger(value, swap_lanes(value, 2));
    return _mm256_cvtss_f32(larger(value, swap_lanes(value, 1)));
}

HV_INLINE floats flip_unless_positive(floats value, floats test)
{
    floats positive = _mm256_cmp_ps(splat(0.0f), test, _CMP_LT_OQ);
    return _mm256_xor_ps(value, _mm256_andnot_ps(positive, splat(-0.0f)));
}

HV_INLINE uint32_t less_bits(const floats *a, const floats *b)
{
    return (uint32_t)_mm256_movemask_ps(_mm256_cmp_ps(a[0], b[0], _CMP_LT_OQ)) |
           (uint32_t)_mm256_movemask_ps(_mm256_cmp_ps(a[1], b[1], _CMP_LT_OQ)) << 8;
}

HV_INLINE __m128i load128(const uint8_t *from)
{
    return _mm_loadu_si128((const __m128i *)from);
}

HV_INLINE __m256i load256(const void *from)
{
    return _mm256_loadu_si256(from);
}

/* Eight 16-bit elements in the upper halves of the lanes. The broadcast is part of the load. */
HV_INLINE __m256i load_upper(const uint8_t *from)
{
    const __m256i spread = _mm256_setr_epi16(-1, 0x100, -1, 0x302, -1, 0x504, -1, 0x706, -1, 0x908,
                                             -1, 0xb0a, -1, 0xd0c, -1, 0xf0e);
    return _mm256_shuffle_epi8(_mm256_broadcastsi128_si256(load128(from)), spread);
}

HV_INLINE floats decode_eight(hv_format format, const uint8_t *at, const uint8_t *lower)
{
    switch (format) {
    case HV_FORMAT_SPLIT:
        return _mm256_castsi256_ps(
            _mm256_add_epi32(load_upper(at), _mm256_cvtepi16_epi32(load128(lower))));
    case HV_FORMAT_UPPER:
        return _mm256_castsi256_ps(load_upper(at));
    case HV_FORMAT_F16:
        return _mm256_cvtph_ps(load128(at));
    default:
        return _mm256_castsi256_ps(_mm256_cvtepu8_epi32(_mm_loadl_epi64((const __m128i *)at)));
    }
}

HV_INLINE void decode(hv_format format, const uint8_t *at, const uint8_t *lower, floats *out)
{
    size_t half = 8 * hv_element_bytes(format);
    out[0] = decode_eight(format, at, lower);
    out[1] = decode_eight(format, at + half, lower + half);
}

HV_INLINE floats convert(hv_format format, floats lanes)
{
    return format == HV_FORMAT_U8 ? _mm256_cvtepi32_ps(_mm256_castps_si256(lanes)) : lanes;
}

HV_INLINE void store_tables(uint8_t *out, floats low, floats high)
{
    const __m128i order = _mm_setr_epi8(1, 5, 9, 13, 3, 7, 11, 15, 15, 11, 7, 3, 13, 9, 5, 1);
    __m256i joined = _mm256_blend_epi16(_mm256_castps_si256(low),
                                        _mm256_slli_epi32(_mm256_castps_si256(high), 16), 0xaa);
    __m256i entries = _mm256_shuffle_epi8(joined, _mm256_broadcastsi128_si256(order));
    const __m256i mirror = _mm256_setr_epi64x(0x0101010101010101, -1, 0x0101010101010101, -1);
    _mm256_storeu_si256((__m256i *)out, _mm256_sign_epi8(entries, mirror));
}

typedef uint16_t halves __attribute__((vector_size(32)));
typedef uint32_t words __attribute__((vector_size(32)));
typedef __m128i byte_group;
#define load_group load128

HV_INLINE halves load_integers(const int16_t *from)
{
    return (halves)load256(from);
}

HV_INLINE void store_integers(int16_t *to, halves value)
{
    _mm256_storeu_si256((__m256i *)to, (__m256i)value);
}

HV_INLINE floats nearest_integers(floats value)
{
    return (floats)_mm256_cvtps_epi32(value);
}

HV_INLINE halves pack(floats a, floats b)
{
    __m256i packed = _mm256_packs_epi32((__m256i)a, (__m256i)b);
    return (halves)_mm256_permute4x64_epi64(packed, 0xd8);
}

HV_INLINE words multiply_sum(halves a, halves b, words sums)
{
    return sums + (words)_mm256_madd_epi16((__m256i)a, (__m256i)b);
}

HV_INLINE void widen(byte_group group, halves *out)
{
    *out = (halves)_mm256_cvtepu8_epi16(group);
}

#include "integer_loops.h"

/* Adds a run's sums for 16 neighbours to their totals. A lane of `pairs` holds an even neighbour's
 * sum plus 256 times the next one's, modulo 2^16, and the same lane of `odd` the latter alone. */
HV_INLINE void widen_sums(__m256i pairs, __m256i odd, __m256i totals[2])
{
    __m256i even = _mm256_sub_epi16(pairs, _mm256_slli_epi16(odd, 8));
    __m128i evens = _mm_add_epi16(_mm256_castsi256_si128(even), _mm256_extracti128_si256(even, 1));
    __m128i odds = _mm_add_epi16(_mm256_castsi256_si128(odd), _mm256_extracti128_si256(odd, 1));
    totals[0] = _mm256_add_epi32(totals[0], _mm256_cvtepu16_epi32(_mm_unpacklo_epi16(evens, odds)));
    totals[1] = _mm256_add_epi32(totals[1], _mm256_cvtepu16_epi32(_mm_unpackhi_epi16(evens, odds)));
}

HV_INLINE void look_up(const uint8_t *codes, const uint8_t *tables, __m256i sums[4])
{
    const __m256i nibble = _mm256_set1_epi8(15);
    __m256i code = load256(codes), table = load256(tables);
    __asm__("" : "+x"(code)); /* Or GCC loads it twice. */
    __m256i low = _mm256_shuffle_epi8(table, code & nibble);
    __m256i high = _mm256_shuffle_epi8(table, _mm256_srli_epi16(code, 4) & nibble);
    sums[0] = _mm256_add_epi16(sums[0], low);
    sums[1] = _mm256_add_epi16(sums[1], _mm256_srli_epi16(low, 8));
    sums[2] = _mm256_add_epi16(sums[2], high);
    sums[3] = _mm256_add_epi16(sums[3], _mm256_srli_epi16(high, 8));
}

static void scan(const uint8_t *codes, const uint8_t *tables, size_t bits, hv_table_scale scale,
                 const void *ahead, float products[HV_LINKS])
{
    const __m256i zero = _mm256_setzero_si256();
    __m256i totals[4] = {zero, zero, zero, zero};
    for (size_t at = 0, size = 4 * bits; at < size;) {
        size_t end = size - at < HV_SCAN_RUN_BYTES ? size : at + HV_SCAN_RUN_BYTES;
        __m256i sums[4] = {zero, zero, zero, zero};
        HV_ROLLED
        for (; at < end; at += 64) {
            hv_prefetch(ahead, at);
            look_up(codes + at, tables + at, sums);
            look_up(codes + at + 32, tables + at + 32, sums);
        }
        widen_sums(sums[0], sums[1], totals);
        widen_sums(sums[2], sums[3], totals + 2);
    }
    hv_prefetch(ahead, 4 * bits - 1);
    HV_UNROLLED
    for (size_t i = 0; i < 4; i++)
        store(products + 8 * i,
              _mm256_cvtepi32_ps(totals[i]) * splat(scale.step) + splat(scale.offset));
}

static void absorb(uint64_t lanes[HV_CHECKSUM_LANES], const uint8_t *stripes, size_t count)
{
    const __m256i first = _mm256_set1_epi64x(HV_CHECKSUM_FIRST);
    const __m256i second = _mm256_set1_epi64x(HV_CHECKSUM_SECOND);
    __m256i held[4] = {load256(lanes), load256(lanes + 4), load256(lanes + 8), load256(lanes + 12)};
    for (; count > 0; count--, stripes += HV_CHECKSUM_STRIPE) {
        HV_UNROLLED
        for (size_t i = 0; i < 4; i++) {
            __m256i lane = held[i] ^ load256(stripes + 32 * i);
            lane = _mm256_add_epi64(lane, _mm256_mul_epu32(lane, first));
            lane = _mm256_shuffle_epi32(lane, 0xb1);
            held[i] = _mm256_add_epi64(lane, _mm256_mul_epu32(lane, second));
        }
    }
    HV_UNROLLED
    for (size_t i = 0; i < 4; i++)
        _mm256_storeu_si256((__m256i *)(lanes + 4 * i), held[i]);
}

uint64_t hv_avx2_checksum(const void *data, size_t size, uint64_t seed)
{
    return hv_checksum_with(absorb, data, size, seed);
}

const hv_kernels hv_avx2_kernels = HV_KERNELS("avx2", hv_avx2_checksum);
