/* Bringing the map into step with a table that cascades have changed.
 *
 * Each row keeps either an entry of its own or a stray with its vector. So strays go last, and only
 * those of a snapshot whose rows have all been entered. A row that changes meanwhile can only make
 * its new entry one more stray. */
#include "bindings/mariadb-server/rows.h"
#include "bindings/mariadb-server/settings.h"
#include "bindings/mariadb-server/upkeep.h"

namespace hopvec_server
{
namespace
{

constexpr size_t MOST_AT_ONCE = 65536;
constexpr size_t WRITES_PER_TRANSACTION = 256;

struct Unmapped {
    Entry wanted;
    uint64_t old_id; /* Of the stray that has its key, or NO_ID. */
};

struct Survey {
    std::vector<Entry> strays;
    std::vector<Unmapped> unmapped;
};

void stop_if_in_the_way(const Visit &visit)
{
    if (visit.is_in_the_way())
        throw Failure{HA_ERR_ABORTED_BY_USER, {}};
}

void find_unmapped(const Home_visit &visit, Survey &survey)
{
    Rows rows(visit.table);
    Map map(visit.table);
    const hopvec_options &shape = visit.share.shape;
    Held held(*visit.share.file, shape);
    size_t seen = 0;
    rows.scan([&] {
        if (++seen % 256 == 0)
            stop_if_in_the_way(visit);
        if (survey.unmapped.size() == MOST_AT_ONCE)
            return;
        const uchar *record = visit.table->record[0];
        Entry wanted = {ROW, rows.key(record), ODD, rows.checksum(record), 0};
        std::optional<Entry> old = map.find(ROW, wanted.key);
        if (old && old->fact == wanted.fact)
            return;
        std::vector<float> vector = decode(rows.value(record), shape);
        if (fits(vector, shape))
            check_layer(versioned_add_soon(held.index, vector.data(), vector.size(),
                                           settings.threads, &wanted.id));
        survey.unmapped.push_back({wanted, old ? old->id : NO_ID});
    });
}

Survey survey_table(const Session &session, const Listed &listed)
{
    Home_visit visit(session, listed, Access::SNAPSHOT);
    Rows rows(visit.table);
    Survey survey;
    bool any_changed = false;
    rows.open();
    Map(visit.table).scan([&](const std::vector<Entry> &page) {
        stop_if_in_the_way(visit);
        for (const Entry &entry : page) {
            Rows::Match match = survey.strays.size() < MOST_AT_ONCE ? rows.read(entry) : Rows::SAME;
            any_changed = any_changed || match == Rows::CHANGED;
            if (match != Rows::SAME)
                survey.strays.push_back(entry);
        }
    });
    if (std::optional<Entry> doubt = Map(visit.table).find_doubt())
        survey.strays.push_back(*doubt);
    if (any_changed || (visit.share.rows_move && !survey.strays.empty()))
        find_unmapped(visit, survey);
    return survey;
}

/* Returns false if any of the transactions met a user's lock. */
template <typename Item, typename Write>
bool write_each(const Session &session, const Listed &listed, const std::vector<Item> &items,
                Write write)
{
    bool all = true;
    for (size_t first = 0; first < items.size(); first += WRITES_PER_TRANSACTION) {
        Home_visit visit(session, listed, Access::WRITE);
        Map map(visit.table);
        stop_if_in_the_way(visit);
        try {
            for (size_t nth = first; nth < std::min(first + WRITES_PER_TRANSACTION, items.size());
                 nth++)
                all = write(map, items[nth]) && all;
            visit.commit();
        } catch (const Failure &failure) {
            if (failure.error != HA_ERR_LOCK_WAIT_TIMEOUT && failure.error != HA_ERR_LOCK_DEADLOCK)
                throw;
            all = false;
        }
    }
    return all;
}

bool enter_row(Map &map, const Unmapped &row)
{
    std::optional<Entry> old = map.find(ROW, row.wanted.key);
    if ((old ? old->id : NO_ID) != row.old_id)
        return false;
    return !map.enter(row.wanted.key, row.wanted.id, static_cast<uint32_t>(row.wanted.fact));
}

bool remove_stray(Map &map, const Entry &stray)
{
    std::optional<Entry> now = map.find(stray.kind, stray.key);
    if (!now || now->id != stray.id || now->fact != stray.fact)
        return false;
    map.remove();
    return true;
}

} // namespace

bool mend(const Session &session, const Listed &listed)
{
    Survey survey = survey_table(session, listed);
    if (survey.strays.empty())
        return true;
    listed.file->last_writer = next_query_id();
    listed.file->needs_upkeep = true;
    if (!write_each(session, listed, survey.unmapped, enter_row) ||
        survey.unmapped.size() == MOST_AT_ONCE)
        return false;
    listed.file->mends++;
    return write_each(session, listed, survey.strays, remove_stray) &&
           survey.strays.size() < MOST_AT_ONCE;
}

} // namespace hopvec_server
