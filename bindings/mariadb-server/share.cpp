#include "bindings/mariadb-server/share.h"

#include "bindings/mariadb-server/rows.h"
#include "bindings/mariadb-server/session.h"

namespace hopvec_server
{
namespace
{

/* The state belongs to no user's transaction, which would lock it, or roll it back. */
void with_own_map(TABLE *table, Access access, const std::function<void(Map)> &work)
{
    if (!is_innodb(table))
        return work(Map(table));
    Session session;
    Twin twin(session, table, access);
    work(Map(twin.table));
    twin.commit();
}

/* For a table that has no state yet. CREATE draws this version, and a rename keeps it. */
uint64_t first_name(const TABLE_SHARE *table)
{
    uint64_t name = 0;
    for (size_t nth = 0; nth < table->tabledef_version.length; nth++)
        name = name * 1099511628211U + table->tabledef_version.str[nth];
    return name;
}

} // namespace

Share &Share::of(TABLE *table)
{
    void *&place = table->s->hlindex->hlindex_data;
    table->s->lock_share();
    if (!place)
        place = new (std::nothrow) Share();
    auto *share = static_cast<Share *>(place);
    table->s->unlock_share();
    if (!share)
        throw Failure{HA_ERR_OUT_OF_MEM, {}};
    if (!share->has_file)
        share->find_file(table);
    if (is_encrypted(share->encryption))
        throw Failure{HA_ERR_GENERIC, std::string("no ") + NOT_WITH_ENCRYPTION +
                                          ". Drop the index, or set ENCRYPTED=NO"};
    return *share;
}

Share &Share::for_writing(TABLE *table)
{
    Share &share = of(table);
    if (!share.has_state)
        share.write_state(table);
    share.file->last_writer = table->in_use->query_id;
    File::raise(share.file->needs_upkeep);
    return share;
}

void Share::find_file(TABLE *table)
{
    std::lock_guard<std::mutex> lock(mutex);
    if (has_file)
        return;
    read_encryption_defaults(table->in_use);
    encryption = encryption_of(table->s);
    shape = shape_of(table);
    cascades = cascades_of(table);
    rows_move = cascades.move_rows || !is_innodb(table);

    std::optional<Entry> state;
    with_own_map(table, Access::SNAPSHOT, [&](Map map) { state = map.find(STATE); });
    Home home = Home::of(table->s, cascades);
    for (uint64_t name = state ? state->fact : first_name(table->s); !(file = claim(name, home));)
        name = random_number();
    if (!state)
        drop(*file); /* It dates from before a TRUNCATE. */
    has_state = state.has_value();
    has_file = true;
}

/* Any index may issue the stamp of an empty map. */
void Share::write_state(TABLE *table)
{
    std::lock_guard<std::mutex> lock(mutex);
    if (has_state)
        return;
    uint64_t stamp = 0;
    try {
        stamp = versioned_new_stamp(Held(*file, shape).index);
    } catch (const Failure &) { /* The write warns of it. */
    }
    with_own_map(table, Access::WRITE, [&](Map map) {
        if (!map.find(STATE))
            map.insert({STATE, {}, NO_ID, file->name, map.is_empty() ? stamp : 0});
    });
    has_state = true;
}

void Share::forget_contents(TABLE *table)
{
    auto *share = static_cast<Share *>(table->s->hlindex->hlindex_data);
    if (share && share->file) {
        drop(*share->file);
        share->has_state = false;
    }
}

/* Aria and MyISAM truncate by making new files, and call no hook: a visit must find that out. */
void Share::free(TABLE_SHARE *table)
{
    std::unique_ptr<Share> share(static_cast<Share *>(table->hlindex->hlindex_data));
    table->hlindex->hlindex_data = nullptr;
    if (!share || !share->file)
        return;
    if (current_thd && current_thd->lex->sql_command == SQLCOM_TRUNCATE)
        share->file->needs_upkeep = true;
    unclaim(*share->file);
}

} // namespace hopvec_server
