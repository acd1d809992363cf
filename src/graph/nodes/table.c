/* Node numbers, their states, and chains of aliases. */
#include "graph/nodes/table.h"

#include "base/error.h"
#include "base/invariant.h"
#include "graph/tuning.h"

static hv_node *entry_of(hv_nodes *nodes, uint32_t node)
{
    return hv_entry_at(&nodes->entries, node);
}

/* Comes before any change to a field that is stored. */
static hv_node *entry_to_change(hv_nodes *nodes, uint32_t node)
{
    size_t page = node / nodes->per_page;
    hv_nodes_mark_changed(nodes);
    if (nodes->watcher && !hv_marks_of(&nodes->dirty_pages, page))
        nodes->watcher(nodes->watcher_context, page);
    hv_marks_set(&nodes->dirty_pages, page, true);
    return entry_of(nodes, node);
}

void hv_nodes_mark_changed(hv_nodes *nodes)
{
    HV_ASSERT(N1, hv_mutex_is_mine(nodes->writer));
    atomic_store_explicit(&nodes->changed, true, memory_order_relaxed);
}

void hv_nodes_mark_stored(hv_nodes *nodes)
{
    HV_ASSERT(N1, hv_mutex_is_mine(nodes->writer));
    atomic_store_explicit(&nodes->changed, false, memory_order_relaxed);
}

/* ---- Its life -------------------------------------------------------------------------------- */

hopvec_status hv_nodes_init(hv_nodes *nodes, hv_memory *memory, const hv_mutex *writer,
                            size_t entries_per_page)
{
    nodes->memory = memory;
    nodes->writer = writer;
    nodes->most_suspect = HV_NONE;
    nodes->per_page = entries_per_page;
    atomic_init(&nodes->changed, true);
    pthread_mutex_init(&nodes->lock, NULL);
    hv_id_map_init(&nodes->ids, &nodes->entries);
    nodes->moves.lock = &nodes->lock;
    return hv_move_log_reserve(&nodes->moves, memory, HV_LEAST_MOVES);
}

void hv_nodes_clear(hv_nodes *nodes)
{
    hv_id_map_clear(&nodes->ids);
    hv_chunks_clear(&nodes->entries, nodes->memory);
    hv_marks_free(&nodes->kinds, nodes->memory);
    hv_marks_free(&nodes->dirty_pages, nodes->memory);
    hv_release(nodes->memory, nodes->pages.items);
    nodes->pages.items = NULL;
    nodes->pages.count = nodes->pages.capacity = 0;
    nodes->page_sum = 0;
    nodes->most_suspect = HV_NONE;
    atomic_store_explicit(&nodes->limit, 0, memory_order_relaxed);
    hv_nodes_zero_counts(nodes);
}

void hv_nodes_destroy(hv_nodes *nodes)
{
    hv_nodes_clear(nodes);
    hv_release(nodes->memory, nodes->moves.ids);
    pthread_mutex_destroy(&nodes->lock);
}

/* The id map is made anew, since some of its buckets go with the chunks. */
void hv_nodes_trim(hv_nodes *nodes)
{
    uint32_t old = hv_node_limit_relaxed(nodes), limit = old;
    size_t ids = hv_id_count(nodes);
    while (limit && hv_state_relaxed(nodes, limit - 1) == HV_FREE)
        limit--;
    atomic_store_explicit(&nodes->limit, limit, memory_order_relaxed);
    for (size_t group = limit / HV_NODES_PER_GROUP; group * HV_NODES_PER_GROUP < old; group++)
        hv_nodes_note_kinds(nodes, group);
    hv_id_map_clear(&nodes->ids);
    hv_chunks_trim(&nodes->entries, nodes->memory, hv_chunks_for(limit, HV_ENTRIES_PER_CHUNK));
    hv_id_map_expect(&nodes->ids, ids);
    for (uint32_t node = 0; node < limit; node++)
        if (hv_owner(nodes, node) != HV_NONE)
            hv_id_map_add(&nodes->ids, node);
}

void hv_nodes_after_fork(hv_nodes *nodes)
{
    pthread_mutex_init(&nodes->lock, NULL);
}

/* ---- Counts and kinds ------------------------------------------------------------------------ */

/* With one writer, that needs no atomic addition. */
static void add_to(_Atomic uint32_t *count, int change)
{
    uint32_t old = atomic_load_explicit(count, memory_order_relaxed);
    atomic_store_explicit(count, old + (uint32_t)change, memory_order_relaxed);
}

void hv_nodes_count(hv_nodes *nodes, uint32_t node, int change)
{
    hv_node_state state = hv_state_relaxed(nodes, node);
    if (hv_state_has_record(state))
        add_to(state == HV_LIVE ? &nodes->live_records : &nodes->dead_records, change);
    if (state == HV_LIVE && hv_level(nodes, node) == 0)
        nodes->owners += (uint32_t)change;
}

void hv_nodes_count_child(hv_nodes *nodes, uint32_t parent, int change)
{
    if (parent == HV_NONE)
        return;
    hv_node *entry = entry_of(nodes, parent);
    entry->children = (uint8_t)(entry->children + change);
    nodes->children += (uint32_t)change;
}

void hv_nodes_zero_counts(hv_nodes *nodes)
{
    atomic_store_explicit(&nodes->live_records, 0, memory_order_relaxed);
    atomic_store_explicit(&nodes->dead_records, 0, memory_order_relaxed);
    nodes->owners = nodes->children = 0;
}

static unsigned kind_of(const hv_node *entry)
{
    static const unsigned kinds[] = {
        [HV_FREE] = HV_KIND_FREE, [HV_DEAD] = HV_KIND_DEAD, [HV_DOOMED] = HV_KIND_DOOMED};
    if (entry->flags & (HV_ENTRY_TAKEN | HV_ENTRY_DETACHED))
        return entry->flags & HV_ENTRY_DETACHED ? HV_KIND_DETACHED : 0;
    unsigned state = atomic_load_explicit(&entry->state, memory_order_relaxed);
    if (state != HV_LIVE)
        return kinds[state];
    return (unsigned)HV_KIND_OWNER << atomic_load_explicit(&entry->level, memory_order_relaxed);
}

/* Where the group's nodes end. */
static size_t end_of_group(const hv_nodes *nodes, size_t group)
{
    return hv_min((group + 1) * HV_NODES_PER_GROUP, hv_node_limit_relaxed(nodes));
}

void hv_nodes_note_kinds(hv_nodes *nodes, size_t group)
{
    unsigned kinds = 0;
    for (size_t node = group * HV_NODES_PER_GROUP, end = end_of_group(nodes, group); node < end;
         node++)
        kinds |= kind_of(entry_of(nodes, (uint32_t)node));
    hv_marks_set(&nodes->kinds, group, kinds);
}

uint32_t hv_nodes_next(const hv_nodes *nodes, uint32_t from, unsigned kinds)
{
    HV_ASSERT(N1, hv_mutex_is_mine(nodes->writer));
    for (size_t group = from / HV_NODES_PER_GROUP; group != HV_UNMARKED;
         group = hv_marks_next(&nodes->kinds, group + 1, kinds)) {
        size_t node = hv_max(from, group * HV_NODES_PER_GROUP), end = end_of_group(nodes, group);
        if (node >= end || !(hv_marks_of(&nodes->kinds, group) & kinds))
            continue;
        for (; node < end; node++)
            if (kind_of(hv_node_at(nodes, (uint32_t)node)) & kinds)
                return (uint32_t)node;
    }
    return HV_NONE;
}

/* ---- Reading --------------------------------------------------------------------------------- */

uint32_t hv_live_links(const hv_nodes *nodes, const hv_record *record)
{
    uint32_t live = 0;
    HV_EACH_POSITION (position, record->occupied)
        live |= (uint32_t)(hv_state_relaxed(nodes, record->links[position]) == HV_LIVE) << position;
    return live;
}

/* Each of the next three reads under the seqlock, and if that fails, again under the lock.
 *
 * What passes the seqlock saw every change up to its version, by the acquire that read that, and
 * nothing of a later one, by the fences; so it saw the table as the lock would have shown it. What
 * fails is thrown away, and was safe: all that it read is atomic, it followed only numbers below a
 * limit that it had acquired, and chunks are freed only while nobody reads. */

uint64_t hv_nodes_count_ids(hv_nodes *nodes)
{
    uint64_t version = hv_ids_version(nodes), count = hv_id_count(nodes);
    if (!hv_ids_changed_since(nodes, version))
        return count;
    pthread_mutex_lock(&nodes->lock);
    count = hv_id_count(nodes);
    pthread_mutex_unlock(&nodes->lock);
    return count;
}

/* Of a node that the id map gave, which may be HV_NONE. */
static uint32_t owner_of_holder(const hv_nodes *nodes, uint32_t node)
{
    if (node == HV_NONE || hv_state_relaxed(nodes, node) != HV_ALIAS)
        return node;
    return atomic_load_explicit(&hv_node_at(nodes, node)->owner, memory_order_relaxed);
}

static uint32_t find_owner(const hv_nodes *nodes, uint64_t id)
{
    return owner_of_holder(nodes, hv_id_map_find(&nodes->ids, id, hv_node_limit(nodes)));
}

uint32_t hv_nodes_find_owner(hv_nodes *nodes, uint64_t id)
{
    uint64_t version = hv_ids_version(nodes);
    uint32_t owner = find_owner(nodes, id);
    if (!hv_ids_changed_since(nodes, version))
        return owner;
    pthread_mutex_lock(&nodes->lock);
    owner = find_owner(nodes, id);
    pthread_mutex_unlock(&nodes->lock);
    return owner;
}

void hv_nodes_find_owners(hv_nodes *nodes, const uint64_t *ids, size_t count, uint32_t *owners)
{
    uint64_t version = hv_ids_version(nodes);
    hv_id_map_find_many(&nodes->ids, ids, count, hv_node_limit(nodes), owners);
    for (size_t nth = 0; nth < count; nth++)
        owners[nth] = owner_of_holder(nodes, owners[nth]);
    if (!hv_ids_changed_since(nodes, version))
        return;
    for (size_t nth = 0; nth < count; nth++)
        owners[nth] = hv_nodes_find_owner(nodes, ids[nth]);
}

/* False if `ids`, which has room for one, runs out of it. */
static bool copy_ids(const hv_nodes *nodes, uint32_t owner, uint64_t id, size_t most, hv_ids *ids)
{
    uint32_t limit = hv_node_limit(nodes);
    ids->count = 0;
    if (!hv_is_owner(nodes, owner) || hv_id(nodes, owner) != id) {
        HV_APPEND(ids, id);
        return true;
    }
    for (uint32_t node = owner; node < limit && ids->count < most;) {
        if (ids->count == ids->capacity)
            return false;
        HV_APPEND(ids, hv_id(nodes, node));
        node = hv_next_alias(nodes, node);
    }
    return true;
}

hopvec_status hv_nodes_ids_of(hv_nodes *nodes, uint32_t owner, uint64_t id, size_t most,
                              hv_memory *memory, hv_ids *ids)
{
    ids->count = 0;
    for (bool copied = false; !copied;) {
        HV_TRY(HV_RESERVE(memory, ids, 1)); /* The host's allocator never runs under the lock. */
        uint64_t version = hv_ids_version(nodes);
        copied = copy_ids(nodes, owner, id, most, ids);
        if (!hv_ids_changed_since(nodes, version))
            continue;
        pthread_mutex_lock(&nodes->lock);
        copied = copy_ids(nodes, owner, id, most, ids);
        pthread_mutex_unlock(&nodes->lock);
    }
    return HOPVEC_OK;
}

/* ---- Changing nodes -------------------------------------------------------------------------- */

static bool may_become(hv_node_state from, hv_node_state to)
{
    static const unsigned successors[] = {
        [HV_FREE] = 1u << HV_FREE | 1u << HV_ALIAS | 1u << HV_DEAD,
        [HV_ALIAS] = 1u << HV_FREE,
        [HV_LIVE] = 1u << HV_DEAD,
        [HV_DEAD] = 1u << HV_LIVE | 1u << HV_DOOMED,
        [HV_DOOMED] = 1u << HV_FREE,
    };
    return successors[from] >> to & 1;
}

static void set_state(hv_nodes *nodes, uint32_t node, hv_node_state state)
{
    hv_node *entry = entry_to_change(nodes, node);
    HV_ASSERT(N2, may_become(hv_state_relaxed(nodes, node), state));
    hv_nodes_count(nodes, node, -1);
    atomic_store_explicit(&entry->state, (uint8_t)state, memory_order_release);
    entry->flags &= (uint8_t)~HV_ENTRY_TAKEN;
    hv_nodes_count(nodes, node, 1);
    hv_nodes_note_kinds(nodes, node / HV_NODES_PER_GROUP);
}

/* The release is for hv_owner(), which may come upon a parent where there was an alias's owner. */
static void set_parent_or_owner(hv_node *entry, uint32_t node)
{
    atomic_store_explicit(&entry->parent, node, memory_order_release);
}

static void set_next_alias(hv_node *entry, uint32_t alias)
{
    atomic_store_explicit(&entry->next_alias, alias, memory_order_relaxed);
}

hopvec_status hv_nodes_reserve(hv_nodes *nodes, size_t count)
{
    size_t pages = count / nodes->per_page + 1;
    HV_TRY(HV_EXTEND(nodes->memory, &nodes->pages, pages));
    HV_TRY(hv_marks_reserve(&nodes->dirty_pages, nodes->memory, pages));
    HV_TRY(hv_marks_reserve(&nodes->kinds, nodes->memory, count / HV_NODES_PER_GROUP + 1));
    return hv_chunks_reserve(&nodes->entries, nodes->memory,
                             hv_chunks_for(count, HV_ENTRIES_PER_CHUNK), sizeof(hv_entry_chunk));
}

uint32_t hv_nodes_find(const hv_nodes *nodes, uint64_t id)
{
    HV_ASSERT(N1, hv_mutex_is_mine(nodes->writer));
    return hv_id_map_find(&nodes->ids, id, hv_node_limit_relaxed(nodes));
}

uint32_t hv_nodes_take(hv_nodes *nodes)
{
    uint32_t reused = hv_nodes_next(nodes, 0, HV_KIND_FREE);
    uint32_t node = reused == HV_NONE ? hv_node_limit_relaxed(nodes) : reused;
    hv_node *entry = entry_to_change(nodes, node);
    set_parent_or_owner(entry, HV_NONE);
    set_next_alias(entry, HV_NONE);
    entry->children = 0;
    entry->flags |= HV_ENTRY_TAKEN;
    if (reused == HV_NONE)
        atomic_store_explicit(&nodes->limit, node + 1, memory_order_release);
    else
        hv_nodes_note_kinds(nodes, node / HV_NODES_PER_GROUP);
    return node;
}

void hv_nodes_give_back(hv_nodes *nodes, uint32_t node)
{
    set_state(nodes, node, HV_FREE);
}

void hv_nodes_create(hv_nodes *nodes, uint32_t node, unsigned level)
{
    HV_ASSERT(N2, hv_state_relaxed(nodes, node) == HV_FREE);
    atomic_store_explicit(&entry_of(nodes, node)->level, (uint8_t)level, memory_order_relaxed);
    set_state(nodes, node, HV_DEAD);
}

void hv_nodes_mark_live(hv_nodes *nodes, const uint32_t *some, size_t count)
{
    for (size_t nth = 0; nth < count; nth++)
        set_state(nodes, some[nth], HV_LIVE);
}

void hv_nodes_mark_dead(hv_nodes *nodes, const uint32_t *some, size_t count)
{
    for (size_t nth = 0; nth < count; nth++)
        set_state(nodes, some[nth], HV_DEAD);
}

bool hv_nodes_doom_the_dead(hv_nodes *nodes, size_t most)
{
    uint32_t node = hv_nodes_next(nodes, 0, HV_KIND_DEAD);
    for (; node != HV_NONE && most; most--, node = hv_nodes_next(nodes, node, HV_KIND_DEAD))
        set_state(nodes, node, HV_DOOMED);
    return node == HV_NONE;
}

void hv_nodes_set_parent(hv_nodes *nodes, uint32_t node, uint32_t parent)
{
    hv_node *entry = entry_to_change(nodes, node);
    hv_nodes_count_child(nodes, hv_parent(nodes, node), -1);
    hv_nodes_count_child(nodes, parent, 1);
    set_parent_or_owner(entry, parent);
}

void hv_nodes_set_stamp(hv_nodes *nodes, uint32_t node, uint32_t stamp)
{
    hv_node *entry = entry_to_change(nodes, node);
    entry->stamp = stamp;
    entry->flags |= HV_ENTRY_STORED;
}

/* ---- Changing ids ---------------------------------------------------------------------------- */

static uint64_t next_version(const hv_nodes *nodes)
{
    return atomic_load_explicit(&nodes->version, memory_order_relaxed) + 1;
}

static bool ids_are_changing(const hv_nodes *nodes)
{
    return next_version(nodes) % 2 == 0;
}

void hv_nodes_begin_id_change(hv_nodes *nodes)
{
    HV_ASSERT(N1, hv_mutex_is_mine(nodes->writer));
    pthread_mutex_lock(&nodes->lock);
    atomic_store_explicit(&nodes->version, next_version(nodes), memory_order_relaxed);
    atomic_thread_fence(memory_order_release);
}

void hv_nodes_log_move(hv_nodes *nodes, uint64_t id)
{
    HV_ASSERT(N3, ids_are_changing(nodes));
    if (hv_nodes_find(nodes, id) != HV_NONE)
        hv_move_log_begin(&nodes->moves, id);
}

void hv_nodes_end_id_change(hv_nodes *nodes)
{
    hv_move_log_finish(&nodes->moves);
    atomic_store_explicit(&nodes->version, next_version(nodes), memory_order_release);
    pthread_mutex_unlock(&nodes->lock);
}

void hv_nodes_set_id(hv_nodes *nodes, uint32_t node, uint64_t id)
{
    HV_ASSERT(N3, ids_are_changing(nodes));
    atomic_store_explicit(&entry_to_change(nodes, node)->id, id, memory_order_relaxed);
}

void hv_nodes_map_id(hv_nodes *nodes, uint32_t node)
{
    HV_ASSERT(N3, ids_are_changing(nodes) && hv_nodes_find(nodes, hv_id(nodes, node)) == HV_NONE);
    hv_id_map_add(&nodes->ids, node);
}

/* `previous` is an owner or one of its aliases, and `next` another alias or HV_NONE. */
static void join(hv_nodes *nodes, uint32_t previous, uint32_t next)
{
    set_next_alias(entry_to_change(nodes, previous), next);
    if (next != HV_NONE)
        entry_of(nodes, next)->previous_alias = previous;
}

void hv_nodes_add_alias(hv_nodes *nodes, uint32_t owner, uint64_t id)
{
    uint32_t alias = hv_nodes_take(nodes);
    hv_node *entry = entry_of(nodes, alias);
    hv_nodes_set_id(nodes, alias, id);
    atomic_store_explicit(&entry->level, 0, memory_order_relaxed);
    set_parent_or_owner(entry, owner);
    join(nodes, alias, hv_next_alias(nodes, owner));
    set_state(nodes, alias, HV_ALIAS);
    join(nodes, owner, alias);
    hv_nodes_map_id(nodes, alias);
}

static void free_alias(hv_nodes *nodes, uint32_t alias)
{
    join(nodes, entry_of(nodes, alias)->previous_alias, hv_next_alias(nodes, alias));
    hv_nodes_give_back(nodes, alias);
}

void hv_nodes_remove_id(hv_nodes *nodes, uint32_t node)
{
    HV_ASSERT(N3, ids_are_changing(nodes));
    uint32_t alias = hv_next_alias(nodes, node);
    hv_id_map_remove(&nodes->ids, node);
    if (hv_state_relaxed(nodes, node) == HV_ALIAS) {
        free_alias(nodes, node);
    } else if (alias != HV_NONE) { /* The owner takes over its first alias's id. */
        uint64_t id = hv_id(nodes, alias);
        hv_nodes_log_move(nodes, id);
        hv_id_map_remove(&nodes->ids, alias);
        hv_nodes_set_id(nodes, node, id);
        hv_nodes_map_id(nodes, node);
        free_alias(nodes, alias);
    }
}
