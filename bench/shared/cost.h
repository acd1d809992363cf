/* What the library's work costs, without the driver's own work in between. */
#ifndef BENCH_SHARED_COST_H
#define BENCH_SHARED_COST_H

/* What the system does not tell is NaN. */
typedef struct cost {
    double seconds, cpu_seconds;
    double serial_seconds; /* The part of the CPU time that more threads cannot share. */
    double written_bytes;  /* To any file. */
} cost;

typedef struct cost_meter {
    cost started, left_out;
    double paused_seconds, paused_process_cpu, paused_thread_cpu;
} cost_meter;

/* One meter runs at a time. Start and stop it while no index is in use. */
cost_meter cost_start(void);
cost cost_stop(const cost_meter *meter);

/* Around the driver's own work, on one thread. That may be inside a call of the library. */
void cost_pause(cost_meter *meter);
void cost_resume(cost_meter *meter);

#endif
