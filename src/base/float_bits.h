/* A float's IEEE 754 bit pattern, and back. It needs no C library, so the kernels can use it. */
#ifndef HOPVEC_BASE_FLOAT_BITS_H
#define HOPVEC_BASE_FLOAT_BITS_H

#include <stdint.h>

static inline uint32_t hv_bits_of(float value)
{
    uint32_t bits;
    __builtin_memcpy(&bits, &value, sizeof bits);
    return bits;
}

static inline float hv_float_of(uint32_t bits)
{
    float value;
    __builtin_memcpy(&value, &bits, sizeof value);
    return value;
}

#endif
