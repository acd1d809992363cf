/* Removing and replacing, in bulk and for a long time, and adding from many threads. */
#include "api/handle.h"
#include "graph/corpus.h"
#include "os/thread.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void churn(corpus *set)
{
    uint64_t *order = all_ids(set), size_halfway = 0;
    require(!file_exists("index") || remove("index") == 0);
    build(set, "index", NULL);
    require_ok(hopvec_commit(set->index, NULL, 0));
    hopvec_stats fresh = stats_of(set->index);
    for (int round = 0; round < 10; round++) {
        shuffle(set, order, set->count);
        for (size_t nth = 0; nth < set->count / 2; nth++) {
            draw(set, row_of(set, order[nth]));
            put(set, order[nth]);
        }
        require_ok(hopvec_commit(set->index, NULL, 0));
        size_halfway = round == 4 ? file_size("index") : size_halfway;
    }
    double churned = recall(set);
    require_at_least(self_recall(set), 0.99);
    require_ok(hopvec_check(set->index, NULL));
    require_at_least(1.3 * (double)fresh.records, (double)stats_of(set->index).records);
    require_at_least(2.6 * (double)fresh.file_bytes, (double)file_size("index"));
    /* The records at a commit vary by a tenth with how far the sweep is. */
    require_at_least(1.1 * (double)size_halfway, (double)file_size("index"));
    require_ok(hopvec_compact(set->index, NULL));
    require_at_least(1.1 * (double)fresh.file_bytes, (double)file_size("index"));
    require_ok(hopvec_check(set->index, NULL));
    build(set, NULL, NULL);
    require_at_least(churned, recall(set) - 0.02);
    free(order);
}

static void ten_rounds_replace_half_the_ids(void **state)
{
    (void)state;
    for_each_shape("churn", scaled(2000, 150), HOPVEC_METRIC_L2, churn);
}

#define CLUSTER_SIZE 40

static void draw_in_a_cluster(corpus *set, const corpus *centres, float *vector)
{
    const float *centre = row_of(centres, random_below(&set->random, centres->count));
    for (size_t i = 0; i < set->dim; i++)
        vector[i] = centre[i] + 0.8f * gaussian(set);
}

static double found_with_little_effort(corpus *set)
{
    hopvec_search_options options = HOPVEC_SEARCH_OPTIONS_INIT;
    size_t finds = 0, found = 0;
    options.ef = 4;
    for (uint64_t id = 0, nearest = 0; id < set->count; id++) {
        require_ok(hopvec_search(set->index, row_of(set, id), set->dim, 1, &options, &nearest, NULL,
                                 &found));
        finds += found && nearest == id;
    }
    return (double)finds / (double)set->count;
}

/* A cluster has more vectors than an add looks at, so only the first few link clusters unasked. */
static void clusters_stay_joined_when_every_vector_is_replaced(void **state)
{
    (void)state;
    const hopvec_metric metrics[] = {HOPVEC_METRIC_L2, HOPVEC_METRIC_IP, HOPVEC_METRIC_COSINE};
    for (size_t nth = 0; nth < scaled(3, 1); nth++) {
        corpus *set = corpus_make(scaled(8000, 400), 32, metrics[nth], nth == 2);
        corpus *centres = corpus_make(set->count / CLUSTER_SIZE, 32, metrics[nth], false);
        describe_case("%s", hopvec_metric_name(metrics[nth]));
        set->options.ef_construction = 12;
        for (size_t id = 0; id < set->count; id++)
            draw_in_a_cluster(set, centres, row_of(set, id));
        build(set, NULL, NULL);
        for (size_t done = 0; done < 2 * set->count; done++) {
            draw_in_a_cluster(set, centres, row_of(set, done % set->count));
            put(set, done % set->count);
        }
        double worn = found_with_little_effort(set);
        require_ok(hopvec_check(set->index, NULL));
        build(set, NULL, NULL);
        require_at_least(worn, found_with_little_effort(set) - 0.02);
        corpus_free(centres);
        corpus_free(set);
    }
}

static double cost_when_fresh(corpus *set)
{
    corpus fresh = *set;
    require_ok(hopvec_create(NULL, &set->options, &fresh.index));
    for (size_t id = 0; id < set->count; id++)
        if (set->present[id])
            put(&fresh, id);
    double cost = search_cost(&fresh);
    hopvec_close(fresh.index);
    return cost;
}

static void drop_until(corpus *set, const uint64_t *order, size_t left)
{
    for (size_t nth = 0; nth < set->count - left; nth++)
        drop(set, order[nth]);
    require(hopvec_count(set->index) == left);
    require_ok(hopvec_check(set->index, NULL));
    require_at_least(recall(set), 0.95);
    require_at_least(1.3 * cost_when_fresh(set) + 2, search_cost(set));
}

static void mass_delete(corpus *set, const uint64_t *order)
{
    build(set, NULL, NULL);
    uint64_t records = stats_of(set->index).records;
    drop_until(set, order, set->count / 10);
    require_at_least(self_recall(set), 0.99);
    drop_until(set, order, set->count / 100);
    drop_until(set, order, 3);
    drop_until(set, order, 0);
    require(stats_of(set->index).records == 0);
    for (size_t id = 0; id < set->count; id++)
        put(set, id);
    require(stats_of(set->index).records == records);
    require_at_least(recall(set), 0.95);
}

/* Oldest first takes the root and the entry point again and again. */
static void oldest_first(corpus *set)
{
    uint64_t *order = all_ids(set);
    mass_delete(set, order);
    free(order);
}

/* By the first coordinate, so that whole regions die together. */
static void by_region(corpus *set)
{
    uint64_t *order = all_ids(set);
    for (size_t id = 0; id < set->count; id++)
        row_of(set, id)[0] = 40 * (float)id / (float)set->count - 20;
    shuffle(set, order, set->count);
    build(set, NULL, order);
    for (size_t id = set->count / 20; id < set->count - set->count / 20; id++)
        drop(set, id);
    require_at_least(recall(set), 0.95);
    require_at_least(self_recall(set), 0.99);
    free(order);
}

static void nearly_everything_is_removed(void **state)
{
    (void)state;
    for_each_shape("oldest first", scaled(3000, 300), HOPVEC_METRIC_L2, oldest_first);
    for_each_shape("the middle", scaled(3000, 300), HOPVEC_METRIC_L2, by_region);
}

static void ingest_again(corpus *set)
{
    build(set, NULL, NULL);
    for (size_t id = 0; id < 100; id++)
        drop(set, id);
    for (size_t id = 0; id < set->count; id++) {
        if (id % 3 == 0) /* Embedded again, and a little different. */
            row_of(set, id)[0] += 0.001f;
        put(set, id);
    }
    require(hopvec_count(set->index) == set->count);
    require_at_least(recall(set), 0.95);
    require_at_least(self_recall(set), 0.99);
    set->query_count = 1;
    require_at_least(recall_at(set, set->count + 5, NULL, NULL), 1);
}

static void ingesting_again_leaves_one_entry_for_each_id(void **state)
{
    (void)state;
    for_each_shape("again", scaled(1500, 200), HOPVEC_METRIC_COSINE, ingest_again);
}

static bool file_has(const char *path, const void *bytes, size_t count)
{
    size_t size = 0;
    uint8_t *data = read_file(path, &size);
    bool found = false;
    for (size_t at = 0; at + count <= size && !found; at++)
        found = memcmp(data + at, bytes, count) == 0;
    free(data);
    return found;
}

static void compacting_leaves_nothing_of_a_removed_vector(void **state)
{
    (void)state;
    corpus *set = corpus_make(300, 32, HOPVEC_METRIC_L2, false);
    uint8_t marks[32]; /* Every byte of these floats is 0x41, however they are laid out. */
    memset(marks, 0x41, sizeof marks);
    memset(row_of(set, 7), 0x41, set->dim * sizeof(float));
    build(set, "index", NULL);
    require_ok(hopvec_commit(set->index, NULL, 0));
    require(file_has("index", marks, sizeof marks));
    drop(set, 7);
    require_ok(hopvec_compact(set->index, NULL));
    require(!file_has("index", marks, sizeof marks));
    require(stats_of(set->index).removed_records == 0);
    corpus_free(set);
}

typedef struct adder {
    corpus *set;
    size_t first, count;
    pthread_t thread;
} adder;

static void *add_share(void *argument)
{
    adder *self = argument;
    for (size_t id = self->first; id < self->first + self->count; id++)
        put(self->set, id);
    return NULL;
}

static void ten_threads_fill_an_empty_index(void **state)
{
    (void)state;
    for (unsigned round = 0; round < scaled(200, 4); round++) {
        size_t each = round % 5 ? 20 : scaled(100, 20); /* Most races are among the first adds. */
        corpus *set =
            corpus_make(10 * each, round % 16 == 1 ? 256 : 32, HOPVEC_METRIC_L2, round % 16 == 2);
        adder adders[10];
        describe_case("round %u", round);
        set->options.seed = round;
        require_ok(hopvec_create(NULL, &set->options, &set->index));
        for (size_t nth = 0; nth < 10; nth++) {
            adders[nth] = (adder){.set = set, .first = nth * each, .count = each};
            require(pthread_create(&adders[nth].thread, NULL, add_share, &adders[nth]) == 0);
        }
        for (size_t nth = 0; nth < 10; nth++)
            pthread_join(adders[nth].thread, NULL);
        require_ok(hopvec_check(set->index, NULL));
        require_at_least(self_recall(set), 1);
        corpus_free(set);
    }
}

static void a_batch_goes_on_with_the_threads_that_it_gets(void **state)
{
    (void)state;
    corpus *set = corpus_make(scaled(1000, 200), 32, HOPVEC_METRIC_L2, false);
    hopvec_job job = HOPVEC_JOB_INIT;
    uint64_t *ids = all_ids(set);
    size_t added = 0, half = set->count / 2;
    job.threads = 6;
    for (size_t row = 0; row < set->count; row++) /* Each id twice running: the later row wins. */
        ids[row] = row | 1;
    for (int allowed = 0; allowed < 6; allowed += 2) {
        hopvec_close(set->index);
        require_ok(hopvec_create(NULL, &set->options, &set->index));
        hv_limit_threads(allowed);
        require_ok(hopvec_add_batch(set->index, ids, set->rows, set->count, 32, &job, &added));
        hv_limit_threads(-1);
        require(added == set->count && hopvec_count(set->index) == half);
        for (size_t id = 1; id < set->count; id += 2)
            set->present[id] = true;
        require_at_least(recall(set), 0.95);
        require_ok(hopvec_check(set->index, NULL));
    }
    free(ids);
    corpus_free(set);
}

/* ---- A sweep's steps ------------------------------------------------------------------------- */

static uint32_t count_doomed(const hopvec_index *index)
{
    uint32_t count = 0;
    for (uint32_t node = 0; node < hv_node_limit(&index->graph.nodes); node++)
        count += hv_state(&index->graph.nodes, node) == HV_DOOMED;
    return count;
}

/* Release 1.0.0 checks and saves a file only if that holds of the doomed too. */
static void require_links_lead_to_records(hopvec_index *index)
{
    const hv_nodes *nodes = &index->graph.nodes;
    hv_operation op = hv_operation_on(&index->graph, &index->memory);
    require_ok(hv_become_writer(index));
    for (uint32_t node = 0; node < hv_node_limit(nodes); node++) {
        hv_record header = {0};
        if (hv_has_record(nodes, node))
            require_ok(hv_copy_header(&op, node, &header));
        HV_EACH_POSITION (position, header.occupied)
            require(hv_has_record(nodes, header.links[position]) &&
                    hv_level(nodes, header.links[position]) == hv_level(nodes, node));
    }
    hv_cease_writing(index);
}

/* Each write of its start and its end is made by another handle. */
static void a_sweep_dooms_and_frees_over_many_writes(void **state)
{
    (void)state;
    corpus *set = corpus_make(6000, 4, HOPVEC_METRIC_L2, true);
    set->options.ef_construction = 16;
    build(set, "index", NULL);
    unsigned dooming = 0, freeing = 0;
    for (uint32_t id = 0, before = 0; before || !freeing; id++) {
        draw(set, row_of(set, id));
        put(set, id);
        uint32_t doomed = count_doomed(set->index);
        require(doomed <= before + 256 && before <= doomed + 256 && id < set->count / 5);
        dooming += doomed > before;
        freeing += doomed < before;
        if (doomed != before) {
            require_links_lead_to_records(set->index);
            require_ok(hopvec_commit(set->index, NULL, 0));
            hopvec_close(set->index);
            set->index = open_index("index", false);
            require_ok(hopvec_check(set->index, NULL));
        }
        before = doomed;
    }
    require(dooming == 3 && freeing == 3);
    require_at_least(self_recall(set), 0.99);
    corpus_free(set);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        scratch_test(ten_rounds_replace_half_the_ids),
        cmocka_unit_test(clusters_stay_joined_when_every_vector_is_replaced),
        cmocka_unit_test(nearly_everything_is_removed),
        cmocka_unit_test(ingesting_again_leaves_one_entry_for_each_id),
        scratch_test(compacting_leaves_nothing_of_a_removed_vector),
        scratch_test(a_sweep_dooms_and_frees_over_many_writes),
        cmocka_unit_test(ten_threads_fill_an_empty_index),
        cmocka_unit_test(a_batch_goes_on_with_the_threads_that_it_gets),
    };
    return run_scratch_tests(tests, argc, argv);
}
