/* The kernels for x86 with AVX-512 F, BW, DQ and VL. */
#include "checksum.h"
#include "elements.h"

#include <immintrin.h>

typedef __m512 floats;
#define LANES 16

HV_INLINE floats load(const float *from)
{
    return _mm512_loadu_ps(from);
}

HV_INLINE void store(float *to, floats value)
{
    _mm512_storeu_ps(to, value);
}

HV_INLINE floats splat(float value)
{
    return _mm512_set1_ps(value);
}

HV_INLINE floats both(floats a, floats b)
{
    return _mm512_and_ps(a, b);
}

HV_INLINE floats mul_add(floats a, floats b, floats c)
{
    return _mm512_fmadd_ps(a, b, c);
}

HV_INLINE floats sub_mul(floats c, floats a, floats b)
{
    return _mm512_fnmadd_ps(a, b, c);
}

HV_INLINE floats magnitude(floats value)
{
    return _mm512_andnot_ps(splat(-0.0f), value);
}

HV_INLINE floats larger(floats a, floats b)
{
    return _mm512_max_ps(a, b);
}

HV_INLINE floats smaller(floats a, floats b)
{
    return _mm512_min_ps(a, b);
}

HV_INLINE floats root(floats value)
{
    return _mm512_sqrt_ps(value);
}

HV_INLINE floats swap_lanes(floats value, int apart)
{
    switch (apart) {
    case 1:
        return _mm512_permute_ps(value, 0xb1);
    case 2:
        return _mm512_permute_ps(value, 0x4e);
    case 4:
        return _mm512_shuffle_f32x4(value, value, 0xb1);
    default:
        return _mm512_shuffle_f32x4(value, value, 0x4e);
    }
}

#define QUAD_LANE(value, lane) _mm512_permute_ps(value, (lane)*0x55)

HV_INLINE float total(floats value)
{
    return _mm512_reduce_add_ps(value);
}

HV_INLINE float largest(floats value)
{
    return _mm512_reduce_max_ps(value);
}

HV_INLINE floats flip_unless_positive(floats value, floats test)
{
    __mmask16 positive = _mm512_cmp_ps_mask(splat(0.0f), test, _CMP_LT_OQ);
    return _mm512_mask_blend_ps(positive, -value, value);
}

HV_INLINE uint32_t less_bits(const floats *a, const floats *b)
{
    return _mm512_cmp_ps_mask(a[0], b[0], _CMP_LT_OQ);
}

HV_INLINE __m256i load256(const uint8_t *from)
{
    return _mm256_loadu_si256((const __m256i *)from);
}

/* Sixteen 16-bit elements in the upper halves of the lanes. */
HV_INLINE __m512i load_upper(const uint8_t *from)
{
    const __m512i spread = _mm512_slli_epi32(
        _mm512_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15), 16);
    return _mm512_maskz_permutexvar_epi16(0xaaaaaaaa, spread,
                                          _mm512_castsi256_si512(load256(from)));
}

HV_INLINE void decode(hv_format format, const uint8_t *at, const uint8_t *lower, floats *out)
{
    switch (format) {
    case HV_FORMAT_SPLIT:
        *out = _mm512_castsi512_ps(
            _mm512_add_epi32(load_upper(at), _mm512_cvtepi16_epi32(load256(lower))));
        break;
    case HV_FORMAT_UPPER:
        *out = _mm512_castsi512_ps(load_upper(at));
        break;
    case HV_FORMAT_F16:
        *out = _mm512_cvtph_ps(load256(at));
        break;
    default:
        *out = _mm512_castsi512_ps(_mm512_cvtepu8_epi32(_mm_loadu_si128((const __m128i *)at)));
    }
}

HV_INLINE floats convert(hv_format format, floats lanes)
{
    return format == HV_FORMAT_U8 ? _mm512_cvtepi32_ps(_mm512_castps_si512(lanes)) : lanes;
}

HV_INLINE void store_tables(uint8_t *out, floats low, floats high)
{
    const __m512i order =
        _mm512_broadcast_i32x4(_mm_setr_epi8(1, 5, 9, 13, 1, 5, 9, 13, 13, 9, 5, 1, 13, 9, 5, 1));
    __m512i entries = _mm512_shuffle_epi8(_mm512_castps_si512(low), order);
    entries =
        _mm512_mask_shuffle_epi8(entries, 0x0ff00ff00ff00ff0, _mm512_castps_si512(high), order);
    _mm512_storeu_si512(
        out, _mm512_mask_sub_epi8(entries, 0xff00ff00ff00ff00, _mm512_setzero_si512(), entries));
}

typedef uint16_t halves __attribute__((vector_size(64)));
typedef uint32_t words __attribute__((vector_size(64)));
typedef __m256i byte_group;
#define load_group load256

HV_INLINE halves load_integers(const int16_t *from)
{
    return (halves)_mm512_loadu_si512(from);
}

HV_INLINE void store_integers(int16_t *to, halves value)
{
    _mm512_storeu_si512(to, (__m512i)value);
}

HV_INLINE floats nearest_integers(floats value)
{
    return (floats)_mm512_cvtps_epi32(value);
}

HV_INLINE halves pack(floats a, floats b)
{
    __m512i packed = _mm512_packs_epi32((__m512i)a, (__m512i)b);
    return (halves)_mm512_permutexvar_epi64(_mm512_setr_epi64(0, 2, 4, 6, 1, 3, 5, 7), packed);
}

HV_INLINE words multiply_sum(halves a, halves b, words sums)
{
    return sums + (words)_mm512_madd_epi16((__m512i)a, (__m512i)b);
}

HV_INLINE void widen(byte_group group, halves *out)
{
    *out = (halves)_mm512_cvtepu8_epi16(group);
}

#include "integer_loops.h"

HV_INLINE __m128i add_quarters(__m512i sums)
{
    __m256i half =
        _mm256_add_epi16(_mm512_castsi512_si256(sums), _mm512_extracti64x4_epi64(sums, 1));
    return _mm_add_epi16(_mm256_castsi256_si128(half), _mm256_extracti128_si256(half, 1));
}

/* A run's sums for 16 neighbours. A lane of `pairs` holds an even neighbour's sum plus 256 times
 * the next one's, modulo 2^16, and the same lane of `odd` the latter alone. */
HV_INLINE __m512i widen_sums(__m512i pairs, __m512i odd)
{
    __m128i odds = add_quarters(odd);
    __m128i evens = _mm_sub_epi16(add_quarters(pairs), _mm_slli_epi16(odds, 8));
    return _mm512_cvtepu16_epi32(
        _mm256_set_m128i(_mm_unpackhi_epi16(evens, odds), _mm_unpacklo_epi16(evens, odds)));
}

HV_INLINE void look_up(const uint8_t *codes, const uint8_t *tables, __m512i sums[4])
{
    const __m512i nibble = _mm512_set1_epi8(15);
    __m512i code = _mm512_loadu_si512(codes), table = _mm512_loadu_si512(tables);
    __asm__("" : "+v"(code)); /* Or GCC loads it twice. */
    __m512i low = _mm512_shuffle_epi8(table, code & nibble);
    __m512i high = _mm512_shuffle_epi8(table, _mm512_srli_epi16(code, 4) & nibble);
    sums[0] = _mm512_add_epi16(sums[0], low);
    sums[1] = _mm512_add_epi16(sums[1], _mm512_srli_epi16(low, 8));
    sums[2] = _mm512_add_epi16(sums[2], high);
    sums[3] = _mm512_add_epi16(sums[3], _mm512_srli_epi16(high, 8));
}

static void scan(const uint8_t *codes, const uint8_t *tables, size_t bits, hv_table_scale scale,
                 const void *ahead, float products[HV_LINKS])
{
    const __m512i zero = _mm512_setzero_si512();
    __m512i low = zero, high = zero;
    for (size_t at = 0, size = 4 * bits; at < size;) {
        size_t end = size - at < HV_SCAN_RUN_BYTES ? size : at + HV_SCAN_RUN_BYTES;
        __m512i sums[4] = {zero, zero, zero, zero};
        HV_ROLLED
        for (; at < end; at += 128) {
            hv_prefetch(ahead, at);
            look_up(codes + at, tables + at, sums);
            hv_prefetch(ahead, at + 64);
            look_up(codes + at + 64, tables + at + 64, sums);
        }
        low = _mm512_add_epi32(low, widen_sums(sums[0], sums[1]));
        high = _mm512_add_epi32(high, widen_sums(sums[2], sums[3]));
    }
    hv_prefetch(ahead, 4 * bits - 1);
    store(products, _mm512_cvtepi32_ps(low) * splat(scale.step) + splat(scale.offset));
    store(products + 16, _mm512_cvtepi32_ps(high) * splat(scale.step) + splat(scale.offset));
}

/* The checksum waits on its multiplies, so wider registers would gain nothing. */
const hv_kernels hv_avx512_kernels = HV_KERNELS("avx512", hv_avx2_checksum);
