/* Node numbers, the id map and alias chains. */
#include "graph/nodes/table.h"

#include "base/error.h"
#include "base/hash.h"
#include "os/fork.h"
#include "os/thread.h"

#include <string.h>

hopvec_status hv_nodes_init(hv_nodes *nodes, hv_memory *memory, size_t page_bytes)
{
    nodes->memory = memory;
    nodes->first_free = HV_NONE;
    nodes->per_page = hv_entries_per_page(page_bytes);
    nodes->salt = hv_unique(); /* So that nobody can choose ids that collide. */
    pthread_mutex_init(&nodes->lock, NULL);
    return hv_nodes_reserve_moves(nodes, HV_LEAST_MOVES);
}

void hv_nodes_clear(hv_nodes *nodes)
{
    hv_chunks_clear(&nodes->entries, nodes->memory);
    hv_release(nodes->memory, nodes->pages);
    hv_release(nodes->memory, nodes->buckets);
    nodes->pages = NULL;
    nodes->buckets = NULL;
    nodes->page_capacity = nodes->bucket_count = 0;
    nodes->limit = 0;
    nodes->id_count = 0;
    nodes->first_free = HV_NONE;
}

void hv_nodes_destroy(hv_nodes *nodes)
{
    hv_nodes_clear(nodes);
    hv_release(nodes->memory, nodes->moved);
    pthread_mutex_destroy(&nodes->lock);
}

hv_node *hv_node_to_change(hv_nodes *nodes, uint32_t node)
{
    nodes->pages[node / nodes->per_page].dirty = true;
    atomic_store_explicit(&nodes->changed, true, memory_order_relaxed);
    return hv_node_at(nodes, node);
}

hopvec_status hv_nodes_reserve(hv_nodes *nodes, size_t count)
{
    size_t pages = count / nodes->per_page + 1;
    if (pages > nodes->page_capacity) {
        pages += pages / 4;
        hv_page *grown = hv_reallocate(nodes->memory, nodes->pages, pages, sizeof *grown);
        if (!grown)
            return HOPVEC_NO_MEMORY;
        memset(grown + nodes->page_capacity, 0, (pages - nodes->page_capacity) * sizeof *grown);
        nodes->pages = grown;
        nodes->page_capacity = pages;
    }
    return hv_chunks_reserve(&nodes->entries, nodes->memory, count, HV_CHUNK * sizeof(hv_node));
}

uint32_t hv_nodes_take(hv_nodes *nodes)
{
    uint32_t node = nodes->first_free;
    if (node == HV_NONE)
        node = nodes->limit++;
    else
        nodes->first_free = hv_node_at(nodes, node)->next;
    hv_node *entry = hv_node_to_change(nodes, node);
    entry->parent = entry->next = HV_NONE;
    entry->children = 0;
    return node;
}

void hv_nodes_give_back(hv_nodes *nodes, uint32_t node)
{
    hv_node_to_change(nodes, node)->state = HV_FREE;
    hv_nodes_list_free(nodes, node);
}

static size_t home_bucket(const hv_nodes *nodes, uint64_t id, size_t bucket_count)
{
    return (size_t)((hv_mix(id ^ nodes->salt) >> 32) * bucket_count >> 32);
}

static size_t after(size_t bucket, size_t bucket_count)
{
    return bucket + 1 == bucket_count ? 0 : bucket + 1;
}

static void place(const hv_nodes *nodes, uint32_t *buckets, size_t count, uint32_t node)
{
    size_t bucket = home_bucket(nodes, hv_node_at(nodes, node)->id, count);
    while (buckets[bucket])
        bucket = after(bucket, count);
    buckets[bucket] = node + 1;
}

static hopvec_status resize_id_map(hv_nodes *nodes, size_t count)
{
    size_t bucket_count = count * 15 / 8 + 16;
    uint32_t *buckets = hv_allocate_zeroed(nodes->memory, bucket_count, sizeof *buckets);
    if (!buckets)
        return HOPVEC_NO_MEMORY;
    uint32_t *old = nodes->buckets;
    for (size_t bucket = 0; bucket < nodes->bucket_count; bucket++)
        if (old[bucket])
            place(nodes, buckets, bucket_count, old[bucket] - 1);
    pthread_mutex_lock(&nodes->lock);
    nodes->buckets = buckets;
    nodes->bucket_count = bucket_count;
    pthread_mutex_unlock(&nodes->lock);
    hv_release(nodes->memory, old);
    return HOPVEC_OK;
}

hopvec_status hv_nodes_reserve_ids(hv_nodes *nodes, size_t count)
{
    return count * 4 < nodes->bucket_count * 3 ? HOPVEC_OK : resize_id_map(nodes, count);
}

void hv_nodes_trim(hv_nodes *nodes)
{
    uint32_t limit = nodes->limit;
    while (limit && hv_state(nodes, limit - 1) == HV_FREE)
        limit--;
    nodes->limit = limit;
    hv_chunks_trim(&nodes->entries, nodes->memory, limit);
    nodes->first_free = HV_NONE;
    for (uint32_t node = limit; node--;)
        if (hv_state(nodes, node) == HV_FREE)
            hv_nodes_list_free(nodes, node);
    if (nodes->id_count < nodes->bucket_count / 4)
        (void)resize_id_map(nodes, nodes->id_count); /* A larger one serves as well. */
}

/* The bucket that holds `id`, or the empty one where the search for it ends. */
static size_t bucket_of(const hv_nodes *nodes, uint64_t id)
{
    size_t bucket = home_bucket(nodes, id, nodes->bucket_count);
    while (nodes->buckets[bucket] && hv_node_at(nodes, nodes->buckets[bucket] - 1)->id != id)
        bucket = after(bucket, nodes->bucket_count);
    return bucket;
}

uint32_t hv_nodes_find(const hv_nodes *nodes, uint64_t id)
{
    return nodes->bucket_count ? nodes->buckets[bucket_of(nodes, id)] - 1 : HV_NONE;
}

uint32_t hv_nodes_find_owner(hv_nodes *nodes, uint64_t id)
{
    pthread_mutex_lock(&nodes->lock);
    uint32_t node = hv_nodes_find(nodes, id);
    if (node != HV_NONE)
        node = hv_owner(nodes, node);
    pthread_mutex_unlock(&nodes->lock);
    return node;
}

bool hv_nodes_moved_id(hv_nodes *nodes, uint64_t nth, uint64_t *id)
{
    pthread_mutex_lock(&nodes->lock);
    bool kept = nth >= nodes->oldest_move && nodes->moves - nth <= nodes->moved_capacity;
    if (kept)
        *id = nodes->moved[nth % nodes->moved_capacity];
    pthread_mutex_unlock(&nodes->lock);
    return kept;
}

hopvec_status hv_nodes_reserve_moves(hv_nodes *nodes, size_t count)
{
    uint64_t *ring = hv_allocate(nodes->memory, count, sizeof *ring);
    if (!ring)
        return HOPVEC_NO_MEMORY;
    hv_defer_forks();
    pthread_mutex_lock(&nodes->lock);
    if (count > nodes->moved_capacity) {
        uint64_t *old = nodes->moved;
        if (nodes->moves - nodes->oldest_move > nodes->moved_capacity)
            nodes->oldest_move = nodes->moves - nodes->moved_capacity;
        for (uint64_t nth = nodes->oldest_move; nth < nodes->moves; nth++)
            ring[nth % count] = old[nth % nodes->moved_capacity];
        nodes->moved = ring;
        nodes->moved_capacity = count;
        ring = old;
    }
    pthread_mutex_unlock(&nodes->lock);
    hv_allow_forks();
    hv_release(nodes->memory, ring);
    return HOPVEC_OK;
}

void hv_nodes_log_move(hv_nodes *nodes, uint64_t id)
{
    if (hv_nodes_find(nodes, id) == HV_NONE)
        return;
    nodes->moved[nodes->moves % nodes->moved_capacity] = id;
    nodes->moves++;
}

void hv_nodes_begin_change(hv_nodes *nodes)
{
    pthread_mutex_lock(&nodes->lock);
    nodes->version++;
}

void hv_nodes_end_change(hv_nodes *nodes)
{
    nodes->finished_moves = nodes->moves;
    nodes->version++;
    pthread_mutex_unlock(&nodes->lock);
}

void hv_nodes_map_id(hv_nodes *nodes, uint32_t node)
{
    place(nodes, nodes->buckets, nodes->bucket_count, node);
    nodes->id_count++;
}

/* Closes the gap by moving later entries back, so that the map needs no tombstones. */
void hv_nodes_unmap_id(hv_nodes *nodes, uint64_t id)
{
    size_t count = nodes->bucket_count, gap = bucket_of(nodes, id);
    for (size_t at = after(gap, count); nodes->buckets[at]; at = after(at, count)) {
        size_t home = home_bucket(nodes, hv_node_at(nodes, nodes->buckets[at] - 1)->id, count);
        if ((at + count - home) % count >= (at + count - gap) % count) {
            nodes->buckets[gap] = nodes->buckets[at];
            gap = at;
        }
    }
    nodes->buckets[gap] = 0;
    nodes->id_count--;
}

void hv_nodes_add_alias(hv_nodes *nodes, uint32_t owner, uint32_t alias, uint64_t id)
{
    hv_node *head = hv_node_to_change(nodes, owner), *entry = hv_node_to_change(nodes, alias);
    entry->id = id;
    entry->level = 0;
    entry->parent = entry->previous = owner;
    entry->next = head->next;
    entry->state = HV_ALIAS;
    if (head->next != HV_NONE)
        hv_node_at(nodes, head->next)->previous = alias;
    head->next = alias;
    hv_nodes_map_id(nodes, alias);
}

static void free_alias(hv_nodes *nodes, uint32_t alias)
{
    hv_node *entry = hv_node_at(nodes, alias);
    hv_node_to_change(nodes, entry->previous)->next = entry->next;
    if (entry->next != HV_NONE)
        hv_node_at(nodes, entry->next)->previous = entry->previous;
    hv_nodes_give_back(nodes, alias);
}

void hv_nodes_remove_id(hv_nodes *nodes, uint32_t node)
{
    hv_node *entry = hv_node_to_change(nodes, node);
    hv_nodes_unmap_id(nodes, entry->id);
    if (entry->state == HV_ALIAS) {
        free_alias(nodes, node);
    } else if (entry->next != HV_NONE) {
        uint64_t heir = hv_node_at(nodes, entry->next)->id;
        hv_nodes_log_move(nodes, heir);
        nodes->buckets[bucket_of(nodes, heir)] = node + 1;
        entry->id = heir;
        free_alias(nodes, entry->next);
    }
}
