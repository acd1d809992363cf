/* Slot I/O. A read takes a lock only if its slot is waiting in the batch. */
#include "store/blocks.h"

#include "base/error.h"
#include "base/little_endian.h"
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

static bool holds(uint64_t batched, uint32_t slot)
{
    return slot - first_of(batched) < count_of(batched);
}

static uint64_t load_batched(hv_slots *slots)
{
    return atomic_load_explicit(&slots->batched, memory_order_acquire);
}

static bool read_batched(hv_slots *slots, uint32_t slot, void *buffer, size_t size)
{
    pthread_mutex_lock(&slots->mutex);
    uint64_t batched = load_batched(slots);
    if (holds(batched, slot))
        memcpy(buffer, slots->batch + (slot - first_of(batched)) * slots->blob_bytes, size);
    pthread_mutex_unlock(&slots->mutex);
    return holds(batched, slot);
}

hopvec_status hv_slots_read(hv_slots *slots, uint32_t slot, void *buffer, size_t size)
{
    if (holds(load_batched(slots), slot) && read_batched(slots, slot, buffer, size))
        return HOPVEC_OK;
    size_t got;
    int error = hv_read_at(slots->fd, buffer, size, hv_slot_offset(slot, slots->blob_bytes), &got);
    if (error) {
        hv_system_failure(error, slots->name, "read");
        return HOPVEC_IO;
    }
    if (got < size)
        return HV_FAIL(HOPVEC_CORRUPT, "%s: is truncated: slot %" PRIu32 " is missing", slots->name,
                       slot);
    return HOPVEC_OK;
}

static void empty_batch(hv_slots *slots)
{
    pthread_mutex_lock(&slots->mutex);
    atomic_store_explicit(&slots->batched, 0, memory_order_release);
    pthread_mutex_unlock(&slots->mutex);
}

static int check_witness(int fd, hv_witness witness, bool *differs)
{
    uint8_t bytes[sizeof witness.value];
    size_t got;
    int error = hv_read_at(fd, bytes, sizeof bytes, witness.offset, &got);
    *differs |= !error && (got < sizeof bytes || hv_load64(bytes) != witness.value);
    return error;
}

static int look_for_overwriting(hv_slots *slots)
{
    int error = check_witness(slots->fd, slots->commit, &slots->overwritten);
    if (error)
        return error;
    if (slots->last_write.offset)
        return check_witness(slots->fd, slots->last_write, &slots->overwritten);
    uint64_t size;
    error = hv_size_of(slots->fd, &size);
    slots->overwritten |= !error && size < slots->committed_bytes;
    return error;
}

hopvec_status hv_slots_check_ours(hv_slots *slots)
{
    int error = slots->commit.offset && !slots->overwritten ? look_for_overwriting(slots) : 0;
    if (error) {
        hv_system_failure(error, slots->name, "read");
        return HOPVEC_IO;
    }
    if (slots->overwritten)
        return HV_FAIL(HOPVEC_IO,
                       "%s: was overwritten or truncated while open for writing; " HV_SAVE_ADVICE,
                       slots->name);
    return HOPVEC_OK;
}

hopvec_status hv_slots_flush(hv_slots *slots)
{
    uint64_t batched = load_batched(slots);
    if (count_of(batched) == 0)
        return HOPVEC_OK;
    HV_TRY(hv_slots_check_ours(slots));
    uint64_t offset = hv_slot_offset(first_of(batched), slots->blob_bytes);
    size_t size = count_of(batched) * slots->blob_bytes;
    if (offset + size > atomic_load(&slots->file_bytes)) /* A failed write may grow it too. */
        atomic_store(&slots->file_bytes, offset + size);
    int error = hv_write_at(slots->fd, slots->batch, size, offset);
    if (error) {
        if (slots->last_write.offset - offset < size) /* It may be torn now. */
            slots->last_write.offset = 0;
        return hv_system_failure(error, slots->name, "write");
    }
    size_t last = size - slots->blob_bytes;
    slots->last_write = (hv_witness){offset + last, hv_load64(slots->batch + last)};
    empty_batch(slots);
    return HOPVEC_OK;
}

/* Only while the batch is empty. */
static hopvec_status grow_batch(hv_slots *slots)
{
    uint32_t limit = (uint32_t)(MAX_BATCH_BYTES / slots->blob_bytes);
    uint32_t capacity = slots->capacity ? slots->capacity * 4 : 1;
    capacity = capacity < limit ? capacity : limit;
    if (capacity == slots->capacity)
        return HOPVEC_OK;
    uint8_t *batch = hv_allocate(slots->memory, capacity, slots->blob_bytes);
    if (!batch)
        return HOPVEC_NO_MEMORY;
    hv_release(slots->memory, slots->batch);
    slots->batch = batch;
    slots->capacity = capacity;
    return HOPVEC_OK;
}

hopvec_status hv_slots_write(hv_slots *slots, uint32_t slot, const void *data, size_t size)
{
    uint64_t batched = load_batched(slots);
    if (!holds(batched, slot)) {
        bool adjacent = slot == first_of(batched) + count_of(batched);
        if (!adjacent || count_of(batched) == slots->capacity) {
            HV_TRY(hv_slots_flush(slots));
            if (adjacent || slots->capacity == 0)
                HV_TRY(grow_batch(slots));
            batched = (uint64_t)slot << 32;
        }
        batched++;
    }
    uint8_t *place = slots->batch + (slot - first_of(batched)) * slots->blob_bytes;
    memcpy(place, data, size);
    memset(place + size, 0, slots->blob_bytes - size);
    atomic_store_explicit(&slots->batched, batched, memory_order_release);
    return HOPVEC_OK;
}

void hv_slots_discard(hv_slots *slots)
{
    empty_batch(slots);
    hv_release(slots->memory, slots->batch);
    slots->batch = NULL;
    slots->capacity = 0;
}
