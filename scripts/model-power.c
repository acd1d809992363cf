/* Calls each kernel once at 768 dimensions, for model-power.py to trace. It prints a name for each
 * call and brackets the call with mark(). KERNELS is the table to use. */
#include "elements.h"

#include <stdio.h>

#ifndef KERNELS
#define KERNELS hv_scalar_kernels
#endif

#define DIM 768

static float query[DIM], other[DIM], out[DIM], products[HV_LINKS];
static uint16_t elements[2 * DIM];
static int16_t integers[DIM];
static uint8_t codes[4 * DIM], tables[4 * DIM];

void mark(void);

__attribute__((noinline)) void mark(void)
{
    __asm__ volatile("" ::: "memory");
}

#define TRACE(name, call) (puts(name), mark(), (void)(call), mark())

int main(void)
{
    const hv_kernels *kernels = &KERNELS;
    const char *formats[] = {"split", "upper", "f16", "u8"};
    for (size_t i = 0; i < DIM; i++)
        query[i] = (float)(i * 7919 % 101) - 50;
    for (size_t i = 0; i < HV_FORMAT_COUNT; i++) {
        fputs("l2 ", stdout);
        TRACE(formats[i], kernels->l2[i](query, elements, DIM, 1, 0, elements));
        fputs("dot ", stdout);
        TRACE(formats[i], kernels->dot[i](query, elements, DIM, 1, 0, elements));
        fputs("subtract ", stdout);
        TRACE(formats[i], kernels->subtract[i](elements, DIM, 1, 0, query, out));
    }
    TRACE("to_integers", kernels->to_integers(query, DIM, 1, integers));
    TRACE("dot_integers", kernels->dot_integers(integers, codes, DIM, codes));
    TRACE("scan", kernels->scan(codes, tables, DIM, (hv_table_scale){1, 0}, codes, products));
    TRACE("estimate", kernels->estimate(products, query, other, 1, 1, out));
    TRACE("merge", kernels->merge(query, other, 1, products, out));
    TRACE("least", kernels->least(query));
    TRACE("make_tables", kernels->make_tables(query, DIM, tables));
    TRACE("sign", kernels->sign(query, other, DIM, codes, out));
    TRACE("hadamard", kernels->hadamard(query, other, 512));
    TRACE("butterfly", kernels->butterfly(query, query + DIM / 2, DIM / 2));
    return 0;
}
