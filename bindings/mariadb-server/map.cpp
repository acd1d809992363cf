#include "bindings/mariadb-server/map.h"

#include <key.h>
#include <myisampack.h>

namespace hopvec_server
{
namespace
{

enum Column {
    KIND,
    ROW_KEY,
    ID,
    FACT,
    SERIAL
};

enum Index {
    BY_KEY,
    BY_ID
};

constexpr uint ID_BYTES = 8;
constexpr size_t PAGE_ENTRIES = 1024;
constexpr const char *DOUBT = "doubt";

Entry queue_entry(uint64_t id)
{
    uchar bytes[ID_BYTES];
    mi_int8store(bytes, id);
    return {QUEUED, std::string(bytes, bytes + ID_BYTES), NO_ID, 0, 0};
}

class Open_index
{
  public:
    Open_index(handler *file, Index index) : file(file)
    {
        check(file->ha_index_init(index, true));
    }
    Open_index(const Open_index &) = delete;
    ~Open_index()
    {
        file->ha_index_end();
    }

  private:
    handler *file;
};

int seek_id(TABLE *hidden, uint64_t id)
{
    uchar key[ID_BYTES];
    int8store(key, id);
    return hidden->file->ha_index_read_map(hidden->record[0], key, 1, HA_READ_KEY_EXACT);
}

} // namespace

/* MariaDB's own has four columns and no checksums, and opening.cpp tells them apart by that. The
 * second key holds all that a search needs. */
LEX_CSTRING map_definition(THD *thd, uint key_bytes)
{
    constexpr size_t room = 256;
    char *text = thd->alloc(room);
    if (!text)
        return null_clex_str;
    return {text, my_snprintf(text, room,
                              "CREATE TABLE map (kind TINYINT, row_key VARBINARY(%u), "
                              "id BIGINT NOT NULL, fact BIGINT NOT NULL, serial BIGINT NOT NULL, "
                              "PRIMARY KEY (kind, row_key), KEY (id, fact)) CHECKSUM=1",
                              std::max(key_bytes, ID_BYTES))};
}

void Map::store(const Entry &entry)
{
    Field **field = hidden->field;
    restore_record(hidden, s->default_values);
    field[KIND]->store(entry.kind, false);
    field[ROW_KEY]->store_binary(entry.key.data(), entry.key.size());
    field[ID]->store(static_cast<longlong>(entry.id), false);
    field[FACT]->store(static_cast<longlong>(entry.fact), false);
    field[SERIAL]->store(static_cast<longlong>(entry.serial), false);
}

Entry Map::load() const
{
    Field **field = hidden->field;
    auto number = [field](Column column) {
        return static_cast<uint64_t>(field[column]->val_int());
    };
    String key;
    field[ROW_KEY]->val_str(&key);
    return {static_cast<Kind>(number(KIND)), std::string(key.ptr(), key.length()), number(ID),
            number(FACT), number(SERIAL)};
}

/* ---- Reading --------------------------------------------------------------------------------- */

int Map::seek(const Entry &from, ha_rkey_function how)
{
    uchar key[MAX_KEY_LENGTH];
    store(from);
    key_copy(key, hidden->record[0], &hidden->key_info[BY_KEY], 0);
    return hidden->file->ha_index_read_map(hidden->record[0], key, make_prev_keypart_map(2), how);
}

std::optional<Entry> Map::find(Kind kind, const std::string &key)
{
    Open_index index(hidden->file, BY_KEY);
    if (!found(seek({kind, key, 0, 0, 0}, HA_READ_KEY_EXACT)))
        return std::nullopt;
    return load();
}

std::optional<Entry> Map::find_doubt()
{
    return find(STATE, DOUBT);
}

bool Map::is_empty()
{
    Open_index index(hidden->file, BY_KEY);
    return !found(hidden->file->ha_index_first(hidden->record[0]));
}

std::vector<Entry> Map::find_odd()
{
    const uchar key[ID_BYTES] = {};
    std::vector<Entry> entries;
    Open_index index(hidden->file, BY_ID);
    for (int error = seek_id(hidden, ODD); found(error);
         error = hidden->file->ha_index_next_same(hidden->record[0], key, ID_BYTES))
        entries.push_back(load());
    return entries;
}

void Map::find_ids(const std::vector<uint64_t> &ids, const std::function<void(size_t, Entry)> &take)
{
    if (hidden->file->pk_is_clustering_key(BY_KEY)) /* Then the index has the primary key too. */
        hidden->file->ha_start_keyread(BY_ID);
    Finally read_rows_again([this] { hidden->file->ha_end_keyread(); });
    Open_index index(hidden->file, BY_ID);
    for (size_t nth = 0; nth < ids.size(); nth++)
        if (found(seek_id(hidden, ids[nth])))
            take(nth, load());
}

std::vector<Entry> Map::find_ids(const std::vector<uint64_t> &ids)
{
    std::vector<Entry> entries;
    entries.reserve(ids.size());
    find_ids(ids, [&](size_t, Entry entry) { entries.push_back(std::move(entry)); });
    return entries;
}

void Map::scan(const std::function<void(const std::vector<Entry> &)> &take)
{
    Entry last = {LOST, {}, 0, 0, 0};
    for (;;) {
        std::vector<Entry> page;
        {
            Open_index index(hidden->file, BY_KEY);
            for (int error = seek(last, HA_READ_AFTER_KEY);
                 found(error) && page.size() < PAGE_ENTRIES &&
                 hidden->field[KIND]->val_int() <= ROW;
                 error = hidden->file->ha_index_next(hidden->record[0]))
                page.push_back(load());
        }
        take(page);
        if (page.size() < PAGE_ENTRIES)
            return;
        last = page.back();
    }
}

std::vector<uint64_t> Map::queued(uint64_t id, size_t most, bool above)
{
    std::vector<uint64_t> ids;
    handler *file = hidden->file;
    Open_index index(file, BY_KEY);
    int error = seek(queue_entry(id), above ? HA_READ_AFTER_KEY : HA_READ_BEFORE_KEY);
    while (found(error) && ids.size() < most && hidden->field[KIND]->val_int() == QUEUED) {
        Entry entry = load();
        ids.push_back(mi_uint8korr(entry.key.data()));
        error =
            above ? file->ha_index_next(hidden->record[0]) : file->ha_index_prev(hidden->record[0]);
    }
    return ids;
}

std::vector<uint64_t> Map::queued_above(uint64_t id, size_t most)
{
    return queued(id, most, true);
}

std::vector<uint64_t> Map::queued_below(uint64_t id, size_t most)
{
    return queued(id, most, false);
}

/* ---- Writing --------------------------------------------------------------------------------- */

void Map::insert(const Entry &entry)
{
    store(entry);
    int error = hidden->file->ha_write_row(hidden->record[0]);
    check(error == HA_ERR_FOUND_DUPP_KEY ? HA_ERR_CRASHED : error); /* IGNORE would hide it. */
}

bool Map::enter(const std::string &key, uint64_t id, uint32_t checksum)
{
    Entry entry = {ROW, key, id, checksum, 0};
    if (id != ODD)
        insert(queue_entry(id));
    store(entry);
    int error = hidden->file->ha_write_row(hidden->record[0]);
    if (error != HA_ERR_FOUND_DUPP_KEY) {
        check(error);
        return false;
    }
    std::optional<Entry> stray = find(ROW, key);
    if (!stray)
        throw Failure{HA_ERR_CRASHED, {}};
    replace(entry);
    uchar random[ID_BYTES];
    my_random_bytes(random, ID_BYTES);
    insert({LOST, std::string(random, random + ID_BYTES), stray->id, stray->fact, 0});
    return true;
}

void Map::unqueue(uint64_t id)
{
    if (find(QUEUED, queue_entry(id).key))
        remove();
}

void Map::cast_doubt()
{
    if (!find_doubt())
        insert({STATE, DOUBT, NO_ID, 0, 0});
}

/* Not ha_update_row(): on a table that no statement names, InnoDB would take that for a delete if
 * the handler's last change was one. */
void Map::replace(const Entry &entry)
{
    remove();
    insert(entry);
}

void Map::remove()
{
    check(hidden->file->ha_delete_row(hidden->record[0]));
}

} // namespace hopvec_server
