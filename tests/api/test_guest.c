/* Living in someone else's process: its threads, its stacks, its forks and its huge arrays. */
#include "support/contents.h"

#include "os/file.h"
#include "os/thread.h"

#include <fcntl.h>
#include <math.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define BIG_DIM 1024 /* So that a few hundred vectors outgrow the smallest cache. */
#define IDS 250
#define AIX_STACK_BYTES (192 << 10)

static hopvec_index *evicting_index(const char *path, contents *model)
{
    hopvec_options options = HOPVEC_OPTIONS_INIT;
    hopvec_job job = HOPVEC_JOB_INIT;
    hopvec_index *index;
    options.dim = BIG_DIM;
    options.cache_bytes = HOPVEC_MIN_CACHE_BYTES;
    job.threads = 4;
    require_ok(hopvec_create(path, &options, &index));
    require_ok(add_recipes(index, model, 0, IDS, 1, &job));
    return index;
}

static void require_searchable(hopvec_index *index, unsigned threads)
{
    enum {
        QUERIES = 4,
        K = 5
    };
    hopvec_job job = HOPVEC_JOB_INIT;
    float *queries = make_vectors(1, QUERIES, BIG_DIM);
    uint64_t ids[QUERIES * K];
    size_t found[QUERIES];
    job.threads = threads;
    require_ok(
        hopvec_search_batch(index, queries, QUERIES, BIG_DIM, K, NULL, &job, ids, NULL, found));
    for (size_t nth = 0; nth < QUERIES; nth++)
        require(found[nth] == K && ids[nth * K] == nth);
    free(queries);
}

static void run_on_small_stacks(void *(*run)(void *), void *argument, size_t count)
{
    pthread_t *threads = allocate(count, sizeof *threads);
    pthread_attr_t attributes;
    require(pthread_attr_init(&attributes) == 0);
    require(pthread_attr_setstacksize(&attributes, AIX_STACK_BYTES) == 0);
    for (size_t nth = 0; nth < count; nth++)
        require(pthread_create(&threads[nth], &attributes, run, argument) == 0);
    while (count)
        pthread_join(threads[--count], NULL);
    pthread_attr_destroy(&attributes);
    free(threads);
}

static pthread_barrier_t everyone;

static void *search_with_everyone(void *index)
{
    pthread_barrier_wait(&everyone);
    require_searchable(index, 1);
    return NULL;
}

static void more_callers_than_cores_or_cache_frames(void **state)
{
    (void)state;
    contents model = {0};
    unsigned callers = scaled(1000, 150);
    hopvec_index *index = evicting_index("file", &model);
    require(pthread_barrier_init(&everyone, NULL, callers) == 0);
    run_on_small_stacks(search_with_everyone, index, callers);
    pthread_barrier_destroy(&everyone);
    require(stats_of(index).cache_used_bytes <= HOPVEC_MIN_CACHE_BYTES);
    require_contents(index, &model);
    hopvec_close(index);
}

static void *live_a_whole_life(void *unused)
{
    contents model = {0};
    hopvec_index *index = evicting_index("file", &model);
    require_ok(hopvec_commit(index, NULL, 0));
    hopvec_index *reader = open_index("file", true);
    require_ok(remove_id(index, &model, 9));
    require_ok(hopvec_save(index, "saved", NULL));
    require_ok(hopvec_compact(index, NULL));
    require_ok(hopvec_remove(index, 10, NULL));
    require_ok(hopvec_rollback(index));
    require_ok(hopvec_refresh(reader, NULL));
    require_contents(reader, &model);
    require(stats_of(index).count == IDS - 1);
    hopvec_close(reader);
    hopvec_close(index);
    return unused;
}

static void every_call_fits_a_small_stack(void **state)
{
    (void)state;
    run_on_small_stacks(live_a_whole_life, NULL, 1);
}

static void no_thread_outlives_its_call(void **state)
{
    (void)state;
    if (!file_exists("/proc/self/task"))
        skip();
    contents model = {0};
    unsigned before = count_files("/proc/self/task");
    hopvec_index *index = evicting_index("file", &model);
    require_searchable(index, 4);
    for (int look = 0; look < 500 && count_files("/proc/self/task") > before; look++)
        sleep_microseconds(10000); /* A joined thread is listed for a moment longer. */
    require(count_files("/proc/self/task") <= before);
    hopvec_close(index);
}

static void work_goes_on_if_threads_cannot_start(void **state)
{
    (void)state;
    for (int allowed = 0; allowed < 2; allowed++) {
        contents model = {0};
        hv_limit_threads(allowed);
        hopvec_index *index = evicting_index(allowed ? "one" : "none", &model);
        require_searchable(index, 4);
        hv_limit_threads(-1);
        require_contents(index, &model);
        hopvec_close(index);
    }
}

static void a_forked_child_searches_and_cannot_harm_its_parent(void **state)
{
    (void)state;
    contents model = {0};
    hopvec_index *index = evicting_index("file", &model), *in_memory = create_index(NULL, BIG_DIM);
    require_ok(add_recipes(in_memory, &model, 0, 20, 1, NULL));
    for (int committed = 0; committed < 2; committed++) {
        child process;
        if (child_start(&process)) {
            require_searchable(index, 2);
            require_contents(index, &model);
            require_error(commit_number(index, 7), HOPVEC_READ_ONLY, "process");
            hopvec_close(index);
            require_ok(add_recipes(in_memory, &model, 20, 20, 5000, NULL));
            require_searchable(in_memory, 2);
            child_exit();
        }
        child_join(&process);
        require(hopvec_count(in_memory) == 20);
        require_ok(hopvec_check(in_memory, NULL));
        require_contents(index, &model);
        require_ok(hopvec_commit(index, NULL, 0));
        require(file_contents("file", &model, NULL));
    }
    hopvec_close(in_memory);
    hopvec_close(index);
}

static struct {
    hopvec_index *index;
    unsigned searches;
} during_sync;

static void *search_once(void *index)
{
    require_searchable(index, 1);
    return NULL;
}

/* Does not return until another thread has searched, so a commit that stalls searches hangs. */
static int sync_after_a_search(int fd)
{
    (void)fd;
    run_on_small_stacks(search_once, during_sync.index, 1);
    during_sync.searches++;
    return 0;
}

static void searches_go_on_during_commit_save_and_compact(void **state)
{
    (void)state;
    static const hv_io waiting = {pread, pwrite, sync_after_a_search, ftruncate,
                                  sync_after_a_search};
    contents model = {0};
    hopvec_index *index = during_sync.index = evicting_index("file", &model);
    hv_io_replace(&waiting);
    require_ok(hopvec_commit(index, NULL, 0));
    require_ok(hopvec_save(index, "saved", NULL));
    require_ok(hopvec_compact(index, NULL));
    require(during_sync.searches == 2 + 4 + 3);
    hopvec_close(index);
}

static bool stop_at_once(void *total_seen, uint64_t done, uint64_t total)
{
    (void)done;
    *(uint64_t *)total_seen = total;
    return false;
}

/* The array is one small file, mapped again and again. */
static void a_batch_of_more_than_2_to_the_31_floats(void **state)
{
    (void)state;
    if (SIZE_MAX <= UINT32_MAX || scaled(0, 1))
        skip();
    size_t dim = 8192, piece = 1 << 20, rows = ((size_t)1 << 31) / dim + 32, added;
    size_t bytes = rows * dim * sizeof(float);
    float *pattern = make_vectors(1, piece / sizeof(float) / dim, dim);
    write_file("pattern", pattern, piece);
    free(pattern);
    int fd = open("pattern", O_RDONLY);
    char *array = mmap(NULL, bytes, PROT_NONE, MAP_SHARED, fd, 0);
    require(array != MAP_FAILED);
    for (size_t at = 0; at < bytes; at += piece)
        require(mmap(array + at, piece, PROT_READ | (at + piece == bytes ? PROT_WRITE : 0),
                     MAP_PRIVATE | MAP_FIXED, fd, 0) != MAP_FAILED);
    float *vectors = (float *)array;
    uint64_t *ids = allocate(rows, sizeof *ids), total = 0;
    hopvec_job job = {sizeof job, .progress = stop_at_once, .progress_context = &total};
    hopvec_index *index = create_index(NULL, (uint32_t)dim);
    vectors[rows * dim - 1] = NAN;
    require_error(hopvec_add_batch(index, ids, vectors, rows, dim, &job, &added), HOPVEC_INVALID,
                  "row 262175: component 8191");
    vectors[rows * dim - 1] = 0;
    require_error(hopvec_add_batch(index, ids, vectors, rows, dim, &job, &added), HOPVEC_CANCELLED,
                  "of 262176 rows");
    require(total == rows && added == hopvec_count(index));
    hopvec_close(index);
    munmap(array, bytes);
    close(fd);
    free(ids);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        scratch_test(more_callers_than_cores_or_cache_frames),
        scratch_test(every_call_fits_a_small_stack),
        scratch_test(no_thread_outlives_its_call),
        scratch_test(work_goes_on_if_threads_cannot_start),
        scratch_test(a_forked_child_searches_and_cannot_harm_its_parent),
        portable_test(a_forked_child_searches_and_cannot_harm_its_parent),
        scratch_test(searches_go_on_during_commit_save_and_compact),
        scratch_test(a_batch_of_more_than_2_to_the_31_floats),
    };
    return run_scratch_tests(tests, argc, argv);
}
