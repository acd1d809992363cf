/* Encodes the header, and chooses among its copies. */
#include "store/header.h"

#include "base/error.h"
#include "base/little_endian.h"
#include "kernels.h"
#include "os/file.h"
#include "os/lock.h"

#include <inttypes.h>
#include <string.h>

enum {
    AT_VERSION = 8,
    AT_REQUIRED = 12,
    AT_IGNORABLE = 16,
    AT_BLOB_BYTES = 20,
    AT_GENERATION = 24,
    AT_BLOCKS = 32,
    AT_META_BYTES = 36,
    AT_MAPS = 40,
    MAP_ROOT_BYTES = 16,
    AT_META = 128,
    AT_OLDER_COUNT = AT_META + HV_FILE_MAX_META,
    AT_OLDER = AT_OLDER_COUNT + 8,
    OLDER_BYTES = 24 + 2 * MAP_ROOT_BYTES,
    AT_CHECKSUM = HV_HEADER_BYTES - 8,
    READ_ATTEMPTS = 4
};

_Static_assert(AT_OLDER + HV_MAX_OLDER * OLDER_BYTES <= AT_CHECKSUM, "the list must fit");

#define FEATURE_LISTS_OLDER 1u /* Ignorable. */

static const uint8_t magic[8] = {0x89, 'H', 'O', 'P', 'V', 'E', 'C', '\n'};

bool hv_is_blob_size(size_t bytes)
{
    return bytes >= HV_FILE_MIN_BLOB && bytes <= HV_FILE_MAX_BLOB && bytes % 64 == 0;
}

static uint64_t checksum_of(const uint8_t *copy)
{
    return hv_kernels_at(0)->checksum(copy, AT_CHECKSUM, 0);
}

static void encode_roots(const hv_map_root maps[2], uint8_t *at)
{
    for (int parity = 0; parity < 2; parity++, at += MAP_ROOT_BYTES) {
        hv_store32(at, maps[parity].entries);
        hv_store32(at + 4, maps[parity].block);
        hv_store64(at + 8, maps[parity].checksum);
    }
}

/* Returns whether they are possible. */
static bool decode_roots(const uint8_t *at, hv_map_root maps[2])
{
    for (int parity = 0; parity < 2; parity++, at += MAP_ROOT_BYTES)
        maps[parity] = (hv_map_root){hv_load32(at), hv_load32(at + 4), hv_load64(at + 8)};
    return maps[0].entries <= HV_MAX_ENTRIES && maps[1].entries <= HV_MAX_ENTRIES;
}

static void encode_older(const hv_header *header, uint8_t *copy)
{
    hv_store32(copy + AT_OLDER_COUNT, header->older_count);
    for (size_t nth = 0; nth < header->older_count; nth++) {
        const hv_older *older = &header->older[nth];
        uint8_t *at = copy + AT_OLDER + nth * OLDER_BYTES;
        hv_store64(at, older->first);
        hv_store64(at + 8, older->last);
        hv_store32(at + 16, older->blocks);
        hv_store32(at + 20, older->has_maps);
        if (older->has_maps)
            encode_roots(older->maps, at + 24);
    }
}

/* Returns whether the list is possible. */
static bool decode_older(const uint8_t *copy, hv_header *header)
{
    header->lists_older = hv_load32(copy + AT_IGNORABLE) & FEATURE_LISTS_OLDER;
    header->older_count = header->lists_older ? hv_load32(copy + AT_OLDER_COUNT) : 0;
    bool possible = header->older_count <= HV_MAX_OLDER;
    for (size_t nth = 0; possible && nth < header->older_count; nth++) {
        hv_older *older = &header->older[nth];
        const uint8_t *at = copy + AT_OLDER + nth * OLDER_BYTES;
        older->first = hv_load64(at);
        older->last = hv_load64(at + 8);
        older->blocks = hv_load32(at + 16);
        older->has_maps = hv_load32(at + 20);
        possible = decode_roots(at + 24, older->maps) && older->first >= 1 &&
                   older->first <= older->last && older->last <= HV_MAX_GENERATION;
    }
    return possible;
}

static void encode(const hv_header *header, uint8_t *copy)
{
    memset(copy, 0, HV_HEADER_BYTES);
    memcpy(copy, magic, sizeof magic);
    hv_store32(copy + AT_VERSION, HOPVEC_FORMAT_VERSION);
    hv_store32(copy + AT_REQUIRED, 0);
    /* Features that we ignored are left out, since we have not kept their data up to date. */
    hv_store32(copy + AT_IGNORABLE, header->lists_older ? FEATURE_LISTS_OLDER : 0);
    hv_store32(copy + AT_BLOB_BYTES, header->blob_bytes);
    hv_store64(copy + AT_GENERATION, header->generation);
    hv_store32(copy + AT_BLOCKS, header->blocks);
    hv_store32(copy + AT_META_BYTES, header->meta_bytes);
    encode_roots(header->maps, copy + AT_MAPS);
    encode_older(header, copy);
    memcpy(copy + AT_META, header->meta, header->meta_bytes);
    hv_store64(copy + AT_CHECKSUM, checksum_of(copy));
}

static hopvec_status refuse_version(const char *name, uint32_t version)
{
    return HV_FAIL(HOPVEC_NEWER_FORMAT,
                   "%s: has format version %" PRIu32 ", but hopvec " HOPVEC_VERSION
                   " reads only up to version %d",
                   name, version, HOPVEC_FORMAT_VERSION);
}

static hopvec_status decode(const uint8_t *copy, const char *name, hv_header *header)
{
    uint32_t version = hv_load32(copy + AT_VERSION);
    if (version > HOPVEC_FORMAT_VERSION)
        return refuse_version(name, version);
    if (hv_load32(copy + AT_REQUIRED))
        return HV_FAIL(HOPVEC_NEWER_FORMAT,
                       "%s: requires features 0x%" PRIx32 ", which hopvec " HOPVEC_VERSION " lacks",
                       name, hv_load32(copy + AT_REQUIRED));
    header->blob_bytes = hv_load32(copy + AT_BLOB_BYTES);
    header->generation = hv_load64(copy + AT_GENERATION);
    header->blocks = hv_load32(copy + AT_BLOCKS);
    header->meta_bytes = hv_load32(copy + AT_META_BYTES);
    header->checksum = hv_load64(copy + AT_CHECKSUM);
    if (version == 0 || !hv_is_blob_size(header->blob_bytes) || header->generation == 0 ||
        header->generation > HV_MAX_GENERATION || header->blocks > HV_MAX_BLOCKS ||
        header->meta_bytes > HV_FILE_MAX_META || !decode_roots(copy + AT_MAPS, header->maps) ||
        !decode_older(copy, header))
        return HV_FAIL(HOPVEC_CORRUPT, "%s: the header holds an impossible value", name);
    memcpy(header->meta, copy + AT_META, header->meta_bytes);
    return HOPVEC_OK;
}

static const uint8_t *newest_intact(const uint8_t *copies)
{
    const uint8_t *newest = NULL;
    for (const uint8_t *copy = copies; copy < copies + HV_BLOCKS_START; copy += HV_HEADER_BYTES) {
        if (newest && hv_load64(copy + AT_GENERATION) <= hv_load64(newest + AT_GENERATION))
            continue;
        if (memcmp(copy, magic, sizeof magic) == 0 &&
            checksum_of(copy) == hv_load64(copy + AT_CHECKSUM))
            newest = copy;
    }
    return newest;
}

static hopvec_status refuse_file(const uint8_t *copies, size_t size, const char *name)
{
    if (size < AT_VERSION + 4 || memcmp(copies, magic, sizeof magic) != 0)
        return HV_FAIL(HOPVEC_CORRUPT, "%s: is not a hopvec index", name);
    if (hv_load32(copies + AT_VERSION) > HOPVEC_FORMAT_VERSION) /* It may be laid out otherwise. */
        return refuse_version(name, hv_load32(copies + AT_VERSION));
    if (size < HV_BLOCKS_START)
        return HV_FAIL(HOPVEC_CORRUPT, "%s: is truncated: %zu bytes are less than a header", name,
                       size);
    return HV_FAIL(HOPVEC_CORRUPT, "%s: every copy of the header is damaged", name);
}

hopvec_status hv_header_read(int fd, const char *name, hv_header *header, bool *complete)
{
    uint8_t copies[HV_BLOCKS_START];
    size_t size = 0;
    /* A read that a writer overtakes can find each copy half written in turn. */
    for (int attempt = 0; attempt < READ_ATTEMPTS; attempt++) {
        int error = hv_read_at(fd, copies, sizeof copies, 0, &size);
        if (error)
            return hv_system_failure(error, name, "read the header");
        const uint8_t *newest = size == sizeof copies ? newest_intact(copies) : NULL;
        if (newest) {
            *complete = memcmp(copies, copies + HV_HEADER_BYTES, 2 * HV_HEADER_BYTES) == 0;
            return decode(newest, name, header);
        }
    }
    return refuse_file(copies, size, name);
}

void hv_header_seal(hv_header *header)
{
    uint8_t copy[HV_HEADER_BYTES];
    encode(header, copy);
    header->checksum = hv_load64(copy + AT_CHECKSUM);
}

int hv_header_write_pair(int fd, const hv_header *header)
{
    uint8_t pair[2 * HV_HEADER_BYTES];
    encode(header, pair);
    memcpy(pair + HV_HEADER_BYTES, pair, HV_HEADER_BYTES);
    return hv_write_at(fd, pair, sizeof pair, header->generation % 2 ? 0 : HV_HEADER_BYTES);
}

static int write_copy(int fd, const hv_header *header, unsigned place)
{
    uint8_t copy[HV_HEADER_BYTES];
    encode(header, copy);
    return hv_write_at(fd, copy, sizeof copy, (uint64_t)place * HV_HEADER_BYTES);
}

static unsigned third_place(const hv_header *header)
{
    return header->generation % 2 ? 2 : 0;
}

int hv_header_write_third(int fd, const hv_header *header)
{
    return write_copy(fd, header, third_place(header));
}

/* One copy at a time, so that a second interruption cannot take them all. Even those that look
 * right are written: after a failed sync the system may show data that it has given up on. The
 * middle one is first, since whichever commit was interrupted, it is not the one that was spared.
 */
int hv_header_write_all(int fd, const hv_header *header)
{
    const unsigned places[HV_HEADER_COPIES] = {1, 2 - third_place(header), third_place(header)};
    int error = hv_sync(fd);
    for (unsigned step = 0; step < HV_HEADER_COPIES && !error; step++) {
        error = write_copy(fd, header, places[step]);
        if (!error)
            error = hv_sync(fd);
    }
    return error;
}
