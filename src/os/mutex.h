/* A mutex that, in a build with assertions, can tell whether the calling thread holds it. */
#ifndef HOPVEC_OS_MUTEX_H
#define HOPVEC_OS_MUTEX_H

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>

typedef struct hv_mutex {
    pthread_mutex_t mutex;
    _Atomic(const void *) holder;
} hv_mutex;

void hv_mutex_init(hv_mutex *mutex);
void hv_mutex_destroy(hv_mutex *mutex);
void hv_mutex_lock(hv_mutex *mutex);
bool hv_mutex_try_lock(hv_mutex *mutex);
void hv_mutex_unlock(hv_mutex *mutex);

/* Only for assertions. */
bool hv_mutex_is_mine(const hv_mutex *mutex);

/* Between these, a thread that works for the holder counts as the holder. The caller sees to it
 * that only one does at a time. */
const void *hv_mutex_borrow(hv_mutex *mutex);
void hv_mutex_hand_back(hv_mutex *mutex, const void *holder);

#endif
