/* SplitMix64 (Steele, Lea and Flood, 2014): the same integers on every machine. */
#ifndef DATASETS_SPLITMIX_H
#define DATASETS_SPLITMIX_H

#include <stdint.h>

static inline uint64_t splitmix_scramble(uint64_t bits)
{
    bits = (bits ^ (bits >> 30)) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ (bits >> 27)) * UINT64_C(0x94d049bb133111eb);
    return bits ^ (bits >> 31);
}

static inline uint64_t splitmix_next(uint64_t *state)
{
    *state += UINT64_C(0x9e3779b97f4a7c15);
    return splitmix_scramble(*state);
}

/* In [0, 1). */
static inline double splitmix_uniform(uint64_t *state)
{
    return (double)(splitmix_next(state) >> 11) * 0x1p-53;
}

#endif
