/* A query's conditions, gathered from the arguments that its plan asked for. */
#ifndef HOPVEC_SQLITE_CONDITIONS_H
#define HOPVEC_SQLITE_CONDITIONS_H

#include "table.h"

typedef struct conditions {
    sqlite3_value *query; /* Valid only during the filter call. */
    sqlite3_int64 k;      /* These three are -1 when not given. */
    sqlite3_int64 ef;
    sqlite3_int64 exact;
    bool has_radius;
    float radius;

    /* Rowids lie from `lowest` to `highest`, and if there is a list, in it. */
    sqlite3_int64 lowest;
    sqlite3_int64 highest;
    uint64_t *list; /* Sorted as signed numbers, each once. Freed with sqlite3_free(). */
    size_t list_count;

    /* Rowids that k does not count. They are still yielded, for SQLite to drop: 3.40 also shows a
     * != in the ON of a LEFT JOIN, which must drop no row. Freed with sqlite3_free(). */
    sqlite3_int64 *uncounted;
    size_t uncounted_count;
} conditions;

int conditions_read(table *self, const char *letters, sqlite3_value **values, conditions *where);

void conditions_free(conditions *where);

/* Makes the range part of the list. Without a list, makes one if the range is narrow. */
int conditions_list_range(conditions *where);

/* Makes room for one more item after `count`, in an array that only this function has sized. */
void *array_grow(void *array, size_t count, size_t item_size);

#endif
