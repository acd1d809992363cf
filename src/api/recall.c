/* Measuring recall against exact search, and finding the ef for a recall.
 *
 * One pass over the queries notes each one's exact kth distance. A pass at some ef then counts the
 * results within that distance. The call holds the writer's lock throughout, so that those
 * distances, and the node numbers of the sample, stay true. */
#include "api/team.h"
#include "base/hash.h"
#include "graph/record/vector.h"

#include <math.h>

/* Doubling up to HOPVEC_MAX_EF and then bisecting take no more passes than this. */
#define MAX_PASSES 42
_Static_assert(HOPVEC_MAX_EF <= 1u << (MAX_PASSES / 2 - 1), "progress must not pass its total");

/* One query, and how it fared. */
typedef struct probe {
    uint32_t hidden; /* The owner whose vector is the query, or HV_NONE for the caller's. */
    float kth;       /* The distance of its last exact result. */
    uint32_t wanted; /* The number of those: k, unless there are fewer. */
    uint32_t found;  /* In the latest pass. */
} probe;

typedef struct trial {
    hopvec_index *index;
    hopvec_recall_options options;
    hv_job job;
    size_t k, count;
    probe *probes;

    unsigned passes; /* Finished so far. The first is the exact one. */
    uint32_t ef;     /* Of the running pass. */
    atomic_size_t taken;
} trial;

/* ---- One pass over the queries --------------------------------------------------------------- */

/* The exact pass takes most of the time, and counts as half. */
static uint64_t work_done(const trial *run, size_t row)
{
    uint64_t count = run->count;
    return run->passes ? count + ((run->passes - 1) * count + row) / MAX_PASSES : row;
}

static hopvec_status read_vector(hv_operation *op, uint32_t owner, float *vector)
{
    hv_pin pin;
    op->answers_query = true;
    HV_TRY(hv_pin_if_present(op, owner, HV_ACCESS_SCAN, &pin));
    if (!hv_pinned(&pin))
        return hv_fail_no_record(owner);
    hv_record_get_vector(&op->graph->layout, hv_pinned(&pin), vector);
    hv_unpin(op, &pin);
    return HOPVEC_OK;
}

static hopvec_status run_probe(trial *run, hv_workspace *work, size_t row, float *vector,
                               hv_results *results)
{
    probe *one = &run->probes[row];
    const float *query = vector;
    bool exact = run->passes == 0;
    if (one->hidden == HV_NONE)
        query = run->options.queries + row * run->options.dim;
    else
        HV_TRY(read_vector(&work->op, one->hidden, vector));
    work->op.hidden = one->hidden;
    HV_TRY(hv_search_top_k(&work->top_k, query, run->ef, exact, (hv_filter){0}, results));
    if (exact) {
        one->wanted = (uint32_t)results->count;
        one->kth = results->distances[results->count - 1];
    }
    one->found = 0;
    for (size_t nth = 0; nth < results->count && nth < one->wanted; nth++)
        one->found += results->distances[nth] <= one->kth;
    return HOPVEC_OK;
}

static hopvec_status run_probes(hv_team *team, hv_workspace *work, const hv_progress *progress)
{
    trial *run = team->task;
    hv_memory *memory = &run->index->memory;
    float *vector = hv_allocate(memory, run->index->graph.layout.dim, sizeof *vector);
    hv_results results = {hv_allocate(memory, run->k, sizeof *results.ids),
                          hv_allocate(memory, run->k, sizeof *results.distances), run->k, 0};
    hopvec_status status =
        vector && results.ids && results.distances ? HOPVEC_OK : HOPVEC_NO_MEMORY;
    work->op.progress = progress;
    work->op.total = 2 * (uint64_t)run->count;
    for (size_t row; status == HOPVEC_OK && !team->failed && (row = run->taken++) < run->count;) {
        work->op.done = work_done(run, row);
        status = hv_report_progress(progress, work->op.done, work->op.total);
        if (status == HOPVEC_OK)
            status = run_probe(run, work, row, vector, &results);
    }
    hv_release(memory, vector);
    hv_release(memory, results.ids);
    hv_release(memory, results.distances);
    return status;
}

static hopvec_status run_pass(trial *run, uint32_t ef)
{
    run->ef = ef;
    run->taken = 0;
    HV_TRY(hv_run_team(run->index, HV_FOR_SEARCHING, &run->job, run->count, run_probes, run));
    run->passes++;
    return HOPVEC_OK;
}

static hopvec_status measure(trial *run, uint32_t ef, hopvec_recall_stats *stats)
{
    HV_TRY(run_pass(run, ef));
    uint64_t found = 0, wanted = 0;
    for (size_t row = 0; row < run->count; row++) {
        found += run->probes[row].found;
        wanted += run->probes[row].wanted;
    }
    double recall = (double)found / (double)wanted, count = (double)run->count, squares = 0;
    for (size_t row = 0; row < run->count; row++) {
        double surplus = run->probes[row].found - recall * run->probes[row].wanted;
        squares += surplus * surplus;
    }
    *stats = (hopvec_recall_stats){
        .recall = recall,
        .standard_error = count > 1 ? sqrt(squares * count / (count - 1)) / (double)wanted : NAN,
        .ef = ef,
        .queries = run->count,
    };
    return HOPVEC_OK;
}

/* ---- Starting and ending --------------------------------------------------------------------- */

static hopvec_status read_arguments(trial *run, const hopvec_recall_options *given,
                                    const hopvec_job *job, hopvec_recall_stats *stats)
{
    hopvec_recall_options *options = &run->options;
    HV_TRY(hv_read_job(run->index, job, &run->job));
    HV_TRY(hv_read_struct(options, sizeof *options, given, "hopvec_recall_options"));
    HV_TRY(hv_write_struct(stats, &(hopvec_recall_stats){0}, sizeof *stats, "hopvec_recall_stats"));
    if (run->k == 0)
        return HV_FAIL(HOPVEC_INVALID, "k is 0, but recall needs at least one result a query");
    if (!options->queries && !options->dim)
        return HOPVEC_OK;
    HV_TRY(hv_check_shape(run->index, options->queries, options->dim, "batch"));
    if (options->count == 0)
        return HV_FAIL(HOPVEC_INVALID, "the batch has no queries");
    if (options->seed)
        return HV_FAIL(HOPVEC_INVALID, "a seed chooses stored vectors, but queries were given");
    return hv_check_rows(run->index, options->queries, options->count, hv_check_query);
}

/* Knuth's Algorithm S: every set of that many owners is as likely. */
static void choose_sample(trial *run)
{
    const hv_nodes *nodes = &run->index->graph.nodes;
    uint64_t state = hv_mix(run->options.seed), left = nodes->owners;
    for (uint32_t node = 0, chosen = 0; chosen < run->count; node++)
        if (hv_is_owner(nodes, node) && hv_mix(state + node) % left-- < run->count - chosen)
            run->probes[chosen++].hidden = node;
}

/* For the writer: chooses the queries, and finds their exact answers. */
static hopvec_status start_trial(trial *run)
{
    hv_graph *graph = &run->index->graph;
    const hopvec_recall_options *options = &run->options;
    size_t vectors = graph->nodes.owners;
    if (vectors == 0)
        return HV_FAIL(HOPVEC_INVALID, "%s: is empty, so it has no recall", graph->name);
    if (vectors == 1 && !options->queries)
        return HV_FAIL(HOPVEC_INVALID,
                       "%s: has one distinct vector, which leaves nothing to find; give queries",
                       graph->name);
    run->k = hv_min(run->k, graph->nodes.ids.count);
    run->count = options->count ? options->count : HOPVEC_DEFAULT_RECALL_SAMPLES;
    if (!options->queries)
        run->count = hv_min(run->count, vectors);
    if (!(run->probes = hv_allocate(graph->memory, run->count, sizeof *run->probes)))
        return HOPVEC_NO_MEMORY;
    for (size_t row = 0; row < run->count; row++)
        run->probes[row] = (probe){.hidden = HV_NONE};
    if (!options->queries)
        choose_sample(run);
    return run_pass(run, 0);
}

/* Also ends the writing. */
static hopvec_status end_trial(trial *run, hopvec_status status, const hopvec_recall_stats *value,
                               hopvec_recall_stats *stats)
{
    hv_cease_writing(run->index);
    hv_release(&run->index->memory, run->probes);
    HV_TRY(status);
    uint64_t total = 2 * (uint64_t)run->count;
    (void)hv_report_progress(&run->job.progress, total, total); /* Too late to cancel. */
    return hv_write_struct(stats, value, sizeof *value, "hopvec_recall_stats");
}

static hopvec_status check_ef(const char *name, uint32_t ef)
{
    if (ef > HOPVEC_MAX_EF)
        return HV_FAIL(HOPVEC_INVALID, "%s is %u, but must be at most %u", name, ef, HOPVEC_MAX_EF);
    return HOPVEC_OK;
}

/* ---- The calls ------------------------------------------------------------------------------- */

hopvec_status hopvec_recall(hopvec_index *index, uint32_t ef, size_t k,
                            const hopvec_recall_options *options, const hopvec_job *job,
                            hopvec_recall_stats *stats)
{
    trial run = {.index = index, .k = k};
    hopvec_recall_stats value = {0};
    HV_TRY(read_arguments(&run, options, job, stats));
    HV_TRY(check_ef("ef", ef));
    HV_TRY(hv_become_writer(index));
    hopvec_status status = start_trial(&run);
    if (status == HOPVEC_OK)
        status = measure(&run, ef, &value);
    if (!ef)
        value.ef = hv_max(HOPVEC_DEFAULT_EF, run.k);
    return end_trial(&run, status, &value, stats);
}

/* Doubles ef until it gives the recall, and then bisects. If none does, `best` is of the last. */
static hopvec_status find_least_ef(trial *run, double recall, uint32_t max_ef,
                                   hopvec_recall_stats *best)
{
    /* A walk can keep no more hits than there are ids, and takes an ef below k / 2 for that. */
    size_t most = hv_min(max_ef ? max_ef : HOPVEC_MAX_EF, run->index->graph.nodes.ids.count);
    size_t enough = hv_min(run->k - run->k / 2, most), too_small = enough - 1;
    HV_TRY(measure(run, (uint32_t)enough, best));
    while (best->recall < recall && enough < most) {
        too_small = enough;
        enough = hv_min(2 * enough, most);
        HV_TRY(measure(run, (uint32_t)enough, best));
    }
    while (best->recall >= recall && too_small + 1 < best->ef) {
        hopvec_recall_stats middle;
        HV_TRY(measure(run, (uint32_t)((too_small + best->ef) / 2), &middle));
        if (middle.recall >= recall)
            *best = middle;
        else
            too_small = (size_t)middle.ef;
    }
    return HOPVEC_OK;
}

hopvec_status hopvec_tune(hopvec_index *index, double recall, uint32_t max_ef, size_t k,
                          const hopvec_recall_options *options, const hopvec_job *job,
                          hopvec_recall_stats *stats)
{
    trial run = {.index = index, .k = k};
    hopvec_recall_stats best = {0};
    HV_TRY(read_arguments(&run, options, job, stats));
    HV_TRY(check_ef("max_ef", max_ef));
    if (!(recall > 0 && recall <= 1))
        return HV_FAIL(HOPVEC_INVALID, "recall is %g, but must be above 0 and at most 1", recall);
    HV_TRY(hv_become_writer(index));
    hopvec_status status = start_trial(&run);
    if (status == HOPVEC_OK)
        status = find_least_ef(&run, recall, max_ef, &best);
    HV_TRY(end_trial(&run, status, &best, stats));
    if (best.recall < recall)
        return HV_FAIL(HOPVEC_UNSUPPORTED,
                       "%s: does not reach a recall of %g: ef %u, the greatest to try, gives %g; "
                       "an exact search gives 1",
                       index->graph.name, recall, (unsigned)best.ef, best.recall);
    return HOPVEC_OK;
}
