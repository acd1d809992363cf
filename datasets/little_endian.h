/* Little-endian integers in byte arrays, on a host of either order. */
#ifndef DATASETS_LITTLE_ENDIAN_H
#define DATASETS_LITTLE_ENDIAN_H

#include <stddef.h>
#include <stdint.h>

static inline uint32_t little_load32(const unsigned char *bytes)
{
    return (uint32_t)bytes[0] | (uint32_t)bytes[1] << 8 | (uint32_t)bytes[2] << 16 |
           (uint32_t)bytes[3] << 24;
}

static inline void little_store(unsigned char *bytes, uint64_t value, size_t size)
{
    for (size_t i = 0; i < size; i++)
        bytes[i] = (unsigned char)(value >> (8 * i));
}

#endif
