/* For the benchmark driver: the CPU time of the steps for which a call's other threads must wait,
 * which limit what more threads can add. There is one clock for the process, and it is off unless
 * the driver starts it. */
#ifndef HOPVEC_OS_SERIAL_CLOCK_H
#define HOPVEC_OS_SERIAL_CLOCK_H

/* Call them while no index is in use. The second gives the seconds since the first. */
void hv_serial_clock_start(void);
double hv_serial_clock_stop(void);

/* Around such a step, on its thread. They nest. */
void hv_begin_serial_step(void);
void hv_end_serial_step(void);

#endif
