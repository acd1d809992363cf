/* SQL functions that inspect and maintain a table, given its name.
 * Each hands a request to the table as a pointer value in an ordinary statement. So SQLite resolves
 * the name, asks its authorizer and holds a transaction, and SQL cannot forge a request. */
#include "functions.h"

#include <string.h>

#include "bindings/common/settings.h"
#include "bindings/common/stats.h"
#include "shadow.h"

#define REQUEST_TYPE "hopvec_request"

typedef struct request {
    int (*run)(table *self, struct request *call);
    sqlite3_context *context;
    sqlite3_value *argument; /* The one after the table's name, or NULL. */
    bool served;
} request;

typedef struct function {
    const char *name;
    int argument_count;
    int flags;
    bool writes;
    int (*run)(table *self, request *call);
} function;

bool functions_serve(table *self, sqlite3_value *value, int *code)
{
    request *call = sqlite3_value_pointer(value, REQUEST_TYPE);
    if (!call)
        return false;
    call->served = true;
    *code = call->run ? call->run(self, call) : SQLITE_OK;
    return true;
}

/* ---- The requests ---------------------------------------------------------------------------- */

static int run_stats(table *self, request *call)
{
    char json[SQL_STATS_BYTES];
    int code = table_result(self, sql_write_stats(self->index, json));
    if (code == SQLITE_OK)
        sqlite3_result_text(call->context, json, -1, SQLITE_TRANSIENT);
    return code;
}

static int run_cache_bytes(table *self, request *call)
{
    hopvec_cache *cache = hopvec_index_cache(self->index);
    hopvec_status status = HOPVEC_OK;
    if (call->argument) {
        const char *text = (const char *)sqlite3_value_text(call->argument);
        text = text ? text : "NULL";
        size_t size;
        sql_error error;
        if (!sql_read_size("cache_bytes", span_of(text), &size, &error))
            return table_fail(self, SQLITE_ERROR, "%s", error.message);
        int code = shadow_flush(self); /* Unflushed records cannot be evicted. */
        if (code != SQLITE_OK)
            return code;
        status = hopvec_cache_resize(cache, size);
    }
    hopvec_cache_stats stats = HOPVEC_CACHE_STATS_INIT;
    if (status == HOPVEC_OK)
        status = hopvec_cache_get_stats(cache, &stats);
    sqlite3_result_int64(call->context, (sqlite3_int64)stats.cache_bytes);
    return table_result(self, status);
}

/* The rowids must be exactly the index's ids. */
static int check_rowids(table *self)
{
    uint64_t count = 0;
    for (sqlite3_int64 rowid = INT64_MIN;; rowid++) {
        bool found;
        int code = shadow_seek_rowid(self, false, &rowid, &found);
        if (code != SQLITE_OK)
            return code;
        if (found && !hopvec_contains(self->index, (uint64_t)rowid))
            return table_fail(self, SQLITE_CORRUPT_VTAB, "%s: row %lld has no vector", self->name,
                              rowid);
        count += found;
        if (!found || rowid == INT64_MAX)
            break;
    }
    if (count != hopvec_count(self->index))
        return table_fail(self, SQLITE_CORRUPT_VTAB, "%s: has %llu rows but %llu vectors",
                          self->name, (sqlite3_uint64)count,
                          (sqlite3_uint64)hopvec_count(self->index));
    return SQLITE_OK;
}

static int run_check(table *self, request *call)
{
    sqlite3_result_text(call->context, "ok", -1, SQLITE_STATIC);
    int code = table_result(self, hopvec_check(self->index, NULL));
    return code == SQLITE_OK ? check_rowids(self) : code;
}

static int run_warm(table *self, request *call)
{
    sqlite3_result_text(call->context, "ok", -1, SQLITE_STATIC);
    return table_result(self, hopvec_warm(self->index, NULL));
}

static int run_compact(table *self, request *call)
{
    sqlite3_result_text(call->context, "ok", -1, SQLITE_STATIC);
    return table_result(self, hopvec_compact(self->index, NULL));
}

/* ---- Delivering them ------------------------------------------------------------------------- */

/* Runs `format` on the table "name" or "schema.name". */
static int deliver(sqlite3 *db, const char *format, const char *name, bool qualified, request *call)
{
    const char *dot = qualified ? strchr(name, '.') : NULL;
    char *quoted = dot ? sqlite3_mprintf("\"%.*w\".\"%w\"", (int)(dot - name), name, dot + 1)
                       : sqlite3_mprintf("\"%w\"", name);
    char *text = quoted ? sqlite3_mprintf(format, quoted) : NULL;
    sqlite3_stmt *carrier = NULL;
    int code = text ? sqlite3_prepare_v2(db, text, -1, &carrier, NULL) : SQLITE_NOMEM;
    sqlite3_free(text);
    sqlite3_free(quoted);
    if (code != SQLITE_OK)
        return code;
    sqlite3_int64 last_rowid = sqlite3_last_insert_rowid(db);
    sqlite3_bind_pointer(carrier, 1, call, REQUEST_TYPE, NULL);
    sqlite3_step(carrier);
    code = sqlite3_finalize(carrier);
    sqlite3_set_last_insert_rowid(db, last_rowid);
    return code;
}

static void call_function(sqlite3_context *context, int count, sqlite3_value **values)
{
    static const char read[] = "SELECT 1 FROM %s WHERE vector MATCH ?";
    /* As a SELECT it gets a statement journal, so a failure takes it all back. */
    static const char write[] = "INSERT INTO %s(vector) SELECT ?";
    const function *which = sqlite3_user_data(context);
    sqlite3 *db = sqlite3_context_db_handle(context);
    const char *name = (const char *)sqlite3_value_text(values[0]);
    name = name ? name : "NULL";

    /* An empty request first finds the table, so that nothing is ever inserted in another kind. */
    request call = {.context = context, .argument = count > 1 ? values[1] : NULL};
    bool qualified = false;
    int code = deliver(db, read, name, qualified, &call);
    if (code == SQLITE_ERROR && strchr(name, '.')) {
        qualified = true;
        code = deliver(db, read, name, qualified, &call);
    }
    if (code == SQLITE_OK && call.served) {
        call.run = which->run;
        code = deliver(db, which->writes ? write : read, name, qualified, &call);
    }
    if (code == SQLITE_OK && call.served)
        return;

    char *message = code == SQLITE_OK
                        ? sqlite3_mprintf("%s: %s is not a hopvec table", which->name, name)
                    : code == SQLITE_ERROR && !call.served
                        ? sqlite3_mprintf("%s: %s is not a usable hopvec table (%s)", which->name,
                                          name, sqlite3_errmsg(db))
                        : sqlite3_mprintf("%s: %s", which->name, sqlite3_errmsg(db));
    sqlite3_result_error(context, message ? message : "out of memory", -1);
    sqlite3_result_error_code(context, code == SQLITE_OK ? SQLITE_ERROR : code);
    sqlite3_free(message);
}

static void call_version(sqlite3_context *context, int count, sqlite3_value **values)
{
    (void)count;
    (void)values;
    sqlite3_result_text(context, hopvec_version(), -1, SQLITE_STATIC);
}

int functions_register(sqlite3 *db)
{
    static const function functions[] = {
        {"hopvec_stats", 1, 0, false, run_stats},
        {"hopvec_cache_bytes", 1, 0, false, run_cache_bytes},
        {"hopvec_cache_bytes", 2, SQLITE_DIRECTONLY, false, run_cache_bytes},
        {"hopvec_check", 1, SQLITE_DIRECTONLY, false, run_check},
        {"hopvec_warm", 1, SQLITE_DIRECTONLY, false, run_warm},
        {"hopvec_compact", 1, SQLITE_DIRECTONLY, true, run_compact},
    };
    int code = sqlite3_create_function(db, "hopvec_version", 0, SQLITE_UTF8 | SQLITE_INNOCUOUS,
                                       NULL, call_version, NULL, NULL);
    for (size_t i = 0; code == SQLITE_OK && i < sizeof functions / sizeof *functions; i++)
        code = sqlite3_create_function(db, functions[i].name, functions[i].argument_count,
                                       SQLITE_UTF8 | functions[i].flags, (void *)&functions[i],
                                       call_function, NULL, NULL);
    return code;
}
