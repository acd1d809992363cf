/* Query plans, which pass from SQLite's planner to query_filter(). */
#ifndef HOPVEC_SQLITE_PLAN_H
#define HOPVEC_SQLITE_PLAN_H

#include "table.h"

/* A plan's number is a set of these flags. Its string has a letter for each argument. */
enum plan_flag {
    PLAN_SEARCH = 1,
    PLAN_ORDER_ROWIDS = 2,
    PLAN_DESCENDING = 4,      /* Of rowids. */
    PLAN_MATCH_IS_CALLED = 8, /* SQLite also tests each row with the function match(). */

    /* A plan with one of these fails when it is run. Failing sooner would be wrong: SQLite also
     * asks for plans for parts of a query, such as each side of an OR, and then drops them. */
    PLAN_LACKS_MATCH = 16, /* Only once a distance is read. */
    PLAN_COMPARES_PARAMETER = 32,
    PLAN_TOO_MANY_CONDITIONS = 64
};

enum plan_argument {
    ARGUMENT_MATCH = 'm',
    ARGUMENT_K = 'k',
    ARGUMENT_EF = 'e',
    ARGUMENT_EXACT = 'x',
    ARGUMENT_RADIUS = 'r',
    ARGUMENT_ROWID = '=',
    ARGUMENT_ROWID_NOT = '!',
    ARGUMENT_ROWID_IN = 'i',
    ARGUMENT_ROWID_ABOVE = '>',
    ARGUMENT_ROWID_FROM = '[',
    ARGUMENT_ROWID_BELOW = '<',
    ARGUMENT_ROWID_TO = ']'
};

int plan_query(sqlite3_vtab *base, sqlite3_index_info *info);

/* Fails if the plan with these flags must not be run. */
int plan_check(table *self, int flags);

#endif
