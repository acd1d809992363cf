/* A mutex that knows its holder. */
#include "os/mutex.h"

#include "base/invariant.h"

static _Thread_local char this_thread; /* Its address tells threads apart. */

static void set_holder(hv_mutex *mutex, const void *holder)
{
    if (HV_ASSERTING)
        atomic_store_explicit(&mutex->holder, holder, memory_order_relaxed);
}

void hv_mutex_init(hv_mutex *mutex)
{
    pthread_mutex_init(&mutex->mutex, NULL);
    atomic_init(&mutex->holder, NULL);
}

void hv_mutex_destroy(hv_mutex *mutex)
{
    pthread_mutex_destroy(&mutex->mutex);
}

void hv_mutex_lock(hv_mutex *mutex)
{
    pthread_mutex_lock(&mutex->mutex);
    set_holder(mutex, &this_thread);
}

bool hv_mutex_try_lock(hv_mutex *mutex)
{
    if (pthread_mutex_trylock(&mutex->mutex) != 0)
        return false;
    set_holder(mutex, &this_thread);
    return true;
}

void hv_mutex_unlock(hv_mutex *mutex)
{
    set_holder(mutex, NULL);
    pthread_mutex_unlock(&mutex->mutex);
}

bool hv_mutex_is_mine(const hv_mutex *mutex)
{
    return atomic_load_explicit(&mutex->holder, memory_order_relaxed) == &this_thread;
}

const void *hv_mutex_borrow(hv_mutex *mutex)
{
    const void *holder = atomic_load_explicit(&mutex->holder, memory_order_relaxed);
    set_holder(mutex, &this_thread);
    return holder;
}

void hv_mutex_hand_back(hv_mutex *mutex, const void *holder)
{
    set_holder(mutex, holder);
}
