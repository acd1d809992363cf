/* The kernels for POWER, in both byte orders. Lanes are numbered in memory order throughout; only a
 * cast between lane widths depends on the byte order, and each such place says so with BY_ORDER. */
#ifndef HOPVEC_VSX_H
#define HOPVEC_VSX_H

#include <altivec.h>
#undef bool /* In strict C, GCC's header takes these names. */
#undef pixel
#undef vector

#include "checksum.h"
#include "elements.h"

#if __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__
#define BY_ORDER(little, big) (little)
#else
#define BY_ORDER(little, big) (big)
#endif

typedef __vector float floats;
typedef __vector unsigned char bytes;
typedef __vector unsigned short halves;
typedef __vector unsigned int words;
typedef __vector unsigned long long doublewords;
#define LANES 4

/* POWER9 starts two float operations a cycle and each takes seven, so dependent ones belong 14 or
 * more apart. Left alone, the compilers put them side by side to save registers. */
#define WAVE 16
#if defined(__clang__)
#define HOLD(value) __asm__ volatile("" : "+wa"(value))
#else /* GCC schedules nothing across this, and would copy registers for the other form. */
#define HOLD(value) __asm__ volatile("" : : "wa"(value))
#endif

HV_INLINE floats load(const float *from)
{
    return vec_xl(0, from);
}

HV_INLINE bytes load_bytes(const uint8_t *from)
{
    return vec_xl(0, from);
}

HV_INLINE halves load_halves(const uint8_t *from)
{
    return vec_xl(0, (const unsigned short *)from);
}

HV_INLINE void store(float *to, floats value)
{
    vec_xst(value, 0, to);
}

HV_INLINE floats splat(float value)
{
    return vec_splats(value);
}

HV_INLINE floats both(floats a, floats b)
{
    return vec_and(a, b);
}

HV_INLINE floats mul_add(floats a, floats b, floats c)
{
    return vec_madd(a, b, c);
}

HV_INLINE floats sub_mul(floats c, floats a, floats b)
{
    return vec_msub(a, b, c);
}

HV_INLINE floats magnitude(floats value)
{
    return vec_abs(value);
}

HV_INLINE floats larger(floats a, floats b)
{
    return vec_max(a, b);
}

HV_INLINE floats smaller(floats a, floats b)
{
    return vec_min(a, b);
}

HV_INLINE floats root(floats value)
{
    return vec_sqrt(value);
}

HV_INLINE floats swap_lanes(floats value, int apart)
{
    if (apart == 1)
        return (floats)vec_rl((doublewords)value, vec_splats(32ull));
    floats swapped; /* Clang makes two instructions of every intrinsic for this. */
    __asm__("xxpermdi %x0, %x1, %x1, 2" : "=wa"(swapped) : "wa"(value));
    return swapped;
}

#define QUAD_LANE(value, lane) vec_splat(value, lane)

HV_INLINE float total(floats value)
{
    value += swap_lanes(value, 2);
    return (value + swap_lanes(value, 1))[0];
}

HV_INLINE float largest(floats value)
{
    value = larger(value, swap_lanes(value, 2));
    return larger(value, swap_lanes(value, 1))[0];
}

HV_INLINE words less(floats a, floats b)
{
    return (words)vec_cmplt(a, b);
}

HV_INLINE floats flip_unless_positive(floats value, floats test)
{
    return (floats)((words)value ^ vec_andc(vec_splats(0x80000000u), less(splat(0.0f), test)));
}

HV_INLINE uint32_t less_bits(const floats *a, const floats *b)
{
    /* vbpermq numbers both its operands from the left, so one pattern serves both byte orders. */
    const bytes first_bits = {120, 112, 104, 96, 88, 80, 72, 64, 56, 48, 40, 32, 24, 16, 8, 0};
    bytes mask = vec_pack(vec_pack(less(a[0], b[0]), less(a[1], b[1])),
                          vec_pack(less(a[2], b[2]), less(a[3], b[3])));
    return (uint32_t)((doublewords)vec_vbpermq(mask, first_bits))[BY_ORDER(1, 0)];
}

/* Eight words, from their upper and lower halves. */
HV_INLINE void join_halves(halves upper, halves lower, words out[2])
{
    out[0] = (words)vec_mergeh(BY_ORDER(lower, upper), BY_ORDER(upper, lower));
    out[1] = (words)vec_mergel(BY_ORDER(lower, upper), BY_ORDER(upper, lower));
}

/* Both halves of each word hold the value. */
HV_INLINE floats from_half_precision(words doubled)
{
#if defined(__POWER9_VECTOR__)
    floats value; /* Compilers have disagreed on the lane order of the intrinsic for this. */
    __asm__("xvcvhpsp %x0, %x1" : "=wa"(value) : "wa"(doubled));
    return value;
#else
    /* Moves the fields into place, then corrects the exponent. VSX never flushes subnormals. */
    words fields = vec_sra(doubled, vec_splats(3u)) & vec_splats(0x8fffe000u);
    return (floats)fields * splat(0x1p112f);
#endif
}

HV_INLINE void decode_eight(hv_format format, const uint8_t *at, const uint8_t *lower, floats *out)
{
    halves upper = load_halves(at), rest = format == HV_FORMAT_F16 ? upper : (halves){0};
    if (format == HV_FORMAT_SPLIT) {
        rest = load_halves(lower);
        upper -= rest >> 15; /* A negative lower half borrows. */
    }
    words joined[2];
    join_halves(upper, rest, joined);
    out[0] = (floats)joined[0];
    out[1] = (floats)joined[1];
}

HV_INLINE void decode(hv_format format, const uint8_t *at, const uint8_t *lower, floats *out)
{
    if (format != HV_FORMAT_U8) {
        decode_eight(format, at, lower, out);
        decode_eight(format, at + 16, lower + 16, out + 2);
        return;
    }
    bytes elements = load_bytes(at);
    HV_UNROLLED
    for (unsigned i = 0; i < 4; i++) {
        /* Written as words, a pattern puts each element in a low byte in both byte orders. */
        words pattern = (words){0, 1, 2, 3} + (0x10101000u + 4 * i);
        out[i] = (floats)vec_perm(elements, (bytes){0}, (bytes)pattern);
    }
}

HV_INLINE floats convert(hv_format format, floats lanes)
{
    return format == HV_FORMAT_U8 ? vec_ctf((words)lanes, 0) : from_half_precision((words)lanes);
}

HV_INLINE void store_tables(uint8_t *out, floats low, floats high)
{
    const bytes lanes = {0, 4, 8, 12, 16, 20, 24, 28, 28, 24, 20, 16, 12, 8, 4, 0};
    const bytes mirrored = {0, 0, 0, 0, 0, 0, 0, 0, 255, 255, 255, 255, 255, 255, 255, 255};
    bytes entries = vec_perm((bytes)low, (bytes)high, lanes + (unsigned char)BY_ORDER(1, 2));
    vec_xst((entries ^ mirrored) - mirrored, 0, out);
}

typedef bytes byte_group;
#define load_group load_bytes

HV_INLINE halves load_integers(const int16_t *from)
{
    return (halves)vec_xl(0, from);
}

HV_INLINE void store_integers(int16_t *to, halves value)
{
    vec_xst((__vector short)value, 0, to);
}

HV_INLINE floats nearest_integers(floats value)
{
    return value + splat(HV_ROUNDER);
}

HV_INLINE halves pack(floats a, floats b)
{
    return vec_pack((words)a, (words)b);
}

HV_INLINE words multiply_sum(halves a, halves b, words sums)
{
    return (words)vec_msum((__vector short)a, (__vector short)b, (__vector int)sums);
}

HV_INLINE void widen(byte_group group, halves *out)
{
    bytes first = BY_ORDER(group, (bytes){0}), second = BY_ORDER((bytes){0}, group);
    out[0] = (halves)vec_mergeh(first, second);
    out[1] = (halves)vec_mergel(first, second);
}

#include "integer_loops.h"

/* Adds a run's sums for 16 neighbours to their totals. A lane of `pairs` holds one neighbour's sum
 * plus 256 times its partner's, modulo 2^16, and the same lane of `upper` the latter alone. */
HV_INLINE void widen_sums(halves pairs, halves upper, words totals[4])
{
    halves lower = pairs - (upper << 8);
    halves even = BY_ORDER(lower, upper), odd = BY_ORDER(upper, lower);
    words sums[4];
    join_halves((halves){0}, vec_mergeh(even, odd), sums);
    join_halves((halves){0}, vec_mergel(even, odd), sums + 2);
    HV_UNROLLED
    for (size_t i = 0; i < 4; i++)
        totals[i] += sums[i];
}

/* With one table as both sources, only the low four bits of an index matter. */
HV_INLINE halves entries_at(bytes table, bytes indexes)
{
#if defined(__POWER9_VECTOR__) && __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__
    halves entries; /* Clang would complement the indexes and use vperm. */
    __asm__("vpermr %0, %1, %1, %2" : "=v"(entries) : "v"(table), "v"(indexes));
    return entries;
#else
    return (halves)vec_perm(table, table, indexes);
#endif
}

HV_INLINE void look_up(const uint8_t *codes, const uint8_t *tables, halves sums[4])
{
    bytes code = load_bytes(codes), table = load_bytes(tables);
    halves low = entries_at(table, code), high = entries_at(table, code >> 4);
    sums[0] += low;
    sums[1] += low >> 8;
    sums[2] += high;
    sums[3] += high >> 8;
}

static void scan(const uint8_t *codes, const uint8_t *tables, size_t bits, hv_table_scale scale,
                 const void *ahead, float products[HV_LINKS])
{
    words totals[8] = {{0}};
    for (size_t at = 0, size = 4 * bits; at < size;) {
        size_t end = size - at < HV_SCAN_RUN_BYTES ? size : at + HV_SCAN_RUN_BYTES;
        halves sums[4] = {{0}};
        HV_ROLLED
        for (; at < end; at += 128, codes += 128, tables += 128) {
            hv_prefetch(ahead, at);
            HV_UNROLLED
            for (size_t i = 0; i < 128; i += 16)
                look_up(codes + i, tables + i, sums);
        }
        widen_sums(sums[0], sums[1], totals);
        widen_sums(sums[2], sums[3], totals + 4);
    }
    hv_prefetch(ahead, 4 * bits - 1);
    HV_UNROLLED
    for (size_t i = 0; i < 8; i++)
        store(products + 4 * i, vec_ctf(totals[i], 0) * splat(scale.step) + splat(scale.offset));
}

#endif
