/* Each test fails without the heuristic that it names; tuning.h lists them. test_dead.c has that of
 * the heirs. A low ef_construction shows at this size what the default would at a greater one. */
#include "graph/corpus.h"

#define ROWS 4000
#define QUERIES 400
#define DIM 32
#define GRAPHS 3 /* Of each set, as one may be lucky. */

/* Clusters of `size` rows come one after another. Each query lies about `away` from a centre. */
static corpus *make_clusters(size_t size, float spread, float away, uint32_t ef_construction)
{
    corpus *set = corpus_make(ROWS + QUERIES, DIM, HOPVEC_METRIC_L2, false);
    set->count = ROWS;
    set->query_count = QUERIES;
    set->queries = row_of(set, ROWS);
    set->options.ef_construction = ef_construction;
    for (size_t nth = 0; nth < QUERIES; nth++) {
        const float *centre = row_of(set, nth * size % ROWS);
        for (size_t i = 0; i < DIM; i++)
            query_of(set, nth)[i] = centre[i] + away * gaussian(set);
    }
    for (size_t id = ROWS; id--;)
        for (size_t i = 0; i < DIM; i++)
            row_of(set, id)[i] = row_of(set, id - id % size)[i] + spread * gaussian(set);
    return set;
}

static void require_recall_at_a_low_ef(corpus *set, double least)
{
    hopvec_search_options options = {sizeof options, .ef = K};
    double mean = 0;
    for (set->options.seed = 0; set->options.seed < GRAPHS; set->options.seed++) {
        build(set, NULL, NULL);
        mean += recall_at(set, K, &options, NULL) / GRAPHS;
    }
    require_at_least(mean, least);
    corpus_free(set);
}

/* 0.99; without, 0.86. */
static void barely_occluded_links_lead_out_of_tight_clusters(void **state)
{
    (void)state;
    require_recall_at_a_low_ef(make_clusters(40, 0.001f, 0.3f, 24), 0.95);
}

/* 0.92; without, 0.80. */
static void passed_nodes_join_loose_clusters(void **state)
{
    (void)state;
    require_recall_at_a_low_ef(make_clusters(20, 0.3f, 0.3f, 6), 0.86);
}

/* 0.95; without, 0.87. */
static void borrowed_links_join_loose_clusters(void **state)
{
    (void)state;
    require_recall_at_a_low_ef(make_clusters(20, 0.2f, 0.2f, 10), 0.92);
}

/* Each document has more near copies than the default ef, and the queries lie far from all. */
static void every_search_looks_beyond_a_crowd(void **state)
{
    (void)state;
    corpus *set = make_clusters(100, 0.001f, 3, 0);
    build(set, NULL, NULL);
    require_recall_of_every_search(set, 0.99);
    require_recall_at_a_low_ef(set, 0.9);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(barely_occluded_links_lead_out_of_tight_clusters),
        cmocka_unit_test(passed_nodes_join_loose_clusters),
        cmocka_unit_test(borrowed_links_join_loose_clusters),
        cmocka_unit_test(every_search_looks_beyond_a_crowd),
    };
    return run_scratch_tests(tests, argc, argv);
}
