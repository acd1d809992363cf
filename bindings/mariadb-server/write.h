/* Following a statement's changes to a table. The row itself has been written already. */
#ifndef HOPVEC_SERVER_WRITE_H
#define HOPVEC_SERVER_WRITE_H

#include "bindings/mariadb-server/server.h"

namespace hopvec_server
{

void note_insert(TABLE *table);
void note_update(TABLE *table);
void note_delete(TABLE *table, const uchar *record);
void note_delete_all(TABLE *table, bool truncate);

} // namespace hopvec_server

#endif
