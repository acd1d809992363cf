/* Starting and joining a call's threads. */
#include "api/team.h"

#include "os/thread.h"

static void take_part(hv_team *team, const hv_progress *progress)
{
    hv_workspace *work = NULL;
    hopvec_status status = hv_workspace_take(&team->index->workspaces, team->purpose, &work);
    if (status == HOPVEC_OK)
        status = team->run(team, work, progress);
    hv_workspace_return(&team->index->workspaces, work);
    pthread_mutex_lock(&team->lock);
    if (status != HOPVEC_OK && !team->failed) {
        team->failed = true;
        team->status = status;
        hv_copy_message(team->message);
        pthread_cond_broadcast(&team->changed);
    }
    pthread_mutex_unlock(&team->lock);
}

static void *help(void *team)
{
    take_part(team, NULL);
    return NULL;
}

hopvec_status hv_run_team(hopvec_index *index, hv_purpose purpose, const hv_job *job, size_t rows,
                          hv_member_fn run, void *task)
{
    hv_team team = {.index = index, .purpose = purpose, .run = run, .task = task};
    size_t members = hv_min(job->threads, rows), started = 0;
    pthread_t *helpers = members > 1 ? hv_allocate(&index->memory, members, sizeof *helpers) : NULL;
    pthread_mutex_init(&team.lock, NULL);
    pthread_cond_init(&team.changed, NULL);
    while (helpers && started + 1 < members && hv_thread_start(&helpers[started], help, &team))
        started++;
    take_part(&team, &job->progress);
    while (started)
        pthread_join(helpers[--started], NULL);
    pthread_cond_destroy(&team.changed);
    pthread_mutex_destroy(&team.lock);
    hv_release(&index->memory, helpers);
    return team.failed ? HV_FAIL(team.status, "%s", team.message) : HOPVEC_OK;
}
