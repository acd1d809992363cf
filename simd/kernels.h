/* The kernels: one table of functions per instruction set, chosen at run time.
 *
 * No pointer needs more than its element's alignment, and no kernel touches memory outside the
 * sizes given. Elements are in the machine's byte order. Kernels agree up to float rounding. */
#ifndef HOPVEC_KERNELS_H
#define HOPVEC_KERNELS_H

#include <stddef.h>
#include <stdint.h>

#define HV_LINKS 32       /* In a record, and so in one scan. */
#define HV_SKETCH_STEP 32 /* Sketch lengths are multiples of this many bits, up to 16,384. */

/* How a vector rests. Component i is `scale * element[i]`, plus `bias` for HV_FORMAT_U8 alone. */
typedef enum hv_format {
    /* uint16_t upper[dim], then uint16_t lower[dim]. The float's bits are
     * (upper << 16) + (int16_t)lower, modulo 2^32, so `upper` alone is the nearest bfloat16. */
    HV_FORMAT_SPLIT,
    HV_FORMAT_UPPER, /* Only the first of those arrays: bits = upper << 16. */
    HV_FORMAT_F16,   /* IEEE half precision, finite, subnormals included. */
    HV_FORMAT_U8,
    HV_FORMAT_COUNT
} hv_format;

/* `ahead` is the same place in the record that the caller will read next. For each cache line that
 * a kernel reads of its own record it prefetches that line of `ahead`, so that memory works while
 * it computes. `ahead` is never NULL and never dereferenced; it may be unmapped. */
typedef float (*hv_distance_fn)(const float *query, const void *vector, size_t dim, float scale,
                                float bias, const void *ahead);

/* Turns a sum of table entries back into a product: step * sum + offset. */
typedef struct hv_table_scale {
    float step;
    float offset;
} hv_table_scale;

/* The greatest Euclidean length of a vector that becomes 16-bit integers. Up to 16,384 dimensions,
 * the integers' squares and their products with bytes then add up to less than 2^31. */
#define HV_INTEGER_LENGTH 32700.0f

/* An integer up to this may be off by a 32nd or more from the value that it stands for. */
#define HV_FAINT 16

typedef struct hv_integer_sums {
    int32_t sum;      /* Of the integers. */
    uint32_t squares; /* The sum of their squares. */
    uint32_t clear;   /* How many have a magnitude above HV_FAINT. */
} hv_integer_sums;

typedef struct hv_kernels {
    const char *name;

    hv_distance_fn l2[HV_FORMAT_COUNT];  /* Sum of (query[i] - component[i])^2. */
    hv_distance_fn dot[HV_FORMAT_COUNT]; /* Sum of query[i] * component[i]. */

    /* integers[i] = vector[i] * factor, rounded to nearest even. If that makes a vector longer than
     * HV_INTEGER_LENGTH, or not finite, it gives any numbers, but no undefined behaviour. */
    hv_integer_sums (*to_integers)(const float *vector, size_t dim, float factor,
                                   int16_t *integers);

    /* Sum of integers[i] * elements[i], modulo 2^32. */
    int32_t (*dot_integers)(const int16_t *integers, const uint8_t *elements, size_t dim,
                            const void *ahead);

    /* out[i] = component[i] - origin[i]. */
    void (*subtract[HV_FORMAT_COUNT])(const void *vector, size_t dim, float scale, float bias,
                                      const float *origin, float *out);

    /* Multiplies data[i] by factors[i], then applies the unnormalised Walsh-Hadamard transform in
     * natural (Sylvester) order. `count` is a power of two, at least 128. */
    void (*hadamard)(float *data, const float *factors, size_t count);

    /* (low[i], high[i]) = (low[i] + high[i], low[i] - high[i]) * sqrt(1/2). `count` is a multiple
     * of 16. */
    void (*butterfly)(float *low, float *high, size_t count);

    /* Bit i % 8 of signs[i / 8] = edge[i] > 0. With s[i] = +1 where it is set and -1 elsewhere,
     * sums[0] = <edge, s> and sums[1] = <center, s>. */
    void (*sign)(const float *edge, const float *center, size_t bits, uint8_t *signs,
                 float sums[2]);

    /* Fills 16 bytes for each four components. Entry p of table g stands for the sum over j < 4 of
     * (bit j of p ? +1 : -1) * rotated[4g + j]. With reach[g] = the sum of those four magnitudes
     * and step = 2 * max(reach) / 254, the byte is 128 + that sum / step, rounded to nearest. So
     * offset = -128 * step * bits / 4. An all-zero input gives step 0. Input that is not finite
     * gives any bytes, but no undefined behaviour. */
    hv_table_scale (*make_tables)(const float *rotated, size_t bits, uint8_t *tables);

    /* `codes` has 16 bytes for each four bits: the low half of byte 16g + n holds bits 4g to 4g + 3
     * of neighbour n's sketch, and the high half those of neighbour n + 16. Sets products[n] to
     * step * (the sum over g of tables[16g + those four bits]) + offset. */
    void (*scan)(const uint8_t *codes, const uint8_t *tables, size_t bits, hv_table_scale scale,
                 const void *ahead, float products[HV_LINKS]);

    /* Makes `signs`, as `sign` gives them, the sketch of neighbour `link` in `codes`; NULL means
     * zeros. It may rewrite all of `codes`, so no other thread may be using them. */
    void (*set_sketch)(uint8_t *codes, size_t bits, unsigned link, const uint8_t *signs);

    /* estimates[n] = center + base[n] - slope[n] * products[n]. Bit n of the result is
     * estimates[n] < bound. */
    uint32_t (*estimate)(const float *products, const float *base, const float *slope, float center,
                         float bound, float estimates[HV_LINKS]);

    /* Merges new estimates into earlier ones, weighting each by its inverse variance. `keys` and
     * `errors` come in as the earlier means and standard errors: 0 and infinity for none. They go
     * out as the merged mean less `doubt` errors, or infinity for NaN, and the merged error. */
    void (*merge)(const float *estimates, const float *new_errors, float doubt,
                  float keys[HV_LINKS], float errors[HV_LINKS]);

    /* The first position of the least key. None is NaN. */
    unsigned (*least)(const float keys[HV_LINKS]);

    /* The file format's checksum: the same value from every kernel and in both byte orders. */
    uint64_t (*checksum)(const void *data, size_t size, uint64_t seed);
} hv_kernels;

/* The nth table that this CPU can run, best first; NULL past the last, which is the scalar one. */
const hv_kernels *hv_kernels_at(size_t nth);

/* IEEE half precision, rounding to nearest even. */
uint16_t hv_float_to_half(float value);
float hv_half_to_float(uint16_t half);

#endif
