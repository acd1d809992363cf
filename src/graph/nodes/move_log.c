/* The ring of moved ids. */
#include "graph/nodes/move_log.h"

#include "os/fork.h"

bool hv_move_log_get(hv_move_log *log, uint64_t nth, uint64_t *id)
{
    pthread_mutex_lock(log->lock);
    bool kept = nth >= log->oldest && log->begun - nth <= log->capacity;
    if (kept)
        *id = log->ids[nth % log->capacity];
    pthread_mutex_unlock(log->lock);
    return kept;
}

hopvec_status hv_move_log_reserve(hv_move_log *log, hv_memory *memory, size_t count)
{
    uint64_t *ring = hv_allocate(memory, count, sizeof *ring);
    if (!ring)
        return HOPVEC_NO_MEMORY;
    hv_defer_forks();
    pthread_mutex_lock(log->lock);
    if (count > log->capacity) {
        uint64_t *old = log->ids;
        if (log->begun - log->oldest > log->capacity)
            log->oldest = log->begun - log->capacity;
        for (uint64_t nth = log->oldest; nth < log->begun; nth++)
            ring[nth % count] = old[nth % log->capacity];
        log->ids = ring;
        log->capacity = count;
        ring = old;
    }
    pthread_mutex_unlock(log->lock);
    hv_allow_forks();
    hv_release(memory, ring);
    return HOPVEC_OK;
}

void hv_move_log_begin(hv_move_log *log, uint64_t id)
{
    log->ids[log->begun % log->capacity] = id;
    log->begun++;
}

void hv_move_log_finish(hv_move_log *log)
{
    log->finished = log->begun;
}
