/* A hash table from each id to the node or alias that holds it. It stores only node numbers, and
 * reads their ids from the node table's entries. Its buckets and chains lie in the entries' chunks,
 * so it has room for as many ids as there are entries, and nothing that a reader sees is ever freed
 * under it. The table's seqlock guards it. */
#ifndef HOPVEC_GRAPH_NODES_ID_MAP_H
#define HOPVEC_GRAPH_NODES_ID_MAP_H

#include "graph/nodes/entry.h"

typedef struct hv_id_map {
    const hv_chunks *entries;
    uint64_t salt;
    _Atomic uint32_t bucket_count; /* The others hold 0. */
    _Atomic uint64_t count;
} hv_id_map;

void hv_id_map_init(hv_id_map *map, const hv_chunks *entries);

/* Leaves it empty and usable. Nobody else may be using it. */
void hv_id_map_clear(hv_id_map *map);

/* Spares an empty map the steps of growing to `count` ids, for which there are entries. */
void hv_id_map_expect(hv_id_map *map, size_t count);

/* HV_NONE if it is absent. `limit` is the table's. Beside a change the answer may be wrong, but it
 * comes, and from no entry beyond that limit. */
uint32_t hv_id_map_find(const hv_id_map *map, uint64_t id, uint32_t limit);

/* The same for up to HV_LOOK_UPS_AT_ONCE ids, and sooner than one by one. */
void hv_id_map_find_many(const hv_id_map *map, const uint64_t *ids, size_t count, uint32_t limit,
                         uint32_t *found);

/* For the writer's look-ups in a row: starts to fetch the bucket of one id, and the first node in
 * that of another, which was the far one some calls ago. */
void hv_id_map_prefetch(const hv_id_map *map, uint64_t far_id, uint64_t near_id);

/* The node's id is absent. */
void hv_id_map_add(hv_id_map *map, uint32_t node);

/* The node is present, and still has the id with which it was added. */
void hv_id_map_remove(hv_id_map *map, uint32_t node);

#endif
