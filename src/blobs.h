/* The index as blobs in a store: metadata, pages of the node table, and records.
 * docs/records.md specifies them. */
#ifndef HOPVEC_BLOBS_H
#define HOPVEC_BLOBS_H

#include "index.h"

#define HV_META_KEY 0

static inline uint64_t hv_page_key(uint64_t page)
{
    return 2 * page + 1;
}

static inline uint64_t hv_record_key(uint64_t node)
{
    return 2 * node + 2;
}

typedef struct hv_meta {
    uint32_t dim, metric, vector_type, bits, ef_construction;
    uint32_t node_limit, entry, root, sweep_position;
    uint64_t seed;
    uint64_t stamp;
    uint64_t page_sum; /* Of the pages' checksums, so that a stale page is caught. */
    hv_user_data user_data;
} hv_meta;

/* ---- Single blobs (blobs.c) ---- */

/* Adds what was being done to the message of a failed callback of the index's own store. */
hopvec_status hv_store_outcome(const hopvec_index *index, hopvec_status status, const char *action);
void *hv_call_context(void);

/* `file_store` is another file to write to, or NULL for the index's own store. */
hopvec_status hv_put_meta(hopvec_index *index, const hopvec_store *file_store, const hv_meta *meta);
hopvec_status hv_get_meta(hopvec_index *index, hv_meta *meta);

/* Checksums index->blob and writes it. */
hopvec_status hv_put_blob(hopvec_index *index, const hopvec_store *file_store, uint64_t key,
                          uint32_t stamp);

/* Reads a blob and verifies its checksum. */
hopvec_status hv_get_blob(hopvec_index *index, uint64_t key, uint32_t stamp, uint8_t *blob);

/* The pool's view of the store. */
hv_source hv_index_source(hopvec_index *index);

/* ---- The whole index; for the writer ---- */

/* flush.c: writes what has changed to the index's own store. */
hopvec_status hv_flush(hopvec_index *index);

/* flush.c: writes everything to a new file, renumbering the nodes to leave no gaps. */
hopvec_status hv_write_copy(hopvec_index *index, const hopvec_store *file_store,
                            const hv_progress *progress);

/* load.c, with the gate closed: makes the graph what `meta` describes. Keeps unchanged records,
 * and unless the node table is `unsound` after a failed load, its unchanged pages too. */
hopvec_status hv_load(hopvec_index *index, const hv_meta *meta, bool unsound);

#endif
