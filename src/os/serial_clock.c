/* Adding up threads' CPU time. */
#include "os/serial_clock.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <time.h>

static bool running;
static _Atomic int64_t nanoseconds;
static _Thread_local unsigned depth;

static int64_t time_of_this_thread(void)
{
    struct timespec now = {0, 0};
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

void hv_serial_clock_start(void)
{
    atomic_store_explicit(&nanoseconds, 0, memory_order_relaxed);
    running = true;
}

double hv_serial_clock_stop(void)
{
    running = false;
    return (double)atomic_load_explicit(&nanoseconds, memory_order_relaxed) / 1e9;
}

void hv_begin_serial_step(void)
{
    if (running && depth++ == 0)
        atomic_fetch_sub_explicit(&nanoseconds, time_of_this_thread(), memory_order_relaxed);
}

void hv_end_serial_step(void)
{
    if (running && --depth == 0)
        atomic_fetch_add_explicit(&nanoseconds, time_of_this_thread(), memory_order_relaxed);
}
