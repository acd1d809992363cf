/* The figures of SHOW STATUS. */
#ifndef HOPVEC_SERVER_COUNTERS_H
#define HOPVEC_SERVER_COUNTERS_H

#include "bindings/mariadb-server/server.h"

#include <atomic>

namespace hopvec_server
{

/* Since the server started. */
struct Counters {
    std::atomic<uint64_t> repairs, repaired_vectors, removed_vectors, exact_scans;
};

inline Counters counters;

/* The first three count since the server started. The rest are of the indexes that are open. */
struct Cache_figures {
    uint64_t hits, misses, evictions;
    uint64_t indexes, vectors, cache_bytes, overhead_bytes;
    uint64_t page_size; /* That of the largest cache. */
};

/* One statement gets one measurement. */
Cache_figures measure_caches(query_id_t statement);

} // namespace hopvec_server

#endif
