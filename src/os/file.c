/* Reading, writing and syncing files: short transfers and signals end here. */
#define _DARWIN_C_SOURCE
#include "os/file.h"

#include "base/error.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

_Static_assert(sizeof(off_t) == 8, "file offsets must have 64 bits");
#ifdef PATH_MAX
_Static_assert(PATH_MAX <= HV_PATH_BYTES, "realpath needs PATH_MAX bytes");
#endif

/* How file systems say that they have no such operation. */
static bool is_unsupported(int error)
{
    return error == ENOTSUP || error == ENOTTY || error == EINVAL;
}

static int sync_all(int fd)
{
#if defined(__APPLE__)
    /* Here fsync stops at the drive's cache, so its success must not hide a failure of this. */
    int result = fcntl(fd, F_FULLFSYNC);
    if (result == 0 || !is_unsupported(errno))
        return result;
#endif
    return fsync(fd);
}

#if defined(__linux__)
static const hv_io system_io = {pread, pwrite, fdatasync, ftruncate, sync_all};
#else
static const hv_io system_io = {pread, pwrite, sync_all, ftruncate, sync_all};
#endif
static const hv_io *current_io = &system_io;

void hv_io_replace(const hv_io *io)
{
    current_io = io ? io : &system_io;
}

int hv_read_at(int fd, void *buffer, size_t size, uint64_t offset, size_t *got)
{
    for (*got = 0; *got < size;) {
        ssize_t moved =
            current_io->read(fd, (char *)buffer + *got, size - *got, (off_t)(offset + *got));
        if (moved > 0)
            *got += (size_t)moved;
        else if (moved == 0)
            break;
        else if (errno != EINTR)
            return errno;
    }
    return 0;
}

void hv_read_ahead(int fd, size_t size, uint64_t offset)
{
#if defined(__APPLE__)
    struct radvisory range = {.ra_offset = (off_t)offset, .ra_count = (int)size};
    (void)fcntl(fd, F_RDADVISE, &range);
#elif defined(POSIX_FADV_WILLNEED)
    (void)posix_fadvise(fd, (off_t)offset, (off_t)size, POSIX_FADV_WILLNEED);
#else
    (void)fd;
    (void)size;
    (void)offset;
#endif
}

int hv_write_at(int fd, const void *data, size_t size, uint64_t offset)
{
    for (size_t done = 0; done < size;) {
        ssize_t moved =
            current_io->write(fd, (const char *)data + done, size - done, (off_t)(offset + done));
        if (moved > 0)
            done += (size_t)moved;
        else if (moved == 0)
            return ENOSPC;
        else if (errno != EINTR)
            return errno;
    }
    return 0;
}

static int sync_with(int (*call)(int), int fd)
{
    while (call(fd) != 0)
        if (errno != EINTR)
            return errno;
    return 0;
}

int hv_sync(int fd)
{
    return sync_with(current_io->sync, fd);
}

int hv_sync_all(int fd)
{
    return sync_with(current_io->sync_all, fd);
}

int hv_truncate(int fd, uint64_t size)
{
    while (current_io->truncate(fd, (off_t)size) != 0)
        if (errno != EINTR)
            return errno;
    return 0;
}

int hv_size_of(int fd, uint64_t *size)
{
    struct stat status;
    *size = 0;
    if (fstat(fd, &status) != 0)
        return errno;
    *size = (uint64_t)status.st_size;
    return 0;
}

int hv_leave_standard_streams(int *fd)
{
    if (*fd > STDERR_FILENO)
        return 0;
    int low = *fd;
#if defined(__linux__) /* In one step, as a child would share the file's locks. */
    *fd = fcntl(low, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
#else /* AIX 7.2 TL2 has no F_DUPFD_CLOEXEC. */
    if ((*fd = fcntl(low, F_DUPFD, STDERR_FILENO + 1)) >= 0)
        (void)fcntl(*fd, F_SETFD, FD_CLOEXEC);
#endif
    close(low);
    return *fd < 0 ? EMFILE : 0;
}

void hv_folder_of(const char *path, char folder[HV_PATH_BYTES])
{
    const char *slash = strrchr(path, '/');
    snprintf(folder, HV_PATH_BYTES, "%.*s", slash && slash != path ? (int)(slash - path) : 1, path);
}

int hv_open_folder(const char *path, int *folder)
{
    char name[HV_PATH_BYTES];
    hv_folder_of(path, name);
    *folder = open(name, O_RDONLY | O_CLOEXEC);
    return *folder >= 0 || errno == EACCES ? 0 : errno; /* It may be writable and not readable. */
}

int hv_sync_folder(int folder)
{
    int error = folder < 0 ? 0 : hv_sync_all(folder);
    return error == EBADF || is_unsupported(error) ? 0 : error; /* AIX does not sync folders. */
}

int hv_absolute_path(const char *path, bool resolve, char absolute[HV_PATH_BYTES])
{
    if (path[0] == '\0')
        return ENOENT;
    if (resolve)
        return realpath(path, absolute) ? 0 : errno;
    size_t length = 0;
    if (path[0] != '/') {
        if (!getcwd(absolute, HV_PATH_BYTES))
            return errno;
        length = strlen(absolute);
        if (length > 1)
            absolute[length++] = '/';
    }
    if (strlen(path) >= HV_PATH_BYTES - length)
        return ENAMETOOLONG;
    memcpy(absolute + length, path, strlen(path) + 1);
    return 0;
}

hopvec_status hv_system_failure(int error, const char *name, const char *action)
{
    char reason[128];
    if (strerror_r(error, reason, sizeof reason) != 0)
        snprintf(reason, sizeof reason, "error %d", error);
    hv_set_message("%.700s: could not %s: %s", name, action, reason);
    switch (error) {
    case ENOENT:
        return HOPVEC_NOT_FOUND;
    case EEXIST:
        return HOPVEC_EXISTS;
    case EROFS:
        return HOPVEC_READ_ONLY;
    case ENOMEM:
        return HOPVEC_NO_MEMORY;
    default:
        return HOPVEC_IO;
    }
}
