/* The integer loops of every vector kernel. Beyond what sketch_loops.h needs, the including file
 * defines these:
 *
 *   halves, words              a register of unsigned 16-bit lanes, and one of 32-bit lanes
 *   load_integers, store_integers
 *   nearest_integers(x)        rounds floats, into whatever form `pack` takes
 *   pack(a, b)                 two such registers as 16-bit lanes
 *   multiply_sum(a, b, sums)   adds the signed products of 16-bit lanes to any lanes of `sums`
 *   byte_group, load_group     a register of 16 or 32 bytes
 *   widen(group, out)          spreads them over 16-bit lanes
 */
#ifndef HOPVEC_INTEGER_LOOPS_H
#define HOPVEC_INTEGER_LOOPS_H

#include "sketch_loops.h"

#define INTEGER_LANES ((size_t)2 * LANES)
#define GROUP_BYTES sizeof(byte_group)
#define GROUP_HALVES (GROUP_BYTES / INTEGER_LANES)
#define BLOCK_HALVES (BLOCK / INTEGER_LANES)
#define WAVE_HALVES ((WAVE + 1) / 2)
#define ROUNDING_SUMS ((WAVE_HALVES + 1) / 2)

HV_INLINE uint32_t total_of_words(const words *sums, size_t count)
{
    words lanes = {0};
    EACH (i, count)
        lanes += sums[i];
    EACH (stage, LANE_STAGES)
        lanes += (words)swap_lanes((floats)lanes, 1 << stage);
    return lanes[0];
}

static hv_integer_sums to_integers(const float *vector, size_t dim, float factor, int16_t *integers)
{
    const size_t step = WAVE_HALVES * INTEGER_LANES;
    const halves ones = (halves){0} + 1;
    words sum[ROUNDING_SUMS], squares[ROUNDING_SUMS];
    halves clear = {0};
    EACH (i, ROUNDING_SUMS)
        sum[i] = squares[i] = (words){0};

    HV_ROLLED
    for (size_t turns = dim / step; turns > 0; turns--, vector += step, integers += step) {
        floats scaled[2 * WAVE_HALVES];
        halves rounded[WAVE_HALVES];
        STEP(scaled, 2 * WAVE_HALVES, mul(load(vector + i * LANES), splat(factor)));
        STEP(scaled, 2 * WAVE_HALVES, nearest_integers(scaled[i]));
        EACH (i, WAVE_HALVES)
            rounded[i] = pack(scaled[2 * i], scaled[2 * i + 1]);
        EACH (i, WAVE_HALVES)
            HOLD(rounded[i]);
        EACH (i, WAVE_HALVES) {
            size_t nth = i % ROUNDING_SUMS;
            store_integers(integers + i * INTEGER_LANES, rounded[i]);
            sum[nth] = multiply_sum(rounded[i], ones, sum[nth]);
            squares[nth] = multiply_sum(rounded[i], rounded[i], squares[nth]);
            clear += ((HV_FAINT - rounded[i]) | (HV_FAINT + rounded[i])) >> 15; /* Either sign. */
        }
    }
    hv_integer_sums sums = hv_scalar_kernels.to_integers(vector, dim % step, factor, integers);
    words counts = multiply_sum(clear, ones, (words){0});
    sums.sum = (int32_t)((uint32_t)sums.sum + total_of_words(sum, ROUNDING_SUMS));
    sums.squares += total_of_words(squares, ROUNDING_SUMS);
    sums.clear += total_of_words(&counts, 1);
    return sums;
}

/* Read from entry 32 - n on, this clears the first n bytes of a group. */
static const union {
    uint64_t eights[8];
    uint8_t bytes[64];
} byte_masks = {{0, 0, 0, 0, UINT64_MAX, UINT64_MAX, UINT64_MAX, UINT64_MAX}};

/* Adds the products of `count` groups to GROUP_HALVES sums for each. */
HV_INLINE void add_products(const byte_group *groups, size_t count, const int16_t *integers,
                            words *sums)
{
    halves widened[BLOCK_HALVES], factors[BLOCK_HALVES];
    EACH (i, count * GROUP_HALVES)
        factors[i] = load_integers(integers + i * INTEGER_LANES);
    EACH (i, count)
        widen(groups[i], widened + i * GROUP_HALVES);
    EACH (i, count * GROUP_HALVES)
        HOLD(widened[i]);
    EACH (i, count * GROUP_HALVES)
        sums[i] = multiply_sum(widened[i], factors[i], sums[i]);
}

static int32_t dot_integers(const int16_t *integers, const uint8_t *elements, size_t dim,
                            const void *ahead)
{
    if (dim < GROUP_BYTES)
        return hv_scalar_kernels.dot_integers(integers, elements, dim, ahead);
    byte_group groups[BLOCK / GROUP_BYTES];
    words sums[BLOCK_HALVES];
    EACH (i, BLOCK_HALVES)
        sums[i] = (words){0};

    HV_ROLLED
    for (size_t turns = dim / BLOCK, at = 0; turns > 0;
         turns--, at += BLOCK, integers += BLOCK, elements += BLOCK) {
        hv_prefetch(ahead, at);
        EACH (i, BLOCK / GROUP_BYTES)
            groups[i] = load_group(elements + i * GROUP_BYTES);
        add_products(groups, BLOCK / GROUP_BYTES, integers, sums);
    }
    hv_prefetch_rest(ahead, dim - dim % BLOCK, dim);
    EACH (i, BLOCK_HALVES - GROUP_HALVES)
        sums[i % GROUP_HALVES] += sums[GROUP_HALVES + i];

    size_t rest = dim % BLOCK;
    HV_ROLLED
    for (; rest >= GROUP_BYTES;
         rest -= GROUP_BYTES, integers += GROUP_BYTES, elements += GROUP_BYTES) {
        groups[0] = load_group(elements);
        add_products(groups, 1, integers, sums);
    }
    if (rest != 0) { /* The last group, less the bytes already counted. */
        size_t back = GROUP_BYTES - rest;
        groups[0] = load_group(elements - back) & load_group(byte_masks.bytes + 32 - back);
        add_products(groups, 1, integers - back, sums);
    }
    return (int32_t)total_of_words(sums, GROUP_HALVES);
}

#endif
