#include "bindings/mariadb-server/upkeep.h"

#include "bindings/mariadb-server/counters.h"
#include "bindings/mariadb-server/map.h"
#include "bindings/mariadb-server/repair.h"
#include "bindings/mariadb-server/settings.h"

namespace hopvec_server
{
namespace
{

constexpr size_t QUEUED_AT_ONCE = 16384;
constexpr unsigned REVIEWS_AT_ONCE = 2, REVIEWS_WITH_SUSPECTS = 16;
constexpr uint64_t REPAIR_MS = 3000; /* Then other tables get a turn. It keeps what it has added. */

/* The clock is the statements' numbers. A transaction is named after the first that used a table.
 * These reads race with their writers, and a wrong answer only costs somebody a repair. */
my_bool note_transaction(THD *thd, uint64_t *oldest)
{
    XID name = thd->default_transaction.implicit_xid;
    if (uint64_t began = name.is_null() ? 0 : name.get_my_xid())
        *oldest = std::min(*oldest, began);
    return false;
}

class Upkeep
{
  public:
    Upkeep(const Session &session, const Listed &listed) : session(session), listed(listed)
    {
    }

    Left run()
    {
        read_and_repair();
        if (is_blank)
            return Left::NOTHING;
        if (!repaired.whole)
            return Left::FOR_LATER;
        bool wants_stamp = !repaired.covered || repaired.name != listed.file->name;
        if (repaired.covered)
            wants_stamp = review() || wants_stamp;
        if (wants_stamp || !queued.empty())
            stamp_and_unqueue();
        if (queued.size() == QUEUED_AT_ONCE)
            return Left::BACKLOG;
        bool is_quiet = !wants_stamp && queued.empty() && !reviewed_any && !suspects();
        return is_quiet && !listed.file->last_writer ? Left::NOTHING : Left::FOR_LATER;
    }

  private:
    void read_and_repair()
    {
        Home_visit visit(session, listed, Access::SNAPSHOT);
        Map map(visit.table);
        queued = map.queued_above(0, QUEUED_AT_ONCE);
        is_blank = map.is_empty();
        if (is_blank)
            return;
        held.emplace(*listed.file, visit.share.shape);
        check_layer(versioned_flush(held->index, settings.threads));
        uint64_t began = now_ms();
        repaired = repair(visit.table, visit.share, *held, [&](uint64_t added) {
            return !visit.is_in_the_way() && (added == 0 || now_ms() - began < REPAIR_MS);
        });
    }

    uint64_t suspects()
    {
        return versioned_get_status(held->index).suspects;
    }

    /* Returns whether it wants a new stamp. */
    bool review()
    {
        versioned_review facts = {};
        facts.reviewer = 1;
        facts.stamp = repaired.stamp;
        facts.now = facts.oldest = next_query_id();
        server_threads.iterate(note_transaction, &facts.oldest);
        query_id_t writer = listed.file->last_writer;
        if (writer && static_cast<uint64_t>(writer) < facts.oldest) {
            listed.file->last_writer.compare_exchange_strong(writer, 0);
            versioned_note_skip(held->index); /* What it has deleted is now dead. */
        }

        bool wants_stamp = false;
        for (unsigned done = 0; done < (suspects() ? REVIEWS_WITH_SUSPECTS : REVIEWS_AT_ONCE);
             done++)
            if (abort_loop || review_some(facts, wants_stamp) < VERSIONED_REVIEW_IDS)
                break;
        return wants_stamp;
    }

    size_t review_some(const versioned_review &facts, bool &wants_stamp)
    {
        std::vector<uint64_t> ids(VERSIONED_REVIEW_IDS), present;
        size_t asked = 0;
        check_layer(versioned_review_begin(held->index, &facts, ids.data(), &asked));
        ids.resize(asked);
        reviewed_any = reviewed_any || asked;
        if (asked)
            for (const Entry &entry :
                 Map(Home_visit(session, listed, Access::SNAPSHOT).table).find_ids(ids))
                present.push_back(entry.id);
        uint64_t removed = versioned_get_status(held->index).removed;
        hopvec_status status =
            versioned_review_end(held->index, &facts, present.data(), present.size(), &wants_stamp);
        counters.removed_vectors += versioned_get_status(held->index).removed - removed;
        check_layer(status);
        return asked;
    }

    void stamp_and_unqueue()
    {
        Home_visit visit(session, listed, Access::WRITE);
        Map map(visit.table);
        std::optional<Entry> old = map.find(STATE);
        if ((old ? old->serial : 0) != repaired.stamp)
            return;
        Entry state = {STATE, {}, NO_ID, listed.file->name, versioned_new_stamp(held->index)};
        if (old)
            map.replace(state);
        else
            map.insert(state);
        for (uint64_t id : queued)
            map.unqueue(id);
        visit.commit();
    }

    const Session &session;
    const Listed &listed;
    std::optional<Held> held;
    std::vector<uint64_t> queued;
    Repaired repaired = {};
    bool is_blank = false; /* Nothing has been written to the table. */
    bool reviewed_any = false;
};

} // namespace

Left do_upkeep(const Session &session, const Listed &listed)
{
    return Upkeep(session, listed).run();
}

} // namespace hopvec_server
