/* Files of format version 1, which every later build must read, on every architecture.
 * `test_store_fixture --write` makes those that are missing. Released ones must never change. */
#include "api/handle.h"
#include "graph/record/vector.h"
#include "store/sample.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define FIXTURE_KINDS (SAMPLE_KINDS + SHORT_SAMPLE_KINDS)

static const char *fixture_path(unsigned kind)
{
    static char path[sizeof FIXTURES + 32];
    if (kind < SAMPLE_KINDS)
        snprintf(path, sizeof path, FIXTURES "/format1-%u.hopvec", kind);
    else
        snprintf(path, sizeof path, FIXTURES "/short-sketches-%u.hopvec", kind - SAMPLE_KINDS);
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

/* The stored bits are the signs that this build's rotation gives. For l2. */
static void require_same_rotation(hopvec_index *index)
{
    hv_graph *graph = &index->graph;
    const hv_layout *layout = &graph->layout;
    hv_operation op = hv_operation_on(graph, graph->memory);
    hv_record *record = allocate(1, layout->bytes), *neighbor = allocate(1, layout->bytes);
    float own[MAX_TEST_DIM], link[MAX_TEST_DIM];
    size_t bits = 0, same = 0;
    for (uint32_t node = 0; node < graph->nodes.limit; node++) {
        if (!hv_is_owner(&graph->nodes, node))
            continue;
        require_ok(hv_copy_record(&op, node, record));
        hv_record_get_vector(layout, record, own);
        const uint8_t *sketches = hv_part(record, layout->sketches);
        HV_EACH_POSITION (position, hv_live_links(&graph->nodes, record)) {
            require_ok(hv_copy_record(&op, record->links[position], neighbor));
            hv_record_get_vector(layout, neighbor, link);
            for (size_t i = 0; i < layout->dim; i++)
                link[i] -= own[i];
            hv_rotate(&graph->rotation, graph->kernels, link, layout->dim);
            for (size_t i = 0; i < layout->bits; i++, bits++) {
                unsigned byte = sketches[i / 4 * 16 + position % 16];
                same += (byte >> (position / 16 * 4 + i % 4) & 1) == (link[i] > 0);
            }
        }
    }
    require(same > bits / 100 * 99); /* A writer may have measured from the upper halves. */
    free(record);
    free(neighbor);
}

static void version_1_files_open_search_and_change(void **state)
{
    (void)state;
    unsigned layered = 0;
    for (unsigned kind = 0; kind < FIXTURE_KINDS; kind++) {
        describe_case("%s", fixture_path(kind));
        contents model;
        make_sample(NULL, kind, &model);
        hopvec_index *index = open_index(fixture_path(kind), true);
        hopvec_options made = sample_options(kind);
        hopvec_stats stats = stats_of(index);
        require(stats.dim == made.dim && stats.metric == made.metric && stats.seed == made.seed);
        require(stats.vector_type == made.vector_type && stats.no_sketches == made.no_sketches);
        require(!made.sketch_bits || stats.sketch_bits == made.sketch_bits);
        require(stats.format_version == 1 && committed_number(index) == 3);
        require_contents(index, &model);
        require_found_by_walking(index, &model);
        if (made.sketch_bits)
            require_same_rotation(index);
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
        for (unsigned kind = 0; kind < FIXTURE_KINDS; kind++)
            if (!file_exists(fixture_path(kind)))
                make_sample(fixture_path(kind), kind, &model);
        return 0;
    }
    const struct CMUnitTest tests[] = {scratch_test(version_1_files_open_search_and_change)};
    return run_scratch_tests(tests, argc, argv);
}
