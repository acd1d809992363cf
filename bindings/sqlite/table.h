/* The state of one virtual table, which SQLite's connection mutex guards.
 * Everywhere in the extension, functions return SQLite result codes and leave any message here. */
#ifndef HOPVEC_SQLITE_TABLE_H
#define HOPVEC_SQLITE_TABLE_H

#include "hopvec.h"

#include <sqlite3ext.h>

#include "formats/text/span.h"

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

/* A bit for each. */
#define HIDDEN_COLUMNS ((1u << COLUMN_COUNT) - (1u << COLUMN_DISTANCE))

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

    sqlite3_value *searched; /* The `match` of the query that last gave a vector. */
    int echoing_queries;     /* Open ones that have given every hidden column. */
} table;

/* Sets the message, and returns `code`. */
int table_fail(table *self, int code, const char *format, ...);

/* Turns the outcome of a library call into a result code and a message. */
int table_result(table *self, hopvec_status status);

static inline int table_has_row(table *self, sqlite3_int64 rowid, bool *found)
{
    return table_result(self, hopvec_try_contains(self->index, (uint64_t)rowid, found));
}

/* A blob's bytes, or any other value's as UTF-8. They start at NULL if memory ran out. */
span value_bytes(sqlite3_value *value);

/* Reads a blob or JSON value into the table's scratch vector. */
int table_read_vector(table *self, sqlite3_value *value);

#endif
