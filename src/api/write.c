/* Adding and removing. A batch's rows are planned on all its threads, and applied strictly in
 * order by whichever thread finds the next one ready. */
#include "api/team.h"
#include "graph/update/change.h"
#include "persist/blobs.h"

#define ROWS_PER_REPORT 16
#define MAX_MENDS 10000 /* For one change, so that a store that damages all it takes ends it. */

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

/* Sound records look damaged too if the store is no longer the one that this handle read. */
static hopvec_status check_store_is_current(hopvec_index *index)
{
    hv_meta meta;
    if (index->file)
        return hv_file_check_ours(index->file);
    HV_TRY(hv_get_meta(index, &meta));
    if (meta.stamp != index->stored_stamp)
        return HV_FAIL(HOPVEC_CORRUPT, "%s: has changed under this handle; refresh it first",
                       index->name);
    return HOPVEC_OK;
}

bool hv_mend_after(hopvec_index *index, hopvec_status *status, unsigned *mends)
{
    uint32_t node = *status == HOPVEC_CORRUPT ? hv_take_damaged_node() : HV_NONE;
    if (node == HV_NONE || index->broken || !index->store.get || ++*mends > MAX_MENDS)
        return false;
    *status = check_store_is_current(index);
    if (*status == HOPVEC_OK)
        *status = hv_mend_node(&index->graph, node);
    return *status == HOPVEC_OK;
}

/* A plan that meets damage stays incomplete, for the writer to make again. */
static hopvec_status plan(hopvec_index *index, hv_workspace *work, hv_insertion *insertion)
{
    HV_TRY(hv_enter(index));
    hopvec_status status = hv_insertion_plan(work, insertion);
    hv_gate_leave(&index->gate);
    return status == HOPVEC_CORRUPT ? HOPVEC_OK : status;
}

static hopvec_status apply(hopvec_index *index, hv_workspace *work, hv_insertion *insertion)
{
    hopvec_status status;
    unsigned mends = 0;
    HV_TRY(hv_become_writer(index));
    do {
        status = hv_insertion_apply(work, insertion);
        insertion->complete = false; /* Applying uses it up. */
    } while (hv_mend_after(index, &status, &mends));
    pthread_mutex_unlock(&index->writer);
    return status;
}

hopvec_status hopvec_add(hopvec_index *index, uint64_t id, const float *vector, size_t dim)
{
    hv_insertion insertion = {.id = id, .vector = vector};
    hv_workspace *work = NULL;
    HV_TRY(hv_check_writable(index));
    HV_TRY(hv_check_shape(index, vector, dim, "vector"));
    HV_TRY(hv_check_vector(&index->graph.layout, vector));
    HV_TRY(hv_workspace_take(&index->graph, &work));
    hopvec_status status = plan(index, work, &insertion);
    if (status == HOPVEC_OK)
        status = apply(index, work, &insertion);
    hv_insertion_free(&insertion, &index->memory);
    hv_workspace_return(work);
    return status;
}

/* Each of these three turns is entered and left with the team's lock, and works without it. */

static hopvec_status report_turn(hv_team *team, batch *rows, const hv_progress *progress)
{
    size_t done = rows->reported = rows->applied;
    pthread_mutex_unlock(&team->lock);
    hopvec_status status = hv_report(progress, done, rows->count);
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
    HV_TRY(hv_report(&job->progress, 0, rows->count));
    rows->ring_size = job->threads > 1 ? job->threads + 4 : 1;
    rows->ring = hv_allocate_zeroed(&index->memory, rows->ring_size, sizeof *rows->ring);
    if (!rows->ring)
        return HOPVEC_NO_MEMORY;
    hopvec_status status = hv_run_team(index, job, rows->count, add_rows, rows);
    for (size_t nth = 0; nth < rows->ring_size; nth++)
        hv_insertion_free(&rows->ring[nth].insertion, &index->memory);
    hv_release(&index->memory, rows->ring);
    if (status == HOPVEC_OK) /* Too late to cancel. */
        (void)hv_report(&job->progress, rows->count, rows->count);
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

hopvec_status hopvec_remove(hopvec_index *index, uint64_t id, bool *removed)
{
    hv_workspace *work = NULL;
    bool unwanted = false;
    removed = removed ? removed : &unwanted;
    *removed = false;
    HV_TRY(hv_check_writable(index));
    HV_TRY(hv_become_writer(index));
    hopvec_status status = hv_workspace_take(&index->graph, &work);
    for (unsigned mends = 0; status == HOPVEC_OK;) {
        status = hv_graph_remove(work, id, removed);
        if (!hv_mend_after(index, &status, &mends))
            break;
    }
    hv_workspace_return(work);
    pthread_mutex_unlock(&index->writer);
    return status;
}
