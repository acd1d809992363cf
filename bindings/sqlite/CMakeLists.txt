# The SQLite extension. It needs only SQLite's headers: the host supplies the functions.
find_path(SQLITE_INCLUDE_DIR sqlite3ext.h REQUIRED)
hopvec_add_sql_module(hopvec_sqlite hopvec sqlite3_hopvec_init
                      conditions.c extension.c functions.c jsonb.c module.c plan.c query.c
                      shadow.c table.c)
target_include_directories(hopvec_sqlite SYSTEM PRIVATE ${SQLITE_INCLUDE_DIR})
