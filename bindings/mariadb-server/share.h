/* What the connections know of one open table's index. */
#ifndef HOPVEC_SERVER_SHARE_H
#define HOPVEC_SERVER_SHARE_H

#include "bindings/mariadb-server/files.h"

#include <mutex>

namespace hopvec_server
{

class Share
{
  public:
    /* The table's map must be open and locked. Fails if the table is encrypted. */
    static Share &of(TABLE *table);

    /* The same, after making sure that the map has a state. It needs a write lock. */
    static Share &for_writing(TABLE *table);

    /* When the server frees the table's definition. */
    static void free(TABLE_SHARE *table);

    /* After the map has been emptied, under an exclusive lock. */
    static void forget_contents(TABLE *table);

    std::shared_ptr<File> file;
    hopvec_options shape;
    Cascades cascades;

    /* Whether a missing row may be elsewhere. Aria and MyISAM move rows when they repair a table.
     */
    bool rows_move;

  private:
    void find_file(TABLE *table);
    void write_state(TABLE *table);

    std::mutex mutex;
    std::atomic<bool> has_file{false}, has_state{false};
    Encryption encryption;
};

} // namespace hopvec_server

#endif
