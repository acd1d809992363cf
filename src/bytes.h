/* Little-endian integers in byte buffers, and the bit mixer behind every hash. */
#ifndef HOPVEC_BYTES_H
#define HOPVEC_BYTES_H

#include <stdint.h>

static inline uint32_t hv_load32(const uint8_t *at)
{
    return (uint32_t)at[0] | (uint32_t)at[1] << 8 | (uint32_t)at[2] << 16 | (uint32_t)at[3] << 24;
}

static inline uint64_t hv_load64(const uint8_t *at)
{
    return hv_load32(at) | (uint64_t)hv_load32(at + 4) << 32;
}

static inline void hv_store32(uint8_t *at, uint32_t value)
{
    at[0] = (uint8_t)value;
    at[1] = (uint8_t)(value >> 8);
    at[2] = (uint8_t)(value >> 16);
    at[3] = (uint8_t)(value >> 24);
}

static inline void hv_store64(uint8_t *at, uint64_t value)
{
    hv_store32(at, (uint32_t)value);
    hv_store32(at + 4, (uint32_t)(value >> 32));
}

/* One step of SplitMix64 (Steele, Lea and Flood, 2014). Part of the file format. */
static inline uint64_t hv_mix(uint64_t value)
{
    value += 0x9e3779b97f4a7c15u;
    value = (value ^ value >> 30) * 0xbf58476d1ce4e5b9u;
    value = (value ^ value >> 27) * 0x94d049bb133111ebu;
    return value ^ value >> 31;
}

#endif
