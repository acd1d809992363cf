/* Files in a host that has closed a standard stream, whose number the next file would take. */
#include "support/support.h"

#include "os/lock.h"
#include "os/scratch.h"

#include <fcntl.h>
#include <unistd.h>

#define GENERATION 7

static void with_each_stream_closed(void (*test)(int stream))
{
    write_file("file", "", 0);
    for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++) {
        child process;
        if (child_start(&process)) {
            test(stream);
            child_exit();
        }
        child_join(&process);
    }
}

static void require_apart(int fd, int stream)
{
    require(fd > STDERR_FILENO && fcntl(fd, F_GETFD) == FD_CLOEXEC);
    require(fcntl(stream, F_GETFD) == -1);
}

static void open_each_kind(int stream)
{
    hv_lock lock;
    int scratch;
    close(stream);
    require(hv_lock_open(&lock, "file", O_RDWR, 0) == 0);
    require_apart(lock.fd, stream);
    require(hv_open_scratch("file", &scratch) == 0);
    require_apart(scratch, stream);
    hv_lock_close(&lock);
}

static void no_file_takes_its_number(void **state)
{
    (void)state;
    with_each_stream_closed(open_each_kind);
}

/* A forked child takes locks of its own, so the process that looks is forked first. */
static void open_a_writer_beside_a_reader(int stream)
{
    for (int holds = 0; holds < 2; holds++) {
        hv_lock reader, writer;
        child onlooker;
        if (child_start(&onlooker)) {
            child_await(&onlooker);
            require(hv_lock_open(&writer, "file", O_RDWR, 0) == 0);
            require(hv_lock_has_readers(&writer, GENERATION, GENERATION));
            require(hv_lock_has_readers(&writer, 1, GENERATION - 1) == !holds);
            child_exit();
        }
        require(hv_lock_open(&reader, "file", O_RDONLY, 0) == 0 && hv_lock_arrive(&reader) == 0);
        require(!holds || hv_lock_hold(&reader, GENERATION) == 0);
        close(stream);
        require(hv_lock_open(&writer, "file", O_RDWR, 0) == 0);
        child_send(&onlooker, 0);
        child_join(&onlooker);
        hv_lock_close(&writer);
        hv_lock_close(&reader);
        require(open("/dev/null", O_RDWR) == stream);
    }
}

static void a_reader_keeps_its_lock(void **state)
{
    (void)state;
    with_each_stream_closed(open_a_writer_beside_a_reader);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        in_both_ways(no_file_takes_its_number),
        in_both_ways(a_reader_keeps_its_lock),
    };
    return run_scratch_tests(tests, argc, argv);
}
