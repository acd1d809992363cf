/* The server's variables, and an index's options. plugin.cpp declares them. */
#ifndef HOPVEC_SERVER_SETTINGS_H
#define HOPVEC_SERVER_SETTINGS_H

#include "bindings/mariadb-server/server.h"

struct ha_index_option_struct {
    ulonglong m; /* Has no effect. */
    uint is_cosine;
};

namespace hopvec_server
{

struct Settings {
    ulonglong max_cache_size;
    char *dir;
    ulong pages; /* A hopvec_pages. */
    uint threads;
};

inline Settings settings;

} // namespace hopvec_server

#endif
