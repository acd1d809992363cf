/* Block I/O. A read takes a lock only if its block is waiting in the batch. */
#include "store/blocks.h"

#include "base/error.h"
#include "base/little_endian.h"
#include "base/relaxed.h"
#include "os/file.h"
#include "store/header.h"

#include <inttypes.h>
#include <string.h>

#define MAX_BATCH_BYTES 262144

static uint32_t first_of(uint64_t batched)
{
    return (uint32_t)(batched >> 32);
}

static uint32_t count_of(uint64_t batched)
{
    return (uint32_t)batched;
}

static bool holds(uint64_t batched, uint32_t block)
{
    return block - first_of(batched) < count_of(batched);
}

static uint64_t load_batched(hv_blocks *blocks)
{
    return atomic_load_explicit(&blocks->batched, memory_order_acquire);
}

static bool read_batched(hv_blocks *blocks, uint32_t block, void *buffer, size_t size)
{
    pthread_mutex_lock(&blocks->mutex);
    uint64_t batched = load_batched(blocks);
    if (holds(batched, block))
        memcpy(buffer, blocks->batch + (block - first_of(batched)) * blocks->blob_bytes, size);
    pthread_mutex_unlock(&blocks->mutex);
    return holds(batched, block);
}

hopvec_status hv_blocks_read(hv_blocks *blocks, uint32_t block, void *buffer, size_t size)
{
    if (holds(load_batched(blocks), block) && read_batched(blocks, block, buffer, size))
        return HOPVEC_OK;
    size_t got;
    int error =
        hv_read_at(blocks->fd, buffer, size, hv_block_offset(block, blocks->blob_bytes), &got);
    if (error) {
        hv_system_failure(error, blocks->name, "read");
        return HOPVEC_IO;
    }
    if (got < size)
        return HV_FAIL(HOPVEC_CORRUPT, "%s: is truncated: block %" PRIu32 " is missing",
                       blocks->name, block);
    return HOPVEC_OK;
}

void hv_blocks_prefetch(const hv_blocks *blocks, uint32_t block)
{
    hv_read_ahead(blocks->fd, blocks->blob_bytes, hv_block_offset(block, blocks->blob_bytes));
}

static void empty_batch(hv_blocks *blocks)
{
    pthread_mutex_lock(&blocks->mutex);
    atomic_store_explicit(&blocks->batched, 0, memory_order_release);
    pthread_mutex_unlock(&blocks->mutex);
}

static int check_witness(int fd, hv_witness witness, atomic_bool *differs)
{
    uint8_t bytes[sizeof witness.value];
    size_t got;
    int error = hv_read_at(fd, bytes, sizeof bytes, witness.offset, &got);
    if (!error && (got < sizeof bytes || hv_load64(bytes) != witness.value))
        HV_STORE_RELAXED(differs, true);
    return error;
}

static int look_for_overwriting(hv_blocks *blocks)
{
    int error = check_witness(blocks->fd, blocks->commit, &blocks->overwritten);
    if (error)
        return error;
    if (blocks->last_write.offset)
        return check_witness(blocks->fd, blocks->last_write, &blocks->overwritten);
    uint64_t size;
    error = hv_size_of(blocks->fd, &size);
    if (!error && size < blocks->committed_bytes)
        HV_STORE_RELAXED(&blocks->overwritten, true);
    return error;
}

hopvec_status hv_blocks_check_ours(hv_blocks *blocks)
{
    bool in_doubt = blocks->commit.offset && !HV_LOAD_RELAXED(&blocks->overwritten);
    int error = in_doubt ? look_for_overwriting(blocks) : 0;
    if (error) {
        hv_system_failure(error, blocks->name, "read");
        return HOPVEC_IO;
    }
    if (HV_LOAD_RELAXED(&blocks->overwritten))
        return HV_FAIL(HOPVEC_IO,
                       "%s: was overwritten or truncated while open for writing; " HV_SAVE_ADVICE,
                       blocks->name);
    return HOPVEC_OK;
}

hopvec_status hv_blocks_flush(hv_blocks *blocks)
{
    uint64_t batched = load_batched(blocks);
    if (count_of(batched) == 0)
        return HOPVEC_OK;
    HV_TRY(hv_blocks_check_ours(blocks));
    uint64_t offset = hv_block_offset(first_of(batched), blocks->blob_bytes);
    size_t size = count_of(batched) * blocks->blob_bytes;
    if (offset + size >
        atomic_load_explicit(&blocks->file_bytes,
                             memory_order_relaxed)) /* A failed write may grow it too. */
        atomic_store_explicit(&blocks->file_bytes, offset + size, memory_order_relaxed);
    int error = hv_write_at(blocks->fd, blocks->batch, size, offset);
    if (error) {
        if (blocks->last_write.offset - offset < size) /* It may be torn now. */
            blocks->last_write.offset = 0;
        return hv_system_failure(error, blocks->name, "write");
    }
    size_t last = size - blocks->blob_bytes;
    blocks->last_write = (hv_witness){offset + last, hv_load64(blocks->batch + last)};
    empty_batch(blocks);
    return HOPVEC_OK;
}

bool hv_blocks_all_written(hv_blocks *blocks)
{
    return count_of(load_batched(blocks)) == 0;
}

/* Only while the batch is empty. */
static hopvec_status grow_batch(hv_blocks *blocks)
{
    uint32_t limit = (uint32_t)(MAX_BATCH_BYTES / blocks->blob_bytes);
    uint32_t capacity = blocks->capacity ? blocks->capacity * 4 : 1;
    capacity = capacity < limit ? capacity : limit;
    if (capacity == blocks->capacity)
        return HOPVEC_OK;
    uint8_t *batch = hv_allocate(blocks->memory, capacity, blocks->blob_bytes);
    if (!batch)
        return HOPVEC_NO_MEMORY;
    hv_release(blocks->memory, blocks->batch);
    blocks->batch = batch;
    blocks->capacity = capacity;
    return HOPVEC_OK;
}

hopvec_status hv_blocks_write(hv_blocks *blocks, uint32_t block, const void *data, size_t size)
{
    uint64_t batched = load_batched(blocks);
    if (!holds(batched, block)) {
        bool adjacent = block == first_of(batched) + count_of(batched);
        if (!adjacent || count_of(batched) == blocks->capacity) {
            HV_TRY(hv_blocks_flush(blocks));
            if (adjacent || blocks->capacity == 0)
                HV_TRY(grow_batch(blocks));
            batched = (uint64_t)block << 32;
        }
        batched++;
    }
    uint8_t *place = blocks->batch + (block - first_of(batched)) * blocks->blob_bytes;
    memcpy(place, data, size);
    memset(place + size, 0, blocks->blob_bytes - size);
    atomic_store_explicit(&blocks->batched, batched, memory_order_release);
    return HOPVEC_OK;
}

void hv_blocks_discard(hv_blocks *blocks)
{
    empty_batch(blocks);
    hv_release(blocks->memory, blocks->batch);
    blocks->batch = NULL;
    blocks->capacity = 0;
}
