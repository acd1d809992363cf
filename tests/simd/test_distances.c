/* Every kernel's distances and differences against double precision and the scalar kernel. */
#include "base/float_bits.h"
#include "fixtures.h"

#include <float.h>
#include <math.h>
#include <string.h>

#define MAX_DIM 16383

typedef struct sample {
    hv_format format;
    size_t dim;
    float scale, bias;
    uint16_t elements[2 * MAX_DIM];
    float query[MAX_DIM];
    float difference[MAX_DIM];
    double l2, l2_tolerance, dot, dot_tolerance;
} sample;

static sample current;

static size_t vector_bytes(const sample *of)
{
    return of->dim * (of->format == HV_FORMAT_SPLIT ? 4 : of->format == HV_FORMAT_U8 ? 1 : 2);
}

/* From the standard's definition, sharing nothing with the library's conversion. */
static float half_value(uint32_t half)
{
    int exponent = (int)(half >> 10 & 31), fraction = (int)(half & 1023);
    double magnitude = exponent ? ldexp(1024 + fraction, exponent - 25) : ldexp(fraction, -24);
    return (float)(half & 0x8000 ? -magnitude : magnitude);
}

/* Stores a random element and returns its value. */
static float draw_element(sample *into, size_t at, float magnitude)
{
    if (into->format == HV_FORMAT_U8)
        return ((uint8_t *)into->elements)[at] = (uint8_t)random_bits();
    if (into->format == HV_FORMAT_F16) {
        into->elements[at] = hv_float_to_half(random_float());
        return half_value(into->elements[at]);
    }
    float value = magnitude * random_float();
    uint32_t bits = hv_bits_of(value);
    into->elements[at] = (uint16_t)((bits + 0x8000) >> 16);
    into->elements[into->dim + at] = (uint16_t)bits;
    if (into->format == HV_FORMAT_UPPER)
        return hv_float_of((uint32_t)into->elements[at] << 16);
    return value;
}

/* Components are of about unit size, whatever the magnitude of the elements. */
static void draw_sample(sample *into, hv_format format, size_t dim, float magnitude)
{
    into->format = format;
    into->dim = dim;
    into->scale = format == HV_FORMAT_U8 ? 0.0077f : format == HV_FORMAT_F16 ? 1.3f : 1 / magnitude;
    into->bias = -0.9f; /* The other formats must ignore it. */
    into->l2 = into->dot = 0;
    double size = 0;
    for (size_t i = 0; i < dim; i++) {
        volatile float scaled = into->scale * draw_element(into, i, magnitude); /* Never fused. */
        float component = format == HV_FORMAT_U8 ? scaled + into->bias : scaled;
        into->query[i] = random_float();
        into->difference[i] = component - into->query[i];
        double query = into->query[i];
        into->l2 += (query - component) * (query - component);
        into->dot += query * component;
        size += fabs(query * component);
    }
    double error = FLT_EPSILON * (4 + sqrt((double)dim));
    into->l2_tolerance = error * (into->l2 + 1);
    into->dot_tolerance = error * (size + 1);
}

static void check_placed(const sample *of, size_t vector_placement, size_t query_placement)
{
    size_t dim = of->dim, bytes = dim * sizeof(float), gap = gap_for(query_placement, 4);
    void *data =
        fenced(0, vector_bytes(of), gap_for(vector_placement, of->format == HV_FORMAT_U8 ? 1 : 2));
    float *query = fenced(1, bytes, gap), *out = fenced(2, bytes, gap);
    memcpy(data, of->elements, vector_bytes(of));
    memcpy(query, of->query, bytes);

    const hv_kernels *kernels, *scalar = scalar_kernels();
    float scalar_l2 = scalar->l2[of->format](query, data, dim, of->scale, of->bias, data);
    float scalar_dot = scalar->dot[of->format](query, data, dim, of->scale, of->bias, data);
    FOR_EACH_KERNEL (kernels) {
        float l2 = kernels->l2[of->format](query, data, dim, of->scale, of->bias, unreadable());
        float dot = kernels->dot[of->format](query, data, dim, of->scale, of->bias, unreadable());
        expect_near(kernels, "l2", dim, l2, of->l2, of->l2_tolerance);
        expect_near(kernels, "l2 against scalar", dim, l2, scalar_l2, of->l2_tolerance);
        expect_near(kernels, "dot", dim, dot, of->dot, of->dot_tolerance);
        expect_near(kernels, "dot against scalar", dim, dot, scalar_dot, of->dot_tolerance);

        memset(out, 0xff, bytes);
        kernels->subtract[of->format](data, dim, of->scale, of->bias, query, out);
        expect_same(kernels, "subtract", out, of->difference, bytes);
        memcpy(out, query, bytes);
        kernels->subtract[of->format](data, dim, of->scale, of->bias, out, out);
        expect_same(kernels, "subtract in place", out, of->difference, bytes);
    }
}

static void every_tail_length_at_every_alignment(void **state)
{
    (void)state;
    size_t placements = quick() ? 17 : 65; /* Every offset within the widest register in use. */
    for (hv_format format = 0; format < HV_FORMAT_COUNT; format++) {
        for (size_t dim = 1; dim <= (quick() ? 128 : 260); dim++) {
            draw_sample(&current, format, dim, 1.0f);
            for (size_t placement = 0; placement < placements; placement++)
                check_placed(&current, placement,
                             placement < 2 ? placement : 1 + (placement + dim) % 16);
        }
    }
}

static void long_vectors_and_extreme_scales(void **state)
{
    (void)state;
    const size_t dims[] = {768, 784, 1536, MAX_DIM};
    const float magnitudes[] = {0.7f, 1e30f, 1e-30f};
    for (hv_format format = 0; format < HV_FORMAT_COUNT; format++) {
        for (size_t i = 0; i < COUNT_OF(dims) * COUNT_OF(magnitudes); i++) {
            draw_sample(&current, format, dims[i % COUNT_OF(dims)], magnitudes[i / COUNT_OF(dims)]);
            check_placed(&current, 1, 1);
        }
    }
}

/* The lower halves include 0x7fff and 0x8000, where the borrow begins. */
static void split_vectors_are_exact(void **state)
{
    (void)state;
    enum {
        DIM = 83
    };
    const uint32_t edges[] = {0x3f807fff, 0x3f808000, 0xbf80ffff, 0x3fffffff, 0xbfff8000, 1, 0};
    uint32_t bits[DIM];
    uint16_t halves[2 * DIM];
    float values[DIM], zeros[DIM] = {0}, out[DIM];
    for (size_t i = 0; i < DIM; i++) {
        bits[i] = edges[i % COUNT_OF(edges)];
        halves[i] = (uint16_t)((bits[i] + 0x8000) >> 16);
        halves[DIM + i] = (uint16_t)bits[i];
    }
    memcpy(values, bits, sizeof values);
    const hv_kernels *kernels;
    FOR_EACH_KERNEL (kernels) {
        kernels->subtract[HV_FORMAT_SPLIT](halves, DIM, 1, 0, zeros, out);
        expect_same(kernels, "decoding", out, values, sizeof values);
        expect_near(kernels, "l2 to itself", DIM,
                    kernels->l2[HV_FORMAT_SPLIT](values, halves, DIM, 1, 0, halves), 0, 0);
    }
}

static void every_finite_half_decodes_exactly(void **state)
{
    (void)state;
    uint16_t halves[1024];
    float zeros[1024] = {0}, out[1024], wanted[1024];
    for (uint32_t first = 0; first < 0x10000; first += 1024) {
        if ((first & 0x7c00) == 0x7c00)
            continue;
        for (uint32_t i = 0; i < 1024; i++) {
            halves[i] = (uint16_t)(first + i);
            wanted[i] = half_value(first + i);
            out[i] = hv_half_to_float(halves[i]);
        }
        assert_memory_equal(out, wanted, sizeof out);
        const hv_kernels *kernels;
        FOR_EACH_KERNEL (kernels) {
            kernels->subtract[HV_FORMAT_F16](halves, 1024, 1, 0, zeros, out);
            expect_same(kernels, "half precision", out, wanted, sizeof out);
        }
    }
}

static void halves_round_to_nearest_even(void **state)
{
    (void)state;
    for (uint32_t half = 0; half < 0x7c00; half++) {
        float value = half_value(half), middle = (value + half_value(half + 1)) / 2;
        assert_int_equal(hv_float_to_half(value), half);
        assert_int_equal(hv_float_to_half(-value), half | 0x8000);
        assert_int_equal(hv_float_to_half(nextafterf(middle, 0)), half);
        assert_int_equal(hv_float_to_half(middle), half + (half & 1));
        assert_int_equal(hv_float_to_half(nextafterf(middle, INFINITY)), half + 1);
    }
    assert_int_equal(hv_float_to_half(1e-40f), 0);
    assert_int_equal(hv_float_to_half(FLT_MAX), 0x7c00);
    assert_true(hv_half_to_float(hv_float_to_half(-INFINITY)) == -INFINITY);
    assert_true(isnan(hv_half_to_float(hv_float_to_half(NAN))));
}

typedef struct integer_sample {
    size_t dim;
    float factor;
    float vector[MAX_DIM];
    uint8_t elements[MAX_DIM];
} integer_sample;

static integer_sample whole;

static void check_integers(const integer_sample *of, size_t placement)
{
    static int16_t wanted[MAX_DIM];
    size_t dim = of->dim;
    int64_t sum = 0, squares = 0, clear = 0, product = 0;
    for (size_t i = 0; i < dim; i++) {
        float scaled = of->vector[i] * of->factor;
        int64_t rounded = lrintf(scaled);
        wanted[i] = (int16_t)rounded;
        sum += rounded;
        squares += rounded * rounded;
        clear += rounded > HV_FAINT || rounded < -HV_FAINT;
        product += rounded * of->elements[i];
    }
    float *vector = fenced(0, dim * sizeof *vector, gap_for(placement, sizeof *vector));
    int16_t *integers = fenced(1, dim * sizeof *integers, gap_for(placement, sizeof *integers));
    uint8_t *elements = fenced(2, dim, gap_for(placement, 1));
    memcpy(vector, of->vector, dim * sizeof *vector);
    memcpy(elements, of->elements, dim);
    const hv_kernels *kernels;
    FOR_EACH_KERNEL (kernels) {
        memset(integers, 0x55, dim * sizeof *integers);
        hv_integer_sums sums = kernels->to_integers(vector, dim, of->factor, integers);
        expect_same(kernels, "to_integers", integers, wanted, dim * sizeof *integers);
        expect_near(kernels, "the integers' sum", dim, sums.sum, (double)sum, 0);
        expect_near(kernels, "their squares", dim, sums.squares, (double)squares, 0);
        expect_near(kernels, "clear", dim, sums.clear, (double)clear, 0);
        expect_near(kernels, "dot_integers", dim,
                    kernels->dot_integers(integers, elements, dim, unreadable()), (double)product,
                    0);
    }
}

/* Among the components are ties, both zeros, and values at and beside HV_FAINT. */
static void integers_of_every_length_at_every_alignment(void **state)
{
    (void)state;
    const float edges[] = {0, -0.0f, 1e-42f, 0.25f, 0.75f, -1.25f, 8, -8, 8.5f, -8.5f};
    whole.factor = 2;
    for (whole.dim = 1; whole.dim <= (quick() ? 128 : 260); whole.dim++) {
        fill_bytes(whole.elements, whole.dim);
        for (size_t i = 0; i < whole.dim; i++)
            whole.vector[i] =
                random_bits() % 3 ? 1000 * random_float() : edges[random_bits() % COUNT_OF(edges)];
        for (size_t placement = 0; placement < (quick() ? 17 : 65); placement++)
            check_integers(&whole, placement);
    }
}

/* The whole length in one component gives the largest integer, and in all the largest sums. */
static void integers_of_the_greatest_length_do_not_overflow(void **state)
{
    (void)state;
    const size_t spreads[] = {1, 2, 768, MAX_DIM};
    whole.dim = MAX_DIM;
    memset(whole.elements, 255, MAX_DIM);
    for (size_t variant = 0; variant < 2 * COUNT_OF(spreads); variant++) {
        size_t spread = spreads[variant / 2];
        whole.factor = (variant % 2 ? -1.0f : 1.0f) * HV_INTEGER_LENGTH / sqrtf((float)spread);
        for (size_t i = 0; i < MAX_DIM; i++)
            whole.vector[i] = i < spread ? 1 : 0;
        check_integers(&whole, 1);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_tail_length_at_every_alignment),
        cmocka_unit_test(long_vectors_and_extreme_scales),
        cmocka_unit_test(split_vectors_are_exact),
        cmocka_unit_test(every_finite_half_decodes_exactly),
        cmocka_unit_test(halves_round_to_nearest_even),
        cmocka_unit_test(integers_of_every_length_at_every_alignment),
        cmocka_unit_test(integers_of_the_greatest_length_do_not_overflow),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
