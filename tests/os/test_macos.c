/* What macOS does with files, compiled here against stand-ins for its system calls. This tests the
 * logic, and says nothing of how macOS itself behaves. */
#include "hopvec.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cmocka.h>

#define F_RDADVISE 44
#define F_FULLFSYNC 51

struct radvisory {
    off_t ra_offset;
    int ra_count;
};

typedef struct machine {
    int full_error, plain_error; /* What the next sync of each kind fails with, or 0. */
    int full_syncs, plain_syncs;
    struct radvisory advice;
} machine;

static machine fake;

static int fail_once(int *error)
{
    errno = *error;
    *error = 0;
    return errno ? -1 : 0;
}

static int fake_fcntl(int fd, int command, ...)
{
    if (command == F_FULLFSYNC) {
        fake.full_syncs++;
        return fail_once(&fake.full_error);
    }
    assert_true(command == F_RDADVISE || command == F_DUPFD || command == F_SETFD);
    va_list arguments;
    va_start(arguments, command);
    int result = 0;
    if (command == F_RDADVISE)
        fake.advice = *va_arg(arguments, struct radvisory *);
    else
        result = fcntl(fd, command, va_arg(arguments, int));
    va_end(arguments);
    return result;
}

static int fake_fsync(int fd)
{
    (void)fd;
    fake.plain_syncs++;
    return fail_once(&fake.plain_error);
}

#undef __linux__
#define __APPLE__ 1
#define fcntl fake_fcntl
#define fsync fake_fsync
#include "os/file.c" /* NOLINT(bugprone-suspicious-include) */
#undef fcntl

static void only_a_file_system_without_full_syncs_gets_a_plain_one(void **state)
{
    (void)state;
    int (*const syncs[])(int) = {hv_sync, hv_sync_all, hv_sync_folder};
    for (size_t i = 0; i < sizeof syncs / sizeof *syncs; i++) {
        for (int error = 0; error < 128; error++) {
            if (error == EBADF) /* Which is forgiven for a folder. */
                continue;
            bool lacks = error == ENOTSUP || error == ENOTTY || error == EINVAL;
            fake = (machine){.full_error = error};
            assert_int_equal(syncs[i](3), lacks || error == EINTR ? 0 : error);
            assert_int_equal(fake.full_syncs, error == EINTR ? 2 : 1);
            assert_int_equal(fake.plain_syncs, lacks);
        }
    }
}

static void only_a_folder_may_have_no_sync_at_all(void **state)
{
    (void)state;
    const machine without = {.full_error = ENOTSUP, .plain_error = ENOTSUP};
    fake = without;
    assert_int_equal(hv_sync(3), ENOTSUP);
    fake = without;
    assert_int_equal(hv_sync_folder(3), 0);
    fake = (machine){.full_error = ENOTSUP, .plain_error = EIO};
    assert_int_equal(hv_sync_folder(3), EIO);
}

static void reading_ahead_names_its_bytes(void **state)
{
    (void)state;
    hv_read_ahead(3, 7000, (uint64_t)5 << 32);
    assert_int_equal(fake.advice.ra_offset, (uint64_t)5 << 32);
    assert_int_equal(fake.advice.ra_count, 7000);
}

static void a_file_leaves_a_standard_stream_by_the_oldest_calls(void **state)
{
    (void)state;
    close(STDIN_FILENO);
    int fd = open("/dev/null", O_RDONLY);
    assert_int_equal(fd, STDIN_FILENO);
    assert_int_equal(hv_leave_standard_streams(&fd), 0);
    assert_true(fd > STDERR_FILENO);
    assert_int_equal(fcntl(fd, F_GETFD), FD_CLOEXEC);
    assert_int_equal(fcntl(STDIN_FILENO, F_GETFD), -1);
    close(fd);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_a_file_system_without_full_syncs_gets_a_plain_one),
        cmocka_unit_test(only_a_folder_may_have_no_sync_at_all),
        cmocka_unit_test(reading_ahead_names_its_bytes),
        cmocka_unit_test(a_file_leaves_a_standard_stream_by_the_oldest_calls),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
