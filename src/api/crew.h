/* A crew: a team whose leader, the caller's thread, follows a script. All share each *phase* of it,
 * a number of tasks in any order; between phases the leader works alone. */
#ifndef HOPVEC_API_CREW_H
#define HOPVEC_API_CREW_H

#include "api/team.h"

typedef hopvec_status (*hv_task_fn)(void *context, hv_workspace *work, size_t nth);

typedef struct hv_phase {
    hv_task_fn run;
    void *context;
    size_t tasks;
    size_t grain;     /* The tasks that are worth waking a thread for; 0 means 1. */
    bool cancellable; /* The leader reports the crew's progress meanwhile. */
} hv_phase;

typedef struct hv_crew {
    hopvec_index *index;
    unsigned threads;
    hv_workspace *work; /* The leader's. */
    const hv_progress *progress;
    uint64_t done, total; /* The script keeps them. */

    hv_team *team;
    hopvec_status (*script)(struct hv_crew *crew, void *context);
    void *context;
    _Alignas(HV_ALIGNMENT) atomic_size_t next_task;

    /* Under the team's lock. */
    _Alignas(HV_ALIGNMENT) hv_phase phase;
    unsigned busy; /* Helpers that are in the phase. */
    pthread_cond_t idle;
    bool over;
    size_t failed_task; /* The first, or SIZE_MAX. */
    hopvec_status status;
    char message[HV_MESSAGE_BYTES];
} hv_crew;

/* Runs the script with the job's threads, but no more than `rows`. Each can update. */
hopvec_status hv_run_crew(hopvec_index *index, const hv_job *job, size_t rows,
                          hopvec_status (*script)(hv_crew *crew, void *context), void *context);

/* For the leader. After a failure it begins no more tasks, and returns that of the first. */
hopvec_status hv_run_phase(hv_crew *crew, hv_phase phase);

static inline hopvec_status hv_crew_report(const hv_crew *crew)
{
    return hv_report_progress(crew->progress, crew->done, crew->total);
}

#endif
