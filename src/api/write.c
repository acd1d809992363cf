/* Adding and removing. One thread adds a batch row by row, and several add it in rounds. */
#include "api/write.h"

#include "api/change.h"
#include "api/rounds.h"
#include "graph/record/vector.h"
#include "graph/update/remove.h"
#include "os/serial_clock.h"

#define ROWS_PER_REPORT 16

typedef struct batch {
    const hv_layout *layout;
    const uint64_t *ids;
    const float *vectors;
    const uint8_t *records; /* Instead of `vectors`. */
    size_t count, added;
} batch;

static hopvec_status load_row(void *context, size_t row, uint64_t *id, hv_record *record)
{
    const batch *rows = context;
    const hv_layout *layout = rows->layout;
    *id = rows->ids[row];
    if (rows->records)
        hv_record_init_from(layout, (const hv_record *)(rows->records + row * layout->bytes),
                            record);
    else
        hv_record_init(layout, rows->vectors + row * layout->dim, record);
    return HOPVEC_OK;
}

/* ---- On one thread --------------------------------------------------------------------------- */

static hopvec_status insert(hopvec_index *index, hv_updater *updater, void *insertion)
{
    (void)index;
    hv_begin_serial_step();
    hopvec_status status = hv_insert(updater, insertion);
    hv_end_serial_step();
    return status;
}

/* A plan that meets damage stays incomplete, for the writer to make again. */
static hopvec_status add_row(hopvec_index *index, hv_updater *updater, hv_insertion *insertion)
{
    HV_TRY(hv_enter(index));
    hopvec_status status = hv_insertion_plan(updater, insertion);
    hv_leave(index);
    if (status != HOPVEC_OK && status != HOPVEC_CORRUPT)
        return status;
    return hv_run_change(index, updater, insert, insertion);
}

static hopvec_status add_each_row(hopvec_index *index, batch *rows, const hv_progress *progress,
                                  hv_updater *updater, hv_insertion *insertion)
{
    HV_TRY(hv_insertion_init(insertion, &index->graph));
    for (; rows->added < rows->count; rows->added++) {
        if (rows->added % ROWS_PER_REPORT == 0)
            HV_TRY(hv_report_progress(progress, rows->added, rows->count));
        HV_TRY(load_row(rows, rows->added, &insertion->id, insertion->record));
        HV_TRY(add_row(index, updater, insertion));
    }
    return HOPVEC_OK;
}

static hopvec_status add_alone(hopvec_index *index, batch *rows, const hv_progress *progress)
{
    hv_insertion insertion = {0};
    hv_workspace *work = NULL;
    HV_TRY(hv_workspace_take(&index->workspaces, HV_FOR_UPDATING, &work));
    hopvec_status status = add_each_row(index, rows, progress, work->updater, &insertion);
    hv_insertion_free(&insertion, &index->graph);
    hv_workspace_return(&index->workspaces, work);
    return status;
}

hopvec_status hopvec_add(hopvec_index *index, uint64_t id, const float *vector, size_t dim)
{
    HV_TRY(hv_check_writable(index));
    HV_TRY(hv_check_shape(index, vector, dim, "vector"));
    HV_TRY(hv_check_vector(&index->graph.layout, vector));
    batch row = {.layout = &index->graph.layout, .ids = &id, .vectors = vector, .count = 1};
    return add_alone(index, &row, NULL);
}

/* ---- On several ------------------------------------------------------------------------------ */

static hopvec_status add_together(hv_crew *crew, void *context)
{
    batch *rows = context;
    hv_rounds rounds;
    size_t size = hv_max((size_t)crew->threads * HV_ROWS_PER_THREAD, HV_LEAST_ROUND);
    crew->total = rows->count;
    hopvec_status status =
        hv_rounds_init(&rounds, crew, hv_min(hv_min(size, HV_LONGEST_ROUND), rows->count));
    if (status == HOPVEC_OK)
        status = hv_add_in_rounds(&rounds, (hv_row_source){load_row, rows}, 0, rows->count);
    hv_rounds_free(&rounds);
    rows->added = (size_t)crew->done;
    return status;
}

static hopvec_status run_batch(hopvec_index *index, batch *rows, const hv_job *job)
{
    rows->layout = &index->graph.layout;
    HV_TRY(job->threads > 1 && rows->count > 1
               ? hv_run_crew(index, job, rows->count, add_together, rows)
               : add_alone(index, rows, &job->progress));
    (void)hv_report_progress(&job->progress, rows->count, rows->count); /* Too late to cancel. */
    return HOPVEC_OK;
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
        *added = rows.added;
    if (status != HOPVEC_OK)
        hv_set_message("%s (the first %zu of %zu rows are in)", hopvec_last_error(), rows.added,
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
