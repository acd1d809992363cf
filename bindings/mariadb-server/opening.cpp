/* Opening a table's hidden table, which may be MariaDB's own, or may not have been closed. */
#include "bindings/mariadb-server/hooks.h"
#include "bindings/mariadb-server/rows.h"
#include "bindings/mariadb-server/session.h"

#include <mutex>

using namespace hopvec_server;

namespace
{

enum class Opened {
    YES,
    FAILED, /* The error is raised. */
    CRASHED,
    FOREIGN
};

/* Aria and MyISAM notice a crash only at the first opening, so others must wait for the recovery.
 */
std::mutex recovery_mutex;

/* Holds back the engines' ways of saying that a table is damaged, or not as its definition has it.
 */
class Damage : public Internal_error_handler
{
  public:
    bool handle_condition(THD *, uint error, const char *, Sql_condition::enum_warning_level *,
                          const char *, Sql_condition **) override
    {
        bool damage = error == ER_CRASHED_ON_USAGE || error == ER_NOT_KEYFILE ||
                      error == ER_CRASHED_ON_REPAIR || error == ER_TABLE_CORRUPT ||
                      error == HA_ERR_CRASHED_ON_USAGE || error == HA_ERR_CRASHED_ON_REPAIR ||
                      error == HA_ERR_OLD_FILE || error == ER_OLD_KEYFILE;
        seen = seen || damage;
        return damage;
    }

    bool seen = false;
};

/* InnoDB counts the columns. The others compare nothing, but only our files have checksums. */
Opened open_hidden(THD *thd, const TABLE *table, TABLE *hidden, uint options)
{
    Damage damage;
    thd->push_internal_handler(&damage);
    bool failed = open_table_from_share(thd, table->s->hlindex, &empty_clex_str, table->db_stat,
                                        EXTRA_RECORD, thd->open_options | options, hidden, false);
    thd->pop_internal_handler();
    if (failed && !damage.seen)
        return Opened::FAILED;
    if (failed)
        return is_innodb(table) ? Opened::FOREIGN : Opened::CRASHED;
    if (is_innodb(table) || (hidden->file->ha_table_flags() & HA_HAS_NEW_CHECKSUM))
        return Opened::YES;
    closefrm(hidden);
    return Opened::FOREIGN;
}

/* As the server does for a user's table. The two may each have lost other writes. */
bool recover(const TABLE *table)
{
    Session session;
    TABLE hidden, owner;
    if (open_hidden(session.thd, table, &hidden, HA_OPEN_FOR_REPAIR) != Opened::YES)
        return false;
    Finally close([&] { closefrm(&hidden); });
    if (hidden.file->ha_check_and_repair(session.thd))
        return false;

    owner.s = table->s;
    owner.in_use = session.thd;
    owner.reginfo.lock_type = TL_WRITE;
    owner.hlindex = &hidden;
    hidden.in_use = nullptr;
    try {
        check(owner.hlindex_lock(owner.s->keys));
        Finally unlock([&] { owner.unlock_hlindexes(); });
        Map(&owner).cast_doubt();
    } catch (const Failure &) {
        return false;
    }
    return true;
}

} // namespace

bool hopvec_cannot_open(TABLE *table, TABLE *hidden)
{
    std::unique_lock<std::mutex> lock(recovery_mutex, std::defer_lock);
    if (!is_innodb(table))
        lock.lock();
    Opened opened = open_hidden(table->in_use, table, hidden, 0);
    if (opened == Opened::CRASHED && recover(table))
        opened = open_hidden(table->in_use, table, hidden, 0);
    if (opened == Opened::CRASHED || opened == Opened::FOREIGN)
        my_printf_error(ER_TABLE_NEEDS_REBUILD,
                        "This vector index is MariaDB's own, or is damaged. Rebuild it with: "
                        "ALTER TABLE %sQ.%sQ FORCE, ALGORITHM=COPY",
                        MYF(0), table->s->db.str, table->s->table_name.str);
    return opened != Opened::YES;
}
