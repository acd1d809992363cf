/* Passes and windows. */
#include "api/bulk.h"

#include "base/hash.h"
#include "bulk/stash.h"
#include "bulk/tour.h"

typedef struct pass {
    hv_rounds *rounds;
    hv_crew *crew;
    hv_graph *graph;
    hv_stashed_rows rows;
    size_t frames;
    unsigned number, level;

    uint64_t *order; /* Of its rows: stop << 32 | row. */
    size_t count;
    uint32_t old_nodes; /* Those of earlier passes, */
    uint32_t *stops;    /* and their stops. */
    hv_tour tour;
    hv_postponed postponed;
} pass;

static uint32_t stop_of(uint64_t entry)
{
    return (uint32_t)(entry >> 32);
}

static size_t nodes_of(const pass *run, size_t rows)
{
    return rows * (run->level + 1);
}

/* ---- Adding ---------------------------------------------------------------------------------- */

static hopvec_status load_row(void *context, size_t nth, uint64_t *id, hv_record *record)
{
    const pass *run = context;
    return hv_stash_load(run->rows.spill, (uint32_t)run->order[nth], id, record);
}

static hopvec_status add_shuffled(pass *run, size_t first, size_t end)
{
    uint64_t *order = run->order + first, seed = hv_mix(run->graph->seed) + first;
    for (size_t left = end - first; left > 1; left--) {
        size_t chosen = hv_mix(seed + left) % left;
        uint64_t entry = order[chosen];
        order[chosen] = order[left - 1];
        order[left - 1] = entry;
    }
    size_t others = hv_min(end - first, hv_live_records(&run->graph->nodes));
    run->rounds->ignores_peers = others >= run->rounds->size * HV_ROUNDS_TO_IGNORE_PEERS;
    return hv_add_in_rounds(run->rounds, (hv_row_source){load_row, run}, first, end);
}

/* ---- Stops ----------------------------------------------------------------------------------- */

/* The lowest that the cache holds, since every row walks it. 0 if the graph has no upper one. */
static unsigned level_to_tour(const pass *run, size_t *nodes)
{
    const hv_nodes *table = &run->graph->nodes;
    size_t counts[HV_MAX_LEVEL + 2] = {0};
    unsigned level = run->level + 1;
    for (uint32_t node = 0; node < run->old_nodes; node++)
        counts[hv_level(table, node)] += hv_is_live(table, node);
    while (counts[level] > run->frames && counts[level + 1])
        level++;
    *nodes = counts[level];
    return *nodes ? level : 0;
}

static hopvec_status find_stop_of_node(void *context, hv_workspace *work, size_t nth)
{
    pass *run = context;
    hv_record *record = work->updater->sweeper.copy;
    uint32_t node = (uint32_t)nth, stop = 0;
    if (!hv_is_owner(&run->graph->nodes, node))
        return HOPVEC_OK;
    HV_TRY(hv_copy_record(&work->op, node, record));
    hv_point_set_record(&work->query.point, record);
    HV_TRY(hv_find_stop(&run->tour, work->updater, &stop));
    /* In a new index a vector's nodes have consecutive numbers. */
    do
        run->stops[node++] = stop;
    while (node < run->old_nodes && hv_level(&run->graph->nodes, node) > 0);
    return HOPVEC_OK;
}

static hopvec_status find_stop_of_row(void *context, hv_workspace *work, size_t nth)
{
    pass *run = context;
    hv_record *record = work->updater->sweeper.copy;
    uint64_t id;
    uint32_t stop = 0;
    HV_TRY(load_row(run, nth, &id, record));
    hv_point_set_record(&work->query.point, record);
    HV_TRY(hv_find_stop(&run->tour, work->updater, &stop));
    run->order[nth] |= (uint64_t)stop << 32;
    return HOPVEC_OK;
}

static hopvec_status sort_by_stop(pass *run)
{
    hv_keys heap = {run->order, 0, run->count};
    while (heap.count < run->count)
        hv_heap_push(&heap, ~run->order[heap.count]);
    while (heap.count) {
        if (heap.count % HV_ROWS_PER_LOOK == 0)
            HV_TRY(hv_crew_report(run->crew));
        uint64_t last = ~hv_heap_pop(&heap);
        run->order[heap.count] = last;
    }
    return HOPVEC_OK;
}

static hopvec_status find_stops(pass *run, size_t windows)
{
    hv_crew *crew = run->crew;
    size_t nodes;
    unsigned level = level_to_tour(run, &nodes);
    if (!(run->stops = hv_allocate_zeroed(run->graph->memory, run->old_nodes, sizeof *run->stops)))
        return HOPVEC_NO_MEMORY;
    if (!level)
        return HOPVEC_OK;
    crew->work->op.done = crew->done;
    crew->work->op.total = crew->total;
    HV_TRY(
        hv_tour_make(&run->tour, crew->work->updater, level, nodes / windows + 1, crew->progress));
    HV_TRY(hv_run_phase(crew, (hv_phase){.run = find_stop_of_node,
                                         .context = run,
                                         .tasks = run->old_nodes,
                                         .cancellable = true}));
    HV_TRY(hv_run_phase(crew, (hv_phase){.run = find_stop_of_row,
                                         .context = run,
                                         .tasks = run->count,
                                         .cancellable = true}));
    return sort_by_stop(run);
}

/* ---- Windows --------------------------------------------------------------------------------- */

static hopvec_status add_window(pass *run, size_t first, size_t end)
{
    run->postponed.window = (hv_window){.first_node = hv_node_limit(&run->graph->nodes),
                                        .toured = run->old_nodes,
                                        .stops = run->stops,
                                        .first_stop = stop_of(run->order[first]),
                                        .last_stop = stop_of(run->order[end - 1])};
    return add_shuffled(run, first, end);
}

static hopvec_status link_bucket(void *context, hv_workspace *work, size_t bucket)
{
    pass *run = context;
    hv_pair *scratch = &work->updater->pair;
    scratch->writers_turn = &run->rounds->writers_turn;
    hopvec_status status = hv_make_postponed_links(&run->postponed, bucket, scratch);
    scratch->writers_turn = NULL;
    return status;
}

static hopvec_status make_postponed_links(pass *run)
{
    hv_crew *crew = run->crew;
    HV_TRY(hv_become_writer(crew->index));
    hopvec_status status = hv_run_phase(crew, (hv_phase){.run = link_bucket,
                                                         .context = run,
                                                         .tasks = run->postponed.bucket_count,
                                                         .cancellable = true});
    hv_cease_writing(crew->index);
    return status;
}

static hopvec_status add_by_windows(pass *run)
{
    size_t nodes = run->old_nodes + nodes_of(run, run->count);
    size_t windows = nodes / (run->frames / HV_FRAMES_PER_WINDOW_NODE + 1) + 1;
    size_t rows = run->count / windows + 1;
    HV_TRY(hv_postponed_init(&run->postponed, run->rows.spill, nodes));
    HV_TRY(find_stops(run, windows));
    for (size_t first = 0; first < run->count; first += rows)
        HV_TRY(add_window(run, first, hv_min(first + rows, run->count)));
    return make_postponed_links(run);
}

/* ---- Passes ---------------------------------------------------------------------------------- */

/* A pass's number is one more than its level, or 0 for the last. */
uint8_t hv_pass_of_id(const hv_graph *graph, uint64_t id)
{
    unsigned level = hv_level_of_id(graph, id);
    return (uint8_t)(level + (level > 0 || hv_mix(id + graph->seed) % HV_ROWS_PER_EARLY_ROW == 0));
}

static hopvec_status run_pass(pass *run)
{
    hv_memory *memory = run->graph->memory;
    for (size_t row = 0; row < run->rows.count; row++)
        run->count += run->rows.passes[row] == run->number;
    if (!run->count)
        return HOPVEC_OK;
    if (!(run->order = hv_allocate(memory, run->count, sizeof *run->order)))
        return HOPVEC_NO_MEMORY;
    for (size_t row = 0, nth = 0; row < run->rows.count; row++)
        if (run->rows.passes[row] == run->number)
            run->order[nth++] = row;
    /* A pool that is more dirty than this begins to write back. */
    if (run->old_nodes + nodes_of(run, run->count) <= run->frames / 4 * HV_DIRTY_QUARTERS)
        return add_shuffled(run, 0, run->count);
    run->rounds->postponed = &run->postponed;
    hopvec_status status = add_by_windows(run);
    run->rounds->postponed = NULL;
    hv_postponed_free(&run->postponed);
    return status;
}

hopvec_status hv_add_in_bulk(hv_rounds *rounds, hv_stashed_rows rows, size_t frames)
{
    hv_graph *graph = &rounds->crew->index->graph;
    hopvec_status status = HOPVEC_OK;
    for (unsigned number = HV_MAX_LEVEL + 2; status == HOPVEC_OK && number--;) {
        pass run = {.rounds = rounds,
                    .crew = rounds->crew,
                    .graph = graph,
                    .rows = rows,
                    .frames = frames,
                    .number = number,
                    .level = number ? number - 1 : 0,
                    .old_nodes = hv_node_limit(&graph->nodes)};
        status = run_pass(&run);
        hv_release(graph->memory, run.order);
        hv_release(graph->memory, run.stops);
        hv_release(graph->memory, run.tour.stops);
    }
    return status;
}
