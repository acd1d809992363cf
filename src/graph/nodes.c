/* Node numbers, the id map and alias chains. */
#include "graph/nodes.h"

#include "bytes.h"
#include "error.h"
#include "os/thread.h"

#include <string.h>

void hv_nodes_init(hv_nodes *nodes, hv_memory *memory, size_t page_bytes)
{
    nodes->memory = memory;
    nodes->first_free = HV_NONE;
    nodes->per_page = (page_bytes - sizeof(uint64_t)) / HV_ENTRY_BYTES;
    nodes->salt = hv_unique(); /* So that nobody can choose ids that collide. */
    pthread_mutex_init(&nodes->lock, NULL);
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
    hv_node *entry = hv_node_to_change(nodes, node);
    entry->state = HV_FREE;
    entry->next = nodes->first_free;
    nodes->first_free = node;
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

hopvec_status hv_nodes_reserve_ids(hv_nodes *nodes, size_t count)
{
    if (count * 4 < nodes->bucket_count * 3)
        return HOPVEC_OK;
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

void hv_nodes_begin_change(hv_nodes *nodes)
{
    pthread_mutex_lock(&nodes->lock);
    nodes->version++;
}

void hv_nodes_end_change(hv_nodes *nodes)
{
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
        nodes->buckets[bucket_of(nodes, heir)] = node + 1;
        entry->id = heir;
        free_alias(nodes, entry->next);
    }
}
