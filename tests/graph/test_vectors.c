/* Vector types, dimensions, extreme scales and the accuracy of sketches. */
#include "api/handle.h"
#include "graph/corpus.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Replaces each row by what the index stored, requiring that it is within `tolerance` of the
 * largest component. Recall and distances are then judged against the rounded vectors. */
static void adopt_stored_rows(corpus *set, double tolerance)
{
    float *stored = allocate(set->dim, sizeof *stored);
    for (size_t id = 0; id < set->count; id++) {
        float *row = row_of(set, id), largest = 0;
        require_ok(hopvec_get(set->index, id, stored, set->dim));
        for (size_t i = 0; i < set->dim; i++)
            largest = fmaxf(largest, fabsf(row[i]));
        for (size_t i = 0; i < set->dim; i++)
            require(fabsf(stored[i] - row[i]) <= tolerance * largest);
        memcpy(row, stored, set->dim * sizeof *stored);
    }
    free(stored);
}

static void every_type_measures_against_what_it_returns(void **state)
{
    (void)state;
    const double tolerances[] = {0, 1.0 / 2048, 1.01 / 255};
    for (unsigned variant = 0; variant < 18; variant++) {
        hopvec_metric metric = (hopvec_metric)(1 + variant % 3);
        corpus *set = corpus_make(scaled(600, 120), 77, metric, variant / 9);
        set->options.vector_type = (hopvec_vector_type)(variant / 3 % 3);
        describe_case("%s, %s, sketches %s", hopvec_metric_name(metric),
                      hopvec_vector_type_name(set->options.vector_type),
                      variant / 9 ? "off" : "on");
        build(set, NULL, NULL);
        adopt_stored_rows(set, tolerances[set->options.vector_type]);
        require_at_least(recall(set), 0.95);
        require_ok(hopvec_check(set->index, NULL));
        corpus_free(set);
    }
}

static void any_float_comes_back_bit_for_bit(void **state)
{
    (void)state;
    const uint32_t edges[] = {0x80000000, 0x00000001, 0x3f807fff,
                              0x3f808000, 0xbf80ffff, 0x3fffffff};
    uint32_t bits[64], back[64];
    uint64_t random = 5;
    for (int metric = HOPVEC_METRIC_L2; metric <= HOPVEC_METRIC_IP; metric++) {
        corpus *set = corpus_make(1, 64, (hopvec_metric)metric, false);
        build(set, NULL, NULL);
        for (unsigned round = 0; round < 50; round++) {
            for (size_t i = 0; i < 64; i++) /* Magnitudes below 2. */
                bits[i] =
                    i < COUNT_OF(edges) ? edges[i] : (uint32_t)random_next(&random) & 0xbfffffff;
            memcpy(set->rows, bits, sizeof bits);
            require_ok(hopvec_add(set->index, round, set->rows, 64));
            require_ok(hopvec_get(set->index, round, set->queries, 64));
            memcpy(back, set->queries, sizeof back);
            assert_memory_equal(bits, back, sizeof bits);
        }
        corpus_free(set);
    }
}

static void dimensions_from_least_to_most_work(void **state)
{
    (void)state;
    const uint32_t dims[] = {1, 2, 3, 33, 257, 784, 1000, 1536, HOPVEC_MAX_DIM};
    hopvec_search_options options = HOPVEC_SEARCH_OPTIONS_INIT;
    options.ef = 20; /* So little that it depends on the sketches. */
    for (size_t nth = 0; nth < COUNT_OF(dims); nth++) {
        size_t count = dims[nth] > 2000 ? scaled(200, 30) : scaled(500, 80);
        corpus *set = corpus_make(count, dims[nth], HOPVEC_METRIC_L2, false);
        describe_case("%u dimensions", dims[nth]);
        set->query_count /= 4;
        build(set, NULL, NULL);
        require_at_least(recall_at(set, K, &options, NULL), 0.95);
        require_ok(hopvec_check(set->index, NULL));
        corpus_free(set);
    }
}

static void extreme_scales_work_or_name_the_limit(void **state)
{
    (void)state;
    const float factors[] = {1e20f, 1e-25f, 1e14f, 1e-14f};
    for (unsigned variant = 0; variant < 3 * COUNT_OF(factors); variant++) {
        hopvec_metric metric = (hopvec_metric)(1 + variant % 3);
        corpus *set = corpus_make(scaled(800, 150), 32, metric, false);
        float factor = factors[variant / 3];
        describe_case("%s, times %g", hopvec_metric_name(metric), (double)factor);
        for (size_t i = 0; i < (set->count + set->query_count) * set->dim; i++)
            set->rows[i] *= factor;
        if (metric == HOPVEC_METRIC_COSINE || variant >= 6) {
            build(set, NULL, NULL);
            require_at_least(recall(set), 0.95);
            require_ok(hopvec_check(set->index, NULL));
        } else {
            require_ok(hopvec_create(NULL, &set->options, &set->index));
            require_error(hopvec_add(set->index, 0, set->rows, 32), HOPVEC_INVALID,
                          factor > 1 ? "limit of 1e+15" : "limit of 1e-15");
        }
        corpus_free(set);
    }
}

/* The root-mean-square error of the estimates, in units of what the estimator should give. */
static double sketch_error(corpus *set)
{
    hv_graph *graph = &set->index->graph;
    hv_record *record = allocate(1, graph->layout.bytes);
    hv_workspace *work = NULL;
    double sum = 0, count = 0;
    require_ok(hv_workspace_take(&set->index->workspaces, HV_FOR_SEARCHING, &work));
    for (uint32_t node = 0; node < graph->nodes.limit; node++) {
        if (!hv_is_owner(&graph->nodes, node))
            continue;
        const float *query = query_of(set, node % set->query_count);
        float estimates[HV_LINKS];
        hv_point_set_query(&work->query.point, query);
        hv_query_make_tables(&work->query);
        require_ok(hv_copy_record(&work->op, node, record));
        hv_measure measure = hv_measure_exactly(&work->query.point, record, NULL);
        hv_estimate(&work->query, record, measure, INFINITY, NULL, estimates);
        HV_EACH_POSITION (position, hv_live_links(&graph->nodes, record)) {
            uint64_t other = hv_id(&graph->nodes, record->links[position]);
            double length =
                distance_to(set, row_of(set, hv_node_at(&graph->nodes, node)->id), other);
            double error = estimates[position] - pow(distance_to(set, query, other), 2);
            sum += error * error * graph->layout.bits / (4 * length * length * measure.distance);
            count++;
        }
    }
    hv_workspace_return(&set->index->workspaces, work);
    free(record);
    return sqrt(sum / count);
}

/* RaBitQ errs by about 0.76 / sqrt(bits) of the two lengths. A sketch that was left behind by an
 * update, or a rotation that mixes badly, errs by far more. */
static void sketches_stay_as_accurate_as_theory_says(void **state)
{
    (void)state;
    const uint32_t dims[] = {24, 480, 784};
    for (size_t nth = 0; nth < 2 * COUNT_OF(dims); nth++) {
        corpus *set = corpus_make(scaled(400, 100), dims[nth / 2], HOPVEC_METRIC_L2, false);
        describe_case("%zu dimensions, variant %zu", set->dim, nth % 2);
        for (size_t i = 0; nth % 2 && i < (set->count + set->query_count) * set->dim; i++)
            set->rows[i] = i % set->dim < 20 ? set->rows[i] : 300;
        build(set, NULL, NULL);
        for (size_t id = 0; id < set->count; id += 2)
            drop(set, id);
        for (size_t id = 0; id < set->count; id += 2)
            put(set, id);
        require_at_least(0.85, sketch_error(set));
        corpus_free(set);
    }
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_type_measures_against_what_it_returns),
        cmocka_unit_test(any_float_comes_back_bit_for_bit),
        cmocka_unit_test(dimensions_from_least_to_most_work),
        cmocka_unit_test(extreme_scales_work_or_name_the_limit),
        cmocka_unit_test(sketches_stay_as_accurate_as_theory_says),
    };
    return run_scratch_tests(tests, argc, argv);
}
