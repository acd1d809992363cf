/* What the kernel tests share: seeded numbers, and buffers that end at an inaccessible page. */
#ifndef HOPVEC_TESTS_SIMD_FIXTURES_H
#define HOPVEC_TESTS_SIMD_FIXTURES_H

#include "kernels.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

#define FOR_EACH_KERNEL(kernels)                                                                   \
    for (size_t nth = 0; ((kernels) = hv_kernels_at(nth)) != NULL; nth++)

const hv_kernels *scalar_kernels(void);

/* HOPVEC_TEST_QUICK is set, as under emulation. */
bool quick(void);

uint64_t random_bits(void);
float random_float(void); /* From -1 to 1. */
void fill_floats(float *values, size_t count);
void fill_bytes(uint8_t *bytes, size_t count);

#define FENCED_SLOTS 4
#define AT_FRONT SIZE_MAX

/* `size` bytes, up to 256K, in one of a few reused slots. They end `gap` bytes before a page that
 * faults, or with AT_FRONT start right after one. */
void *fenced(size_t slot, size_t size, size_t gap);

/* Placement 0 is AT_FRONT; 1 and up leave 0, 1, 2... elements after the buffer. */
size_t gap_for(size_t placement, size_t element_bytes);

/* An address that faults, for `ahead`. */
const void *unreadable(void);

void expect_near(const hv_kernels *kernels, const char *what, size_t size, double got,
                 double wanted, double tolerance);
void expect_same(const hv_kernels *kernels, const char *what, const void *got, const void *wanted,
                 size_t bytes);

#endif
