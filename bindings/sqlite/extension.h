/* What the files of the SQLite extension share. SQLite's connection mutex guards all of it.
 * Functions return SQLite result codes, and leave any message in the table. */
#ifndef HOPVEC_SQLITE_EXTENSION_H
#define HOPVEC_SQLITE_EXTENSION_H

#include "sql_common.h"

#include <sqlite3ext.h>

SQLITE_EXTENSION_INIT3

enum column {
    COLUMN_ROWID = -1,
    COLUMN_VECTOR,
    COLUMN_DISTANCE,
    COLUMN_K,
    COLUMN_EF,
    COLUMN_EXACT,
    COLUMN_COUNT
};

typedef enum statement {
    STATEMENT_GET_RECORD,
    STATEMENT_PUT_RECORD,
    STATEMENT_REMOVE_RECORD,
    STATEMENT_GET_STAMP,
    STATEMENT_PUT_STAMP,
    STATEMENT_ADD_ROWID,
    STATEMENT_REMOVE_ROWID,
    STATEMENT_NEXT_ROWID,
    STATEMENT_PREVIOUS_ROWID,
    STATEMENT_COUNT
} statement;

typedef struct connection {
    struct table *tables;
} connection;

typedef struct table {
    sqlite3_vtab base;
    sqlite3 *db;
    connection *connection;
    struct table *next; /* In the connection. */
    char *schema;
    char *name;
    hopvec_options options;
    hopvec_store store;
    hopvec_index *index; /* Opened at first use, so that a damaged table can still be dropped. */
    float *vector;       /* Scratch for one vector. */

    sqlite3_stmt *statements[STATEMENT_COUNT];
    sqlite3_int64 stamp; /* The stored stamp that `index` agrees with, or 0 for none. */
    bool dirty;          /* `index` has changes to flush. */
    bool suspect;        /* There was a rollback since the stamp was last compared. */
    bool busy;           /* One of `statements` is running. */
    int store_code;      /* Why a store callback failed, or SQLITE_OK. */
} table;

/* ---- shadow.c ---- */

int table_fail(table *self, int code, const char *format, ...);

/* Turns the outcome of a library call into a result code and a message. */
int table_result(table *self, hopvec_status status);

static inline int table_has_row(table *self, sqlite3_int64 rowid, bool *found)
{
    return table_result(self, hopvec_try_contains(self->index, (uint64_t)rowid, found));
}

int shadow_create(table *self);
int shadow_rename(table *self, const char *name);
int shadow_drop(table *self);
void shadow_close(table *self);
int shadow_is_suffix(const char *suffix);

/* Brings the index up to date with the shadow tables. Comes before every use of it. */
int shadow_begin_read(table *self);

/* The same, before a change. */
int shadow_begin_write(table *self);

int shadow_flush(table *self);

/* Records `*rowid`, or if `choose` is set an unused one. Tells whether it was already there. */
int shadow_add_rowid(table *self, bool choose, sqlite3_int64 *rowid, bool *existed);
int shadow_remove_rowid(table *self, sqlite3_int64 rowid);

/* Moves `*rowid` up, or down, to the nearest that exists, which may be itself. */
int shadow_seek_rowid(table *self, bool descending, sqlite3_int64 *rowid, bool *found);

/* ---- table.c ---- */

extern const sqlite3_module table_module;

/* Reads a blob or JSON value into the table's scratch vector. */
int table_read_vector(table *self, sqlite3_value *value);

/* ---- plan.c ---- */

/* A plan's number is a set of these flags. Its string has a letter for each argument. */
enum plan_flag {
    PLAN_SEARCH = 1,
    PLAN_ORDER_ROWIDS = 2,
    PLAN_DESCENDING = 4 /* Of rowids. */
};

enum plan_argument {
    ARGUMENT_MATCH = 'm',
    ARGUMENT_K = 'k',
    ARGUMENT_EF = 'e',
    ARGUMENT_EXACT = 'x',
    ARGUMENT_RADIUS = 'r',
    ARGUMENT_ROWID = '=',
    ARGUMENT_ROWID_IN = 'i',
    ARGUMENT_ROWID_ABOVE = '>',
    ARGUMENT_ROWID_FROM = '[',
    ARGUMENT_ROWID_BELOW = '<',
    ARGUMENT_ROWID_TO = ']'
};

int plan_query(sqlite3_vtab *base, sqlite3_index_info *info);

/* ---- query.c ---- */

int query_open(sqlite3_vtab *base, sqlite3_vtab_cursor **cursor);
int query_close(sqlite3_vtab_cursor *cursor);
int query_filter(sqlite3_vtab_cursor *cursor, int flags, const char *letters, int count,
                 sqlite3_value **values);
int query_next(sqlite3_vtab_cursor *cursor);
int query_eof(sqlite3_vtab_cursor *cursor);
int query_column(sqlite3_vtab_cursor *cursor, sqlite3_context *context, int column);
int query_rowid(sqlite3_vtab_cursor *cursor, sqlite3_int64 *rowid);

/* ---- functions.c ---- */

int functions_register(sqlite3 *db);

/* If `value` carries an SQL function's request, runs it, sets `*code` and returns true. */
bool functions_serve(table *self, sqlite3_value *value, int *code);

#endif
