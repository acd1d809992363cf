/* The rotation, sign, table and estimate loops of every vector kernel. Beyond what
 * distance_loops.h needs, the including file defines these. A quad is four adjacent lanes.
 *
 *   magnitude, larger, largest (of the lanes)
 *   swap_lanes(x, d)           lane i from lane i ^ d, for each power of two d below LANES
 *   QUAD_LANE(x, j)            lane j of each quad, throughout that quad
 *   flip_unless_positive(x, y) x where y > 0, and -x elsewhere
 *   less_bits(a, b)            bit i is a < b in lane i of 16
 *   store_tables(out, low, high)  a table for each quad: entries 0 to 7 are bits 8 to 15 of the
 *                              lanes of `low` and `high`, and entry 15 - p is 256 - entry p
 */
#ifndef HOPVEC_SKETCH_LOOPS_H
#define HOPVEC_SKETCH_LOOPS_H

#include "bytes.h"
#include "distance_loops.h"

/* Row s is -1 in the lanes whose bit s is set. */
static const float stage_signs[4][16] = {
    {1, -1, 1, -1, 1, -1, 1, -1, 1, -1, 1, -1, 1, -1, 1, -1},
    {1, 1, -1, -1, 1, 1, -1, -1, 1, 1, -1, -1, 1, 1, -1, -1},
    {1, 1, 1, 1, -1, -1, -1, -1, 1, 1, 1, 1, -1, -1, -1, -1},
    {1, 1, 1, 1, 1, 1, 1, 1, -1, -1, -1, -1, -1, -1, -1, -1},
};

#define LANE_STAGES (LANES == 4 ? 2 : LANES == 8 ? 3 : 4)
#define FIRST_STAGES (LANES == 4 ? 4 : 3) /* Across registers, in the first pass. */

/* The transform across 2^stages registers. */
HV_INLINE void across_registers(floats *rows, size_t stages)
{
    HV_UNROLLED
    for (size_t stage = 0; stage < stages; stage++) {
        size_t stride = (size_t)1 << stage;
        HV_UNROLLED
        for (size_t i = 0; i < (size_t)1 << stages; i++) {
            if (i & stride)
                continue;
            floats sum = add(rows[i], rows[i + stride]);
            rows[i + stride] = sub(rows[i], rows[i + stride]);
            rows[i] = sum;
        }
    }
}

HV_INLINE void first_pass(float *data, const float *factors, size_t count)
{
    HV_ROLLED
    for (const float *end = data + count; data < end;
         data += LANES << FIRST_STAGES, factors += LANES << FIRST_STAGES) {
        floats rows[1 << FIRST_STAGES];
        HV_UNROLLED
        for (size_t i = 0; i < 1 << FIRST_STAGES; i++)
            rows[i] = mul(load(data + i * LANES), load(factors + i * LANES));
        HV_UNROLLED
        for (int stage = 0; stage < LANE_STAGES; stage++) {
            HV_UNROLLED
            for (size_t i = 0; i < 1 << FIRST_STAGES; i++)
                rows[i] =
                    mul_add(rows[i], load(stage_signs[stage]), swap_lanes(rows[i], 1 << stage));
        }
        across_registers(rows, FIRST_STAGES);
        HV_UNROLLED
        for (size_t i = 0; i < 1 << FIRST_STAGES; i++)
            store(data + i * LANES, rows[i]);
    }
}

/* Up to three stages, from `stride` up, in one trip through memory. */
HV_INLINE void later_pass(float *data, size_t count, size_t stride, size_t stages)
{
    for (float *block = data; block < data + count; block += stride << stages) {
        HV_ROLLED
        for (float *at = block; at < block + stride; at += LANES) {
            floats rows[8];
            HV_UNROLLED
            for (size_t i = 0; i < (size_t)1 << stages; i++)
                rows[i] = load(at + i * stride);
            across_registers(rows, stages);
            HV_UNROLLED
            for (size_t i = 0; i < (size_t)1 << stages; i++)
                store(at + i * stride, rows[i]);
        }
    }
}

static void hadamard(float *data, const float *factors, size_t count)
{
    first_pass(data, factors, count);
    size_t stride = LANES << FIRST_STAGES;
    for (; 8 * stride <= count; stride *= 8)
        later_pass(data, count, stride, 3);
    if (4 * stride == count)
        later_pass(data, count, stride, 2);
    else if (2 * stride == count)
        later_pass(data, count, stride, 1);
}

HV_INLINE void load_group(const float *from, floats values[GROUP_REGISTERS])
{
    HV_UNROLLED
    for (size_t i = 0; i < GROUP_REGISTERS; i++)
        values[i] = load(from + i * LANES);
}

static void butterfly(float *low, float *high, size_t count)
{
    HV_ROLLED
    for (const float *end = low + count; low < end; low += 16, high += 16) {
        floats lows[GROUP_REGISTERS], highs[GROUP_REGISTERS];
        load_group(low, lows);
        load_group(high, highs);
        HV_UNROLLED
        for (size_t i = 0; i < GROUP_REGISTERS; i++) {
            store(low + i * LANES, mul(add(lows[i], highs[i]), splat(HV_SQRT_HALF)));
            store(high + i * LANES, mul(sub(lows[i], highs[i]), splat(HV_SQRT_HALF)));
        }
    }
}

#define STEP_REGISTERS (HV_SKETCH_STEP / LANES)
#define STEP_SUMS (LANES == 16 ? 2 : 4)

static void sign(const float *edge, const float *center, size_t bits, uint8_t *signs, float sums[2])
{
    floats zeros[GROUP_REGISTERS], edge_sums[STEP_SUMS], center_sums[STEP_SUMS];
    HV_UNROLLED
    for (size_t i = 0; i < STEP_SUMS; i++)
        zeros[i % GROUP_REGISTERS] = edge_sums[i] = center_sums[i] = splat(0.0f);

    HV_ROLLED
    for (const float *end = edge + bits; edge < end; edge += 32, center += 32, signs += 4) {
        floats edges[STEP_REGISTERS];
        HV_UNROLLED
        for (size_t i = 0; i < STEP_REGISTERS; i++) {
            size_t sum = i % STEP_SUMS;
            edges[i] = load(edge + i * LANES);
            edge_sums[sum] = add(edge_sums[sum], magnitude(edges[i]));
            center_sums[sum] =
                add(center_sums[sum], flip_unless_positive(load(center + i * LANES), edges[i]));
        }
        hv_store32(signs, less_bits(zeros, edges) | less_bits(zeros, edges + GROUP_REGISTERS)
                                                        << 16);
    }
    HV_UNROLLED
    for (size_t i = 1; i < STEP_SUMS; i++) {
        edge_sums[0] = add(edge_sums[0], edge_sums[i]);
        center_sums[0] = add(center_sums[0], center_sums[i]);
    }
    sums[0] = total(edge_sums[0]);
    sums[1] = total(center_sums[0]);
}

HV_INLINE float largest_reach(const float *rotated, size_t bits)
{
    floats reaches[STEP_REGISTERS];
    HV_UNROLLED
    for (size_t i = 0; i < STEP_REGISTERS; i++)
        reaches[i] = splat(0.0f);
    HV_ROLLED
    for (const float *end = rotated + bits; rotated < end; rotated += HV_SKETCH_STEP) {
        HV_UNROLLED
        for (size_t i = 0; i < STEP_REGISTERS; i++) {
            floats sum = magnitude(load(rotated + i * LANES));
            sum = add(sum, swap_lanes(sum, 1));
            reaches[i] = larger(reaches[i], add(sum, swap_lanes(sum, 2)));
        }
    }
    HV_UNROLLED
    for (size_t i = 1; i < STEP_REGISTERS; i++)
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
        floats values[STEP_REGISTERS];
        load_group(rotated, values);
        load_group(rotated + 16, values + GROUP_REGISTERS);
        HV_UNROLLED
        for (size_t i = 0; i < STEP_REGISTERS; i++) {
            floats sum = mul_add(QUAD_LANE(values[i], 3), minus, middle);
            sum = mul_add(QUAD_LANE(values[i], 0), by_bit0, sum);
            sum = mul_add(QUAD_LANE(values[i], 1), by_bit1, sum);
            floats third = QUAD_LANE(values[i], 2);
            store_tables(tables + 4 * i * LANES, mul_add(third, minus, sum),
                         mul_add(third, plus, sum));
        }
    }
    return scale;
}

static uint32_t estimate(const float *products, const float *base, const float *slope, float center,
                         float bound, float estimates[HV_LINKS])
{
    floats values[HV_LINKS / LANES], bounds[GROUP_REGISTERS];
    HV_UNROLLED
    for (size_t i = 0; i < HV_LINKS / LANES; i++) {
        values[i] = sub(add(splat(center), load(base + i * LANES)),
                        mul(load(slope + i * LANES), load(products + i * LANES)));
        bounds[i % GROUP_REGISTERS] = splat(bound);
    }
    store_group(estimates, values);
    store_group(estimates + 16, values + GROUP_REGISTERS);
    return less_bits(values, bounds) | less_bits(values + GROUP_REGISTERS, bounds) << 16;
}

#endif
