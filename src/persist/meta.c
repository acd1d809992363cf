/* Encoding and decoding the metadata. */
#include "persist/meta.h"

#include "base/little_endian.h"
#include "persist/blobs.h"

#include <string.h>

enum {
    AT_VERSION = 8,
    AT_REQUIRED_FEATURES = 12,
    AT_DIM = 16,
    AT_METRIC = 20,
    AT_VECTOR_TYPE = 24,
    AT_BITS = 28,
    AT_EF_CONSTRUCTION = 32,
    AT_NODE_LIMIT = 36,
    AT_ENTRY = 40,
    AT_ROOT = 44,
    AT_SWEEP_POSITION = 48,
    AT_USER_DATA_SIZE = 52,
    AT_SEED = 56,
    AT_STAMP = 64,
    AT_PAGE_SUM = 72,
    AT_USER_DATA = 80
};

/* Sketches have fewer bits than the rotation has components. */
#define FEATURE_SHORT_SKETCHES 1u
#define KNOWN_FEATURES FEATURE_SHORT_SKETCHES

#define LEAST_PLAIN_BITS 128 /* Without that feature. */

/* Only those that it needs, so that earlier releases read every index that they can. */
static uint32_t required_features(const hv_meta *meta)
{
    bool is_short = meta->bits && (meta->bits < meta->dim || meta->bits < LEAST_PLAIN_BITS);
    return is_short ? FEATURE_SHORT_SKETCHES : 0;
}

hopvec_status hv_put_meta(hv_storage *storage, const hv_meta *meta)
{
    uint8_t blob[AT_USER_DATA + HOPVEC_MAX_USER_DATA];
    hv_store32(blob + AT_VERSION, HOPVEC_FORMAT_VERSION);
    hv_store32(blob + AT_REQUIRED_FEATURES, required_features(meta));
    hv_store32(blob + AT_DIM, meta->dim);
    hv_store32(blob + AT_METRIC, meta->metric);
    hv_store32(blob + AT_VECTOR_TYPE, meta->vector_type);
    hv_store32(blob + AT_BITS, meta->bits);
    hv_store32(blob + AT_EF_CONSTRUCTION, meta->ef_construction);
    hv_store32(blob + AT_NODE_LIMIT, meta->node_limit);
    hv_store32(blob + AT_ENTRY, meta->entry);
    hv_store32(blob + AT_ROOT, meta->root);
    hv_store32(blob + AT_SWEEP_POSITION, meta->sweep_position);
    hv_store32(blob + AT_USER_DATA_SIZE, (uint32_t)meta->user_data.size);
    hv_store64(blob + AT_SEED, meta->seed);
    hv_store64(blob + AT_STAMP, meta->stamp);
    hv_store64(blob + AT_PAGE_SUM, meta->page_sum);
    memcpy(blob + AT_USER_DATA, meta->user_data.bytes, meta->user_data.size);
    return hv_put_blob(storage, HV_META_KEY, 0, blob, AT_USER_DATA + meta->user_data.size);
}

static bool is_possible(const hv_meta *meta)
{
    bool sketches_fit = meta->bits >= HV_LEAST_SKETCH_BITS && meta->bits <= HOPVEC_MAX_DIM + 1 &&
                        meta->bits % HV_SKETCH_STEP == 0;
    return meta->dim >= 1 && meta->dim <= HOPVEC_MAX_DIM &&
           hv_rules_of((hopvec_metric)meta->metric) && meta->vector_type <= HOPVEC_VECTOR_I8 &&
           (meta->bits == 0 || sketches_fit) && meta->ef_construction >= 1 &&
           meta->ef_construction <= HOPVEC_MAX_EF_CONSTRUCTION && meta->node_limit < HV_NONE &&
           (meta->entry < meta->node_limit || meta->entry == HV_NONE) &&
           (meta->root < meta->node_limit || meta->root == HV_NONE) &&
           meta->sweep_position <= meta->node_limit;
}

static hopvec_status decode(const char *name, const uint8_t *blob, size_t size, hv_meta *meta)
{
    uint32_t version = hv_load32(blob + AT_VERSION);
    uint32_t features = hv_load32(blob + AT_REQUIRED_FEATURES);
    if (version > HOPVEC_FORMAT_VERSION || features & ~KNOWN_FEATURES)
        return HV_FAIL(HOPVEC_NEWER_FORMAT,
                       "%s: has format version %u with features 0x%x, but hopvec %s reads up to "
                       "version %d with 0x%x",
                       name, version, features, HOPVEC_VERSION, HOPVEC_FORMAT_VERSION,
                       KNOWN_FEATURES);
    meta->dim = hv_load32(blob + AT_DIM);
    meta->metric = hv_load32(blob + AT_METRIC);
    meta->vector_type = hv_load32(blob + AT_VECTOR_TYPE);
    meta->bits = hv_load32(blob + AT_BITS);
    meta->ef_construction = hv_load32(blob + AT_EF_CONSTRUCTION);
    meta->node_limit = hv_load32(blob + AT_NODE_LIMIT);
    meta->entry = hv_load32(blob + AT_ENTRY);
    meta->root = hv_load32(blob + AT_ROOT);
    meta->sweep_position = hv_load32(blob + AT_SWEEP_POSITION);
    meta->user_data.size = hv_load32(blob + AT_USER_DATA_SIZE);
    meta->seed = hv_load64(blob + AT_SEED);
    meta->stamp = hv_load64(blob + AT_STAMP);
    meta->page_sum = hv_load64(blob + AT_PAGE_SUM);
    if (version == 0 || meta->user_data.size > HOPVEC_MAX_USER_DATA ||
        AT_USER_DATA + meta->user_data.size > size || !is_possible(meta) ||
        features != required_features(meta))
        return HV_FAIL(HOPVEC_CORRUPT, "%s: the metadata is impossible", name);
    memcpy(meta->user_data.bytes, blob + AT_USER_DATA, meta->user_data.size);
    return HOPVEC_OK;
}

hopvec_status hv_get_meta(hv_storage *storage, hv_meta *meta)
{
    const char *name = storage->graph->name;
    uint8_t blob[HV_FILE_MAX_META];
    size_t size;
    bool found;
    HV_TRY(hv_storage_get(storage, HV_META_KEY, blob, sizeof blob, &size, &found));
    if (!found)
        return HV_FAIL(storage->kind == HV_STORAGE_HOST ? HOPVEC_NOT_FOUND : HOPVEC_CORRUPT,
                       "%s: holds no index", name);
    if (size < AT_USER_DATA || size > sizeof blob ||
        !hv_blob_verifies(storage, HV_META_KEY, 0, blob, size))
        return HV_FAIL(HOPVEC_CORRUPT, "%s: the metadata fails its checksum", name);
    return decode(name, blob, size, meta);
}

hopvec_status hv_check_no_meta(hv_storage *storage)
{
    uint8_t byte;
    size_t size;
    bool found;
    HV_TRY(hv_storage_get(storage, HV_META_KEY, &byte, 1, &size, &found));
    if (found)
        return HV_FAIL(HOPVEC_EXISTS, "%s: already holds an index", storage->graph->name);
    return HOPVEC_OK;
}
