/* Drafts. Each path has one temporary name, which only the holder of that file's writer lock may
 * remove. On Linux a draft has no name at all until it is complete, so a kill leaves nothing. */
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

static int set_mode(int fd, mode_t mode)
{
    return fchmod(fd, mode) == 0 || errno == EPERM ? 0 : errno; /* FAT has no modes. */
}

/* Gives a file the original's group. If that is refused, the group that it has gets no more of
 * `mode` than everyone. */
static mode_t copy_group(int fd, const struct stat *original, mode_t mode)
{
    if (fchown(fd, (uid_t)-1, original->st_gid) == 0)
        return mode;
    return mode & (~(mode_t)070 | (original->st_mode & 07) << 3);
}

/* Only root can give a file away, so the owner is kept as far as we may. */
static int copy_permissions(int fd, const struct stat *original)
{
    mode_t mode = original->st_mode & 0777;
    if (fchown(fd, original->st_uid, original->st_gid) != 0)
        mode = copy_group(fd, original, mode);
    return set_mode(fd, mode);
}

/* For a file that was created with the original's mode, and so has what the umask left of it. */
static int limit_permissions(int fd, const struct stat *original)
{
    struct stat status;
    if (fstat(fd, &status) != 0)
        return errno;
    bool group_matters = (original->st_mode >> 3 ^ original->st_mode) & 06;
    if (status.st_gid == original->st_gid || !group_matters)
        return 0;
    return set_mode(fd, copy_group(fd, original, status.st_mode & 0777));
}

static int check_absent(const char *path)
{
    struct stat status;
    if (lstat(path, &status) == 0)
        return EEXIST;
    return errno == ENOENT ? 0 : errno;
}

int hv_draft_open(hv_draft *draft, hv_lock *lock, const char *path, const hv_lock *original,
                  bool replaces)
{
    struct stat model = {.st_mode = 0666};
    *draft = (hv_draft){.replaces = replaces};
    lock->fd = -1;
    if (original && fstat(original->fd, &model) != 0)
        return errno;
    int error = original && replaces ? hv_lock_check_path(original, path) : check_absent(path);
    if (error)
        return error;
    hv_draft_sweep(path, replaces ? original : NULL);
    mode_t mode = 0600 | (replaces ? 0 : model.st_mode & 066);
    if (!open_nameless(lock, path, mode))
        error = open_named(draft, lock, path, mode);
    if (error || !original)
        return error;
    draft->replaced_device = original->device;
    draft->replaced_inode = original->inode;
    return replaces ? copy_permissions(lock->fd, &model) : limit_permissions(lock->fd, &model);
}

/* A file's link count is part of the file, not of its folder. On btrfs, and on ext4 without a
 * journal, a power cut empties or removes a file that was last synced while it had no name. So a
 * draft is synced under its temporary name before the real one can reach the disk. */
static int sync_under_temporary_name(hv_draft *draft, const hv_lock *lock, const char *temporary)
{
    char source[DESCRIPTOR_PATH_BYTES];
    descriptor_path(lock, source);
    if (!draft->named && linkat(AT_FDCWD, source, AT_FDCWD, temporary, AT_SYMLINK_FOLLOW) != 0)
        return errno == EEXIST ? EAGAIN : errno;
    draft->named = true;
    return hv_sync_all(lock->fd);
}

static void remove_temporary_name(hv_draft *draft, const char *temporary)
{
    unlink(temporary);
    draft->named = false;
}

static int give_real_name(hv_draft *draft, const hv_lock *lock, const char *temporary,
                          const char *path)
{
    int error;
    if (draft->replaces) {
        hv_lock replaced = {.device = draft->replaced_device, .inode = draft->replaced_inode};
        error = hv_lock_check_path(&replaced, path);
    } else if (link(temporary, path) == 0) {
        draft->published = true;
        error = hv_sync_all(lock->fd);
        remove_temporary_name(draft, temporary);
        return error;
    } else { /* No hard links here. The temporary name keeps other drafts of this path out. */
        error = check_absent(path);
    }
    if (error)
        return error;
    if (rename(temporary, path) != 0)
        return errno;
    draft->named = false;
    draft->published = true;
    return 0;
}

static int publish(hv_draft *draft, const hv_lock *lock, const char *temporary, const char *path)
{
    int folder;
    int error = hv_open_folder(path, &folder); /* First, as there may be no descriptor to spare. */
    if (!error)
        error = sync_under_temporary_name(draft, lock, temporary);
    if (!error)
        error = give_real_name(draft, lock, temporary, path);
    if (!error)
        error = hv_sync_folder(folder);
    if (folder >= 0)
        close(folder);
    if (error && draft->published && !draft->replaces) {
        if (hv_lock_check_path(lock, path) == 0)
            unlink(path);
        draft->published = false;
    }
    return error;
}

int hv_draft_publish(hv_draft *draft, const hv_lock *lock, const char *path)
{
    char temporary[DRAFT_PATH_BYTES];
    temporary_name(path, temporary);
    return publish(draft, lock, temporary, path);
}

int hv_publish_file(const char *temporary, const char *path)
{
    char absolute[HV_PATH_BYTES];
    int error = hv_absolute_path(path, false, absolute);
    if (error)
        return error;
    /* AIX syncs only through a writable descriptor, but the umask may have forbidden one. */
    int flags = access(temporary, W_OK) == 0 ? O_RDWR : O_RDONLY;
    hv_draft draft = {.named = true};
    hv_lock lock;
    error = hv_lock_open(&lock, temporary, flags, 0);
    if (!error)
        error = publish(&draft, &lock, temporary, absolute);
    hv_lock_close(&lock);
    return error;
}

void hv_draft_discard(hv_draft *draft, const char *path)
{
    if (!draft->named)
        return;
    char temporary[DRAFT_PATH_BYTES];
    temporary_name(path, temporary);
    remove_temporary_name(draft, temporary);
}
