#include "bindings/mariadb-server/repair.h"

#include "bindings/mariadb-server/counters.h"
#include "bindings/mariadb-server/rows.h"
#include "bindings/mariadb-server/settings.h"

namespace hopvec_server
{
namespace
{

constexpr size_t BATCH_FLOATS = size_t{1} << 18;
constexpr size_t PAGE_IDS = 1024;

class Repair
{
  public:
    Repair(TABLE *table, const Share &share, versioned_index *index,
           const std::function<bool(uint64_t)> &go_on)
        : table(table), share(share), index(index), go_on(go_on), map(table), rows(table)
    {
        job.threads = settings.threads;
        job.progress_context = this;
        job.progress = [](void *context, uint64_t, uint64_t) {
            auto *repair = static_cast<Repair *>(context);
            return repair->go_on(repair->added);
        };
    }

    Repair(const Repair &) = delete;

    ~Repair()
    {
        if (began)
            versioned_repair_end(index);
    }

    Repaired run()
    {
        std::optional<Entry> state = map.find(STATE); /* This takes the snapshot. */
        uint64_t stamp = state ? state->serial : 0;
        bool covered = versioned_covers(index, stamp);
        if (covered) {
            versioned_run own = versioned_own_run(index);
            take_queue(&Map::queued_below, own.first);
            take_queue(&Map::queued_above, own.end - 1);
        } else {
            map.scan([this](const std::vector<Entry> &page) { take(page); });
        }
        add_batch();
        if (!is_innodb(table) && map.find_doubt()) {
            File::raise(share.file->has_strays);
            whole = false;
        }
        return {stamp, state ? state->fact : 0, covered, whole};
    }

  private:
    bool lacks(uint64_t id)
    {
        bool lacking = false;
        check_layer(versioned_lacks(index, id, &lacking));
        return lacking;
    }

    void take_queue(std::vector<uint64_t> (Map::*next_page)(uint64_t, size_t), uint64_t from)
    {
        for (bool more = true; more;) {
            std::vector<uint64_t> ids = (map.*next_page)(from, PAGE_IDS), lacking;
            if (ids.empty())
                return;
            File::raise(share.file->needs_upkeep);
            more = ids.size() == PAGE_IDS;
            from = ids.back();
            for (uint64_t id : ids)
                if (lacks(id))
                    lacking.push_back(id);
            take(map.find_ids(lacking));
        }
    }

    void take(const std::vector<Entry> &entries)
    {
        if (!go_on(added))
            throw Failure{HA_ERR_ABORTED_BY_USER, {}};
        for (const Entry &entry : entries)
            if (entry.id != ODD && lacks(entry.id) && still_lacks(entry.id))
                take_row(entry);
    }

    /* It may only be waiting for the rest of its batch. */
    bool still_lacks(uint64_t id)
    {
        if (flushed)
            return true;
        flushed = true;
        rows.open();
        hopvec_status status = versioned_flush(index, settings.threads);
        check_layer(status);
        return lacks(id);
    }

    void take_row(const Entry &entry)
    {
        Rows::Match match = rows.read(entry);
        if (match != Rows::SAME) {
            File::raise(share.file->has_strays);
            whole = whole && !share.rows_move && match == Rows::MISSING;
            return;
        }
        if (!began) {
            check_layer(versioned_repair_begin(index, 0, &job));
            began = true;
            if (!lacks(entry.id))
                return;
        }
        std::vector<float> vector = decode(rows.value(table->record[0]), share.shape);
        ids.push_back(entry.id);
        vectors.insert(vectors.end(), vector.begin(), vector.end());
        if (vectors.size() >= BATCH_FLOATS || ids.size() == PAGE_IDS)
            add_batch();
    }

    void add_batch()
    {
        if (ids.empty())
            return;
        counters.repairs += added == 0;
        check_layer(versioned_repair_add(index, ids.data(), vectors.data(), ids.size(),
                                         share.shape.dim, &job));
        added += ids.size();
        counters.repaired_vectors += ids.size();
        ids.clear();
        vectors.clear();
    }

    TABLE *table;
    const Share &share;
    versioned_index *index;
    const std::function<bool(uint64_t)> &go_on;
    Map map;
    Rows rows;
    hopvec_job job = HOPVEC_JOB_INIT;

    bool flushed = false, began = false, whole = true;
    uint64_t added = 0;
    std::vector<uint64_t> ids;
    std::vector<float> vectors;
};

} // namespace

Repaired repair(TABLE *table, const Share &share, const Held &held,
                const std::function<bool(uint64_t)> &go_on)
{
    return Repair(table, share, held.index, go_on).run();
}

} // namespace hopvec_server
