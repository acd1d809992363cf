/* An array at least doubles when it grows, so filling it takes linear time. */
#include "formats/support/array.h"

#include <stdint.h>
#include <stdlib.h>

void *array_reserve(void *items, size_t *capacity, size_t count, size_t item_bytes)
{
    if (count <= *capacity)
        return items;
    size_t room = count > 2 * *capacity ? count : 2 * *capacity;
    void *grown = room <= SIZE_MAX / item_bytes ? realloc(items, room * item_bytes) : NULL;
    if (grown)
        *capacity = room;
    return grown;
}
