/* Handing out a phase's tasks, and waiting for the last. */
#include "api/crew.h"

#include "os/serial_clock.h"

#define TASKS_PER_REPORT 16

static void note_failure(hv_crew *crew, size_t task, hopvec_status status)
{
    pthread_mutex_lock(&crew->team->lock);
    atomic_store_explicit(&crew->next_task, crew->phase.tasks, memory_order_relaxed);
    if (task < crew->failed_task) {
        crew->failed_task = task;
        crew->status = status;
        hv_copy_message(crew->message);
    }
    pthread_mutex_unlock(&crew->team->lock);
}

static void take_tasks(hv_crew *crew, hv_workspace *work, bool reports)
{
    const hv_phase *phase = &crew->phase;
    for (size_t taken = 1;; taken++) {
        size_t task = atomic_fetch_add_explicit(&crew->next_task, 1, memory_order_relaxed);
        if (task >= phase->tasks)
            return;
        hopvec_status status = phase->run(phase->context, work, task);
        if (status == HOPVEC_OK && reports && taken % TASKS_PER_REPORT == 0)
            status = hv_crew_report(crew);
        if (status != HOPVEC_OK)
            note_failure(crew, task, status);
    }
}

hopvec_status hv_run_phase(hv_crew *crew, hv_phase phase)
{
    hv_team *team = crew->team;
    size_t wanted = phase.tasks / hv_max(phase.grain, 1);
    if (team->failed) /* A helper has no workspace, and the call will fail for that. */
        return HV_FAIL(HOPVEC_NO_MEMORY, "a thread could not start its work");
    hv_end_serial_step();
    pthread_mutex_lock(&team->lock);
    crew->phase = phase;
    crew->failed_task = SIZE_MAX;
    atomic_store_explicit(&crew->next_task, 0, memory_order_relaxed);
    pthread_mutex_unlock(&team->lock);
    if (wanted >= crew->threads)
        pthread_cond_broadcast(&team->changed);
    for (size_t woken = 1; wanted < crew->threads && woken < wanted; woken++)
        pthread_cond_signal(&team->changed);

    take_tasks(crew, crew->work, phase.cancellable);
    pthread_mutex_lock(&team->lock);
    while (crew->busy)
        pthread_cond_wait(&crew->idle, &team->lock);
    pthread_mutex_unlock(&team->lock);
    hv_begin_serial_step();
    return crew->failed_task == SIZE_MAX ? HOPVEC_OK : HV_FAIL(crew->status, "%s", crew->message);
}

static void help(hv_crew *crew, hv_team *team, hv_workspace *work)
{
    pthread_mutex_lock(&team->lock);
    while (!crew->over && !team->failed) {
        if (atomic_load_explicit(&crew->next_task, memory_order_relaxed) >= crew->phase.tasks) {
            pthread_cond_wait(&team->changed, &team->lock);
            continue;
        }
        crew->busy++;
        pthread_mutex_unlock(&team->lock);
        take_tasks(crew, work, false);
        pthread_mutex_lock(&team->lock);
        if (--crew->busy == 0)
            pthread_cond_signal(&crew->idle);
    }
    pthread_mutex_unlock(&team->lock);
}

static hopvec_status take_part(hv_team *team, hv_workspace *work, const hv_progress *progress)
{
    hv_crew *crew = team->task;
    if (!progress) {
        help(crew, team, work);
        return HOPVEC_OK;
    }
    crew->team = team;
    crew->work = work;
    hopvec_status status = crew->script(crew, crew->context);
    pthread_mutex_lock(&team->lock);
    crew->over = true;
    pthread_mutex_unlock(&team->lock);
    pthread_cond_broadcast(&team->changed);
    return status;
}

hopvec_status hv_run_crew(hopvec_index *index, const hv_job *job, size_t rows,
                          hopvec_status (*script)(hv_crew *crew, void *context), void *context)
{
    hv_crew crew = {.index = index,
                    .threads = (unsigned)hv_min(job->threads, rows),
                    .progress = &job->progress,
                    .script = script,
                    .context = context};
    pthread_cond_init(&crew.idle, NULL);
    hv_begin_serial_step();
    hopvec_status status = hv_run_team(index, HV_FOR_UPDATING, job, rows, take_part, &crew);
    hv_end_serial_step();
    pthread_cond_destroy(&crew.idle);
    return status;
}
