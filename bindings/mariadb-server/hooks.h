/* The calls that inject.cmake adds to MariaDB, beside the nine of its vector_mhnsw.h. This header
 * comes first in the files that it edits, so it includes nothing. */
#ifndef HOPVEC_SERVER_HOOKS_H
#define HOPVEC_SERVER_HOOKS_H

class Alter_inplace_info;
class THD;
struct TABLE;
struct TABLE_SHARE;

/* At CREATE, and at an ALTER that copies. Raises an error if the table cannot have the index. */
bool hopvec_refuses(THD *thd, const TABLE_SHARE *share, unsigned key_bytes);

/* Opens the hidden table of `table` as `hidden`. Raises an error if that is not a map of ours. */
bool hopvec_cannot_open(TABLE *table, TABLE *hidden);

/* In place of a delete and an insert, so that an unchanged vector costs nothing. */
int hopvec_update(TABLE *table);

/* Whether an ALTER that the engine could do in place must copy the table instead. */
bool hopvec_needs_copy(TABLE *table, const Alter_inplace_info *change);

/* InnoDB answers extra() for this operation, which the server never uses, with whether the handler
 * reads a snapshot. Otherwise it reads and locks the latest rows. */
#define HOPVEC_EXTRA_READS_SNAPSHOT HA_EXTRA_NO_USER_CHANGE

#endif
