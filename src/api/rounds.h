/* Adding rows on many threads, a *round* of them at a time.
 *
 *   All     load the rows into records
 *   All     plan them against the graph, each with the rows before it as peers; one prepares frames
 *           -- from here on with the writer's lock --
 *   All     mend the plans, if another call has changed the graph meanwhile
 *   Leader  puts the rows in, in order, each with its own links and its parent's
 *   All     make the links back, each thread in records of its own, in the order of the rows
 *
 * No step reads what another thread is writing in it. So the graph depends on the size of the
 * rounds, and not on the threads. */
#ifndef HOPVEC_API_ROUNDS_H
#define HOPVEC_API_ROUNDS_H

#include "api/crew.h"
#include "bulk/postponed.h"
#include "graph/update/insert.h"

/* Any thread calls `load`, which makes a record with a checked vector and no links. */
typedef struct hv_row_source {
    hopvec_status (*load)(void *context, size_t row, uint64_t *id, hv_record *record);
    void *context;
} hv_row_source;

typedef struct hv_rounds {
    hv_crew *crew;
    size_t size; /* The most rows in one. */

    /* The caller may set these. */
    bool fails_at_damage;    /* Instead of working around it. */
    bool ignores_peers;      /* They are seldom near, being few and in a random order. */
    hv_postponed *postponed; /* Takes the links back from the records that it says are closed. */

    hv_insertion *rows;
    hv_peer *peers;
    pthread_mutex_t writers_turn;
} hv_rounds;

/* `size` is at most HV_MAX_PEERS. Free it also after a failure. */
hopvec_status hv_rounds_init(hv_rounds *rounds, hv_crew *crew, size_t size);
void hv_rounds_free(hv_rounds *rounds);

/* Adds the rows from `first` to before `end`, and counts in the crew's `done` those that are in.
 * They are the first, also after a failure. */
hopvec_status hv_add_in_rounds(hv_rounds *rounds, hv_row_source source, size_t first, size_t end);

#endif
