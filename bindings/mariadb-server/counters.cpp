#include "bindings/mariadb-server/counters.h"

#include "bindings/mariadb-server/files.h"

#include <map>
#include <mutex>

namespace hopvec_server
{
namespace
{

/* The system takes long to tell a large server's page sizes, and monitors ask often. */
constexpr uint64_t SLOW_NS = 50000000;
constexpr uint64_t REST_PER_MEASUREMENT = 20;

std::mutex figures_mutex;
Cache_figures figures;
std::map<uint64_t, hopvec_stats> last_seen; /* By token. */
query_id_t last_statement;
uint64_t rest_until_ns;

void measure()
{
    std::map<uint64_t, hopvec_stats> seen;
    uint64_t largest = 0;
    figures = {figures.hits, figures.misses, figures.evictions, 0, 0, 0, 0, 0};
    for (const Listed &each : list_files()) {
        Held held(*each.file);
        hopvec_stats now = HOPVEC_STATS_INIT;
        if (!held.index || hopvec_get_stats(versioned_hopvec(held.index), &now) != HOPVEC_OK)
            continue;
        const hopvec_stats &before = last_seen[versioned_token(held.index)];
        seen[versioned_token(held.index)] = now;
        figures.hits += now.hits - before.hits;
        figures.misses += now.misses - before.misses;
        figures.evictions += now.evictions - before.evictions;
        figures.indexes++;
        figures.vectors += now.count;
        figures.cache_bytes += now.cache_used_bytes;
        figures.overhead_bytes += now.overhead_bytes;
        if (now.cache_used_bytes >= largest) {
            largest = now.cache_used_bytes;
            figures.page_size = now.page_bytes;
        }
    }
    last_seen = std::move(seen);
}

} // namespace

Cache_figures measure_caches(query_id_t statement)
{
    std::lock_guard<std::mutex> lock(figures_mutex);
    uint64_t began = my_interval_timer();
    if (statement != last_statement && began >= rest_until_ns) {
        measure();
        uint64_t took = my_interval_timer() - began;
        rest_until_ns = took < SLOW_NS ? 0 : began + REST_PER_MEASUREMENT * took;
        last_statement = statement;
    }
    return figures;
}

} // namespace hopvec_server
