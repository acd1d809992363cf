/* The index file on its own: contents, costs, and its header. */
#include "store/blobs.h"

#include "base/little_endian.h"
#include "kernels.h"
#include "os/file.h"
#include "store/header.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define MODEL_KEYS 5000 /* Three levels of the smallest map pages. */

typedef struct versions {
    uint32_t of[MODEL_KEYS];
} versions;

static void require_versions(hv_file *file, const versions *expected)
{
    for (uint64_t key = 0; key < MODEL_KEYS; key++)
        require(get_blob(file, key) == expected->of[key]);
}

static void change_run(hv_file *file, versions *now, size_t blob_bytes, size_t reach,
                       uint64_t *seed)
{
    size_t key = random_below(seed, reach), length = 1 + random_below(seed, 60);
    bool removes = random_below(seed, 4) == 0;
    for (; length-- && key < MODEL_KEYS; key++) {
        now->of[key] = removes ? 0 : 1 + random_below(seed, 1000);
        require_ok(put_blob(file, key, now->of[key], blob_bytes));
        require(get_blob(file, key) == now->of[key]);
    }
}

static void run_model(size_t blob_bytes, unsigned steps)
{
    enum {
        READERS = HV_MAX_OLDER + 4 /* More than the writer tracks separately. */
    };
    versions *all = allocate(READERS + 2, sizeof *all), *now = all + READERS, *committed = now + 1;
    hv_file *readers[READERS], *file = create_blobs("file", blob_bytes);
    require_ok(commit_blobs(file));
    for (size_t nth = 0; nth < READERS; nth++)
        readers[nth] = open_blobs("file", true);
    uint64_t seed = blob_bytes;
    for (unsigned step = 0; step < steps; step++) {
        uint32_t choice = random_below(&seed, 100), nth = random_below(&seed, READERS);
        describe_case("blobs of %zu, step %u, choice %u", blob_bytes, step, choice);
        if (choice < 75) {
            change_run(file, now, blob_bytes, 1 + (size_t)step * MODEL_KEYS / steps, &seed);
        } else if (choice < 90) {
            require_ok(commit_blobs(file));
            *committed = *now;
        } else if (choice < 95) {
            require_versions(readers[nth], &all[nth]);
            require_ok(hv_file_refresh(readers[nth], NULL, NULL));
            all[nth] = *committed;
        } else {
            require_versions(file, now);
            require_ok(choice < 98 ? rollback_blobs(file) : HOPVEC_OK);
            if (choice >= 98) {
                hv_file_close(file);
                file = open_blobs("file", false);
            }
            *now = *committed;
        }
    }
    for (size_t nth = 0; nth < READERS; nth++) {
        require_versions(readers[nth], &all[nth]);
        hv_file_close(readers[nth]);
    }
    hv_file_close(file);
    free(all);
    require(unlink("file") == 0 && allocated_bytes() == 0);
}

static void random_changes_match_an_array(void **state)
{
    (void)state;
    run_model(BLOB, scaled(1500, 200));
    run_model(1216, scaled(500, 100));
    run_model(4160, scaled(300, 50));
}

static void a_get_is_one_read_and_opening_reads_only_maps(void **state)
{
    (void)state;
    hv_file *file = create_blobs("file", BLOB);
    commit_version(file, 2000, 1);
    hv_file_close(file);
    take_call_count(FAULT_READ);
    file = open_blobs("file", true);
    require(take_call_count(FAULT_READ) == 1 + 2 * (16 + 1));
    require(common_version(file, 2000) == 1 && take_call_count(FAULT_READ) == 2000);
    hv_file_close(file);
}

static void a_commit_costs_its_change_and_two_syncs(void **state)
{
    (void)state;
    take_call_count(FAULT_SYNC);
    take_call_count(FAULT_WRITE);
    hv_file *file = create_blobs("file", BLOB);
    commit_version(file, 20000, 1);
    /* A new file is synced with no name, then with each of two, and then its folder is. */
    require(take_call_count(FAULT_SYNC) == 4 && take_call_count(FAULT_WRITE) < 40);
    hv_file_close(file);
    uint64_t size = file_size("file");
    hv_file *reader = open_blobs("file", true);

    file = open_blobs("file", false);
    require_ok(commit_blobs(file));
    require(take_call_count(FAULT_SYNC) == 0 && take_call_count(FAULT_WRITE) == 0);
    for (uint32_t version = 2; version <= 100; version++)
        require_ok(put_blob(file, 7777, version, BLOB));
    require_ok(commit_blobs(file));
    require(take_call_count(FAULT_SYNC) == 2);
    require(file_size("file") == size + 4 * (uint64_t)BLOB); /* It, and one path of the map. */
    require(hv_file_bytes(file) == file_size("file"));

    take_call_count(FAULT_READ);
    require_ok(hv_file_refresh(reader, NULL, NULL));
    require(take_call_count(FAULT_READ) == 2 + 3); /* Headers, and that path. */
    require(get_blob(reader, 7777) == 100);
    hv_file_close(reader);
    hv_file_close(file);
}

static void churn_stays_near_twice_the_live_blobs(void **state)
{
    (void)state;
    uint64_t keys = scaled(20000, 5000);
    hv_file *file = create_blobs("file", BLOB);
    for (uint32_t version = 1; version <= 8; version++) {
        for (uint64_t key = 1; key <= keys; key++)
            require_ok(put_blob(file, key, version % 2 ? 0 : 99, BLOB));
        commit_version(file, keys, version);
        require(file_size("file") - HV_BLOCKS_START <= keys * BLOB * 205 / 100);
    }
    hv_file_close(file);
}

static void discarded_changes_give_their_space_back(void **state)
{
    (void)state;
    hv_file *file = create_blobs("file", BLOB);
    commit_version(file, 100, 1);
    uint64_t size = file_size("file");
    for (int closes = 0; closes < 2; closes++) {
        for (uint64_t key = 1; key < 3000; key++)
            require_ok(put_blob(file, key, 2, BLOB));
        require(file_size("file") > size);
        if (closes)
            hv_file_close(file);
        else
            require_ok(rollback_blobs(file));
        require(file_size("file") == size);
    }
}

static void memory_is_about_five_bytes_a_blob(void **state)
{
    (void)state;
    uint64_t keys = scaled(100000, 20000);
    hv_file *file = create_blobs("file", BLOB);
    commit_version(file, 10, 1);
    size_t small = allocated_bytes();
    require(small < 20000);
    commit_version(file, keys, 2);
    commit_version(file, keys, 3);
    require(allocated_bytes() - small <= keys * 52 / 10);
    hv_file_close(file);
    require(allocated_bytes() == 0);
}

static void a_failed_sync_refuses_commits_until_rollback(void **state)
{
    (void)state;
    hv_file *file = create_blobs("file", BLOB);
    for (unsigned nth = 1; nth <= 2; nth++) {
        commit_version(file, 50, 1);
        for (uint64_t key = 0; key <= 50; key++)
            require_ok(put_blob(file, key, 2, BLOB));
        fault_arm(FAULT_SYNC, nth, false);
        require_error(commit_blobs(file), HOPVEC_IO, "roll back");
        require(fault_disarm());
        hv_file *reader = open_blobs("file", true);
        for (uint64_t key = 0; key <= 3000; key++)
            require_ok(put_blob(file, key, 3, BLOB));
        require_error(commit_blobs(file), HOPVEC_IO, "roll back");
        require_ok(rollback_blobs(file));
        require(common_version(file, 50) == nth && get_blob(file, 51) == 0);
        commit_version(file, 50, 4);
        commit_version(file, 50, 5);
        require(common_version(reader, 50) == nth);
        hv_file_close(reader);
    }
    hv_file_close(file);
}

static unsigned calls_made;

static ssize_t stutter_read(int fd, void *buffer, size_t size, off_t offset)
{
    errno = EINTR;
    return calls_made++ % 2 ? -1 : pread(fd, buffer, size < 100 ? size : 100, offset);
}

static ssize_t stutter_write(int fd, const void *data, size_t size, off_t offset)
{
    errno = EINTR;
    return calls_made++ % 2 ? -1 : pwrite(fd, data, size < 100 ? size : 100, offset);
}

/* Like AIX, it cannot sync a folder. */
static int stutter_sync(int fd)
{
    struct stat status;
    require(fstat(fd, &status) == 0);
    errno = S_ISDIR(status.st_mode) ? EBADF : EINTR;
    return S_ISDIR(status.st_mode) || calls_made++ % 2 ? -1 : 0;
}

static void signals_and_short_transfers_are_retried(void **state)
{
    (void)state;
    static const hv_io stutter = {stutter_read, stutter_write, stutter_sync, ftruncate,
                                  stutter_sync};
    hv_io_replace(&stutter);
    hv_file *file = create_blobs("file", BLOB);
    commit_version(file, 100, 1);
    commit_version(file, 100, 2);
    hv_file_close(file);
    hv_io_replace(NULL);
    file = open_blobs("file", false);
    require(common_version(file, 100) == 2);
    commit_version(file, 100, 3);
    hv_file_close(file);
}

static void bad_arguments_are_refused(void **state)
{
    (void)state;
    hv_file *file;
    require_error(hv_file_create("file", NULL, 300, blob_memory(), &file), HOPVEC_INVALID, "300");
    require_error(hv_file_create("no/file", NULL, BLOB, blob_memory(), &file), HOPVEC_NOT_FOUND,
                  "no/file");
    require_error(hv_file_create("", NULL, BLOB, blob_memory(), &file), HOPVEC_NOT_FOUND, NULL);
    require_error(try_open_blobs("absent", true), HOPVEC_NOT_FOUND, "absent");
    require(mkdir("folder", 0777) == 0 && mkfifo("fifo", 0666) == 0);
    for (int read_only = 0; read_only < 2; read_only++) {
        require_error(try_open_blobs("folder", read_only), HOPVEC_IO, "folder");
        require_error(try_open_blobs("fifo", read_only), HOPVEC_IO, "not a regular file");
    }
    file = create_blobs("file", BLOB);
    require_error(put_blob(file, 1, 1, 320), HOPVEC_INVALID, "320");
    require_error(put_blob(file, (uint64_t)1 << 40, 1, BLOB), HOPVEC_FULL, "key");
    require(get_blob(file, UINT64_MAX) == 0);
    require_ok(commit_blobs(file));
    hv_file_close(file);
    file = open_blobs("file", true);
    require_error(put_blob(file, 1, 1, BLOB), HOPVEC_READ_ONLY, "file");
    require_error(commit_blobs(file), HOPVEC_READ_ONLY, "file");
    hv_file_close(file);
    require(allocated_bytes() == 0);
}

/* ---- The header ------------------------------------------------------------------------------ */

static uint8_t *two_commits(size_t *size)
{
    hv_file *file = create_blobs("file", BLOB);
    commit_version(file, 20, 1);
    commit_version(file, 20, 2);
    hv_file_close(file);
    return read_file("file", size);
}

static uint32_t version_in_file(bool read_only)
{
    hv_file *file = open_blobs("file", read_only);
    uint32_t version = common_version(file, 20);
    hv_file_close(file);
    return version;
}

static void a_damaged_header_never_gives_the_older_commit(void **state)
{
    (void)state;
    for (uint32_t newest = 2; newest <= 3; newest++) {
        size_t size;
        hv_file *file = create_blobs("file", BLOB);
        for (uint32_t version = 1; version < newest; version++)
            commit_version(file, 20, version);
        uint8_t *older = read_file("file", &size);
        commit_version(file, 20, newest);
        uint8_t *image = read_file("file", &size);
        hv_file_close(file);
        size_t third = newest % 2 ? 2 * HV_HEADER_BYTES : 0; /* As if power had failed here. */
        memcpy(image + third, older + third, HV_HEADER_BYTES);
        write_file("file", image, size);
        for (size_t at = 0; at < HV_BLOCKS_START; at += scaled(1, 37)) {
            uint8_t changed = (uint8_t)(image[at] ^ 1u << at % 8);
            patch_file("file", at, &changed, 1);
            require(version_in_file(true) == newest);
            patch_file("file", at, image + at, 1);
        }
        require(version_in_file(false) == newest);
        free(image);
        image = read_file("file", &size);
        require(memcmp(image, image + HV_HEADER_BYTES, 2 * (size_t)HV_HEADER_BYTES) == 0);
        require(unlink("file") == 0);
        free(image);
        free(older);
    }
}

static void write_with_field(const uint8_t *image, size_t size, size_t at, uint32_t value,
                             bool sealed)
{
    uint8_t copy[HV_HEADER_BYTES];
    memcpy(copy, image, sizeof copy);
    hv_store32(copy + at, value);
    if (sealed)
        hv_store64(copy + sizeof copy - 8, hv_kernels_at(0)->checksum(copy, sizeof copy - 8, 0));
    write_file("file", image, size);
    for (size_t place = 0; place < HV_HEADER_COPIES; place++)
        patch_file("file", place * sizeof copy, copy, sizeof copy);
}

static void newer_formats_are_refused_by_name(void **state)
{
    (void)state;
    size_t size;
    uint8_t *image = two_commits(&size);
    for (int sealed = 0; sealed < 2; sealed++) {
        write_with_field(image, size, 8, 7, sealed);
        require_error(try_open_blobs("file", false), HOPVEC_NEWER_FORMAT, "format version 7");
    }
    write_with_field(image, size, 12, 0x40, true);
    require_error(try_open_blobs("file", true), HOPVEC_NEWER_FORMAT, "features 0x40");
    write_with_field(image, size, 16, 0x40, true);
    require(version_in_file(false) == 2);
    free(image);
}

static void impossible_headers_are_refused(void **state)
{
    (void)state;
    static const uint32_t fields[][2] = {
        {0, 0},           {8, 0},           {20, 0},          {20, 257},  {20, 1 << 20}, {24, 0},
        {28, UINT32_MAX}, {32, 1},          {32, 1 << 30},    {36, 2561}, {40, 3},       {44, 0},
        {40, 1 << 30},    {40, UINT32_MAX}, {44, UINT32_MAX}, {48, 0},    {56, 100},
    };
    size_t size;
    uint8_t *image = two_commits(&size);
    take_peak_bytes();
    for (size_t nth = 0; nth < COUNT_OF(fields); nth++) {
        describe_case("offset %u, value %u", fields[nth][0], fields[nth][1]);
        write_with_field(image, size, fields[nth][0], fields[nth][1], true);
        require_error(try_open_blobs("file", nth % 2), HOPVEC_CORRUPT, "file: ");
    }
    write_with_field(image, size, 200, 1, false);
    require_error(try_open_blobs("file", true), HOPVEC_CORRUPT, "every copy");
    require(take_peak_bytes() < 100000 && allocated_bytes() == 0);
    free(image);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        scratch_test(random_changes_match_an_array),
        portable_test(random_changes_match_an_array),
        scratch_test(a_get_is_one_read_and_opening_reads_only_maps),
        scratch_test(a_commit_costs_its_change_and_two_syncs),
        scratch_test(churn_stays_near_twice_the_live_blobs),
        scratch_test(discarded_changes_give_their_space_back),
        scratch_test(memory_is_about_five_bytes_a_blob),
        scratch_test(a_failed_sync_refuses_commits_until_rollback),
        scratch_test(signals_and_short_transfers_are_retried),
        scratch_test(bad_arguments_are_refused),
        scratch_test(a_damaged_header_never_gives_the_older_commit),
        scratch_test(newer_formats_are_refused_by_name),
        scratch_test(impossible_headers_are_refused),
    };
    return run_scratch_tests(tests, argc, argv);
}
