/* Latches, announced pins, and the slow side of counted ones. tests/models checks this very file
 * under weak ordering. */
#include "cache/slot.h"

static hv_waiting_room *room_of(hv_pool *pool, const hv_slot *slot)
{
    return &pool->rooms[(uintptr_t)slot / sizeof *slot % HV_WAITING_ROOMS];
}

void hv_slot_wake(hv_pool *pool, hv_slot *slot)
{
    hv_waiting_room *room = room_of(pool, slot);
    pthread_mutex_lock(&room->lock);
    atomic_fetch_and_explicit(&slot->state, ~HV_SLOT_AWAITED, memory_order_relaxed);
    pthread_mutex_unlock(&room->lock);
    pthread_cond_broadcast(&room->changed);
}

/* Sleeps until none of these bits of the state is set. */
static void wait_for(hv_pool *pool, hv_slot *slot, unsigned bits)
{
    hv_waiting_room *room = room_of(pool, slot);
    pthread_mutex_lock(&room->lock);
    while (atomic_fetch_or_explicit(&slot->state, HV_SLOT_AWAITED, memory_order_acquire) & bits)
        pthread_cond_wait(&room->changed, &room->lock);
    pthread_mutex_unlock(&room->lock);
}

/* Other pins on an invalid slot are on their way out or read aside, and never read the frame. */
bool hv_slot_pin_or_latch(hv_pool *pool, hv_slot *slot)
{
    for (;;) {
        unsigned state = hv_slot_state(slot);
        unsigned latch = state & HV_SLOT_VALID ? 0 : HV_SLOT_LATCHED;
        if (state & HV_SLOT_LATCHED)
            wait_for(pool, slot, HV_SLOT_LATCHED);
        else if (atomic_compare_exchange_weak_explicit(&slot->state, &state, (state + 1) | latch,
                                                       memory_order_acquire, memory_order_relaxed))
            return !latch;
    }
}

/* ---- Announced pins -------------------------------------------------------------------------- */

/* The reader writes its place and then reads the state; the latcher writes the state and then reads
 * the places. With a full fence between the two steps of each, at least one sees the other. */
hv_place *hv_slot_announce(hv_pool *pool, hv_slot *slot)
{
    hv_place *place = hv_own_place(&pool->places);
    void *none = NULL;
    if (!atomic_compare_exchange_strong_explicit(&place->announced, &none, slot,
                                                 memory_order_relaxed, memory_order_relaxed))
        return NULL;
    atomic_thread_fence(memory_order_seq_cst);
    unsigned state = atomic_load_explicit(&slot->state, memory_order_acquire);
    if (hv_slot_is_readable(state) && state & HV_SLOT_HOT)
        return place;
    hv_slot_withdraw(pool, slot, place);
    return NULL;
}

void hv_slot_withdraw(hv_pool *pool, hv_slot *slot, hv_place *place)
{
    if (atomic_exchange_explicit(&place->announced, NULL, memory_order_release) == slot)
        return;
    atomic_thread_fence(memory_order_acquire); /* The latcher's count of this pin comes first. */
    hv_slot_unpin(pool, slot);
}

/* For whoever has just latched a slot that was in this state. Turns its announced pins into counted
 * ones, which can be waited for, and says whether it has any pins. A place whose pin has been
 * counted points to itself. */
static bool count_pins(hv_pool *pool, hv_slot *slot, unsigned state)
{
    if (!(state & HV_SLOT_HOT))
        return state & HV_SLOT_PINS;
    atomic_thread_fence(memory_order_seq_cst);
    size_t count = hv_places_count(&pool->places);
    for (size_t nth = 0; nth < count; nth++) /* The loads below would wait for one at a time. */
        HV_PREFETCH(hv_place_at(&pool->places, nth));
    for (size_t nth = 0; nth < count; nth++) {
        hv_place *place = hv_place_at(&pool->places, nth);
        void *announced = atomic_load_explicit(&place->announced, memory_order_acquire);
        if (announced != slot)
            continue;
        HV_ADD_RELAXED(&slot->state, 1);
        if (!atomic_compare_exchange_strong_explicit(&place->announced, &announced, place,
                                                     memory_order_acq_rel, memory_order_acquire))
            HV_SUB_RELAXED(&slot->state, 1);
    }
    return atomic_load_explicit(&slot->state, memory_order_acquire) & HV_SLOT_PINS;
}

/* ---- Latches --------------------------------------------------------------------------------- */

bool hv_slot_try_latch(hv_pool *pool, hv_slot *slot)
{
    unsigned state = atomic_fetch_or_explicit(&slot->state, HV_SLOT_LATCHED, memory_order_acquire);
    if (state & HV_SLOT_LATCHED)
        return false;
    if (count_pins(pool, slot, state))
        wait_for(pool, slot, HV_SLOT_PINS);
    return true;
}

void hv_slot_latch(hv_pool *pool, hv_slot *slot)
{
    while (!hv_slot_try_latch(pool, slot))
        wait_for(pool, slot, HV_SLOT_LATCHED);
}

bool hv_slot_latch_if_idle(hv_pool *pool, hv_slot *slot)
{
    unsigned idle = hv_slot_state(slot) & (HV_SLOT_VALID | HV_SLOT_HOT | HV_SLOT_AWAITED);
    if (!atomic_compare_exchange_strong_explicit(&slot->state, &idle, idle | HV_SLOT_LATCHED,
                                                 memory_order_acquire, memory_order_relaxed))
        return false;
    if (!count_pins(pool, slot, idle))
        return true;
    hv_slot_unlatch(pool, slot, 0, 0);
    return false;
}

void hv_slot_unlatch(hv_pool *pool, hv_slot *slot, unsigned set, unsigned clear)
{
    unsigned state = hv_slot_state(slot), kept = ~(clear | HV_SLOT_LATCHED | HV_SLOT_HOT);
    while (!atomic_compare_exchange_weak_explicit(&slot->state, &state, (state | set) & kept,
                                                  memory_order_release, memory_order_relaxed))
        continue;
    if (state & HV_SLOT_AWAITED)
        hv_slot_wake(pool, slot);
}
