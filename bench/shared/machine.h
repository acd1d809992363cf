/* What the system tells of the machine and of this process. What it does not tell is "" or NaN. */
#ifndef BENCH_SHARED_MACHINE_H
#define BENCH_SHARED_MACHINE_H

#include "cli/support/report.h"

typedef struct machine {
    char cpu[128];
    char partition[64]; /* Such as "shared, uncapped" or "dedicated, donating". */
    double smt;         /* Threads a core. */
} machine;

/* From /proc/cpuinfo, /proc/ppc64/lparcfg, and cpu0's thread_siblings_list. */
machine machine_from_linux(const char *cpuinfo, const char *lparcfg, const char *siblings);

/* From the output of prtconf and lparstat. */
machine machine_from_aix(const char *prtconf, const char *lparstat);

void machine_report(report *out);

double process_cpu_seconds(void);
double thread_cpu_seconds(void);
double process_resident_bytes(void);
double process_peak_resident_bytes(void);

/* Makes the peak start again from now. Returns whether the system can. */
bool process_forget_peak(void);

/* Bytes that this process has made a storage device deliver. */
double process_disk_bytes(void);

/* Bytes that it has handed to write() and its kin, whether or not they have reached a device. */
double process_written_bytes(void);

#endif
