/* Queries for which the sketches are noise: most of their length is where the rows hardly differ.
 */
#include "api/internal.h"
#include "graph/corpus.h"

#include <math.h>
#include <stdlib.h>

#define ROWS scaled(8000, 3000)
#define DIM 256
#define LOUD 300

static const hopvec_metric metrics[] = {HOPVEC_METRIC_L2, HOPVEC_METRIC_COSINE, HOPVEC_METRIC_IP};

/* The rows hardly differ in their first two components. */
static corpus *make_steady(hopvec_metric metric)
{
    corpus *set = corpus_make(ROWS, DIM, metric, false);
    describe_case("%s", hopvec_metric_name(metric));
    for (size_t id = 0; id < set->count + set->query_count; id++)
        for (size_t i = 0; i < 2; i++)
            row_of(set, id)[i] *= 0.002f;
    return set;
}

static void make_queries_loud(corpus *set)
{
    for (size_t nth = 0; nth < set->query_count; nth++)
        query_of(set, nth)[0] = query_of(set, nth)[1] = LOUD;
}

static double bytes_a_query(corpus *set)
{
    uint64_t before = stats_of(set->index).bytes_read;
    search_cost(set);
    return (double)(stats_of(set->index).bytes_read - before) / (double)set->query_count;
}

static void loud_components_are_muted(void **state)
{
    (void)state;
    for (size_t nth = 0; nth < COUNT_OF(metrics); nth++) {
        corpus *set = make_steady(metrics[nth]);
        build(set, NULL, NULL);
        double quiet = bytes_a_query(set);
        require(hv_index_repeats(set->index).noise == 0);
        make_queries_loud(set);
        double loud = bytes_a_query(set);
        /* Seen from so far, the best hits may count as a crowd. */
        require_at_least(2 * quiet * (hv_index_repeats(set->index).crowd ? 8 : 1), loud);
        require_recall_of_every_search(set, 0.98);
        corpus_free(set);
    }
}

/* Reflects the first axis onto the diagonal, which keeps every distance. */
static void spread_the_first_component(corpus *set)
{
    double each = 1 / sqrt(DIM), squared_norm = 2 - 2 * each;
    for (size_t id = 0; id < set->count + set->query_count; id++) {
        float *row = row_of(set, id);
        double product = -row[0];
        for (size_t i = 0; i < DIM; i++)
            product += each * row[i];
        for (size_t i = 0; i < DIM; i++)
            row[i] -= (float)(2 * product / squared_norm * (each - (i == 0)));
    }
}

static void a_loud_direction_makes_the_walk_measure(void **state)
{
    (void)state;
    for (size_t nth = 0; nth < COUNT_OF(metrics); nth++) {
        corpus *set = make_steady(metrics[nth]);
        make_queries_loud(set);
        spread_the_first_component(set);
        build(set, NULL, NULL);
        require_at_least(12.5 * HOPVEC_DEFAULT_EF, search_cost(set)); /* With a crowd's walk. */
        require_recall_of_every_search(set, 0.98);
        corpus_free(set);
    }
}

/* A walk is unlikely to have met one of these rows before it mutes their component. */
static void rows_that_differ_in_a_muted_component_are_found(void **state)
{
    (void)state;
    for (size_t nth = 0; nth < COUNT_OF(metrics); nth++) {
        corpus *set = make_steady(metrics[nth]);
        make_queries_loud(set);
        for (size_t id = 0; id < set->count; id += 200)
            row_of(set, id)[0] = 8;
        build(set, NULL, NULL);
        require_at_least(recall(set), 0.95);
        corpus_free(set);
    }
}

/* Walks that begin again, and those that measure, take turns with those that do neither. */
static void a_batch_of_loud_and_quiet_queries_gives_what_single_searches_do(void **state)
{
    (void)state;
    for (unsigned kind = 0; kind < 3; kind++) {
        corpus *set = make_steady(HOPVEC_METRIC_IP);
        describe_case("kind %u", kind);
        for (size_t nth = 0; nth < set->query_count; nth++)
            if (nth % 3)
                query_of(set, nth)[0] = query_of(set, nth)[1] = LOUD;
        if (kind == 1)
            spread_the_first_component(set);
        set->options.no_sketches = kind == 2;
        set->count /= 3;
        build(set, NULL, NULL);
        require_batch_as_single(set, 1);
        require(set->options.no_sketches || hv_index_repeats(set->index).noise > 0);
        corpus_free(set);
    }
}

static void one_component_has_a_heavy_tail(void **state)
{
    (void)state;
    corpus *set = corpus_make(ROWS, 64, HOPVEC_METRIC_COSINE, false);
    for (size_t id = 0; id < set->count + set->query_count; id++)
        row_of(set, id)[0] = expf(2 * gaussian(set));
    build(set, NULL, NULL);
    require_recall_of_every_search(set, 0.98);
    corpus_free(set);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(loud_components_are_muted),
        cmocka_unit_test(a_loud_direction_makes_the_walk_measure),
        cmocka_unit_test(rows_that_differ_in_a_muted_component_are_found),
        cmocka_unit_test(a_batch_of_loud_and_quiet_queries_gives_what_single_searches_do),
        cmocka_unit_test(one_component_has_a_heavy_tail),
    };
    return run_scratch_tests(tests, argc, argv);
}
