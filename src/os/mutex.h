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

#endif
