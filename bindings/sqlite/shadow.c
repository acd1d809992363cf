/* Keeps an index in three shadow tables, inside SQLite's transactions.
 *
 * NAME_records is the index's store. NAME_rowids lists the rows in order. NAME_stamp holds a random
 * number, replaced before the first change after each flush. Every savepoint flushes, so a rollback
 * undoes unflushed changes exactly when it undoes their stamp. Hence the invariant: the index in
 * memory is valid if and only if the stored stamp is the one it knows. That one test covers other
 * connections' commits, and the rollbacks that SQLite does not announce. */
#include "shadow.h"

#include <string.h>

static const struct {
    const char *suffix;
    const char *columns;
} shadows[] = {
    {"records", "key INTEGER PRIMARY KEY, data BLOB"},
    {"rowids", "id INTEGER PRIMARY KEY"},
    {"stamp", "id INTEGER PRIMARY KEY, stamp INTEGER"},
};
#define SHADOW_COUNT (sizeof shadows / sizeof *shadows)

/* None can fail a constraint, so none opens a statement savepoint, which would flush. */
static const char *const statement_texts[STATEMENT_COUNT] = {
    [STATEMENT_GET_RECORD] = "SELECT data FROM \"%w\".\"%w_records\" WHERE key = ?",
    [STATEMENT_PUT_RECORD] = "REPLACE INTO \"%w\".\"%w_records\" VALUES (?, ?)",
    [STATEMENT_REMOVE_RECORD] = "DELETE FROM \"%w\".\"%w_records\" WHERE key = ?",
    [STATEMENT_GET_STAMP] = "SELECT stamp FROM \"%w\".\"%w_stamp\" WHERE id = ?",
    [STATEMENT_PUT_STAMP] = "REPLACE INTO \"%w\".\"%w_stamp\" VALUES (0, ?)",
    [STATEMENT_ADD_ROWID] = "INSERT OR IGNORE INTO \"%w\".\"%w_rowids\" VALUES (?)",
    [STATEMENT_REMOVE_ROWID] = "DELETE FROM \"%w\".\"%w_rowids\" WHERE id = ?",
    [STATEMENT_NEXT_ROWID] = "SELECT id FROM \"%w\".\"%w_rowids\" WHERE id >= ? ORDER BY id",
    [STATEMENT_PREVIOUS_ROWID] =
        "SELECT id FROM \"%w\".\"%w_rowids\" WHERE id <= ? ORDER BY id DESC",
};

/* ---- Statements ------------------------------------------------------------------------------ */

static int fail_as_sqlite(table *self, int code)
{
    return table_fail(self, code, "%s: %s", self->name, sqlite3_errmsg(self->db));
}

static int prepare(table *self, statement which, sqlite3_int64 key)
{
    sqlite3_stmt **prepared = &self->statements[which];
    if (self->busy) /* Through a trigger on a shadow table. */
        return table_fail(self, SQLITE_LOCKED, "%s: used from its own shadow table", self->name);
    if (!*prepared) {
        char *text = sqlite3_mprintf(statement_texts[which], self->schema, self->name);
        if (!text)
            return SQLITE_NOMEM;
        int code =
            sqlite3_prepare_v3(self->db, text, -1, SQLITE_PREPARE_PERSISTENT, prepared, NULL);
        sqlite3_free(text);
        if (code != SQLITE_OK)
            return fail_as_sqlite(self, code);
    }
    return sqlite3_bind_int64(*prepared, 1, key);
}

static bool step(table *self, statement which)
{
    self->busy = true;
    bool row = sqlite3_step(self->statements[which]) == SQLITE_ROW;
    self->busy = false;
    return row;
}

/* Returns the outcome of the last step. */
static int reset(table *self, statement which)
{
    int code = sqlite3_reset(self->statements[which]);
    return code == SQLITE_OK ? code : fail_as_sqlite(self, code);
}

/* Runs a statement that writes, hiding it from last_insert_rowid(). */
static int write_row(table *self, statement which, sqlite3_int64 key, const void *data, size_t size)
{
    int code = prepare(self, which, key);
    if (code == SQLITE_OK && data)
        code = sqlite3_bind_blob64(self->statements[which], 2, data, size, SQLITE_STATIC);
    if (code != SQLITE_OK)
        return code;
    sqlite3_int64 last_rowid = sqlite3_last_insert_rowid(self->db);
    step(self, which);
    code = reset(self, which);
    sqlite3_clear_bindings(self->statements[which]);
    sqlite3_set_last_insert_rowid(self->db, last_rowid);
    return code;
}

static int read_integer(table *self, statement which, sqlite3_int64 key, sqlite3_int64 *value,
                        bool *found)
{
    *found = false;
    int code = prepare(self, which, key);
    if (code != SQLITE_OK)
        return code;
    *found = step(self, which);
    if (*found)
        *value = sqlite3_column_int64(self->statements[which], 0);
    return reset(self, which);
}

static void finalize_statements(table *self)
{
    for (size_t i = 0; i < STATEMENT_COUNT; i++) {
        sqlite3_finalize(self->statements[i]);
        self->statements[i] = NULL;
    }
}

/* ---- The store ------------------------------------------------------------------------------- */

static hopvec_status store_result(table *self, int code)
{
    if (code == SQLITE_OK)
        return HOPVEC_OK;
    self->store_code = code;
    return HOPVEC_IO;
}

static hopvec_status store_get(void *context, void *call, uint64_t key, void *buffer,
                               size_t capacity, size_t *size)
{
    (void)call;
    table *self = context;
    int code = prepare(self, STATEMENT_GET_RECORD, (sqlite3_int64)key);
    if (code != SQLITE_OK)
        return store_result(self, code);
    bool found = step(self, STATEMENT_GET_RECORD);
    if (found) {
        sqlite3_stmt *row = self->statements[STATEMENT_GET_RECORD];
        const void *data = sqlite3_column_blob(row, 0);
        *size = data ? (size_t)sqlite3_column_bytes(row, 0) : 0;
        if (data && capacity > 0)
            memcpy(buffer, data, *size < capacity ? *size : capacity);
    }
    code = reset(self, STATEMENT_GET_RECORD);
    return code == SQLITE_OK && !found ? HOPVEC_NOT_FOUND : store_result(self, code);
}

static hopvec_status store_write(table *self, statement which, uint64_t key, const void *data,
                                 size_t size)
{
    /* A failed statement can roll back the whole transaction. A write after that would commit by
     * itself. */
    if (self->store_code != SQLITE_OK)
        return HOPVEC_IO;
    return store_result(self, write_row(self, which, (sqlite3_int64)key, data, size));
}

static hopvec_status store_put(void *context, void *call, uint64_t key, const void *data,
                               size_t size)
{
    (void)call;
    return store_write(context, STATEMENT_PUT_RECORD, key, data, size);
}

static hopvec_status store_remove(void *context, void *call, uint64_t key)
{
    (void)call;
    return store_write(context, STATEMENT_REMOVE_RECORD, key, NULL, 0);
}

static const hopvec_options *options_with_store(table *self)
{
    self->store = (hopvec_store)HOPVEC_STORE_INIT;
    self->store.context = self;
    self->store.get = store_get;
    self->store.put = store_put;
    self->store.remove = store_remove;
    self->options.store = &self->store;
    return &self->options;
}

/* ---- Following transactions ------------------------------------------------------------------ */

static int read_stamp(table *self, sqlite3_int64 *stamp)
{
    bool found;
    *stamp = 0;
    return read_integer(self, STATEMENT_GET_STAMP, 0, stamp, &found);
}

static int write_new_stamp(table *self)
{
    sqlite3_int64 stamp;
    sqlite3_randomness(sizeof stamp, &stamp);
    stamp |= 1;
    int code = write_row(self, STATEMENT_PUT_STAMP, stamp, NULL, 0);
    if (code == SQLITE_OK)
        self->stamp = stamp;
    return code;
}

static void discard_changes(table *self)
{
    self->dirty = false;
    self->stamp = 0;
}

int shadow_flush(table *self)
{
    if (!self->dirty || self->busy)
        return SQLITE_OK;
    sqlite3_int64 stamp;
    int code = read_stamp(self, &stamp);
    /* SQLITE_ERROR: the shadow tables are gone, as their creation was rolled back. */
    if (code != SQLITE_OK && code != SQLITE_ERROR)
        return code;
    if (stamp != self->stamp) {
        discard_changes(self);
        sqlite3_free(self->base.zErrMsg);
        self->base.zErrMsg = NULL;
        return SQLITE_OK;
    }
    code = table_result(self, hopvec_flush(self->index));
    if (code == SQLITE_OK)
        self->dirty = false;
    return code;
}

/* When SQLite reloads its schema inside a transaction, it connects to a table again while the first
 * connection lives on. What one of such twins has changed, the other must see. */
static int flush_twins(table *self, bool writing)
{
    for (table *twin = self->connection->tables; twin; twin = twin->next) {
        if (twin == self || sqlite3_stricmp(twin->name, self->name) != 0 ||
            sqlite3_stricmp(twin->schema, self->schema) != 0)
            continue;
        twin->suspect |= writing;
        int code = shadow_flush(twin);
        if (code != SQLITE_OK)
            return table_fail(self, code, "%s", twin->base.zErrMsg);
    }
    return SQLITE_OK;
}

static int load_index(table *self)
{
    if (self->index)
        return table_result(self, hopvec_refresh(self->index, NULL));
    hopvec_status status = hopvec_open(NULL, options_with_store(self), &self->index);
    return table_result(self, status == HOPVEC_NOT_FOUND ? HOPVEC_CORRUPT : status);
}

static int synchronize(table *self, bool writing)
{
    sqlite3_int64 stamp = 0;
    int code = flush_twins(self, writing);
    if (code == SQLITE_OK)
        code = read_stamp(self, &stamp);
    if (code != SQLITE_OK)
        return code;
    if (stamp == 0)
        return table_fail(self, SQLITE_CORRUPT_VTAB, "%s: its stamp is missing", self->name);
    if (stamp != self->stamp) {
        discard_changes(self);
        code = load_index(self);
        if (code != SQLITE_OK)
            return code;
        self->stamp = stamp;
    }
    self->suspect = false;
    return SQLITE_OK;
}

int shadow_begin_read(table *self)
{
    return synchronize(self, false);
}

int shadow_begin_write(table *self)
{
    int code = synchronize(self, true);
    if (code == SQLITE_OK && !self->dirty) {
        code = write_new_stamp(self);
        self->dirty = code == SQLITE_OK;
    }
    return code;
}

/* ---- Rowids ---------------------------------------------------------------------------------- */

int shadow_seek_rowid(table *self, bool descending, sqlite3_int64 *rowid, bool *found)
{
    statement which = descending ? STATEMENT_PREVIOUS_ROWID : STATEMENT_NEXT_ROWID;
    return read_integer(self, which, *rowid, rowid, found);
}

/* As SQLite does: one past the largest, or at random when there is none past it. */
static int choose_rowid(table *self, sqlite3_int64 *rowid)
{
    bool found;
    *rowid = INT64_MAX;
    int code = shadow_seek_rowid(self, true, rowid, &found);
    if (!found || *rowid < INT64_MAX) {
        *rowid = found ? *rowid + 1 : 1;
        return code;
    }
    do {
        sqlite3_randomness(sizeof *rowid, rowid);
        *rowid &= INT64_MAX;
    } while (hopvec_contains(self->index, (uint64_t)*rowid));
    return code;
}

int shadow_add_rowid(table *self, bool choose, sqlite3_int64 *rowid, bool *existed)
{
    int code = choose ? choose_rowid(self, rowid) : SQLITE_OK;
    if (code == SQLITE_OK)
        code = write_row(self, STATEMENT_ADD_ROWID, *rowid, NULL, 0);
    *existed = code == SQLITE_OK && sqlite3_changes(self->db) == 0;
    return code;
}

int shadow_remove_rowid(table *self, sqlite3_int64 rowid)
{
    return write_row(self, STATEMENT_REMOVE_ROWID, rowid, NULL, 0);
}

/* ---- The tables themselves ------------------------------------------------------------------- */

/* Runs and frees `text`. */
static int execute(table *self, char *text)
{
    if (!text)
        return SQLITE_NOMEM;
    int code = sqlite3_exec(self->db, text, NULL, NULL, NULL);
    sqlite3_free(text);
    return code == SQLITE_OK ? code : fail_as_sqlite(self, code);
}

int shadow_create(table *self)
{
    int code = SQLITE_OK;
    for (size_t i = 0; code == SQLITE_OK && i < SHADOW_COUNT; i++)
        code = execute(self, sqlite3_mprintf("CREATE TABLE \"%w\".\"%w_%s\" (%s)", self->schema,
                                             self->name, shadows[i].suffix, shadows[i].columns));
    if (code == SQLITE_OK)
        code = table_result(self, hopvec_create(NULL, options_with_store(self), &self->index));
    if (code == SQLITE_OK)
        code = table_result(self, hopvec_flush(self->index));
    return code == SQLITE_OK ? write_new_stamp(self) : code;
}

/* SQLite connects anew under the new name, so this object keeps the old one. */
int shadow_rename(table *self, const char *name)
{
    int code = flush_twins(self, true);
    if (code == SQLITE_OK)
        code = shadow_flush(self);
    for (size_t i = 0; code == SQLITE_OK && i < SHADOW_COUNT; i++)
        code = execute(self, sqlite3_mprintf("ALTER TABLE \"%w\".\"%w_%s\" RENAME TO \"%w_%s\"",
                                             self->schema, self->name, shadows[i].suffix, name,
                                             shadows[i].suffix));
    return code;
}

int shadow_drop(table *self)
{
    int code = shadow_flush(self); /* In case the drop fails. */
    for (size_t i = 0; code == SQLITE_OK && i < SHADOW_COUNT; i++)
        code = execute(self, sqlite3_mprintf("DROP TABLE IF EXISTS \"%w\".\"%w_%s\"", self->schema,
                                             self->name, shadows[i].suffix));
    return code;
}

void shadow_close(table *self)
{
    hopvec_close(self->index);
    finalize_statements(self);
}

int shadow_is_suffix(const char *suffix)
{
    for (size_t i = 0; i < SHADOW_COUNT; i++)
        if (sqlite3_stricmp(suffix, shadows[i].suffix) == 0)
            return true;
    return false;
}
