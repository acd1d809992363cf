/* Node numbers, their states, and chains of aliases. */
#include "graph/nodes/table.h"

#include "base/error.h"
#include "base/invariant.h"
#include "graph/tuning.h"

static hv_node *entry_of(hv_nodes *nodes, uint32_t node)
{
    return hv_entry_at(&nodes->entries, node);
}

/* For a change to a field that is stored. */
static hv_node *entry_to_change(hv_nodes *nodes, uint32_t node)
{
    hv_nodes_mark_changed(nodes);
    nodes->pages.items[node / nodes->per_page].dirty = true;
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
    nodes->changed = false;
}

/* ---- Its life -------------------------------------------------------------------------------- */

hopvec_status hv_nodes_init(hv_nodes *nodes, hv_memory *memory, const hv_mutex *writer,
                            size_t entries_per_page)
{
    nodes->memory = memory;
    nodes->writer = writer;
    nodes->first_free = HV_NONE;
    nodes->per_page = entries_per_page;
    nodes->changed = true;
    pthread_mutex_init(&nodes->lock, NULL);
    hv_id_map_init(&nodes->ids, &nodes->entries);
    nodes->moves.lock = &nodes->lock;
    return hv_move_log_reserve(&nodes->moves, memory, HV_LEAST_MOVES);
}

void hv_nodes_clear(hv_nodes *nodes)
{
    hv_chunks_clear(&nodes->entries, nodes->memory);
    hv_id_map_free(&nodes->ids, nodes->memory);
    hv_release(nodes->memory, nodes->pages.items);
    nodes->pages.items = NULL;
    nodes->pages.count = nodes->pages.capacity = 0;
    nodes->limit = 0;
    hv_nodes_recount(nodes);
}

void hv_nodes_destroy(hv_nodes *nodes)
{
    hv_nodes_clear(nodes);
    hv_release(nodes->memory, nodes->moves.ids);
    pthread_mutex_destroy(&nodes->lock);
}

void hv_nodes_trim(hv_nodes *nodes)
{
    uint32_t limit = nodes->limit;
    while (limit && hv_state(nodes, limit - 1) == HV_FREE)
        limit--;
    nodes->limit = limit;
    hv_chunks_trim(&nodes->entries, nodes->memory, hv_chunks_for(limit, HV_ENTRIES_PER_CHUNK));
    hv_nodes_recount(nodes);
    hv_id_map_trim(&nodes->ids, nodes->memory, &nodes->lock);
}

void hv_nodes_after_fork(hv_nodes *nodes)
{
    pthread_mutex_init(&nodes->lock, NULL);
}

static void list_as_free(hv_nodes *nodes, uint32_t node)
{
    entry_of(nodes, node)->next_free = nodes->first_free;
    nodes->first_free = node;
}

void hv_nodes_recount(hv_nodes *nodes)
{
    uint32_t live = 0, dead = 0;
    nodes->owners = 0;
    nodes->first_free = HV_NONE;
    for (uint32_t node = nodes->limit; node--;) {
        hv_node_state state = hv_state(nodes, node);
        if (state == HV_FREE)
            list_as_free(nodes, node);
        live += state == HV_LIVE;
        dead += state > HV_LIVE;
        nodes->owners += hv_is_owner(nodes, node);
    }
    nodes->live_records = live;
    nodes->dead_records = dead;
}

/* ---- Reading --------------------------------------------------------------------------------- */

uint32_t hv_live_links(const hv_nodes *nodes, const hv_record *record)
{
    uint32_t live = 0;
    HV_EACH_POSITION (position, record->occupied)
        live |= (uint32_t)(hv_state_relaxed(nodes, record->links[position]) == HV_LIVE) << position;
    return live;
}

uint64_t hv_nodes_count_ids(hv_nodes *nodes)
{
    pthread_mutex_lock(&nodes->lock);
    uint64_t count = nodes->ids.count;
    pthread_mutex_unlock(&nodes->lock);
    return count;
}

uint32_t hv_nodes_find_owner(hv_nodes *nodes, uint64_t id)
{
    pthread_mutex_lock(&nodes->lock);
    uint32_t node = hv_id_map_find(&nodes->ids, id);
    if (node != HV_NONE)
        node = hv_owner(nodes, node);
    pthread_mutex_unlock(&nodes->lock);
    return node;
}

/* With the lock. False if `ids`, which has room for one, runs out of it. */
static bool copy_ids(const hv_nodes *nodes, uint32_t owner, uint64_t id, size_t most, hv_ids *ids)
{
    ids->count = 0;
    if (!hv_is_owner(nodes, owner) || hv_id(nodes, owner) != id) {
        HV_APPEND(ids, id);
        return true;
    }
    for (uint32_t node = owner; node != HV_NONE && ids->count < most;) {
        if (ids->count == ids->capacity)
            return false;
        HV_APPEND(ids, hv_id(nodes, node));
        node = hv_node_at(nodes, node)->next_alias;
    }
    return true;
}

hopvec_status hv_nodes_ids_of(hv_nodes *nodes, uint32_t owner, uint64_t id, size_t most,
                              hv_memory *memory, hv_ids *ids)
{
    ids->count = 0;
    for (bool copied = false; !copied;) {
        HV_TRY(HV_RESERVE(memory, ids, 1)); /* The host's allocator never runs under the lock. */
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

/* `change` is 1 or -1, for a node that enters or leaves a state. */
static void count_state(hv_nodes *nodes, hv_node_state state, unsigned level, int change)
{
    if (state == HV_LIVE)
        nodes->live_records += (uint32_t)change;
    else if (state > HV_LIVE)
        nodes->dead_records += (uint32_t)change;
    if (state == HV_LIVE && level == 0)
        nodes->owners += (uint32_t)change;
}

static void set_state(hv_nodes *nodes, uint32_t node, hv_node_state state)
{
    hv_node *entry = entry_to_change(nodes, node);
    hv_node_state old = entry->state;
    HV_ASSERT(N2, may_become(old, state));
    entry->state = (uint8_t)state;
    if (state == HV_DOOMED) /* It counts as it did. */
        return;
    count_state(nodes, old, entry->level, -1);
    count_state(nodes, state, entry->level, 1);
}

hopvec_status hv_nodes_reserve(hv_nodes *nodes, size_t count)
{
    HV_TRY(HV_EXTEND(nodes->memory, &nodes->pages, count / nodes->per_page + 1));
    return hv_chunks_reserve(&nodes->entries, nodes->memory,
                             hv_chunks_for(count, HV_ENTRIES_PER_CHUNK),
                             HV_ENTRIES_PER_CHUNK * sizeof(hv_node));
}

hopvec_status hv_nodes_reserve_ids(hv_nodes *nodes, size_t count)
{
    return hv_id_map_reserve(&nodes->ids, nodes->memory, &nodes->lock, count);
}

uint32_t hv_nodes_find(const hv_nodes *nodes, uint64_t id)
{
    HV_ASSERT(N1, hv_mutex_is_mine(nodes->writer));
    return hv_id_map_find(&nodes->ids, id);
}

uint32_t hv_nodes_take(hv_nodes *nodes)
{
    uint32_t node = nodes->first_free;
    if (node == HV_NONE)
        node = nodes->limit++;
    else
        nodes->first_free = entry_of(nodes, node)->next_free;
    hv_node *entry = entry_to_change(nodes, node);
    entry->parent = entry->next_alias = HV_NONE;
    entry->children = 0;
    return node;
}

void hv_nodes_give_back(hv_nodes *nodes, uint32_t node)
{
    set_state(nodes, node, HV_FREE);
    list_as_free(nodes, node);
}

void hv_nodes_create(hv_nodes *nodes, uint32_t node, unsigned level)
{
    HV_ASSERT(N2, hv_state(nodes, node) == HV_FREE);
    entry_to_change(nodes, node)->level = (uint8_t)level;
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

void hv_nodes_doom_the_dead(hv_nodes *nodes)
{
    for (uint32_t node = 0; node < nodes->limit; node++)
        if (hv_state(nodes, node) == HV_DEAD)
            set_state(nodes, node, HV_DOOMED);
}

void hv_nodes_set_parent(hv_nodes *nodes, uint32_t node, uint32_t parent)
{
    hv_node *entry = entry_to_change(nodes, node);
    if (entry->parent != HV_NONE)
        entry_of(nodes, entry->parent)->children--;
    if (parent != HV_NONE)
        entry_of(nodes, parent)->children++;
    entry->parent = parent;
}

void hv_nodes_set_stamp(hv_nodes *nodes, uint32_t node, uint32_t stamp)
{
    hv_node *entry = entry_to_change(nodes, node);
    entry->stamp = stamp;
    entry->stored = true;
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
    entry_to_change(nodes, node)->id = id;
}

void hv_nodes_map_id(hv_nodes *nodes, uint32_t node)
{
    HV_ASSERT(N3, ids_are_changing(nodes) && hv_nodes_find(nodes, hv_id(nodes, node)) == HV_NONE);
    hv_id_map_add(&nodes->ids, node);
}

void hv_nodes_add_alias(hv_nodes *nodes, uint32_t owner, uint64_t id)
{
    uint32_t alias = hv_nodes_take(nodes);
    hv_node *head = entry_to_change(nodes, owner), *entry = entry_of(nodes, alias);
    hv_nodes_set_id(nodes, alias, id);
    entry->level = 0;
    entry->owner = entry->previous_alias = owner;
    entry->next_alias = head->next_alias;
    set_state(nodes, alias, HV_ALIAS);
    if (head->next_alias != HV_NONE)
        entry_of(nodes, head->next_alias)->previous_alias = alias;
    head->next_alias = alias;
    hv_nodes_map_id(nodes, alias);
}

static void free_alias(hv_nodes *nodes, uint32_t alias)
{
    hv_node *entry = entry_of(nodes, alias);
    entry_to_change(nodes, entry->previous_alias)->next_alias = entry->next_alias;
    if (entry->next_alias != HV_NONE)
        entry_of(nodes, entry->next_alias)->previous_alias = entry->previous_alias;
    hv_nodes_give_back(nodes, alias);
}

void hv_nodes_remove_id(hv_nodes *nodes, uint32_t node)
{
    HV_ASSERT(N3, ids_are_changing(nodes));
    hv_node *entry = entry_to_change(nodes, node);
    hv_id_map_remove(&nodes->ids, entry->id);
    if (entry->state == HV_ALIAS) {
        free_alias(nodes, node);
    } else if (entry->next_alias != HV_NONE) { /* The owner takes over its first alias's id. */
        uint64_t id = hv_id(nodes, entry->next_alias);
        hv_nodes_log_move(nodes, id);
        hv_id_map_redirect(&nodes->ids, id, node);
        hv_nodes_set_id(nodes, node, id);
        free_alias(nodes, entry->next_alias);
    }
}
