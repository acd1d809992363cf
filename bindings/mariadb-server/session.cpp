#include "bindings/mariadb-server/session.h"

#include <set_var.h>
#include <sql_base.h>
#include <table_cache.h>
#include <transaction.h>

/* The server has no header for these. */
THD *create_background_thd();
void destroy_background_thd(THD *thd);
void *thd_attach_thd(THD *thd);
void thd_detach_thd(void *variables);

namespace hopvec_server
{
namespace
{

constexpr ulong TABLE_LOCK_SECONDS = 1; /* For Aria and MyISAM, which have no other locks. */

void never_wait_for_rows(THD *thd)
{
    sys_var *timeout = find_sys_var(thd, "innodb_lock_wait_timeout", 0, true);
    Item *zero = new (thd->mem_root) Item_int(thd, 0);
    if (!timeout || !zero)
        return;
    set_var change(thd, OPT_SESSION, timeout, &null_clex_str, zero);
    if (change.check(thd) == 0)
        change.update(thd);
}

/* The error that the server has raised in our session. */
Failure failure_in(THD *thd, int otherwise)
{
    if (!thd->is_error())
        return {otherwise, {}};
    uint error = thd->get_stmt_da()->sql_errno();
    if (error == ER_LOCK_WAIT_TIMEOUT || error == ER_LOCK_DEADLOCK ||
        error == ER_WARN_I_S_SKIPPED_TABLE)
        return {TABLE_IS_BUSY, {}};
    return {HA_ERR_GENERIC, thd->get_stmt_da()->message()};
}

} // namespace

Session::Session() : thd(create_background_thd()), outer(current_thd)
{
    set_current_thd(nullptr);
    outer_variables = thd_attach_thd(thd);
    thd->security_ctx->skip_grants();
    thd->variables.option_bits &= ~(OPTION_BIN_LOG | OPTION_NOT_AUTOCOMMIT);
    thd->variables.sql_log_bin = false;
    thd->variables.lock_wait_timeout = TABLE_LOCK_SECONDS;
}

Session::~Session()
{
    thd_detach_thd(outer_variables);
    destroy_background_thd(thd);
    set_current_thd(outer);
}

Transaction::Transaction(const Session &session, Access access)
    : thd(session.thd), lock_type(access == Access::WRITE ? TL_WRITE : TL_READ)
{
    lex_start(thd);
    thd->reset_for_next_command();
    thd->set_query_id(next_query_id());
    thd->lex->sql_command = access == Access::WRITE ? SQLCOM_UPDATE : SQLCOM_SELECT;
    thd->tx_read_only = false;
    thd->tx_isolation = access == Access::SNAPSHOT ? ISO_REPEATABLE_READ
                        : access == Access::WRITE  ? ISO_READ_COMMITTED
                                                   : ISO_READ_UNCOMMITTED;
    if (access == Access::WRITE)
        never_wait_for_rows(thd);
}

void Transaction::open_map()
{
    if (!table->s->hlindexes())
        throw Failure{HA_ERR_NO_SUCH_TABLE, {}};
    if (table->hlindex_open(table->s->keys))
        throw failure_in(thd, HA_ERR_CRASHED);
    check(table->hlindex_lock(table->s->keys));
}

void Transaction::commit()
{
    if (trans_commit_stmt(thd))
        throw failure_in(thd, HA_ERR_GENERIC);
}

void Transaction::end_statement()
{
    thd->clear_error(true);
    thd->get_stmt_da()->clear_warning_info(thd->query_id);
    thd->free_items();
    lex_end(thd->lex);
    free_root(thd->mem_root, MYF(MY_KEEP_PREALLOC));
}

Twin::Twin(const Session &session, const TABLE *original, Access access)
    : Transaction(session, access)
{
    try {
        if (open_table_from_share(thd, original->s, &original->s->table_name, HA_OPEN_KEYFILE,
                                  EXTRA_RECORD, 0, &copy, false))
            throw failure_in(thd, HA_ERR_CRASHED);
        table = &copy;
        copy.reginfo.lock_type = lock_type;
        THR_LOCK_DATA *unused;
        copy.file->store_lock(thd, &unused, lock_type);
        check(copy.file->ha_external_lock(thd, lock_type == TL_WRITE ? F_WRLCK : F_RDLCK));
        locked = true;
        open_map();
    } catch (...) {
        close();
        throw;
    }
}

Twin::~Twin()
{
    close();
}

void Twin::close()
{
    if (table)
        copy.file->ha_index_or_rnd_end();
    trans_rollback_stmt(thd);
    if (locked)
        copy.file->ha_external_unlock(thd);
    if (table)
        closefrm(&copy);
    end_statement();
}

Visit::Visit(const Session &session, const std::string &db, const std::string &name, Access access)
    : Transaction(session, access)
{
    LEX_CSTRING db_name = {db.c_str(), db.size()}, table_name = {name.c_str(), name.size()};
    request.init_one_table(&db_name, &table_name, nullptr, lock_type);
    request.open_type = OT_BASE_ONLY;
    request.required_type = TABLE_TYPE_NORMAL;
    request.i_s_requested_object = OPEN_TABLE_ONLY;
    try {
        table = open_n_lock_single_table(
            thd, &request, lock_type,
            MYSQL_OPEN_FAIL_ON_MDL_CONFLICT | MYSQL_OPEN_IGNORE_REPAIR |
                MYSQL_OPEN_IGNORE_ENGINE_STATS | MYSQL_LOCK_IGNORE_GLOBAL_READ_ONLY);
        if (!table)
            throw failure_in(thd, HA_ERR_NO_SUCH_TABLE);
        open_map();
    } catch (...) {
        close();
        throw;
    }
}

Visit::~Visit()
{
    close();
}

void Visit::close()
{
    if (table)
        table->file->ha_index_or_rnd_end();
    trans_rollback_stmt(thd);
    close_thread_tables(thd);
    thd->release_transactional_locks();
    end_statement();
}

bool Visit::is_in_the_way() const
{
    return abort_loop || table->s->tdc->flushed ||
           table->mdl_ticket->has_pending_conflicting_lock();
}

} // namespace hopvec_server
