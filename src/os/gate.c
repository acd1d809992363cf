/* The gate. Its mutex is only for sleeping: it is taken when the closed bit is set. */
#include "os/gate.h"

#define CLOSED 0x80000000u

void hv_gate_init(hv_gate *gate)
{
    atomic_init(&gate->state, 0);
    pthread_mutex_init(&gate->lock, NULL);
    pthread_cond_init(&gate->changed, NULL);
}

void hv_gate_destroy(hv_gate *gate)
{
    pthread_cond_destroy(&gate->changed);
    pthread_mutex_destroy(&gate->lock);
}

static void wake(hv_gate *gate)
{
    pthread_mutex_lock(&gate->lock);
    pthread_cond_broadcast(&gate->changed);
    pthread_mutex_unlock(&gate->lock);
}

void hv_gate_enter(hv_gate *gate)
{
    while (atomic_fetch_add_explicit(&gate->state, 1, memory_order_acquire) & CLOSED) {
        hv_gate_leave(gate);
        pthread_mutex_lock(&gate->lock);
        while (gate->state & CLOSED)
            pthread_cond_wait(&gate->changed, &gate->lock);
        pthread_mutex_unlock(&gate->lock);
    }
}

void hv_gate_leave(hv_gate *gate)
{
    if (atomic_fetch_sub_explicit(&gate->state, 1, memory_order_release) == CLOSED + 1)
        wake(gate);
}

void hv_gate_close(hv_gate *gate)
{
    pthread_mutex_lock(&gate->lock);
    gate->state |= CLOSED;
    while (gate->state != CLOSED)
        pthread_cond_wait(&gate->changed, &gate->lock);
    pthread_mutex_unlock(&gate->lock);
}

void hv_gate_open(hv_gate *gate)
{
    gate->state &= ~CLOSED;
    wake(gate);
}

bool hv_gate_is_closed(const hv_gate *gate)
{
    return gate->state & CLOSED;
}

bool hv_gate_is_idle(const hv_gate *gate)
{
    return gate->state == 0;
}
