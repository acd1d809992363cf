/* Tells SQLite's planner which conditions and orders a query on the table can take over.
 * Conditions on rowid and distance only narrow the work: SQLite still tests each row. */
#include "plan.h"

#include <string.h>

/* Only the order of these matters. SQLite can split a query at an OR and cost each branch with or
 * without the MATCH, but cannot run such a plan. So any two branches must cost more than a search.
 */
#define COST_ONE_DISTANCE 30.0
#define COST_SEARCH 50.0
#define COST_READ_ROW 1000.0
#define ROWS_FEW 10
#define ROWS_RANGE 25000
#define ROWS_ALL 1000000

static char rowid_argument(sqlite3_index_info *info, int nth)
{
    switch (info->aConstraint[nth].op) {
    case SQLITE_INDEX_CONSTRAINT_EQ:
        return sqlite3_vtab_in(info, nth, -1) ? ARGUMENT_ROWID_IN : ARGUMENT_ROWID;
    case SQLITE_INDEX_CONSTRAINT_GT:
        return ARGUMENT_ROWID_ABOVE;
    case SQLITE_INDEX_CONSTRAINT_GE:
        return ARGUMENT_ROWID_FROM;
    case SQLITE_INDEX_CONSTRAINT_LT:
        return ARGUMENT_ROWID_BELOW;
    case SQLITE_INDEX_CONSTRAINT_LE:
        return ARGUMENT_ROWID_TO;
    default:
        return 0;
    }
}

/* The letter for a constraint, or 0 to leave it to SQLite. */
static char argument_for(sqlite3_index_info *info, int nth)
{
    int operation = info->aConstraint[nth].op;
    bool equality = operation == SQLITE_INDEX_CONSTRAINT_EQ;
    if (operation == SQLITE_INDEX_CONSTRAINT_LIMIT || operation == SQLITE_INDEX_CONSTRAINT_OFFSET)
        return 0;
    switch (info->aConstraint[nth].iColumn) {
    case COLUMN_ROWID:
        return rowid_argument(info, nth);
    case COLUMN_VECTOR:
        return operation == SQLITE_INDEX_CONSTRAINT_MATCH ? ARGUMENT_MATCH : 0;
    case COLUMN_DISTANCE:
        return operation == SQLITE_INDEX_CONSTRAINT_LT || operation == SQLITE_INDEX_CONSTRAINT_LE ||
                       (equality && !sqlite3_vtab_in(info, nth, -1))
                   ? ARGUMENT_RADIUS
                   : 0;
    case COLUMN_K:
        return equality ? ARGUMENT_K : 0;
    case COLUMN_EF:
        return equality ? ARGUMENT_EF : 0;
    default:
        return equality ? ARGUMENT_EXACT : 0;
    }
}

static bool is_parameter(char letter)
{
    return letter == ARGUMENT_MATCH || letter == ARGUMENT_K || letter == ARGUMENT_EF ||
           letter == ARGUMENT_EXACT;
}

/* Fills `letters`. SQLITE_CONSTRAINT asks for a join order in which every parameter is known. */
static int take_constraints(sqlite3_index_info *info, char *letters)
{
    int count = 0;
    for (int nth = 0; nth < info->nConstraint; nth++) {
        char letter = argument_for(info, nth);
        if (!letter || !info->aConstraint[nth].usable)
            continue;
        letters[count++] = letter;
        info->aConstraintUsage[nth].argvIndex = count;
        info->aConstraintUsage[nth].omit = is_parameter(letter);
        if (letter == ARGUMENT_ROWID_IN)
            sqlite3_vtab_in(info, nth, 1);
    }
    letters[count] = '\0';
    for (int nth = 0; nth < info->nConstraint; nth++) {
        char letter = argument_for(info, nth);
        if (is_parameter(letter) && !strchr(letters, letter))
            return SQLITE_CONSTRAINT;
    }
    return SQLITE_OK;
}

/* A search can order by distance and then rowid; a scan, by rowid. */
static void take_order(sqlite3_index_info *info)
{
    const struct sqlite3_index_orderby *term = info->aOrderBy;
    int count = info->nOrderBy;
    if (count > 0 && (info->idxNum & PLAN_SEARCH)) {
        if (term->iColumn != COLUMN_DISTANCE || term->desc)
            return;
        info->orderByConsumed = count == 1;
        term++;
        count--;
    }
    if (count > 0 && term->iColumn == COLUMN_ROWID) {
        info->idxNum |= PLAN_ORDER_ROWIDS | (term->desc ? PLAN_DESCENDING : 0);
        info->orderByConsumed = true;
    }
}

static void estimate(sqlite3_index_info *info, const char *letters)
{
    bool one_row = strchr(letters, ARGUMENT_ROWID);
    if (!(info->idxNum & PLAN_SEARCH)) {
        info->estimatedRows = one_row                              ? 1
                              : strchr(letters, ARGUMENT_ROWID_IN) ? ROWS_FEW
                              : *letters                           ? ROWS_RANGE
                                                                   : ROWS_ALL;
        info->estimatedCost = COST_READ_ROW * (double)info->estimatedRows;
        info->idxFlags = one_row ? SQLITE_INDEX_SCAN_UNIQUE : 0;
    } else if (strchr(letters, ARGUMENT_K)) {
        /* The k nearest must not depend on the join order, so a condition that comes from another
         * table has to make a plan dearer. SQLite then applies it afterwards. */
        info->estimatedCost = COST_SEARCH * (double)(strlen(letters) - 1);
        info->estimatedRows = ROWS_FEW;
    } else {
        info->estimatedCost = one_row ? COST_ONE_DISTANCE : COST_SEARCH;
        info->estimatedRows = one_row ? 1 : ROWS_FEW;
    }
}

int plan_query(sqlite3_vtab *base, sqlite3_index_info *info)
{
    (void)base;
    char *letters = sqlite3_malloc(info->nConstraint + 1);
    if (!letters)
        return SQLITE_NOMEM;
    int code = take_constraints(info, letters);
    if (code != SQLITE_OK) {
        sqlite3_free(letters);
        return code;
    }
    info->idxStr = letters;
    info->needToFreeIdxStr = true;
    info->idxNum = strchr(letters, ARGUMENT_MATCH) ? PLAN_SEARCH : 0;
    take_order(info);
    estimate(info, letters);
    return SQLITE_OK;
}
