/* Tells SQLite's planner which conditions and orders a query on the table can take over.
 * Conditions on rowid and distance only narrow the work: SQLite still tests each row.
 *
 * SQLite shows only comparisons of a column with a value, and only after it has merged subqueries
 * into the query around them. So nothing here can tell where a condition was written. */
#include "plan.h"

#include <string.h>

/* SQLite can split a query at an OR and cost each branch with or without the MATCH, but cannot run
 * such a plan. So any two branches must cost more than a search, and promise as many rows. */
#define COST_CONDITION 10.0
#define COST_ONE_DISTANCE 30.0
#define COST_SEARCH 50.0
#define COST_READ_ROW 1000.0
#define ROWS_FEW 10
#define ROWS_RANGE 25000
#define ROWS_ALL 1000000

/* That is not enough if the MATCH needs another table first. But a scan that reads hidden columns
 * is most likely such a branch. */
#define PENALTY_HIDDEN_COLUMNS 1e9

/* SQLite honours `omit`, and hands over an IN list whole, only for this many constraints. */
#define MOST_OMITTED 16
#define MOST_LISTS 32

static char rowid_argument(sqlite3_index_info *info, int nth)
{
    switch (info->aConstraint[nth].op) {
    case SQLITE_INDEX_CONSTRAINT_EQ:
        return sqlite3_vtab_in(info, nth, -1) ? ARGUMENT_ROWID_IN : ARGUMENT_ROWID;
    case SQLITE_INDEX_CONSTRAINT_IS:
        return ARGUMENT_ROWID;
    case SQLITE_INDEX_CONSTRAINT_NE:
    case SQLITE_INDEX_CONSTRAINT_ISNOT:
        return ARGUMENT_ROWID_NOT;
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

static char parameter_argument(int column)
{
    static const char letters[] = {
        [COLUMN_K] = ARGUMENT_K, [COLUMN_EF] = ARGUMENT_EF, [COLUMN_EXACT] = ARGUMENT_EXACT};
    return letters[column];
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
    default:
        if (!equality)
            return 0;
        return parameter_argument(info->aConstraint[nth].iColumn);
    }
}

static bool is_parameter(char letter)
{
    return letter == ARGUMENT_MATCH || letter == ARGUMENT_K || letter == ARGUMENT_EF ||
           letter == ARGUMENT_EXACT;
}

static bool has_k(sqlite3_index_info *info)
{
    for (int nth = 0; nth < info->nConstraint; nth++)
        if (argument_for(info, nth) == ARGUMENT_K)
            return true;
    return false;
}

/* Fills `letters`. SQLITE_CONSTRAINT asks for a join order in which every parameter is known. */
static int take_constraints(sqlite3_index_info *info, char *letters)
{
    int count = 0;
    for (int nth = 0; nth < info->nConstraint; nth++) {
        char letter = argument_for(info, nth);
        if (!letter || !info->aConstraint[nth].usable)
            continue;
        if (letter == ARGUMENT_ROWID_NOT && !has_k(info))
            continue; /* It would narrow nothing. */
        if (letter == ARGUMENT_MATCH)
            info->idxNum |= PLAN_SEARCH | (nth < MOST_OMITTED ? 0 : PLAN_MATCH_IS_CALLED);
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

/* The distance is NULL without a search, and so is a parameter that is not given. Comparing or
 * sorting by one would give no rows, or any. */
static int find_faults(sqlite3_index_info *info, const char *letters)
{
    bool uses_distance = false;
    int faults = 0;
    for (int nth = 0; nth < info->nConstraint; nth++) {
        int column = info->aConstraint[nth].iColumn;
        int operation = info->aConstraint[nth].op;
        if (operation == SQLITE_INDEX_CONSTRAINT_ISNULL ||
            operation == SQLITE_INDEX_CONSTRAINT_ISNOTNULL ||
            operation == SQLITE_INDEX_CONSTRAINT_LIMIT ||
            operation == SQLITE_INDEX_CONSTRAINT_OFFSET)
            continue;
        uses_distance |= column == COLUMN_DISTANCE;
        if (column >= COLUMN_K && !strchr(letters, parameter_argument(column)))
            faults |= PLAN_COMPARES_PARAMETER;
        /* This may be an IN, whose values would come one by one, and each get a k of its own. */
        if (nth >= MOST_LISTS && column == COLUMN_ROWID &&
            operation == SQLITE_INDEX_CONSTRAINT_EQ && strchr(letters, ARGUMENT_K))
            faults |= PLAN_TOO_MANY_CONDITIONS;
    }
    for (int nth = 0; nth < info->nOrderBy; nth++)
        uses_distance |= info->aOrderBy[nth].iColumn == COLUMN_DISTANCE;
    return uses_distance && !(info->idxNum & PLAN_SEARCH) ? faults | PLAN_LACKS_MATCH : faults;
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

/* Newer versions show a branch of an OR its own constraints, and then those of the whole query,
 * such as the IN that they made of that OR. This is only a guess, but a search for one row cannot
 * always promise more: a join with a table of few rows would then drain the index. */
static bool resembles_branch(const sqlite3_index_info *info, const char *letters)
{
    return strchr(letters, ARGUMENT_ROWID_IN) ||
           (info->aConstraint[0].iColumn == COLUMN_ROWID && info->aConstraint[0].iTermOffset == 0);
}

static void estimate(sqlite3_index_info *info, const char *letters)
{
    /* A second equality narrows nothing, and makes a plan dearer. It may come from an IN of row
     * values, and 3.40 can then run the plan twice for one value. */
    int equalities = 0;
    for (const char *letter = letters; *letter; letter++)
        equalities += *letter == ARGUMENT_ROWID;
    bool one_row = equalities > 0;
    if (!(info->idxNum & PLAN_SEARCH)) {
        int reads = one_row                              ? equalities
                    : strchr(letters, ARGUMENT_ROWID_IN) ? ROWS_FEW
                    : *letters                           ? ROWS_RANGE
                                                         : ROWS_ALL;
        bool update = info->colUsed >> COLUMN_COUNT; /* Which claims to read every column. */
        bool hidden = !update && (info->colUsed & HIDDEN_COLUMNS);
        info->estimatedCost = COST_READ_ROW * reads * (hidden ? PENALTY_HIDDEN_COLUMNS : 1);
        info->estimatedRows = one_row ? ROWS_FEW / 2 : reads;
        info->idxFlags = one_row ? SQLITE_INDEX_SCAN_UNIQUE : 0;
    } else if (strchr(letters, ARGUMENT_K)) {
        /* The k nearest must not depend on the join order, so a condition that comes from another
         * table has to make a plan dearer. SQLite then applies it afterwards. */
        info->estimatedCost =
            COST_SEARCH * (1 + equalities) + COST_CONDITION * (double)strlen(letters);
        info->estimatedRows = ROWS_FEW;
    } else {
        info->estimatedCost = one_row ? COST_ONE_DISTANCE * equalities : COST_SEARCH;
        info->estimatedRows = one_row && !resembles_branch(info, letters) ? 1 : ROWS_FEW;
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
    info->idxNum |= find_faults(info, letters);
    take_order(info);
    estimate(info, letters);
    return SQLITE_OK;
}

int plan_check(table *self, int flags)
{
    if (flags & PLAN_COMPARES_PARAMETER)
        return table_fail(self, SQLITE_ERROR, "%s: k, ef and exact are set with =, as in k = 10",
                          self->name);
    if (flags & PLAN_TOO_MANY_CONDITIONS)
        return table_fail(self, SQLITE_ERROR,
                          "%s: with k, rowid = and rowid IN must be among the first %d conditions",
                          self->name, MOST_LISTS);
    return SQLITE_OK;
}
