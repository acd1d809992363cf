/* Byte-range locks, far beyond the end of any file.
 *
 * Linux ties them to the open file. POSIX ties them to the process, which never conflicts with
 * itself and loses them all when it closes any descriptor of the file. There a list of the
 * process's handles settles conflicts, and handles of one file share descriptors until the last
 * one closes. */
#define _GNU_SOURCE
#include "os/lock.h"

#include "os/file.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#define WRITER_BYTE ((uint64_t)1 << 62)
#define ARRIVAL_BYTE (WRITER_BYTE + 1) /* Generation g is this many bytes further on. */

#if defined(__linux__) && defined(F_OFD_SETLK) /* Only some of macOS's SDKs have it. */
#define HAS_FILE_LOCKS true
#define FILE_SETLK F_OFD_SETLK
#define FILE_GETLK F_OFD_GETLK
#else
#define HAS_FILE_LOCKS false
#define FILE_SETLK F_SETLK
#define FILE_GETLK F_GETLK
#endif

static atomic_bool portable;
static pthread_mutex_t list_mutex = PTHREAD_MUTEX_INITIALIZER;
static hv_lock *list;

void hv_lock_use_portable(bool enabled)
{
    atomic_store(&portable, enabled);
}

bool hv_lock_is_portable(void)
{
    return !HAS_FILE_LOCKS || atomic_load(&portable);
}

bool hv_lock_inherited(const hv_lock *lock)
{
    return lock->process != getpid();
}

int hv_lock_check_path(const hv_lock *lock, const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return errno;
    return status.st_dev == lock->device && status.st_ino == lock->inode ? 0 : ESTALE;
}

int hv_lock_check_kept(hv_lock *lock, const char *path)
{
    struct stat status;
    int error = hv_lock_check_path(lock, path);
    if (error == ESTALE)
        return error;
    if (fstat(lock->fd, &status) != 0)
        return errno;
    if (error && (status.st_nlink == 0 || status.st_nlink < lock->names))
        return ENOENT;
    if (!error)
        lock->names = status.st_nlink;
    return 0;
}

/* ---- Bytes ----------------------------------------------------------------------------------- */

static struct flock describe(int type, uint64_t first, uint64_t last)
{
    return (struct flock){.l_type = (short)type,
                          .l_whence = SEEK_SET,
                          .l_start = (off_t)first,
                          .l_len = (off_t)(last - first + 1)};
}

static int set_byte(const hv_lock *lock, int type, uint64_t byte)
{
    struct flock range = describe(type, byte, byte);
    while (fcntl(lock->fd, lock->listed ? F_SETLK : FILE_SETLK, &range) != 0)
        if (errno != EINTR)
            return errno == EACCES ? EAGAIN : errno;
    return 0;
}

static bool same_file(const hv_lock *one, const hv_lock *other)
{
    return one->device == other->device && one->inode == other->inode;
}

/* Whether another handle of this process has locked a byte in the range. Needs the list. */
static bool sibling_has(const hv_lock *lock, uint64_t first, uint64_t last)
{
    for (const hv_lock *other = lock->listed ? list : NULL; other; other = other->next) {
        if (other == lock || !same_file(other, lock) || other->process != lock->process)
            continue;
        uint64_t held = ARRIVAL_BYTE + other->generation;
        if ((other->writer && first == WRITER_BYTE) || (other->arriving && first == ARRIVAL_BYTE) ||
            (other->generation && first <= held && held <= last))
            return true;
    }
    return false;
}

static bool anyone_has(const hv_lock *lock, uint64_t first, uint64_t last)
{
    struct flock range = describe(F_WRLCK, first, last);
    return sibling_has(lock, first, last) ||
           fcntl(lock->fd, lock->listed ? F_GETLK : FILE_GETLK, &range) != 0 ||
           range.l_type != F_UNLCK;
}

static void release_byte(const hv_lock *lock, uint64_t byte)
{
    if (!sibling_has(lock, byte, byte))
        (void)set_byte(lock, F_UNLCK, byte);
}

/* A read-only file system may have no locks, and needs none. */
static int share_byte(const hv_lock *lock, uint64_t byte)
{
    struct statvfs system;
    int error = set_byte(lock, F_RDLCK, byte);
    return error && fstatvfs(lock->fd, &system) == 0 && system.f_flag & ST_RDONLY ? 0 : error;
}

static void enter(const hv_lock *lock)
{
    if (lock->listed)
        pthread_mutex_lock(&list_mutex);
}

static void leave(const hv_lock *lock)
{
    if (lock->listed)
        pthread_mutex_unlock(&list_mutex);
}

int hv_lock_writer(hv_lock *lock)
{
    enter(lock);
    int error =
        sibling_has(lock, WRITER_BYTE, WRITER_BYTE) ? EAGAIN : set_byte(lock, F_WRLCK, WRITER_BYTE);
    lock->writer = !error;
    leave(lock);
    return error;
}

int hv_lock_arrive(hv_lock *lock)
{
    enter(lock);
    int error = share_byte(lock, ARRIVAL_BYTE);
    lock->arriving = !error;
    leave(lock);
    return error;
}

int hv_lock_hold(hv_lock *lock, uint64_t generation)
{
    enter(lock);
    int error = share_byte(lock, ARRIVAL_BYTE + generation);
    lock->generation = error ? 0 : generation;
    lock->arriving = false;
    release_byte(lock, ARRIVAL_BYTE);
    leave(lock);
    return error;
}

bool hv_lock_has_readers(const hv_lock *lock, uint64_t first, uint64_t last)
{
    enter(lock);
    /* In the order that readers take them, so that none slips between the two looks. */
    bool found = anyone_has(lock, ARRIVAL_BYTE, ARRIVAL_BYTE) ||
                 anyone_has(lock, ARRIVAL_BYTE + first, ARRIVAL_BYTE + last);
    leave(lock);
    return found;
}

void hv_locks_before_fork(void)
{
    pthread_mutex_lock(&list_mutex);
}

void hv_locks_after_fork(bool in_child)
{
    for (hv_lock *lock = in_child ? list : NULL; lock; lock = lock->next)
        if (lock->generation && share_byte(lock, ARRIVAL_BYTE + lock->generation) == 0)
            lock->process = getpid();
    pthread_mutex_unlock(&list_mutex);
}

/* ---- Descriptors ----------------------------------------------------------------------------- */

static int open_regular(hv_lock *lock, const char *path, int flags, mode_t mode)
{
    int fd;
    do /* Without O_NONBLOCK, opening a FIFO would wait for ever. */
        fd = open(path, flags | O_CLOEXEC | O_NOCTTY | O_NONBLOCK, mode);
    while (fd < 0 && errno == EINTR);
    if (fd < 0)
        return errno;
    int error = hv_leave_standard_streams(&fd);
    if (error)
        return error;
    struct stat status;
    if (fstat(fd, &status) != 0 || (S_ISREG(status.st_mode) && fcntl(fd, F_SETFL, 0) != 0))
        error = errno;
    else if (!S_ISREG(status.st_mode))
        error = S_ISDIR(status.st_mode) ? EISDIR : ENODEV;
    if (error) {
        close(fd);
        return error;
    }
    lock->fd = fd;
    lock->device = status.st_dev;
    lock->inode = status.st_ino;
    return 0;
}

/* Needs the list. Handles inherited over fork count: closing theirs would drop our locks too. */
static const hv_lock *find_sibling(const hv_lock *lock)
{
    const hv_lock *other = list;
    while (other && !same_file(other, lock))
        other = other->next;
    return other;
}

/* Needs the list. Leaving a standard stream closes a descriptor, and so drops our locks. */
static void restore_readers(const hv_lock *lock)
{
    for (const hv_lock *other = list; other; other = other->next) {
        if (!same_file(other, lock) || hv_lock_inherited(other))
            continue;
        if (other->arriving || other->generation)
            (void)share_byte(other, ARRIVAL_BYTE + (other->arriving ? 0 : other->generation));
    }
}

static int open_listed(hv_lock *lock, const char *path, int flags, mode_t mode)
{
    int writable = (flags & O_ACCMODE) != O_RDONLY;
    struct stat status;
    const hv_lock *sibling = NULL;
    if (!(flags & O_CREAT) && stat(path, &status) == 0) {
        lock->device = status.st_dev;
        lock->inode = status.st_ino;
        sibling = find_sibling(lock);
    }
    if (sibling)
        lock->fd = sibling->shared[writable] >= 0 ? sibling->shared[writable] : sibling->shared[1];
    if (lock->fd < 0) {
        int error = open_regular(lock, path, flags, mode);
        restore_readers(lock);
        if (error)
            return error;
        sibling = find_sibling(lock);
    }
    lock->shared[0] = sibling ? sibling->shared[0] : -1;
    lock->shared[1] = sibling ? sibling->shared[1] : -1;
    lock->listed = true;
    lock->next = list;
    list = lock;
    /* If a rename between stat and open gave us a second descriptor of one kind, the first stays
     * open for good: closing it would drop the siblings' locks. */
    for (hv_lock *other = list; other; other = other->next)
        if (same_file(other, lock) && lock->fd != other->shared[1])
            other->shared[writable] = lock->fd;
    return 0;
}

int hv_lock_open(hv_lock *lock, const char *path, int flags, mode_t mode)
{
    *lock = (hv_lock){.fd = -1, .process = getpid()};
    if (!hv_lock_is_portable())
        return open_regular(lock, path, flags, mode);
    pthread_mutex_lock(&list_mutex);
    int error = open_listed(lock, path, flags, mode);
    pthread_mutex_unlock(&list_mutex);
    return error;
}

static void close_listed(hv_lock *lock)
{
    hv_lock **link = &list;
    while (*link != lock)
        link = &(*link)->next;
    *link = lock->next;
    if (!find_sibling(lock)) {
        for (int kind = 0; kind < 2; kind++)
            if (lock->shared[kind] >= 0)
                close(lock->shared[kind]);
    } else if (!hv_lock_inherited(lock)) {
        if (lock->writer)
            release_byte(lock, WRITER_BYTE);
        if (lock->arriving)
            release_byte(lock, ARRIVAL_BYTE);
        if (lock->generation)
            release_byte(lock, ARRIVAL_BYTE + lock->generation);
    }
}

void hv_lock_close(hv_lock *lock)
{
    if (lock->fd < 0)
        return;
    enter(lock);
    if (lock->listed) {
        close_listed(lock);
    } else {
        /* Forked children share the open file. They must not keep the next writer out, but they do
         * keep the commit that they are reading. */
        if (lock->writer && !hv_lock_inherited(lock))
            release_byte(lock, WRITER_BYTE);
        close(lock->fd);
    }
    leave(lock);
    lock->fd = -1;
}
