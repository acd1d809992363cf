/* Reading and writing blocks. Writes to adjacent blocks gather in a batch and go out in one call; a
 * batch that could not be written is kept, so a failure loses nothing. Any number of threads read,
 * beside one that does everything else. */
#ifndef HOPVEC_STORE_BLOCKS_H
#define HOPVEC_STORE_BLOCKS_H

#include "base/memory.h"

#include <pthread.h>

/* Ends a message about a file that its writer has lost. */
#define HV_SAVE_ADVICE "to keep what this handle holds, save it to a new file"

/* Eight bytes that the writer knows to be in the file. An offset of 0 means none. */
typedef struct hv_witness {
    uint64_t offset;
    uint64_t value;
} hv_witness;

typedef struct hv_blocks {
    int fd;
    const char *name;
    size_t blob_bytes;
    hv_memory *memory;
    _Atomic uint64_t file_bytes;

    _Atomic uint64_t batched; /* The batch's first block << 32 | its number of blocks. */
    pthread_mutex_t mutex;    /* Held to read from the batch or to empty it, never for I/O. */
    uint8_t *batch;
    uint32_t capacity; /* In blocks. */

    /* Locks are advisory, so `cp` can put a backup in the place of a writer's bytes. Another commit
     * has another header, and a copy of the same one lacks what has been written since. */
    hv_witness commit;
    hv_witness last_write;
    uint64_t committed_bytes;
    atomic_bool overwritten; /* Statistics read it without the mutex. */
} hv_blocks;

/* Reads the first `size` bytes of a block. */
hopvec_status hv_blocks_read(hv_blocks *blocks, uint32_t block, void *buffer, size_t size);

/* Asks the system to start reading a block. */
void hv_blocks_prefetch(const hv_blocks *blocks, uint32_t block);

/* Fills a block with `data` and then zeros. On failure the block reads as before. */
hopvec_status hv_blocks_write(hv_blocks *blocks, uint32_t block, const void *data, size_t size);

/* Calls hv_blocks_check_ours() before it writes. */
hopvec_status hv_blocks_flush(hv_blocks *blocks);

bool hv_blocks_all_written(hv_blocks *blocks);

/* Fails, then and ever after, if another program has overwritten the file or cut it short. */
hopvec_status hv_blocks_check_ours(hv_blocks *blocks);

/* Forgets the batch and frees its memory. */
void hv_blocks_discard(hv_blocks *blocks);

#endif
