/* What a long call tells its caller while it runs: its progress, and the damage that it finds. */
#ifndef HOPVEC_BASE_REPORT_H
#define HOPVEC_BASE_REPORT_H

#include "base/error.h"

/* A pass over all nodes or blocks reports after this many. */
#define HV_STEPS_PER_REPORT 256

/* NULL is allowed wherever one is taken. */
typedef struct hv_progress {
    hopvec_progress_fn report;
    void *context;
} hv_progress;

/* HOPVEC_CANCELLED if the caller says so. */
hopvec_status hv_report_progress(const hv_progress *progress, uint64_t done, uint64_t total);

/* The damage that a call has found and gone on past. */
typedef struct hv_findings {
    hopvec_damage_fn report; /* May be NULL. */
    void *context;
    uint64_t count;
    char first[HV_MESSAGE_BYTES];
} hv_findings;

/* Takes the thread's message as a finding. `id` is the id that it costs, or NULL. */
void hv_report_finding(hv_findings *findings, const uint64_t *id);

#endif
