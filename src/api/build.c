/* hopvec_build(). An index in memory takes its rows as they come. For a file they are stashed
 * first, so that they can go in in an order that suits the cache (bulk.h). */
#include "api/bulk.h"
#include "api/intake.h"
#include "api/open.h"
#include "bulk/stash.h"
#include "cache/loan.h"
#include "os/serial_clock.h"

#define ROWS_PER_WRITE 32

typedef struct build {
    const char *path;
    hopvec_rows rows;
    hv_intake intake;
    hv_rounds rounds;
    uint64_t count; /* Of all the rows, once they have ended. */

    hv_spill spill;
    uint8_t *packed; /* The rows at hand, for the stash. */
    hv_ids ids;      /* Of every row. */
    uint8_t *passes;
} build;

/* ---- In memory ------------------------------------------------------------------------------- */

static hopvec_status add_as_they_come(build *run)
{
    hv_intake *intake = &run->intake;
    do {
        HV_TRY(hv_intake_next(intake));
        HV_TRY(hv_add_in_rounds(&run->rounds, (hv_row_source){hv_intake_load, intake}, 0,
                                intake->count));
    } while (!intake->ended);
    run->count = intake->before + intake->count;
    return HOPVEC_OK;
}

/* ---- In a file ------------------------------------------------------------------------------- */

static hopvec_status stash_some(void *context, hv_workspace *work, size_t nth)
{
    build *run = context;
    const hv_layout *layout = &work->op.graph->layout;
    hv_record *record = work->updater->sweeper.copy;
    size_t bytes = hv_stashed_bytes(layout), first = nth * ROWS_PER_WRITE;
    size_t end = hv_min(first + ROWS_PER_WRITE, run->intake.count);
    for (size_t row = first; row < end; row++) {
        uint64_t *id = &run->ids.items[run->ids.count + row];
        HV_TRY(hv_intake_load(&run->intake, row, id, record));
        hv_stash_pack(layout, *id, record, run->packed + row * bytes);
    }
    return hv_spill_write(&run->spill, (run->intake.before + first) * bytes,
                          run->packed + first * bytes, end - first, bytes);
}

static hopvec_status stash_all(hv_crew *crew, build *run)
{
    hv_graph *graph = &crew->index->graph;
    hv_intake *intake = &run->intake;
    size_t bytes = hv_stashed_bytes(&graph->layout);
    HV_TRY(hv_spill_open(&run->spill, graph, run->path));
    if (!(run->packed = hv_allocate(graph->memory, intake->capacity, bytes)))
        return HOPVEC_NO_MEMORY;
    do {
        HV_TRY(hv_intake_next(intake));
        if (intake->before + intake->count > UINT32_MAX)
            return HV_FAIL(HOPVEC_FULL, "a build takes at most %u rows", UINT32_MAX);
        HV_TRY(HV_RESERVE(graph->memory, &run->ids, intake->count));
        (void)hv_spill_extend(&run->spill, intake->count * bytes);
        HV_TRY(
            hv_run_phase(crew, (hv_phase){.run = stash_some,
                                          .context = run,
                                          .tasks = hv_chunks_for(intake->count, ROWS_PER_WRITE)}));
        run->ids.count += intake->count;
    } while (!intake->ended);
    run->count = run->ids.count;
    return HOPVEC_OK;
}

/* Superseded rows count as done. */
static hopvec_status find_passes(hv_crew *crew, build *run, hv_set *seen)
{
    hv_graph *graph = &crew->index->graph;
    size_t count = run->ids.count;
    crew->done = 0;
    crew->total = count;
    HV_TRY(hv_set_reserve(seen, graph->memory, count));
    if (!(run->passes = hv_allocate(graph->memory, count, 1)))
        return HOPVEC_NO_MEMORY;
    for (size_t row = count; row--;) {
        uint64_t id = run->ids.items[row];
        bool counts = hv_set_add(seen, id);
        run->passes[row] = counts ? hv_pass_of_id(graph, id) : HV_SUPERSEDED;
        crew->done += !counts;
        if (row % HV_ROWS_PER_LOOK == 0)
            HV_TRY(hv_crew_report(crew));
    }
    if (seen->count > HOPVEC_MAX_VECTORS)
        return HV_FAIL(HOPVEC_FULL, "an index holds at most %u vectors", HOPVEC_MAX_VECTORS);
    return HOPVEC_OK;
}

/* The ids are gone before the node table takes their place. */
static hopvec_status stash_and_add(hv_crew *crew, build *run, size_t frames)
{
    hv_memory *memory = &crew->index->memory;
    hv_set seen = {0};
    hopvec_status status = stash_all(crew, run);
    if (status == HOPVEC_OK)
        status = find_passes(crew, run, &seen);
    hv_set_free(&seen, memory);
    hv_release(memory, run->ids.items);
    hv_release(memory, run->packed);
    if (status == HOPVEC_OK)
        status = hv_add_in_bulk(
            &run->rounds, (hv_stashed_rows){&run->spill, run->passes, (size_t)run->count}, frames);
    hv_release(memory, run->passes);
    hv_spill_close(&run->spill);
    return status;
}

/* ---- Either ---------------------------------------------------------------------------------- */

/* The rounds of a file's build come out of the budget. An index in memory needs all of that for its
 * records, and has them as a batch has. */
static hopvec_status add_all(hv_crew *crew, void *context)
{
    build *run = context;
    hopvec_cache *cache = crew->index->cache;
    const hv_layout *layout = &crew->index->graph.layout;
    size_t budget = HV_LOAD_RELAXED(&cache->budget);
    size_t row_bytes = hv_insertion_bytes(layout) + layout->dim * sizeof(float);
    size_t size = hv_max(hv_min(budget / HV_BUDGET_PER_ROUND / row_bytes, HV_BULK_ROUND), 1);
    size_t loan = run->path ? size * row_bytes : 0;
    if (loan)
        HV_TRY(hv_cache_lend(cache, loan));
    /* Both run, since each makes its part fit to be freed. Only memory can be lacking. */
    bool made = hv_intake_init(&run->intake, crew, &run->rows, size) == HOPVEC_OK;
    made &= hv_rounds_init(&run->rounds, crew, size) == HOPVEC_OK;
    run->rounds.fails_at_damage = true;
    hopvec_status status = HOPVEC_NO_MEMORY;
    if (made)
        status = run->path ? stash_and_add(crew, run, (budget - loan) / layout->bytes)
                           : add_as_they_come(run);
    hv_rounds_free(&run->rounds);
    hv_intake_free(&run->intake);
    hv_cache_take_back(cache, loan);
    return status;
}

static hopvec_status fill(hopvec_index *index, build *run, const hv_job *job)
{
    HV_TRY(hv_run_crew(index, job, SIZE_MAX, add_all, run));
    HV_TRY(hv_report_progress(&job->progress, run->count, run->count));
    hv_begin_serial_step();
    hopvec_status status = hopvec_commit(index, NULL, 0);
    hv_end_serial_step();
    return status;
}

static hopvec_status read_rows(const hopvec_rows *given, hopvec_rows *rows)
{
    if (!given)
        return HV_FAIL(HOPVEC_INVALID, "rows is NULL");
    HV_TRY(hv_read_struct(rows, sizeof *rows, given, "hopvec_rows"));
    return rows->next ? HOPVEC_OK : HV_FAIL(HOPVEC_INVALID, "hopvec_rows: next is NULL");
}

hopvec_status hopvec_build(const char *path, const hopvec_options *given, const hopvec_rows *rows,
                           const hopvec_job *given_job, hopvec_index **index)
{
    build run = {.path = path, .spill = {.fd = -1}};
    hopvec_options options;
    hv_job job;
    hopvec_index *built = NULL;
    if (index)
        *index = NULL;
    if (!path)
        HV_REQUIRE(index);
    HV_TRY(read_rows(rows, &run.rows));
    HV_TRY(hv_read_struct(&options, sizeof options, given, "hopvec_options"));
    HV_TRY(hv_read_job_alone(given_job, &job));
    if (options.store)
        return HV_FAIL(HOPVEC_UNSUPPORTED, "a build cannot undo itself in a host's store: create "
                                           "the index there, and add batches");
    hopvec_status status = hv_start_as_asked(path, &options, &built);
    if (status == HOPVEC_OK)
        status = fill(built, &run, &job);
    if (status == HOPVEC_OK && index)
        *index = built;
    else
        hv_close_quietly(built);
    return status;
}
