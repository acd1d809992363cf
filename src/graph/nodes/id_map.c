/* Linear hashing (Litwin, VLDB 1980) with chains, and a bucket for each id: it grows by splitting
 * one bucket at a time, so no add rehashes more than a few ids. */
#include "graph/nodes/id_map.h"

#include "base/hash.h"
#include "graph/tuning.h"
#include "os/thread.h"

/* A bucket, or a node's place in its chain: the next node + 1, or 0. */
typedef _Atomic uint32_t chain_link;

static chain_link *head_of(const hv_id_map *map, uint32_t bucket)
{
    hv_entry_chunk *chunk = hv_chunk_at(map->entries, bucket / HV_ENTRIES_PER_CHUNK);
    return &chunk->buckets[bucket % HV_ENTRIES_PER_CHUNK];
}

static chain_link *link_after(const hv_id_map *map, uint32_t node)
{
    hv_entry_chunk *chunk = hv_chunk_at(map->entries, node / HV_ENTRIES_PER_CHUNK);
    return &chunk->next_in_bucket[node % HV_ENTRIES_PER_CHUNK];
}

static uint32_t follow(const chain_link *link)
{
    return atomic_load_explicit(link, memory_order_relaxed) - 1; /* 0 wraps to HV_NONE. */
}

static void point(chain_link *link, uint32_t node)
{
    atomic_store_explicit(link, node + 1, memory_order_relaxed);
}

static uint64_t id_of(const hv_id_map *map, uint32_t node)
{
    return atomic_load_explicit(&hv_entry_at(map->entries, node)->id, memory_order_relaxed);
}

/* The least run of ones that is no less than `bucket`. */
static uint32_t mask_up_to(uint32_t bucket)
{
    return bucket ? UINT32_MAX >> __builtin_clz(bucket) : 0;
}

static inline chain_link *head_for(const hv_id_map *map, uint64_t id, uint32_t bucket_count)
{
    uint32_t mask = mask_up_to(bucket_count - 1);
    uint32_t bucket = (uint32_t)hv_mix(id ^ map->salt) & mask;
    return head_of(map, bucket < bucket_count ? bucket : bucket & mask >> 1);
}

uint32_t hv_id_map_find(const hv_id_map *map, uint64_t id, uint32_t limit)
{
    uint32_t bucket_count = atomic_load_explicit(&map->bucket_count, memory_order_acquire);
    uint32_t node = bucket_count ? follow(head_for(map, id, bucket_count)) : HV_NONE;
    for (uint32_t steps = 0; node < limit && steps < limit; steps++) {
        if (id_of(map, node) == id)
            return node;
        node = follow(link_after(map, node));
    }
    return HV_NONE;
}

static void prefetch_node(const hv_id_map *map, uint32_t node)
{
    HV_PREFETCH(hv_entry_at(map->entries, node));
    HV_PREFETCH(link_after(map, node));
}

/* Takes one step along each chain in turn, so that their cache misses overlap. */
void hv_id_map_find_many(const hv_id_map *map, const uint64_t *ids, size_t count, uint32_t limit,
                         uint32_t *found)
{
    uint32_t bucket_count = atomic_load_explicit(&map->bucket_count, memory_order_acquire);
    struct {
        uint32_t nth, node;
    } pending[HV_LOOK_UPS_AT_ONCE];
    size_t left = 0;
    for (size_t nth = 0; nth < count; nth++) {
        found[nth] = HV_NONE;
        if (bucket_count)
            HV_PREFETCH(head_for(map, ids[nth], bucket_count));
    }
    for (uint32_t nth = 0; bucket_count && nth < count; nth++) {
        pending[left].nth = nth;
        pending[left].node = follow(head_for(map, ids[nth], bucket_count));
        left += pending[left].node < limit;
    }
    for (uint32_t steps = 0; left && steps < limit; steps++) {
        size_t kept = 0;
        for (size_t at = 0; at < left; at++)
            prefetch_node(map, pending[at].node);
        for (size_t at = 0; at < left; at++) {
            uint32_t nth = pending[at].nth, node = pending[at].node;
            bool is_it = id_of(map, node) == ids[nth];
            found[nth] = is_it ? node : HV_NONE;
            pending[kept].nth = nth;
            pending[kept].node = follow(link_after(map, node));
            kept += !is_it & (pending[kept].node < limit);
        }
        left = kept;
    }
}

/* ---- For the writer -------------------------------------------------------------------------- */

static uint32_t buckets_in_use(const hv_id_map *map)
{
    return atomic_load_explicit(&map->bucket_count, memory_order_relaxed);
}

/* The release brings a reader the chunks that hold them. */
static void use_buckets(hv_id_map *map, uint32_t count)
{
    atomic_store_explicit(&map->bucket_count, count, memory_order_release);
}

static uint64_t ids_in(const hv_id_map *map)
{
    return atomic_load_explicit(&map->count, memory_order_relaxed);
}

static void set_count(hv_id_map *map, uint64_t count)
{
    atomic_store_explicit(&map->count, count, memory_order_relaxed);
}

void hv_id_map_init(hv_id_map *map, const hv_chunks *entries)
{
    map->entries = entries;
    map->salt = hv_unique(); /* So that nobody can choose ids that collide. */
}

void hv_id_map_clear(hv_id_map *map)
{
    for (uint32_t bucket = buckets_in_use(map); bucket--;)
        point(head_of(map, bucket), HV_NONE);
    use_buckets(map, 0);
    set_count(map, 0);
}

void hv_id_map_expect(hv_id_map *map, size_t count)
{
    if (ids_in(map) == 0)
        use_buckets(map, (uint32_t)count);
}

void hv_id_map_prefetch(const hv_id_map *map, uint64_t far_id, uint64_t near_id)
{
    if (!buckets_in_use(map))
        return;
    HV_PREFETCH(head_for(map, far_id, buckets_in_use(map)));
    uint32_t node = follow(head_for(map, near_id, buckets_in_use(map)));
    if (node != HV_NONE)
        prefetch_node(map, node);
}

static void chain(hv_id_map *map, uint32_t node)
{
    chain_link *head = head_for(map, id_of(map, node), buckets_in_use(map));
    point(link_after(map, node), follow(head));
    point(head, node);
}

/* Adds a bucket, which takes its share of the one whose number lacks only its highest bit. */
static void split(hv_id_map *map)
{
    uint32_t added = buckets_in_use(map);
    chain_link *head = head_of(map, added & mask_up_to(added) >> 1);
    uint32_t node = follow(head);
    point(head, HV_NONE);
    use_buckets(map, added + 1);
    while (node != HV_NONE) {
        uint32_t next = follow(link_after(map, node));
        chain(map, node);
        node = next;
    }
}

void hv_id_map_add(hv_id_map *map, uint32_t node)
{
    set_count(map, ids_in(map) + 1);
    if (buckets_in_use(map) < ids_in(map))
        split(map);
    chain(map, node);
}

void hv_id_map_remove(hv_id_map *map, uint32_t node)
{
    chain_link *link = head_for(map, id_of(map, node), buckets_in_use(map));
    while (follow(link) != node)
        link = link_after(map, follow(link));
    point(link, follow(link_after(map, node)));
    set_count(map, ids_in(map) - 1);
}
