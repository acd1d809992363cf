/* The two plugins: `mhnsw`, with MariaDB's variables and index options, and `hopvec`. */
#ifndef HOPVEC_SERVER_PLUGIN_H
#define HOPVEC_SERVER_PLUGIN_H

#include "bindings/mariadb-server/server.h"

namespace hopvec_server
{

uint ef_search(THD *thd);

} // namespace hopvec_server

#endif
