/* A ring of the ids that last moved to another node.
 *
 * A search can miss an id that moves while it runs: the old node is gone when the search gets
 * there, and the new one lies where it has been. So it takes a mark before it begins, and
 * afterwards measures the ids that have moved since. */
#ifndef HOPVEC_GRAPH_NODES_MOVE_LOG_H
#define HOPVEC_GRAPH_NODES_MOVE_LOG_H

#include "base/memory.h"

#include <pthread.h>

typedef struct hv_move_log {
    pthread_mutex_t *lock; /* The node table's. */
    uint64_t *ids;         /* The nth move is at n % capacity. */
    size_t capacity;
    uint64_t oldest;           /* No earlier move was logged in this ring. */
    _Atomic uint64_t begun;    /* Moves are counted before they show, */
    _Atomic uint64_t finished; /* and after. */
} hv_move_log;

/* Reads after this see all the moves before the mark. */
static inline uint64_t hv_moves_mark(const hv_move_log *log)
{
    return atomic_load_explicit(&log->finished, memory_order_acquire);
}

/* Counts every move of which an earlier read, even a relaxed one, saw any part: the writer counts
 * a move and then fences. */
static inline uint64_t hv_moves_since(const hv_move_log *log, uint64_t mark)
{
    atomic_thread_fence(memory_order_acquire);
    return atomic_load_explicit(&log->begun, memory_order_relaxed) - mark;
}

/* Takes the lock: the id of the nth move, counting from 0. False if the ring has lost it. */
bool hv_move_log_get(hv_move_log *log, uint64_t nth, uint64_t *id);

/* Takes the lock, on any thread: makes the ring hold this many moves from now on. */
hopvec_status hv_move_log_reserve(hv_move_log *log, hv_memory *memory, size_t count);

/* Writer, with the lock: before an id moves, and after all have. */
void hv_move_log_begin(hv_move_log *log, uint64_t id);
void hv_move_log_finish(hv_move_log *log);

#endif
