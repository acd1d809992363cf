/* The SQL functions, such as hopvec_stats(). */
#ifndef HOPVEC_SQLITE_FUNCTIONS_H
#define HOPVEC_SQLITE_FUNCTIONS_H

#include "table.h"

int functions_register(sqlite3 *db);

/* If `value` carries an SQL function's request, runs it, sets `*code` and returns true. */
bool functions_serve(table *self, sqlite3_value *value, int *code);

#endif
