#include "bindings/mariadb-server/search.h"

#include "bindings/mariadb-server/counters.h"

#include <sql_select.h>

namespace hopvec_server
{
namespace
{

constexpr size_t MOST_IDS_AT_ONCE = 4096;
constexpr unsigned MOST_RESTARTS = 2;

/* A row costs a walk several times what it costs a scan. */
constexpr uint64_t IDS_BEFORE_A_SCAN = 1000;
constexpr uint64_t INDEX_PER_WALK = 16;

/* hopvec sums in single precision, and the server in double. */
constexpr double TIE = 1e-5;

bool farther(const Hit &left, const Hit &right)
{
    return left.distance > right.distance;
}

bool nearer(const Hit &left, const Hit &right)
{
    return left.distance < right.distance;
}

Hit take_last(std::vector<Hit> &hits)
{
    Hit last = std::move(hits.back());
    hits.pop_back();
    return last;
}

void insert_in_order(std::vector<Hit> &hits, Hit hit)
{
    auto place = std::lower_bound(hits.begin(), hits.end(), hit, farther);
    hits.insert(place, std::move(hit));
}

Item *harmless_condition(const JOIN_TAB *step)
{
    Item *condition = step->select_cond;
    bool harmless = condition && !(condition->used_tables() & RAND_TABLE_BIT) &&
                    !condition->is_expensive() && !condition->with_rownum_func() &&
                    !(step->join->select_lex->uncacheable & UNCACHEABLE_SIDEEFFECT);
    return harmless ? condition : nullptr;
}

/* Whether a statement does no more than list parts of the primary key, which the map has. */
bool needs_only_keys(const TABLE *table, JOIN *join)
{
    if (!is_innodb(table) || table->s->primary_key == MAX_KEY || join->table_count != 1 ||
        join->aggr_tables || join->conds || join->having || join->procedure ||
        table->reginfo.join_tab->select_cond || table->versioned() ||
        join->unit->lim.is_with_ties())
        return false;
    const KEY &primary = table->key_info[table->s->primary_key];
    for (uint part = 0; part < primary.user_defined_key_parts; part++)
        if (primary.key_part[part].field->has_charset()) /* Only the row shows a respelling. */
            return false;
    for (Item &selected : join->fields_list) {
        Item *item = selected.real_item();
        const Field *field =
            item->type() == Item::FIELD_ITEM ? static_cast<Item_field *>(item)->field : nullptr;
        if (!field || field->table != table || !field->part_of_key.is_set(table->s->primary_key) ||
            !(field->flags & PRI_KEY_FLAG))
            return false;
    }
    return true;
}

/* The rows of history that cascades write leave no stray to tell of them. */
bool reads_unmapped_history(const TABLE *table, const Share &share)
{
    return table->versioned() && (share.cascades.delete_rows || share.cascades.update_rows) &&
           (!table->pos_in_table_list || table->pos_in_table_list->vers_conditions.was_set() ||
            table->in_use->variables.vers_asof_timestamp.type != SYSTEM_TIME_UNSPECIFIED);
}

} // namespace

Search::Search(TABLE *table, Item_func_vec_distance *function, uint64_t limit, uint32_t ef)
    : table(table), function(function), share(Share::of(table)), rows(table), hits(table, share),
      ef(ef), wanted(std::clamp<uint64_t>(limit, 1, HOPVEC_MAX_VECTORS))
{
    const JOIN_TAB *step = table->reginfo.join_tab;
    if (step && step->table == table) {
        join = step->join;
        condition = harmless_condition(step);
        accepted_rows = join->accepted_rows;
        keys_suffice =
            !hits.in_flux && !share.cascades.leave_strays() && needs_only_keys(table, join);
    }

    String buffer;
    if (const String *value = function->get_const_arg()->val_str(&buffer))
        query = decode(*value, share.shape);
    stop_if_killed();
    rows.open();
    if (query.empty() || (share.shape.metric == HOPVEC_METRIC_COSINE && !fits(query, share.shape)))
        query.assign(share.shape.dim, 1); /* No row has a distance, so any order will do. */
    if (!fits(query, share.shape) || reads_unmapped_history(table, share))
        switch_to_scan();
    else
        start_walk();
}

void Search::stop_if_killed()
{
    if (table->in_use->is_error() || table->in_use->check_killed(true))
        throw Failure{HA_ERR_ABORTED_BY_USER, {}};
}

/* ---- Looking at one row ---------------------------------------------------------------------- */

double Search::measure()
{
    double distance = function->val_real();
    return std::isnan(distance) ? HUGE_VAL : distance;
}

/* A stray may stand for a row that is now elsewhere, which only a scan can find. */
bool Search::read(Hit &hit)
{
    Rows::Match match = rows.read(hit.entry);
    if (match == Rows::SAME)
        return true;
    if (share.rows_move || (match == Rows::CHANGED && !hits.in_flux))
        must_scan = !scanning;
    if (must_scan || share.cascades.delete_rows)
        File::raise(share.file->has_strays);
    if (match == Rows::CHANGED) {
        hit.entry.key = rows.key(table->record[0]);
        hit.entry.fact = rows.checksum(table->record[0]);
        hit.distance = measure();
        hit.measured = true;
    }
    return match == Rows::CHANGED;
}

bool Search::passes()
{
    bool passed = !condition || condition->val_bool();
    stop_if_killed();
    if (!passed)
        table->file->unlock_row();
    return passed;
}

bool Search::read_and_test(Hit &hit)
{
    if (!read(hit) || !passes())
        return false;
    hit.distance = measure();
    hit.measured = true;
    return true;
}

/* ---- Gathering a round ----------------------------------------------------------------------- */

void Search::start_walk()
{
    untested.clear();
    round.clear();
    for (;;) {
        try {
            if (!hits.start(query, ef))
                switch_to_scan();
            return;
        } catch (const Given_up &) {
            if (++restarts > MOST_RESTARTS)
                throw;
        }
    }
}

void Search::switch_to_scan()
{
    scanning = true;
    must_scan = exhausted = false;
    round.clear();
    counters.exact_scans++;
}

void Search::gather_by_walk()
{
    while (round.size() < wanted && !must_scan) {
        if (!untested.empty()) {
            Hit hit = take_last(untested);
            uint64_t checksum = hit.entry.fact;
            if (condition && !read_and_test(hit))
                continue;
            if (hit.entry.fact == checksum)
                round.push_back(std::move(hit));
            else
                insert_in_order(aside, std::move(hit));
        } else if (hits.ended) {
            exhausted = true;
            break;
        } else if (condition && !hits.locking && hits.ids_taken > IDS_BEFORE_A_SCAN &&
                   hits.ids_taken > hits.ids_in_index() / INDEX_PER_WALK) {
            must_scan = true;
        } else {
            stop_if_killed();
            uint64_t count = std::max<uint64_t>(wanted - round.size(), hits.ids_taken / 4);
            untested = hits.next(std::min<uint64_t>(count, MOST_IDS_AT_ONCE));
            std::reverse(untested.begin(), untested.end());
            must_scan = hits.overtaken;
        }
    }
}

/* Under cosine an odd vector has no distance, so it comes last. */
void Search::merge_aside()
{
    if (!has_odd && (exhausted || share.shape.metric != HOPVEC_METRIC_COSINE)) {
        has_odd = true;
        for (Entry &entry : hits.odd())
            if (Hit hit = {std::move(entry), 0, false}; read_and_test(hit))
                aside.push_back(std::move(hit));
        std::sort(aside.begin(), aside.end(), farther);
    }
    if (aside.empty())
        return;
    double reach = exhausted || round.empty()
                       ? HUGE_VAL
                       : std::max_element(round.begin(), round.end(), nearer)->distance;
    while (!aside.empty() && aside.back().distance <= reach)
        round.push_back(take_last(aside));
}

void Search::gather_by_scan()
{
    rows.scan([this] {
        if (!passes())
            return;
        double distance = measure();
        if (round.size() == wanted && distance >= round.front().distance)
            return;
        std::string key = rows.key(table->record[0]);
        if (taken.count(key))
            return;
        round.push_back({{ROW, key, ODD, rows.checksum(table->record[0]), 0}, distance, true});
        std::push_heap(round.begin(), round.end(), nearer);
        if (round.size() > wanted) {
            std::pop_heap(round.begin(), round.end(), nearer);
            round.pop_back();
        }
    });
    exhausted = round.size() < wanted;
}

/* The order must be that of the server's own function, so near ties are measured with it. */
void Search::sort_round()
{
    std::sort(round.begin(), round.end(), farther);
    double least_scale = share.shape.metric == HOPVEC_METRIC_COSINE ? 1 : 0;
    std::vector<bool> tied(round.size());
    for (size_t nth = 1; nth < round.size(); nth++) {
        double far = round[nth - 1].distance;
        if (far - round[nth].distance <= TIE * std::max(far, least_scale))
            tied[nth - 1] = tied[nth] = true;
    }
    for (size_t nth = 0; nth < round.size(); nth++)
        if (tied[nth] && !round[nth].measured && read(round[nth]))
            round[nth].distance = measure();
    std::sort(round.begin(), round.end(), farther);
}

void Search::gather()
{
    if (!scanning) {
        try {
            gather_by_walk();
        } catch (const Given_up &) {
            if (++restarts > MOST_RESTARTS)
                throw;
            return start_walk();
        }
        if (!must_scan)
            merge_aside();
    } else {
        gather_by_scan();
    }
    if (must_scan)
        return;
    sort_round();
    wanted = std::min<uint64_t>(wanted * (scanning ? 8 : 2), HOPVEC_MAX_VECTORS);
}

/* ---- Returning rows -------------------------------------------------------------------------- */

bool Search::next()
{
    if (!join || join->accepted_rows != accepted_rows) {
        accepted_rows = join ? join->accepted_rows : 0;
        accepted_distance = std::max(accepted_distance, last_distance);
    }
    for (;;) {
        if (must_scan)
            switch_to_scan();
        if (round.empty() && exhausted)
            break;
        if (round.empty()) {
            gather();
            continue;
        }
        Hit hit = take_last(round);
        double expected = hit.distance;
        if (keys_suffice)
            rows.restore_key(hit.entry);
        if (!(keys_suffice || read(hit)) || must_scan || taken.count(hit.entry.key))
            continue;
        if (hit.distance != expected) { /* Somebody has replaced its vector, and it moves back. */
            bool in_reach = exhausted || (!round.empty() && hit.distance <= round.front().distance);
            insert_in_order(in_reach ? round : aside, std::move(hit));
            continue;
        }
        taken.insert(hit.entry.key);
        if (hit.distance >= accepted_distance) {
            last_distance = hit.distance;
            return true;
        }
        insert_in_order(held_back, std::move(hit));
    }
    while (!held_back.empty())
        if (rows.read(take_last(held_back).entry) != Rows::MISSING)
            return true;
    return false;
}

} // namespace hopvec_server
