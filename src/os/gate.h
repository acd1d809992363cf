/* A reader-writer lock that costs readers one atomic add each way, and never starves the closer.
 * The caller sees to it that only one thread closes it at a time. */
#ifndef HOPVEC_OS_GATE_H
#define HOPVEC_OS_GATE_H

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>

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

/* Whether it is open with nobody inside. */
bool hv_gate_is_idle(const hv_gate *gate);

#endif
