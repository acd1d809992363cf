/* The parts of the file format's checksum that every kernel shares. docs/kernels.md specifies it.
 * Each step is a bijection of a lane, so a change within one word always changes the result. */
#ifndef HOPVEC_CHECKSUM_H
#define HOPVEC_CHECKSUM_H

#include <stddef.h>
#include <stdint.h>

#define HV_CHECKSUM_LANES 16
#define HV_CHECKSUM_STRIPE 128

/* Even, so that x + low32(x) * factor is a bijection. */
#define HV_CHECKSUM_FIRST 0x9e3779b8u
#define HV_CHECKSUM_SECOND 0xb504f332u

/* Takes `count` whole stripes into the lanes. */
typedef void (*hv_absorb_fn)(uint64_t lanes[HV_CHECKSUM_LANES], const uint8_t *stripes,
                             size_t count);

uint64_t hv_checksum_with(hv_absorb_fn absorb, const void *data, size_t size, uint64_t seed);

/* The seed that gives `wanted` for `size` bytes whose checksum with a seed of 0 is `unseeded`. */
uint64_t hv_checksum_seed(uint64_t wanted, uint64_t unseeded, size_t size);

uint64_t hv_scalar_checksum(const void *data, size_t size, uint64_t seed);
uint64_t hv_avx2_checksum(const void *data, size_t size, uint64_t seed);

#endif
