/* Calling for rows, and checking them. */
#include "api/intake.h"

#include "graph/record/vector.h"
#include "os/serial_clock.h"

#include <inttypes.h>

hopvec_status hv_intake_init(hv_intake *intake, hv_crew *crew, const hopvec_rows *rows,
                             size_t capacity)
{
    hv_graph *graph = &crew->index->graph;
    *intake = (hv_intake){.crew = crew, .rows = rows, .capacity = capacity};
    intake->ids = hv_allocate(graph->memory, capacity, sizeof *intake->ids);
    intake->vectors = hv_allocate(graph->memory, capacity, graph->layout.dim * sizeof(float));
    return intake->ids && intake->vectors ? HOPVEC_OK : HOPVEC_NO_MEMORY;
}

void hv_intake_free(hv_intake *intake)
{
    hv_release(&intake->crew->index->memory, intake->ids);
    hv_release(&intake->crew->index->memory, intake->vectors);
}

static hopvec_status fetch(hv_intake *intake)
{
    const hv_graph *graph = &intake->crew->index->graph;
    size_t room = intake->capacity - intake->count, count = 0;
    hv_end_serial_step(); /* The time is the caller's. */
    hopvec_status status =
        intake->rows->next(intake->rows->context, room, intake->ids + intake->count,
                           intake->vectors + intake->count * graph->layout.dim, &count);
    hv_begin_serial_step();
    if (status != HOPVEC_OK)
        return HV_FAIL(status, "%s: the rows could not be read after the first %" PRIu64 ": %s",
                       graph->name, intake->before + intake->count, hopvec_status_name(status));
    if (count > room)
        return HV_FAIL(HOPVEC_INVALID, "hopvec_rows: next gave %zu rows, but had room for %zu",
                       count, room);
    intake->count += count;
    intake->ended = count == 0;
    return HOPVEC_OK;
}

hopvec_status hv_intake_next(hv_intake *intake)
{
    intake->before += intake->count;
    intake->count = 0;
    while (intake->count < intake->capacity && !intake->ended) {
        intake->crew->done = intake->before;
        HV_TRY(hv_crew_report(intake->crew));
        HV_TRY(fetch(intake));
    }
    return HOPVEC_OK;
}

hopvec_status hv_intake_load(void *context, size_t row, uint64_t *id, hv_record *record)
{
    const hv_intake *intake = context;
    const hv_layout *layout = &intake->crew->index->graph.layout;
    const float *vector = intake->vectors + row * layout->dim;
    *id = intake->ids[row];
    if (hv_check_vector(layout, vector) != HOPVEC_OK)
        return HV_FAIL(HOPVEC_INVALID, "row %" PRIu64 ", id %" PRIu64 ": %s", intake->before + row,
                       *id, hopvec_last_error());
    hv_record_init(layout, vector, record);
    return HOPVEC_OK;
}
