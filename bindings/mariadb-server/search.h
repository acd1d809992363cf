/* One ORDER BY VEC_DISTANCE(...) LIMIT: the table's rows, nearest first, for as long as the server
 * asks.
 *
 * A walk finds some near rows late. So rows are gathered in rounds, and each round is sorted. The
 * first has as many as the limit, and where it can it tests the WHERE itself, so it is mostly the
 * only one. A later round's row that would break the order is held back: it comes at the very end,
 * if the limit cannot be filled without it. */
#ifndef HOPVEC_SERVER_SEARCH_H
#define HOPVEC_SERVER_SEARCH_H

#include "bindings/mariadb-server/hits.h"
#include "bindings/mariadb-server/rows.h"

#include <cmath>
#include <unordered_set>

namespace hopvec_server
{

class Search
{
  public:
    Search(TABLE *table, Item_func_vec_distance *function, uint64_t limit, uint32_t ef);

    /* Reads the next row into record[0]. Returns false at the end. */
    bool next();

  private:
    void start_walk();
    void switch_to_scan();
    void gather();
    void gather_by_walk();
    void gather_by_scan();
    void merge_aside();
    void sort_round();
    bool read(Hit &hit);
    bool passes();
    bool read_and_test(Hit &hit);
    double measure();
    void stop_if_killed();

    TABLE *table;
    Item_func_vec_distance *function;
    Share &share;
    Rows rows;
    Hits hits;
    std::vector<float> query;
    uint32_t ef;
    JOIN *join = nullptr;
    Item *condition = nullptr; /* Only if testing it twice does no harm. */
    bool keys_suffice = false; /* The rows need not be read, as with a covering index. */

    uint64_t wanted; /* In the next round. */
    bool scanning = false, must_scan = false, exhausted = false, has_odd = false;
    unsigned restarts = 0;

    /* Each has its nearest last. Odd vectors wait aside for the round that reaches them, and so do
     * those that were replaced under the walk. */
    std::vector<Hit> untested, aside, round, held_back;
    std::unordered_set<std::string> taken; /* Keys that are returned or held back. */

    double last_distance = -HUGE_VAL;
    double accepted_distance = -HUGE_VAL; /* Of the last row that got into the result. */
    ha_rows accepted_rows = 0;
};

} // namespace hopvec_server

#endif
