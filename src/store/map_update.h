/* Moving a file's maps to another commit, at the cost of the pages that differ. It verifies all
 * that a load does. */
#ifndef HOPVEC_STORE_MAP_UPDATE_H
#define HOPVEC_STORE_MAP_UPDATE_H

#include "store/map.h"

typedef struct hv_map_target {
    hv_blocks *blocks; /* Their size is that with which the maps were made. */
    const hv_header *header;
    /* If set, it is told each odd key that is in another block now. */
    void (*moved)(void *context, uint64_t key);
    void *context;
} hv_map_target;

/* `used` has the blocks that `maps` name, before and after. A failure changes neither. Nobody else
 * may be using them. */
hopvec_status hv_maps_update(hv_map maps[2], hv_block_set *used, const hv_map_target *target);

#endif
