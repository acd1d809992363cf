/* The ordinary tables in which a virtual table keeps its index and its rowids. */
#ifndef HOPVEC_SQLITE_SHADOW_H
#define HOPVEC_SQLITE_SHADOW_H

#include "table.h"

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

#endif
