/* Reading and writing single pages and records. */
#include "persist/blobs.h"

#include "base/little_endian.h"
#include "checksum.h"

#include <string.h>

/* A stand-in's has the complement of its stamp, so no reader can take it for the lost record. */
static uint32_t stand_in_stamp(uint32_t stamp)
{
    return ~stamp;
}

static uint64_t checksum(const hv_storage *storage, const uint8_t *blob, size_t size, uint64_t seed)
{
    return storage->graph->kernels->checksum(blob + HV_CHECKSUM_BYTES, size - HV_CHECKSUM_BYTES,
                                             seed);
}

hopvec_status hv_put_blob(hv_storage *storage, uint64_t key, uint32_t stamp, uint8_t *blob,
                          size_t size)
{
    hv_store64(blob, checksum(storage, blob, size, hv_blob_seed(key, stamp)));
    return hv_storage_put(storage, key, blob, size);
}

bool hv_blob_verifies(const hv_storage *storage, uint64_t key, uint32_t stamp, const uint8_t *blob,
                      size_t size)
{
    return hv_load64(blob) == checksum(storage, blob, size, hv_blob_seed(key, stamp));
}

uint64_t hv_seed_of_blob(const hv_storage *storage, const uint8_t *blob)
{
    size_t size = storage->graph->layout.bytes;
    return hv_checksum_seed(hv_load64(blob), checksum(storage, blob, size, 0),
                            size - HV_CHECKSUM_BYTES);
}

static hopvec_status fail_blob(const hv_storage *storage, uint64_t key, const char *fault)
{
    return HV_FAIL(HOPVEC_CORRUPT, "%s: %s %llu %s", storage->graph->name,
                   key % 2 ? "node table page" : "record", (unsigned long long)(key - 1) / 2,
                   fault);
}

static hopvec_status get_unverified(hv_storage *storage, uint64_t key, uint8_t *blob)
{
    size_t size, expected = storage->graph->layout.bytes;
    bool found;
    HV_TRY(hv_storage_get(storage, key, blob, expected, &size, &found));
    if (!found)
        return fail_blob(storage, key, "is missing");
    return size == expected ? HOPVEC_OK : fail_blob(storage, key, "has the wrong size");
}

hopvec_status hv_get_page(hv_storage *storage, size_t page, uint8_t *bytes)
{
    uint64_t key = hv_page_key(page);
    HV_TRY(get_unverified(storage, key, bytes));
    if (!hv_blob_verifies(storage, key, 0, bytes, storage->graph->layout.bytes))
        return fail_blob(storage, key, "fails its checksum");
    return HOPVEC_OK;
}

hopvec_status hv_get_record(hv_storage *storage, uint32_t node, uint32_t stamp, hv_record *record)
{
    const hv_layout *layout = &storage->graph->layout;
    uint64_t key = hv_record_key(node);
    uint8_t *blob = (uint8_t *)record;
    HV_TRY(get_unverified(storage, key, blob));
    bool lost = !hv_blob_verifies(storage, key, stamp, blob, layout->bytes);
    if (lost && !hv_blob_verifies(storage, key, stand_in_stamp(stamp), blob, layout->bytes))
        return fail_blob(storage, key, "fails its checksum");
    hv_record_swap(layout, record);
    record->lost = lost;
    return HOPVEC_OK;
}

hopvec_status hv_put_record(hv_storage *storage, uint32_t node, uint32_t stamp, hv_record *record)
{
    const hv_layout *layout = &storage->graph->layout;
    hv_record_swap(layout, record);
    return hv_put_blob(storage, hv_record_key(node), record->lost ? stand_in_stamp(stamp) : stamp,
                       (uint8_t *)record, layout->bytes);
}

/* ---- For the pool ---------------------------------------------------------------------------- */

static bool record_exists(void *context, uint32_t node)
{
    return hv_has_record(&((hv_storage *)context)->graph->nodes, node);
}

static hopvec_status read_record(void *context, uint32_t node, uint8_t *frame)
{
    hv_storage *storage = context;
    const hv_nodes *nodes = &storage->graph->nodes;
    hv_record *record = (hv_record *)frame;
    HV_TRY(hv_get_record(storage, node, hv_node_at(nodes, node)->stamp, record));
    uint32_t limit = hv_node_limit(nodes);
    bool beyond = record->down + 1 > limit || record->up + 1 > limit; /* HV_NONE wraps to 0. */
    for (size_t position = 0; position < HV_LINKS; position++)
        beyond |= record->links[position] >= limit;
    return beyond ? fail_blob(storage, hv_record_key(node), "links to no node") : HOPVEC_OK;
}

static hopvec_status write_record(void *context, uint32_t node, const uint8_t *frame)
{
    hv_storage *storage = context;
    const hv_graph *graph = storage->graph;
    return hv_put_record(storage, node, hv_node_at(&graph->nodes, node)->stamp,
                         memcpy(storage->buffer, frame, graph->layout.bytes));
}

static void prefetch_record(void *storage, uint32_t node)
{
    hv_storage_prefetch(storage, hv_record_key(node));
}

hv_source hv_source_of(hv_storage *storage)
{
    return (hv_source){storage,
                       record_exists,
                       read_record,
                       write_record,
                       .any_thread_writes = storage->kind == HV_STORAGE_FILE,
                       .prefetch = storage->store.prefetch ? prefetch_record : NULL};
}
