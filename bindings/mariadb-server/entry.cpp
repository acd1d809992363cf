/* The functions that the server calls on a table's vector index. */
#include "bindings/mariadb-server/hooks.h"
#include "bindings/mariadb-server/plugin.h"
#include "bindings/mariadb-server/search.h"
#include "bindings/mariadb-server/settings.h"
#include "bindings/mariadb-server/write.h"

using namespace hopvec_server;

namespace
{

/* Raises the error, if it has a message of ours, and returns its number. */
template <typename Work> int guarded(Work work)
{
    try {
        work();
        return 0;
    } catch (const Failure &failure) {
        if (!failure.message.empty())
            my_printf_error(ER_GET_ERRMSG, "hopvec: %s", MYF(ME_FATAL), failure.message.c_str());
        return failure.error;
    } catch (const std::bad_alloc &) {
        return HA_ERR_OUT_OF_MEM;
    }
}

Search *search_of(const TABLE *table)
{
    return static_cast<Search *>(table->hlindex->context);
}

/* Once an error is raised, the server would only add a vaguer one, and log it. */
template <typename Work> int guarded_read(TABLE *table, Work work)
{
    bool found = false;
    int error = guarded([&] { found = work(); });
    if (error && !table->in_use->is_error())
        return error;
    return found ? 0 : HA_ERR_END_OF_FILE;
}

} // namespace

const LEX_CSTRING mhnsw_hlindex_table_def(THD *thd, uint ref_length)
{
    return map_definition(thd, ref_length);
}

void mhnsw_free(TABLE_SHARE *share)
{
    Share::free(share);
}

Item_func_vec_distance::distance_kind mhnsw_uses_distance(const TABLE *, KEY *keyinfo)
{
    return keyinfo->option_struct->is_cosine ? Item_func_vec_distance::COSINE
                                             : Item_func_vec_distance::EUCLIDEAN;
}

int mhnsw_insert(TABLE *table, KEY *)
{
    return guarded([&] { note_insert(table); });
}

int hopvec_update(TABLE *table)
{
    return guarded([&] { note_update(table); });
}

int mhnsw_invalidate(TABLE *table, const uchar *rec, KEY *)
{
    return guarded([&] { note_delete(table, rec); });
}

int mhnsw_delete_all(TABLE *table, KEY *, bool truncate)
{
    return guarded([&] { note_delete_all(table, truncate); });
}

/* A subquery starts again without ending. */
int mhnsw_read_first(TABLE *table, KEY *, Item *dist, ulonglong limit)
{
    mhnsw_read_end(table);
    return guarded_read(table, [&] {
        auto *function = static_cast<Item_func_vec_distance *>(dist->real_item());
        table->hlindex->context = new Search(table, function, limit, ef_search(table->in_use));
        return search_of(table)->next();
    });
}

int mhnsw_read_next(TABLE *table)
{
    return guarded_read(table, [&] { return search_of(table)->next(); });
}

int mhnsw_read_end(TABLE *table)
{
    delete search_of(table);
    table->hlindex->context = nullptr;
    return table->file->ha_index_or_rnd_end();
}
