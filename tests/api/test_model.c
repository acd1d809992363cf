/* Seeded random sequences of every call, checked against a plain array. */
#include "support/contents.h"
#include "support/faults.h"
#include "support/host.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MAX_K 40

typedef enum home {
    IN_FILE,
    IN_HOST,
    IN_MEMORY
} home;

typedef struct world {
    uint64_t seed;
    size_t ids;
    home place;
    hopvec_options options;
    hopvec_index *index;
    host *server;
    contents now, committed;
    uint64_t commit_number;

    hopvec_cursor *cursor; /* Stays open across other steps. */
    bool yielded[MAX_IDS];
    float last_distance;

    size_t wanted, hit; /* By approximate searches. */
} world;

static uint32_t roll(world *run, size_t sides)
{
    return random_below(&run->seed, sides);
}

static const char *path_of(const world *run)
{
    return run->place == IN_FILE ? "file" : NULL;
}

static void change_some(world *run)
{
    change_randomly(run->index, &run->now, run->ids, 1 + roll(run, 12), random_next(&run->seed));
}

static void add_a_batch(world *run)
{
    hopvec_job job = HOPVEC_JOB_INIT;
    size_t first = roll(run, run->ids), count = roll(run, run->ids - first + 1) % 64;
    job.threads = roll(run, 4);
    require_ok(add_recipes(run->index, &run->now, first, count, 1 + roll(run, 200), &job));
}

static void remove_many(world *run)
{
    size_t end = roll(run, 4) ? roll(run, run->ids) : run->ids;
    for (size_t id = 0; id < end; id++)
        require_ok(remove_id(run->index, &run->now, id));
}

static bool is_third(void *context, uint64_t id)
{
    (void)context;
    return id % 3 == 0;
}

static int compare_doubles(const void *one, const void *other)
{
    double a = *(const double *)one, b = *(const double *)other;
    return (a > b) - (a < b);
}

static void search(world *run)
{
    hopvec_search_options options = HOPVEC_SEARCH_OPTIONS_INIT;
    float query[MAX_TEST_DIM], stored[MAX_TEST_DIM], distances[MAX_K];
    double truth[MAX_IDS], sorted[MAX_IDS];
    uint64_t ids[MAX_K];
    size_t dim = run->options.dim, k = roll(run, MAX_K + 1), matches = 0, found;
    options.exact = roll(run, 3) == 0;
    options.filter = roll(run, 3) == 0 ? is_third : NULL;
    make_vector(1 + roll(run, 400), dim, query);
    for (uint64_t id = 0; id < run->ids; id++) {
        if (!run->now.recipes[id] || (options.filter && !is_third(NULL, id)))
            continue;
        require_ok(hopvec_get(run->index, id, stored, dim));
        truth[id] = sorted[matches++] = true_distance(run->options.metric, query, stored, dim);
    }
    qsort(sorted, matches, sizeof *sorted, compare_doubles);
    require_ok(hopvec_search(run->index, query, dim, k, &options, ids, distances, &found));
    require(found == (k < matches ? k : matches));
    bool seen[MAX_IDS] = {false};
    for (size_t nth = 0; nth < found; nth++) {
        uint64_t id = ids[nth];
        require(id < run->ids && run->now.recipes[id] && !seen[id]);
        require(!options.filter || is_third(NULL, id));
        require(is_near(distances[nth], truth[id], dim));
        require(nth == 0 || distances[nth - 1] <= distances[nth]);
        require(!options.exact || is_near(distances[nth], sorted[nth], dim));
        seen[id] = true;
        run->wanted += !options.exact;
        run->hit += !options.exact && truth[id] <= sorted[found - 1] + 1e-5;
    }
}

static void close_cursor(world *run)
{
    hopvec_cursor_close(run->cursor);
    run->cursor = NULL;
}

static void advance_cursor(world *run)
{
    float query[MAX_TEST_DIM], distances[MAX_K];
    uint64_t ids[MAX_K];
    size_t capacity = roll(run, MAX_K), found;
    if (!run->cursor) {
        make_vector(1 + roll(run, 400), run->options.dim, query);
        require_ok(hopvec_cursor_open(run->index, query, run->options.dim, NULL, &run->cursor));
        memset(run->yielded, 0, sizeof run->yielded);
        run->last_distance = -1e30f;
    }
    require_ok(hopvec_cursor_next(run->cursor, capacity, ids, distances, &found));
    for (size_t nth = 0; nth < found; nth++) {
        require(ids[nth] < run->ids && run->now.recipes[ids[nth]] && !run->yielded[ids[nth]]);
        require(distances[nth] >= run->last_distance);
        run->yielded[ids[nth]] = true;
        run->last_distance = distances[nth];
    }
    if (found < capacity)
        close_cursor(run);
}

static void commit(world *run)
{
    require_ok(commit_number(run->index, ++run->commit_number));
    run->committed = run->now;
}

static void rollback(world *run)
{
    if (run->place == IN_MEMORY) {
        require_error(hopvec_rollback(run->index), HOPVEC_UNSUPPORTED, "no commit");
        return;
    }
    require_ok(hopvec_rollback(run->index));
    run->now = run->committed;
}

static void compact(world *run)
{
    require_ok(hopvec_compact(run->index, NULL));
    require(stats_of(run->index).removed_records == 0);
    if (run->place == IN_FILE)
        run->committed = run->now;
}

static void reopen(world *run)
{
    if (run->place == IN_MEMORY)
        return;
    close_cursor(run);
    hopvec_close(run->index);
    if (run->server)
        host_return_to(run->server, &run->server->committed);
    require(allocated_bytes() == 0);
    require_ok(hopvec_open(path_of(run), &run->options, &run->index));
    run->now = run->committed;
}

static void save(world *run)
{
    require_ok(hopvec_save(run->index, "saved", NULL));
    require(file_contents("saved", &run->now, NULL) && unlink("saved") == 0);
}

static void resize_cache(world *run)
{
    size_t budget = HOPVEC_MIN_CACHE_BYTES + roll(run, 2) * roll(run, 3 << 20);
    if (run->place == IN_MEMORY)
        return;
    if (run->place == IN_HOST)
        require_ok(hopvec_flush(run->index));
    require_ok(hopvec_cache_resize(hopvec_index_cache(run->index), budget));
    require(stats_of(run->index).cache_used_bytes <= budget);
}

static void check(world *run)
{
    require_contents(run->index, &run->now);
    require(committed_number(run->index) == run->commit_number);
}

static void take_step(world *run, uint64_t seed, unsigned step)
{
    static const struct {
        const char *name;
        void (*take)(world *);
        unsigned weight;
    } steps[] = {
        {"change", change_some, 34}, {"batch", add_a_batch, 12},     {"remove", remove_many, 1},
        {"search", search, 14},      {"cursor", advance_cursor, 10}, {"commit", commit, 9},
        {"rollback", rollback, 4},   {"compact", compact, 2},        {"reopen", reopen, 3},
        {"save", save, 1},           {"resize", resize_cache, 4},    {"check", check, 6},
    };
    unsigned choice = roll(run, 100), nth = 0;
    while (choice >= steps[nth].weight)
        choice -= steps[nth++].weight;
    describe_case("seed %u, step %u: %s", (unsigned)seed, step, steps[nth].name);
    steps[nth].take(run);
    uint64_t id = roll(run, run->ids);
    require(hopvec_count(run->index) == count_ids(&run->now));
    require(hopvec_contains(run->index, id) == (run->now.recipes[id] != 0));
}

static void run_seed(world *run, uint64_t seed)
{
    static const uint32_t dims[] = {1, 2, 3, 16, 33, 130, 1100};
    static const size_t id_counts[] = {5, 40, 250, 900};
    *run = (world){.seed = seed, .options = HOPVEC_OPTIONS_INIT};
    hopvec_options *options = &run->options;
    options->dim = dims[seed % COUNT_OF(dims)];
    options->metric = (hopvec_metric)(1 + seed % 3);
    options->vector_type = (hopvec_vector_type)roll(run, 3);
    options->no_sketches = roll(run, 4) == 0 && options->dim < 1000;
    options->ef_construction = options->no_sketches ? 16 : 32 * roll(run, 2);
    options->seed = seed;
    options->allocator = &counting_allocator;
    run->ids = options->dim > 1000 ? 250 : id_counts[roll(run, COUNT_OF(id_counts))];
    run->place = seed % 5 < 3 ? IN_FILE : (home)(seed % 5 - 2);
    options->cache_bytes = run->place == IN_MEMORY ? 64 << 20 : HOPVEC_MIN_CACHE_BYTES;
    run->server = run->place == IN_HOST ? host_create(true) : NULL;
    options->store = run->server ? &run->server->store : NULL;
    require_ok(hopvec_create(path_of(run), options, &run->index));
    for (unsigned step = 0; step < scaled(200, 50); step++)
        take_step(run, seed, step);
    check(run);
    close_cursor(run);
    hopvec_close(run->index);
    host_destroy(run->server);
    unlink("file");
    require(allocated_bytes() == 0);
}

/* HOPVEC_TEST_SEEDS asks for a longer run. */
static void random_sequences_match_an_array(void **state)
{
    (void)state;
    const char *asked = getenv("HOPVEC_TEST_SEEDS");
    uint64_t seeds = asked ? strtoull(asked, NULL, 10) : scaled(42, 7);
    world *run = allocate(1, sizeof *run);
    size_t wanted = 0, hit = 0;
    for (uint64_t seed = 0; seed < seeds; seed++) {
        run_seed(run, seed);
        wanted += run->wanted;
        hit += run->hit;
    }
    free(run);
    describe_case("%zu of %zu neighbours found", hit, wanted);
    require(wanted > 0 && hit >= wanted * 95 / 100);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {scratch_test(random_sequences_match_an_array)};
    return run_scratch_tests(tests, argc, argv);
}
