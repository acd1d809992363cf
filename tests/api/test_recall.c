/* hopvec_recall() and hopvec_tune(): their figures against independent ones, and their edges. */
#include "graph/corpus.h"
#include "support/faults.h"
#include "support/host.h"

#include <math.h>
#include <stdatomic.h>
#include <stdlib.h>

#define DIM 32
#define LOW_EF 8 /* Misses many neighbours. */

static hopvec_recall_stats measured(hopvec_index *index, uint32_t ef, size_t k,
                                    const hopvec_recall_options *options)
{
    hopvec_recall_stats stats = HOPVEC_RECALL_STATS_INIT;
    require_ok(hopvec_recall(index, ef, k, options, NULL, &stats));
    return stats;
}

static hopvec_recall_options given(const float *queries, size_t count)
{
    return (hopvec_recall_options){sizeof(hopvec_recall_options), queries, DIM, .count = count};
}

static hopvec_recall_options sample(size_t count, uint64_t seed)
{
    return (hopvec_recall_options){sizeof(hopvec_recall_options), .count = count, .seed = seed};
}

static corpus *built(size_t count, hopvec_metric metric, bool no_sketches, const char *path)
{
    corpus *set = corpus_make(count, DIM, metric, no_sketches);
    set->options.sketch_bits = no_sketches ? 0 : 64;
    build(set, path, NULL);
    return set;
}

static void the_figure_is_that_of_searches(void **state)
{
    (void)state;
    for (hopvec_metric metric = HOPVEC_METRIC_L2; metric <= HOPVEC_METRIC_IP; metric++) {
        corpus *set = built(600, metric, false, NULL);
        hopvec_recall_options options = given(set->queries, set->query_count);
        for (uint32_t ef = 0; ef <= LOW_EF; ef += LOW_EF) {
            hopvec_search_options search = {sizeof search, .ef = ef};
            uint64_t searches = stats_of(set->index).searches;
            hopvec_recall_stats stats = measured(set->index, ef, K, &options);
            describe_case("metric %d, ef %u: %f", metric, ef, stats.recall);
            require(stats_of(set->index).searches == searches);
            require(fabs(stats.recall - recall_at(set, K, &search, NULL)) < 1e-9);
            require(stats.ef == (ef ? ef : HOPVEC_DEFAULT_EF) && stats.queries == options.count);
        }
        corpus_free(set);
    }
}

/* A result counts by its distance, so a walk and a scan must report the same one. */
static void a_full_walk_has_full_recall_in_every_type(void **state)
{
    (void)state;
    for (unsigned kind = 0; kind < 18; kind++) {
        describe_case("kind %u", kind);
        corpus *set = corpus_make(60, 100, (hopvec_metric)(1 + kind % 3), kind / 9);
        set->options.vector_type = (hopvec_vector_type)(kind / 3 % 3);
        build(set, NULL, NULL);
        require(measured(set->index, 1000, 3, NULL).recall == 1);
        corpus_free(set);
    }
}

/* The stored vectors' figure errs low: links among a vector's neighbours gave way to links to it.
 */
static void stored_vectors_agree_with_held_out_queries(void **state)
{
    (void)state;
    size_t count = scaled(600, 400);
    for (unsigned kind = 0; kind < scaled(4, 1); kind++) {
        bool no_sketches = kind == 3;
        corpus *set = built(3000, (hopvec_metric)(1 + kind % 3), no_sketches, NULL);
        float *queries = allocate(count, DIM * sizeof *queries);
        for (size_t row = 0; row < count; row++)
            draw(set, queries + row * DIM);
        hopvec_recall_options new_ones = given(queries, count), old_ones = sample(count, 0);
        for (size_t k = 1; k <= K; k += K - 1) {
            hopvec_recall_stats held_out = HOPVEC_RECALL_STATS_INIT;
            require_ok(hopvec_tune(set->index, 0.85, 0, k, &new_ones, NULL, &held_out));
            uint32_t ef = (uint32_t)held_out.ef;
            hopvec_recall_stats stored = measured(set->index, ef, k, &old_ones);
            double noise = 3 * hypot(stored.standard_error, held_out.standard_error);
            describe_case("kind %u, k %zu, ef %u: %f held out, %f hidden", kind, k, ef,
                          held_out.recall, stored.recall);
            hopvec_recall_options seen = given(set->rows, count);
            require(stored.recall < held_out.recall + noise);
            if (k == 1) /* The control: a vector that is not hidden is an easy query. */
                require(measured(set->index, ef, k, &seen).recall > held_out.recall + noise);
            else
                require(stored.recall > held_out.recall - noise - (no_sketches ? 0.07 : 0.03));
        }
        free(queries);
        corpus_free(set);
    }
}

static void the_error_is_the_spread_between_samples(void **state)
{
    (void)state;
    corpus *set = built(1000, HOPVEC_METRIC_L2, false, NULL);
    double all = measured(set->index, LOW_EF, K, NULL).recall, squares = 0, errors = 0;
    for (uint64_t seed = 0; seed < 40; seed++) {
        hopvec_recall_options options = sample(25, seed);
        hopvec_recall_stats stats = measured(set->index, LOW_EF, K, &options);
        squares += pow(stats.recall - all, 2);
        errors += pow(stats.standard_error, 2);
    }
    describe_case("spread %f, reported %f", sqrt(squares / 40), sqrt(errors / 40));
    require(squares > errors / 2.5 && squares < errors * 2.5);
    hopvec_recall_options one = sample(1, 0);
    require(isnan(measured(set->index, LOW_EF, K, &one).standard_error));
    corpus_free(set);
}

static void tuning_finds_the_least_ef_on_any_threads(void **state)
{
    (void)state;
    static const double targets[] = {0.01, 0.9, 0.99, 1};
    corpus *set = built(1000, HOPVEC_METRIC_L2, false, "file");
    hopvec_recall_options options = sample(60, 1);
    hopvec_recall_stats stats = HOPVEC_RECALL_STATS_INIT;
    require_ok(hopvec_commit(set->index, NULL, 0));
    hopvec_index *reader = open_index("file", true);
    for (unsigned nth = 0; nth < COUNT_OF(targets); nth++) {
        hopvec_job job = {sizeof job, .threads = 1 + nth};
        require_ok(hopvec_tune(reader, targets[nth], 0, K, &options, &job, &stats));
        uint32_t ef = (uint32_t)stats.ef;
        describe_case("%f at ef %u", stats.recall, ef);
        require(stats.recall >= targets[nth] && stats.queries == 60);
        require(stats.recall == measured(set->index, ef, K, &options).recall);
        require(nth > 0 || ef == K / 2);
        require(ef == K / 2 || measured(set->index, ef - 1, K, &options).recall < targets[nth]);
    }
    require_error(hopvec_tune(reader, 1, 7, K, &options, NULL, &stats), HOPVEC_UNSUPPORTED,
                  "does not reach a recall of 1: ef 7");
    require(stats.ef == 7 && stats.recall == measured(reader, 7, K, &options).recall);
    hopvec_close(reader);
    corpus_free(set);
}

static void few_and_equal_vectors(void **state)
{
    (void)state;
    hopvec_index *index = create_index(NULL, DIM);
    hopvec_recall_stats stats = HOPVEC_RECALL_STATS_INIT;
    contents model = {0};
    float query[DIM];
    make_vector(99, DIM, query);
    hopvec_recall_options options = given(query, 1);
    require_error(hopvec_recall(index, 0, K, NULL, NULL, &stats), HOPVEC_INVALID, "is empty");
    require_error(hopvec_tune(index, 1, 0, K, &options, NULL, &stats), HOPVEC_INVALID, "is empty");
    for (uint64_t id = 0; id < 30; id++)
        require_ok(add_recipe(index, &model, id, 1));
    require_error(hopvec_recall(index, 0, K, NULL, NULL, &stats), HOPVEC_INVALID, "one distinct");
    require(measured(index, 1, K, &options).recall == 1);
    for (uint32_t vectors = 2; vectors < 6; vectors++) {
        require_ok(add_recipe(index, &model, 100 + vectors, vectors));
        for (size_t k = 1; k < SIZE_MAX / 8; k *= 8) {
            describe_case("%u vectors, k %zu", vectors, k);
            require_ok(hopvec_tune(index, 1, 0, k, NULL, NULL, &stats));
            require(stats.recall == 1 && stats.standard_error == 0 && stats.queries == vectors);
        }
    }
    hopvec_close(index);
}

/* The unit vectors are all equally far from each other, so any k will do. */
static void ties_count_as_found(void **state)
{
    (void)state;
    hopvec_index *index = create_index(NULL, 200);
    for (uint64_t id = 0; id < 200; id++) {
        float vector[200] = {0};
        vector[id] = 1;
        require_ok(hopvec_add(index, id, vector, 200));
    }
    require(measured(index, 1, K, NULL).recall == 1);
    hopvec_close(index);
}

static void bad_arguments_are_refused(void **state)
{
    (void)state;
    corpus *set = built(20, HOPVEC_METRIC_L2, false, NULL);
    hopvec_index *index = set->index;
    hopvec_recall_stats stats = HOPVEC_RECALL_STATS_INIT;
    static const double targets[] = {0, -1, 1.001, 95, NAN, INFINITY};
    for (size_t nth = 0; nth < COUNT_OF(targets); nth++)
        require_error(hopvec_tune(index, targets[nth], 0, K, NULL, NULL, &stats), HOPVEC_INVALID,
                      "above 0 and at most 1");
    require_error(hopvec_tune(index, 1, HOPVEC_MAX_EF + 1, K, NULL, NULL, &stats), HOPVEC_INVALID,
                  "max_ef is");
    require_error(hopvec_recall(index, HOPVEC_MAX_EF + 1, K, NULL, NULL, &stats), HOPVEC_INVALID,
                  "ef is");
    require_error(hopvec_recall(index, 0, 0, NULL, NULL, &stats), HOPVEC_INVALID, "k is 0");
    require_error(hopvec_recall(index, 0, K, NULL, NULL, NULL), HOPVEC_INVALID, "is NULL");
    require_error(hopvec_recall(NULL, 0, K, NULL, NULL, &stats), HOPVEC_INVALID, "is NULL");
    query_of(set, 2)[0] = NAN;
    const struct {
        hopvec_recall_options options;
        const char *words;
    } cases[] = {
        {given(set->queries, 0), "no queries"},
        {given(set->queries, 3), "row 2"},
        {given(NULL, 1), "is NULL"},
        {{sizeof cases->options, set->queries, DIM + 1, 1, 0}, "dimensions"},
        {{sizeof cases->options, set->queries, DIM, 1, 7}, "seed"},
    };
    for (size_t nth = 0; nth < COUNT_OF(cases); nth++)
        require_error(hopvec_recall(index, 0, K, &cases[nth].options, NULL, &stats), HOPVEC_INVALID,
                      cases[nth].words);
    corpus_free(set);
}

static void failures_leak_nothing_and_a_store_is_not_written(void **state)
{
    (void)state;
    host *server = host_create(true);
    hopvec_options options = {sizeof options, DIM, .allocator = &counting_allocator,
                              .cache_bytes = HOPVEC_MIN_CACHE_BYTES, .store = &server->store};
    hopvec_recall_options few = sample(3, 0);
    hopvec_recall_stats stats = HOPVEC_RECALL_STATS_INIT;
    hopvec_index *index = NULL;
    contents model = {0};
    require_ok(hopvec_create(NULL, &options, &index));
    require_ok(add_recipes(index, &model, 0, MAX_IDS, 1, NULL)); /* More than the cache holds. */
    server->forbids_writes = true;
    require_ok(hopvec_tune(index, 0.9, 0, K, &few, NULL, &stats));
    server->forbids_writes = false;
    require_ok(hopvec_commit(index, NULL, 0));
    hopvec_close(index);
    for (unsigned nth = 1, reached = 1; reached; nth++) {
        describe_case("allocation %u", nth);
        require_ok(hopvec_open(NULL, &options, &index));
        fault_arm(FAULT_ALLOCATE, nth, true);
        hopvec_status status = hopvec_recall(index, LOW_EF, K, &few, NULL, &stats);
        reached = fault_disarm();
        require(status == HOPVEC_OK || (reached && status == HOPVEC_NO_MEMORY));
        require_ok(hopvec_remove(index, 0, NULL));
        hopvec_close(index);
        require(allocated_bytes() == 0);
    }
    host_destroy(server);
}

typedef struct churn {
    corpus *set;
    atomic_bool done;
    atomic_uint writes;
} churn;

static void *replace_rows(void *context)
{
    churn *run = context;
    for (uint64_t id = 0; !run->done; id = (id + 1) % run->set->count, run->writes++) {
        draw(run->set, row_of(run->set, id));
        put(run->set, id);
    }
    return NULL;
}

/* A vector that went between the exact search and the walk would count as missed. */
static void a_writer_does_not_spoil_the_figure(void **state)
{
    (void)state;
    churn run = {.set = built(40, HOPVEC_METRIC_L2, false, NULL)};
    hopvec_job job = {sizeof job, .threads = 2};
    hopvec_recall_stats stats = HOPVEC_RECALL_STATS_INIT;
    pthread_t writer;
    require(pthread_create(&writer, NULL, replace_rows, &run) == 0);
    for (unsigned round = 0; round < 20; round++) {
        for (unsigned before = run.writes; run.writes == before;)
            sleep_microseconds(100);
        require_ok(hopvec_recall(run.set->index, 1000, K, NULL, &job, &stats));
        require(stats.recall == 1 && stats.queries == 40);
    }
    run.done = true;
    pthread_join(writer, NULL);
    corpus_free(run.set);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        scratch_test(the_figure_is_that_of_searches),
        scratch_test(a_full_walk_has_full_recall_in_every_type),
        scratch_test(stored_vectors_agree_with_held_out_queries),
        scratch_test(the_error_is_the_spread_between_samples),
        scratch_test(tuning_finds_the_least_ef_on_any_threads),
        scratch_test(few_and_equal_vectors),
        scratch_test(ties_count_as_found),
        scratch_test(bad_arguments_are_refused),
        scratch_test(failures_leak_nothing_and_a_store_is_not_written),
        scratch_test(a_writer_does_not_spoil_the_figure),
    };
    return run_scratch_tests(tests, argc, argv);
}
