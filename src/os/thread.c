/* Threads, short waits, the clock and unique values. */
#include "os/thread.h"

#include "base/hash.h"

#include <signal.h>
#include <stdatomic.h>
#include <time.h>
#include <unistd.h>

static atomic_int threads_allowed = -1;

void hv_limit_threads(int count)
{
    threads_allowed = count;
}

bool hv_thread_start(pthread_t *thread, void *(*run)(void *), void *argument)
{
    if (threads_allowed == 0)
        return false;
    if (threads_allowed > 0)
        threads_allowed--;
    sigset_t blocked, previous;
    sigfillset(&blocked);
    sigdelset(&blocked, SIGSEGV); /* A blocked fault would bypass the host's crash handler. */
    sigdelset(&blocked, SIGBUS);
    pthread_sigmask(SIG_SETMASK, &blocked, &previous);
    bool started = pthread_create(thread, NULL, run, argument) == 0;
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    return started;
}

void hv_pause(void)
{
    struct timespec interval = {0, 1000000};
    nanosleep(&interval, NULL);
}

static uint64_t (*other_clock)(void);

void hv_clock_replace(uint64_t (*nanoseconds)(void))
{
    other_clock = nanoseconds;
}

uint64_t hv_nanoseconds(void)
{
    if (other_clock)
        return other_clock();
    struct timespec now = {0, 0};
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000u + (uint64_t)now.tv_nsec;
}

uint64_t hv_unique(void)
{
    static atomic_uint_fast64_t calls;
    struct timespec now = {0, 0};
    clock_gettime(CLOCK_REALTIME, &now);
    uint64_t value = hv_mix((uint64_t)now.tv_sec * 1000000000u + (uint64_t)now.tv_nsec);
    value = hv_mix(value ^ (uint64_t)getpid());
    return hv_mix(value ^ atomic_fetch_add(&calls, 1));
}
