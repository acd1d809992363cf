/* Every kernel's rotation, signs, tables, scan, estimates and merges against their definitions. */
#include "fixtures.h"

#include <float.h>
#include <math.h>
#include <string.h>

#define MAX_BITS 16384

static const size_t sketch_bits[] = {32,  64,   96,   128,  160,  768,
                                     800, 1024, 1056, 1536, 2080, MAX_BITS};

static float input[MAX_BITS], wanted[MAX_BITS];

static size_t placements_for(size_t size)
{
    return size <= 160 ? 17 : quick() ? 2 : 5;
}

static float *fenced_floats(size_t slot, size_t count, size_t placement)
{
    float *values = fenced(slot, count * sizeof(float), gap_for(placement, sizeof(float)));
    fill_floats(values, count);
    return values;
}

/* Entry (row, i) of Sylvester's matrix is -1 to the number of bits that they share. */
static double hadamard_row(const float *factors, size_t count, size_t row)
{
    double sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += (__builtin_parityll(row & i) ? -1.0 : 1.0) * input[i] * factors[i];
    return sum;
}

static void hadamard_is_sylvesters_and_the_same_everywhere(void **state)
{
    (void)state;
    const hv_kernels *kernels, *scalar = scalar_kernels();
    for (size_t count = 128; count <= MAX_BITS; count *= 2) {
        for (size_t placement = 0; placement < placements_for(count); placement++) {
            size_t bytes = count * sizeof(float);
            float *data = fenced_floats(0, count, placement);
            const float *factors = fenced_floats(1, count, placement);
            memcpy(input, data, bytes);
            memcpy(wanted, data, bytes);
            scalar->hadamard(wanted, factors, count);
            for (size_t row = placement; row < count; row += count / 16 + 1)
                expect_near(scalar, "hadamard", count, wanted[row],
                            hadamard_row(factors, count, row),
                            8 * FLT_EPSILON * sqrt((double)count));
            FOR_EACH_KERNEL (kernels) {
                memcpy(data, input, bytes);
                kernels->hadamard(data, factors, count);
                expect_same(kernels, "hadamard", data, wanted, bytes);
            }
        }
    }
}

static void butterfly_is_the_same_everywhere(void **state)
{
    (void)state;
    const hv_kernels *kernels;
    for (size_t count = 16; count <= 400; count += 16) {
        fill_floats(input, 2 * count);
        for (size_t i = 0; i < count; i++) {
            wanted[i] = (input[i] + input[count + i]) * (float)sqrt(0.5);
            wanted[count + i] = (input[i] - input[count + i]) * (float)sqrt(0.5);
        }
        size_t bytes = count * sizeof(float);
        for (size_t placement = 0; placement < placements_for(count); placement++) {
            float *low = fenced(0, bytes, gap_for(placement, 4)),
                  *high = fenced(1, bytes, gap_for(placement, 4));
            FOR_EACH_KERNEL (kernels) {
                memcpy(low, input, bytes);
                memcpy(high, input + count, bytes);
                kernels->butterfly(low, high, count);
                expect_same(kernels, "butterfly", low, wanted, bytes);
                expect_same(kernels, "butterfly", high, wanted + count, bytes);
            }
        }
    }
}

static void for_each_size(void (*check)(size_t bits, size_t placement))
{
    for (size_t i = 0; i < COUNT_OF(sketch_bits); i++)
        for (size_t placement = 0; placement < placements_for(sketch_bits[i]); placement++)
            check(sketch_bits[i], placement);
}

static void check_sign(size_t bits, size_t placement)
{
    float *edge = fenced_floats(0, bits, placement), *center = fenced_floats(1, bits, placement);
    uint8_t *signs = fenced(2, bits / 8, gap_for(placement, 1)), wanted_signs[MAX_BITS / 8] = {0};
    edge[random_bits() % bits] = 0.0f;
    edge[random_bits() % bits] = -0.0f;
    double edge_sum = 0, center_sum = 0;
    for (size_t i = 0; i < bits; i++) {
        wanted_signs[i / 8] |= (uint8_t)((edge[i] > 0) << i % 8);
        edge_sum += edge[i] > 0 ? edge[i] : -edge[i];
        center_sum += edge[i] > 0 ? center[i] : -center[i];
    }
    const hv_kernels *kernels;
    FOR_EACH_KERNEL (kernels) {
        float sums[2];
        fill_bytes(signs, bits / 8);
        kernels->sign(edge, center, bits, signs, sums);
        expect_same(kernels, "signs", signs, wanted_signs, bits / 8);
        expect_near(kernels, "edge sum", bits, sums[0], edge_sum, 1e-6 * (double)bits);
        expect_near(kernels, "center sum", bits, sums[1], center_sum, 1e-6 * (double)bits);
    }
}

static void signs_and_their_sums(void **state)
{
    (void)state;
    for_each_size(check_sign);
}

static double table_sum(const float *four, size_t entry)
{
    double sum = 0;
    for (size_t j = 0; j < 4; j++)
        sum += entry >> j & 1 ? four[j] : -four[j];
    return sum;
}

static void check_tables(size_t bits, size_t placement)
{
    const float magnitudes[] = {1, 1e17f, 1e-25f};
    float *rotated = fenced_floats(0, bits, placement);
    uint8_t *tables = fenced(1, 4 * bits, gap_for(placement, 1));
    rotated[random_bits() % bits] *= 3;
    for (size_t i = 0; i < bits; i++)
        rotated[i] *= magnitudes[placement % COUNT_OF(magnitudes)];
    double step = 0;
    for (size_t at = 0; at < 4 * bits; at++)
        step = fmax(step, table_sum(rotated + at / 16 * 4, at % 16) / 127);
    for (size_t first = 0; first < 4 * bits; first += MAX_BITS) {
        size_t count = 4 * bits - first < MAX_BITS ? 4 * bits - first : MAX_BITS;
        for (size_t at = 0; at < count; at++)
            wanted[at] = (float)(128 + table_sum(rotated + (first + at) / 16 * 4, at % 16) / step);
        const hv_kernels *kernels;
        FOR_EACH_KERNEL (kernels) {
            memset(tables, 0, 4 * bits);
            hv_table_scale scale = kernels->make_tables(rotated, bits, tables);
            expect_near(kernels, "step", bits, scale.step / step, 1, 4 * FLT_EPSILON);
            expect_near(kernels, "offset", bits, scale.offset / (-32.0 * (double)bits * step), 1,
                        4 * FLT_EPSILON);
            for (size_t at = 0; at < count; at++)
                expect_near(kernels, "entry", bits, tables[first + at], wanted[at], 0.508);
        }
    }
}

static void tables_round_to_nearest(void **state)
{
    (void)state;
    for_each_size(check_tables);
}

static void tables_of_nothing_and_of_nonsense(void **state)
{
    (void)state;
    const float odd_values[] = {NAN, INFINITY, -INFINITY, FLT_MAX};
    const hv_kernels *kernels;
    FOR_EACH_KERNEL (kernels) {
        float rotated[64] = {0};
        uint8_t *tables = fenced(0, 256, 0), middles[256];
        memset(middles, 128, sizeof middles);
        for (int round = 0; round < 2; round++) {
            hv_table_scale scale = kernels->make_tables(rotated, 64, tables);
            assert_true(scale.step == 0 && scale.offset == 0);
            expect_same(kernels, "empty tables", tables, middles, sizeof middles);
            rotated[9] = 1e-40f;
        }
        /* Any bytes will do here; the fence and the sanitizers watch. */
        for (size_t i = 0; i < COUNT_OF(odd_values); i++) {
            rotated[4] = rotated[5] = odd_values[i];
            kernels->make_tables(rotated, 64, tables);
        }
    }
}

static void check_scan_of(const uint8_t *codes, const uint8_t *tables, size_t bits, float *products)
{
    const hv_table_scale scale = {0.25f, -1000.0f}; /* Every result is then exact. */
    for (size_t link = 0; link < HV_LINKS; link++) {
        uint32_t sum = 0;
        for (size_t at = 0; at < 4 * bits; at += 16)
            sum += tables[at + (codes[at + link % 16] >> link / 16 * 4 & 15)];
        wanted[link] = (float)(0.25 * sum - 1000);
    }
    const hv_kernels *kernels;
    FOR_EACH_KERNEL (kernels) {
        fill_floats(products, HV_LINKS);
        kernels->scan(codes, tables, bits, scale, unreadable(), products);
        expect_same(kernels, "scan", products, wanted, HV_LINKS * sizeof(float));
    }
}

static void check_scan(size_t bits, size_t placement)
{
    uint8_t *codes = fenced(0, 4 * bits, gap_for(placement, 1));
    uint8_t *tables = fenced(1, 4 * bits, gap_for(placement, 3));
    float *products = fenced_floats(2, HV_LINKS, placement);
    fill_bytes(codes, 4 * bits);
    fill_bytes(tables, 4 * bits);
    check_scan_of(codes, tables, bits, products);
    memset(tables, 255, 4 * bits); /* The largest sums, which overflow 16 bits above 1,028. */
    check_scan_of(codes, tables, bits, products);
}

static void scan_sums_exactly(void **state)
{
    (void)state;
    for_each_size(check_scan);
}

static void check_set_sketch(size_t bits, size_t placement)
{
    static uint8_t before[4 * MAX_BITS], after[4 * MAX_BITS];
    uint8_t *codes = fenced(0, 4 * bits, gap_for(placement, 1));
    uint8_t *signs = fenced(1, bits / 8, gap_for(placement, 1));
    fill_bytes(before, 4 * bits);
    for (unsigned link = placement % 2; link < HV_LINKS; link += bits <= 160 ? 1 : 7) {
        bool cleared = (link + placement) % 5 == 0;
        fill_bytes(signs, bits / 8);
        memcpy(after, before, 4 * bits);
        for (size_t bit = 0; bit < bits; bit++) {
            uint8_t *code = &after[bit / 4 * 16 + link % 16],
                    flag = (uint8_t)(1 << (link / 16 * 4 + bit % 4));
            *code = !cleared && signs[bit / 8] >> bit % 8 & 1 ? *code | flag : *code & ~flag;
        }
        const hv_kernels *kernels;
        FOR_EACH_KERNEL (kernels) {
            memcpy(codes, before, 4 * bits);
            kernels->set_sketch(codes, bits, link, cleared ? NULL : signs);
            expect_same(kernels, "set_sketch", codes, after, 4 * bits);
        }
    }
}

static void setting_a_lane_leaves_the_others(void **state)
{
    (void)state;
    for_each_size(check_set_sketch);
}

static void estimates_and_their_mask(void **state)
{
    (void)state;
    for (size_t link = 0; link < HV_LINKS; link++) {
        float *products = fenced_floats(0, HV_LINKS, link % 17),
              *base = fenced_floats(1, HV_LINKS, link % 17);
        float *slope = fenced_floats(2, HV_LINKS, link % 17),
              *estimates = fenced_floats(3, HV_LINKS, link % 17);
        base[(link + 5) % HV_LINKS] = INFINITY;
        for (size_t i = 0; i < HV_LINKS; i++) {
            volatile float product = slope[i] * products[i]; /* Never fused. */
            wanted[i] = 0.3f + base[i] - product;
        }
        float bound = link % 8 == 7 ? INFINITY : wanted[link]; /* Equal is not below. */
        uint32_t below = 0;
        for (size_t i = 0; i < HV_LINKS; i++)
            below |= (uint32_t)(wanted[i] < bound) << i;
        const hv_kernels *kernels;
        FOR_EACH_KERNEL (kernels) {
            fill_floats(estimates, HV_LINKS);
            assert_int_equal(kernels->estimate(products, base, slope, 0.3f, bound, estimates),
                             below);
            expect_same(kernels, "estimates", estimates, wanted, HV_LINKS * sizeof(float));
            assert_int_equal(kernels->estimate(products, base, slope, NAN, bound, estimates), 0);
        }
    }
}

/* A lane is new, seen before, spent, or given a NaN. Errors may be of any size. */
static void merging_weights_by_inverse_variance(void **state)
{
    (void)state;
    const float scales[] = {1, 1e30f, 1e-30f};
    for (size_t round = 0; round < 51; round++) {
        float *estimates = fenced_floats(0, HV_LINKS, round % 17),
              *new_errors = fenced_floats(1, HV_LINKS, round % 17);
        float *keys = fenced_floats(2, HV_LINKS, round % 17),
              *errors = fenced_floats(3, HV_LINKS, round % 17);
        float scale = scales[round % COUNT_OF(scales)], doubt = (float)(round % 4) / 2;
        float earlier[2][HV_LINKS], merged[2][HV_LINKS];
        for (size_t i = 0; i < HV_LINKS; i++) {
            uint64_t kind = random_bits() % 8;
            estimates[i] = kind == 0 ? NAN : estimates[i] * scale;
            new_errors[i] = (0.01f + fabsf(new_errors[i])) * scale;
            earlier[0][i] = kind == 1 ? INFINITY : kind < 5 ? keys[i] * scale : 0;
            earlier[1][i] = kind < 5 ? (0.01f + fabsf(errors[i])) * scale : INFINITY;
        }
        memcpy(merged, earlier, sizeof merged);
        const hv_kernels *kernels = scalar_kernels();
        kernels->merge(estimates, new_errors, doubt, merged[0], merged[1]);
        for (size_t i = 0; i < HV_LINKS; i++) {
            double before = pow(earlier[1][i], -2), now = pow(new_errors[i], -2);
            double error = 1 / sqrt(before + now);
            double key = (earlier[0][i] * before + estimates[i] * now) / (before + now);
            expect_near(kernels, "error", i, merged[1][i] / scale, error / scale, 1e-5);
            if (isfinite(key))
                expect_near(kernels, "key", i, merged[0][i] / scale, (key - doubt * error) / scale,
                            1e-5);
            else
                assert_true(merged[0][i] == INFINITY);
        }
        FOR_EACH_KERNEL (kernels) {
            memcpy(keys, earlier[0], sizeof earlier[0]);
            memcpy(errors, earlier[1], sizeof earlier[1]);
            kernels->merge(estimates, new_errors, doubt, keys, errors);
            expect_same(kernels, "keys", keys, merged[0], sizeof merged[0]);
            expect_same(kernels, "errors", errors, merged[1], sizeof merged[1]);
        }
    }
}

static void least_is_the_first_of_equals(void **state)
{
    (void)state;
    const float lows[] = {-5, -INFINITY, 0, INFINITY};
    for (size_t round = 0; round < HV_LINKS * COUNT_OF(lows); round++) {
        float *keys = fenced_floats(0, HV_LINKS, round % 17), low = lows[round / HV_LINKS];
        size_t first = low == INFINITY ? 0 : round % HV_LINKS;
        for (size_t i = 0; i < HV_LINKS; i++)
            keys[i] = low == INFINITY || random_bits() % 4 == 0 ? INFINITY : 1 + fabsf(keys[i]);
        keys[first + random_bits() % (HV_LINKS - first)] = low == 0 ? -0.0f : low;
        keys[first] = low;
        const hv_kernels *kernels;
        FOR_EACH_KERNEL (kernels)
            assert_int_equal(kernels->least(keys), first);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(hadamard_is_sylvesters_and_the_same_everywhere),
        cmocka_unit_test(butterfly_is_the_same_everywhere),
        cmocka_unit_test(signs_and_their_sums),
        cmocka_unit_test(tables_round_to_nearest),
        cmocka_unit_test(tables_of_nothing_and_of_nonsense),
        cmocka_unit_test(scan_sums_exactly),
        cmocka_unit_test(setting_a_lane_leaves_the_others),
        cmocka_unit_test(estimates_and_their_mask),
        cmocka_unit_test(merging_weights_by_inverse_variance),
        cmocka_unit_test(least_is_the_first_of_equals),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
