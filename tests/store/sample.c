/* The samples behind the damage tests, the fuzzer and the fixtures. */
#include "store/sample.h"

#include "support/faults.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define ROOM 256 /* For results. */

hopvec_options sample_options(unsigned kind)
{
    static const hopvec_options kinds[SAMPLE_KINDS + SHORT_SAMPLE_KINDS] = {
        {.dim = 5, .metric = HOPVEC_METRIC_L2, .no_sketches = true, .seed = 1},
        {.dim = 24, .metric = HOPVEC_METRIC_L2, .seed = 7},
        {.dim = 17, .metric = HOPVEC_METRIC_COSINE, .vector_type = HOPVEC_VECTOR_F16},
        {.dim = 12, .metric = HOPVEC_METRIC_IP, .vector_type = HOPVEC_VECTOR_I8},
        {.dim = 20, .metric = HOPVEC_METRIC_L2, .seed = 3, .sketch_bits = 64},
        {.dim = 150,
         .metric = HOPVEC_METRIC_L2,
         .vector_type = HOPVEC_VECTOR_I8,
         .sketch_bits = 96},
    };
    hopvec_options options = kinds[kind];
    options.struct_size = sizeof options;
    options.ef_construction = 12;
    options.cache_bytes = HOPVEC_MIN_CACHE_BYTES;
    return options;
}

void make_sample(const char *path, unsigned kind, contents *model)
{
    hopvec_options options = sample_options(kind);
    hopvec_index *index = NULL;
    *model = (contents){0};
    if (path)
        require_ok(hopvec_create(path, &options, &index));
    for (unsigned commit = 1; commit <= 3; commit++) {
        change_randomly(index, model, SAMPLE_IDS, commit == 1 ? 2 * SAMPLE_IDS : 3, commit);
        if (path)
            require_ok(commit_number(index, commit));
    }
    hopvec_close(index);
}

typedef struct workout {
    hopvec_index *index;
    size_t dim;
    float *vector;
    bool sound;
} workout;

static bool survived(const workout *run, hopvec_status status)
{
    require(status == HOPVEC_OK || (status == HOPVEC_CORRUPT && !run->sound));
    return status == HOPVEC_OK;
}

static bool is_odd(void *context, uint64_t id)
{
    (void)context;
    return id % 2;
}

static void read_in_every_way(workout *run)
{
    uint64_t ids[ROOM], position = 0;
    float distances[ROOM];
    size_t found = 0;
    for (unsigned way = 0; way < 4; way++) {
        hopvec_search_options options = HOPVEC_SEARCH_OPTIONS_INIT;
        hopvec_cursor *cursor = NULL;
        options.ef = 4;
        options.exact = way == 1;
        options.filter = way == 2 ? is_odd : NULL;
        options.complete = way == 3;
        make_vector(way + 1, run->dim, run->vector);
        survived(run, hopvec_search(run->index, run->vector, run->dim, 3, &options, ids, distances,
                                    &found));
        require_ok(hopvec_cursor_open(run->index, run->vector, run->dim, &options, &cursor));
        if (survived(run, hopvec_cursor_next(cursor, ROOM, ids, distances, &found)) && way == 3)
            require(!run->sound || found == ROOM || found == hopvec_count(run->index));
        hopvec_cursor_close(cursor);
    }
    survived(run, hopvec_warm(run->index, NULL));
    require_ok(hopvec_list_ids(run->index, &position, ROOM, ids, &found));
    for (size_t nth = 0; nth < found; nth++)
        survived(run, hopvec_get(run->index, ids[nth], run->vector, run->dim));
}

static void change_in_every_way(workout *run)
{
    for (uint32_t step = 0; step < 12; step++) {
        make_vector(step + 3, run->dim, run->vector);
        survived(run, hopvec_add(run->index, step * 5, run->vector, run->dim));
        survived(run, hopvec_remove(run->index, step * 3, NULL));
        if (step == 2)
            survived(run, hopvec_rollback(run->index));
        if (step == 8)
            survived(run, hopvec_commit(run->index, NULL, 0));
    }
    survived(run, hopvec_check(run->index, NULL));
    if (survived(run, hopvec_compact(run->index, NULL)))
        survived(run, hopvec_check(run->index, NULL));
}

static void *allocate_modestly(void *context, size_t size)
{
    return allocated_bytes() + size > 32 << 20 ? NULL : counting_allocator.allocate(context, size);
}

/* Returns the number of ids saved. A truncated file cannot refute the sizes that its header claims,
 * so forged ones end at the allocator. */
static uint64_t salvage_soundly(const char *path)
{
    hopvec_allocator modest = counting_allocator;
    hopvec_options options = {sizeof options, .cache_bytes = 16 << 20, .allocator = &modest};
    hopvec_salvage_stats stats = HOPVEC_SALVAGE_STATS_INIT;
    char copy[1200];
    modest.allocate = allocate_modestly;
    snprintf(copy, sizeof copy, "%s-salvaged", path);
    hopvec_status status = hopvec_salvage(path, copy, &options, NULL, &stats);
    if (status != HOPVEC_OK) {
        require(status == HOPVEC_CORRUPT || status == HOPVEC_NEWER_FORMAT ||
                status == HOPVEC_NO_MEMORY);
        require(!file_exists(copy));
        return 0;
    }
    hopvec_index *index = open_index(copy, true);
    require_ok(hopvec_check(index, NULL));
    require(hopvec_count(index) <= stats.saved && unlink(copy) == 0);
    hopvec_close(index);
    return stats.saved;
}

bool exercise_file(const char *path)
{
    uint64_t saved = salvage_soundly(path);
    hopvec_options options = HOPVEC_OPTIONS_INIT;
    workout run = {0};
    options.allocator = &counting_allocator;
    options.cache_bytes = 16 << 20;
    hopvec_status status = hopvec_open(path, &options, &run.index);
    if (status != HOPVEC_NEWER_FORMAT && survived(&run, status)) {
        run.dim = hopvec_dim(run.index);
        run.vector = allocate(run.dim, sizeof(float));
        run.sound = survived(&run, hopvec_check(run.index, NULL));
        require(!run.sound || saved == hopvec_count(run.index));
        read_in_every_way(&run);
        change_in_every_way(&run);
        hopvec_close(run.index);
        free(run.vector);
    }
    require(allocated_bytes() == 0);
    return run.sound;
}
