/* The threads of one call. The caller's is one of them, and the others end before it returns. */
#ifndef HOPVEC_API_TEAM_H
#define HOPVEC_API_TEAM_H

#include "api/arguments.h"

typedef struct hv_team hv_team;

/* `progress` is NULL on all but the caller's thread. */
typedef hopvec_status (*hv_member_fn)(hv_team *team, hv_workspace *work,
                                      const hv_progress *progress);

struct hv_team {
    hopvec_index *index;
    hv_purpose purpose; /* Of each member's workspace. */
    hv_member_fn run;
    void *task;
    pthread_mutex_t lock;   /* Also for the members' own use, */
    pthread_cond_t changed; /* as is this, which a failure signals. */
    atomic_bool failed;
    hopvec_status status;
    char message[HV_MESSAGE_BYTES];
};

/* Returns the first failure of any member, with its message. */
hopvec_status hv_run_team(hopvec_index *index, hv_purpose purpose, const hv_job *job, size_t rows,
                          hv_member_fn run, void *task);

#endif
