/* Files of format version 1, which every later build must read, on every architecture.
 * `test_store_fixture --write` makes those that are missing. Released ones must never change. */
#include "store/sample.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char *fixture_path(unsigned kind)
{
    static char path[sizeof FIXTURES + 32];
    snprintf(path, sizeof path, FIXTURES "/format1-%u.hopvec", kind);
    return path;
}

/* A narrow walk finds a vector only if the stored sketches suit this build's rotation. */
static void require_found_by_walking(hopvec_index *index, const contents *model)
{
    hopvec_stats stats = stats_of(index);
    hopvec_search_options narrow = HOPVEC_SEARCH_OPTIONS_INIT, exact = narrow;
    float query[MAX_TEST_DIM], distance, least;
    size_t found, hits = 0;
    uint64_t id;
    narrow.ef = 2;
    exact.exact = true;
    for (size_t nth = 0; nth < SAMPLE_IDS; nth++) {
        if (!model->recipes[nth])
            continue;
        make_vector(model->recipes[nth], stats.dim, query);
        require_ok(hopvec_search(index, query, stats.dim, 1, &exact, &id, &least, &found));
        require_ok(hopvec_search(index, query, stats.dim, 1, &narrow, &id, &distance, &found));
        hits += fabsf(distance - least) < 1e-4f;
    }
    require(hits * 10 >= count_ids(model) * 9);
}

static void version_1_files_open_search_and_change(void **state)
{
    (void)state;
    unsigned layered = 0;
    for (unsigned kind = 0; kind < SAMPLE_KINDS; kind++) {
        describe_case("%s", fixture_path(kind));
        contents model;
        make_sample(NULL, kind, &model);
        hopvec_index *index = open_index(fixture_path(kind), true);
        hopvec_options made = sample_options(kind);
        hopvec_stats stats = stats_of(index);
        require(stats.dim == made.dim && stats.metric == made.metric && stats.seed == made.seed);
        require(stats.vector_type == made.vector_type && stats.no_sketches == made.no_sketches);
        require(stats.format_version == 1 && committed_number(index) == 3);
        require_contents(index, &model);
        require_found_by_walking(index, &model);
        layered += stats.levels > 1;
        hopvec_close(index);

        size_t size;
        uint8_t *bytes = read_file(fixture_path(kind), &size);
        write_file("copy", bytes, size);
        free(bytes);
        require(exercise_file("copy"));
    }
    require(layered > 0);
}

int main(int argc, char **argv)
{
    if (argc > 1 && strcmp(argv[1], "--write") == 0) {
        contents model;
        for (unsigned kind = 0; kind < SAMPLE_KINDS; kind++)
            if (!file_exists(fixture_path(kind)))
                make_sample(fixture_path(kind), kind, &model);
        return 0;
    }
    const struct CMUnitTest tests[] = {scratch_test(version_1_files_open_search_and_change)};
    return run_scratch_tests(tests, argc, argv);
}
