#include "bindings/mariadb-server/write.h"

#include "bindings/mariadb-server/rows.h"
#include "bindings/mariadb-server/settings.h"
#include "bindings/mariadb-server/share.h"

namespace hopvec_server
{
namespace
{

/* A statement that gets this far is taken for a load. */
constexpr unsigned ROWS_ADDED_SINGLY = 8;

bool is_loading(const THD *thd)
{
    thread_local query_id_t statement;
    thread_local unsigned rows;
    rows = statement == thd->query_id ? std::min(rows, ROWS_ADDED_SINGLY) + 1 : 1;
    statement = thd->query_id;
    return rows > ROWS_ADDED_SINGLY;
}

/* The file is only a cache, so its failure fails no write. Any new id leaves the row to a repair.
 */
uint64_t add_vector(Share &share, THD *thd, const std::vector<float> &vector)
{
    try {
        Held held(*share.file, share.shape);
        uint64_t id = 0;
        check_layer(is_loading(thd) ? versioned_add_soon(held.index, vector.data(), vector.size(),
                                                         settings.threads, &id)
                                    : versioned_add(held.index, vector.data(), vector.size(), &id));
        return id;
    } catch (const Failure &failure) {
        push_warning_printf(thd, Sql_condition::WARN_LEVEL_NOTE, ER_GET_ERRMSG,
                            "hopvec will index this row later: %s", failure.message.c_str());
        return random_number();
    }
}

/* A transaction sees the row that it has written, even if its snapshot is older than the row. So it
 * must write the entry too. */
void touch(TABLE *table, const std::string &key)
{
    THD *thd = table->in_use;
    if (!is_innodb(table) || thd->tx_isolation != ISO_REPEATABLE_READ ||
        !(thd->in_multi_stmt_transaction_mode() || thd->in_sub_stmt))
        return;
    Map map(table);
    if (std::optional<Entry> entry = map.find(ROW, key)) {
        entry->serial++;
        map.replace(*entry);
    }
}

} // namespace

void note_insert(TABLE *table)
{
    Share &share = Share::for_writing(table);
    Rows rows(table);
    const uchar *record = table->record[0];
    std::vector<float> vector = decode(rows.value(record), share.shape);
    uint64_t id = fits(vector, share.shape) ? add_vector(share, table->in_use, vector) : ODD;
    if (Map(table).enter(rows.key(record), id, rows.checksum(record)))
        File::raise(share.file->has_strays);
}

void note_update(TABLE *table)
{
    Rows rows(table);
    const uchar *before = table->record[1], *after = table->record[0];
    String old_value = rows.value(before), new_value = rows.value(after);
    std::string key = rows.key(before);
    if (old_value.bin_eq(&new_value) && key == rows.key(after))
        return touch(table, key);
    note_delete(table, before);
    note_insert(table);
}

void note_delete(TABLE *table, const uchar *record)
{
    File &file = *Share::for_writing(table).file;
    Rows rows(table);
    Map map(table);
    std::optional<Entry> entry = map.find(ROW, rows.key(record));
    if (entry && entry->fact == rows.checksum(record))
        map.remove();
    else
        File::raise(file.has_strays);
}

void note_delete_all(TABLE *table, bool truncate)
{
    handler *map = table->hlindex->file;
    check(truncate ? map->truncate() : map->delete_all_rows());
    Share::forget_contents(table);
}

} // namespace hopvec_server
