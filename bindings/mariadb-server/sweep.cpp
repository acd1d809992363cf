/* A file whose home has changed may belong to a dropped table, or to a renamed one. A census tells:
 * it visits each table that could have the file, and the visit makes the claim. */
#include "bindings/mariadb-server/upkeep.h"

#include <sql_table.h>

#include <filesystem>
#include <set>

namespace hopvec_server
{
namespace
{

namespace fs = std::filesystem;

constexpr unsigned CENSUSES_BEFORE_REMOVAL = 2; /* One can miss a table that is being renamed. */
constexpr uint64_t REST_PER_CENSUS = 10;

uint64_t rest_until_ms;

/* Returns false if the table could not be asked just now. */
bool ask(const Session &session, const std::string &db, const std::string &table)
{
    try {
        Share::of(Visit(session, db, table, Access::SNAPSHOT).table);
    } catch (const Failure &failure) {
        return failure.error != TABLE_IS_BUSY;
    }
    return true;
}

std::string name_in_sql(const fs::path &file_name)
{
    char name[FN_REFLEN];
    return {name, filename_to_tablename(file_name.c_str(), name, sizeof name, true)};
}

/* It reads only the definition, which stays out of the server's caches. */
bool ask_if_indexed(const Session &session, const fs::path &frm)
{
    std::string db = name_in_sql(frm.parent_path().filename()), table = name_in_sql(frm.stem());
    LEX_CSTRING db_name = {db.c_str(), db.size()}, table_name = {table.c_str(), table.size()};
    uint keys = 0, all_keys = 0;
    get_hlindex_keys_by_open(session.thd, &db_name, &table_name,
                             fs::path(frm).replace_extension().c_str(), &keys, &all_keys);
    session.thd->clear_error(true);
    return all_keys == keys || ask(session, db, table);
}

bool take_census(const Session &session, const std::set<std::string> &settled)
{
    bool complete = true;
    std::error_code unreadable; /* The server could open no table there either. */
    for (const fs::path &db : fs::directory_iterator(mysql_data_home))
        for (const fs::path &file : fs::directory_iterator(db, unreadable)) {
            if (abort_loop)
                return false;
            if (file.extension() == reg_ext && file.filename().c_str()[0] != '#' &&
                !settled.count(file.lexically_normal()))
                complete = ask_if_indexed(session, file) && complete;
        }
    return complete;
}

std::vector<Listed> find_homeless(std::set<std::string> &settled)
{
    std::vector<Listed> homeless;
    for (Listed &each : list_files()) {
        if (each.claimed || each.home.is_intact()) {
            each.file->times_homeless = 0;
            settled.insert(fs::path(each.home.frm).lexically_normal());
        } else {
            homeless.push_back(std::move(each));
        }
    }
    return homeless;
}

} // namespace

void sweep(const Session &session)
{
    uint64_t began = now_ms();
    std::set<std::string> settled;
    std::vector<Listed> homeless = find_homeless(settled);
    if (homeless.empty() || began < rest_until_ms)
        return;
    for (const Listed &each : homeless) /* After an ALTER it is found here. */
        if (!each.home.table.empty())
            ask(session, each.home.db, each.home.table);
    if (find_homeless(settled).empty())
        return;
    bool complete = take_census(session, settled);
    rest_until_ms = now_ms() + REST_PER_CENSUS * (now_ms() - began);
    for (const Listed &each : find_homeless(settled))
        if (complete && ++each.file->times_homeless >= CENSUSES_BEFORE_REMOVAL)
            forget_if_unclaimed(each);
}

} // namespace hopvec_server
