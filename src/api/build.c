/* hopvec_build(). */
#include "api/open.h"
#include "api/write.h"
#include "graph/record/vector.h"

#define ROWS_AT_ONCE 256

static hopvec_status add_all(hopvec_index *index, const hopvec_rows *rows, const hv_job *job,
                             uint64_t *ids, float *vectors)
{
    const hv_layout *layout = &index->graph.layout;
    hopvec_job quiet = {.struct_size = sizeof quiet, .threads = job->threads};
    uint64_t done = 0;
    for (size_t count = 1; count; done += count) {
        HV_TRY(hv_report_progress(&job->progress, done, 0));
        hopvec_status status = rows->next(rows->context, ROWS_AT_ONCE, ids, vectors, &count);
        if (status != HOPVEC_OK)
            return HV_FAIL(status, "the rows could not be read: %s", hopvec_status_name(status));
        for (size_t nth = 0; nth < count; nth++)
            if (hv_check_vector(layout, vectors + nth * layout->dim) != HOPVEC_OK)
                return HV_FAIL(HOPVEC_INVALID, "row %llu, id %llu: %s",
                               (unsigned long long)(done + nth), (unsigned long long)ids[nth],
                               hopvec_last_error());
        HV_TRY(hopvec_add_batch(index, ids, vectors, count, layout->dim, &quiet, NULL));
    }
    HV_TRY(hv_report_progress(&job->progress, done, done));
    return hopvec_commit(index, NULL, 0);
}

hopvec_status hopvec_build(const char *path, const hopvec_options *given, const hopvec_rows *rows,
                           const hopvec_job *given_job, hopvec_index **result)
{
    hopvec_options options;
    hv_job job;
    hopvec_index *index = NULL;
    HV_REQUIRE(rows);
    HV_TRY(hv_read_struct(&options, sizeof options, given, "hopvec_options"));
    HV_TRY(hv_read_job_alone(given_job, &job));
    hopvec_status status = hv_start_as_asked(path, &options, &index);
    if (status == HOPVEC_OK) {
        uint64_t ids[ROWS_AT_ONCE];
        float *vectors = hv_allocate(&index->memory, ROWS_AT_ONCE, options.dim * sizeof *vectors);
        status = vectors ? add_all(index, rows, &job, ids, vectors) : HOPVEC_NO_MEMORY;
        hv_release(&index->memory, vectors);
    }
    if (status != HOPVEC_OK || !result)
        hv_close_quietly(index);
    if (result)
        *result = status == HOPVEC_OK ? index : NULL;
    return status;
}
