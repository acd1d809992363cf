/* The entries that a statement can see, roughly nearest first.
 *
 * A statement that reads a snapshot reads the map in it too. One that locks the latest rows must
 * not lock the map, whose gaps belong to all writers. Other transactions then read it for us: one
 * sees what is committed, and one all else, the statement's own writes among them. Locking the row
 * decides between them.
 *
 * A cascade can show a transaction a row that is newer than its snapshot, but not that row's entry.
 * Where that may have happened, what is committed is read as well. */
#ifndef HOPVEC_SERVER_HITS_H
#define HOPVEC_SERVER_HITS_H

#include "bindings/mariadb-server/map.h"
#include "bindings/mariadb-server/share.h"

namespace hopvec_server
{

struct Hit {
    Entry entry;
    double distance;
    bool measured; /* By the statement's own function, and not by hopvec. */
};

class Hits
{
  public:
    Hits(TABLE *table, Share &share);
    Hits(const Hits &) = delete;
    ~Hits();

    /* Repairs the index, and starts a walk. Returns false if the index cannot be made whole.
     * The query must last. */
    bool start(const std::vector<float> &query, uint32_t ef);

    /* Of the walk's next `count` ids, or fewer. */
    std::vector<Hit> next(size_t count);

    /* The entries that are in no walk. */
    std::vector<Entry> odd();

    uint64_t ids_in_index() const;

    const bool locking;
    const bool reads_committed_too;
    const bool in_flux;     /* An entry and its row may be of different times. */
    bool overtaken = false; /* A mend has given a row a new id, which the walk may have passed. */
    uint64_t ids_taken = 0;
    bool ended = false;

  private:
    void in_each_view(const std::function<void(TABLE *)> &work);
    size_t walk(std::vector<uint64_t> &ids, std::vector<float> &distances);

    TABLE *table;
    Share &share;
    std::optional<Held> held;
    const std::vector<float> *query = nullptr;
    hopvec_search_options options = HOPVEC_SEARCH_OPTIONS_INIT;
    std::vector<uint64_t> first_ids; /* Sorted. */
    hopvec_cursor *cursor = nullptr;
    uint64_t mends_at_start = 0;
};

} // namespace hopvec_server

#endif
