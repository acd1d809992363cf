/* POSIX's barriers, as far as the tests use them, for macOS, which has none. */
#ifndef HOPVEC_TESTS_BARRIER_H
#define HOPVEC_TESTS_BARRIER_H

#include <pthread.h>

#if defined(__APPLE__)

typedef struct pthread_barrier {
    pthread_mutex_t mutex;
    pthread_cond_t passed;
    unsigned count, arrivals;
} pthread_barrier_t;

static inline int pthread_barrier_init(pthread_barrier_t *barrier, void *attributes, unsigned count)
{
    (void)attributes;
    *barrier = (pthread_barrier_t){PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, count, 0};
    return 0;
}

static inline void pthread_barrier_wait(pthread_barrier_t *barrier)
{
    pthread_mutex_lock(&barrier->mutex);
    unsigned round = barrier->arrivals++ / barrier->count;
    pthread_cond_broadcast(&barrier->passed);
    while (barrier->arrivals / barrier->count == round)
        pthread_cond_wait(&barrier->passed, &barrier->mutex);
    pthread_mutex_unlock(&barrier->mutex);
}

static inline void pthread_barrier_destroy(pthread_barrier_t *barrier)
{
    pthread_cond_destroy(&barrier->passed);
    pthread_mutex_destroy(&barrier->mutex);
}

#endif

#endif
