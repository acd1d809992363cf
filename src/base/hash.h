/* The bit mixer behind every hash. */
#ifndef HOPVEC_BASE_HASH_H
#define HOPVEC_BASE_HASH_H

#include <stdint.h>

/* One step of SplitMix64 (Steele, Lea and Flood, 2014). Part of the file format. */
static inline uint64_t hv_mix(uint64_t value)
{
    value += 0x9e3779b97f4a7c15u;
    value = (value ^ value >> 30) * 0xbf58476d1ce4e5b9u;
    value = (value ^ value >> 27) * 0x94d049bb133111ebu;
    return value ^ value >> 31;
}

#endif
