/* Little-endian integers in byte buffers of any alignment, on a machine of either byte order.
 * It stands alone, so the tools and the bindings use it too. */
#ifndef HOPVEC_BASE_LITTLE_ENDIAN_H
#define HOPVEC_BASE_LITTLE_ENDIAN_H

#include <stdint.h>

#define HV_IS_LITTLE_ENDIAN (__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__)

/* Each converts between the machine's byte order and little-endian, in either direction. */

static inline uint16_t hv_little16(uint16_t value)
{
    return HV_IS_LITTLE_ENDIAN ? value : __builtin_bswap16(value);
}

static inline uint32_t hv_little32(uint32_t value)
{
    return HV_IS_LITTLE_ENDIAN ? value : __builtin_bswap32(value);
}

static inline uint64_t hv_little64(uint64_t value)
{
    return HV_IS_LITTLE_ENDIAN ? value : __builtin_bswap64(value);
}

static inline uint16_t hv_load16(const uint8_t *at)
{
    uint16_t value;
    __builtin_memcpy(&value, at, sizeof value);
    return hv_little16(value);
}

static inline uint32_t hv_load32(const uint8_t *at)
{
    uint32_t value;
    __builtin_memcpy(&value, at, sizeof value);
    return hv_little32(value);
}

static inline uint64_t hv_load64(const uint8_t *at)
{
    uint64_t value;
    __builtin_memcpy(&value, at, sizeof value);
    return hv_little64(value);
}

static inline void hv_store16(uint8_t *at, uint16_t value)
{
    value = hv_little16(value);
    __builtin_memcpy(at, &value, sizeof value);
}

static inline void hv_store32(uint8_t *at, uint32_t value)
{
    value = hv_little32(value);
    __builtin_memcpy(at, &value, sizeof value);
}

static inline void hv_store64(uint8_t *at, uint64_t value)
{
    value = hv_little64(value);
    __builtin_memcpy(at, &value, sizeof value);
}

#endif
