/* Linear probing, at most three quarters full. */
#include "graph/nodes/id_map.h"

#include "base/hash.h"
#include "os/thread.h"

#include <string.h>

void hv_id_map_init(hv_id_map *map, const hv_chunks *entries)
{
    map->entries = entries;
    map->salt = hv_unique(); /* So that nobody can choose ids that collide. */
}

void hv_id_map_clear(hv_id_map *map)
{
    if (map->buckets)
        memset(map->buckets, 0, map->bucket_count * sizeof *map->buckets);
    map->count = 0;
}

void hv_id_map_free(hv_id_map *map, hv_memory *memory)
{
    hv_release(memory, map->buckets);
    map->buckets = NULL;
    map->bucket_count = 0;
    map->count = 0;
}

static uint64_t id_in(const hv_id_map *map, uint32_t bucket_value)
{
    return hv_entry_at(map->entries, bucket_value - 1)->id;
}

static size_t home_bucket(const hv_id_map *map, uint64_t id, size_t bucket_count)
{
    return (size_t)((hv_mix(id ^ map->salt) >> 32) * bucket_count >> 32);
}

static size_t after(size_t bucket, size_t bucket_count)
{
    return bucket + 1 == bucket_count ? 0 : bucket + 1;
}

static void place(const hv_id_map *map, uint32_t *buckets, size_t bucket_count, uint32_t value)
{
    size_t bucket = home_bucket(map, id_in(map, value), bucket_count);
    while (buckets[bucket])
        bucket = after(bucket, bucket_count);
    buckets[bucket] = value;
}

/* A little over half full. It lies outside the cache's budget, so it grows by less than double. */
static hopvec_status resize(hv_id_map *map, hv_memory *memory, pthread_mutex_t *lock, size_t count)
{
    size_t bucket_count = count * 15 / 8 + 16;
    uint32_t *buckets = hv_allocate_zeroed(memory, bucket_count, sizeof *buckets);
    if (!buckets)
        return HOPVEC_NO_MEMORY;
    uint32_t *old = map->buckets;
    for (size_t bucket = 0; bucket < map->bucket_count; bucket++)
        if (old[bucket])
            place(map, buckets, bucket_count, old[bucket]);
    pthread_mutex_lock(lock);
    map->buckets = buckets;
    map->bucket_count = bucket_count;
    pthread_mutex_unlock(lock);
    hv_release(memory, old);
    return HOPVEC_OK;
}

hopvec_status hv_id_map_reserve(hv_id_map *map, hv_memory *memory, pthread_mutex_t *lock,
                                size_t count)
{
    return count * 4 < map->bucket_count * 3 ? HOPVEC_OK : resize(map, memory, lock, count);
}

void hv_id_map_trim(hv_id_map *map, hv_memory *memory, pthread_mutex_t *lock)
{
    if (map->count < map->bucket_count / 4)
        (void)resize(map, memory, lock, map->count); /* A larger one serves as well. */
}

/* The bucket that holds `id`, or the empty one where the search for it ends. */
static size_t bucket_of(const hv_id_map *map, uint64_t id)
{
    size_t bucket = home_bucket(map, id, map->bucket_count);
    while (map->buckets[bucket] && id_in(map, map->buckets[bucket]) != id)
        bucket = after(bucket, map->bucket_count);
    return bucket;
}

uint32_t hv_id_map_find(const hv_id_map *map, uint64_t id)
{
    return map->bucket_count ? map->buckets[bucket_of(map, id)] - 1 : HV_NONE;
}

void hv_id_map_add(hv_id_map *map, uint32_t node)
{
    place(map, map->buckets, map->bucket_count, node + 1);
    map->count++;
}

/* Closes the gap by moving later entries back, so that the map needs no tombstones. */
void hv_id_map_remove(hv_id_map *map, uint64_t id)
{
    size_t count = map->bucket_count, gap = bucket_of(map, id);
    for (size_t at = after(gap, count); map->buckets[at]; at = after(at, count)) {
        size_t home = home_bucket(map, id_in(map, map->buckets[at]), count);
        if ((at + count - home) % count >= (at + count - gap) % count) {
            map->buckets[gap] = map->buckets[at];
            gap = at;
        }
    }
    map->buckets[gap] = 0;
    map->count--;
}

void hv_id_map_redirect(hv_id_map *map, uint64_t id, uint32_t node)
{
    map->buckets[bucket_of(map, id)] = node + 1;
}
