/* The ring of moved ids. */
#include "graph/nodes/move_log.h"

#include "os/fork.h"

/* With the lock. */
static uint64_t begun(const hv_move_log *log)
{
    return atomic_load_explicit(&log->begun, memory_order_relaxed);
}

bool hv_move_log_get(hv_move_log *log, uint64_t nth, uint64_t *id)
{
    pthread_mutex_lock(log->lock);
    bool kept = nth >= log->oldest && begun(log) - nth <= log->capacity;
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
        if (begun(log) - log->oldest > log->capacity)
            log->oldest = begun(log) - log->capacity;
        for (uint64_t nth = log->oldest; nth < begun(log); nth++)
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
    log->ids[begun(log) % log->capacity] = id;
    atomic_store_explicit(&log->begun, begun(log) + 1, memory_order_relaxed);
    atomic_thread_fence(memory_order_release);
}

void hv_move_log_finish(hv_move_log *log)
{
    atomic_store_explicit(&log->finished, begun(log), memory_order_release);
}
