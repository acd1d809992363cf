/* What a server can rely on when the records live in its own tables. */
#include "support/contents.h"
#include "support/faults.h"
#include "support/host.h"

#include <stdlib.h>
#include <string.h>

#define BIG_DIM 1024 /* So that a few hundred vectors outgrow the smallest cache. */

static hopvec_options options_for(host *server, uint32_t dim)
{
    hopvec_options options = HOPVEC_OPTIONS_INIT;
    options.dim = dim;
    options.store = &server->store;
    options.ef_construction = 16;
    options.cache_bytes = HOPVEC_MIN_CACHE_BYTES;
    return options;
}

static hopvec_index *create_in(host *server, uint32_t dim, contents *model, size_t count)
{
    hopvec_options options = options_for(server, dim);
    hopvec_index *index;
    *model = (contents){0};
    require_ok(hopvec_create(NULL, &options, &index));
    require_ok(add_recipes(index, model, 0, count, 100, NULL));
    require_ok(hopvec_flush(index));
    return index;
}

static hopvec_index *open_in(host *server)
{
    hopvec_options options = options_for(server, 0);
    hopvec_index *index;
    require_ok(hopvec_open(NULL, &options, &index));
    return index;
}

static void nested_savepoints_roll_back(void **state)
{
    (void)state;
    enum {
        DEPTH = 6
    };
    host *server = host_create(false);
    host_table *savepoints[DEPTH] = {NULL};
    contents model, *saved = allocate(DEPTH, sizeof *saved);
    hopvec_index *index = create_in(server, BIG_DIM, &model, 160);
    uint64_t seed = 1;
    size_t depth = 0;
    for (unsigned step = 0; step < scaled(120, 15); step++) {
        describe_case("step %u", step);
        change_randomly(index, &model, 200, random_below(&seed, 8), step);
        if (depth == 0 || (depth < DEPTH && random_below(&seed, 2))) {
            require_ok(hopvec_flush(index));
            saved[depth] = model;
            savepoints[depth++] = host_savepoint(server);
            continue;
        }
        for (size_t kept = 1 + random_below(&seed, depth); depth > kept;)
            host_release(savepoints[--depth]);
        host_return_to(server, savepoints[depth - 1]);
        require_ok(hopvec_refresh(index, NULL));
        model = saved[depth - 1];
        require_contents(index, &model);
    }
    require_error(hopvec_rollback(index), HOPVEC_UNSUPPORTED, "hopvec_refresh");
    hopvec_close(index);
    while (depth)
        host_release(savepoints[--depth]);
    host_destroy(server);
    free(saved);
}

/* Both histories make the same number of flushes to the same nodes, which a counter would miss. */
static void a_rewritten_history_is_noticed(void **state)
{
    (void)state;
    host *server = host_create(false);
    contents model;
    hopvec_index *writer = create_in(server, 8, &model, 50), *reader = open_in(server);
    host_table *before = host_savepoint(server);
    for (uint32_t recipe = 1; recipe <= 3; recipe++) {
        bool changed = false;
        host_return_to(server, before);
        require_ok(hopvec_refresh(writer, NULL));
        require_ok(add_recipe(writer, &model, 50, recipe));
        require_ok(hopvec_flush(writer));
        require_ok(hopvec_refresh(reader, &changed));
        require(changed);
        require_contents(reader, &model);
    }
    hopvec_close(writer);
    hopvec_close(reader);
    host_release(before);
    host_destroy(server);
}

static void refresh_keeps_unchanged_records(void **state)
{
    (void)state;
    host *server = host_create(false);
    contents model;
    hopvec_index *writer = create_in(server, 8, &model, 400), *reader = open_in(server);
    bool changed = true;
    require_ok(hopvec_warm(reader, NULL));
    server->record_gets = server->writes = 0;
    require_ok(hopvec_refresh(reader, &changed));
    require_ok(hopvec_flush(writer));
    require(!changed && server->record_gets == 0 && server->writes == 0);

    require_ok(add_recipe(writer, &model, 400, 1));
    require_ok(hopvec_flush(writer));
    require(server->writes < 60);
    require_ok(hopvec_refresh(reader, &changed));
    uint64_t misses = stats_of(reader).misses;
    require(changed && holds_contents(reader, &model));
    require(stats_of(reader).misses - misses < server->writes);
    hopvec_close(writer);
    hopvec_close(reader);
    host_destroy(server);
}

static void a_rollback_reads_only_the_pages_that_it_undoes(void **state)
{
    (void)state;
    host *server = host_create(false);
    contents model;
    hopvec_index *index = create_in(server, 8, &model, MAX_IDS);
    hopvec_close(index);
    server->record_gets = 0;
    index = open_in(server);
    unsigned pages = server->record_gets;
    host_table *before = host_savepoint(server);
    for (int flushes = 0; flushes < 2; flushes++) {
        float vector[8];
        make_vector(model.recipes[5], 8, vector); /* A duplicate changes two entries. */
        require_ok(hopvec_add(index, 99999, vector, 8));
        require_ok(flushes ? hopvec_flush(index) : HOPVEC_OK);
        host_return_to(server, before);
        server->record_gets = 0;
        require_ok(hopvec_refresh(index, NULL));
        require(server->record_gets <= 2 && pages > 10);
        require_contents(index, &model);
    }
    hopvec_close(index);
    host_release(before);
    host_destroy(server);
}

static void read_in_every_way(hopvec_index *index, const contents *model)
{
    hopvec_search_options options = HOPVEC_SEARCH_OPTIONS_INIT;
    hopvec_job job = HOPVEC_JOB_INIT;
    hopvec_cursor *cursor;
    size_t dim = hopvec_dim(index), found[8];
    float *queries = make_vectors(1, COUNT_OF(found), dim);
    uint64_t ids[MAX_IDS];
    job.threads = 4;
    require_ok(hopvec_search_batch(index, queries, 8, dim, 10, NULL, &job, ids, NULL, found));
    options.complete = true;
    require_ok(hopvec_cursor_open(index, queries, dim, &options, &cursor));
    require_ok(hopvec_cursor_next(cursor, MAX_IDS, ids, NULL, found));
    require(found[0] == count_ids(model));
    hopvec_cursor_close(cursor);
    require_ok(hopvec_warm(index, NULL));
    require_contents(index, model);
    free(queries);
}

static void reading_never_writes_even_with_unflushed_changes(void **state)
{
    (void)state;
    host *server = host_create(false);
    contents model;
    hopvec_index *index = create_in(server, BIG_DIM, &model, 200);
    change_randomly(index, &model, 250, 60, 1);
    server->forbids_writes = true;
    uint64_t evictions = stats_of(index).evictions;
    read_in_every_way(index, &model);
    require(stats_of(index).evictions > evictions && stats_of(index).uncommitted);
    require_ok(hopvec_save(index, "saved", NULL));

    hopvec_options options = HOPVEC_OPTIONS_INIT; /* Nor does a neighbour in the cache make it. */
    hopvec_index *neighbour;
    options.cache = hopvec_index_cache(index);
    require_ok(hopvec_open("saved", &options, &neighbour));
    read_in_every_way(neighbour, &model);
    read_in_every_way(index, &model);
    hopvec_close(neighbour);
    hopvec_close(index);
    host_destroy(server);
}

static void callbacks_get_the_calling_threads_context(void **state)
{
    (void)state;
    host *server = host_create(true);
    hopvec_job job = HOPVEC_JOB_INIT;
    contents model;
    int first, second;
    require(hopvec_set_call_context(server->expected_call = &first) == NULL);
    hopvec_index *index = create_in(server, BIG_DIM, &model, 100);
    require(hopvec_set_call_context(server->expected_call = &second) == &first);
    job.threads = 4; /* Any other thread would bring NULL. */
    require_ok(add_recipes(index, &model, 50, 120, 900, &job));
    read_in_every_way(index, &model);
    require_ok(hopvec_compact(index, &job));
    require_ok(hopvec_commit(index, NULL, 0));
    require_ok(hopvec_rollback(index));
    require_contents(index, &model);
    hopvec_close(index);
    require(hopvec_set_call_context(NULL) == &second);
    host_destroy(server);
}

static size_t count_blobs(const host *server)
{
    size_t count = 0;
    for (size_t key = 0; key < HOST_KEYS; key++)
        count += server->table.blobs[key] != NULL;
    return count;
}

static void removed_records_leave_the_store(void **state)
{
    (void)state;
    host *server = host_create(false);
    contents model;
    hopvec_index *index = create_in(server, 8, &model, 300);
    size_t others = count_blobs(server) - stats_of(index).records;
    for (uint64_t id = 10; id < 300; id++)
        require_ok(remove_id(index, &model, id));
    require_ok(hopvec_compact(index, NULL));
    require(stats_of(index).records < 15 &&
            count_blobs(server) <= stats_of(index).records + others);
    hopvec_close(index);
    index = open_in(server);
    require_contents(index, &model);
    hopvec_close(index);
    host_destroy(server);
}

static hopvec_status open_and_check(host *server)
{
    hopvec_options options = options_for(server, 0);
    hopvec_index *index;
    hopvec_status status = hopvec_open(NULL, &options, &index);
    if (status == HOPVEC_OK)
        status = hopvec_check(index, NULL);
    hopvec_close(index);
    return status;
}

static void damaged_short_stale_and_missing_blobs_are_caught(void **state)
{
    (void)state;
    host *server = host_create(false);
    contents model;
    hopvec_index *index = create_in(server, 8, &model, 30);
    host_table *older = host_savepoint(server);
    change_randomly(index, &model, 60, 10, 1);
    require_ok(hopvec_flush(index));
    hopvec_close(index);
    host_table *newer = host_savepoint(server);
    for (uint64_t key = 0; key < HOST_KEYS; key++) {
        const host_blob *blob = newer->blobs[key], *stale = older->blobs[key];
        for (int way = 0; blob && way < 4; way++) {
            describe_case("key %u, way %d", (unsigned)key, way);
            if (way == 3 && (!stale || memcmp(stale->bytes, blob->bytes, 8) == 0))
                continue;
            host_set(server, key, way == 2 ? NULL : (way == 3 ? stale : blob)->bytes,
                     blob->size - (way == 1));
            if (way == 0)
                server->table.blobs[key]->bytes[key * 37 % blob->size] ^= 1;
            require_error(open_and_check(server),
                          key == 0 && way == 2 ? HOPVEC_NOT_FOUND : HOPVEC_CORRUPT, "store");
            host_return_to(server, newer);
        }
    }
    require_ok(open_and_check(server));
    host_release(older);
    host_release(newer);
    host_destroy(server);
}

static void misuse_is_refused(void **state)
{
    (void)state;
    host *server = host_create(false);
    hopvec_options options = options_for(server, 8);
    hopvec_store partial = server->store;
    hopvec_index *index;
    contents model;
    require_error(hopvec_open(NULL, &options, &index), HOPVEC_NOT_FOUND, "no index");
    require_error(hopvec_create("file", &options, &index), HOPVEC_INVALID, "not both");
    hopvec_close(create_in(server, 8, &model, 5));
    require_error(hopvec_create(NULL, &options, &index), HOPVEC_EXISTS, "already");
    partial.put = NULL;
    options.store = &partial;
    require_error(hopvec_open(NULL, &options, &index), HOPVEC_INVALID, "put");
    options.read_only = true;
    require_ok(hopvec_open(NULL, &options, &index));
    require_error(add_recipe(index, &model, 9, 9), HOPVEC_READ_ONLY, "read-only");
    require_ok(hopvec_flush(index));
    require_contents(index, &model);
    hopvec_close(index);
    host_destroy(server);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        scratch_test(nested_savepoints_roll_back),
        scratch_test(a_rewritten_history_is_noticed),
        scratch_test(refresh_keeps_unchanged_records),
        scratch_test(a_rollback_reads_only_the_pages_that_it_undoes),
        scratch_test(reading_never_writes_even_with_unflushed_changes),
        scratch_test(callbacks_get_the_calling_threads_context),
        scratch_test(removed_records_leave_the_store),
        scratch_test(damaged_short_stale_and_missing_blobs_are_caught),
        scratch_test(misuse_is_refused),
    };
    return run_scratch_tests(tests, argc, argv);
}
