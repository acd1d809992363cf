/* The frontier against a model: each node's sightings merge into their weighted mean, and the
 * nodes come out in the order of their keys. */
#include "graph/corpus.h"
#include "graph/search/frontier.h"

#include <stdlib.h>

#define NODES 200 /* Few and consecutive, so no two share a place and every sighting merges. */

typedef struct model {
    double weight[NODES], weighted_sum[NODES];
    bool popped[NODES];
    double doubt;
} model;

static double key_of(const model *known, uint32_t node)
{
    double weight = known->weight[node];
    return weight == 0 || known->popped[node]
               ? INFINITY
               : known->weighted_sum[node] / weight - known->doubt / sqrt(weight);
}

static void sight_some(hv_frontier *frontier, model *known, uint64_t *random, float scale)
{
    hv_record record = {.occupied = (uint32_t)random_next(random)};
    hv_estimates estimates;
    uint32_t first = (uint32_t)random_below(random, NODES);
    for (uint32_t position = 0; position < HV_LINKS; position++) {
        record.links[position] = (first + 3 * position) % NODES;
        estimates.distances[position] = scale * ((float)random_below(random, 2000) - 1000);
        estimates.errors[position] = scale * (float)(20 + random_below(random, 200));
    }
    HV_EACH_POSITION (position, record.occupied) {
        double weight = 1 / pow(estimates.errors[position], 2);
        known->weight[record.links[position]] += weight;
        known->weighted_sum[record.links[position]] += weight * estimates.distances[position];
    }
    hv_frontier_sight(frontier, &record, &estimates, (float)known->doubt);
}

/* Returns false once none is left. */
static bool pop_the_best(hv_frontier *frontier, model *known, float scale)
{
    double best = INFINITY;
    for (uint32_t node = 0; node < NODES; node++)
        best = fmin(best, key_of(known, node));
    while (!hv_frontier_is_empty(frontier) && hv_frontier_top_is_spent(frontier))
        hv_frontier_pop(frontier);
    require(hv_frontier_is_empty(frontier) == (best == INFINITY));
    if (best == INFINITY)
        return false;
    uint32_t node = hv_frontier_top(frontier);
    require(fabs(hv_frontier_top_key(frontier) - best) < 0.01 * scale);
    require(fabs(key_of(known, node) - best) < 0.01 * scale);
    require(fabs(hv_frontier_top_error(frontier) * sqrt(known->weight[node]) - 1) < 1e-4);
    known->popped[node] = true;
    hv_frontier_pop(frontier);
    return true;
}

static void require_leaders(const hv_frontier *frontier, const model *known, uint64_t *random,
                            float scale)
{
    size_t most = 1 + random_below(random, HV_MAX_READ_AHEAD);
    float bound = scale * ((float)random_below(random, 2000) - 1000);
    bool leads[NODES] = {false};
    hv_leaders leaders;
    hv_frontier_leaders(frontier, bound, NULL, most, &leaders);
    require(leaders.count <= most);
    for (size_t nth = 0; nth < leaders.count; nth++) {
        require(fabs(leaders.keys[nth] - key_of(known, leaders.nodes[nth])) < 0.01 * scale);
        require(leaders.keys[nth] <= (nth + 1 < leaders.count ? leaders.keys[nth + 1] : bound));
        require(!leads[leaders.nodes[nth]]);
        leads[leaders.nodes[nth]] = true;
    }
    double rest = leaders.count == most ? leaders.keys[most - 1] : bound;
    for (uint32_t node = 0; node < NODES; node++)
        require(leads[node] || key_of(known, node) > rest - 0.01 * scale);
}

/* The scales are those of the squares of the least and greatest components allowed. */
static void sightings_merge_and_come_out_in_order(void **state)
{
    (void)state;
    static const float scales[] = {1, 1e-32f, 1e30f};
    hv_frontier frontier = {0};
    hv_memory memory;
    hv_memory_init(&memory, NULL);
    for (uint64_t seed = 0; seed < 30; seed++) {
        model known = {.doubt = (double)(seed % 2)};
        uint64_t random = seed;
        float scale = scales[seed % COUNT_OF(scales)];
        describe_case("seed %d", (int)seed);
        require_ok(hv_frontier_reset(&frontier, hv_kernels_at(0), &memory, 1));
        for (size_t hop = 0; hop < 5 * seed; hop++) {
            require_ok(hv_frontier_make_room(&frontier, &memory));
            sight_some(&frontier, &known, &random, scale);
            require_leaders(&frontier, &known, &random, scale);
            pop_the_best(&frontier, &known, scale);
        }
        while (pop_the_best(&frontier, &known, scale))
            continue;
    }
    hv_frontier_free(&frontier, &memory);
    require(memory.bytes == 0);
}

static void glances_come_out_by_their_own_estimates(void **state)
{
    (void)state;
    hv_frontier frontier = {0};
    hv_memory memory;
    hv_memory_init(&memory, NULL);
    require_ok(hv_frontier_reset(&frontier, hv_kernels_at(0), &memory, 1));
    hv_record record = {.occupied = ~2u};
    hv_estimates estimates;
    for (uint32_t hop = 0; hop < 2; hop++) { /* Both see the same nodes. */
        for (uint32_t position = 0; position < HV_LINKS; position++) {
            record.links[position] = position;
            estimates.distances[position] = position ? (float)(2 * position + hop) : NAN;
            estimates.errors[position] = (float)position;
        }
        hv_frontier_glance(&frontier, &record, &estimates);
    }
    for (uint32_t key = 4; key < 2 * HV_LINKS; key++, hv_frontier_pop(&frontier))
        require(hv_frontier_top_key(&frontier) == (float)key &&
                hv_frontier_top(&frontier) == key / 2);
    require(hv_frontier_is_empty(&frontier));
    hv_frontier_free(&frontier, &memory);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sightings_merge_and_come_out_in_order),
        cmocka_unit_test(glances_come_out_by_their_own_estimates),
    };
    return run_scratch_tests(tests, argc, argv);
}
