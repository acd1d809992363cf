/* Random numbers from SplitMix64, which are the same on every machine. */
#ifndef DATASETS_SPLITMIX_H
#define DATASETS_SPLITMIX_H

#include "base/hash.h"

/* What SplitMix64 adds to its state at each step, as hv_mix() does before it scrambles. */
#define SPLITMIX_INCREMENT UINT64_C(0x9e3779b97f4a7c15)

/* The scrambling alone. ref768's seeds and the data sets' checksums are defined by it. */
static inline uint64_t splitmix_scramble(uint64_t bits)
{
    return hv_mix(bits - SPLITMIX_INCREMENT);
}

static inline uint64_t splitmix_next(uint64_t *state)
{
    *state += SPLITMIX_INCREMENT;
    return splitmix_scramble(*state);
}

/* In [0, 1). */
static inline double splitmix_uniform(uint64_t *state)
{
    return (double)(splitmix_next(state) >> 11) * 0x1p-53;
}

#endif
