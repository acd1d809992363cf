/* An open index file and its advisory locks: one writer, and readers that each announce the commit
 * that they hold. Locks die with their process. Functions that give an int give 0 or an errno. */
#ifndef HOPVEC_OS_LOCK_H
#define HOPVEC_OS_LOCK_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#define HV_MAX_GENERATION ((uint64_t)1 << 61)

/* Must not move while it is open. */
typedef struct hv_lock {
    int fd; /* -1 when closed. */
    dev_t device;
    ino_t inode;
    nlink_t names; /* How many it had when we last saw it at its path. */
    pid_t process;

    bool writer;
    bool arriving;
    uint64_t generation; /* The commit that it holds, or 0. */

    /* Only where locks belong to the process. */
    bool listed;
    int shared[2]; /* The process's read-only and writable descriptors of this file, or -1. */
    struct hv_lock *next;
} hv_lock;

/* Takes open()'s flags and mode. Anything but a regular file gives EISDIR or ENODEV. */
int hv_lock_open(hv_lock *lock, const char *path, int flags, mode_t mode);

/* Harmless if it is closed. In a forked child it leaves the parent's locks alone. */
void hv_lock_close(hv_lock *lock);

/* EAGAIN if there is another writer. */
int hv_lock_writer(hv_lock *lock);

/* A reader arrives, reads the header, and then holds the commit that it found there. In between it
 * counts as a reader of every commit. */
int hv_lock_arrive(hv_lock *lock);
int hv_lock_hold(hv_lock *lock, uint64_t generation);

/* Whether anyone may be reading a commit from `first` to `last`. True when in doubt. */
bool hv_lock_has_readers(const hv_lock *lock, uint64_t first, uint64_t last);

/* True in a forked child of the process that opened it. */
bool hv_lock_inherited(const hv_lock *lock);

/* 0 if `path` leads to this file, ESTALE if to another. */
int hv_lock_check_path(const hv_lock *lock, const char *path);

/* 0 if those who open this file later will see what is written to it: it is at `path`, or has been
 * renamed and left that empty. ENOENT if it has been removed, ESTALE if another has its path. */
int hv_lock_check_kept(hv_lock *lock, const char *path);

/* Around a fork. Where a child inherits no locks, it takes its readers' again. */
void hv_locks_before_fork(void);
void hv_locks_after_fork(bool in_child);

/* For tests: use only what POSIX promises, as on AIX. Call it while no file is open. */
void hv_lock_use_portable(bool enabled);
bool hv_lock_is_portable(void);

#endif
