#include "bindings/mariadb-server/plugin.h"

#include "bindings/mariadb-server/counters.h"
#include "bindings/mariadb-server/files.h"
#include "bindings/mariadb-server/keeper.h"
#include "bindings/mariadb-server/settings.h"

#include <create_options.h>

#include <thread>

using namespace hopvec_server;

namespace
{

/* ---- MariaDB's variables, with its ranges ---------------------------------------------------- */

void resize_caches(THD *, st_mysql_sys_var *, void *, const void *wanted)
{
    settings.max_cache_size = *static_cast<const ulonglong *>(wanted);
    mysql_mutex_unlock(&LOCK_global_system_variables); /* Shrinking writes to the files. */
    Finally lock_again([] { mysql_mutex_lock(&LOCK_global_system_variables); });
    try {
        for (const Listed &each : list_files())
            if (Held held(*each.file); held.index)
                held.resize_cache();
    } catch (const std::bad_alloc &) {
        my_error(ER_OUT_OF_RESOURCES, MYF(0));
    }
}

const char *distance_names[] = {"euclidean", "cosine", nullptr};
TYPELIB distances = CREATE_TYPELIB_FOR(distance_names);

MYSQL_SYSVAR_ULONGLONG(max_cache_size, settings.max_cache_size, PLUGIN_VAR_RQCMDARG,
                       "The budget of each vector index's LRU cache, in bytes", nullptr,
                       resize_caches, 16 << 20, HOPVEC_MIN_CACHE_BYTES, SIZE_T_MAX, 1);
MYSQL_THDVAR_UINT(ef_search, PLUGIN_VAR_RQCMDARG,
                  "The effort of a vector search: more is slower, and misses fewer rows", nullptr,
                  nullptr, 20, 1, 10000, 1);
MYSQL_THDVAR_UINT(default_m, PLUGIN_VAR_RQCMDARG,
                  "The M that a new vector index records. It has no effect on hopvec", nullptr,
                  nullptr, 6, 3, 200, 1);
MYSQL_THDVAR_ENUM(default_distance, PLUGIN_VAR_RQCMDARG, "The DISTANCE of a new vector index",
                  nullptr, nullptr, 0, &distances);

st_mysql_sys_var *mhnsw_variables[] = {MYSQL_SYSVAR(max_cache_size), MYSQL_SYSVAR(ef_search),
                                       MYSQL_SYSVAR(default_m), MYSQL_SYSVAR(default_distance),
                                       nullptr};

int start_mhnsw(void *plugin)
{
    mhnsw_plugin = static_cast<st_plugin_int *>(plugin);
    return resolve_sysvar_table_options(mhnsw_index_options);
}

int stop_mhnsw(void *)
{
    free_sysvar_table_options(mhnsw_index_options);
    return 0;
}

/* ---- hopvec's variables ---------------------------------------------------------------------- */

const char *page_names[] = {"auto", "require", "off", nullptr}; /* As hopvec_pages. */
TYPELIB pages = CREATE_TYPELIB_FOR(page_names);

/* A folder in the data directory itself would be taken for a database. */
MYSQL_SYSVAR_STR(dir, settings.dir, PLUGIN_VAR_RQCMDARG | PLUGIN_VAR_READONLY,
                 "The folder of the vector indexes' files, for this server alone. A relative path "
                 "starts at the data directory",
                 nullptr, nullptr, "mysql/vector-indexes");
MYSQL_SYSVAR_ENUM(pages, settings.pages, PLUGIN_VAR_RQCMDARG | PLUGIN_VAR_READONLY,
                  "Large pages for the vector indexes' caches", nullptr, nullptr, HOPVEC_PAGES_AUTO,
                  &pages);
MYSQL_SYSVAR_UINT(threads, settings.threads, PLUGIN_VAR_RQCMDARG,
                  "The threads that load or repair one vector index", nullptr, nullptr,
                  std::clamp(std::thread::hardware_concurrency(), 1U, 8U), 1, HOPVEC_MAX_THREADS,
                  1);

st_mysql_sys_var *hopvec_variables[] = {MYSQL_SYSVAR(dir), MYSQL_SYSVAR(pages),
                                        MYSQL_SYSVAR(threads), nullptr};

int show(SHOW_VAR *variable, void *buffer, ulonglong value)
{
    variable->type = SHOW_ULONGLONG;
    variable->value = memcpy(buffer, &value, sizeof value);
    return 0;
}

template <uint64_t Cache_figures::*figure>
int show_figure(THD *thd, SHOW_VAR *variable, void *buffer, system_status_var *, enum_var_type)
{
    try {
        return show(variable, buffer, measure_caches(thd->query_id).*figure);
    } catch (const std::bad_alloc &) {
        variable->type = SHOW_UNDEF;
        return 1;
    }
}

template <std::atomic<uint64_t> Counters::*counter>
int show_counter(THD *, SHOW_VAR *variable, void *buffer, system_status_var *, enum_var_type)
{
    return show(variable, buffer, counters.*counter);
}

SHOW_VAR status(const char *name, mysql_show_var_func function)
{
    return {name, reinterpret_cast<void *>(function), SHOW_SIMPLE_FUNC};
}

SHOW_VAR hopvec_status_variables[] = {
    status("cache_bytes", show_figure<&Cache_figures::cache_bytes>),
    status("cache_evictions", show_figure<&Cache_figures::evictions>),
    status("cache_hits", show_figure<&Cache_figures::hits>),
    status("cache_misses", show_figure<&Cache_figures::misses>),
    status("exact_scans", show_counter<&Counters::exact_scans>),
    status("indexes", show_figure<&Cache_figures::indexes>),
    status("overhead_bytes", show_figure<&Cache_figures::overhead_bytes>),
    status("page_size", show_figure<&Cache_figures::page_size>),
    status("removed_vectors", show_counter<&Counters::removed_vectors>),
    status("repaired_vectors", show_counter<&Counters::repaired_vectors>),
    status("repairs", show_counter<&Counters::repairs>),
    status("vectors", show_figure<&Cache_figures::vectors>),
    {nullptr, nullptr, SHOW_UNDEF}};

int stop_hopvec(void *)
{
    stop_keeper();
    close_files();
    return 0;
}

int start_hopvec(void *)
{
    try {
        open_files();
        start_keeper();
        return 0;
    } catch (const Failure &failure) {
        sql_print_error("hopvec: %s", failure.message.c_str());
    } catch (const std::exception &error) {
        sql_print_error("hopvec: %s", error.what());
    }
    return 1;
}

st_mysql_daemon daemon_interface = {MYSQL_DAEMON_INTERFACE_VERSION};

} // namespace

uint hopvec_server::ef_search(THD *thd)
{
    return THDVAR(thd, ef_search);
}

st_plugin_int *mhnsw_plugin;

ha_create_table_option mhnsw_index_options[] = {
    HA_IOPTION_SYSVAR("m", m, default_m),
    HA_IOPTION_SYSVAR("distance", is_cosine, default_distance), HA_IOPTION_END};

/* clang-format off */
maria_declare_plugin(mhnsw)
{
    MYSQL_DAEMON_PLUGIN, &daemon_interface, "mhnsw", "The hopvec authors",
    "The options of VECTOR INDEX", PLUGIN_LICENSE_GPL, start_mhnsw, stop_mhnsw, 0x0100, nullptr,
    mhnsw_variables, "1.0", MariaDB_PLUGIN_MATURITY_STABLE
},
{
    MYSQL_DAEMON_PLUGIN, &daemon_interface, "hopvec", "The hopvec authors",
    "VECTOR INDEX on hopvec", PLUGIN_LICENSE_GPL, start_hopvec, stop_hopvec, 0x0100,
    hopvec_status_variables, hopvec_variables, HOPVEC_VERSION, MariaDB_PLUGIN_MATURITY_GAMMA
}
maria_declare_plugin_end;
/* clang-format on */
