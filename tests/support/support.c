/* Status checks, seeded numbers, scratch folders and child processes. */
#include "support/support.h"

#include "base/hash.h"
#include "os/lock.h"
#include "support/faults.h"

#include <dirent.h>
#include <fcntl.h>
#include <ftw.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define CHILD_SECONDS 600 /* So that a failed test leaves no process behind for long. */

static _Thread_local bool runs_the_test;
static char current_case[256];
static char scratch[1024];

void describe_case(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(current_case, sizeof current_case, format, arguments);
    va_end(arguments);
}

void fail_at(const char *file, int line, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    fprintf(stderr, "%s:%d: ", file, line);
    vfprintf(stderr, format, arguments);
    fprintf(stderr, "\n  case: %s\n  last error: %s\n", current_case, hopvec_last_error());
    va_end(arguments);
    if (runs_the_test)
        _fail(file, line);
    abort();
}

void check_status(hopvec_status status, hopvec_status expected, const char *words, const char *call,
                  const char *file, int line)
{
    if (status != expected)
        fail_at(file, line, "%s gave status %d, not %d", call, status, expected);
    if (words && !strstr(hopvec_last_error(), words))
        fail_at(file, line, "the message of %s lacks \"%s\"", call, words);
}

unsigned scaled(unsigned full, unsigned quick)
{
    const char *value = getenv("HOPVEC_TEST_QUICK");
    return value && strcmp(value, "1") == 0 ? quick : full;
}

uint64_t random_next(uint64_t *state)
{
    return *state = hv_mix(*state);
}

uint32_t random_below(uint64_t *state, size_t bound)
{
    return (uint32_t)((random_next(state) >> 32) * bound >> 32);
}

void *allocate(size_t count, size_t size)
{
    void *block = calloc(count ? count : 1, size);
    require(block);
    return block;
}

int enter_scratch(void **state)
{
    (void)state;
    const char *base = getenv("TMPDIR");
    snprintf(scratch, sizeof scratch, "%s/hopvec-test-XXXXXX", base ? base : "/tmp");
    runs_the_test = true;
    current_case[0] = '\0';
    faults_reset(false);
    return mkdtemp(scratch) ? chdir(scratch) : -1;
}

int enter_portable_scratch(void **state)
{
    hv_lock_use_portable(true);
    return enter_scratch(state);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
    (void)status;
    (void)kind;
    (void)walk;
    return remove(path);
}

int leave_scratch(void **state)
{
    (void)state;
    hv_lock_use_portable(false);
    return chdir("/") || nftw(scratch, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

uint8_t *read_file(const char *path, size_t *size)
{
    *size = file_size(path);
    uint8_t *data = allocate(*size, 1);
    int fd = open(path, O_RDONLY);
    require(fd >= 0 && read(fd, data, *size) == (ssize_t)*size && close(fd) == 0);
    return data;
}

void write_file(const char *path, const void *data, size_t size)
{
    unlink(path); /* Some file systems flush a file that is truncated and rewritten. */
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL, 0666);
    require(fd >= 0 && write(fd, data, size) == (ssize_t)size && close(fd) == 0);
}

void patch_file(const char *path, uint64_t offset, const void *data, size_t size)
{
    int fd = open(path, O_WRONLY);
    require(fd >= 0 && pwrite(fd, data, size, (off_t)offset) == (ssize_t)size && close(fd) == 0);
}

uint64_t file_size(const char *path)
{
    struct stat status;
    require(stat(path, &status) == 0);
    return (uint64_t)status.st_size;
}

bool file_exists(const char *path)
{
    struct stat status;
    return lstat(path, &status) == 0;
}

unsigned count_files(const char *folder)
{
    DIR *listing = opendir(folder);
    unsigned count = 0;
    require(listing);
    for (struct dirent *entry; (entry = readdir(listing));)
        count += strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0;
    closedir(listing);
    return count;
}

bool child_start(child *process)
{
    int up[2], down[2];
    require(pipe(up) == 0 && pipe(down) == 0);
    fflush(NULL);
    process->pid = fork();
    require(process->pid >= 0);
    bool is_child = process->pid == 0;
    process->from = is_child ? down[0] : up[0];
    process->to = is_child ? up[1] : down[1];
    close(is_child ? down[1] : up[1]);
    close(is_child ? up[0] : down[0]);
    if (is_child) {
        static const int caught_by_cmocka[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGSYS};
        for (size_t nth = 0; nth < COUNT_OF(caught_by_cmocka); nth++)
            signal(caught_by_cmocka[nth], SIG_DFL);
        runs_the_test = false;
        alarm(CHILD_SECONDS);
    }
    return is_child;
}

void child_exit(void)
{
    _exit(0);
}

void child_send(const child *process, uint64_t value)
{
    require(write(process->to, &value, sizeof value) == sizeof value);
}

bool child_receive(const child *process, uint64_t *value)
{
    return read(process->from, value, sizeof *value) == sizeof *value;
}

uint64_t child_await(const child *process)
{
    uint64_t value;
    require(child_receive(process, &value));
    return value;
}

void child_join(child *process)
{
    int status;
    require(waitpid(process->pid, &status, 0) == process->pid);
    close(process->from);
    close(process->to);
    require(WIFEXITED(status) && WEXITSTATUS(status) == 0);
}

uint64_t child_kill(child *process, uint64_t otherwise)
{
    int status;
    require(kill(process->pid, SIGKILL) == 0 && waitpid(process->pid, &status, 0) == process->pid);
    require(fcntl(process->from, F_SETFL, O_NONBLOCK) == 0); /* Its own children may live on. */
    for (uint64_t value; child_receive(process, &value);)
        otherwise = value;
    close(process->from);
    close(process->to);
    require(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);
    return otherwise;
}

void sleep_microseconds(unsigned count)
{
    struct timespec time = {count / 1000000, (long)(count % 1000000) * 1000};
    nanosleep(&time, NULL);
}
