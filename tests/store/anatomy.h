/* Where each part of a sound index file lies, so that tests can damage it and know the cost. */
#ifndef HOPVEC_TESTS_ANATOMY_H
#define HOPVEC_TESTS_ANATOMY_H

#include "graph/nodes/table_pages.h"
#include "support/contents.h"

#define MAX_NODES (2 * MAX_IDS)

typedef struct node_place {
    uint64_t id;
    uint32_t owner; /* The node whose record has the id's vector, or HV_NONE if it has no id. */
    uint32_t above; /* For an owner, the live node of level 1 with the same vector, or HV_NONE. */
    hv_node_state state;
    unsigned level;
    uint32_t record_block, page_block;
} node_place;

typedef struct anatomy {
    uint8_t *image;
    size_t size, blob_bytes, per_page;
    uint32_t blocks, node_count, root, entry;
    uint32_t map_roots[2]; /* The blocks of the even map's and the odd map's. */
    node_place nodes[MAX_NODES];
} anatomy;

anatomy *dissect(const char *path);
void anatomy_free(anatomy *file);

size_t block_offset(const anatomy *file, uint32_t block);

/* Flips one bit of a block, in the file at `path`. It is among the first 256 bytes, which every
 * kind of page has. */
void flip_a_bit(const char *path, const anatomy *file, uint32_t block, uint64_t *seed);

/* Collects what a check or a salvage reports. */
typedef struct damage_log {
    unsigned count, ids;
    bool lost[MAX_IDS];
} damage_log;

hopvec_job logging_job(damage_log *log);

#endif
