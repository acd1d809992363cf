#include "bindings/mariadb-server/keeper.h"

#include "bindings/mariadb-server/upkeep.h"

#include <condition_variable>
#include <thread>
#include <utility>

namespace hopvec_server
{
namespace
{

constexpr std::chrono::milliseconds REST(1000), SHORT_REST(50);

/* A mend reads the whole table. Without a search to call for one, it finds what cascades deleted.
 */
constexpr uint64_t REST_PER_MEND = 10;
constexpr uint64_t MEND_EVERY_MS = 3600000;

std::thread keeper;
std::mutex wake_mutex;
std::condition_variable wake;
bool stopping;

void mend_if_due(const Session &session, const Listed &listed)
{
    File &file = *listed.file;
    uint64_t began = now_ms();
    if (!file.last_mend_ms)
        file.last_mend_ms = began;
    bool routine = listed.home.has_cascades && began >= file.last_mend_ms + MEND_EVERY_MS;
    if (began < file.mend_after_ms || !(file.has_strays.exchange(false) || routine))
        return;
    bool done = false;
    Finally rest([&] {
        if (!done)
            file.has_strays = true;
        file.last_mend_ms = now_ms();
        file.mend_after_ms = file.last_mend_ms + REST_PER_MEND * (file.last_mend_ms - began);
    });
    done = mend(session, listed);
}

/* The work stays due. Locks and DDL come and go, and any other cause is logged once. */
template <typename Work> void attempt(const Listed &listed, Work work)
{
    try {
        work();
    } catch (const Failure &failure) {
        std::string cause =
            failure.message.empty() ? "error " + std::to_string(failure.error) : failure.message;
        if (failure.error != TABLE_IS_BUSY && failure.error != HA_ERR_ABORTED_BY_USER &&
            failure.error != HA_ERR_NO_SUCH_TABLE && listed.home.is_intact() &&
            std::exchange(listed.file->last_failure, cause) != cause)
            sql_print_warning("hopvec: no upkeep of %sQ.%sQ: %s", listed.home.db.c_str(),
                              listed.home.table.c_str(), cause.c_str());
    }
}

/* Returns true if there is more to do at once. */
bool tend(const Session &session, const Listed &listed)
{
    File &file = *listed.file;
    if (is_encrypted(listed.home.encryption)) {
        drop(file);
        return false;
    }
    if (listed.claimed)
        Held keep_open(file);
    if (listed.home.table.empty())
        return false;
    attempt(listed, [&] { mend_if_due(session, listed); });
    if (!file.needs_upkeep.exchange(false))
        return false;
    Left left = Left::FOR_LATER;
    attempt(listed, [&] { left = do_upkeep(session, listed); });
    if (left != Left::NOTHING)
        file.needs_upkeep = true;
    return left == Left::BACKLOG;
}

bool tend_all()
{
    THD_count delay_shutdown;
    std::vector<Listed> files = list_files();
    if (abort_loop || files.empty())
        return false;
    Session session;
    read_encryption_defaults(session.thd);
    bool more = false;
    for (const Listed &each : files)
        more = (!abort_loop && tend(session, each)) || more;
    sweep(session);
    return more;
}

void keep()
{
    my_thread_init();
    my_thread_set_name("hopvec_keeper");
    bool more = false, began = false;
    std::unique_lock<std::mutex> lock(wake_mutex);
    while (!wake.wait_for(lock, more ? SHORT_REST : REST, [] { return stopping; })) {
        if (!mysqld_server_started)
            continue;
        lock.unlock();
        try {
            if (!began)
                find_old_files();
            began = true;
            more = tend_all();
        } catch (const std::exception &error) {
            sql_print_warning("hopvec: upkeep failed: %s", error.what());
            more = false;
        }
        lock.lock();
    }
    my_thread_end();
}

} // namespace

void start_keeper()
{
    keeper = std::thread(keep);
}

void stop_keeper()
{
    {
        std::lock_guard<std::mutex> lock(wake_mutex);
        stopping = true;
    }
    wake.notify_one();
    if (keeper.joinable())
        keeper.join();
}

} // namespace hopvec_server
