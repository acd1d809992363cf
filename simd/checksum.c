/* The checksum's start, padding and finish, and its scalar inner loop. */
#include "checksum.h"

#include "base/hash.h"
#include "base/little_endian.h"
#include "elements.h"

#include <string.h>

/* Lanes that advance together: enough to hide a multiply, and few enough for any register file. */
#define LANES_AT_ONCE 8

uint64_t hv_checksum_with(hv_absorb_fn absorb, const void *data, size_t size, uint64_t seed)
{
    uint64_t lanes[HV_CHECKSUM_LANES];
    HV_UNROLLED
    for (size_t lane = 0; lane < HV_CHECKSUM_LANES; lane++)
        lanes[lane] = hv_mix(lane);

    size_t rest = size % HV_CHECKSUM_STRIPE;
    uint8_t last[HV_CHECKSUM_STRIPE] = {0};
    if (rest > 0)
        memcpy(last, (const uint8_t *)data + (size - rest), rest);
    absorb(lanes, data, size / HV_CHECKSUM_STRIPE);
    if (rest > 0)
        absorb(lanes, last, 1);

    uint64_t sum = hv_mix(hv_mix(seed) ^ size);
    for (size_t lane = 0; lane < HV_CHECKSUM_LANES; lane++)
        sum += hv_mix(lanes[lane]);
    return hv_mix(sum);
}

/* The inverse of hv_mix(). The factors are the inverses of its own, modulo 2^64. */
static uint64_t unmix(uint64_t value)
{
    value = (value ^ value >> 31 ^ value >> 62) * 0x319642b2d24d8ec3u;
    value = (value ^ value >> 27 ^ value >> 54) * 0x96de1b173f119089u;
    return (value ^ value >> 30 ^ value >> 60) - 0x9e3779b97f4a7c15u;
}

uint64_t hv_checksum_seed(uint64_t wanted, uint64_t unseeded, size_t size)
{
    uint64_t lanes = unmix(unseeded) - hv_mix(hv_mix(0) ^ size);
    return unmix(unmix(unmix(wanted) - lanes) ^ size);
}

HV_INLINE uint64_t absorb_word(uint64_t lane, uint64_t word)
{
    lane ^= word;
    lane += (lane & UINT32_MAX) * HV_CHECKSUM_FIRST;
    lane = lane << 32 | lane >> 32;
    return lane + (lane & UINT32_MAX) * HV_CHECKSUM_SECOND;
}

static void absorb(uint64_t lanes[HV_CHECKSUM_LANES], const uint8_t *stripes, size_t count)
{
    for (size_t first = 0; first < HV_CHECKSUM_LANES; first += LANES_AT_ONCE) {
        uint64_t held[LANES_AT_ONCE];
        memcpy(held, lanes + first, sizeof held);
        for (size_t stripe = 0; stripe < count; stripe++) {
            const uint8_t *words = stripes + stripe * HV_CHECKSUM_STRIPE + 8 * first;
            HV_UNROLLED
            for (size_t lane = 0; lane < LANES_AT_ONCE; lane++)
                held[lane] = absorb_word(held[lane], hv_load64(words + 8 * lane));
        }
        memcpy(lanes + first, held, sizeof held);
    }
}

uint64_t hv_scalar_checksum(const void *data, size_t size, uint64_t seed)
{
    return hv_checksum_with(absorb, data, size, seed);
}
