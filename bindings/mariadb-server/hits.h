/* The entries that a statement can see, roughly nearest first.
 *
 * A statement that reads a snapshot reads the map in it too. One that locks the latest rows must
 * not lock the map, whose gaps belong to all writers. Other transactions then read it for us: one
 * sees what is committed, and one all else, the statement's own writes among them. Locking the row
 * decides between them. */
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

    /* Repairs the index, and starts a walk. Returns false if the index cannot be made whole. */
    bool start(const std::vector<float> &query, uint32_t ef);

    /* Of the walk's next `count` ids. */
    std::vector<Hit> next(size_t count);

    /* The entries that are in no walk. */
    std::vector<Entry> odd();

    uint64_t ids_in_index() const;

    const bool locking;
    uint64_t ids_taken = 0;
    bool ended = false;

  private:
    void in_each_view(const std::function<void(TABLE *)> &work);

    TABLE *table;
    Share &share;
    std::optional<Held> held;
    hopvec_cursor *cursor = nullptr;
};

} // namespace hopvec_server

#endif
