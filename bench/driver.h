/* The benchmark driver as a function. It returns the exit status, and installs signal handlers,
 * so it is for one call a process. argv[0] must start the driver again, for --search-only. */
#ifndef BENCH_DRIVER_H
#define BENCH_DRIVER_H

int driver_main(int argc, char **argv);

#endif
