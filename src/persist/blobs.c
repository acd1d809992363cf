/* Reading and writing single blobs. Each begins with a checksum of the rest, seeded with its key
 * and stamp, so that a misplaced or stale blob is caught like a damaged one. */
#include "persist/blobs.h"

#include "checksum.h"

#include <string.h>

#define CHECKSUM_BYTES 8
#define META_BYTES 80 /* Before the user data. */

static _Thread_local void *call_context;

void *hopvec_set_call_context(void *call)
{
    void *previous = call_context;
    call_context = call;
    return previous;
}

void *hv_call_context(void)
{
    return call_context;
}

hopvec_status hv_store_outcome(const hopvec_index *index, hopvec_status status, const char *action)
{
    if (status == HOPVEC_OK || !index->host_store) /* A file says for itself what went wrong. */
        return status;
    return HV_FAIL(status == HOPVEC_NOT_FOUND ? HOPVEC_IO : status, "%s failed to %s: %s",
                   index->name, action, hopvec_status_name(status));
}

static uint64_t checksum(const hopvec_index *index, const uint8_t *blob, size_t size, uint64_t key,
                         uint32_t stamp)
{
    return index->graph.kernels->checksum(blob + CHECKSUM_BYTES, size - CHECKSUM_BYTES,
                                          hv_blob_seed(key, stamp));
}

static hopvec_status put(hopvec_index *index, const hopvec_store *file_store, uint64_t key,
                         uint32_t stamp, uint8_t *blob, size_t size)
{
    hv_store64(blob, checksum(index, blob, size, key, stamp));
    if (file_store)
        return file_store->put(file_store->context, NULL, key, blob, size);
    hopvec_status status = index->store.put(index->store.context, call_context, key, blob, size);
    return hv_store_outcome(index, status, "write");
}

hopvec_status hv_put_blob(hopvec_index *index, const hopvec_store *file_store, uint64_t key,
                          uint32_t stamp)
{
    return put(index, file_store, key, stamp, index->blob, index->graph.layout.bytes);
}

static hopvec_status fail_blob(const hopvec_index *index, uint64_t key, const char *fault)
{
    return HV_FAIL(HOPVEC_CORRUPT, "%s: %s %llu %s", index->name,
                   key % 2 ? "node table page" : "record", (unsigned long long)(key - 1) / 2,
                   fault);
}

static hopvec_status get_unverified(hopvec_index *index, uint64_t key, uint8_t *blob)
{
    size_t size = 0, expected = index->graph.layout.bytes;
    hopvec_status status =
        index->store.get(index->store.context, call_context, key, blob, expected, &size);
    if (status == HOPVEC_NOT_FOUND)
        return fail_blob(index, key, "is missing");
    HV_TRY(hv_store_outcome(index, status, "read"));
    return size == expected ? HOPVEC_OK : fail_blob(index, key, "has the wrong size");
}

static bool verifies(const hopvec_index *index, const uint8_t *blob, uint64_t key, uint32_t stamp)
{
    return hv_load64(blob) == checksum(index, blob, index->graph.layout.bytes, key, stamp);
}

hopvec_status hv_get_blob(hopvec_index *index, uint64_t key, uint32_t stamp, uint8_t *blob)
{
    HV_TRY(get_unverified(index, key, blob));
    return verifies(index, blob, key, stamp) ? HOPVEC_OK
                                             : fail_blob(index, key, "fails its checksum");
}

hopvec_status hv_get_record(hopvec_index *index, uint32_t node, uint32_t stamp, hv_record *record)
{
    uint64_t key = hv_record_key(node);
    uint8_t *blob = (uint8_t *)record;
    HV_TRY(get_unverified(index, key, blob));
    bool lost = !verifies(index, blob, key, stamp);
    if (lost && !verifies(index, blob, key, hv_stand_in_stamp(stamp)))
        return fail_blob(index, key, "fails its checksum");
    hv_record_swap(&index->graph.layout, record);
    record->lost = lost;
    return HOPVEC_OK;
}

hopvec_status hv_put_record(hopvec_index *index, const hopvec_store *file_store, uint32_t node,
                            uint32_t stamp)
{
    hv_record *record = (hv_record *)index->blob;
    hv_record_swap(&index->graph.layout, record);
    return hv_put_blob(index, file_store, hv_record_key(node),
                       record->lost ? hv_stand_in_stamp(stamp) : stamp);
}

uint64_t hv_seed_of_blob(const hopvec_index *index, const uint8_t *blob)
{
    size_t size = index->graph.layout.bytes - CHECKSUM_BYTES;
    return hv_checksum_seed(hv_load64(blob),
                            index->graph.kernels->checksum(blob + CHECKSUM_BYTES, size, 0), size);
}

hopvec_status hv_put_meta(hopvec_index *index, const hopvec_store *file_store, const hv_meta *meta)
{
    uint8_t blob[META_BYTES + HOPVEC_MAX_USER_DATA];
    const uint32_t words[] = {HOPVEC_FORMAT_VERSION,
                              0, /* Required features. */
                              meta->dim,
                              meta->metric,
                              meta->vector_type,
                              meta->bits,
                              meta->ef_construction,
                              meta->node_limit,
                              meta->entry,
                              meta->root,
                              meta->sweep_position,
                              (uint32_t)meta->user_data.size};
    for (size_t nth = 0; nth < sizeof words / sizeof *words; nth++)
        hv_store32(blob + CHECKSUM_BYTES + 4 * nth, words[nth]);
    hv_store64(blob + 56, meta->seed);
    hv_store64(blob + 64, meta->stamp);
    hv_store64(blob + 72, meta->page_sum);
    memcpy(blob + META_BYTES, meta->user_data.bytes, meta->user_data.size);
    return put(index, file_store, HV_META_KEY, 0, blob, META_BYTES + meta->user_data.size);
}

static bool meta_is_possible(const hv_meta *meta)
{
    bool sketches_fit = meta->bits >= meta->dim && meta->bits >= 128 &&
                        meta->bits <= HOPVEC_MAX_DIM + 1 && meta->bits % HV_SKETCH_STEP == 0;
    return meta->dim >= 1 && meta->dim <= HOPVEC_MAX_DIM && meta->metric >= HOPVEC_METRIC_L2 &&
           meta->metric <= HOPVEC_METRIC_IP && meta->vector_type <= HOPVEC_VECTOR_I8 &&
           (meta->bits == 0 || sketches_fit) && meta->ef_construction >= 1 &&
           meta->ef_construction <= HOPVEC_MAX_EF_CONSTRUCTION && meta->node_limit < HV_NONE &&
           (meta->entry < meta->node_limit || meta->entry == HV_NONE) &&
           (meta->root < meta->node_limit || meta->root == HV_NONE) &&
           meta->sweep_position <= meta->node_limit;
}

static hopvec_status decode_meta(const hopvec_index *index, const uint8_t *blob, size_t size,
                                 hv_meta *meta)
{
    uint32_t version = hv_load32(blob + 8), features = hv_load32(blob + 12);
    if (version > HOPVEC_FORMAT_VERSION || features)
        return HV_FAIL(HOPVEC_NEWER_FORMAT,
                       "%s: has format version %u with features 0x%x, but hopvec %s reads up to "
                       "version %d with none",
                       index->name, version, features, HOPVEC_VERSION, HOPVEC_FORMAT_VERSION);
    uint32_t *words[] = {&meta->dim,
                         &meta->metric,
                         &meta->vector_type,
                         &meta->bits,
                         &meta->ef_construction,
                         &meta->node_limit,
                         &meta->entry,
                         &meta->root,
                         &meta->sweep_position};
    for (size_t nth = 0; nth < sizeof words / sizeof *words; nth++)
        *words[nth] = hv_load32(blob + 16 + 4 * nth);
    meta->user_data.size = hv_load32(blob + 52);
    meta->seed = hv_load64(blob + 56);
    meta->stamp = hv_load64(blob + 64);
    meta->page_sum = hv_load64(blob + 72);
    if (version == 0 || meta->user_data.size > HOPVEC_MAX_USER_DATA ||
        META_BYTES + meta->user_data.size > size || !meta_is_possible(meta))
        return HV_FAIL(HOPVEC_CORRUPT, "%s: the metadata is impossible", index->name);
    memcpy(meta->user_data.bytes, blob + META_BYTES, meta->user_data.size);
    return HOPVEC_OK;
}

hopvec_status hv_get_meta(hopvec_index *index, hv_meta *meta)
{
    uint8_t blob[HV_FILE_MAX_META];
    size_t size = 0;
    hopvec_status status =
        index->store.get(index->store.context, call_context, HV_META_KEY, blob, sizeof blob, &size);
    if (status == HOPVEC_NOT_FOUND)
        return HV_FAIL(index->host_store ? status : HOPVEC_CORRUPT, "%s: holds no index",
                       index->name);
    HV_TRY(hv_store_outcome(index, status, "read"));
    if (size < META_BYTES || size > sizeof blob ||
        hv_load64(blob) != checksum(index, blob, size, HV_META_KEY, 0))
        return HV_FAIL(HOPVEC_CORRUPT, "%s: the metadata fails its checksum", index->name);
    return decode_meta(index, blob, size, meta);
}

static bool record_exists(void *owner, uint32_t node)
{
    return hv_state(&((hopvec_index *)owner)->graph.nodes, node) >= HV_LIVE;
}

static hopvec_status read_record(void *owner, uint32_t node, uint8_t *frame)
{
    hopvec_index *index = owner;
    hv_graph *graph = &index->graph;
    hv_record *record = (hv_record *)frame;
    HV_TRY(hv_get_record(index, node, hv_node_at(&graph->nodes, node)->stamp, record));
    uint32_t limit = graph->nodes.limit;
    bool beyond = record->down + 1 > limit || record->up + 1 > limit; /* HV_NONE wraps to 0. */
    for (size_t lane = 0; lane < HV_LINKS; lane++)
        beyond |= record->links[lane] >= limit;
    return beyond ? fail_blob(index, hv_record_key(node), "links to no node") : HOPVEC_OK;
}

static hopvec_status write_record(void *owner, uint32_t node, const uint8_t *frame)
{
    hopvec_index *index = owner;
    hv_graph *graph = &index->graph;
    memcpy(index->blob, frame, graph->layout.bytes);
    return hv_put_record(index, NULL, node, hv_node_at(&graph->nodes, node)->stamp);
}

hv_source hv_index_source(hopvec_index *index)
{
    if (!index->store.get)
        return (hv_source){.owner = index};
    return (hv_source){index, record_exists, read_record, write_record,
                       index->file ? &index->writer : NULL};
}
