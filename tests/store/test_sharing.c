/* One file among handles, processes and forks, with Linux's locks and with POSIX's. */
#include "store/blobs.h"

#include "os/lock.h"
#include "store/header.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define LAST 200

static hv_file *new_file(const char *path)
{
    hv_file *file = create_blobs(path, BLOB);
    commit_version(file, LAST, 1);
    return file;
}

/* How many copies of the blobs the file has room for. */
static uint64_t copies(void)
{
    return (file_size("file") - HV_BLOCKS_START) / (LAST * (uint64_t)BLOB);
}

static void require_elsewhere(hopvec_status status)
{
    child process;
    if (child_start(&process)) {
        require_error(try_open_blobs("file", false), status, NULL);
        child_exit();
    }
    child_join(&process);
}

static int next_descriptor(void)
{
    int fd = open(".", O_RDONLY);
    close(fd);
    return fd;
}

static void a_second_writer_is_busy(void **state)
{
    (void)state;
    int first_free = next_descriptor();
    hv_file_close(new_file("file"));
    hv_file *reader = open_blobs("file", true), *writer = open_blobs("file", false);
    require(symlink("file", "symbolic") == 0 && link("file", "hard") == 0);
    for (int round = 0; round < 20; round++) { /* Each of these closes a handle of the file. */
        require_error(try_open_blobs("file", false), HOPVEC_BUSY, "file: is busy");
        require_error(try_open_blobs("symbolic", false), HOPVEC_BUSY, "busy");
        require_error(try_open_blobs("hard", false), HOPVEC_BUSY, "busy");
        require_ok(try_open_blobs("file", true));
    }
    require(next_descriptor() <= first_free + 2);
    require_elsewhere(HOPVEC_BUSY);
    hv_file_close(writer);
    require_elsewhere(HOPVEC_OK);
    require_ok(try_open_blobs("file", false));
    hv_file_close(reader);
    require(next_descriptor() == first_free);
}

static void a_reader_keeps_its_commit_and_costs_one_copy(void **state)
{
    (void)state;
    hv_file *writer = new_file("file");
    child process;
    if (child_start(&process)) {
        hv_file *reader = open_blobs("file", true);
        require_ok(try_open_blobs("file", true)); /* Its close must not drop the other's lock. */
        child_send(&process, 0);
        uint64_t newest = child_await(&process);
        require(common_version(reader, LAST) == 1);
        require_ok(hv_file_refresh(reader, NULL, NULL));
        require(common_version(reader, LAST) == newest);
        child_exit();
    }
    child_await(&process);
    for (uint32_t version = 2; version <= 30; version++)
        commit_version(writer, LAST, version);
    require(copies() == 3);
    hv_file_close(writer);
    writer = open_blobs("file", false);
    for (uint32_t version = 31; version <= 40; version++)
        commit_version(writer, LAST, version);
    child_send(&process, 40);
    child_join(&process);
    hv_file_close(writer);
}

static void a_killed_process_holds_nothing_back(void **state)
{
    (void)state;
    hv_file_close(new_file("file"));
    child process;
    if (child_start(&process)) {
        open_blobs("file", true);
        commit_version(open_blobs("file", false), LAST, 2);
        child_send(&process, 0);
        child_await(&process);
        child_exit();
    }
    child_await(&process);
    require_error(try_open_blobs("file", false), HOPVEC_BUSY, "busy");
    child_kill(&process, 0);
    hv_file *writer = open_blobs("file", false);
    for (uint32_t version = 3; version <= 10; version++)
        commit_version(writer, LAST, version);
    require(copies() == 2);
    hv_file_close(writer);
}

static void a_forked_child_reads_and_cannot_harm_the_writer(void **state)
{
    (void)state;
    hv_file *writer = new_file("file"), *draft = create_blobs("draft", BLOB);
    for (uint64_t key = 0; key <= LAST; key++)
        require_ok(put_blob(writer, key, 2, BLOB));
    child process;
    if (child_start(&process)) {
        require(hv_file_inherited(writer) && common_version(writer, LAST) == 2);
        require_error(put_blob(writer, 1, 3, BLOB), HOPVEC_READ_ONLY, "process");
        require_error(commit_blobs(writer), HOPVEC_READ_ONLY, "process");
        require_error(rollback_blobs(writer), HOPVEC_READ_ONLY, "process");
        hv_file_close(writer);
        hv_file_close(draft);
        child_exit();
    }
    child_join(&process);
    require_elsewhere(HOPVEC_BUSY);
    require_ok(commit_blobs(writer));
    require_ok(commit_blobs(draft));
    require(common_version(writer, LAST) == 2);

    if (child_start(&process)) { /* Nor does it keep the next writer out. */
        child_await(&process);
        child_exit();
    }
    hv_file_close(writer);
    require_ok(try_open_blobs("file", false));
    child_send(&process, 0);
    child_join(&process);
    hv_file_close(draft);
}

static void a_forked_reader_keeps_its_commit_when_its_parent_moves_on(void **state)
{
    (void)state;
    hv_file *writer = new_file("file"), *reader = open_blobs("file", true);
    child process;
    if (child_start(&process)) {
        if (hv_lock_is_portable()) /* There a child inherits no lock, and must take its own. */
            require_ok(hv_file_refresh(reader, NULL, NULL));
        hv_file_close(writer);
        child_send(&process, 0);
        child_await(&process);
        require(common_version(reader, LAST) == 1);
        require_ok(hv_file_refresh(reader, NULL, NULL));
        require(common_version(reader, LAST) == 6);
        child_exit();
    }
    child_await(&process);
    for (uint32_t version = 2; version <= 6; version++) {
        commit_version(writer, LAST, version);
        require_ok(hv_file_refresh(reader, NULL, NULL));
    }
    child_send(&process, 0);
    child_join(&process);
    hv_file_close(reader);
    hv_file_close(writer);
}

static hv_file *replace(hv_file *old, uint32_t version)
{
    hv_file *file;
    require_ok(hv_file_create(NULL, old, BLOB, blob_memory(), &file));
    require(!hv_file_published(file));
    commit_version(file, LAST, version);
    require(hv_file_published(file));
    hv_file_close(old);
    return file;
}

static void readers_and_writers_race_without_harm(void **state)
{
    (void)state;
    uint32_t versions = scaled(400, 60);
    hv_file *writer = new_file("file");
    child readers[3];
    for (size_t nth = 0; nth < COUNT_OF(readers); nth++) {
        if (!child_start(&readers[nth]))
            continue;
        hv_file *reader = open_blobs("file", true);
        child_send(&readers[nth], 0);
        for (uint32_t seen = 1; seen < versions;) {
            require_ok(hv_file_refresh(reader, NULL, NULL));
            require(get_blob(reader, 0) >= seen);
            seen = common_version(reader, LAST);
            if (try_open_blobs("file", false) != HOPVEC_BUSY)
                child_send(&readers[nth], 1);
            sleep_microseconds((unsigned)nth * 500);
        }
        child_send(&readers[nth], 0);
        child_exit();
    }
    for (size_t nth = 0; nth < COUNT_OF(readers); nth++)
        child_await(&readers[nth]);
    for (uint32_t version = 2; version <= versions; version++) {
        if (version % 10 == 0)
            writer = replace(writer, version);
        else
            commit_version(writer, LAST, version);
    }
    for (size_t nth = 0; nth < COUNT_OF(readers); nth++) {
        require(child_await(&readers[nth]) == 0);
        child_join(&readers[nth]);
    }
    hv_file_close(writer);
}

static void replacing_survives_links_and_chdir_and_keeps_permissions(void **state)
{
    (void)state;
    require(mkdir("real", 0777) == 0 && mkdir("elsewhere", 0777) == 0);
    hv_file_close(new_file("real/file"));
    require(chmod("real/file", 0640) == 0 && symlink("real/file", "file") == 0);
    hv_file *writer = open_blobs("file", false), *reader = open_blobs("file", true);
    require(chdir("elsewhere") == 0);
    writer = replace(writer, 2);
    require(common_version(reader, LAST) == 1);
    require_ok(hv_file_refresh(reader, NULL, NULL));
    require(common_version(reader, LAST) == 2);
    require(count_files(".") == 0 && chdir("..") == 0 && count_files("real") == 1);

    struct stat status;
    require(lstat("file", &status) == 0 && S_ISLNK(status.st_mode));
    require(stat("file", &status) == 0 && (status.st_mode & 0777) == 0640);
    require_elsewhere(HOPVEC_BUSY);

    hv_file *other = create_blobs("other", BLOB); /* A reader follows a link that is switched. */
    commit_version(other, LAST, 9);
    hv_file_close(other);
    require(unlink("file") == 0);
    require_ok(hv_file_refresh(reader, NULL, NULL));
    require(common_version(reader, LAST) == 2 && symlink("other", "file") == 0);
    require_ok(hv_file_refresh(reader, NULL, NULL));
    require(common_version(reader, LAST) == 9);
    hv_file_close(reader);
    hv_file_close(writer);
}

static void nothing_else_is_ever_overwritten(void **state)
{
    (void)state;
    hv_file *late = create_blobs("file", BLOB);
    require(!file_exists("file"));
    write_file("file", "mine", 4);
    require_error(commit_blobs(late), HOPVEC_EXISTS, "file");
    hv_file_close(late);
    require(symlink("nowhere", "dangling") == 0);
    require_error(hv_file_create("file", NULL, BLOB, blob_memory(), &late), HOPVEC_EXISTS, "file");
    require_error(hv_file_create("dangling", NULL, BLOB, blob_memory(), &late), HOPVEC_EXISTS, "");
    require_error(try_open_blobs("file", false), HOPVEC_CORRUPT, "not a hopvec index");

    hv_file *writer = new_file("index");
    require_ok(hv_file_create(NULL, writer, BLOB, blob_memory(), &late));
    require(rename("file", "index") == 0);
    require_error(commit_blobs(late), HOPVEC_IO, "another file is at its path");
    hv_file_close(late);
    require_error(hv_file_create(NULL, writer, BLOB, blob_memory(), &late), HOPVEC_IO, "another");
    hv_file_close(writer);
    require(file_size("index") == 4 && count_files(".") == 2);
}

static void drafts_do_not_pile_up(void **state)
{
    (void)state;
    char name[251];
    memset(name, 'n', sizeof name - 1);
    name[sizeof name - 1] = '\0';
    hv_file_close(new_file("file"));
    for (int round = 0; round < 3; round++) {
        child process;
        if (child_start(&process)) {
            hv_file *draft;
            require_ok(
                hv_file_create(NULL, open_blobs("file", false), BLOB, blob_memory(), &draft));
            create_blobs(name, BLOB);
            child_send(&process, 0);
            child_await(&process);
            child_exit();
        }
        child_await(&process);
        child_kill(&process, 0);
        require(count_files(".") <= 3);
    }
    require_ok(try_open_blobs("file", false));
    hv_file_close(new_file(name));
    require(count_files(".") == 2);

    require(link("file", "file.hopvec-draft") == 0); /* Killed just after publishing. */
    hv_file *writer = open_blobs("file", false);
    require(count_files(".") == 2 && common_version(writer, LAST) == 1);
    require_elsewhere(HOPVEC_BUSY);
    hv_file_close(writer);
}

static void a_reader_needs_no_right_to_write(void **state)
{
    (void)state;
    hv_file_close(new_file("file"));
    require(chmod("file", 0444) == 0 && chmod(".", 0555) == 0);
    take_call_count(FAULT_WRITE);
    take_call_count(FAULT_SYNC);
    hv_file *reader = open_blobs("file", true);
    require_ok(hv_file_refresh(reader, NULL, NULL));
    require(common_version(reader, LAST) == 1 && count_files(".") == 1);
    require((fcntl(next_descriptor() - 1, F_GETFL) & O_ACCMODE) == O_RDONLY);
    hv_file_close(reader);
    require(take_call_count(FAULT_WRITE) == 0 && take_call_count(FAULT_SYNC) == 0);
    require(chmod(".", 0700) == 0);
}

static void a_closed_standard_stream_is_not_reused(void **state)
{
    (void)state;
    child process;
    if (child_start(&process)) {
        close(STDOUT_FILENO);
        hv_file *writer = new_file("file");
        require(write(STDOUT_FILENO, "log line\n", 9) < 0);
        hv_file_close(writer);
        child_exit();
    }
    child_join(&process);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        in_both_ways(a_second_writer_is_busy),
        in_both_ways(a_reader_keeps_its_commit_and_costs_one_copy),
        in_both_ways(a_killed_process_holds_nothing_back),
        in_both_ways(a_forked_child_reads_and_cannot_harm_the_writer),
        in_both_ways(a_forked_reader_keeps_its_commit_when_its_parent_moves_on),
        in_both_ways(readers_and_writers_race_without_harm),
        in_both_ways(replacing_survives_links_and_chdir_and_keeps_permissions),
        in_both_ways(nothing_else_is_ever_overwritten),
        in_both_ways(drafts_do_not_pile_up),
        in_both_ways(a_reader_needs_no_right_to_write),
        in_both_ways(a_closed_standard_stream_is_not_reused),
    };
    return run_scratch_tests(tests, argc, argv);
}
