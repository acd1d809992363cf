/* What the kernel files share: their tables' names, element sizes, and the table scale. */
#ifndef HOPVEC_ELEMENTS_H
#define HOPVEC_ELEMENTS_H

#include "base/compiler.h"
#include "kernels.h"

#include <float.h>
#include <stdbool.h>

extern const hv_kernels hv_scalar_kernels;
extern const hv_kernels hv_avx2_kernels;
extern const hv_kernels hv_avx512_kernels;
extern const hv_kernels hv_neon_kernels;
extern const hv_kernels hv_power8_kernels;
extern const hv_kernels hv_power9_kernels;

/* Loops are written once and specialised by constant arguments. Neither the inlining nor the
 * unrolling that keeps their arrays in registers is left to the compiler's flags. */
#define HV_INLINE static inline __attribute__((always_inline))
#if defined(__clang__)
#define HV_UNROLLED _Pragma("clang loop unroll(full)")
#define HV_ROLLED _Pragma("clang loop unroll(disable)")
#else
#define HV_UNROLLED _Pragma("GCC unroll 16")
#define HV_ROLLED _Pragma("GCC unroll 1")
#endif

#define HV_SQRT_HALF 0.70710678118654752440f

/* Adding this to a float below 2^22 adds the nearest integer to its bits, whose low 22 are zero. */
#define HV_ROUNDER 0x1.8p23f

/* A scan's 16-bit sums hold this many bytes of tables: 256 entries of at most 255. */
#define HV_SCAN_RUN_BYTES 4096

/* `ahead` may point outside any object, so its offset is added as an integer. */
HV_INLINE void hv_prefetch(const void *ahead, size_t offset)
{
    /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
    HV_PREFETCH((const void *)((uintptr_t)ahead + offset));
}

/* Prefetches the lines that hold bytes `from` to `to` - 1 of `ahead`; `to` is not 0. */
HV_INLINE void hv_prefetch_rest(const void *ahead, size_t from, size_t to)
{
    HV_ROLLED
    for (; from < to; from += HV_CACHE_LINE)
        hv_prefetch(ahead, from);
    hv_prefetch(ahead, to - 1);
}

/* The bytes that one element takes in a vector's first array. */
HV_INLINE size_t hv_element_bytes(hv_format format)
{
    return format == HV_FORMAT_U8 ? 1 : 2;
}

/* Also gives the factor from a sum to steps. A step too small to have an inverse becomes 0. */
HV_INLINE hv_table_scale hv_scale_for_reach(float reach, size_t bits, float *inverse)
{
    float step = reach / 127.0f;
    if (!(step >= FLT_MIN))
        step = 0.0f;
    *inverse = step > 0.0f ? 1.0f / step : 0.0f;
    return (hv_table_scale){step, -32.0f * (float)bits * step};
}

/* Defines l2_NAME, dot_NAME and subtract_NAME from the file's `distance` and `subtract`. */
#define HV_DEFINE_FORMAT(name, format)                                                             \
    static float l2_##name(const float *query, const void *data, size_t dim, float scale,          \
                           float bias, const void *ahead)                                          \
    {                                                                                              \
        return distance(format, true, query, data, dim, scale, bias, ahead);                       \
    }                                                                                              \
    static float dot_##name(const float *query, const void *data, size_t dim, float scale,         \
                            float bias, const void *ahead)                                         \
    {                                                                                              \
        return distance(format, false, query, data, dim, scale, bias, ahead);                      \
    }                                                                                              \
    static void subtract_##name(const void *data, size_t dim, float scale, float bias,             \
                                const float *origin, float *out)                                   \
    {                                                                                              \
        subtract(format, data, dim, scale, bias, origin, out);                                     \
    }

/* A table of the file's own functions. */
#define HV_KERNELS(kernel_name, checksum_function)                                                 \
    {                                                                                              \
        .name = (kernel_name), .l2 = {l2_split, l2_upper, l2_f16, l2_u8},                          \
        .dot = {dot_split, dot_upper, dot_f16, dot_u8}, .to_integers = to_integers,                \
        .dot_integers = dot_integers,                                                              \
        .subtract = {subtract_split, subtract_upper, subtract_f16, subtract_u8},                   \
        .hadamard = hadamard, .butterfly = butterfly, .sign = sign, .make_tables = make_tables,    \
        .scan = scan, .set_sketch = set_sketch, .estimate = estimate, .merge = merge,              \
        .least = least, .checksum = (checksum_function)                                            \
    }

#endif
