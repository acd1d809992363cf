/* Real processes: a writer that is killed, readers beside it, and a disk that is full. */
#include "support/contents.h"

#include "os/file.h"
#include "support/faults.h"

#include <signal.h>
#include <sys/resource.h>
#include <unistd.h>

#define IDS 300
#define DIM 768 /* So that the index outgrows the smallest cache. */

/* Commit n's changes follow from n, so that any process can work out its contents. */
static void apply_commit(hopvec_index *index, contents *model, uint64_t commit)
{
    change_randomly(index, model, IDS, commit == 1 ? IDS : 1 + (unsigned)(commit % 5), commit);
}

static void catch_up(contents *model, uint64_t *known, uint64_t commit)
{
    require(commit >= *known);
    while (*known < commit)
        apply_commit(NULL, model, ++*known);
}

static hopvec_index *open_small(bool read_only)
{
    hopvec_options options = HOPVEC_OPTIONS_INIT;
    hopvec_index *index;
    options.cache_bytes = HOPVEC_MIN_CACHE_BYTES;
    options.read_only = read_only;
    require_ok(hopvec_open("file", &options, &index));
    return index;
}

static void start_file(contents *model)
{
    hopvec_index *index = create_index("file", DIM);
    apply_commit(index, model, 1);
    require_ok(commit_number(index, 1));
    hopvec_close(index);
}

static _Noreturn void write_for_ever(const child *process, contents *model, uint64_t commit,
                                     unsigned round)
{
    faults_reset(round % 4 == 0); /* With real syncs, nearly every kill would land in one. */
    child_send(process, commit);
    hopvec_index *index = open_small(false);
    for (;;) {
        apply_commit(index, model, ++commit);
        require_ok(commit_number(index, commit));
        child_send(process, commit);
        if (round % 5 == 1)
            require_ok(hopvec_compact(index, NULL));
        if (round % 5 == 2) {
            unlink("backup");
            require_ok(hopvec_save(index, "backup", NULL));
        }
    }
}

static void a_writer_is_killed_at_random(void **state)
{
    (void)state;
    contents model = {0};
    uint64_t known = 1, seed = 1;
    unsigned rounds = scaled(100, 5);
    start_file(&model);
    for (unsigned round = 0; round < rounds; round++) {
        describe_case("round %u", round);
        child process;
        if (child_start(&process))
            write_for_ever(&process, &model, known, round);
        uint64_t acknowledged = child_await(&process);
        if (round % 2)
            acknowledged = child_await(&process);
        sleep_microseconds(random_below(&seed, 12000));
        acknowledged = child_kill(&process, acknowledged);

        if (file_exists("backup")) {
            hopvec_index *backup = open_index("backup", true);
            catch_up(&model, &known, committed_number(backup));
            require_contents(backup, &model);
            hopvec_close(backup);
            require(unlink("backup") == 0);
        }
        hopvec_index *index = open_small(round % 3);
        uint64_t commit = committed_number(index);
        require(commit == acknowledged || commit == acknowledged + 1);
        catch_up(&model, &known, commit);
        require_contents(index, &model);
        hopvec_close(index);
        require(count_files(".") <= 3); /* It, and at most one draft of it and of the backup. */
    }
    require(known > rounds / 2);
}

static _Noreturn void follow(const child *process, contents *model, uint64_t last, unsigned pause)
{
    float query[DIM], distance;
    hopvec_index *index = open_small(true);
    child_send(process, 0);
    for (uint64_t known = 1, id; known < last; sleep_microseconds(pause)) {
        bool changed;
        size_t found;
        require_ok(hopvec_refresh(index, &changed));
        require(changed || committed_number(index) == known);
        catch_up(model, &known, committed_number(index));
        require_contents(index, model);
        make_vector(1, DIM, query);
        require_ok(hopvec_search(index, query, DIM, 1, NULL, &id, &distance, &found));
        require(found == 1 && model->recipes[id] && committed_number(index) == known);
    }
    child_exit();
}

static void readers_follow_a_writer(void **state)
{
    (void)state;
    contents model = {0};
    uint64_t last = scaled(150, 25);
    child readers[3];
    start_file(&model);
    hopvec_index *stale = open_small(true);
    contents first = model;
    for (unsigned nth = 0; nth < COUNT_OF(readers); nth++) {
        if (child_start(&readers[nth]))
            follow(&readers[nth], &model, last, nth * 20000);
        child_await(&readers[nth]);
    }
    hopvec_index *index = open_small(false), *second;
    require_error(hopvec_open("file", NULL, &second), HOPVEC_BUSY, "busy");
    for (uint64_t commit = 2; commit <= last; commit++) {
        apply_commit(index, &model, commit);
        require_ok(commit_number(index, commit));
        if (commit % 20 == 0)
            require_ok(hopvec_compact(index, NULL));
    }
    for (unsigned nth = 0; nth < COUNT_OF(readers); nth++)
        child_join(&readers[nth]);
    require_contents(stale, &first);
    hopvec_close(stale);
    hopvec_close(index);
}

/* A limit on the size of files stands in for a full disk, with the system's own errors. */
static void a_full_disk_leaves_the_last_commit(void **state)
{
    (void)state;
    contents model = {0};
    start_file(&model);
    child process;
    if (child_start(&process)) {
        struct rlimit unlimited, limit;
        contents committed = model;
        hv_io_replace(NULL);
        signal(SIGXFSZ, SIG_IGN);
        require(getrlimit(RLIMIT_FSIZE, &unlimited) == 0);
        limit = (struct rlimit){file_size("file") + 100000, unlimited.rlim_max};
        require(setrlimit(RLIMIT_FSIZE, &limit) == 0);
        hopvec_index *index = open_small(false);
        require_error(add_recipes(index, &model, IDS, 400, 5000, NULL), HOPVEC_IO, "file: ");
        require_error(commit_number(index, 2), HOPVEC_IO, "could not write");
        limit.rlim_cur = 100000;
        require(setrlimit(RLIMIT_FSIZE, &limit) == 0);
        require_error(hopvec_save(index, "copy", NULL), HOPVEC_IO, "copy: ");
        require(file_contents("file", &committed, NULL) && count_files(".") == 1);
        require_contents(index, &model);
        require(setrlimit(RLIMIT_FSIZE, &unlimited) == 0);
        require_ok(commit_number(index, 2));
        require(file_contents("file", &model, NULL));
        require_error(hopvec_save(index, "missing/copy", NULL), HOPVEC_NOT_FOUND, "missing/copy");
        child_exit();
    }
    child_join(&process);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        scratch_test(a_writer_is_killed_at_random), /* 200 kills between the two. */
        portable_test(a_writer_is_killed_at_random),
        scratch_test(readers_follow_a_writer),
        portable_test(readers_follow_a_writer),
        scratch_test(a_full_disk_leaves_the_last_commit),
    };
    return run_scratch_tests(tests, argc, argv);
}
