/* The cursor methods of the virtual table, with SQLite's contracts. */
#ifndef HOPVEC_SQLITE_QUERY_H
#define HOPVEC_SQLITE_QUERY_H

#include "table.h"

int query_open(sqlite3_vtab *base, sqlite3_vtab_cursor **cursor);
int query_close(sqlite3_vtab_cursor *cursor);
int query_filter(sqlite3_vtab_cursor *cursor, int flags, const char *letters, int count,
                 sqlite3_value **values);
int query_next(sqlite3_vtab_cursor *cursor);
int query_eof(sqlite3_vtab_cursor *cursor);
int query_column(sqlite3_vtab_cursor *cursor, sqlite3_context *context, int column);
int query_rowid(sqlite3_vtab_cursor *cursor, sqlite3_int64 *rowid);

typedef void (*sql_function)(sqlite3_context *context, int count, sqlite3_value **values);
int query_find_function(sqlite3_vtab *base, int count, const char *name, sql_function *function,
                        void **user_data);

#endif
