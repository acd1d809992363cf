/* What operators and their limits do to an index file: removing and restoring it under a writer,
 * leaving readers idle, restricting its mode, and running out of descriptors. */
#include "support/contents.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#define IDS 300
#define DIM 768 /* So that the index outgrows the smallest cache. */

static hopvec_index *open_with_cache(const char *path, size_t cache_bytes)
{
    hopvec_options options = HOPVEC_OPTIONS_INIT;
    hopvec_index *index;
    options.cache_bytes = cache_bytes;
    require_ok(hopvec_open(path, &options, &index));
    return index;
}

static void make_file(contents *model, uint32_t dim, size_t ids)
{
    hopvec_index *index = create_index("file", dim);
    *model = (contents){0};
    require_ok(add_recipes(index, model, 0, ids, 1, NULL));
    require_ok(commit_number(index, 1));
    hopvec_close(index);
}

/* As `cp` does it: the file stays the same one. */
static void copy_over(const char *from, const char *to)
{
    size_t size;
    uint8_t *bytes = read_file(from, &size);
    int fd = open(to, O_WRONLY | O_CREAT | O_TRUNC, 0666);
    require(fd >= 0 && write(fd, bytes, size) == (ssize_t)size && close(fd) == 0);
    free(bytes);
}

static void require_same_bytes(const char *one, const char *other)
{
    size_t size, other_size;
    uint8_t *bytes = read_file(one, &size), *other_bytes = read_file(other, &other_size);
    require(size == other_size && memcmp(bytes, other_bytes, size) == 0);
    free(bytes);
    free(other_bytes);
}

static void a_commit_to_a_file_that_is_gone_fails(void **state)
{
    (void)state;
    enum {
        REMOVED,
        REMOVED_BUT_FOR_A_LINK,
        REPLACED,
        MOVED_ASIDE_AND_REPLACED,
        WAYS
    };
    for (int way = 0; way < WAYS; way++) {
        describe_case("way %d", way);
        contents model;
        make_file(&model, 8, 50);
        copy_over("file", "backup");
        copy_over("file", "pristine");
        require(way != REMOVED_BUT_FOR_A_LINK || link("file", "aside") == 0);
        hopvec_index *index = open_index("file", false);
        change_randomly(index, &model, 60, 20, 1);
        require(way != MOVED_ASIDE_AND_REPLACED || rename("file", "aside") == 0);
        require((way < REPLACED ? unlink("file") : rename("backup", "file")) == 0);
        for (int again = 0; again < 2; again++)
            require_error(commit_number(index, 2), HOPVEC_IO,
                          way < REPLACED ? "file: was removed" : "file: was replaced");
        require(hopvec_compact(index, NULL) != HOPVEC_OK);
        require_ok(hopvec_save(index, "saved", NULL));
        hopvec_close(index);
        require(file_contents("saved", &model, NULL) && unlink("saved") == 0);
        require(file_exists("file") == (way >= REPLACED));
        if (way >= REPLACED)
            require_same_bytes("file", "pristine");
        unlink("file");
        unlink("aside");
    }
}

static void a_file_that_is_only_renamed_takes_commits(void **state)
{
    (void)state;
    contents model;
    make_file(&model, 8, 50);
    hopvec_index *index = open_index("file", false);
    require(rename("file", "renamed") == 0);
    change_randomly(index, &model, 60, 20, 1);
    require_ok(commit_number(index, 2));
    require(file_contents("renamed", &model, NULL));
    hopvec_close(index);
}

typedef enum backup_kind {
    OF_AN_EARLIER_COMMIT,
    OF_THIS_COMMIT, /* Its header is the writer's own. */
    SAVED,
    BACKUP_KINDS
} backup_kind;

/* Leaves a writer with changes, some already in the file, and the backup copied over that. */
static hopvec_index *restore_under_a_writer(backup_kind kind, size_t cache_bytes, contents *model)
{
    make_file(model, DIM, IDS);
    hopvec_index *index = open_with_cache("file", cache_bytes);
    copy_over("file", "backup");
    change_randomly(index, model, IDS, 5, 1);
    require_ok(commit_number(index, 2));
    if (kind == OF_THIS_COMMIT)
        copy_over("file", "backup");
    if (kind == SAVED) {
        require(unlink("backup") == 0);
        require_ok(hopvec_save(index, "backup", NULL));
    }
    require_ok(hopvec_warm(index, NULL));
    change_randomly(index, model, IDS, 30, 2);
    require_ok(hopvec_flush(index));
    copy_over("backup", "file");
    return index;
}

static void a_backup_copied_over_the_file_is_left_alone(void **state)
{
    (void)state;
    for (backup_kind kind = 0; kind < BACKUP_KINDS; kind++) {
        for (int first = 0; first < 4; first++) {
            describe_case("backup %d, first call %d", kind, first);
            contents model;
            hopvec_index *index = restore_under_a_writer(kind, 64 << 20, &model);
            for (int call = first; call < 3; call++)
                require_error(call == 0   ? commit_number(index, 3)
                              : call == 1 ? hopvec_rollback(index)
                                          : hopvec_compact(index, NULL),
                              HOPVEC_IO, "file: was overwritten");
            require_ok(hopvec_save(index, "saved", NULL));
            hopvec_close(index);
            require_same_bytes("file", "backup");
            require(file_contents("saved", &model, NULL));
            require(unlink("saved") == 0 && unlink("file") == 0);
        }
    }
}

static void a_writer_that_evicts_stops_and_saves_what_it_has(void **state)
{
    (void)state;
    for (backup_kind kind = 0; kind < BACKUP_KINDS; kind++) {
        describe_case("backup %d", kind);
        contents model;
        hopvec_index *index = restore_under_a_writer(kind, HOPVEC_MIN_CACHE_BYTES, &model);
        require_error(add_recipes(index, &model, IDS, IDS, 9000, NULL), HOPVEC_IO, "overwritten");
        require_error(hopvec_save(index, "saved", NULL), HOPVEC_CORRUPT, "saved has the rest");
        hopvec_close(index);
        require_same_bytes("file", "backup");

        hopvec_salvage_stats stats = HOPVEC_SALVAGE_STATS_INIT;
        require_ok(hopvec_salvage("saved", "salvaged", NULL, NULL, &stats));
        require(stats.saved > 100 && stats.saved + stats.lost == count_ids(&model));
        index = open_index("salvaged", true);
        for (size_t id = 0; id < MAX_IDS; id++)
            model.recipes[id] *= hopvec_contains(index, id);
        require_contents(index, &model);
        hopvec_close(index);
        require(unlink("saved") == 0 && unlink("salvaged") == 0 && unlink("file") == 0);
    }
}

static void a_file_cut_short_takes_no_commit(void **state)
{
    (void)state;
    contents model;
    make_file(&model, 8, 50);
    hopvec_index *index = open_index("file", false);
    require_ok(hopvec_warm(index, NULL));
    require(truncate("file", (off_t)file_size("file") / 2) == 0);
    change_randomly(index, &model, 50, 3, 1);
    require_error(commit_number(index, 2), HOPVEC_IO, "truncated");
    hopvec_close(index);
}

static void replace_with_a_short_writer(contents *model, size_t ids, uint64_t *seed)
{
    hopvec_index *index = open_index("file", false);
    for (size_t nth = 0; nth < ids / 200; nth++)
        require_ok(
            add_recipe(index, model, random_below(seed, ids), 1 + random_below(seed, 1 << 30)));
    require_ok(hopvec_commit(index, NULL, 0));
    hopvec_close(index);
}

/* Each commit that a reader holds costs at most one more copy, whichever writer made it. */
static void idle_readers_cost_one_copy_each(void **state)
{
    (void)state;
    size_t ids = scaled(1000, 200);
    contents model, first, lagging;
    uint64_t seed = 1;
    make_file(&model, 8, ids);
    first = model;
    uint64_t fresh = file_size("file");
    hopvec_index *idle = open_index("file", true);
    for (unsigned round = 0; round < scaled(100, 30); round++)
        replace_with_a_short_writer(&model, ids, &seed);
    require(file_size("file") <= 3 * fresh);

    hopvec_index *follower = open_index("file", true);
    lagging = model;
    for (unsigned round = 1; round <= scaled(100, 30); round++) {
        replace_with_a_short_writer(&model, ids, &seed);
        if (round % 7)
            continue;
        require_contents(follower, &lagging);
        require_ok(hopvec_refresh(follower, NULL));
        lagging = model;
    }
    require(file_size("file") <= fresh * 9 / 2);
    require_contents(idle, &first);
    hopvec_close(idle);
    hopvec_close(follower);
}

static mode_t mode_of(const char *path)
{
    struct stat status;
    require(stat(path, &status) == 0);
    return status.st_mode & 0777;
}

static void a_copy_is_no_wider_than_its_original(void **state)
{
    (void)state;
    static const mode_t cases[][3] = {/* The original, the umask and the copy. */
                                      {0600, 022, 0600},
                                      {0640, 022, 0640},
                                      {0666, 022, 0644},
                                      {0644, 077, 0600},
                                      {0440, 0, 0640}};
    contents model;
    make_file(&model, 8, 20);
    for (size_t nth = 0; nth < COUNT_OF(cases); nth++) {
        describe_case("mode %o", (unsigned)cases[nth][0]);
        require(chmod("file", cases[nth][0]) == 0);
        mode_t before = umask(cases[nth][1]);
        hopvec_index *index = open_index("file", true);
        require_ok(hopvec_save(index, "saved", NULL));
        hopvec_close(index);
        require(mode_of("saved") == cases[nth][2] && unlink("saved") == 0);
        require_ok(hopvec_salvage("file", "saved", NULL, NULL, NULL));
        require(mode_of("saved") == cases[nth][2] && unlink("saved") == 0);
        umask(before);
    }
}

static void a_copy_is_not_opened_to_another_group(void **state)
{
    (void)state;
    contents model;
    struct stat status;
    make_file(&model, 8, 20);
    if (geteuid() != 0 || chown("file", 1, 1) != 0)
        skip();
    require(chmod("file", 0640) == 0 && chmod(".", 0777) == 0);
    hopvec_index *index = open_index("file", true);
    require_ok(hopvec_save(index, "by-root", NULL));
    require(stat("by-root", &status) == 0 && status.st_gid == 1 && mode_of("by-root") == 0640);
    child process;
    if (child_start(&process)) {
        require(setgid(2) == 0 && setuid(1) == 0);
        require_ok(hopvec_save(index, "by-an-outsider", NULL));
        require(mode_of("by-an-outsider") == 0600);
        child_exit();
    }
    child_join(&process);
    hopvec_close(index);
}

static void a_call_short_of_descriptors_leaves_nothing(void **state)
{
    (void)state;
    contents model;
    make_file(&model, 8, 20);
    child process;
    if (child_start(&process)) {
        hopvec_options options = {sizeof options, .dim = 8, .cache_bytes = 1 << 20};
        hopvec_index *index = open_index("file", false), *created = NULL;
        struct rlimit limit;
        require(getrlimit(RLIMIT_NOFILE, &limit) == 0);
        limit.rlim_cur = 64;
        require(setrlimit(RLIMIT_NOFILE, &limit) == 0);
        int last = -1;
        for (int fd; (fd = dup(STDERR_FILENO)) >= 0;)
            last = fd;
        close(last); /* One to spare. */
        require_error(hopvec_save(index, "new", NULL), HOPVEC_IO, strerror(EMFILE));
        require(count_files(".") == 1);
        require_error(hopvec_create("new", &options, &created), HOPVEC_IO, strerror(EMFILE));
        require_error(hopvec_compact(index, NULL), HOPVEC_IO, strerror(EMFILE));
        require(count_files(".") == 1);
        change_randomly(index, &model, 20, 5, 1);
        require_ok(commit_number(index, 2));
        require(file_contents("file", &model, NULL));
        child_exit();
    }
    child_join(&process);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        in_both_ways(a_commit_to_a_file_that_is_gone_fails),
        scratch_test(a_file_that_is_only_renamed_takes_commits),
        scratch_test(a_backup_copied_over_the_file_is_left_alone),
        scratch_test(a_writer_that_evicts_stops_and_saves_what_it_has),
        scratch_test(a_file_cut_short_takes_no_commit),
        in_both_ways(idle_readers_cost_one_copy_each),
        in_both_ways(a_copy_is_no_wider_than_its_original),
        in_both_ways(a_copy_is_not_opened_to_another_group),
        in_both_ways(a_call_short_of_descriptors_leaves_nothing),
    };
    return run_scratch_tests(tests, argc, argv);
}
