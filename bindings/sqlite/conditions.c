/* Reads the values of a query's conditions, comparing them as SQLite compares with a rowid. */
#include "conditions.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

#include "plan.h"

/* A range up to this wide is searched as a list, which spares a pass over all the ids. */
#define NARROW_RANGE 4096
#define TWO_TO_63 9223372036854775808.0

void *array_grow(void *array, size_t count, size_t item_size)
{
    bool full = (count & (count - 1)) == 0;
    return full ? sqlite3_realloc64(array, (count ? 2 * count : 1) * item_size) : array;
}

static void match_nothing(conditions *where)
{
    where->lowest = INT64_MAX;
    where->highest = INT64_MIN;
}

/* Whether the value equals an integer, as 5.0 and '5' do. */
static bool read_integer(sqlite3_value *value, sqlite3_int64 *integer)
{
    int type = sqlite3_value_numeric_type(value);
    *integer = sqlite3_value_int64(value);
    if (type != SQLITE_FLOAT)
        return type == SQLITE_INTEGER;
    double real = sqlite3_value_double(value);
    return real < TWO_TO_63 && real == (double)*integer;
}

static void limit_rowids(conditions *where, sqlite3_value *value, bool upper, bool strict)
{
    sqlite3_int64 bound;
    if (!read_integer(value, &bound)) {
        /* Text and blobs sort after every number. */
        int type = sqlite3_value_type(value);
        double real = type == SQLITE_FLOAT ? sqlite3_value_double(value) : INFINITY;
        bool outside = fabs(real) >= TWO_TO_63;
        if (type == SQLITE_NULL || (outside && upper == (real < 0)))
            match_nothing(where);
        if (type == SQLITE_NULL || outside)
            return;
        bound = (sqlite3_int64)(upper ? floor(real) : ceil(real));
    } else if (strict && bound == (upper ? INT64_MIN : INT64_MAX)) {
        match_nothing(where);
    } else if (strict) {
        bound += upper ? -1 : 1;
    }
    if (upper && bound < where->highest)
        where->highest = bound;
    if (!upper && bound > where->lowest)
        where->lowest = bound;
}

static void limit_distance(conditions *where, sqlite3_value *value)
{
    int type = sqlite3_value_numeric_type(value);
    double bound = sqlite3_value_double(value);
    if (type == SQLITE_NULL || bound < -FLT_MAX)
        match_nothing(where);
    else if (type <= SQLITE_FLOAT && bound < FLT_MAX &&
             (!where->has_radius || bound < where->radius)) {
        where->has_radius = true;
        where->radius = (float)bound; /* No float lies between the bound and this. */
    }
}

static int compare_rowids(const void *left, const void *right)
{
    sqlite3_int64 first = (sqlite3_int64)(*(const uint64_t *)left);
    sqlite3_int64 second = (sqlite3_int64)(*(const uint64_t *)right);
    return (first > second) - (first < second);
}

/* SQLite gives the values of an IN in its own order, which for numbers is the rowids'. */
static void sort_rowids(uint64_t *list, size_t count)
{
    size_t sorted = 1;
    while (sorted < count && compare_rowids(&list[sorted - 1], &list[sorted]) <= 0)
        sorted++;
    if (sorted < count)
        qsort(list, count, sizeof *list, compare_rowids);
}

/* Takes over `list`, keeping what any earlier list has too. */
static void intersect(conditions *where, uint64_t *list, size_t count)
{
    if (count == 0) {
        match_nothing(where);
        return;
    }
    sort_rowids(list, count);
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        bool repeated = kept > 0 && list[kept - 1] == list[i];
        if (!repeated && (!where->list || bsearch(&list[i], where->list, where->list_count,
                                                  sizeof *list, compare_rowids)))
            list[kept++] = list[i];
    }
    sqlite3_free(where->list);
    where->list = list;
    where->list_count = kept;
}

static int limit_to_list(conditions *where, sqlite3_value *values)
{
    uint64_t *list = NULL;
    size_t count = 0;
    sqlite3_value *value;
    int code = sqlite3_vtab_in_first(values, &value);
    for (; code == SQLITE_OK; code = sqlite3_vtab_in_next(values, &value)) {
        sqlite3_int64 rowid;
        if (!read_integer(value, &rowid))
            continue;
        uint64_t *grown = array_grow(list, count, sizeof *list);
        if (!grown) {
            code = SQLITE_NOMEM;
            break;
        }
        list = grown;
        list[count++] = (uint64_t)rowid;
    }
    if (code != SQLITE_DONE) {
        sqlite3_free(list);
        return code;
    }
    intersect(where, list, count);
    return SQLITE_OK;
}

static int leave_uncounted(conditions *where, sqlite3_value *value)
{
    sqlite3_int64 rowid;
    if (!read_integer(value, &rowid))
        return SQLITE_OK;
    sqlite3_int64 *grown = array_grow(where->uncounted, where->uncounted_count, sizeof *grown);
    if (!grown)
        return SQLITE_NOMEM;
    where->uncounted = grown;
    where->uncounted[where->uncounted_count++] = rowid;
    return SQLITE_OK;
}

static int read_parameter(table *self, const char *name, sqlite3_value *value, sqlite3_int64 most,
                          sqlite3_int64 *parameter)
{
    if (*parameter >= 0)
        return table_fail(self, SQLITE_ERROR, "%s: %s is given twice", self->name, name);
    if (read_integer(value, parameter) && *parameter >= 0 && *parameter <= most)
        return SQLITE_OK;
    return table_fail(self, SQLITE_ERROR, "%s: %s must be a whole number from 0 to %lld, not %.32Q",
                      self->name, name, most, sqlite3_value_text(value));
}

static int read_argument(table *self, char letter, sqlite3_value *value, conditions *where)
{
    switch (letter) {
    case ARGUMENT_MATCH:
        if (where->query)
            return table_fail(self, SQLITE_ERROR, "%s: MATCH is given twice", self->name);
        where->query = value;
        return SQLITE_OK;
    case ARGUMENT_K:
        return read_parameter(self, "k", value, HOPVEC_MAX_VECTORS, &where->k);
    case ARGUMENT_EF:
        return read_parameter(self, "ef", value, HOPVEC_MAX_EF, &where->ef);
    case ARGUMENT_EXACT:
        return read_parameter(self, "exact", value, 1, &where->exact);
    case ARGUMENT_RADIUS:
        limit_distance(where, value);
        return SQLITE_OK;
    case ARGUMENT_ROWID_IN:
        return limit_to_list(where, value);
    case ARGUMENT_ROWID_NOT:
        return leave_uncounted(where, value);
    case ARGUMENT_ROWID:
        limit_rowids(where, value, false, false);
        limit_rowids(where, value, true, false);
        return SQLITE_OK;
    default:
        limit_rowids(where, value, letter == ARGUMENT_ROWID_BELOW || letter == ARGUMENT_ROWID_TO,
                     letter == ARGUMENT_ROWID_BELOW || letter == ARGUMENT_ROWID_ABOVE);
        return SQLITE_OK;
    }
}

int conditions_read(table *self, const char *letters, sqlite3_value **values, conditions *where)
{
    conditions_free(where);
    *where =
        (conditions){.k = -1, .ef = -1, .exact = -1, .lowest = INT64_MIN, .highest = INT64_MAX};
    for (size_t i = 0; letters[i]; i++) {
        int code = read_argument(self, letters[i], values[i], where);
        if (code != SQLITE_OK)
            return code;
    }
    if (!where->query && (where->k >= 0 || where->ef >= 0 || where->exact >= 0))
        return table_fail(self, SQLITE_ERROR, "%s: k, ef and exact need vector MATCH ?",
                          self->name);
    return SQLITE_OK;
}

void conditions_free(conditions *where)
{
    sqlite3_free(where->list);
    sqlite3_free(where->uncounted);
}

int conditions_list_range(conditions *where)
{
    if (where->list) {
        size_t kept = 0;
        for (size_t i = 0; i < where->list_count; i++) {
            sqlite3_int64 rowid = (sqlite3_int64)where->list[i];
            if (rowid >= where->lowest && rowid <= where->highest)
                where->list[kept++] = where->list[i];
        }
        where->list_count = kept;
        return SQLITE_OK;
    }
    uint64_t width = (uint64_t)where->highest - (uint64_t)where->lowest;
    if (!where->query || width >= NARROW_RANGE)
        return SQLITE_OK;
    where->list = sqlite3_malloc64((width + 1) * sizeof *where->list);
    if (!where->list)
        return SQLITE_NOMEM;
    for (where->list_count = 0; where->list_count <= width; where->list_count++)
        where->list[where->list_count] = (uint64_t)where->lowest + where->list_count;
    return SQLITE_OK;
}
