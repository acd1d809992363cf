/* What a holder does with an index: adding, testing stamps and committing. */
#include "bindings/versioned/file.h"
#include "bindings/versioned/registry.h"

#include <errno.h>
#include <unistd.h>

hopvec_index *versioned_hopvec(const versioned_index *index)
{
    return index->hopvec;
}

/* An overwritten file is as good as corrupt. */
static hopvec_status judge(const versioned_index *index, hopvec_status status)
{
    hopvec_stats stats = HOPVEC_STATS_INIT;
    bool overwritten = status == HOPVEC_IO &&
                       hopvec_get_stats(index->hopvec, &stats) == HOPVEC_OK &&
                       stats.file_overwritten;
    return overwritten ? HOPVEC_CORRUPT : status;
}

hopvec_status versioned_check(versioned_index *index, hopvec_status status)
{
    status = judge(index, versioned_pass_on(status));
    if (status == HOPVEC_CORRUPT) {
        versioned_log(index, "giving up the file", versioned_last_error());
        (void)versioned_give_up(index);
    }
    return status;
}

/* Other failures, such as a full disk, may pass. Until then the index works from its cache. */
hopvec_status versioned_commit(versioned_index *index)
{
    hopvec_status status = judge(index, versioned_save(index));
    if (status == HOPVEC_CORRUPT ||
        (status != HOPVEC_OK && access(index->path, F_OK) != 0 && errno == ENOENT))
        (void)versioned_give_up(index);
    return status;
}

versioned_status versioned_get_status(versioned_index *index)
{
    pthread_mutex_lock(&index->mutex);
    versioned_status status = index->status;
    pthread_mutex_unlock(&index->mutex);
    return status;
}

/* ---- Ids and stamps -------------------------------------------------------------------------- */

void versioned_note_skip(versioned_index *index)
{
    if (!atomic_load_explicit(&index->stirred, memory_order_relaxed))
        atomic_store_explicit(&index->stirred, true, memory_order_relaxed);
}

hopvec_status versioned_add(versioned_index *index, const float *vector, size_t dim, uint64_t *id)
{
    *id = atomic_fetch_add(&index->next_added_id, 1);
    versioned_note_skip(index); /* It may replace a version, or be rolled back. */
    return versioned_check(index, hopvec_add(index->hopvec, *id, vector, dim));
}

uint64_t versioned_new_id(versioned_index *index)
{
    return atomic_fetch_add(&index->next_other_id, 1);
}

uint64_t versioned_own(versioned_index *index)
{
    return atomic_load(&index->own);
}

bool versioned_covers(versioned_index *index, uint64_t stamp)
{
    pthread_mutex_lock(&index->mutex);
    bool covered = stamps_cover(&index->stamps, stamp);
    pthread_mutex_unlock(&index->mutex);
    return covered;
}

uint64_t versioned_new_stamp(versioned_index *index)
{
    pthread_mutex_lock(&index->mutex);
    uint64_t stamp = stamps_issue(&index->stamps);
    pthread_mutex_unlock(&index->mutex);
    return stamp;
}

bool versioned_upkeep_is_due(versioned_index *index, uint32_t ms)
{
    uint64_t last = atomic_load(&index->upkeep_ms), now = versioned_now_ms();
    return (last == 0 || now - last >= ms) && !versioned_get_status(index).repairing &&
           atomic_compare_exchange_strong(&index->upkeep_ms, &last, now);
}
