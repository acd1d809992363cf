/* Latches, and the slow side of pins. */
#include "cache/slot.h"

static hv_waiting_room *room_of(hv_pool *pool, const hv_slot *slot)
{
    return &pool->rooms[(uintptr_t)slot / sizeof *slot % HV_WAITING_ROOMS];
}

void hv_slot_wake(hv_pool *pool, hv_slot *slot)
{
    hv_waiting_room *room = room_of(pool, slot);
    pthread_mutex_lock(&room->lock);
    slot->state &= ~HV_SLOT_AWAITED;
    pthread_mutex_unlock(&room->lock);
    pthread_cond_broadcast(&room->changed);
}

void hv_slot_wait(hv_pool *pool, hv_slot *slot, unsigned bits)
{
    hv_waiting_room *room = room_of(pool, slot);
    pthread_mutex_lock(&room->lock);
    while (atomic_fetch_or(&slot->state, HV_SLOT_AWAITED) & bits)
        pthread_cond_wait(&room->changed, &room->lock);
    pthread_mutex_unlock(&room->lock);
}

/* Other pins on an invalid slot are on their way out, and never read the frame. */
bool hv_slot_pin_or_latch(hv_pool *pool, hv_slot *slot)
{
    for (;;) {
        unsigned state = slot->state;
        unsigned latch = state & HV_SLOT_VALID ? 0 : HV_SLOT_LATCHED;
        if (state & HV_SLOT_LATCHED)
            hv_slot_wait(pool, slot, HV_SLOT_LATCHED);
        else if (atomic_compare_exchange_weak(&slot->state, &state, (state + 1) | latch))
            return !latch;
    }
}

bool hv_slot_try_latch(hv_pool *pool, hv_slot *slot)
{
    unsigned state = atomic_fetch_or(&slot->state, HV_SLOT_LATCHED);
    if (state & HV_SLOT_LATCHED)
        return false;
    if (state & HV_SLOT_PINS)
        hv_slot_wait(pool, slot, HV_SLOT_PINS);
    return true;
}

void hv_slot_latch(hv_pool *pool, hv_slot *slot)
{
    while (!hv_slot_try_latch(pool, slot))
        hv_slot_wait(pool, slot, HV_SLOT_LATCHED);
}

void hv_slot_unlatch(hv_pool *pool, hv_slot *slot, unsigned set, unsigned clear)
{
    unsigned state = atomic_load_explicit(&slot->state, memory_order_relaxed);
    while (!atomic_compare_exchange_weak(&slot->state, &state,
                                         (state | set) & ~(clear | HV_SLOT_LATCHED)))
        continue;
    if (state & HV_SLOT_AWAITED)
        hv_slot_wake(pool, slot);
}
