/* Adding what an index lacks of the map, as one transaction sees it. */
#ifndef HOPVEC_SERVER_REPAIR_H
#define HOPVEC_SERVER_REPAIR_H

#include "bindings/mariadb-server/share.h"

#include <functional>

namespace hopvec_server
{

struct Repaired {
    uint64_t stamp, name; /* From the state, or 0. */
    bool covered;

    /* False if the index may lack a row that has no entry of its own. */
    bool whole;
};

/* The table's reads must take no locks. It is cancelled if `go_on` returns false. */
Repaired repair(TABLE *table, const Share &share, const Held &held,
                const std::function<bool(uint64_t added)> &go_on);

} // namespace hopvec_server

#endif
