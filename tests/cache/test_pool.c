/* The pool by itself, over a store of numbers: eviction order, scans, pins and write-back. */
#include "api/internal.h"
#include "cache/cache.h"
#include "cache/pool.h"
#include "cache/slab.h"
#include "cache/write_back.h"
#include "support/support.h"

#include <stdlib.h>
#include <string.h>

#define NODES 4000
#define RECORD_BYTES 4096

typedef struct rig {
    hv_pool pool;
    hv_memory memory;
    hopvec_cache *cache;
    hv_mutex writer;
    uint32_t stored[NODES];
    unsigned writes;
    void (*during_io)(struct rig *);
} rig;

static bool always(void *context, uint32_t node)
{
    (void)context;
    (void)node;
    return true;
}

static hopvec_status read_number(void *context, uint32_t node, uint8_t *record)
{
    if (((rig *)context)->during_io)
        ((rig *)context)->during_io(context);
    memcpy(record, &((rig *)context)->stored[node], sizeof(uint32_t));
    return HOPVEC_OK;
}

static hopvec_status write_number(void *context, uint32_t node, const uint8_t *record)
{
    if (((rig *)context)->during_io)
        ((rig *)context)->during_io(context);
    memcpy(&((rig *)context)->stored[node], record, sizeof(uint32_t));
    ((rig *)context)->writes++;
    return HOPVEC_OK;
}

static int set_up(void **state)
{
    hv_memory memory;
    hv_memory_init(&memory, NULL);
    rig *test = *state = hv_allocate_zeroed(&memory, 1, sizeof *test);
    hopvec_cache_options options = HOPVEC_CACHE_OPTIONS_INIT;
    hv_source source = {test, always, read_number, write_number, .any_thread_writes = true};
    options.cache_bytes = (size_t)2 << 20;
    test->memory = memory;
    for (uint32_t node = 0; node < NODES; node++)
        test->stored[node] = node;
    hv_mutex_init(&test->writer);
    require_ok(hopvec_cache_create(&options, &test->cache));
    require_ok(hv_pool_attach(&test->pool, test->cache, &test->memory, &test->writer, RECORD_BYTES,
                              &source));
    require_ok(hv_pool_reserve(&test->pool, NODES));
    return 0;
}

static int tear_down(void **state)
{
    rig *test = *state;
    hv_pool_detach(&test->pool);
    require(test->cache->used == 0);
    hopvec_cache_release(test->cache);
    hv_release(&test->memory, test);
    return 0;
}

static uint32_t touch(rig *test, uint32_t node, hv_access access)
{
    hv_pin pin;
    uint32_t value = 0;
    require_ok(hv_pool_pin(&test->pool, node, access, &pin));
    memcpy(&value, pin.frame, sizeof value);
    hv_pool_unpin(&test->pool, &pin);
    require(test->cache->used <= test->cache->budget);
    return value;
}

static bool is_resident(rig *test, uint32_t node)
{
    return hv_pool_peek(&test->pool, node) != NULL;
}

/* Returns the number of frames, all of them now in use by the first nodes. */
static uint32_t fill(rig *test)
{
    uint32_t node = 0;
    while (hv_pool_has_room(&test->pool))
        touch(test, node++, HV_ACCESS_NORMAL);
    require(node > 400 && test->pool.evictions == 0);
    return node;
}

static void the_victim_is_about_the_least_recently_used_of_its_shard(void **state)
{
    rig *test = *state;
    uint64_t random = 1, *used_at = allocate(NODES, sizeof *used_at), misses = 0;
    uint32_t before[NODES / HV_SHARDS];
    for (unsigned step = 0; step < 20000; step++) {
        uint32_t node = random_below(&random, 1 + random_below(&random, 1500));
        const hv_lru *shard = &test->pool.shards[test->pool.next_shard % HV_SHARDS];
        size_t count = shard->count;
        uint64_t oldest = UINT64_MAX;
        for (size_t nth = 0; nth < count; nth++) {
            before[nth] = shard->heap[nth].node;
            oldest = used_at[before[nth]] < oldest ? used_at[before[nth]] : oldest;
        }
        bool hit = is_resident(test, node);
        uint64_t clock_step = 2 * (test->pool.frames / HV_CLOCK_STEPS_PER_POOL);
        require(touch(test, node, HV_ACCESS_NORMAL) == node);
        for (size_t nth = 0; nth < count; nth++)
            require(is_resident(test, before[nth]) || used_at[before[nth]] <= oldest + clock_step);
        misses += !hit;
        used_at[node] = 2 * misses + hit;
    }
    require(test->pool.misses == misses && test->pool.evictions == misses - test->pool.frames);
    free(used_at);
}

static void a_scan_leaves_the_hot_set_alone(void **state)
{
    rig *test = *state;
    uint32_t frames = fill(test), lost = 0;
    for (uint32_t node = 0; node < NODES; node++)
        require(touch(test, node, HV_ACCESS_SCAN) == node);
    for (uint32_t node = 0; node < frames; node++)
        lost += !is_resident(test, node);
    require(lost <= HV_SHARDS);
}

/* Returns whether it was read aside. */
static bool pass_by(rig *test, uint32_t node)
{
    uint32_t aside[RECORD_BYTES / sizeof(uint32_t)];
    hv_pin pin = {.aside = (uint8_t *)aside};
    require_ok(hv_pool_pin(&test->pool, node, HV_ACCESS_PASSING, &pin));
    require(pin.missed && *(const uint32_t *)pin.frame == node);
    require((hv_slot_state(pin.slot) & (HV_SLOT_PINS | HV_SLOT_LATCHED)) == 1);
    hv_pool_unpin(&test->pool, &pin);
    require(is_resident(test, node) == (pin.frame != pin.aside));
    return pin.frame == pin.aside;
}

static void a_full_pool_keeps_what_passes_twice_in_a_short_time(void **state)
{
    rig *test = *state;
    require(!pass_by(test, NODES - 1));
    uint32_t frames = fill(test) + 1, last = 3 * frames;
    for (uint32_t node = frames; node <= last; node++)
        require(pass_by(test, node));
    require(test->pool.evictions == 0 && test->pool.misses == last + 1);
    require(!pass_by(test, last) && !pass_by(test, last - frames / 2));
    require(pass_by(test, frames) && test->pool.evictions == 2);
}

static void *touch_all_but_the_first(void *test)
{
    for (uint32_t node = 1; node < NODES; node++)
        touch(test, node, HV_ACCESS_NORMAL);
    return NULL;
}

static void pin_the_first(rig *test, bool announced, hv_pin *pin)
{
    touch(test, 0, HV_ACCESS_NORMAL);
    if (announced)
        hv_slot_make_hot(hv_slot_of(&test->pool, 0));
    require_ok(hv_pool_pin(&test->pool, 0, HV_ACCESS_NORMAL, pin));
    require((pin->place != NULL) == announced);
}

static void a_record_stays_while_it_is_pinned(void **state)
{
    rig *test = *state;
    for (unsigned announced = 0; announced < 2; announced++) {
        hv_pin pin;
        pthread_t other;
        pin_the_first(test, announced, &pin);
        require(pthread_create(&other, NULL, touch_all_but_the_first, test) == 0);
        pthread_join(other, NULL);
        require(hv_pool_peek(&test->pool, 0) == pin.frame && !is_resident(test, 1));
        hv_pool_unpin(&test->pool, &pin);
        hv_slot_make_hot(pin.slot);
        touch_all_but_the_first(test);
        require(!is_resident(test, 0) && hv_slot_state(pin.slot) == 0);
    }
}

static void misses_seldom_move_the_clock_that_hits_read(void **state)
{
    rig *test = *state;
    uint32_t frames = fill(test), moves = 0;
    for (uint32_t node = frames; node < 2 * frames; node++) {
        unsigned before = *test->pool.clock;
        touch(test, node, HV_ACCESS_NORMAL);
        moves += *test->pool.clock != before;
    }
    require(moves >= HV_CLOCK_STEPS_PER_POOL && moves <= HV_CLOCK_STEPS_PER_POOL * 5 / 4);
}

static void change(rig *test, uint32_t node, uint32_t value)
{
    uint8_t *record = NULL;
    hv_mutex_lock(&test->writer);
    require_ok(
        hv_pool_begin_change(&test->pool, node, node % 2 ? HV_OVERWRITE : HV_MODIFY, &record));
    memcpy(record, &value, sizeof value);
    hv_pool_end_change(&test->pool, node);
    hv_mutex_unlock(&test->writer);
}

static void *change_the_first(void *test)
{
    change(test, 0, touch(test, 0, HV_ACCESS_NORMAL) + 1);
    return NULL;
}

static void a_change_waits_for_a_pin(void **state)
{
    rig *test = *state;
    for (uint32_t announced = 0; announced < 2; announced++) {
        hv_pin pin;
        pthread_t writer;
        pin_the_first(test, announced, &pin);
        require(pthread_create(&writer, NULL, change_the_first, test) == 0);
        while (!(hv_slot_state(pin.slot) & HV_SLOT_AWAITED))
            sleep_microseconds(100);
        require(memcmp(pin.frame, &announced, sizeof announced) == 0);
        hv_pool_unpin(&test->pool, &pin);
        pthread_join(writer, NULL);
        require(touch(test, 0, HV_ACCESS_NORMAL) == announced + 1);
    }
}

static hopvec_status sum_nodes(void *context, uint32_t node, const uint8_t *record)
{
    (void)record;
    ((rig *)context)->writes += node;
    return HOPVEC_OK;
}

static void few_dirty_records_are_found_among_many(void **state)
{
    rig *test = *state;
    uint32_t nodes = (1 << 20) + 40000;
    uint64_t random = 1;
    test->pool.source.write = sum_nodes;
    require_ok(hv_pool_reserve(&test->pool, nodes));
    for (unsigned round = 1, sum = 0; round < 40; round++) {
        for (uint32_t nth = 0; nth < round; nth++) {
            uint32_t node = (nodes - 1 - random_below(&random, nodes >> nth % 12)) | 1;
            sum += hv_pool_is_dirty(&test->pool, node) ? 0 : node;
            change(test, node, 0);
        }
        hv_mutex_lock(&test->writer);
        require_ok(hv_write_back_all(&test->pool));
        hv_mutex_unlock(&test->writer);
        require(test->writes == sum);
    }
}

static void changes_are_written_back_by_the_writer_alone(void **state)
{
    rig *test = *state;
    for (uint32_t node = 0; node < NODES; node++)
        change(test, node, node + 1);
    unsigned writes = test->writes;
    require(writes > 0 && writes < NODES);
    for (uint32_t node = 0; node < NODES; node++)
        require(touch(test, node, HV_ACCESS_NORMAL) == node + 1);
    require(test->writes == writes);
    hv_mutex_lock(&test->writer);
    require_ok(hv_write_back_all(&test->pool));
    hv_mutex_unlock(&test->writer);
    require(test->writes == NODES);
    for (uint32_t node = 0; node < NODES; node++)
        require(test->stored[node] == node + 1);
}

static void shrinking_keeps_the_recent_and_the_changed(void **state)
{
    rig *test = *state;
    uint32_t frames = fill(test);
    for (uint32_t node = frames - 100; node < frames; node++) /* These lie in the newest slabs. */
        touch(test, node, HV_ACCESS_NORMAL);
    for (uint32_t node = frames - 20; node < frames; node++)
        change(test, node, 7);
    require_ok(hopvec_cache_resize(test->cache, HOPVEC_MIN_CACHE_BYTES));
    require(test->cache->used <= HOPVEC_MIN_CACHE_BYTES && test->writes == 0);
    for (uint32_t node = frames - 100; node < frames; node++) {
        require(is_resident(test, node));
        require(touch(test, node, HV_ACCESS_NORMAL) == (node < frames - 20 ? node : 7));
    }
}

/* Frames change hands by eviction, and by the moves themselves. */
static void every_slab_knows_whose_records_it_holds(void **state)
{
    rig *test = *state;
    uint64_t random = 1;
    for (size_t round = 0; round < 6; round++) {
        for (unsigned step = 0; step < 2000; step++)
            touch(test, random_below(&random, NODES), HV_ACCESS_NORMAL);
        require_ok(hopvec_cache_resize(test->cache, (size_t)(3 - round % 3) << 20));
        for (uint32_t node = 0; node < NODES; node++) {
            const uint8_t *frame = hv_pool_peek(&test->pool, node);
            for (hv_slab *slab = test->pool.slabs; slab; slab = slab->next)
                require(!hv_slab_holds(slab, frame) ||
                        slab->nodes[(frame - (uint8_t *)slab->mapping.start) / RECORD_BYTES] ==
                            node);
        }
    }
}

static void shrinking_writes_back_when_it_must(void **state)
{
    rig *test = *state;
    for (uint32_t node = 0; node < 350; node++)
        change(test, node, node + 1);
    require_ok(hopvec_cache_resize(test->cache, HOPVEC_MIN_CACHE_BYTES));
    for (uint32_t node = 0; node < 350; node++)
        require(touch(test, node, HV_ACCESS_NORMAL) == node + 1);
}

static void require_cache_unlocked(rig *test)
{
    for (unsigned tries = 0; pthread_mutex_trylock(&test->cache->lock) != 0; tries++) {
        require(tries < 5000);
        sleep_microseconds(1000);
    }
    pthread_mutex_unlock(&test->cache->lock);
}

/* The other pool needs all that the budget has, and so at last the frames of dirty records. */
static void another_pools_records_are_written_outside_the_caches_lock(void **state)
{
    rig *test = *state;
    hv_pool *other = hv_allocate_zeroed(&test->memory, 1, sizeof *other);
    for (uint32_t node = 0; node < 300; node++)
        change(test, node, node + 1);
    require(test->writes == 0);
    test->during_io = require_cache_unlocked;
    hv_mutex writer;
    hv_mutex_init(&writer);
    hv_mutex_lock(&writer);
    require_ok(hv_pool_attach(other, test->cache, &test->memory, &writer, RECORD_BYTES, NULL));
    require_ok(hv_pool_reserve(other, NODES));
    for (uint32_t node = 0; node < 400; node++) {
        uint8_t *record;
        require_ok(hv_pool_begin_change(other, node, HV_OVERWRITE, &record));
        hv_pool_end_change(other, node);
    }
    require(test->writes == 300);
    hv_mutex_unlock(&writer);
    hv_pool_detach(other);
    hv_release(&test->memory, other);
}

static pthread_t shrinker;

static void *shrink(void *test)
{
    require_ok(hopvec_cache_resize(((rig *)test)->cache, HOPVEC_MIN_CACHE_BYTES));
    return NULL;
}

/* The record that is being read lies in the slab that the other thread wants. */
static void shrink_meanwhile(rig *test)
{
    test->during_io = NULL;
    require(pthread_create(&shrinker, NULL, shrink, test) == 0);
    while (!test->pool.leaving_frames)
        sleep_microseconds(100);
    require_cache_unlocked(test);
}

static void nobody_waits_for_a_read_under_the_caches_lock(void **state)
{
    rig *test = *state;
    uint32_t node = 0;
    hv_pin pin;
    while (hv_slab_fits(&test->pool) || test->pool.unused_frames > 1)
        touch(test, node++, HV_ACCESS_NORMAL);
    test->during_io = shrink_meanwhile;
    require_ok(hv_pool_pin(&test->pool, node, HV_ACCESS_NORMAL, &pin));
    hv_pool_unpin(&test->pool, &pin);
    pthread_join(shrinker, NULL);
    require(touch(test, node, HV_ACCESS_NORMAL) == node);
}

static void the_baseline_policy_discards_everything(void **state)
{
    rig *test = *state;
    hv_cache_use_discard_all(test->cache, true);
    uint32_t frames = fill(test);
    touch(test, frames, HV_ACCESS_NORMAL);
    require(test->pool.evictions == frames && !is_resident(test, frames - 1));
}

#define pool_test(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        pool_test(the_victim_is_about_the_least_recently_used_of_its_shard),
        pool_test(a_scan_leaves_the_hot_set_alone),
        pool_test(a_full_pool_keeps_what_passes_twice_in_a_short_time),
        pool_test(a_record_stays_while_it_is_pinned),
        pool_test(misses_seldom_move_the_clock_that_hits_read),
        pool_test(a_change_waits_for_a_pin),
        pool_test(few_dirty_records_are_found_among_many),
        pool_test(changes_are_written_back_by_the_writer_alone),
        pool_test(shrinking_keeps_the_recent_and_the_changed),
        pool_test(every_slab_knows_whose_records_it_holds),
        pool_test(shrinking_writes_back_when_it_must),
        pool_test(another_pools_records_are_written_outside_the_caches_lock),
        pool_test(nobody_waits_for_a_read_under_the_caches_lock),
        pool_test(the_baseline_policy_discards_everything),
    };
    return run_scratch_tests(tests, argc, argv);
}
