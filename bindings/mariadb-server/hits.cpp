#include "bindings/mariadb-server/hits.h"

#include "bindings/mariadb-server/hooks.h"
#include "bindings/mariadb-server/repair.h"
#include "bindings/mariadb-server/rows.h"
#include "bindings/mariadb-server/session.h"

namespace hopvec_server
{
namespace
{

bool locks_rows(TABLE *table)
{
    return is_innodb(table) && !table->file->extra(HOPVEC_EXTRA_READS_SNAPSHOT);
}

/* Under LOCK TABLES or in a stored function, the server gives the map a stronger lock than the
 * table's. Ask again, as a plain SELECT would. */
void read_map_as_snapshot(TABLE *table)
{
    THD *thd = table->in_use;
    enum_sql_command command = thd->lex->sql_command;
    THR_LOCK_DATA *unused;
    thd->lex->sql_command = SQLCOM_SELECT;
    table->hlindex->file->store_lock(thd, &unused, TL_READ);
    thd->lex->sql_command = command;
}

/* With snapshot isolation, such a cascade fails. */
bool may_see_newer_rows(THD *thd, const Share &share)
{
    return share.cascades.update_rows && thd->tx_isolation == ISO_REPEATABLE_READ &&
           (thd->in_active_multi_stmt_transaction() || thd->in_sub_stmt) &&
           !is_on(thd, "innodb_snapshot_isolation", OPT_SESSION);
}

} // namespace

Hits::Hits(TABLE *table, Share &share)
    : locking(locks_rows(table)),
      reads_committed_too(locking || may_see_newer_rows(table->in_use, share)),
      in_flux(reads_committed_too || table->in_use->tx_isolation == ISO_READ_UNCOMMITTED),
      table(table), share(share)
{
    if (!locking && locks_rows(table->hlindex))
        read_map_as_snapshot(table);
}

Hits::~Hits()
{
    hopvec_cursor_close(cursor);
}

/* What is committed comes second. An entry that is replaced and restored meanwhile is in one. */
void Hits::in_each_view(const std::function<void(TABLE *)> &work)
{
    if (!locking)
        work(table);
    if (!reads_committed_too)
        return;
    Session session;
    if (locking)
        work(Twin(session, table, Access::UNCOMMITTED).table);
    work(Twin(session, table, Access::SNAPSHOT).table);
}

bool Hits::start(const std::vector<float> &query, uint32_t ef)
{
    hopvec_cursor_close(cursor);
    cursor = nullptr;
    held.emplace(*share.file, share.shape);
    mends_at_start = share.file->mends;

    THD *thd = table->in_use;
    const char *stage = thd->proc_info;
    Finally restore([&] { thd->proc_info = stage; });
    bool whole = true;
    in_each_view([&](TABLE *view) {
        Repaired done = repair(view, share, *held, [thd](uint64_t) {
            thd->proc_info = "Repairing vector index";
            return !thd->check_killed(true);
        });
        whole = whole && done.whole;
        if (!done.covered || done.name != share.file->name)
            File::raise(share.file->needs_upkeep);
    });

    this->query = &query;
    options.ef = ef;
    first_ids.clear();
    ended = false;
    return whole;
}

/* A search for so many is faster than a cursor, and mostly enough. Returns the count of new ids. */
size_t Hits::walk(std::vector<uint64_t> &ids, std::vector<float> &distances)
{
    hopvec_index *graph = versioned_hopvec(held->index);
    auto check = [this](hopvec_status status) {
        check_layer(versioned_check(held->index, status));
    };
    size_t found = 0, kept = 0;
    if (first_ids.empty()) {
        options.ef = std::max(options.ef, static_cast<uint32_t>(ids.size())); /* As in MariaDB. */
        check(hopvec_search(graph, query->data(), query->size(), ids.size(), &options, ids.data(),
                            distances.data(), &found));
        ended = found < ids.size();
        first_ids.assign(ids.data(), ids.data() + found);
        std::sort(first_ids.begin(), first_ids.end());
        return found;
    }
    if (!cursor) {
        hopvec_search_options every_id = options;
        every_id.complete = true;
        check(hopvec_cursor_open(graph, query->data(), query->size(), &every_id, &cursor));
        ids.resize(ids.size() + first_ids.size());
        distances.resize(ids.size());
    }
    check(hopvec_cursor_next(cursor, ids.size(), ids.data(), distances.data(), &found));
    ended = found < ids.size();
    for (size_t nth = 0; nth < found; nth++)
        if (!std::binary_search(first_ids.begin(), first_ids.end(), ids[nth])) {
            ids[kept] = ids[nth];
            distances[kept++] = distances[nth];
        }
    return kept;
}

std::vector<Hit> Hits::next(size_t count)
{
    std::vector<uint64_t> ids(count);
    std::vector<float> distances(count);
    size_t taken = walk(ids, distances);
    ids.resize(taken);
    ids_taken += taken;

    std::vector<Hit> hits(taken, {{STATE, {}, NO_ID, 0, 0}, 0, false});
    in_each_view([&](TABLE *view) {
        Map(view).find_ids(ids, [&](size_t nth, Entry entry) {
            if (hits[nth].entry.id == NO_ID)
                hits[nth] = {std::move(entry), distances[nth], false};
        });
    });
    auto is_hidden = [](const Hit &hit) { return hit.entry.id == NO_ID; };
    hits.erase(std::remove_if(hits.begin(), hits.end(), is_hidden), hits.end());
    if (hits.size() < taken) {
        versioned_note_skip(held->index);
        File::raise(share.file->needs_upkeep);
        overtaken = in_flux && share.rows_move && share.file->mends != mends_at_start;
    }
    return hits;
}

std::vector<Entry> Hits::odd()
{
    std::vector<Entry> entries;
    in_each_view([&](TABLE *view) {
        std::vector<Entry> more = Map(view).find_odd();
        entries.insert(entries.end(), more.begin(), more.end());
    });
    return entries;
}

uint64_t Hits::ids_in_index() const
{
    return hopvec_count(versioned_hopvec(held->index));
}

} // namespace hopvec_server
