/* hopvec's files, and which table each belongs to.
 *
 * A table's state names its file, so a rename needs no hook. The way back is known only here, in
 * memory: a file's *home* is the table that last claimed it. */
#ifndef HOPVEC_SERVER_FILES_H
#define HOPVEC_SERVER_FILES_H

#include "bindings/mariadb-server/definition.h"

#include <atomic>
#include <memory>
#include <vector>

namespace hopvec_server
{

struct Home {
    static Home of(const TABLE_SHARE *share, Cascades cascades);

    /* Whether the table's definition is still there, untouched. */
    bool is_intact() const;

    std::string db, table;
    std::string frm; /* Empty if the home is unknown. */
    std::string frm_identity;
    Encryption encryption = Encryption::NO;
    bool has_cascades = false;
};

struct File {
    explicit File(uint64_t name) : name(name)
    {
    }

    /* Calls for the keeper. Most find it called already, and then write nothing. */
    static void raise(std::atomic<bool> &flag)
    {
        if (!flag.load(std::memory_order_relaxed))
            flag = true;
    }

    const uint64_t name;
    std::atomic<uint64_t> token{0}; /* Of its latest opening. */
    std::atomic<bool> needs_upkeep{true}, has_strays{false};

    /* The last statement that wrote, until its transaction is known to have ended. Or 0. */
    std::atomic<query_id_t> last_writer{0};

    std::atomic<uint64_t> mends{0}; /* Counted when rows are entered, and strays are about to go. */

    /* The keeper's own. */
    uint64_t last_mend_ms = 0, mend_after_ms = 0;
    unsigned times_homeless = 0;
    std::string last_failure;
};

/* A file as it was when it was listed. */
struct Listed {
    std::shared_ptr<File> file;
    Home home;
    bool claimed; /* Its table is open. */
};

void open_files();
void close_files();

/* Gives nothing if the file is another table's. */
std::shared_ptr<File> claim(uint64_t name, const Home &home);
void unclaim(const File &file);

/* Enters the files of earlier runs, with no home. */
void find_old_files();
std::vector<Listed> list_files();

/* Removes the file's contents from disk and memory. Its next use starts an empty one. */
void drop(const File &file);
void forget_if_unclaimed(const Listed &listed);

/* Holds a file's index open. */
class Held
{
  public:
    Held(File &file, const hopvec_options &shape);
    explicit Held(const File &file); /* Only if it is open already. */
    Held(const Held &) = delete;
    ~Held();

    /* Applies mhnsw_max_cache_size. */
    void resize_cache() const;

    versioned_index *index = nullptr;
};

/* Between 1 and 2^63 - 1. */
uint64_t random_number();

} // namespace hopvec_server

#endif
