/* A reader-writer lock that costs readers one atomic add each way, and never starves the closer.
 * The caller sees to it that only one thread closes it at a time.
 *
 * A reader counts itself in the gate, or in its own place, where it disturbs no other. Each of
 * those counts has a closed bit of its own, so a reader needs to look at nothing else. */
#ifndef HOPVEC_OS_GATE_H
#define HOPVEC_OS_GATE_H

#include "os/places.h"

#include <pthread.h>

typedef struct hv_gate {
    atomic_uint state; /* Threads inside, plus the closed bit. */
    pthread_mutex_t lock;
    pthread_cond_t changed;
} hv_gate;

void hv_gate_init(hv_gate *gate);
void hv_gate_destroy(hv_gate *gate);
void hv_gate_enter(hv_gate *gate);
void hv_gate_leave(hv_gate *gate);

/* Waits until all have left, and keeps others out until hv_gate_open(). */
void hv_gate_close(hv_gate *gate);
void hv_gate_open(hv_gate *gate);

bool hv_gate_is_closed(const hv_gate *gate);

/* ---- A gate with places ---- */

/* A thread that finds another in its place moves, and may add places from `memory`. */
hv_place *hv_gate_enter_by_place(hv_gate *gate, hv_places *places, hv_memory *memory);
void hv_gate_leave_by_place(hv_gate *gate, hv_place *place);

/* These close and open both ways in. */
void hv_gate_close_with_places(hv_gate *gate, hv_places *places);
void hv_gate_open_with_places(hv_gate *gate, hv_places *places);

/* In a forked child: makes it open and empty. False if it was so already. */
bool hv_gate_after_fork(hv_gate *gate, hv_places *places);

#endif
