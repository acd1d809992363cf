/* A server that opens its indexes, starts threads, and forks workers at any moment. */
#include "support/contents.h"

#include "cache/cache.h"
#include "os/file.h"
#include "os/lock.h"

#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

#define DIM 512
#define IDS 300 /* Two such indexes are three times the cache. */
#define K 3
#define HUNG_SECONDS 60

#ifndef __has_feature
#define __has_feature(name) 0
#endif

typedef struct server {
    hopvec_cache *cache;
    hopvec_index *busy, *idle; /* Read-only. */
    hopvec_index *writer;      /* Of the busy one's file. */
    atomic_bool stops;
} server;

static hopvec_index *open_in(hopvec_cache *cache, const char *path, bool read_only)
{
    hopvec_options options = {sizeof options, .cache = cache, .read_only = read_only};
    hopvec_index *index;
    require_ok(hopvec_open(path, &options, &index));
    return index;
}

static void make_file(const char *path)
{
    contents model = {0};
    hopvec_index *index = create_index(path, DIM);
    require_ok(add_recipes(index, &model, 0, IDS, 1, NULL));
    require_ok(hopvec_commit(index, NULL, 0));
    hopvec_close(index);
}

static void start_server(server *parent)
{
    hopvec_cache_options options = {sizeof options, .cache_bytes = HOPVEC_MIN_CACHE_BYTES};
    make_file("busy");
    make_file("idle");
    require_ok(hopvec_cache_create(&options, &parent->cache));
    parent->busy = open_in(parent->cache, "busy", true);
    parent->idle = open_in(parent->cache, "idle", true);
    parent->writer = open_in(parent->cache, "busy", false);
}

static void close_server(server *parent)
{
    hopvec_close(parent->busy);
    hopvec_close(parent->idle);
    hopvec_close(parent->writer);
    hopvec_cache_release(parent->cache);
}

static hopvec_status find(hopvec_index *index, uint64_t id, bool exact)
{
    hopvec_search_options options = {sizeof options, .ef = 200, .exact = exact};
    float query[DIM];
    uint64_t ids[K];
    size_t found;
    make_vector(1 + (uint32_t)id, DIM, query);
    hopvec_status status = hopvec_search(index, query, DIM, K, &options, ids, NULL, &found);
    require(status != HOPVEC_OK || (found == K && ids[0] == id));
    return status;
}

static void *search_for_ever(void *argument)
{
    server *parent = argument;
    for (uint64_t round = 0; !parent->stops; round++) {
        require_ok(find(parent->busy, round % IDS, round % 5 == 0));
        require(hopvec_contains(parent->busy, round % IDS));
    }
    return NULL;
}

/* Only among further ids, so that the first ones stay as they are. */
static void *write_for_ever(void *argument)
{
    server *parent = argument;
    contents ignored = {0};
    for (uint32_t round = 0; !parent->stops; round++) {
        require_ok(add_recipe(parent->writer, &ignored, IDS + round % 20, 9000 + round));
        require_ok(round % 50 == 49 ? hopvec_compact(parent->writer, NULL)
                                    : hopvec_commit(parent->writer, NULL, 0));
        require_ok(hopvec_refresh(parent->busy, NULL));
        sleep_microseconds(2000);
    }
    return NULL;
}

static void *administer_for_ever(void *argument)
{
    server *parent = argument;
    for (size_t round = 0; !parent->stops; round++) {
        require_ok(hopvec_cache_resize(parent->cache, HOPVEC_MIN_CACHE_BYTES << round % 2));
        hopvec_index *another = open_in(round % 3 ? parent->cache : NULL, "idle", true);
        require_ok(find(another, round % IDS, false));
        hopvec_close(another);
        require_ok(round % 8 ? HOPVEC_OK : hopvec_check(parent->busy, NULL));
        require(stats_of(parent->busy).count >= IDS);
    }
    return NULL;
}

/* Where a child inherits no locks, its commit can go in the moment before it takes its own. */
static _Noreturn void work_in_child(server *parent, uint64_t id)
{
    alarm(HUNG_SECONDS);
    require_ok(find(parent->idle, id, false));
    hopvec_status status = find(parent->busy, id, false);
    require(status == HOPVEC_OK || (status == HOPVEC_CORRUPT && hv_lock_is_portable()));
    require_ok(hopvec_refresh(parent->busy, NULL));
    require_ok(hopvec_check(parent->busy, NULL));
    require_ok(hopvec_cache_resize(parent->cache, HOPVEC_MIN_CACHE_BYTES));
    require_ok(find(parent->idle, id, true));

    uint64_t count; /* The writable handle is whole, or says that it is not. */
    status = hopvec_try_count(parent->writer, &count);
    if (status != HOPVEC_OK) {
        require_error(status, HOPVEC_UNSUPPORTED, "forked");
        require_error(hopvec_rollback(parent->writer), HOPVEC_UNSUPPORTED, "forked");
    }
    require(status != HOPVEC_OK || count >= IDS);
    close_server(parent);
    hopvec_index *own = open_in(NULL, "idle", true);
    require_ok(find(own, id, false));
    child_exit();
}

static void children_search_whatever_other_threads_were_doing(void **state)
{
    (void)state;
#if __has_feature(address_sanitizer) || defined(__SANITIZE_ADDRESS__)
    skip(); /* Its malloc hangs a child that is forked while another thread is allocating. */
#endif
    void *(*const jobs[])(void *) = {search_for_ever, search_for_ever, write_for_ever,
                                     administer_for_ever};
    pthread_t threads[COUNT_OF(jobs)];
    server parent = {0};
    uint64_t seed = 1;
    start_server(&parent);
    for (size_t nth = 0; nth < COUNT_OF(jobs); nth++)
        require(pthread_create(&threads[nth], NULL, jobs[nth], &parent) == 0);
    for (uint64_t round = 0; round < scaled(150, 15); round++) {
        child worker;
        sleep_microseconds(random_below(&seed, 2000));
        if (child_start(&worker))
            work_in_child(&parent, round % IDS);
        child_join(&worker);
    }
    parent.stops = true;
    for (size_t nth = 0; nth < COUNT_OF(jobs); nth++)
        pthread_join(threads[nth], NULL);
    require_ok(hopvec_check(parent.writer, NULL));
    close_server(&parent);
}

/* ---- One thread, held at a chosen point ------------------------------------------------------ */

static pthread_barrier_t turn;
static atomic_bool holds_next;

static void hold_here(void)
{
    if (!atomic_exchange(&holds_next, false))
        return;
    pthread_barrier_wait(&turn);
    pthread_barrier_wait(&turn);
}

static ssize_t held_read(int fd, void *buffer, size_t size, off_t offset)
{
    hold_here();
    return pread(fd, buffer, size, offset);
}

static bool held_filter(void *context, uint64_t id)
{
    (void)context;
    (void)id;
    hold_here();
    return true;
}

static bool held_progress(void *context, uint64_t done, uint64_t total)
{
    (void)total;
    return held_filter(context, done);
}

static int no_sync(int fd)
{
    (void)fd;
    return 0;
}

static void *search_once(void *index)
{
    require_ok(find(index, 7, false));
    return NULL;
}

static void *filter_once(void *index)
{
    hopvec_search_options options = {sizeof options, .filter = held_filter};
    float query[DIM];
    uint64_t id;
    size_t found;
    make_vector(1, DIM, query);
    require_ok(hopvec_search(index, query, DIM, 1, &options, &id, NULL, &found));
    return NULL;
}

static void *check_once(void *index)
{
    require_ok(hopvec_check(index, NULL));
    return NULL;
}

/* The fork must not wait for that thread, which may be waiting for it, as for Python's lock. */
static void a_fork_passes_a_thread_that_is_stuck_in_a_call(void **state)
{
    (void)state;
    static const hv_io holding = {held_read, pwrite, no_sync, ftruncate, no_sync};
    void *(*const calls[])(void *) = {search_once, filter_once, check_once};
    server parent = {0};
    start_server(&parent);
    hv_io_replace(&holding);
    require(pthread_barrier_init(&turn, NULL, 2) == 0);
    for (size_t nth = 0; nth < COUNT_OF(calls); nth++) {
        pthread_t thread;
        child worker;
        if (calls[nth] == filter_once)
            hv_io_replace(NULL);
        holds_next = true;
        require(pthread_create(&thread, NULL, calls[nth], parent.busy) == 0);
        pthread_barrier_wait(&turn);
        if (child_start(&worker))
            work_in_child(&parent, 7);
        pthread_barrier_wait(&turn);
        pthread_join(thread, NULL);
        child_join(&worker);
        hv_io_replace(&holding);
    }
    pthread_barrier_destroy(&turn);
    close_server(&parent);
}

static void a_child_keeps_its_commit_and_its_warm_cache(void **state)
{
    (void)state;
    contents first = {0};
    hopvec_index *writer = create_index("file", 8);
    require_ok(add_recipes(writer, &first, 0, IDS, 1, NULL));
    require_ok(hopvec_commit(writer, NULL, 0));
    hopvec_index *warm = open_index("file", true), *cold = open_index("file", true);
    require_ok(hopvec_warm(warm, NULL));
    uint64_t misses = stats_of(warm).misses;
    child worker;
    if (child_start(&worker)) {
        child_send(&worker, 0);
        child_await(&worker);
        require_contents(cold, &first);
        require(holds_contents(warm, &first) && stats_of(warm).misses == misses);
        child_exit();
    }
    child_await(&worker);
    hopvec_close(warm);
    hopvec_close(cold);
    for (uint32_t round = 1; round < 4; round++) {
        contents later;
        require_ok(add_recipes(writer, &later, 0, IDS, round * 1000, NULL));
        require_ok(hopvec_commit(writer, NULL, 0));
    }
    child_send(&worker, 0);
    child_join(&worker);
    hopvec_close(writer);
}

static void *save_once(void *index)
{
    hopvec_job job = {sizeof job, .progress = held_progress};
    require_ok(hopvec_save(index, "saved", &job));
    return NULL;
}

static void a_writable_handle_that_was_in_use_says_so(void **state)
{
    (void)state;
    server parent = {0};
    pthread_t thread;
    child worker;
    start_server(&parent);
    require(pthread_barrier_init(&turn, NULL, 2) == 0);
    holds_next = true;
    require(pthread_create(&thread, NULL, save_once, parent.writer) == 0);
    pthread_barrier_wait(&turn);
    if (child_start(&worker)) {
        require_error(find(parent.writer, 7, false), HOPVEC_UNSUPPORTED, "forked");
        work_in_child(&parent, 7);
    }
    child_join(&worker);
    pthread_barrier_wait(&turn);
    pthread_join(thread, NULL);
    pthread_barrier_destroy(&turn);
    close_server(&parent);
}

/* As are hugetlb pages, and AIX's shared memory. */
static void a_child_leaves_pages_that_are_unsafe_to_inherit(void **state)
{
    (void)state;
    make_file("file");
    hopvec_index *index = open_index("file", true);
    require_ok(hopvec_warm(index, NULL));
    hopvec_index_cache(index)->pools->slabs->mapping.fork_unsafe = true;
    child worker;
    if (child_start(&worker)) {
        require(stats_of(index).cache_used_bytes == 0);
        require_ok(find(index, 7, false));
        require_ok(hopvec_check(index, NULL));
        hopvec_close(index);
        child_exit();
    }
    child_join(&worker);
    hopvec_close(index);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        scratch_test(a_fork_passes_a_thread_that_is_stuck_in_a_call),
        scratch_test(a_writable_handle_that_was_in_use_says_so),
        scratch_test(a_child_leaves_pages_that_are_unsafe_to_inherit),
        in_both_ways(a_child_keeps_its_commit_and_its_warm_cache),
        in_both_ways(children_search_whatever_other_threads_were_doing),
    };
    return run_scratch_tests(tests, argc, argv);
}
