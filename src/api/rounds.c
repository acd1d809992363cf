/* The steps of a round. */
#include "api/rounds.h"

#include "api/change.h"
#include "cache/touch.h"

#define ROWS_WORTH_LOADING 32 /* For one thread. */

typedef struct one_round {
    hv_rounds *all;
    hv_row_source source;
    size_t first, count;
    size_t added;
} one_round;

hopvec_status hv_rounds_init(hv_rounds *rounds, hv_crew *crew, size_t size)
{
    hv_graph *graph = &crew->index->graph;
    *rounds = (hv_rounds){.crew = crew, .size = size};
    pthread_mutex_init(&rounds->writers_turn, NULL);
    rounds->rows = hv_allocate_zeroed(graph->memory, size, sizeof *rounds->rows);
    rounds->peers = hv_allocate(graph->memory, size, sizeof *rounds->peers);
    if (!rounds->rows || !rounds->peers)
        return HOPVEC_NO_MEMORY;
    for (size_t nth = 0; nth < size; nth++)
        HV_TRY(hv_insertion_init(&rounds->rows[nth], graph));
    return HOPVEC_OK;
}

void hv_rounds_free(hv_rounds *rounds)
{
    hv_graph *graph = &rounds->crew->index->graph;
    for (size_t nth = 0; rounds->rows && nth < rounds->size; nth++)
        hv_insertion_free(&rounds->rows[nth], graph);
    hv_release(graph->memory, rounds->rows);
    hv_release(graph->memory, rounds->peers);
    pthread_mutex_destroy(&rounds->writers_turn);
}

/* A plan that meets damage stays incomplete, for the leader to make again; a link is left out. */
static hopvec_status past_damage(const one_round *run, hopvec_status status)
{
    return status == HOPVEC_CORRUPT && !run->all->fails_at_damage ? HOPVEC_OK : status;
}

/* ---- Tasks ----------------------------------------------------------------------------------- */

static hopvec_status load_row(void *context, hv_workspace *work, size_t nth)
{
    const one_round *run = context;
    hv_insertion *row = &run->all->rows[nth];
    HV_TRY(run->source.load(run->source.context, run->first + nth, &row->id, row->record));
    row->peers = (hv_peers){run->all->peers, run->all->ignores_peers ? 0 : nth};
    run->all->peers[nth] =
        (hv_peer){.record = row->record, .level = hv_level_of_id(work->op.graph, row->id)};
    return HOPVEC_OK;
}

/* What the leader would otherwise do while all others wait. */
static hopvec_status prepare_frames(const one_round *run)
{
    hopvec_index *index = run->all->crew->index;
    hv_pool *pool = &index->graph.pool;
    hopvec_status status = HOPVEC_OK;
    HV_TRY(hv_become_writer(index));
    hv_touch_frames(pool, run->count + (run->count >> (HV_LEVEL_BITS - 1)));
    if (run->all->postponed)
        status = hv_write_closed(run->all->postponed, pool, run->count * HV_WRITES_PER_ROW);
    hv_cease_writing(index);
    return status;
}

/* The longest tasks go first, so that all threads end together: the frames, and then the last rows,
 * which have the most peers. */
static hopvec_status plan_row(void *context, hv_workspace *work, size_t nth)
{
    const one_round *run = context;
    hopvec_index *index = run->all->crew->index;
    if (nth == 0)
        return prepare_frames(run);
    HV_TRY(hv_enter(index));
    hopvec_status status = hv_insertion_plan(work->updater, &run->all->rows[run->count - nth]);
    hv_leave(index);
    return past_damage(run, status);
}

static hopvec_status mend_row(void *context, hv_workspace *work, size_t nth)
{
    const one_round *run = context;
    hv_insertion *row = &run->all->rows[nth];
    hopvec_status status = hv_insertion_mend(work->updater, row);
    if (status == HOPVEC_OK && !row->complete)
        status = hv_insertion_plan(work->updater, row);
    return past_damage(run, status);
}

static uint32_t offered_node(const hv_insertion *row, size_t nth)
{
    return hv_real_node(row->peers, row->back.items[nth].from, row->back.items[nth].level);
}

/* The part whose thread changes a node's record, or has its bucket. */
static size_t part_of(const hv_rounds *rounds, uint32_t node)
{
    bool closed = rounds->postponed && hv_is_closed(rounds->postponed, node);
    uint32_t hash = (closed ? hv_bucket_of(node) : node) * 0x9e3779b1u;
    return (size_t)((uint64_t)hash * rounds->crew->threads >> 32);
}

static hopvec_status offer_or_postpone(const one_round *run, hv_pair *scratch,
                                       const hv_insertion *row, size_t nth)
{
    hv_postponed *postponed = run->all->postponed;
    uint32_t from, to;
    if (!postponed || !hv_is_closed(postponed, offered_node(row, nth)))
        return past_damage(run, hv_make_link_back(scratch, row, nth));
    return hv_ends_of_link_back(scratch->op->graph, row, nth, &from, &to)
               ? hv_postpone(postponed, from, to)
               : HOPVEC_OK;
}

/* It first prefetches for a run of links, as the whole round has passed through the CPU's cache
 * since the row was planned. */
static hopvec_status link_row(const one_round *run, hv_pair *scratch, const hv_insertion *row,
                              size_t part)
{
    for (size_t nth = 0; nth < row->back.count;) {
        size_t own[HV_LINKS], count = 0;
        for (; nth < row->back.count && count < HV_LINKS; nth++) {
            uint32_t from = offered_node(row, nth);
            own[count] = nth;
            count += from != HV_NONE && part_of(run->all, from) == part;
        }
        for (size_t at = 0; at < count; at++)
            hv_prefetch_link_back(scratch->op->graph, row, own[at], offered_node(row, own[at]));
        for (size_t at = 0; at < count; at++)
            HV_TRY(offer_or_postpone(run, scratch, row, own[at]));
    }
    return HOPVEC_OK;
}

static hopvec_status link_part(void *context, hv_workspace *work, size_t part)
{
    const one_round *run = context;
    hv_pair *scratch = &work->updater->pair;
    hopvec_status status = HOPVEC_OK;
    scratch->writers_turn = &run->all->writers_turn;
    for (size_t nth = 0; nth < run->added && status == HOPVEC_OK; nth++)
        status = link_row(run, scratch, &run->all->rows[nth], part);
    scratch->writers_turn = NULL;
    return status;
}

/* ---- The leader ------------------------------------------------------------------------------ */

static hopvec_status insert(hopvec_index *index, hv_updater *updater, void *row)
{
    (void)index;
    return hv_insert_leaving_links(updater, row);
}

static hopvec_status put_rows_in(one_round *run)
{
    hv_crew *crew = run->all->crew;
    hv_updater *updater = crew->work->updater;
    for (; run->added < run->count; run->added++) {
        hv_insertion *row = &run->all->rows[run->added];
        hv_peer *peer = &run->all->peers[run->added];
        if (run->added + 2 < run->count)
            hv_prefetch_insertion(&crew->index->graph, row + 1, row[2].id);
        HV_TRY(run->all->fails_at_damage ? insert(crew->index, updater, row)
                                         : hv_change_and_mend(crew->index, updater, insert, row));
        peer->owner = row->owner;
        for (unsigned level = 0; level <= row->level; level++)
            peer->nodes[level] = row->nodes[level];
        crew->done++;
    }
    return HOPVEC_OK;
}

static bool is_overtaken(const one_round *run)
{
    const hv_graph *graph = &run->all->crew->index->graph;
    bool overtaken = false;
    for (size_t nth = 0; nth < run->count; nth++)
        overtaken |= run->all->rows[nth].added != HV_LOAD_RELAXED(&graph->added.count) ||
                     run->all->rows[nth].reuses != hv_graph_reuses(graph);
    return overtaken;
}

/* The rows before one that fails are linked all the same. */
static hopvec_status apply_round(one_round *run)
{
    hv_crew *crew = run->all->crew;
    char message[HV_MESSAGE_BYTES];
    if (is_overtaken(run))
        HV_TRY(
            hv_run_phase(crew, (hv_phase){.run = mend_row, .context = run, .tasks = run->count}));
    hopvec_status status = put_rows_in(run);
    if (status != HOPVEC_OK)
        hv_copy_message(message);
    hopvec_status linked =
        hv_run_phase(crew, (hv_phase){.run = link_part, .context = run, .tasks = crew->threads});
    return status == HOPVEC_OK ? linked : HV_FAIL(status, "%s", message);
}

static hopvec_status run_round(one_round *run)
{
    hv_crew *crew = run->all->crew;
    HV_TRY(hv_run_phase(crew, (hv_phase){.run = load_row,
                                         .context = run,
                                         .tasks = run->count,
                                         .grain = ROWS_WORTH_LOADING}));
    HV_TRY(hv_run_phase(
        crew,
        (hv_phase){.run = plan_row, .context = run, .tasks = run->count + 1, .cancellable = true}));
    HV_TRY(hv_become_writer(crew->index));
    hopvec_status status = apply_round(run);
    hv_cease_writing(crew->index);
    return status;
}

hopvec_status hv_add_in_rounds(hv_rounds *rounds, hv_row_source source, size_t first, size_t end)
{
    for (; first < end; first += rounds->size) {
        one_round run = {rounds, source, first, hv_min(rounds->size, end - first), 0};
        HV_TRY(hv_crew_report(rounds->crew));
        HV_TRY(run_round(&run));
    }
    return HOPVEC_OK;
}
