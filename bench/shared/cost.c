/* The clocks run throughout, and the pauses are subtracted at the end. */
#include "bench/shared/cost.h"

#include <math.h>

#include "bench/shared/machine.h"
#include "cli/support/progress.h"
#include "os/serial_clock.h"

cost_meter cost_start(void)
{
    cost_meter meter = {.started.written_bytes = process_written_bytes()};
    hv_serial_clock_start();
    meter.started.cpu_seconds = process_cpu_seconds();
    meter.started.seconds = clock_seconds();
    return meter;
}

cost cost_stop(const cost_meter *meter)
{
    const cost *started = &meter->started, *left_out = &meter->left_out;
    cost total = {.seconds = clock_seconds() - started->seconds - left_out->seconds};
    total.cpu_seconds = process_cpu_seconds() - started->cpu_seconds - left_out->cpu_seconds;
    total.serial_seconds = hv_serial_clock_stop() - left_out->cpu_seconds;
    total.written_bytes = process_written_bytes() - started->written_bytes;
    return total;
}

void cost_pause(cost_meter *meter)
{
    /* Steps nest, so the serial clock gets a pause once, whether or not the library is in one. */
    hv_begin_serial_step();
    meter->paused_thread_cpu = thread_cpu_seconds();
    meter->paused_process_cpu = process_cpu_seconds();
    meter->paused_seconds = clock_seconds();
}

void cost_resume(cost_meter *meter)
{
    double seconds = clock_seconds() - meter->paused_seconds;
    double everyones = process_cpu_seconds() - meter->paused_process_cpu;
    double own = thread_cpu_seconds() - meter->paused_thread_cpu;
    hv_end_serial_step();
    meter->left_out.cpu_seconds += own;
    /* What the library's other threads did meanwhile is not free. */
    meter->left_out.seconds += fmax(0, seconds - fmax(0, everyones - own));
}
