/* Seeded numbers and fenced buffers for the kernel tests. */
#include "fixtures.h"

#include "base/hash.h"
#include "os/pages.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define FENCE_BYTES ((size_t)65536)
#define SLOT_BYTES (4 * FENCE_BYTES)
#define SLOT_STRIDE (FENCE_BYTES + SLOT_BYTES)

const hv_kernels *scalar_kernels(void)
{
    size_t last = 0;
    while (hv_kernels_at(last + 1))
        last++;
    return hv_kernels_at(last);
}

bool quick(void)
{
    return getenv("HOPVEC_TEST_QUICK") != NULL;
}

uint64_t random_bits(void)
{
    static uint64_t counter;
    return hv_mix(counter++);
}

float random_float(void)
{
    return (float)((double)(random_bits() >> 11) * 0x1p-52 - 1);
}

void fill_floats(float *values, size_t count)
{
    for (size_t i = 0; i < count; i++)
        values[i] = random_float();
}

void fill_bytes(uint8_t *bytes, size_t count)
{
    for (size_t i = 0; i < count; i++)
        bytes[i] = (uint8_t)random_bits();
}

static char *first_fence(void)
{
    static hv_mapping mapping;
    if (!mapping.start) {
        size_t size = FENCED_SLOTS * SLOT_STRIDE + FENCE_BYTES;
        assert_int_equal(hv_map_pages(size, HOPVEC_PAGES_OFF, &mapping), HOPVEC_OK);
        for (size_t at = 0; at < size; at += SLOT_STRIDE)
            assert_int_equal(mprotect((char *)mapping.start + at, FENCE_BYTES, PROT_NONE), 0);
    }
    return mapping.start;
}

void *fenced(size_t slot, size_t size, size_t gap)
{
    char *front = first_fence() + slot * SLOT_STRIDE + FENCE_BYTES;
    return gap == AT_FRONT ? front : front + SLOT_BYTES - gap - size;
}

size_t gap_for(size_t placement, size_t element_bytes)
{
    return placement == 0 ? AT_FRONT : (placement - 1) * element_bytes;
}

const void *unreadable(void)
{
    return first_fence();
}

void expect_near(const hv_kernels *kernels, const char *what, size_t size, double got,
                 double wanted, double tolerance)
{
    if (!(fabs(got - wanted) <= tolerance))
        fail_msg("%s %s, size %zu: %.9g is not within %.3g of %.9g", kernels->name, what, size, got,
                 tolerance, wanted);
}

void expect_same(const hv_kernels *kernels, const char *what, const void *got, const void *wanted,
                 size_t bytes)
{
    if (memcmp(got, wanted, bytes) != 0)
        fail_msg("%s %s: the %zu bytes of output differ", kernels->name, what, bytes);
}
