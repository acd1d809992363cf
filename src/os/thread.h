/* Threads, short waits, the clock and unique values. */
#ifndef HOPVEC_OS_THREAD_H
#define HOPVEC_OS_THREAD_H

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

/* False if the system refuses. The thread blocks all signals, which are the host's to handle. */
bool hv_thread_start(pthread_t *thread, void *(*run)(void *), void *argument);

/* Sleeps for about a millisecond. */
void hv_pause(void);

/* On a clock that never goes back. */
uint64_t hv_nanoseconds(void);

/* A value that no other call, in any process, is likely to return. */
uint64_t hv_unique(void);

/* For tests: refuse to start threads after this many more; negative for no limit. */
void hv_limit_threads(int count);

/* For tests, while no index is in use: another clock for hv_nanoseconds(), or NULL for the real. */
void hv_clock_replace(uint64_t (*nanoseconds)(void));

#endif
