/* Hands every lock and wait to the model checker. */
#ifndef HOPVEC_TESTS_MODELS_PTHREAD_H
#define HOPVEC_TESTS_MODELS_PTHREAD_H

#include "../checker.h"

typedef char pthread_mutex_t, pthread_cond_t;

#define pthread_mutex_init(mutex, attributes) ((void)0)
#define pthread_mutex_destroy(mutex) ((void)0)
#define pthread_mutex_lock model_lock
#define pthread_mutex_unlock model_unlock
#define pthread_cond_init(condition, attributes) ((void)0)
#define pthread_cond_destroy(condition) ((void)0)
#define pthread_cond_wait model_wait
#define pthread_cond_broadcast model_broadcast

#endif
