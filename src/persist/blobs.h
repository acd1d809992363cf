/* The index as blobs in a store: metadata, pages of the node table, and records.
 * docs/records.md specifies them. */
#ifndef HOPVEC_BLOBS_H
#define HOPVEC_BLOBS_H

#include "api/handle.h"
#include "base/hash.h"
#include "base/little_endian.h"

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

/* An entry of the node table, as stored. */
typedef struct hv_entry {
    uint64_t id;
    uint32_t parent, next, stamp;
    uint8_t state, level;
} hv_entry;

static inline hv_entry hv_page_entry(const uint8_t *page, size_t nth)
{
    const uint8_t *at = page + sizeof(uint64_t) + nth * HV_ENTRY_BYTES;
    return (hv_entry){
        hv_load64(at), hv_load32(at + 8), hv_load32(at + 12), hv_load32(at + 16), at[20], at[21]};
}

/* A page keeps the low half of its flush's stamp in the spare bytes of its first two entries. */
#define HV_PAGE_STAMP_LOW (sizeof(uint64_t) + HV_ENTRY_BYTES - 2)
#define HV_PAGE_STAMP_HIGH (HV_PAGE_STAMP_LOW + HV_ENTRY_BYTES)

static inline void hv_set_page_stamp(uint8_t *page, uint32_t stamp)
{
    for (size_t nth = 0; nth < 2; nth++) {
        page[HV_PAGE_STAMP_LOW + nth] = (uint8_t)(stamp >> 8 * nth);
        page[HV_PAGE_STAMP_HIGH + nth] = (uint8_t)(stamp >> 8 * (nth + 2));
    }
}

static inline uint32_t hv_page_stamp(const uint8_t *page)
{
    const uint8_t bytes[] = {page[HV_PAGE_STAMP_LOW], page[HV_PAGE_STAMP_LOW + 1],
                             page[HV_PAGE_STAMP_HIGH], page[HV_PAGE_STAMP_HIGH + 1]};
    return hv_load32(bytes);
}

/* What a blob's checksum is seeded with. */
static inline uint64_t hv_blob_seed(uint64_t key, uint32_t stamp)
{
    return hv_mix(key) ^ stamp;
}

/* A stand-in's has the complement of its stamp, so no reader can take it for the lost record. */
static inline uint32_t hv_stand_in_stamp(uint32_t stamp)
{
    return ~stamp;
}

/* ---- The first steps of creating and opening (index.c) ---- */

/* Close `*index` after a failure too; this keeps the message. */
void hv_close_quietly(hopvec_index *index);

/* An empty index, whose file appears with its first commit. `original` is as for hv_file_create().
 */
hopvec_status hv_start_new(const char *path, const hopvec_options *options, uint32_t sketch_bits,
                           const hv_file *original, hopvec_index **index);

/* A handle with a store and a layout, but no graph. With `findings`, its file may be damaged. */
hopvec_status hv_start_existing(const char *path, const hopvec_options *options,
                                hv_findings *findings, hopvec_index **index, hv_meta *meta);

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

/* Writes the record in index->blob, which is in the machine's byte order. */
hopvec_status hv_put_record(hopvec_index *index, const hopvec_store *file_store, uint32_t node,
                            uint32_t stamp);

/* Reads and verifies a record, or its stand-in, into the machine's byte order. */
hopvec_status hv_get_record(hopvec_index *index, uint32_t node, uint32_t stamp, hv_record *record);

/* The seed under which a blob's checksum is right. For a damaged blob it is a random number. */
uint64_t hv_seed_of_blob(const hopvec_index *index, const uint8_t *blob);

/* The pool's view of the store. */
hv_source hv_index_source(hopvec_index *index);

/* ---- The whole index; for the writer ---- */

/* flush.c: writes what has changed to the index's own store. */
hopvec_status hv_flush(hopvec_index *index);

/* flush.c: writes everything to a new file, renumbering the nodes to leave no gaps. If `omitted` is
 * not NULL, it counts the damaged records, which are left out. */
hopvec_status hv_write_copy(hopvec_index *index, const hopvec_store *file_store,
                            const hv_progress *progress, uint64_t *omitted);

/* load.c, with the gate closed: makes the graph what `meta` describes. Keeps unchanged records,
 * and unless the node table is `unsound` after a failed load, its unchanged pages too. */
hopvec_status hv_load(hopvec_index *index, const hv_meta *meta, bool unsound);

#endif
