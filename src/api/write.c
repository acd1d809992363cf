/* Adding and removing. A batch's rows are planned on all its threads, and applied strictly in
 * order by whichever thread finds the next one ready. */
#include "api/write.h"

#include "api/change.h"
#include "api/team.h"
#include "graph/record/vector.h"
#include "graph/update/insert.h"
#include "graph/update/remove.h"

#define ROWS_PER_REPORT 16
#define SPARE_PLANS 4 /* Beyond one for each thread, so that none waits while a row is applied. */

typedef struct planned_row {
    hv_insertion insertion;
    bool ready;
} planned_row;

typedef struct batch {
    const uint64_t *ids;
    const float *vectors;
    const uint8_t *records; /* Instead of `vectors`. */
    size_t count;
    planned_row *ring; /* Row n is at n % ring_size. */
    size_t ring_size;
    size_t taken, applied, reported; /* The rest is under the team's lock. */
    bool applying;
} batch;

/* A plan that meets damage stays incomplete, for the writer to make again. */
static hopvec_status plan(hopvec_index *index, hv_workspace *work, hv_insertion *insertion)
{
    HV_TRY(hv_enter(index));
    hopvec_status status = hv_insertion_plan(work->updater, insertion);
    hv_leave(index);
    return status == HOPVEC_CORRUPT ? HOPVEC_OK : status;
}

static hopvec_status apply_insertion(hopvec_index *index, hv_updater *updater, void *insertion)
{
    (void)index;
    return hv_insertion_apply(updater, insertion);
}

static hopvec_status apply(hopvec_index *index, hv_workspace *work, hv_insertion *insertion)
{
    return hv_run_change(index, work->updater, apply_insertion, insertion);
}

hopvec_status hopvec_add(hopvec_index *index, uint64_t id, const float *vector, size_t dim)
{
    hv_insertion insertion = {.id = id, .vector = vector};
    hv_workspace *work = NULL;
    HV_TRY(hv_check_writable(index));
    HV_TRY(hv_check_shape(index, vector, dim, "vector"));
    HV_TRY(hv_check_vector(&index->graph.layout, vector));
    HV_TRY(hv_workspace_take(&index->workspaces, HV_FOR_UPDATING, &work));
    hopvec_status status = plan(index, work, &insertion);
    if (status == HOPVEC_OK)
        status = apply(index, work, &insertion);
    hv_insertion_free(&insertion, &index->graph);
    hv_workspace_return(&index->workspaces, work);
    return status;
}

/* Each of these three turns is entered and left with the team's lock, and works without it. */

static hopvec_status report_turn(hv_team *team, batch *rows, const hv_progress *progress)
{
    size_t done = rows->reported = rows->applied;
    pthread_mutex_unlock(&team->lock);
    hopvec_status status = hv_report_progress(progress, done, rows->count);
    pthread_mutex_lock(&team->lock);
    return status;
}

static hopvec_status apply_turn(hv_team *team, batch *rows, hv_workspace *work)
{
    planned_row *row = &rows->ring[rows->applied % rows->ring_size];
    rows->applying = true;
    pthread_mutex_unlock(&team->lock);
    hopvec_status status = apply(team->index, work, &row->insertion);
    pthread_mutex_lock(&team->lock);
    if (status == HOPVEC_OK) { /* After a failure `applying` stays, and nothing more goes in. */
        rows->applying = row->ready = false;
        rows->applied++;
        pthread_cond_broadcast(&team->changed);
    }
    return status;
}

static hopvec_status plan_turn(hv_team *team, batch *rows, hv_workspace *work)
{
    const hv_layout *layout = &team->index->graph.layout;
    size_t nth = rows->taken++;
    planned_row *row = &rows->ring[nth % rows->ring_size];
    pthread_mutex_unlock(&team->lock);
    row->insertion.id = rows->ids[nth];
    if (rows->records)
        row->insertion.record = (const hv_record *)(rows->records + nth * layout->bytes);
    else
        row->insertion.vector = rows->vectors + nth * layout->dim;
    hopvec_status status = plan(team->index, work, &row->insertion);
    pthread_mutex_lock(&team->lock);
    row->ready = status == HOPVEC_OK;
    return status;
}

static hopvec_status add_rows(hv_team *team, hv_workspace *work, const hv_progress *progress)
{
    batch *rows = team->task;
    hopvec_status status = HOPVEC_OK;
    pthread_mutex_lock(&team->lock);
    while (status == HOPVEC_OK && !team->failed && rows->applied < rows->count) {
        if (progress && rows->applied >= rows->reported + ROWS_PER_REPORT)
            status = report_turn(team, rows, progress);
        else if (!rows->applying && rows->ring[rows->applied % rows->ring_size].ready)
            status = apply_turn(team, rows, work);
        else if (rows->taken < rows->count && rows->taken - rows->applied < rows->ring_size)
            status = plan_turn(team, rows, work);
        else
            pthread_cond_wait(&team->changed, &team->lock);
    }
    pthread_mutex_unlock(&team->lock);
    return status;
}

static hopvec_status run_batch(hopvec_index *index, batch *rows, const hv_job *job)
{
    HV_TRY(hv_report_progress(&job->progress, 0, rows->count));
    rows->ring_size = job->threads > 1 ? job->threads + SPARE_PLANS : 1;
    rows->ring = hv_allocate_zeroed(&index->memory, rows->ring_size, sizeof *rows->ring);
    if (!rows->ring)
        return HOPVEC_NO_MEMORY;
    hopvec_status status = hv_run_team(index, HV_FOR_UPDATING, job, rows->count, add_rows, rows);
    for (size_t nth = 0; nth < rows->ring_size; nth++)
        hv_insertion_free(&rows->ring[nth].insertion, &index->graph);
    hv_release(&index->memory, rows->ring);
    if (status == HOPVEC_OK) /* Too late to cancel. */
        (void)hv_report_progress(&job->progress, rows->count, rows->count);
    return status;
}

hopvec_status hv_add_records(hopvec_index *index, const uint64_t *ids, const uint8_t *records,
                             size_t count, const hv_job *job)
{
    batch rows = {.ids = ids, .records = records, .count = count};
    return count ? run_batch(index, &rows, job) : HOPVEC_OK;
}

hopvec_status hopvec_add_batch(hopvec_index *index, const uint64_t *ids, const float *vectors,
                               size_t count, size_t dim, const hopvec_job *given, size_t *added)
{
    batch rows = {.ids = ids, .vectors = vectors, .count = count};
    hv_job job;
    if (added)
        *added = 0;
    HV_TRY(hv_check_writable(index));
    HV_TRY(hv_read_job(index, given, &job));
    HV_TRY(hv_check_shape(index, count ? (const void *)vectors : "", dim, "batch"));
    if (count == 0)
        return HOPVEC_OK;
    HV_REQUIRE(ids);
    HV_TRY(hv_check_rows(index, vectors, count, hv_check_vector));
    hopvec_status status = run_batch(index, &rows, &job);
    if (added)
        *added = rows.applied;
    if (status != HOPVEC_OK)
        hv_set_message("%s (the first %zu of %zu rows are in)", hopvec_last_error(), rows.applied,
                       count);
    return status;
}

typedef struct removal {
    uint64_t id;
    bool removed;
} removal;

static hopvec_status apply_removal(hopvec_index *index, hv_updater *updater, void *context)
{
    (void)index;
    removal *wanted = context;
    return hv_remove(updater, wanted->id, &wanted->removed);
}

hopvec_status hopvec_remove(hopvec_index *index, uint64_t id, bool *removed)
{
    removal wanted = {id, false};
    hopvec_status status = hv_check_writable(index);
    if (status == HOPVEC_OK)
        status = hv_run_change_alone(index, apply_removal, &wanted);
    if (removed)
        *removed = wanted.removed;
    return status;
}
