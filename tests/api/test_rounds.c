/* Adds that are planned at the same time: in a batch's rounds, and by separate callers. */
#include "api/handle.h"
#include "graph/corpus.h"
#include "graph/record/vector.h"
#include "graph/update/insert.h"
#include "support/faults.h"

#include <stdlib.h>

#define DIM 24

/* Rows come in groups of 20 that are alike, as the chunks of a document do. */
static corpus *make_documents(bool no_sketches)
{
    corpus *set = corpus_make(scaled(4000, 400), 32, HOPVEC_METRIC_L2, no_sketches);
    for (size_t id = set->count; id--;)
        for (size_t i = 0; i < set->dim; i++)
            row_of(set, id)[i] = row_of(set, id - id % 20)[i] + 0.3f * gaussian(set);
    return set;
}

/* Returns the number of times that it read a record. */
static uint64_t add_as_batch(corpus *set, unsigned threads)
{
    uint64_t *ids = all_ids(set);
    hopvec_job job = {sizeof job, .threads = threads};
    hopvec_close(set->index);
    require_ok(hopvec_create(NULL, &set->options, &set->index));
    require_ok(hopvec_add_batch(set->index, ids, set->rows, set->count, set->dim, &job, NULL));
    for (size_t id = 0; id < set->count; id++)
        set->present[id] = true;
    free(ids);
    return stats_of(set->index).hits;
}

static void ordered_rows_are_planned_once_and_linked_as_well(void **state)
{
    (void)state;
    for (int no_sketches = 0; no_sketches < 2; no_sketches++) {
        corpus *set = make_documents(no_sketches);
        uint64_t reads = add_as_batch(set, 1);
        double alone = recall(set);
        for (unsigned threads = 2; threads <= 32; threads *= 16) {
            require(add_as_batch(set, threads) < reads * 3 / 2);
            require_at_least(recall(set), alone - 0.01);
            require_at_least(self_recall(set), 1);
            require_ok(hopvec_check(set->index, NULL));
        }
        corpus_free(set);
    }
}

/* Returns the hops that it took to apply a plan for `id` after `meanwhile` was added. */
static uint64_t add_overtaken(corpus *set, uint64_t id, uint64_t meanwhile)
{
    hopvec_index *index = set->index;
    hv_workspace *work = NULL;
    hv_insertion insertion = {.id = id};
    require_ok(hv_workspace_take(&index->workspaces, HV_FOR_UPDATING, &work));
    require_ok(hv_insertion_init(&insertion, &index->graph));
    hv_record_init(&index->graph.layout, row_of(set, id), insertion.record);
    require_ok(hv_insertion_plan(work->updater, &insertion));
    uint64_t hops = work->op.counts.hops;
    put(set, meanwhile);
    require_ok(hv_become_writer(index));
    require_ok(hv_insert(work->updater, &insertion));
    hv_cease_writing(index);
    hops = work->op.counts.hops - hops;
    hv_insertion_free(&insertion, &index->graph);
    hv_workspace_return(&index->workspaces, work);
    return hops;
}

static bool has_link(hopvec_index *index, uint64_t from, uint64_t to)
{
    hv_operation op = hv_operation_on(&index->graph, &index->memory);
    hv_record header;
    require_ok(hv_copy_header(&op, hv_nodes_find_owner(&index->graph.nodes, from), &header));
    return hv_links_to(&header, hv_nodes_find_owner(&index->graph.nodes, to));
}

static void an_overtaken_plan_is_mended_without_a_walk(void **state)
{
    (void)state;
    corpus *set = make_documents(false);
    size_t first = set->count -= 20;
    build(set, NULL, NULL);
    require(add_overtaken(set, first, first + 1) == 0);
    require(has_link(set->index, first, first + 1) && has_link(set->index, first + 1, first));

    uint64_t records = stats_of(set->index).records;
    for (size_t i = 0; i < set->dim; i++)
        row_of(set, first + 2)[i] = row_of(set, first + 3)[i];
    require(add_overtaken(set, first + 2, first + 3) == 0);
    hv_nodes *nodes = &set->index->graph.nodes;
    require(hv_nodes_find_owner(nodes, first + 2) == hv_nodes_find_owner(nodes, first + 3));
    require(stats_of(set->index).records > records);
    require_ok(hopvec_check(set->index, NULL));
    corpus_free(set);
}

/* ---- Against a model ------------------------------------------------------------------------- */

/* Rows replace, repeat and copy each other and what is there, among the ids that leave `share` when
 * divided by `shares`. The model follows as far as the call says that it got. */
static hopvec_status add_random_batch(hopvec_index *index, contents *model, size_t share,
                                      size_t shares, uint64_t *random)
{
    size_t count = 2 + random_below(random, 300), added = 0;
    size_t id_range = 1 + random_below(random, MAX_IDS / shares),
           recipe_range = (size_t)2 << random_below(random, 14);
    uint64_t *ids = allocate(count, sizeof *ids);
    uint32_t *recipes = allocate(count, sizeof *recipes);
    float *vectors = allocate(count * DIM, sizeof *vectors);
    hopvec_job job = {sizeof job, .threads = 2 + random_below(random, 20)};
    for (size_t row = 0; row < count; row++) {
        ids[row] = random_below(random, id_range) * shares + share;
        recipes[row] = 1 + random_below(random, recipe_range);
        make_vector(recipes[row], DIM, vectors + row * DIM);
    }
    hopvec_status status = hopvec_add_batch(index, ids, vectors, count, DIM, &job, &added);
    require(status != HOPVEC_OK || added == count);
    for (size_t row = 0; row < added; row++)
        model->recipes[ids[row]] = recipes[row];
    free(ids);
    free(recipes);
    free(vectors);
    return status;
}

static hopvec_index *create_for_seed(uint64_t seed)
{
    static const char *const paths[] = {"0.hv", "1.hv", "2.hv", NULL};
    hopvec_index *index = NULL;
    hopvec_options options = {sizeof options,
                              .dim = DIM,
                              .ef_construction = 12,
                              .no_sketches = seed % 4 == 2,
                              .seed = seed,
                              .cache_bytes = HOPVEC_MIN_CACHE_BYTES,
                              .allocator = &counting_allocator};
    require_ok(hopvec_create(paths[seed % 4], &options, &index));
    return index;
}

/* The index in memory meets its budget too. */
static void after_any_failure_the_first_rows_are_in(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < 4; seed++) {
        hopvec_index *index = create_for_seed(seed);
        contents model = {0};
        uint64_t random = seed;
        unsigned failures = 0;
        for (unsigned step = 0; step < scaled(80, 8); step++) {
            describe_case("seed %u, step %u", (unsigned)seed, step);
            if (step % 2)
                fault_arm((fault_kind)(step / 2 % FAULT_SYNC),
                          1 + random_below(&random, step < 4 ? 8 : 600), false);
            failures += add_random_batch(index, &model, 0, 1, &random) != HOPVEC_OK;
            fault_disarm();
            require_contents(index, &model);
            if (step % 5 == 0)
                require_ok(hopvec_commit(index, NULL, 0));
        }
        require(failures > 0);
        hopvec_close(index);
    }
}

#define CALLERS 3

typedef struct caller {
    pthread_t thread;
    hopvec_index *index;
    contents *model;
    uint64_t share;
} caller;

static void *add_batches(void *context)
{
    const caller *self = context;
    uint64_t random = self->share;
    for (unsigned step = 0; step < scaled(15, 3); step++) {
        require_ok(add_random_batch(self->index, self->model, self->share, CALLERS, &random));
        require_ok(remove_id(self->index, self->model, step * CALLERS + self->share));
        require_ok(hopvec_commit(self->index, NULL, 0));
    }
    return NULL;
}

static void batches_overtake_each_other(void **state)
{
    (void)state;
    for (uint64_t seed = 1; seed < 3; seed++) {
        hopvec_index *index = create_for_seed(seed);
        contents model = {0};
        caller callers[CALLERS];
        for (size_t nth = 0; nth < CALLERS; nth++) {
            callers[nth] = (caller){.index = index, .model = &model, .share = nth};
            require(pthread_create(&callers[nth].thread, NULL, add_batches, &callers[nth]) == 0);
        }
        for (size_t nth = 0; nth < CALLERS; nth++)
            require(pthread_join(callers[nth].thread, NULL) == 0);
        require_contents(index, &model);
        hopvec_close(index);
    }
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        scratch_test(ordered_rows_are_planned_once_and_linked_as_well),
        scratch_test(an_overtaken_plan_is_mended_without_a_walk),
        scratch_test(after_any_failure_the_first_rows_are_in),
        scratch_test(batches_overtake_each_other),
    };
    return run_scratch_tests(tests, argc, argv);
}
