/* The index's hidden table: the map, the queue and the stamp of versioned.h, in the user's
 * transactions. The server keeps it out of the binary log and out of dumps.
 *
 *   kind    row_key           id               fact                    serial
 *   LOST    random            as in ROW        as in ROW
 *   ROW     the row's key     its id, or ODD   the vector's checksum   counts touches
 *   STATE   empty             NO_ID            the file's name         the stamp
 *   STATE   "doubt"           NO_ID
 *   QUEUED  an id, big-endian NO_ID
 *
 * Its primary key is the row's, so writers of different rows never lock each other's gaps. The
 * state lies just before the queue, so that a look at the queue ends there and passes over no
 * invisible entries.
 *
 * A cascade changes rows behind our back. An entry whose row is missing, or has another vector, is
 * a *stray*. It may stand for a row that has moved, so only mend.cpp removes it. If a new row takes
 * its key, it becomes LOST.
 *
 * The *doubt* is there after Aria or MyISAM has crashed, when any row may lack its entry. */
#ifndef HOPVEC_SERVER_MAP_H
#define HOPVEC_SERVER_MAP_H

#include "bindings/mariadb-server/server.h"

#include <functional>
#include <optional>
#include <vector>

namespace hopvec_server
{

enum Kind : uint8_t {
    LOST,
    ROW,
    STATE,
    QUEUED
};

constexpr uint64_t ODD = 0; /* A vector that hopvec refuses. */
constexpr uint64_t NO_ID = UINT64_MAX;

struct Entry {
    Kind kind;
    std::string key;
    uint64_t id;
    uint64_t fact;
    uint64_t serial;
};

LEX_CSTRING map_definition(THD *thd, uint key_bytes);

/* No call leaves a scan open. Under a write lock, its reads lock what they find. */
class Map
{
  public:
    /* The hidden table of `table` must be open and locked. */
    explicit Map(TABLE *table) : hidden(table->hlindex)
    {
    }

    bool is_empty();
    std::optional<Entry> find(Kind kind, const std::string &key = {});
    std::vector<Entry> find_odd();
    std::optional<Entry> find_doubt();

    /* Calls `take` with the place in `ids` of each one that has an entry. It may lack its serial.
     */
    void find_ids(const std::vector<uint64_t> &ids, const std::function<void(size_t, Entry)> &take);
    std::vector<Entry> find_ids(const std::vector<uint64_t> &ids);

    /* Calls `take` with every LOST and ROW entry, a page at a time. */
    void scan(const std::function<void(const std::vector<Entry> &)> &take);

    /* Up to `most` queued ids beyond `id`, moving away from it. */
    std::vector<uint64_t> queued_above(uint64_t id, size_t most);
    std::vector<uint64_t> queued_below(uint64_t id, size_t most);

    /* Enters and queues a row. Returns true if that made a stray LOST. */
    bool enter(const std::string &key, uint64_t id, uint32_t checksum);
    void unqueue(uint64_t id);
    void cast_doubt();
    void insert(const Entry &entry);

    /* These act on the entry that find() has just returned. */
    void replace(const Entry &entry);
    void remove();

  private:
    void store(const Entry &entry);
    Entry load() const;
    int seek(const Entry &from, ha_rkey_function how);
    std::vector<uint64_t> queued(uint64_t id, size_t most, bool above);

    TABLE *hidden;
};

} // namespace hopvec_server

#endif
