/* The methods of the virtual table, as SQLite takes them. */
#ifndef HOPVEC_SQLITE_MODULE_H
#define HOPVEC_SQLITE_MODULE_H

#include "table.h"

extern const sqlite3_module table_module;

#endif
