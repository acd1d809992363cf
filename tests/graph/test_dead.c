/* Removed and replaced vectors that lie together, against a fresh index of what is left. */
#include "api/change.h"
#include "graph/corpus.h"
#include "graph/update/remove.h"

#include <stdlib.h>

#define ROWS scaled(8000, 3000)
#define EF 24
#define TOPIC_SHARE 0.09 /* Too few for a sweep to begin. */

typedef struct quality {
    double recall, cursor_recall;
    double hops, cursor_hops;
    double reads_to_add;
} quality;

/* It ends by adding the queries, under ids of their own. */
static quality measure(corpus *set)
{
    hopvec_search_options options = HOPVEC_SEARCH_OPTIONS_INIT;
    double queries = (double)set->query_count;
    quality result;
    options.ef = EF;
    hopvec_stats start = stats_of(set->index);
    result.recall = recall_at(set, K, &options, NULL);
    hopvec_stats searched = stats_of(set->index);
    result.cursor_recall = cursor_recall(set, &options);
    hopvec_stats paged = stats_of(set->index);
    for (size_t nth = 0; nth < set->query_count; nth++)
        require_ok(hopvec_add(set->index, set->count + nth, query_of(set, nth), set->dim));
    result.hops = (double)(searched.hops - start.hops) / queries;
    result.cursor_hops = (double)(paged.hops - searched.hops) / queries;
    result.reads_to_add = (double)(stats_of(set->index).hits - paged.hits) / queries;
    require_ok(hopvec_check(set->index, NULL));
    return result;
}

static void require_like_fresh(corpus *set, double recall_lost)
{
    quality worn = measure(set);
    hopvec_close(set->index);
    require_ok(hopvec_create(NULL, &set->options, &set->index));
    for (size_t id = 0; id < set->count; id++)
        if (set->present[id])
            put(set, id);
    quality fresh = measure(set);
    require_at_least(3 * fresh.hops, worn.hops);
    require_at_least(3 * fresh.cursor_hops, worn.cursor_hops);
    require_at_least(3 * fresh.reads_to_add, worn.reads_to_add);
    require_at_least(worn.recall, fresh.recall - recall_lost);
    require_at_least(worn.cursor_recall, fresh.cursor_recall - recall_lost);
}

/* Sets `vector` to a point near `centre`, which may be the same. */
static void draw_near(corpus *set, const float *centre, float spread, float *vector)
{
    for (size_t i = 0; i < set->dim; i++)
        vector[i] = centre[i] + spread * gaussian(set);
}

static size_t topic_size(const corpus *set)
{
    return (size_t)(TOPIC_SHARE * (double)set->count);
}

/* The first ids and the queries lie close around one point. They are added among the others. */
static void with_a_topic(const char *name, void (*test)(corpus *))
{
    for (unsigned shape = 0; shape < scaled(3, 1); shape++) {
        corpus *set = corpus_make(ROWS, shape ? 16 : 4, HOPVEC_METRIC_L2, shape == 2);
        uint64_t *order = all_ids(set);
        const float *centre = row_of(set, set->count - 1);
        describe_case("%s, %zu dimensions, sketches %s", name, set->dim, shape == 2 ? "off" : "on");
        set->query_count = scaled(50, 20);
        for (size_t id = 0; id < topic_size(set); id++)
            draw_near(set, centre, 0.1f, row_of(set, id));
        for (size_t nth = 0; nth < set->query_count; nth++)
            draw_near(set, centre, 0.1f, query_of(set, nth));
        shuffle(set, order, set->count);
        build(set, NULL, order);
        test(set);
        free(order);
        corpus_free(set);
    }
}

static void update_one_id(corpus *set)
{
    for (size_t nth = 0; nth < set->query_count; nth++)
        draw_near(set, row_of(set, set->count - 1), 0.01f, query_of(set, nth));
    for (size_t done = 0; done < topic_size(set); done++) {
        draw_near(set, row_of(set, set->count - 1), 0.001f, row_of(set, 0));
        put(set, 0);
    }
    require_like_fresh(set, 0.02);
}

static void one_id_is_updated_again_and_again(void **state)
{
    (void)state;
    with_a_topic("one id", update_one_id);
}

static void remove_topic(corpus *set)
{
    for (size_t id = 0; id < topic_size(set); id++)
        drop(set, id);
    require_like_fresh(set, 0.02);
}

static void remove_most_of_topic(corpus *set)
{
    for (size_t id = 0; id < topic_size(set); id++)
        if (id % 20)
            drop(set, id);
    require_like_fresh(set, 0.02);
}

static void move_topic_away(corpus *set)
{
    for (size_t id = 0; id < topic_size(set); id++) {
        if (id % 20)
            draw(set, row_of(set, id));
        put(set, id);
    }
    require_like_fresh(set, 0.02);
}

static void a_topic_is_removed_or_replaced(void **state)
{
    (void)state;
    with_a_topic("removed", remove_topic);
    with_a_topic("mostly removed", remove_most_of_topic);
    with_a_topic("mostly moved away", move_topic_away);
}

static hopvec_status remove_without_repairs(hopvec_index *index, hv_updater *updater, void *id)
{
    hv_removal removal;
    HV_TRY(hv_removal_prepare(&updater->pair, *(const uint64_t *)id, &removal));
    hv_nodes_begin_id_change(&index->graph.nodes);
    hv_removal_finish(&index->graph, &removal);
    hv_nodes_end_id_change(&index->graph.nodes);
    return HOPVEC_OK;
}

static void leave_topic_unrepaired(corpus *set)
{
    for (uint64_t id = 0; id < topic_size(set); id++) {
        require_ok(hv_run_change_alone(set->index, remove_without_repairs, &id));
        set->present[id] = false;
    }
    require_like_fresh(set, 0.2);
}

/* Version 1.0.0 left them so. The hops are bounded all the same, but a live vector with only dead
 * neighbours can be missed until a sweep has passed. */
static void a_file_has_a_dead_region_that_was_never_repaired(void **state)
{
    (void)state;
    with_a_topic("unrepaired", leave_topic_unrepaired);
}

/* Few links leave a tight cluster. Without heirs, those that die are replaced by links within it.
 */
static void tight_clusters_stay_joined_when_most_vectors_are_removed(void **state)
{
    (void)state;
    hopvec_search_options options = HOPVEC_SEARCH_OPTIONS_INIT;
    corpus *set = corpus_make(scaled(8000, 4000), 32, HOPVEC_METRIC_L2, false);
    corpus *centres = corpus_make(set->count / 150, 32, HOPVEC_METRIC_L2, false);
    options.ef = K;
    for (size_t row = 0; row < set->count + set->query_count; row++)
        draw_near(set, row_of(centres, random_below(&set->random, centres->count)), 0.1f,
                  row_of(set, row));
    build(set, NULL, NULL);
    for (size_t id = 0; id < set->count * 7 / 8; id++)
        drop(set, id);
    require_at_least(recall_at(set, K, &options, NULL), 0.97);
    corpus_free(centres);
    corpus_free(set);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(one_id_is_updated_again_and_again),
        cmocka_unit_test(a_topic_is_removed_or_replaced),
        cmocka_unit_test(a_file_has_a_dead_region_that_was_never_repaired),
        cmocka_unit_test(tight_clusters_stay_joined_when_most_vectors_are_removed),
    };
    return run_scratch_tests(tests, argc, argv);
}
