/* Fails the nth allocation, read, write, sync and host callback of each call, for every n: once,
 * and from then on. The call must say so, lose nothing, leak nothing, and work when repeated. */
#include "support/contents.h"

#include "base/error.h"
#include "support/faults.h"
#include "support/host.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define K 5

typedef struct setting {
    const char *name;
    uint32_t dim;
    size_t ids;
    bool no_sketches;
    bool in_host;
    bool in_memory;
} setting;

/* What every trial starts from. */
typedef struct origin {
    setting shape;
    contents model;
    uint8_t *image;
    size_t size;
    host *server;
    host_table *tables;
} origin;

typedef struct trial {
    const origin *from;
    hopvec_options options;
    const char *path;
    hopvec_index *index;
    contents now;
    contents committed;
} trial;

typedef struct operation {
    const char *name;
    hopvec_status (*run)(trial *);
    void (*prepare)(trial *);
    void (*after_failure)(trial *); /* Leaves the index usable, holding `now`. */
} operation;

/* ---- Preparations ---------------------------------------------------------------------------- */

static void make_changes(trial *run)
{
    change_randomly(run->index, &run->now, run->from->shape.ids + 4, 8, 5);
}

static void close_index(trial *run)
{
    hopvec_close(run->index);
    run->index = NULL;
}

static void start_from_nothing(trial *run)
{
    static const host_table empty;
    close_index(run);
    if (run->path)
        require(unlink(run->path) == 0);
    if (run->from->server)
        host_return_to(run->from->server, &empty);
    run->now = run->committed = (contents){0};
}

/* Leaves a reader with a warm cache, behind another handle's commit. */
static void fall_behind(trial *run, bool compacts)
{
    hopvec_options options = run->options;
    hopvec_index *reader;
    options.read_only = true;
    require_ok(hopvec_open(run->path, &options, &reader));
    require_ok(hopvec_warm(reader, NULL));
    make_changes(run);
    require_ok(compacts ? hopvec_compact(run->index, NULL) : HOPVEC_OK);
    require_ok(hopvec_commit(run->index, NULL, 0));
    hopvec_close(run->index);
    run->index = reader;
}

static void miss_a_commit(trial *run)
{
    fall_behind(run, false);
}

static void miss_a_compaction(trial *run)
{
    fall_behind(run, true);
}

/* ---- Operations ------------------------------------------------------------------------------ */

static hopvec_status create(trial *run)
{
    return hopvec_create(run->path, &run->options, &run->index);
}

static hopvec_status reopen(trial *run)
{
    return hopvec_open(run->path, &run->options, &run->index);
}

static hopvec_status add(trial *run)
{
    return add_recipe(run->index, &run->now, run->from->shape.ids, 77);
}

static hopvec_status add_duplicate(trial *run)
{
    return add_recipe(run->index, &run->now, 3, run->committed.recipes[20]);
}

static hopvec_status add_batch(trial *run)
{
    return add_recipes(run->index, &run->now, run->from->shape.ids - 3, 8, 900, NULL);
}

static hopvec_status add_batch_in_threads(trial *run)
{
    hopvec_job job = HOPVEC_JOB_INIT;
    job.threads = 3;
    return add_recipes(run->index, &run->now, run->from->shape.ids - 3, 8, 900, &job);
}

static hopvec_status replace(trial *run)
{
    return add_recipe(run->index, &run->now, 0, 78); /* The first id in is the root. */
}

static hopvec_status remove_many(trial *run)
{
    hopvec_status status = HOPVEC_OK;
    for (uint64_t id = 0; id < 10 && status == HOPVEC_OK; id++)
        status = remove_id(run->index, &run->now, id);
    return status;
}

static hopvec_status search(trial *run)
{
    static const uint64_t allowed[] = {20, 21, 22, 23, 24, 25};
    hopvec_search_options options = HOPVEC_SEARCH_OPTIONS_INIT;
    float query[MAX_TEST_DIM], distances[K];
    size_t dim = run->from->shape.dim, found = K;
    uint64_t ids[K];
    hopvec_status status = HOPVEC_OK;
    make_vector(run->now.recipes[20], dim, query);
    for (int way = 0; way < 4 && status == HOPVEC_OK; way++) {
        options.exact = way == 1;
        options.allow = way == 2 ? allowed : NULL;
        options.allow_count = way == 2 ? COUNT_OF(allowed) : 0;
        status = way == 3 ? hopvec_search_radius(run->index, query, dim, 1e6f, K, &options, ids,
                                                 distances, &found)
                          : hopvec_search_batch(run->index, query, 1, dim, K, &options, NULL, ids,
                                                distances, &found);
        require(status != HOPVEC_OK || (found == K && distances[0] == 0));
    }
    return status;
}

static hopvec_status drain_cursor(trial *run)
{
    hopvec_search_options options = HOPVEC_SEARCH_OPTIONS_INIT;
    hopvec_cursor *cursor = NULL;
    float query[MAX_TEST_DIM];
    uint64_t ids[K];
    size_t total = 0, found = K;
    options.complete = true;
    options.ef = 4;
    make_vector(79, run->from->shape.dim, query);
    hopvec_status status =
        hopvec_cursor_open(run->index, query, run->from->shape.dim, &options, &cursor);
    for (; status == HOPVEC_OK && found == K; total += found)
        status = hopvec_cursor_next(cursor, K, ids, NULL, &found);
    hopvec_cursor_close(cursor);
    require(status != HOPVEC_OK || total == count_ids(&run->now));
    return status;
}

static hopvec_status warm_and_check(trial *run)
{
    hopvec_status status = hopvec_warm(run->index, NULL);
    return status == HOPVEC_OK ? hopvec_check(run->index, NULL) : status;
}

static hopvec_status commit(trial *run)
{
    return commit_number(run->index, 2);
}

static hopvec_status rollback(trial *run)
{
    run->now = run->committed;
    return hopvec_rollback(run->index);
}

static hopvec_status refresh(trial *run)
{
    return hopvec_refresh(run->index, NULL);
}

static hopvec_status save(trial *run)
{
    return hopvec_save(run->index, "saved", NULL);
}

static void note_damage(void *noted, const uint64_t *id, const char *message)
{
    (void)id;
    require(*(bool *)noted || strstr(message, "could not read"));
    *(bool *)noted = true;
}

/* It takes a failed read for a bad sector, and goes on. */
static hopvec_status salvage(trial *run)
{
    bool met_damage = false;
    hopvec_job job = {sizeof job, .damage = note_damage, .damage_context = &met_damage};
    hopvec_status status = hopvec_salvage(run->path, "saved", &run->options, &job, NULL);
    if (status != HOPVEC_OK || !met_damage)
        return status;
    require(unlink("saved") == 0);
    return HV_FAIL(HOPVEC_IO, "it reported damage");
}

static hopvec_status compact(trial *run)
{
    return hopvec_compact(run->index, NULL);
}

/* ---- After a failure ------------------------------------------------------------------------- */

static void require_whole_or_absent(const char *path, const contents *model)
{
    if (file_exists(path))
        require(file_contents(path, model, NULL) && unlink(path) == 0);
}

static void after_create(trial *run)
{
    require(!run->index && count_files(".") == 0);
    if (run->path)
        write_file(run->path, "", 0);
    start_from_nothing(run);
}

static void after_save(trial *run)
{
    require(count_files(".") == (run->path != NULL));
}

/* Only a failed sync or header, or a failed load of the compacted file, may call for a rollback. */
static void after_commit(trial *run)
{
    bool asked = strstr(hopvec_last_error(), "roll back") || strstr(hopvec_last_error(), "folder");
    if (!run->path)
        return;
    const contents *held = file_contents(run->path, &run->now, &run->committed);
    require(held);
    if (asked)
        require_error(hopvec_commit(run->index, NULL, 0), HOPVEC_IO, "roll back");
    if (asked || (held == &run->now && hopvec_count(run->index) == 0)) {
        require_ok(hopvec_rollback(run->index));
        run->now = *held;
    }
}

static void after_rollback(trial *run)
{
    uint64_t count;
    bool contained;
    require_error(hopvec_check(run->index, NULL), HOPVEC_IO, "rollback");
    require_error(hopvec_try_count(run->index, &count), HOPVEC_IO, "rollback");
    require_error(hopvec_try_contains(run->index, 1, &contained), HOPVEC_IO, "rollback");
    require_ok(hopvec_rollback(run->index));
}

static void after_refresh(trial *run)
{
    if (hopvec_check(run->index, NULL) == HOPVEC_OK)
        require(holds_contents(run->index, &run->committed));
    require_ok(hopvec_refresh(run->index, NULL));
}

static const operation operations[] = {
    {"add", add, NULL, NULL},
    {"add, with changes", add, make_changes, NULL},
    {"replace", replace, NULL, NULL},
    {"commit", commit, make_changes, after_commit},
    /* Those above also run with a cache that evicts. */
    {"batch", add_batch, NULL, NULL},
    {"batch in threads", add_batch_in_threads, NULL, NULL},
    {"duplicate", add_duplicate, NULL, NULL},
    {"remove", remove_many, NULL, NULL},
    {"search", search, NULL, NULL},
    {"cursor", drain_cursor, NULL, NULL},
    {"check", warm_and_check, NULL, NULL},
    {"save", save, make_changes, after_save},
    {"compact", compact, make_changes, after_commit},
    {"create", create, start_from_nothing, after_create},
    /* Those below need a store. */
    {"open", reopen, close_index, NULL},
    {"salvage", salvage, NULL, after_save},
    {"rollback", rollback, make_changes, after_rollback},
    {"refresh", refresh, miss_a_commit, after_refresh},
    {"refresh after compaction", refresh, miss_a_compaction, after_refresh},
};
#define EVICTING_OPERATIONS 4
#define STORELESS_OPERATIONS 14

/* ---- Trials ---------------------------------------------------------------------------------- */

static void start_trial(trial *run, const origin *from)
{
    *run = (trial){.from = from, .options = HOPVEC_OPTIONS_INIT};
    run->path = from->shape.in_host || from->shape.in_memory ? NULL : "file";
    run->options.dim = from->shape.dim;
    run->options.no_sketches = from->shape.no_sketches;
    run->options.ef_construction = 16;
    run->options.cache_bytes = HOPVEC_MIN_CACHE_BYTES;
    run->options.allocator = &counting_allocator;
    run->options.store = from->server ? &from->server->store : NULL;
    if (from->image)
        write_file(run->path, from->image, from->size);
    if (from->server && from->tables) {
        host_return_to(from->server, from->tables);
        require_ok(from->server->store.commit(from->server, NULL));
    }
    if (from->image || from->tables) {
        run->now = from->model;
        require_ok(reopen(run));
    } else {
        require_ok(create(run));
        require_ok(add_recipes(run->index, &run->now, 0, from->shape.ids, 100, NULL));
        for (uint64_t id = 12; id < 15; id++)
            require_ok(remove_id(run->index, &run->now, id));
        require_ok(commit_number(run->index, 1));
    }
    run->committed = run->now;
}

static void finish_trial(trial *run)
{
    hopvec_status status = hopvec_commit(run->index, NULL, 0);
    require(status == HOPVEC_OK || status == HOPVEC_READ_ONLY);
    if (!run->from->shape.in_memory) {
        close_index(run);
        require_ok(reopen(run));
    }
    require_contents(run->index, &run->now);
    close_index(run);
    require_whole_or_absent("saved", &run->now);
    require(allocated_bytes() == 0 && count_files(".") == (run->path != NULL));
}

/* Returns whether the fault was reached. */
static bool run_trial(const origin *from, const operation *call, fault_kind kind, unsigned nth,
                      bool lasting)
{
    trial run;
    describe_case("%s: %s, failing %s %u%s", from->shape.name, call->name, fault_names[kind], nth,
                  lasting ? " and all later" : "");
    start_trial(&run, from);
    if (call->prepare)
        call->prepare(&run);
    fault_arm(kind, nth, lasting);
    hopvec_status status = call->run(&run);
    bool reached = fault_disarm();
    if (status != HOPVEC_OK) {
        require(reached);
        require_error(status, kind == FAULT_ALLOCATE ? HOPVEC_NO_MEMORY : HOPVEC_IO,
                      kind == FAULT_ALLOCATE ? "out of memory" : " ");
        if (call->after_failure)
            call->after_failure(&run);
        if (run.index)
            require_contents(run.index, &run.now);
        require_ok(call->run(&run));
    }
    /* Only an allocation, or the header's third copy, can be done without. */
    require(status != HOPVEC_OK || !reached || kind == FAULT_ALLOCATE || kind == FAULT_WRITE);
    finish_trial(&run);
    return reached;
}

static void fail_everything(setting shape, size_t operation_count)
{
    origin *from = allocate(1, sizeof *from);
    trial run;
    from->shape = shape;
    from->server = shape.in_host ? host_create(true) : NULL;
    start_trial(&run, from);
    close_index(&run);
    from->model = run.now;
    from->image = run.path ? read_file(run.path, &from->size) : NULL;
    from->tables = shape.in_host ? host_savepoint(from->server) : NULL;
    unsigned trials = 0, stride = scaled(1, 9);
    for (const operation *call = operations; call < operations + operation_count; call++)
        for (fault_kind kind = 0; kind < FAULT_KINDS; kind++)
            for (unsigned lasting = 0; lasting < scaled(2, 1); lasting++)
                for (unsigned nth = 1; run_trial(from, call, kind, nth, lasting); nth += stride)
                    trials++;
    print_message("%u failures\n", trials);
    require(trials > operation_count);
    host_release(from->tables);
    host_destroy(from->server);
    free(from->image);
    free(from);
}

static void in_a_file(void **state)
{
    (void)state;
    fail_everything((setting){"file", 8, 40, .no_sketches = false}, COUNT_OF(operations));
}

static void in_a_file_without_sketches(void **state)
{
    (void)state;
    fail_everything((setting){"no sketches", 8, 28, .no_sketches = true}, COUNT_OF(operations));
}

static void in_a_file_larger_than_the_cache(void **state)
{
    (void)state;
    fail_everything((setting){"evicting", 1800, 76, .no_sketches = false},
                    scaled(EVICTING_OPERATIONS, 1));
}

static void in_a_host_store(void **state)
{
    (void)state;
    fail_everything((setting){"host", 8, 28, .in_host = true}, COUNT_OF(operations));
}

static void in_memory(void **state)
{
    (void)state;
    fail_everything((setting){"memory", 8, 28, .in_memory = true}, STORELESS_OPERATIONS);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        scratch_test(in_a_file),
        portable_test(in_a_file_without_sketches),
        scratch_test(in_a_file_larger_than_the_cache),
        scratch_test(in_a_host_store),
        scratch_test(in_memory),
    };
    return run_scratch_tests(tests, argc, argv);
}
