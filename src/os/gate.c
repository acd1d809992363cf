/* The gate. Its mutex is for sleeping while the closed bit is set, and for adding places. */
#include "os/gate.h"

#include "base/hash.h"

#define CLOSED 0x80000000u

/* A thread that finds so many places in a row in use adds more. So up to this many threads need
 * only one chunk of them, and a move reads few lines. */
#define PLACES_TRIED 4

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

static void leave(hv_gate *gate, atomic_uint *state)
{
    if (atomic_fetch_sub_explicit(state, 1, memory_order_release) == CLOSED + 1)
        wake(gate);
}

static void enter(hv_gate *gate, atomic_uint *state)
{
    while (atomic_fetch_add_explicit(state, 1, memory_order_acquire) & CLOSED) {
        leave(gate, state);
        pthread_mutex_lock(&gate->lock);
        while (HV_LOAD_RELAXED(state) & CLOSED)
            pthread_cond_wait(&gate->changed, &gate->lock);
        pthread_mutex_unlock(&gate->lock);
    }
}

/* With the lock. */
static void wait_until_empty(hv_gate *gate, atomic_uint *state)
{
    while (atomic_load_explicit(state, memory_order_acquire) != CLOSED)
        pthread_cond_wait(&gate->changed, &gate->lock);
}

void hv_gate_enter(hv_gate *gate)
{
    enter(gate, &gate->state);
}

void hv_gate_leave(hv_gate *gate)
{
    leave(gate, &gate->state);
}

void hv_gate_close(hv_gate *gate)
{
    pthread_mutex_lock(&gate->lock);
    atomic_fetch_or_explicit(&gate->state, CLOSED, memory_order_relaxed);
    wait_until_empty(gate, &gate->state);
    pthread_mutex_unlock(&gate->lock);
}

void hv_gate_open(hv_gate *gate)
{
    pthread_mutex_lock(&gate->lock);
    atomic_fetch_and_explicit(&gate->state, ~CLOSED, memory_order_release);
    pthread_cond_broadcast(&gate->changed);
    pthread_mutex_unlock(&gate->lock);
}

bool hv_gate_is_closed(const hv_gate *gate)
{
    return HV_LOAD_RELAXED(&gate->state) & CLOSED;
}

/* ---- A gate with places ---------------------------------------------------------------------- */

static bool is_in_use(const hv_place *place)
{
    return HV_LOAD_RELAXED(&place->inside) & ~CLOSED;
}

/* New places are open, so none is added while the gate is closed. */
static hv_place *move_on(hv_gate *gate, hv_places *places, hv_memory *memory)
{
    static _Thread_local size_t choice; /* Random, and another sequence in each thread. */
    choice = (size_t)hv_mix(choice ^ (uintptr_t)&choice);
    size_t count = hv_places_count(places);
    for (size_t nth = 0; nth < PLACES_TRIED; nth++)
        if (!is_in_use(hv_place_at(places, (choice + nth) % count)))
            return hv_move_to_place(places, (choice + nth) % count);
    if (count < HV_MAX_PLACES) {
        pthread_mutex_lock(&gate->lock);
        if (!hv_gate_is_closed(gate) && hv_places_count(places) == count)
            hv_places_grow(places, memory);
        pthread_mutex_unlock(&gate->lock);
    }
    size_t added = hv_places_count(places) - count;
    return added ? hv_move_to_place(places, count + choice % added) : hv_own_place(places);
}

hv_place *hv_gate_enter_by_place(hv_gate *gate, hv_places *places, hv_memory *memory)
{
    hv_place *place = hv_own_place(places);
    if (is_in_use(place))
        place = move_on(gate, places, memory);
    enter(gate, &place->inside);
    return place;
}

void hv_gate_leave_by_place(hv_gate *gate, hv_place *place)
{
    leave(gate, &place->inside);
}

void hv_gate_close_with_places(hv_gate *gate, hv_places *places)
{
    hv_gate_close(gate);
    size_t count = hv_places_count(places);
    for (size_t nth = 0; nth < count; nth++)
        atomic_fetch_or_explicit(&hv_place_at(places, nth)->inside, CLOSED, memory_order_relaxed);
    pthread_mutex_lock(&gate->lock);
    for (size_t nth = 0; nth < count; nth++)
        wait_until_empty(gate, &hv_place_at(places, nth)->inside);
    pthread_mutex_unlock(&gate->lock);
}

void hv_gate_open_with_places(hv_gate *gate, hv_places *places)
{
    for (size_t nth = hv_places_count(places); nth--;)
        atomic_fetch_and_explicit(&hv_place_at(places, nth)->inside, ~CLOSED, memory_order_release);
    hv_gate_open(gate);
}

bool hv_gate_after_fork(hv_gate *gate, hv_places *places)
{
    unsigned states = HV_LOAD_RELAXED(&gate->state);
    for (size_t nth = hv_places_count(places); nth--;)
        states |=
            atomic_exchange_explicit(&hv_place_at(places, nth)->inside, 0, memory_order_relaxed);
    hv_gate_init(gate);
    return states != 0;
}
