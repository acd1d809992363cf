/* Vector types, dimensions, extreme scales and the accuracy of sketches. */
#include "api/handle.h"
#include "graph/corpus.h"
#include "graph/record/vector.h"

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

/* Data that is hard on a rounded query, or on a distance that comes from a product and norms. */
typedef enum hardship {
    PLAIN,
    OFF_CENTER,
    FAR_FROM_ORIGIN,
    TIGHT_CLUSTERS,
    HUGE_COMPONENTS,
    TINY_COMPONENTS,
    LOUD_QUERIES,
    LOUD_WHERE_ROWS_AGREE,
    ONE_OUTLIER,
    HARDSHIPS
} hardship;

static float hardened(hardship kind, size_t row, size_t column, bool is_query, float value)
{
    switch (kind) {
    case OFF_CENTER:
        return value + 8;
    case FAR_FROM_ORIGIN:
        return value + 3000;
    case TIGHT_CLUSTERS:
        return value + 100 * sinf((float)(column * (1 + row % 5)));
    case HUGE_COMPONENTS:
        return value * 2e13f;
    case TINY_COMPONENTS:
        return value * 1e-14f;
    case LOUD_QUERIES:
        return column >= 3 ? value : is_query ? 100 : value / 500;
    case LOUD_WHERE_ROWS_AGREE: /* A row's least component is stored exactly. */
        return column > 0 ? value : is_query ? -3e4f : -20;
    case ONE_OUTLIER:
        return column > 0 ? value : -300;
    default:
        return value;
    }
}

/* Rows and queries of unit variance, before the hardship. */
static corpus *hard_corpus(hardship kind, size_t count, uint32_t dim, hopvec_metric metric,
                           bool no_sketches)
{
    corpus *set = corpus_make(count, dim, metric, no_sketches);
    size_t values = (count + set->query_count) * dim;
    float unit = (float)sqrt((double)values / hv_squared_norm(set->rows, values));
    for (size_t i = 0; i < values; i++)
        set->rows[i] = hardened(kind, i / dim, i % dim, i / dim >= count, set->rows[i] * unit);
    set->options.vector_type = HOPVEC_VECTOR_I8;
    describe_case("hardship %d, %s, %u dimensions", (int)kind, hopvec_metric_name(metric), dim);
    return set;
}

/* Returns the share of the quick measures that were not exact. */
static double check_quick_measures(const corpus *set)
{
    hv_layout layout = hv_make_layout((uint32_t)set->dim, set->options.metric, HOPVEC_VECTOR_I8, 0);
    hv_record *record = allocate(1, layout.bytes);
    hv_memory memory;
    hv_point point;
    double rough = 0;
    hv_memory_init(&memory, NULL);
    require_ok(hv_point_init(&point, &layout, hv_kernels_at(0), &memory));
    for (size_t id = 0; id < set->count; id++) {
        hv_record_init(&layout, row_of(set, id), record);
        hv_point_set_query(&point, query_of(set, id % set->query_count));
        hv_measure quick = hv_measure_quickly(&point, record, NULL);
        float exact = hv_measure_exactly(&point, record, NULL).distance;
        float error = quick.distance - hv_least_distance(&point, quick.distance, quick.rounding);
        require(fabsf(quick.distance - exact) <= error);
        require(hv_measures_roughly(&point) || error == 0);
        rough += quick.rounding > 0;

        hv_point_set_record(&point, record);
        require(hv_measure_quickly(&point, record, NULL).rounding == 0);
    }
    hv_point_free(&point, &memory);
    free(record);
    return rough / (double)set->count;
}

static void quick_i8_measures_keep_within_their_rounding(void **state)
{
    (void)state;
    const uint32_t dims[] = {128, 777, HOPVEC_MAX_DIM};
    for (size_t variant = 0; variant < COUNT_OF(dims) * 3 * HARDSHIPS; variant++) {
        hardship kind = (hardship)(variant / 3 % HARDSHIPS);
        uint32_t dim = dims[variant / 3 / HARDSHIPS];
        if (dim == HOPVEC_MAX_DIM && kind != PLAIN && kind != HUGE_COMPONENTS &&
            kind != ONE_OUTLIER)
            continue;
        corpus *set =
            hard_corpus(kind, scaled(100, 30), dim, (hopvec_metric)(1 + variant % 3), true);
        double rough = check_quick_measures(set);
        if (kind == PLAIN || kind == HUGE_COMPONENTS || kind == TINY_COMPONENTS ||
            (kind == LOUD_QUERIES && dim < HOPVEC_MAX_DIM))
            require_at_least(rough, 0.7);
        if (kind == FAR_FROM_ORIGIN || kind == LOUD_WHERE_ROWS_AGREE)
            require(rough == 0);
        corpus_free(set);
    }
}

/* Against hopvec_distance(), so that near ties count as the index's own floats have them. */
static double check_i8_search(const corpus *set, const float *query, bool exact)
{
    hopvec_search_options options = HOPVEC_SEARCH_OPTIONS_INIT;
    uint64_t ids[K];
    float distances[K], distance;
    size_t found, nearer = 0, nearer_found = 0;
    options.exact = exact;
    require_ok(hopvec_search(set->index, query, set->dim, K, &options, ids, distances, &found));
    require(found == K);
    for (size_t nth = 0; nth < K; nth++) {
        require_ok(hopvec_distance(set->index, ids[nth], query, set->dim, &distance));
        require(distance == distances[nth] && distance <= distances[K - 1]);
        nearer_found += distance < distances[K - 1];
    }
    for (uint64_t id = 0; id < set->count; id++) {
        require_ok(hopvec_distance(set->index, id, query, set->dim, &distance));
        nearer += distance < distances[K - 1];
    }
    return 1 - fmin((double)(nearer - nearer_found) / K, 1);
}

static void i8_searches_stay_right_on_hard_data(void **state)
{
    (void)state;
    const size_t queries = 20;
    for (unsigned variant = 0; variant < 6 * HARDSHIPS; variant++) {
        corpus *set = hard_corpus((hardship)(variant / 6), scaled(400, 120), 136,
                                  (hopvec_metric)(1 + variant % 3), variant / 3 % 2);
        build(set, NULL, NULL);
        double walked = 0;
        for (size_t nth = 0; nth < queries; nth++) {
            require(check_i8_search(set, query_of(set, nth), true) == 1);
            walked += check_i8_search(set, query_of(set, nth), false) / (double)queries;
        }
        if (set->options.no_sketches) /* Otherwise recall is the sketches' doing. */
            require_at_least(walked, 0.95);
        require_ok(hopvec_check(set->index, NULL));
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
        hv_estimates estimates;
        hv_point_set_query(&work->query.point, query);
        hv_query_make_tables(&work->query);
        require_ok(hv_copy_record(&work->op, node, record));
        hv_measure measure = hv_measure_exactly(&work->query.point, record, NULL);
        hv_estimate(&work->query, record, measure, INFINITY, NULL, &estimates);
        HV_EACH_POSITION (position, hv_live_links(&graph->nodes, record)) {
            uint64_t other = hv_id(&graph->nodes, record->links[position]);
            double length =
                distance_to(set, row_of(set, hv_node_at(&graph->nodes, node)->id), other);
            double error = estimates.distances[position] - pow(distance_to(set, query, other), 2);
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
        cmocka_unit_test(quick_i8_measures_keep_within_their_rounding),
        cmocka_unit_test(i8_searches_stay_right_on_hard_data),
        cmocka_unit_test(sketches_stay_as_accurate_as_theory_says),
    };
    return run_scratch_tests(tests, argc, argv);
}
