/* Data of the shapes that break HNSW graphs, at default options. */
#include "graph/corpus.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define ROWS scaled(5000, 400)

static void copy_row(corpus *set, size_t to, size_t from)
{
    memmove(row_of(set, to), row_of(set, from), set->dim * sizeof(float));
}

static void require_good(corpus *set)
{
    require_recall_of_every_search(set, 0.95);
    require_at_least(self_recall(set), 0.99);
}

static void plain(corpus *set)
{
    build(set, NULL, NULL);
    require_good(set);
}

static void gaussian_vectors_are_found(void **state)
{
    (void)state;
    for_each_shape("l2", ROWS, HOPVEC_METRIC_L2, plain);
    for_each_shape("cosine", ROWS / 2, HOPVEC_METRIC_COSINE, plain);
}

static void duplicates(corpus *set)
{
    for (size_t id = 0; id < set->count; id += 2)
        copy_row(set, id, 0);
    plain(set);
    memcpy(query_of(set, 0), row_of(set, 0), set->dim * sizeof(float));
    set->query_count = 1;
    require_at_least(recall_at(set, set->count / 2, NULL, NULL), 1);
}

static void half_the_rows_are_one_vector(void **state)
{
    (void)state;
    for_each_shape("duplicates", ROWS, HOPVEC_METRIC_L2, duplicates);
}

static void repeated(corpus *set)
{
    for (size_t id = 0; id < set->count; id++)
        copy_row(set, id, id - id % 50);
    plain(set);
}

/* Copies that differ in their bits cannot share a node. */
static void nearly_repeated(corpus *set)
{
    for (size_t id = set->count; id--;)
        for (size_t i = 0; i < set->dim; i++)
            row_of(set, id)[i] = row_of(set, id - id % 50)[i] * (float)(1 + id % 50);
    build(set, NULL, NULL);
    require_recall_of_every_search(set, 0.95);
}

static void documents_are_repeated_in_groups(void **state)
{
    (void)state;
    for_each_shape("copies", 2 * ROWS, HOPVEC_METRIC_L2, repeated);
    for_each_shape("scaled copies", 2 * ROWS, HOPVEC_METRIC_COSINE, nearly_repeated);
}

static void hubs(corpus *set)
{
    for (size_t id = 0; id < set->count; id++)
        if (id % 10 < 3)
            memset(row_of(set, id), 0, set->dim * sizeof(float));
    plain(set);
}

static void many_rows_are_zero(void **state)
{
    (void)state;
    for_each_shape("hubs", ROWS, HOPVEC_METRIC_L2, hubs);
}

static void clusters_of(corpus *set, size_t size)
{
    float *centre = allocate(set->dim, sizeof *centre), *noise = allocate(set->dim, sizeof *noise);
    size_t clusters = set->count / size;
    for (size_t cluster = 0; cluster < clusters; cluster++) {
        draw(set, centre);
        for (size_t id = 0; id < set->count + set->query_count; id++) {
            if ((id < set->count ? id / size : (id - set->count) % clusters) != cluster)
                continue;
            draw(set, noise);
            for (size_t i = 0; i < set->dim; i++)
                row_of(set, id)[i] = 10 * centre[i] + 0.01f * noise[i];
        }
    }
    uint64_t *order = all_ids(set);
    shuffle(set, order, set->count);
    build(set, NULL, order);
    double shuffled = recall(set);
    require_at_least(shuffled, 0.95);
    plain(set);
    require_at_least(recall(set), shuffled - 0.02);
    free(order);
    free(centre);
    free(noise);
}

static void small_clusters(corpus *set)
{
    clusters_of(set, 50);
}

static void large_clusters(corpus *set)
{
    clusters_of(set, 200);
}

static void tight_clusters_come_one_after_another(void **state)
{
    (void)state;
    for_each_shape("clusters of 50", ROWS, HOPVEC_METRIC_L2, small_clusters);
    for_each_shape("clusters of 200", ROWS, HOPVEC_METRIC_L2, large_clusters);
}

static void transform(corpus *set, float factor, float offset)
{
    for (size_t i = 0; i < (set->count + set->query_count) * set->dim; i++)
        set->rows[i] = offset + factor * set->rows[i];
}

static void far_offset(corpus *set)
{
    transform(set, 0.01f, 1000);
    plain(set);
}

static void middle_offset(corpus *set)
{
    transform(set, 1, 25); /* Just short of where a hop makes tables of its own. */
    plain(set);
}

static void the_data_lie_far_from_the_origin(void **state)
{
    (void)state;
    for_each_shape("offset 1000", ROWS, HOPVEC_METRIC_L2, far_offset);
    for_each_shape("offset 25", ROWS / 2, HOPVEC_METRIC_L2, middle_offset);
}

static void spread_norms(corpus *set, float spread)
{
    for (size_t id = 0; id < set->count; id++) {
        float factor = powf(spread, (float)random_below(&set->random, 1000) / 1000);
        for (size_t i = 0; i < set->dim; i++)
            row_of(set, id)[i] *= id % 100 == 7 ? 0 : factor;
    }
    build(set, NULL, NULL);
    require_recall_of_every_search(set, 0.95);
}

static void uneven_norms(corpus *set)
{
    spread_norms(set, 100);
}

static void offset_norms(corpus *set)
{
    transform(set, 1, 1);
    spread_norms(set, 2);
}

static void inner_products_have_uneven_norms(void **state)
{
    (void)state;
    for_each_shape("norms spread 100 times", ROWS, HOPVEC_METRIC_IP, uneven_norms);
    for_each_shape("mostly positive", ROWS / 2, HOPVEC_METRIC_IP, offset_norms);
}

static void sorted_points_on_a_line_are_found(void **state)
{
    (void)state;
    for (int no_sketches = 0; no_sketches < 2; no_sketches++) {
        corpus *set = corpus_make(ROWS, 1, HOPVEC_METRIC_L2, no_sketches);
        for (size_t id = 0; id < set->count; id++)
            set->rows[id] = 6 * (float)id / (float)set->count - 3;
        plain(set);
        for (size_t id = 0; id < set->count; id += 2)
            drop(set, id);
        require_good(set);
        require_ok(hopvec_check(set->index, NULL));
        corpus_free(set);
    }
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(gaussian_vectors_are_found),
        cmocka_unit_test(half_the_rows_are_one_vector),
        cmocka_unit_test(documents_are_repeated_in_groups),
        cmocka_unit_test(many_rows_are_zero),
        cmocka_unit_test(tight_clusters_come_one_after_another),
        cmocka_unit_test(the_data_lie_far_from_the_origin),
        cmocka_unit_test(inner_products_have_uneven_norms),
        cmocka_unit_test(sorted_points_on_a_line_are_found),
    };
    return run_scratch_tests(tests, argc, argv);
}
