/* Growth of an array, by doubling. */
#include "base/array.h"

#include "base/error.h"

#include <string.h>

#define LEAST_CAPACITY 16

hopvec_status hv_grow(hv_memory *memory, void *items_address, size_t *capacity, size_t wanted,
                      size_t item_bytes)
{
    size_t count = hv_max(hv_max(wanted, 2 * *capacity), LEAST_CAPACITY);
    uint8_t *items;
    memcpy(&items, items_address, sizeof items);
    items = hv_reallocate(memory, items, count, item_bytes);
    if (!items)
        return HOPVEC_NO_MEMORY;
    memcpy(items_address, &items, sizeof items);
    *capacity = count;
    return HOPVEC_OK;
}

hopvec_status hv_extend(hv_memory *memory, void *items_address, size_t *count, size_t *capacity,
                        size_t wanted, size_t item_bytes)
{
    if (wanted <= *count)
        return HOPVEC_OK;
    if (wanted > *capacity)
        HV_TRY(hv_grow(memory, items_address, capacity, wanted, item_bytes));
    uint8_t *items;
    memcpy(&items, items_address, sizeof items);
    memset(items + *count * item_bytes, 0, (wanted - *count) * item_bytes);
    *count = wanted;
    return HOPVEC_OK;
}
