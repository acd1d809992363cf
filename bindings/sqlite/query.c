/* Runs queries: a search streams from a strict hopvec cursor, and a scan steps through the rowids.
 * Neither holds anything between rows, so both survive writes and rollbacks. */
#include "query.h"

#include <stdlib.h>
#include <string.h>

#include "bindings/common/vector.h"
#include "conditions.h"
#include "functions.h"
#include "plan.h"
#include "shadow.h"

typedef struct row {
    sqlite3_int64 rowid;
    float distance;
} row;

typedef struct query {
    sqlite3_vtab_cursor base;
    int flags;
    conditions where;
    hopvec_cursor *cursor;
    row current;
    bool done;
    sqlite3_int64 counted;  /* The rows yielded that count towards k. */
    sqlite3_value *match;   /* Under PLAN_MATCH_IS_CALLED, a copy of what is searched for. */
    unsigned given_columns; /* A bit for each hidden column that a search has given. */

    /* For ORDER BY distance, rowid: the rows at the current distance, and the one after them. */
    row *ties;
    size_t tie_count;
    row ahead;
    bool has_ahead;
} query;

static table *table_of(const query *self)
{
    return (table *)self->base.pVtab;
}

int query_open(sqlite3_vtab *base, sqlite3_vtab_cursor **cursor)
{
    (void)base;
    query *self = sqlite3_malloc(sizeof *self);
    if (!self)
        return SQLITE_NOMEM;
    *self = (query){.done = true};
    *cursor = &self->base;
    return SQLITE_OK;
}

static void end_search(query *self)
{
    if (self->cursor)
        hopvec_cursor_close(self->cursor);
    self->cursor = NULL;
}

static void forget_match(query *self)
{
    if (!self->match)
        return;
    table_of(self)->searched = NULL;
    sqlite3_value_free(self->match);
    self->match = NULL;
}

int query_close(sqlite3_vtab_cursor *cursor)
{
    query *self = (query *)cursor;
    end_search(self);
    forget_match(self);
    table_of(self)->echoing_queries -= self->given_columns == HIDDEN_COLUMNS;
    conditions_free(&self->where);
    sqlite3_free(self->ties);
    sqlite3_free(self);
    return SQLITE_OK;
}

/* ---- Searching ------------------------------------------------------------------------------- */

static bool is_in_range(void *context, uint64_t id)
{
    const conditions *where = context;
    return (sqlite3_int64)id >= where->lowest && (sqlite3_int64)id <= where->highest;
}

static int begin_search(query *self)
{
    table *owner = table_of(self);
    conditions *where = &self->where;
    hopvec_search_options options = HOPVEC_SEARCH_OPTIONS_INIT;
    /* The effort is never less than the rows that k takes. */
    sqlite3_int64 wanted = where->k + (sqlite3_int64)where->uncounted_count;
    sqlite3_int64 ef = where->ef > 0 ? where->ef : HOPVEC_DEFAULT_EF;
    ef = wanted > ef ? wanted : ef;
    options.ef = ef < HOPVEC_MAX_EF ? (uint32_t)ef : HOPVEC_MAX_EF;
    options.exact = where->exact > 0;
    options.has_radius = where->has_radius;
    options.radius = where->radius;
    options.allow = where->list;
    options.allow_count = where->list_count;
    if (!where->list && (where->lowest > INT64_MIN || where->highest < INT64_MAX)) {
        options.filter = is_in_range;
        options.filter_context = where;
    }
    return table_result(owner, hopvec_cursor_open(owner->index, owner->vector, owner->options.dim,
                                                  &options, &self->cursor));
}

static int fetch(query *self, row *next, bool *found)
{
    uint64_t id = 0;
    size_t count = 0;
    hopvec_status status = HOPVEC_OK;
    if (self->cursor)
        status = hopvec_cursor_next(self->cursor, 1, &id, &next->distance, &count);
    next->rowid = (sqlite3_int64)id;
    *found = status == HOPVEC_OK && count == 1;
    int code = table_result(table_of(self), status);
    if (!*found)
        end_search(self);
    return code;
}

static int by_rowid(const void *left, const void *right)
{
    sqlite3_int64 first = ((const row *)left)->rowid;
    sqlite3_int64 second = ((const row *)right)->rowid;
    return (first > second) - (first < second);
}

static int by_rowid_descending(const void *left, const void *right)
{
    return by_rowid(right, left);
}

/* Gathers the rows at the next distance, sorted so that the first to yield is last. */
static int gather_ties(query *self)
{
    int code = self->has_ahead ? SQLITE_OK : fetch(self, &self->ahead, &self->has_ahead);
    while (self->has_ahead &&
           (self->tie_count == 0 || self->ahead.distance == self->ties[0].distance)) {
        row *grown = array_grow(self->ties, self->tie_count, sizeof *grown);
        if (!grown)
            return SQLITE_NOMEM;
        self->ties = grown;
        self->ties[self->tie_count++] = self->ahead;
        code = fetch(self, &self->ahead, &self->has_ahead);
    }
    if (self->tie_count > 1)
        qsort(self->ties, self->tie_count, sizeof *self->ties,
              self->flags & PLAN_DESCENDING ? by_rowid : by_rowid_descending);
    return code;
}

static int next_neighbor(query *self, bool *found)
{
    if (!(self->flags & PLAN_ORDER_ROWIDS))
        return fetch(self, &self->current, found);
    do {
        int code = self->tie_count > 0 ? SQLITE_OK : gather_ties(self);
        if (code != SQLITE_OK || self->tie_count == 0)
            return code;
        self->current = self->ties[--self->tie_count];
        code = table_has_row(table_of(self), self->current.rowid, found);
        if (code != SQLITE_OK)
            return code;
    } while (!*found);
    return SQLITE_OK;
}

/* ---- Scanning -------------------------------------------------------------------------------- */

static int next_in_list(query *self, bool *found)
{
    conditions *where = &self->where;
    int code = SQLITE_OK;
    while (code == SQLITE_OK && !*found && where->list_count > 0) {
        /* The list is used up from its end, so begin_scan() reversed it for ascending order. */
        self->current.rowid = (sqlite3_int64)where->list[--where->list_count];
        code = table_has_row(table_of(self), self->current.rowid, found);
    }
    return code;
}

static void begin_scan(query *self)
{
    conditions *where = &self->where;
    if (self->flags & PLAN_DESCENDING)
        return;
    for (size_t i = 0; i < where->list_count / 2; i++) {
        uint64_t first = where->list[i];
        where->list[i] = where->list[where->list_count - 1 - i];
        where->list[where->list_count - 1 - i] = first;
    }
}

static int next_in_range(query *self, bool *found)
{
    bool descending = self->flags & PLAN_DESCENDING;
    sqlite3_int64 *rowid = &self->current.rowid;
    if (self->counted == 0)
        *rowid = descending ? self->where.highest : self->where.lowest;
    else if (*rowid == (descending ? self->where.lowest : self->where.highest))
        return SQLITE_OK;
    else
        *rowid += descending ? -1 : 1;
    int code = shadow_seek_rowid(table_of(self), descending, rowid, found);
    *found = *found && is_in_range(&self->where, (uint64_t)*rowid);
    return code;
}

/* ---- SQLite's calls -------------------------------------------------------------------------- */

static int follow_rollback(table *owner)
{
    return owner->suspect ? shadow_begin_read(owner) : SQLITE_OK;
}

static bool counts_towards_k(const conditions *where, sqlite3_int64 rowid)
{
    for (size_t i = 0; i < where->uncounted_count; i++)
        if (where->uncounted[i] == rowid)
            return false;
    return true;
}

int query_next(sqlite3_vtab_cursor *cursor)
{
    query *self = (query *)cursor;
    bool found = false;
    self->done = true;
    int code = follow_rollback(table_of(self));
    if (code != SQLITE_OK || self->counted == self->where.k)
        return code;
    if (self->flags & PLAN_SEARCH)
        code = next_neighbor(self, &found);
    else if (self->where.list)
        code = next_in_list(self, &found);
    else
        code = next_in_range(self, &found);
    self->done = !found;
    self->counted += counts_towards_k(&self->where, self->current.rowid);
    return code;
}

int query_filter(sqlite3_vtab_cursor *cursor, int flags, const char *letters, int count,
                 sqlite3_value **values)
{
    (void)count;
    query *self = (query *)cursor;
    table *owner = table_of(self);
    conditions *where = &self->where;
    end_search(self);
    forget_match(self);
    self->flags = flags;
    self->done = true;
    self->counted = 0;
    self->tie_count = 0;
    self->has_ahead = false;

    int code = plan_check(owner, flags);
    if (code == SQLITE_OK)
        code = conditions_read(owner, letters, values, where);
    if (code == SQLITE_OK)
        code = shadow_begin_read(owner);
    if (code == SQLITE_OK && where->query && functions_serve(owner, where->query, &code))
        return code;
    if (code == SQLITE_OK && where->query)
        code = table_read_vector(owner, where->query);
    if (code != SQLITE_OK || where->lowest > where->highest)
        return code;
    if (flags & PLAN_MATCH_IS_CALLED) {
        self->match = sqlite3_value_dup(where->query);
        if (!self->match)
            return SQLITE_NOMEM;
    }

    code = conditions_list_range(where);
    if (code == SQLITE_OK && where->query)
        code = begin_search(self);
    else if (code == SQLITE_OK)
        begin_scan(self);
    return code == SQLITE_OK ? query_next(cursor) : code;
}

int query_eof(sqlite3_vtab_cursor *cursor)
{
    return ((query *)cursor)->done;
}

int query_rowid(sqlite3_vtab_cursor *cursor, sqlite3_int64 *rowid)
{
    *rowid = ((query *)cursor)->current.rowid;
    return SQLITE_OK;
}

static int result_vector(table *owner, sqlite3_int64 rowid, sqlite3_context *context)
{
    size_t dim = owner->options.dim;
    int code = follow_rollback(owner);
    bool exists = false;
    if (code == SQLITE_OK)
        code = table_has_row(owner, rowid, &exists);
    if (!exists) /* Like an ordinary table's, a row deleted under the cursor reads as NULL. */
        return code;
    code = table_result(owner, hopvec_get(owner->index, (uint64_t)rowid, owner->vector, dim));
    if (code != SQLITE_OK)
        return code;
    char *bytes = sqlite3_malloc64(4 * dim);
    if (!bytes)
        return SQLITE_NOMEM;
    sql_write_vector(owner->vector, dim, bytes);
    sqlite3_result_blob64(context, bytes, 4 * dim, sqlite3_free);
    return SQLITE_OK;
}

int query_column(sqlite3_vtab_cursor *cursor, sqlite3_context *context, int column)
{
    query *self = (query *)cursor;
    table *owner = table_of(self);
    if (column == COLUMN_VECTOR) {
        owner->searched = self->match;
        return result_vector(owner, self->current.rowid, context);
    }
    if (column == COLUMN_DISTANCE && (self->flags & PLAN_LACKS_MATCH))
        return table_fail(owner, SQLITE_ERROR, "%s: distance needs vector MATCH ?", owner->name);
    /* An UPDATE passes the hidden columns back, and must find them empty or expect their echo. */
    if (!(self->flags & PLAN_SEARCH) || sqlite3_vtab_nochange(context))
        return SQLITE_OK;
    if (self->given_columns != HIDDEN_COLUMNS) {
        self->given_columns |= 1u << column;
        owner->echoing_queries += self->given_columns == HIDDEN_COLUMNS;
    }
    sqlite3_int64 parameter = column == COLUMN_K    ? self->where.k
                              : column == COLUMN_EF ? self->where.ef
                                                    : self->where.exact;
    if (column == COLUMN_DISTANCE)
        sqlite3_result_double(context, self->current.distance);
    else if (parameter >= 0)
        sqlite3_result_int64(context, parameter);
    return SQLITE_OK;
}

/* `vector MATCH x` as a function of x and the vector, which SQLite has just read. It is true of a
 * row that a search for x found, and means nothing for any other. */
static void call_match(sqlite3_context *context, int count, sqlite3_value **values)
{
    (void)count;
    const table *owner = sqlite3_user_data(context);
    span asked = value_bytes(values[0]);
    span searched = owner->searched ? value_bytes(owner->searched) : (span){0};
    if (asked.start && searched.start && asked.length == searched.length &&
        memcmp(asked.start, searched.start, asked.length) == 0 &&
        sqlite3_value_type(values[1]) != SQLITE_NULL)
        sqlite3_result_int(context, true);
    else
        sqlite3_result_error(context,
                             "unable to use function MATCH in the requested context: join it to "
                             "the other conditions by AND, and in a LEFT JOIN put it in the ON",
                             -1);
}

int query_find_function(sqlite3_vtab *base, int count, const char *name, sql_function *function,
                        void **user_data)
{
    if (count != 2 || sqlite3_stricmp(name, "match") != 0)
        return false;
    *function = call_match;
    *user_data = base;
    return true;
}
