/* With the host's allocator every byte can be counted: stats must agree, and limits must hold. */
#include "support/contents.h"
#include "support/faults.h"

#include <stdlib.h>

#define SCRATCH_BYTES (1 << 20) /* Generous, for one running call. */

static hopvec_options counted(uint32_t dim, size_t cache_bytes)
{
    hopvec_options options = HOPVEC_OPTIONS_INIT;
    options.dim = dim;
    options.ef_construction = 8;
    options.cache_bytes = cache_bytes;
    options.allocator = &counting_allocator;
    return options;
}

/* Stats may round the cache's bookkeeping up, but never leave anything out. */
static void require_truthful(hopvec_index *index)
{
    hopvec_stats stats = stats_of(index);
    uint64_t reported = stats.cache_used_bytes + stats.overhead_bytes;
    describe_case("%llu reported, %zu allocated", (unsigned long long)reported, allocated_bytes());
    require(reported >= allocated_bytes() && reported <= allocated_bytes() / 20 * 21 + 4096);
    require(stats.cache_used_bytes <= stats.cache_bytes);
}

static void stats_account_for_every_byte(void **state)
{
    (void)state;
    hopvec_options options = counted(512, 2 << 20);
    hopvec_index *index;
    hopvec_cursor *cursor;
    contents model = {0};
    float query[512];
    uint64_t ids[100];
    size_t found;
    require_ok(hopvec_create("file", &options, &index));
    require_truthful(index);
    require(allocated_bytes() < 100000);
    require_ok(add_recipes(index, &model, 0, 600, 1, NULL));
    require_truthful(index);
    make_vector(1, 512, query);
    require_ok(hopvec_cursor_open(index, query, 512, NULL, &cursor));
    require_ok(hopvec_cursor_next(cursor, COUNT_OF(ids), ids, NULL, &found));
    require_truthful(index);
    hopvec_cursor_close(cursor);
    require_ok(hopvec_cache_resize(hopvec_index_cache(index), HOPVEC_MIN_CACHE_BYTES));
    require_truthful(index);
    require_ok(hopvec_compact(index, NULL));
    require_truthful(index);
    change_randomly(index, &model, 600, 50, 1);
    require_ok(hopvec_rollback(index));
    require_truthful(index);
    hopvec_close(index);
    require(allocated_bytes() == 0);
}

static void memory_beyond_the_budget_is_some_60_bytes_a_vector(void **state)
{
    (void)state;
    size_t count = scaled(20000, 2000), dim = 4;
    hopvec_options options = counted((uint32_t)dim, HOPVEC_MIN_CACHE_BYTES);
    hopvec_index *index;
    float *vectors = make_vectors(1, count + 1, dim);
    take_peak_bytes();
    require_ok(hopvec_create("file", &options, &index));
    for (size_t round = 0; round < 2; round++) { /* The second replaces them all. */
        for (size_t id = 0; id < count; id++) {
            vectors[id * dim] += (float)round;
            require_ok(hopvec_add(index, id, vectors + id * dim, dim));
        }
        require_ok(hopvec_commit(index, NULL, 0));
        uint64_t overhead = stats_of(index).overhead_bytes;
        describe_case("round %zu: %llu bytes for %zu", round, (unsigned long long)overhead, count);
        require(overhead <= (round ? 68 : 58) * count + 100000); /* The dead have numbers too. */
    }
    require_ok(hopvec_compact(index, NULL));
    hopvec_close(index);
    require(take_peak_bytes() <= HOPVEC_MIN_CACHE_BYTES + 64 * count + SCRATCH_BYTES);
    require(allocated_bytes() == 0);
    free(vectors);
}

static void a_shared_cache_outlives_its_creator_and_leaks_nothing(void **state)
{
    (void)state;
    hopvec_cache_options cache_options = HOPVEC_CACHE_OPTIONS_INIT;
    hopvec_options options = HOPVEC_OPTIONS_INIT;
    hopvec_index *one, *two;
    contents model = {0};
    cache_options.allocator = &counting_allocator;
    options.dim = 8;
    for (unsigned nth = 1; !options.cache; nth++) {
        fault_arm(FAULT_ALLOCATE, nth, false);
        hopvec_status status = hopvec_cache_create(&cache_options, &options.cache);
        require_error(status, fault_disarm() ? HOPVEC_NO_MEMORY : HOPVEC_OK, NULL);
    }
    require_ok(hopvec_create(NULL, &options, &one));
    require_ok(hopvec_create("file", &options, &two));
    hopvec_cache_release(options.cache);
    require_ok(add_recipes(one, &model, 0, 100, 1, NULL));
    require(allocated_bytes() >= 100 * stats_of(one).record_bytes);
    hopvec_close(one);
    require(allocated_bytes() < 10000);
    require_ok(add_recipes(two, &model, 0, 100, 1, NULL));
    require_contents(two, &model);
    hopvec_close(two);
    require(allocated_bytes() == 0);
}

static void a_batch_that_runs_out_says_which_rows_are_in(void **state)
{
    (void)state;
    hopvec_options options = counted(32, 64 << 20);
    hopvec_job job = HOPVEC_JOB_INIT;
    unsigned partial = 0;
    for (unsigned nth = 1, reached = 1; reached; nth += scaled(1, 5)) {
        hopvec_index *index;
        contents model = {0};
        job.threads = 1 + nth % 3;
        describe_case("allocation %u", nth);
        require_ok(hopvec_create(NULL, &options, &index));
        fault_arm(FAULT_ALLOCATE, nth, true);
        hopvec_status status = add_recipes(index, &model, 0, 300, 1, &job);
        reached = fault_disarm();
        if (status != HOPVEC_OK)
            require_error(status, HOPVEC_NO_MEMORY, "rows are in");
        partial += status != HOPVEC_OK && count_ids(&model) > 0;
        require_contents(index, &model);
        require_ok(add_recipes(index, &model, 290, 10, 291, &job));
        require_contents(index, &model);
        hopvec_close(index);
        require(allocated_bytes() == 0);
    }
    require(partial > 0);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        scratch_test(stats_account_for_every_byte),
        scratch_test(memory_beyond_the_budget_is_some_60_bytes_a_vector),
        scratch_test(a_shared_cache_outlives_its_creator_and_leaks_nothing),
        scratch_test(a_batch_that_runs_out_says_which_rows_are_in),
    };
    return run_scratch_tests(tests, argc, argv);
}
