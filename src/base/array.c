/* Growth of an array, by doubling. */
#include "base/array.h"

#include "base/error.h"

#include <string.h>

#define LEAST_CAPACITY 16 /* Of an array that grows item by item. */

static hopvec_status grow(hv_memory *memory, void *items_address, size_t *capacity, size_t wanted,
                          size_t item_bytes)
{
    size_t count = hv_max(wanted, 2 * *capacity);
    uint8_t *items;
    memcpy(&items, items_address, sizeof items);
    items = hv_reallocate(memory, items, count, item_bytes);
    if (!items)
        return HOPVEC_NO_MEMORY;
    memcpy(items_address, &items, sizeof items);
    *capacity = count;
    return HOPVEC_OK;
}

hopvec_status hv_grow(hv_memory *memory, void *items_address, size_t *capacity, size_t wanted,
                      size_t item_bytes)
{
    return grow(memory, items_address, capacity, hv_max(wanted, LEAST_CAPACITY), item_bytes);
}

hopvec_status hv_extend(hv_memory *memory, void *items_address, size_t *count, size_t *capacity,
                        size_t wanted, size_t item_bytes)
{
    if (wanted <= *count)
        return HOPVEC_OK;
    if (wanted > *capacity)
        HV_TRY(grow(memory, items_address, capacity, wanted, item_bytes));
    uint8_t *items;
    memcpy(&items, items_address, sizeof items);
    memset(items + *count * item_bytes, 0, (wanted - *count) * item_bytes);
    *count = wanted;
    return HOPVEC_OK;
}
