/* Threads, short waits and unique values. */
#ifndef HOPVEC_OS_THREAD_H
#define HOPVEC_OS_THREAD_H

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

#if defined(__GNUC__)
/* To the second-level cache, which can wait for more lines at once than the first. */
#define HV_PREFETCH(address) __builtin_prefetch(address, 0, 2)
#define HV_LOWEST_BIT(mask) ((unsigned)__builtin_ctz(mask))
#else
#error "hopvec needs GCC or a Clang-based compiler, such as IBM Open XL"
#endif

/* False if the system refuses. The thread blocks all signals, which are the host's to handle. */
bool hv_thread_start(pthread_t *thread, void *(*run)(void *), void *argument);

/* Sleeps for about a millisecond. */
void hv_pause(void);

/* A value that no other call, in any process, is likely to return. */
uint64_t hv_unique(void);

/* For tests: refuse to start threads after this many more; negative for no limit. */
void hv_limit_threads(int count);

#endif
