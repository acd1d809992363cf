/* A hash table from each id to the node or alias that holds it. It stores only node numbers, and
 * reads their ids from the node table's entries. The table's lock guards it. */
#ifndef HOPVEC_GRAPH_NODES_ID_MAP_H
#define HOPVEC_GRAPH_NODES_ID_MAP_H

#include "graph/nodes/entry.h"

#include <pthread.h>

typedef struct hv_id_map {
    const hv_chunks *entries;
    uint32_t *buckets; /* Open addressing; node + 1, or 0. */
    size_t bucket_count;
    uint64_t salt;
    _Atomic uint64_t count;
} hv_id_map;

void hv_id_map_init(hv_id_map *map, const hv_chunks *entries);

/* Both leave it empty and usable. The first keeps the memory. */
void hv_id_map_clear(hv_id_map *map);
void hv_id_map_free(hv_id_map *map, hv_memory *memory);

/* Writer: makes room for `count` ids; and gives up most of the room that is unused. They take
 * `lock` only to put the new buckets in place. */
hopvec_status hv_id_map_reserve(hv_id_map *map, hv_memory *memory, pthread_mutex_t *lock,
                                size_t count);
void hv_id_map_trim(hv_id_map *map, hv_memory *memory, pthread_mutex_t *lock);

/* HV_NONE if it is absent. */
uint32_t hv_id_map_find(const hv_id_map *map, uint64_t id);

/* The node's id is absent, and there is room. */
void hv_id_map_add(hv_id_map *map, uint32_t node);

/* For both, `id` is present. The second is for a node that is about to get that id. */
void hv_id_map_remove(hv_id_map *map, uint64_t id);
void hv_id_map_redirect(hv_id_map *map, uint64_t id, uint32_t node);

#endif
