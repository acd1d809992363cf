/* What most tests need: cmocka, status checks, seeded numbers, a scratch folder and processes. */
#ifndef HOPVEC_TESTS_SUPPORT_H
#define HOPVEC_TESTS_SUPPORT_H

#include "hopvec.h"
#include "support/barrier.h"

#include <setjmp.h>
#include <stdarg.h>
#include <sys/types.h>

#include <cmocka.h>

#define COUNT_OF(array) (sizeof(array) / sizeof(array)[0])

/* Fails the test. In a child process or another thread, where cmocka cannot, it aborts. */
_Noreturn void fail_at(const char *file, int line, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Names the case, for any failure that follows. */
void describe_case(const char *format, ...) __attribute__((format(printf, 1, 2)));

void check_status(hopvec_status status, hopvec_status expected, const char *words, const char *call,
                  const char *file, int line);

/* These three work in any thread or process. */
#define require(condition) ((condition) ? (void)0 : fail_at(__FILE__, __LINE__, "%s", #condition))
#define require_ok(call) check_status(call, HOPVEC_OK, NULL, #call, __FILE__, __LINE__)
#define require_error(call, status, words)                                                         \
    check_status(call, status, words, #call, __FILE__, __LINE__)

/* `quick` under HOPVEC_TEST_QUICK=1, which emulators and sanitizers set. */
unsigned scaled(unsigned full, unsigned quick);

uint64_t random_next(uint64_t *state);
uint32_t random_below(uint64_t *state, size_t bound);

/* Zeroed, and never NULL. */
void *allocate(size_t count, size_t size);

/* Each test runs in an empty folder of its own. Syncs do nothing there, until faults_reset(). */
int enter_scratch(void **state);
int leave_scratch(void **state);
#define scratch_test(test) cmocka_unit_test_setup_teardown(test, enter_scratch, leave_scratch)

/* The same, with only the file calls that POSIX promises, as on AIX. */
int enter_portable_scratch(void **state);
#define portable_test(test)                                                                        \
    ((struct CMUnitTest){#test " (portable)", test, enter_portable_scratch, leave_scratch, NULL})

#define in_both_ways(test) scratch_test(test), portable_test(test)

/* Runs the tests whose names match the first argument, or all. */
#define run_scratch_tests(tests, argc, argv)                                                       \
    (cmocka_set_test_filter((argc) > 1 ? (argv)[1] : NULL),                                        \
     cmocka_run_group_tests(tests, NULL, NULL))

uint8_t *read_file(const char *path, size_t *size);
void write_file(const char *path, const void *data, size_t size);
void patch_file(const char *path, uint64_t offset, const void *data, size_t size);
uint64_t file_size(const char *path);
bool file_exists(const char *path);
unsigned count_files(const char *folder);

/* A forked process, and a pipe each way. */
typedef struct child {
    pid_t pid;
    int from;
    int to;
} child;

/* True in the child, which must end with child_exit(). */
bool child_start(child *process);
_Noreturn void child_exit(void);

/* Between the two processes. Receiving gives false once the other has gone. */
void child_send(const child *process, uint64_t value);
bool child_receive(const child *process, uint64_t *value);
uint64_t child_await(const child *process);

/* Requires that it exits cleanly. */
void child_join(child *process);

/* Requires that it was still running. Gives the last value that it sent, or `otherwise`. */
uint64_t child_kill(child *process, uint64_t otherwise);

void sleep_microseconds(unsigned count);

#endif
