/* Gathering a load's vectors into batches, which can use several threads. */
#include "bindings/versioned/state.h"

#include <string.h>

#define BATCH_BYTES ((size_t)1 << 20)
#define MOST_ROWS 1024

static size_t capacity_of(const versioned_index *index)
{
    size_t rows = BATCH_BYTES / (index->settings.dim * sizeof(float));
    return rows < MOST_ROWS ? rows : MOST_ROWS;
}

static float *vectors_of(const versioned_index *index)
{
    return (float *)(index->waiting.ids + capacity_of(index));
}

/* A failed batch is disowned before it stops waiting. versioned_own_run() reads in reverse. */
static hopvec_status add_waiting(versioned_index *index, uint32_t threads)
{
    waiting_rows *rows = &index->waiting;
    hopvec_job job = HOPVEC_JOB_INIT;
    job.threads = threads;
    hopvec_status status = hopvec_add_batch(index->hopvec, rows->ids, vectors_of(index),
                                            rows->count, index->settings.dim, &job, NULL);
    if (status != HOPVEC_OK) {
        pthread_mutex_lock(&index->mutex);
        if (atomic_load(&index->own) <= rows->ids[rows->count - 1])
            atomic_store(&index->own, rows->ids[rows->count - 1] + 1);
        pthread_mutex_unlock(&index->mutex);
    }
    rows->count = 0;
    atomic_store(&index->first_waiting, 0);
    versioned_note_skip(index);
    return status;
}

versioned_run versioned_own_run(versioned_index *index)
{
    uint64_t waiting = atomic_load(&index->first_waiting), first = versioned_own(index);
    return (versioned_run){first, waiting ? waiting : first + VERSIONED_OWN_IDS};
}

hopvec_status versioned_add_soon(versioned_index *index, const float *vector, size_t dim,
                                 uint32_t threads, uint64_t *id)
{
    waiting_rows *rows = &index->waiting;
    if (dim != index->settings.dim)
        return versioned_fail(HOPVEC_INVALID, "the index has %u dimensions, but the row has %zu",
                              index->settings.dim, dim);
    pthread_mutex_lock(&index->loading);
    if (!rows->ids) {
        rows->bytes = capacity_of(index) * (sizeof *id + dim * sizeof *vector);
        rows->ids = versioned_allocate(index->folder->options.allocator, rows->bytes);
    }
    if (!rows->ids) {
        pthread_mutex_unlock(&index->loading);
        return HOPVEC_NO_MEMORY;
    }
    *id = rows->ids[rows->count] = atomic_fetch_add(&index->next_added_id, 1);
    memcpy(vectors_of(index) + rows->count * dim, vector, dim * sizeof *vector);
    if (rows->count++ == 0)
        atomic_store(&index->first_waiting, *id);
    hopvec_status status =
        rows->count == capacity_of(index) ? add_waiting(index, threads) : HOPVEC_OK;
    pthread_mutex_unlock(&index->loading);
    return versioned_check(index, status);
}

hopvec_status versioned_flush(versioned_index *index, uint32_t threads)
{
    waiting_rows *rows = &index->waiting;
    pthread_mutex_lock(&index->loading);
    hopvec_status status = rows->count ? add_waiting(index, threads) : HOPVEC_OK;
    versioned_free(index->folder->options.allocator, rows->ids, rows->bytes);
    rows->ids = NULL;
    pthread_mutex_unlock(&index->loading);
    return versioned_check(index, status);
}
