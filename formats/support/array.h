/* Arrays that grow as input arrives. */
#ifndef FORMATS_SUPPORT_ARRAY_H
#define FORMATS_SUPPORT_ARRAY_H

#include <stddef.h>

/* Returns `items` with room for at least `count` of them, which is above 0, and updates
 * `*capacity`. Like realloc(), it gives NULL and keeps the old array if memory runs out. */
void *array_reserve(void *items, size_t *capacity, size_t count, size_t item_bytes);

#endif
