/* What is left of a damaged index: the entries of its node table that can be shown to belong to the
 * last commit, and a way to their records. docs/recovery.md explains the proofs. */
#ifndef HOPVEC_PERSIST_REMAINS_H
#define HOPVEC_PERSIST_REMAINS_H

#include "graph/nodes/table_pages.h"
#include "persist/meta.h"

/* A block, by the seed under which its checksum is right. That gives its blob's key and stamp. */
typedef struct hv_found_blob {
    uint64_t seed;
    uint64_t checksum;
    uint32_t block;
} hv_found_blob;

typedef struct hv_remains {
    hv_storage *source; /* Its graph has a layout, but no nodes. */
    hv_meta meta;
    hv_findings *findings;
    const hv_progress *progress;

    hv_found_blob *blobs; /* Every block, in order of seeds; only if the file's maps are damaged. */
    size_t blob_count;
    hv_stored_entry *entries; /* Up to the node limit. Those that were lost are free. */
    uint64_t lost_entries;
} hv_remains;

/* `remains` is zeroed but for its first four fields. Free it also after a failure. */
hopvec_status hv_remains_gather(hv_remains *remains);
void hv_remains_free(hv_remains *remains);

/* As hv_get_record(), for a node whose entry has one. */
hopvec_status hv_remains_get_record(hv_remains *remains, uint32_t node, hv_record *record);

/* Whether a failed read is damage to go on past. A disk's bad sector gives HOPVEC_IO, but from a
 * host's store that may mean anything. */
static inline bool hv_is_damage(const hv_remains *remains, hopvec_status status)
{
    return status == HOPVEC_CORRUPT || (status == HOPVEC_IO && remains->source->file);
}

#endif
