/* The virtual table's life, its writes and its transaction hooks.
 * SQLite keeps no statement journal for a one-row write, so a failed one undoes itself. */
#include "module.h"

#include <string.h>

#include "bindings/common/settings.h"
#include "functions.h"
#include "plan.h"
#include "query.h"
#include "shadow.h"

#define DECLARATION                                                                                \
    "CREATE TABLE x(vector BLOB, distance REAL HIDDEN, k INTEGER HIDDEN, ef INTEGER HIDDEN, "      \
    "exact INTEGER HIDDEN)"

/* ---- Connecting ------------------------------------------------------------------------------ */

static void free_table(table *self)
{
    shadow_close(self);
    sqlite3_free(self->base.zErrMsg);
    sqlite3_free(self->schema);
    sqlite3_free(self->name);
    sqlite3_free(self->vector);
    sqlite3_free(self);
}

/* The arguments are the module's, schema's and table's names, and then the settings. */
static int configure(table *self, int count, const char *const *arguments)
{
    self->schema = sqlite3_mprintf("%s", arguments[1]);
    self->name = sqlite3_mprintf("%s", arguments[2]);
    if (!self->schema || !self->name)
        return SQLITE_NOMEM;

    sql_settings settings = {.options = HOPVEC_OPTIONS_INIT};
    sql_error error;
    for (int i = 3; i < count; i++) {
        if (!sql_read_settings(span_of(arguments[i]), &settings, &error))
            return table_fail(self, SQLITE_ERROR, "%s: %s", self->name, error.message);
    }
    if (settings.options.dim == 0)
        return table_fail(self, SQLITE_ERROR, "%s: dim is required, as in hopvec(dim=768)",
                          self->name);
    self->options = settings.options;
    self->vector = sqlite3_malloc64(self->options.dim * sizeof(float));
    if (!self->vector)
        return SQLITE_NOMEM;

    sqlite3_vtab_config(self->db, SQLITE_VTAB_CONSTRAINT_SUPPORT, 1);
    sqlite3_vtab_config(self->db, SQLITE_VTAB_INNOCUOUS);
    return sqlite3_declare_vtab(self->db, DECLARATION);
}

static int open_table(bool create, sqlite3 *db, connection *owner, int count,
                      const char *const *arguments, sqlite3_vtab **base, char **message)
{
    table *self = sqlite3_malloc(sizeof *self);
    if (!self)
        return SQLITE_NOMEM;
    *self = (table){.db = db, .connection = owner};
    int code = configure(self, count, arguments);
    if (code == SQLITE_OK && create)
        code = shadow_create(self);
    if (code != SQLITE_OK) {
        *message = self->base.zErrMsg;
        self->base.zErrMsg = NULL;
        free_table(self);
        return code;
    }
    self->next = owner->tables;
    owner->tables = self;
    *base = &self->base;
    return SQLITE_OK;
}

static int table_create(sqlite3 *db, void *owner, int count, const char *const *arguments,
                        sqlite3_vtab **base, char **message)
{
    return open_table(true, db, owner, count, arguments, base, message);
}

static int table_connect(sqlite3 *db, void *owner, int count, const char *const *arguments,
                         sqlite3_vtab **base, char **message)
{
    return open_table(false, db, owner, count, arguments, base, message);
}

static int table_disconnect(sqlite3_vtab *base)
{
    table *self = (table *)base;
    table **link = &self->connection->tables;
    while (*link != self)
        link = &(*link)->next;
    *link = self->next;
    free_table(self);
    return SQLITE_OK;
}

static int table_destroy(sqlite3_vtab *base)
{
    int code = shadow_drop((table *)base);
    return code == SQLITE_OK ? table_disconnect(base) : code;
}

static int table_rename(sqlite3_vtab *base, const char *name)
{
    return shadow_rename((table *)base, name);
}

/* ---- Writing --------------------------------------------------------------------------------- */

static int delete_row(table *self, sqlite3_int64 rowid)
{
    int code = table_result(self, hopvec_remove(self->index, (uint64_t)rowid, NULL));
    return code == SQLITE_OK ? shadow_remove_rowid(self, rowid) : code;
}

/* Takes back a new row after the failure `code`, unless that failure ended the transaction. */
static int undo_row(table *self, sqlite3_int64 rowid, int code)
{
    char *message = self->base.zErrMsg;
    self->base.zErrMsg = NULL;
    int undo_code = self->suspect ? SQLITE_OK : delete_row(self, rowid);
    sqlite3_free(self->base.zErrMsg);
    self->base.zErrMsg = message;
    return undo_code == SQLITE_OK ? code : undo_code;
}

/* Stores the scratch vector in a new row, or in place of another under OR REPLACE. */
static int insert_row(table *self, bool choose_rowid, sqlite3_int64 *rowid, bool *existed)
{
    int code = shadow_add_rowid(self, choose_rowid, rowid, existed);
    if (code != SQLITE_OK)
        return code;
    if (*existed && sqlite3_vtab_on_conflict(self->db) != SQLITE_REPLACE)
        return table_fail(self, SQLITE_CONSTRAINT_ROWID, "UNIQUE constraint failed: %s.rowid",
                          self->name);
    code = table_result(self,
                        hopvec_add(self->index, (uint64_t)*rowid, self->vector, self->options.dim));
    return code == SQLITE_OK || *existed ? code : undo_row(self, *rowid, code);
}

static int update_row(table *self, sqlite3_int64 old_rowid, sqlite3_value *new_value)
{
    bool numeric = sqlite3_value_numeric_type(new_value) <= SQLITE_FLOAT;
    sqlite3_int64 rowid = sqlite3_value_int64(new_value);
    if (!numeric || (double)rowid != sqlite3_value_double(new_value))
        return table_fail(self, SQLITE_MISMATCH, "%s: a rowid must be an integer", self->name);
    bool existed;
    int code = table_has_row(self, old_rowid, &existed);
    if (!existed)
        return code;
    if (rowid == old_rowid)
        return table_result(
            self, hopvec_add(self->index, (uint64_t)rowid, self->vector, self->options.dim));

    code = insert_row(self, false, &rowid, &existed);
    if (code != SQLITE_OK)
        return code;
    code = delete_row(self, old_rowid);
    return code == SQLITE_OK || existed ? code : undo_row(self, rowid, code);
}

/* The values are the old rowid and then, unless this is a DELETE, the new rowid and the columns. */
static int table_update(sqlite3_vtab *base, int count, sqlite3_value **values, sqlite3_int64 *rowid)
{
    table *self = (table *)base;
    int code = shadow_begin_write(self);
    if (code != SQLITE_OK)
        return code;
    if (count == 1)
        return delete_row(self, sqlite3_value_int64(values[0]));

    sqlite3_value **columns = values + 2;
    if (functions_serve(self, columns[COLUMN_VECTOR], &code))
        return code;
    /* For UPDATE ... FROM, 3.40 reads each column that is not set, and passes it back unmarked. */
    bool updating = sqlite3_value_type(values[0]) != SQLITE_NULL;
    bool echoed = updating && self->echoing_queries > 0;
    for (int column = COLUMN_DISTANCE; column < COLUMN_COUNT && !echoed; column++)
        if (sqlite3_value_type(columns[column]) != SQLITE_NULL)
            return table_fail(self, SQLITE_ERROR, "%s: only rowid and vector can be written",
                              self->name);
    code = table_read_vector(self, columns[COLUMN_VECTOR]);
    if (code != SQLITE_OK)
        return code;
    if (updating)
        return update_row(self, sqlite3_value_int64(values[0]), values[1]);

    bool existed;
    *rowid = sqlite3_value_int64(values[1]);
    return insert_row(self, sqlite3_value_type(values[1]) == SQLITE_NULL, rowid, &existed);
}

/* ---- Transactions ---------------------------------------------------------------------------- */

/* SQLite calls the other hooks only on tables that have this one. */
static int table_begin(sqlite3_vtab *base)
{
    (void)base;
    return SQLITE_OK;
}

static int table_sync(sqlite3_vtab *base)
{
    return shadow_flush((table *)base);
}

static int table_savepoint(sqlite3_vtab *base, int savepoint)
{
    (void)savepoint;
    return table_sync(base);
}

/* This can run inside a store callback, so it only leaves a note for the open cursors. */
static int table_rollback_to(sqlite3_vtab *base, int savepoint)
{
    (void)savepoint;
    for (table *each = ((table *)base)->connection->tables; each; each = each->next)
        each->suspect = true;
    return SQLITE_OK;
}

static int table_rollback(sqlite3_vtab *base)
{
    table *self = (table *)base;
    if (self->dirty)
        self->stamp = 0;
    self->dirty = false;
    return table_rollback_to(base, -1);
}

const sqlite3_module table_module = {
    .iVersion = 3,
    .xCreate = table_create,
    .xConnect = table_connect,
    .xBestIndex = plan_query,
    .xDisconnect = table_disconnect,
    .xDestroy = table_destroy,
    .xOpen = query_open,
    .xClose = query_close,
    .xFilter = query_filter,
    .xNext = query_next,
    .xEof = query_eof,
    .xColumn = query_column,
    .xRowid = query_rowid,
    .xUpdate = table_update,
    .xBegin = table_begin,
    .xSync = table_sync,
    .xRollback = table_rollback,
    .xFindFunction = query_find_function,
    .xRename = table_rename,
    .xSavepoint = table_savepoint,
    .xRollbackTo = table_rollback_to,
    .xShadowName = shadow_is_suffix,
};
