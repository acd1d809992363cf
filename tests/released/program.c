/* A program built on a released header and run with today's library, which gets its shorter
 * structs. Each lies before bytes that are not zero, so that a field read or written past its end
 * shows. */
#include <hopvec.h>

#include <stdio.h>
#include <string.h>

#define FENCE "\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff"
#define FENCED(type)                                                                               \
    struct {                                                                                       \
        type value;                                                                                \
        char fence[sizeof FENCE];                                                                  \
    }

static bool count_report(void *reports, uint64_t done, uint64_t total)
{
    ++*(int *)reports;
    return done <= total;
}

static bool is_not_8(void *context, uint64_t id)
{
    (void)context;
    return id != 8;
}

int main(void)
{
    static const float vectors[3][2] = {{0, 0}, {3, 4}, {10, 0}}, query[2] = {3, 4};
    static const uint64_t ids[3] = {7, 8, 9};
    FENCED(hopvec_options) options = {HOPVEC_OPTIONS_INIT, FENCE};
    FENCED(hopvec_job) job = {HOPVEC_JOB_INIT, FENCE};
    FENCED(hopvec_search_options) search = {HOPVEC_SEARCH_OPTIONS_INIT, FENCE};
    FENCED(hopvec_stats) stats = {HOPVEC_STATS_INIT, FENCE};
    hopvec_index *index = NULL;
    uint64_t nearest = 0;
    float distance = 0;
    size_t found = 0;
    int reports = 0;
    options.value.dim = 2;
    job.value.threads = 2;
    job.value.progress = count_report;
    job.value.progress_context = &reports;
    search.value.filter = is_not_8;

    bool ok = !hopvec_create("index", &options.value, &index) &&
              !hopvec_add_batch(index, ids, &vectors[0][0], 3, 2, &job.value, NULL) &&
              !hopvec_commit(index, NULL, 0) && !hopvec_check(index, &job.value) &&
              !hopvec_compact(index, &job.value) && !hopvec_save(index, "copy", &job.value) &&
              !hopvec_search(index, query, 2, 1, &search.value, &nearest, &distance, &found) &&
              !hopvec_get_stats(index, &stats.value);
    if (!ok)
        fprintf(stderr, "%s\n", hopvec_last_error());
    hopvec_close(index);
    return !(ok && reports > 0 && found == 1 && nearest == 7 && distance == 5 &&
             stats.value.count == 3 && stats.value.searches == 1 && !strcmp(stats.fence, FENCE));
}
