/* The index as blobs in a store: metadata, pages of the node table, and records. docs/records.md
 * specifies them. Each begins with a checksum of the rest, seeded with its key and stamp, so that a
 * misplaced or stale blob is caught like a damaged one. */
#ifndef HOPVEC_PERSIST_BLOBS_H
#define HOPVEC_PERSIST_BLOBS_H

#include "base/hash.h"
#include "persist/storage.h"

#define HV_CHECKSUM_BYTES 8
#define HV_META_KEY 0

static inline uint64_t hv_page_key(uint64_t page)
{
    return 2 * page + 1;
}

static inline uint64_t hv_record_key(uint64_t node)
{
    return 2 * node + 2;
}

static inline uint64_t hv_blob_seed(uint64_t key, uint32_t stamp)
{
    return hv_mix(key) ^ stamp;
}

/* Sets a blob's checksum, and writes it. */
hopvec_status hv_put_blob(hv_storage *storage, uint64_t key, uint32_t stamp, uint8_t *blob,
                          size_t size);
bool hv_blob_verifies(const hv_storage *storage, uint64_t key, uint32_t stamp, const uint8_t *blob,
                      size_t size);

/* The seed under which a page's or record's checksum is right; if it is damaged, a random one. */
uint64_t hv_seed_of_blob(const hv_storage *storage, const uint8_t *blob);

/* These verify what they read. A record, or its stand-in, comes in the machine's byte order. */
hopvec_status hv_get_page(hv_storage *storage, size_t page, uint8_t *bytes);
hopvec_status hv_get_record(hv_storage *storage, uint32_t node, uint32_t stamp, hv_record *record);

/* It leaves `record` as it rests, in little-endian and with its checksum. */
hopvec_status hv_put_record(hv_storage *storage, uint32_t node, uint32_t stamp, hv_record *record);

/* The pool's view of the store. */
hv_source hv_source_of(hv_storage *storage);

#endif
