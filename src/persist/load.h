/* Loading an index from its store. It reads the node table, and no records. */
#ifndef HOPVEC_PERSIST_LOAD_H
#define HOPVEC_PERSIST_LOAD_H

#include "persist/meta.h"

/* For the writer, with nobody else using the graph: makes it what `meta` describes. It keeps the
 * cached records that have not changed. After a failure the graph is unusable until a load succeeds
 * that is told that it is `unsound`, as the first must be too. */
hopvec_status hv_load(hv_storage *storage, const hv_meta *meta, bool unsound);

/* Moves a read-only file to its newest commit, and tells the next load which pages to read. */
hopvec_status hv_refresh_file(hv_storage *storage);

#endif
