/* Vectors that wait for their batch, and indexes with caches of their own. */
#include "support/faults.h"
#include "versioned/fixture.h"

#include <math.h>
#include <pthread.h>

#define ROWS 2500 /* Two full batches, and a part. */
#define LOADERS 3

static uint64_t add_soon(versioned_index *index, uint32_t recipe)
{
    float vector[DIM];
    uint64_t id;
    make_vector(recipe, DIM, vector);
    require_ok(versioned_add_soon(index, vector, DIM, 2, &id));
    return id;
}

/* What a search relies on. */
static bool is_present_if_own(versioned_index *index, uint64_t id)
{
    versioned_run own = versioned_own_run(index);
    return id < own.first || id >= own.end || has_id(index, id);
}

static void *load(void *index)
{
    for (uint32_t row = 0; row < ROWS; row++) {
        uint64_t id = row % 50 ? add_soon(index, row) : add_version(index, row);
        require(is_present_if_own(index, id));
        if (row % 1100 == 1099)
            require_ok(versioned_flush(index, 1));
    }
    return NULL;
}

static void no_id_is_own_while_it_waits(void **state)
{
    (void)state;
    pthread_t loaders[LOADERS];
    opening open = open_one(no_keeper);
    for (size_t nth = 0; nth < LOADERS; nth++)
        require(pthread_create(&loaders[nth], NULL, load, open.index) == 0);
    for (size_t nth = 0; nth < LOADERS; nth++)
        pthread_join(loaders[nth], NULL);
    require_ok(versioned_flush(open.index, 2));
    versioned_run own = versioned_own_run(open.index);
    require(own.end - own.first == VERSIONED_OWN_IDS);
    require(hopvec_count(versioned_hopvec(open.index)) == LOADERS * ROWS);
    close_one(open, false);
}

static void a_full_batch_goes_in_by_itself(void **state)
{
    (void)state;
    opening open = open_one(no_keeper);
    uint64_t first = add_soon(open.index, 0), last = first;
    require(!has_id(open.index, first) && versioned_own_run(open.index).end == first);
    for (uint32_t row = 1; row < ROWS; row++)
        last = add_soon(open.index, row);
    require(has_id(open.index, first) && !has_id(open.index, last));
    close_one(open, false);
}

static void a_failed_batch_is_left_to_repairs(void **state)
{
    (void)state;
    const float refused[DIM] = {NAN};
    uint64_t id;
    faults_reset(false);
    versioned_options options = no_keeper;
    options.allocator = &counting_allocator;
    opening open = open_one(options);
    require_refusal(versioned_add_soon(open.index, refused, DIM - 1, 1, &id), HOPVEC_INVALID,
                    "4 dimensions, but the row has 3");
    fault_arm(FAULT_ALLOCATE, 1, false);
    require_refusal(versioned_add_soon(open.index, refused, DIM, 1, &id), HOPVEC_NO_MEMORY,
                    "out of memory");
    require(fault_disarm());

    uint64_t before = add_soon(open.index, 1);
    require_ok(versioned_add_soon(open.index, refused, DIM, 1, &id));
    uint64_t after = add_soon(open.index, 2);
    require_refusal(versioned_flush(open.index, 1), HOPVEC_INVALID, hopvec_last_error());
    require(!has_id(open.index, before) && versioned_own_run(open.index).first == after + 1);
    add_soon(open.index, 3);
    close_one(open, false);
    require(allocated_bytes() == 0);
}

static void without_a_shared_cache_each_index_has_its_own(void **state)
{
    (void)state;
    const char *const names[] = {"a", "b"};
    for (unsigned again = 0; again < 2; again++) {
        versioned_folder *folder = open_folder(no_keeper);
        for (size_t nth = 0; nth < COUNT_OF(names); nth++) {
            versioned_index *index;
            hopvec_cache_stats stats = HOPVEC_CACHE_STATS_INIT;
            hopvec_options settings = small_settings;
            settings.cache_bytes = (1 + nth + again) * HOPVEC_MIN_CACHE_BYTES;
            require_ok(versioned_acquire(folder, names[nth], &settings, &index));
            require_ok(hopvec_cache_get_stats(hopvec_index_cache(versioned_hopvec(index)), &stats));
            require(stats.cache_bytes == settings.cache_bytes && stats.indexes == 1);
            versioned_release(index);
        }
        versioned_folder_close(folder, true);
    }
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        scratch_test(no_id_is_own_while_it_waits),
        scratch_test(a_full_batch_goes_in_by_itself),
        scratch_test(a_failed_batch_is_left_to_repairs),
        scratch_test(without_a_shared_cache_each_index_has_its_own),
    };
    return run_scratch_tests(tests, argc, argv);
}
