/* The entry point of the SQLite extension, and its only exported symbol. */
#include "functions.h"
#include "module.h"

SQLITE_EXTENSION_INIT1

#define OLDEST_SQLITE 3038000 /* For sqlite3_vtab_in(). */

HOPVEC_API int sqlite3_hopvec_init(sqlite3 *db, char **message, const sqlite3_api_routines *api);

int sqlite3_hopvec_init(sqlite3 *db, char **message, const sqlite3_api_routines *api)
{
    /* The file has one pointer to SQLite's functions, which open connections still use. */
    if (sqlite3_api && sqlite3_api != api) {
        *message = api->mprintf("this file already serves another SQLite library in the process; "
                                "load a copy of it");
        return SQLITE_ERROR;
    }
    SQLITE_EXTENSION_INIT2(api)
    if (sqlite3_libversion_number() < OLDEST_SQLITE) {
        *message = sqlite3_mprintf("hopvec needs SQLite 3.38, not %s", sqlite3_libversion());
        return SQLITE_ERROR;
    }
    connection *state = sqlite3_malloc(sizeof *state);
    if (!state)
        return SQLITE_NOMEM;
    *state = (connection){0};
    int code = sqlite3_create_module_v2(db, "hopvec", &table_module, state, sqlite3_free);
    return code == SQLITE_OK ? functions_register(db) : code;
}
