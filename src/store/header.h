/* The file's header, which is the commit. docs/format.md specifies it.
 *
 * There are three copies. A commit writes the middle one and, in turn, the first or the last, so
 * one survives a torn write and two guard against damage. The third follows once those are
 * durable: three equal copies prove that the commit is. */
#ifndef HOPVEC_STORE_HEADER_H
#define HOPVEC_STORE_HEADER_H

#include "hopvec.h"

#define HV_FILE_MAX_META 2560
#define HV_FILE_MIN_BLOB 256 /* Blob sizes are multiples of 64 between these. */
#define HV_FILE_MAX_BLOB 262144

#define HV_HEADER_BYTES 4096
#define HV_HEADER_COPIES 3
#define HV_BLOCKS_START ((uint64_t)HV_HEADER_COPIES * HV_HEADER_BYTES)
#define HV_MAX_BLOCKS (UINT32_MAX - 64)
#define HV_MAX_ENTRIES (UINT32_MAX - 1023)
#define HV_MAX_OLDER 24

/* Of the middle copy's checksum, which every commit changes. */
#define HV_HEADER_CHECKSUM_OFFSET (2 * HV_HEADER_BYTES - 8)

/* Blocks count from 1; 0 means none. */
static inline uint64_t hv_block_offset(uint32_t block, size_t blob_bytes)
{
    return HV_BLOCKS_START + (uint64_t)(block - 1) * blob_bytes;
}

typedef struct hv_map_root {
    uint32_t entries;
    uint32_t block;
    uint64_t checksum;
} hv_map_root;

/* Older commits, from `first` to `last`, that may have readers. Their blocks are those that `maps`
 * names, if it is known, and in any case none above `blocks`. */
typedef struct hv_older {
    uint64_t first;
    uint64_t last;
    uint32_t blocks;
    bool has_maps;
    hv_map_root maps[2];
} hv_older;

typedef struct hv_header {
    uint64_t generation; /* 0 before the first commit. */
    uint32_t blob_bytes;
    uint32_t blocks;     /* The highest that this commit uses. */
    hv_map_root maps[2]; /* For even and odd keys. */
    uint64_t checksum;   /* Of a header that was read or sealed. */
    uint32_t meta_bytes;
    uint8_t meta[HV_FILE_MAX_META];
    bool lists_older; /* False if its writer left no word of older commits. */
    uint32_t older_count;
    hv_older older[HV_MAX_OLDER];
} hv_header;

bool hv_is_blob_size(size_t bytes);

/* Reads the newest intact copy. `*complete` tells whether all three are equal. */
hopvec_status hv_header_read(int fd, const char *name, hv_header *header, bool *complete);

/* Sets `checksum` to what the calls below will write. */
void hv_header_seal(hv_header *header);

/* The two steps of a commit, with a sync between them. They give 0 or an errno. */
int hv_header_write_pair(int fd, const hv_header *header);
int hv_header_write_third(int fd, const hv_header *header);

/* Makes an interrupted commit durable, and all three copies equal. */
int hv_header_write_all(int fd, const hv_header *header);

#endif
