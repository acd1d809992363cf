/* The rotation, sign, table, estimate and frontier loops of every vector kernel. Beyond what
 * distance_loops.h needs, the including file defines these. A quad is four adjacent lanes.
 *
 *   magnitude, larger, largest (of the lanes), root
 *   smaller(a, b)              which is b if a is NaN
 *   swap_lanes(x, d)           lane i from lane i ^ d, for each power of two d below LANES
 *   QUAD_LANE(x, j)            lane j of each quad, throughout that quad
 *   flip_unless_positive(x, y) x where y > 0, and -x elsewhere
 *   less_bits(a, b)            bit i is a < b in lane i of 16
 *   store_tables(out, low, high)  a table for each quad: entries 0 to 7 are bits 8 to 15 of the
 *                              lanes of `low` and `high`, and entry 15 - p is 256 - entry p
 */
#ifndef HOPVEC_SKETCH_LOOPS_H
#define HOPVEC_SKETCH_LOOPS_H

#include "base/little_endian.h"
#include "distance_loops.h"

/* Row s is -1 in the lanes whose bit s is set. */
static const float stage_signs[4][16] = {
    {1, -1, 1, -1, 1, -1, 1, -1, 1, -1, 1, -1, 1, -1, 1, -1},
    {1, 1, -1, -1, 1, 1, -1, -1, 1, 1, -1, -1, 1, 1, -1, -1},
    {1, 1, 1, 1, -1, -1, -1, -1, 1, 1, 1, 1, -1, -1, -1, -1},
    {1, 1, 1, 1, 1, 1, 1, 1, -1, -1, -1, -1, -1, -1, -1, -1},
};

#define SKETCH_REGISTERS (HV_SKETCH_STEP / LANES)
#define LANE_STAGES (LANES == 4 ? 2 : LANES == 8 ? 3 : 4)
#define FIRST_STAGES (LANES == 4 ? 4 : 3) /* Across registers, in the first pass. */
#define FIRST_ROWS ((size_t)1 << FIRST_STAGES)

/* The transform within each register of a wave. */
HV_INLINE void across_lanes(floats *rows)
{
    EACH (stage, LANE_STAGES) {
        floats partners[WAVE];
        STEP(partners, WAVE, swap_lanes(rows[i], 1 << stage));
        STEP(rows, WAVE, mul_add(rows[i], load(stage_signs[stage]), partners[i]));
    }
}

/* The transform across each run of 2^stages registers among `count`. */
HV_INLINE void across_registers(floats *rows, size_t count, size_t stages)
{
    EACH (stage, stages) {
        size_t stride = (size_t)1 << stage;
        EACH (i, count) {
            if (i & stride)
                continue;
            floats sum = add(rows[i], rows[i + stride]);
            rows[i + stride] = sub(rows[i], rows[i + stride]);
            rows[i] = sum;
        }
        hold_in_registers(rows, count);
    }
}

HV_INLINE void first_pass(float *data, const float *factors, size_t count)
{
    HV_ROLLED
    for (size_t turns = count / (FIRST_ROWS * LANES); turns > 0;
         turns--, data += FIRST_ROWS * LANES, factors += FIRST_ROWS * LANES) {
        floats rows[FIRST_ROWS];
        STEP(rows, FIRST_ROWS, mul(load(data + i * LANES), load(factors + i * LANES)));
        EACH (wave, FIRST_ROWS / WAVE)
            across_lanes(rows + wave * WAVE);
        across_registers(rows, FIRST_ROWS, FIRST_STAGES);
        store_wave(data, FIRST_ROWS, rows);
    }
}

/* Up to three stages, from `stride` up, in one trip through memory. It takes as many adjacent
 * columns as fill a wave. */
HV_INLINE void later_pass(float *data, size_t count, size_t stride, size_t stages)
{
    size_t height = (size_t)1 << stages, columns = WAVE > height ? WAVE / height : 1;
    for (float *block = data; block < data + count; block += stride << stages) {
        HV_ROLLED
        for (float *at = block; at < block + stride; at += columns * LANES) {
            floats rows[FIRST_ROWS];
            STEP(rows, columns * height, load(at + i % height * stride + i / height * LANES));
            across_registers(rows, columns * height, stages);
            EACH (i, columns * height)
                store(at + i % height * stride + i / height * LANES, rows[i]);
        }
    }
}

static void hadamard(float *data, const float *factors, size_t count)
{
    first_pass(data, factors, count);
    size_t stride = FIRST_ROWS * LANES;
    for (; 8 * stride <= count; stride *= 8)
        later_pass(data, count, stride, 3);
    if (4 * stride == count)
        later_pass(data, count, stride, 2);
    else if (2 * stride == count)
        later_pass(data, count, stride, 1);
}

HV_INLINE void butterfly_wave(float *low, float *high, size_t count)
{
    floats rows[2 * SKETCH_REGISTERS];
    STEP(rows, 2 * count, load((i % 2 ? high : low) + i / 2 * LANES));
    across_registers(rows, 2 * count, 1);
    STEP(rows, 2 * count, mul(rows[i], splat(HV_SQRT_HALF)));
    EACH (i, 2 * count)
        store((i % 2 ? high : low) + i / 2 * LANES, rows[i]);
}

static void butterfly(float *low, float *high, size_t count)
{
    HV_ROLLED
    for (size_t turns = count / 32; turns > 0; turns--, low += 32, high += 32)
        butterfly_wave(low, high, SKETCH_REGISTERS);
    if (count % 32 != 0)
        butterfly_wave(low, high, GROUP_REGISTERS);
}

#define SIGN_SUMS (LANES == 16 ? 2 : 4)

static void sign(const float *edge, const float *center, size_t bits, uint8_t *signs, float sums[2])
{
    floats zeros[GROUP_REGISTERS], edge_sums[SIGN_SUMS], center_sums[SIGN_SUMS];
    EACH (i, SIGN_SUMS)
        zeros[i % GROUP_REGISTERS] = edge_sums[i] = center_sums[i] = splat(0.0f);

    HV_ROLLED
    for (const float *end = edge + bits; edge < end; edge += 32, center += 32, signs += 4) {
        floats edges[SKETCH_REGISTERS];
        EACH (i, SKETCH_REGISTERS) {
            size_t sum = i % SIGN_SUMS;
            edges[i] = load(edge + i * LANES);
            edge_sums[sum] = add(edge_sums[sum], magnitude(edges[i]));
            center_sums[sum] =
                add(center_sums[sum], flip_unless_positive(load(center + i * LANES), edges[i]));
        }
        hv_store32(signs, less_bits(zeros, edges) | less_bits(zeros, edges + GROUP_REGISTERS)
                                                        << 16);
    }
    sums[0] = total_of(edge_sums, SIGN_SUMS);
    sums[1] = total_of(center_sums, SIGN_SUMS);
}

HV_INLINE float largest_reach(const float *rotated, size_t bits)
{
    floats reaches[SKETCH_REGISTERS];
    EACH (i, SKETCH_REGISTERS)
        reaches[i] = splat(0.0f);
    HV_ROLLED
    for (const float *end = rotated + bits; rotated < end; rotated += HV_SKETCH_STEP) {
        floats sums[SKETCH_REGISTERS];
        STEP(sums, SKETCH_REGISTERS, magnitude(load(rotated + i * LANES)));
        STEP(sums, SKETCH_REGISTERS, add(sums[i], swap_lanes(sums[i], 1)));
        STEP(sums, SKETCH_REGISTERS, add(sums[i], swap_lanes(sums[i], 2)));
        STEP(reaches, SKETCH_REGISTERS, larger(reaches[i], sums[i]));
    }
    HV_UNROLLED
    for (size_t i = 1; i < SKETCH_REGISTERS; i++)
        reaches[0] = larger(reaches[0], reaches[i]);
    return largest(reaches[0]);
}

/* A float near 2^15 is a fixed-point number with its integer part in bits 8 to 15, so an entry
 * needs no conversion. Its four roundings move it by at most 1/128 of a step. */
static hv_table_scale make_tables(const float *rotated, size_t bits, uint8_t *tables)
{
    float inverse;
    hv_table_scale scale = hv_scale_for_reach(largest_reach(rotated, bits), bits, &inverse);
    floats plus = splat(inverse), minus = splat(-inverse), middle = splat(0x1p15f + 128.5f);
    floats by_bit0 = mul(minus, load(stage_signs[0])), by_bit1 = mul(minus, load(stage_signs[1]));

    HV_ROLLED
    for (const float *end = rotated + bits; rotated < end; rotated += 32, tables += 128) {
        floats values[SKETCH_REGISTERS], sums[SKETCH_REGISTERS];
        STEP(values, SKETCH_REGISTERS, load(rotated + i * LANES));
        STEP(sums, SKETCH_REGISTERS, mul_add(QUAD_LANE(values[i], 3), minus, middle));
        STEP(sums, SKETCH_REGISTERS, mul_add(QUAD_LANE(values[i], 0), by_bit0, sums[i]));
        STEP(sums, SKETCH_REGISTERS, mul_add(QUAD_LANE(values[i], 1), by_bit1, sums[i]));
        STEP(values, SKETCH_REGISTERS, QUAD_LANE(values[i], 2));
        floats lows[SKETCH_REGISTERS];
        STEP(lows, SKETCH_REGISTERS, mul_add(values[i], minus, sums[i]));
        STEP(sums, SKETCH_REGISTERS, mul_add(values[i], plus, sums[i]));
        EACH (i, SKETCH_REGISTERS)
            store_tables(tables + 4 * i * LANES, lows[i], sums[i]);
    }
    return scale;
}

#if LANES == 4

/* With one table to a register, rewriting whole registers is no faster than bytes. */
static void set_sketch(uint8_t *codes, size_t bits, unsigned link, const uint8_t *signs)
{
    hv_scalar_kernels.set_sketch(codes, bits, link, signs);
}

#else

/* A register of little-endian 32-bit words, at any address. */
typedef uint32_t code_words __attribute__((vector_size(4 * LANES), aligned(1), may_alias));

/* Each quad holds one table's codes, and takes its four bits from a word of 32 signs. */
static void set_sketch(uint8_t *codes, size_t bits, unsigned link, const uint8_t *signs)
{
    static const uint32_t numbers[16] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    unsigned position = link % 4 * 8 + link / 16 * 4;
    code_words number = *(const code_words *)numbers, first_bit = number & ~3u;
    code_words mask = (code_words)((number & 3) == link % 16 / 4) & 15u << position;
    HV_ROLLED
    for (size_t at = 0; at < bits / 8; at += 4) {
        code_words word = (code_words){0} + (signs ? hv_load32(signs + at) : 0);
        code_words *rows = (code_words *)(codes + 32 * at);
        EACH (i, SKETCH_REGISTERS) {
            code_words placed = word >> (first_bit + (uint32_t)(i * LANES)) << position;
            rows[i] = (rows[i] & ~mask) | (placed & mask);
        }
    }
}

#endif

static uint32_t estimate(const float *products, const float *base, const float *slope, float center,
                         float bound, float estimates[HV_LINKS])
{
    floats values[HV_LINKS / LANES], bounds[GROUP_REGISTERS];
    EACH (i, HV_LINKS / LANES) {
        values[i] = sub(add(splat(center), load(base + i * LANES)),
                        mul(load(slope + i * LANES), load(products + i * LANES)));
        bounds[i % GROUP_REGISTERS] = splat(bound);
    }
    store_wave(estimates, HV_LINKS / LANES, values);
    return less_bits(values, bounds) | less_bits(values + GROUP_REGISTERS, bounds) << 16;
}

#define LINK_REGISTERS (HV_LINKS / LANES)

static void merge(const float *estimates, const float *new_errors, float doubt,
                  float keys[HV_LINKS], float errors[HV_LINKS])
{
    floats one = splat(1.0f), shares[LINK_REGISTERS], means[LINK_REGISTERS];
    STEP(shares, LINK_REGISTERS, load(new_errors + i * LANES) / load(errors + i * LANES));
    STEP(shares, LINK_REGISTERS, one / add(one, mul(shares[i], shares[i])));
    STEP(means, LINK_REGISTERS,
         add(mul(load(keys + i * LANES), sub(one, shares[i])),
             mul(load(estimates + i * LANES), shares[i])));
    STEP(shares, LINK_REGISTERS, mul(load(new_errors + i * LANES), root(shares[i])));
    store_wave(errors, LINK_REGISTERS, shares);
    STEP(means, LINK_REGISTERS,
         smaller(sub(means[i], mul(splat(doubt), shares[i])), splat(__builtin_inff())));
    store_wave(keys, LINK_REGISTERS, means);
}

static unsigned least(const float keys[HV_LINKS])
{
    floats values[LINK_REGISTERS], lesser[LINK_REGISTERS];
    EACH (i, LINK_REGISTERS)
        lesser[i] = values[i] = load(keys + i * LANES);
    EACH (i, LINK_REGISTERS - 1) /* A tournament, whose winners line up behind. */
        lesser[i] = smaller(lesser[2 * i % LINK_REGISTERS], lesser[(2 * i + 1) % LINK_REGISTERS]);
    floats winner = lesser[LINK_REGISTERS - 2];
    EACH (stage, LANE_STAGES)
        winner = smaller(winner, swap_lanes(winner, 1 << stage));
    EACH (i, GROUP_REGISTERS)
        lesser[i] = winner;
    return HV_LOWEST_BIT(
        ~(less_bits(lesser, values) | less_bits(lesser, values + GROUP_REGISTERS) << 16));
}

#endif
