/* Cancels each long call at its nth report, for every n. The index must stay valid and usable. */
#include "support/contents.h"

#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#define DIM 8
#define IDS 320
#define QUERIES 200 /* A batch reports once for each run of rows. */

typedef struct watcher {
    pthread_t caller;
    unsigned reports;
    unsigned cancel_at;
    bool finished; /* The last report said that all was done. */
} watcher;

static bool watch(void *context, uint64_t done, uint64_t total)
{
    watcher *seen = context;
    require(pthread_equal(pthread_self(), seen->caller) && done <= total);
    require(seen->reports < seen->cancel_at); /* Not asked again once it has said no. */
    seen->finished = done == total;
    return ++seen->reports < seen->cancel_at;
}

typedef hopvec_status (*long_call)(hopvec_index *, contents *, const hopvec_job *);

static hopvec_status add_batch(hopvec_index *index, contents *model, const hopvec_job *job)
{
    return add_recipes(index, model, IDS - 40, 100, 7000, job);
}

static hopvec_status search_batch(hopvec_index *index, contents *model, const hopvec_job *job)
{
    (void)model;
    float *queries = make_vectors(1, QUERIES, DIM);
    uint64_t ids[QUERIES];
    size_t found[QUERIES];
    hopvec_status status =
        hopvec_search_batch(index, queries, QUERIES, DIM, 1, NULL, job, ids, NULL, found);
    free(queries);
    return status;
}

static hopvec_status tune(hopvec_index *index, contents *model, const hopvec_job *job)
{
    (void)model;
    hopvec_recall_options options = {sizeof options, .count = 4};
    hopvec_recall_stats stats = HOPVEC_RECALL_STATS_INIT;
    return hopvec_tune(index, 0.9, 0, 3, &options, job, &stats);
}

static hopvec_status save(hopvec_index *index, contents *model, const hopvec_job *job)
{
    hopvec_status status = hopvec_save(index, "saved", job);
    if (status == HOPVEC_OK)
        require(file_contents("saved", model, NULL) && unlink("saved") == 0);
    return status;
}

static hopvec_status compact(hopvec_index *index, contents *model, const hopvec_job *job)
{
    (void)model;
    return hopvec_compact(index, job);
}

static hopvec_status check(hopvec_index *index, contents *model, const hopvec_job *job)
{
    (void)model;
    return hopvec_check(index, job);
}

static hopvec_status warm(hopvec_index *index, contents *model, const hopvec_job *job)
{
    (void)model;
    return hopvec_warm(index, job);
}

static bool cancel_once(long_call call, const contents *committed, unsigned threads, unsigned nth)
{
    watcher seen = {.caller = pthread_self(), .cancel_at = nth};
    hopvec_job job = {sizeof job, threads, .progress = watch, .progress_context = &seen};
    contents model = *committed;
    hopvec_index *index = open_index("file", false);
    change_randomly(index, &model, IDS, 10, 3);
    hopvec_status status = call(index, &model, &job);
    if (status != HOPVEC_OK) {
        require_error(status, HOPVEC_CANCELLED, "cancelled");
        require(seen.reports == nth && file_contents("file", committed, NULL));
        require(count_files(".") == 1);
        require_contents(index, &model);
        require_ok(call(index, &model, NULL));
    } else {
        require(seen.reports < nth || seen.finished); /* It may be too late to cancel. */
    }
    require_contents(index, &model);
    hopvec_close(index);
    return status != HOPVEC_OK;
}

static void every_long_call_can_be_cancelled(void **state)
{
    (void)state;
    static const struct {
        long_call call;
        unsigned threads;
    } calls[] = {{add_batch, 1}, {add_batch, 3}, {search_batch, 1}, {search_batch, 3}, {save, 1},
                 {compact, 1},   {check, 1},     {warm, 1},         {tune, 1},         {tune, 3}};
    contents model = {0};
    hopvec_index *index = create_index("file", DIM);
    size_t size;
    require_ok(add_recipes(index, &model, 0, IDS, 100, NULL));
    require_ok(hopvec_commit(index, NULL, 0));
    hopvec_close(index);
    uint8_t *image = read_file("file", &size);
    for (size_t which = 0; which < COUNT_OF(calls); which++) {
        unsigned cancelled = 0;
        for (unsigned nth = 1;; nth += scaled(1, 4), cancelled++) {
            describe_case("call %zu, report %u", which, nth);
            write_file("file", image, size);
            if (!cancel_once(calls[which].call, &model, calls[which].threads, nth))
                break;
        }
        require(calls[which].threads > 1 || cancelled >= scaled(2, 1)); /* Helpers may win. */
    }
    free(image);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        scratch_test(every_long_call_can_be_cancelled),
        portable_test(every_long_call_can_be_cancelled),
    };
    return run_scratch_tests(tests, argc, argv);
}
