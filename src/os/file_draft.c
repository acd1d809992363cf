/* Drafts. On Linux one has no name at all, so a kill leaves nothing. Elsewhere each path has one
 * temporary name, which only the holder of that file's writer lock may remove. */
#define _GNU_SOURCE
#include "os/file_draft.h"

#include "os/file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define SUFFIX ".hopvec-draft"
#define MAX_STEM 200 /* With the suffix, within the usual 255 bytes of a name. */
#define DRAFT_PATH_BYTES (HV_PATH_BYTES + sizeof SUFFIX)
#define DESCRIPTOR_PATH_BYTES 32

static void temporary_name(const char *path, char temporary[DRAFT_PATH_BYTES])
{
    size_t length = strlen(path);
    size_t stem_start = (size_t)(strrchr(path, '/') - path) + 1;
    if (length > stem_start + MAX_STEM) {
        length = stem_start + MAX_STEM;
        while (length > stem_start && (path[length] & 0xc0) == 0x80) /* Keep UTF-8 whole. */
            length--;
    }
    snprintf(temporary, DRAFT_PATH_BYTES, "%.*s" SUFFIX, (int)length, path);
}

void hv_draft_sweep(const char *path, const hv_lock *writer)
{
    char temporary[DRAFT_PATH_BYTES];
    struct stat status;
    temporary_name(path, temporary);
    if (lstat(temporary, &status) != 0 || !S_ISREG(status.st_mode))
        return;
    if (writer && hv_lock_check_path(writer, temporary) == 0) { /* Published, but not unlinked. */
        unlink(temporary);
        return;
    }
    hv_lock lock;
    if (hv_lock_open(&lock, temporary, O_RDWR | O_NOFOLLOW, 0) == 0 && hv_lock_writer(&lock) == 0 &&
        hv_lock_check_path(&lock, temporary) == 0)
        unlink(temporary);
    hv_lock_close(&lock);
}

static void descriptor_path(const hv_lock *lock, char path[DESCRIPTOR_PATH_BYTES])
{
    snprintf(path, DESCRIPTOR_PATH_BYTES, "/proc/self/fd/%d", lock->fd);
}

static bool open_nameless(hv_lock *lock, const char *path, mode_t mode)
{
#ifdef O_TMPFILE
    char name[HV_PATH_BYTES];
    hv_folder_of(path, name);
    if (hv_lock_is_portable() || hv_lock_open(lock, name, O_RDWR | O_TMPFILE, mode) != 0)
        return false;
    descriptor_path(lock, name); /* Without /proc it could never be given a name. */
    if (hv_lock_check_path(lock, name) == 0 && hv_lock_writer(lock) == 0)
        return true;
    hv_lock_close(lock);
#else
    (void)lock;
    (void)path;
    (void)mode;
#endif
    return false;
}

static int open_named(hv_draft *draft, hv_lock *lock, const char *path, mode_t mode)
{
    char temporary[DRAFT_PATH_BYTES];
    temporary_name(path, temporary);
    int error = hv_lock_open(lock, temporary, O_RDWR | O_CREAT | O_EXCL, mode);
    if (error)
        return error == EEXIST ? EAGAIN : error;
    error = hv_lock_writer(lock);
    if (error == EAGAIN || hv_lock_check_path(lock, temporary) != 0)
        return EAGAIN; /* Swept before we could lock it. */
    draft->named = true;
    return error;
}

/* Only root can give a file away, so the owner and group are kept as far as we may. */
static int copy_permissions(const hv_lock *from, const hv_lock *to)
{
    struct stat status;
    if (fstat(from->fd, &status) != 0)
        return errno;
    mode_t mode = status.st_mode & 0777;
    if (fchown(to->fd, status.st_uid, status.st_gid) != 0 &&
        fchown(to->fd, (uid_t)-1, status.st_gid) != 0)
        mode &= ~(mode_t)070 | (mode & 07) << 3; /* Another group gets no more than everyone. */
    return fchmod(to->fd, mode) == 0 || errno == EPERM ? 0 : errno; /* FAT has no modes. */
}

static int check_absent(const char *path)
{
    struct stat status;
    if (lstat(path, &status) == 0)
        return EEXIST;
    return errno == ENOENT ? 0 : errno;
}

int hv_draft_open(hv_draft *draft, hv_lock *lock, const char *path, const hv_lock *replaces)
{
    *draft = (hv_draft){.replaces = replaces != NULL};
    lock->fd = -1;
    int error = replaces ? hv_lock_check_path(replaces, path) : check_absent(path);
    if (error)
        return error;
    hv_draft_sweep(path, replaces);
    mode_t mode = replaces ? 0600 : 0666;
    if (!open_nameless(lock, path, mode))
        error = open_named(draft, lock, path, mode);
    if (error || !replaces)
        return error;
    draft->replaced_device = replaces->device;
    draft->replaced_inode = replaces->inode;
    return copy_permissions(replaces, lock);
}

static int give_name(const hv_lock *lock, const char *path)
{
    char source[DESCRIPTOR_PATH_BYTES];
    descriptor_path(lock, source);
    return linkat(AT_FDCWD, source, AT_FDCWD, path, AT_SYMLINK_FOLLOW) == 0 ? 0 : errno;
}

int hv_draft_publish(hv_draft *draft, const hv_lock *lock, const char *path)
{
    char temporary[DRAFT_PATH_BYTES];
    temporary_name(path, temporary);
    int error;
    if (draft->replaces) {
        hv_lock replaced = {.device = draft->replaced_device, .inode = draft->replaced_inode};
        error = hv_lock_check_path(&replaced, path);
        if (!error && !draft->named) { /* Only a rename replaces, and it starts from a name. */
            error = give_name(lock, temporary);
            draft->named = !error;
        }
    } else if (!draft->named) {
        return give_name(lock, path);
    } else if (link(temporary, path) == 0) {
        hv_draft_discard(draft, path);
        return 0;
    } else { /* No hard links here. The temporary name keeps other drafts of this path out. */
        error = check_absent(path);
    }
    if (error)
        return error;
    if (rename(temporary, path) != 0)
        return errno;
    draft->named = false;
    return 0;
}

void hv_draft_discard(hv_draft *draft, const char *path)
{
    if (!draft->named)
        return;
    char temporary[DRAFT_PATH_BYTES];
    temporary_name(path, temporary);
    unlink(temporary);
    draft->named = false;
}
