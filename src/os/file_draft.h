/* A draft is a file that gets its name only when it is complete. Paths are absolute. Functions
 * that give an int give 0 or an errno, and EAGAIN if someone else is drafting the same path. */
#ifndef HOPVEC_OS_FILE_DRAFT_H
#define HOPVEC_OS_FILE_DRAFT_H

#include "os/lock.h"

typedef struct hv_draft {
    bool named;     /* It has a temporary name. */
    bool published; /* It has its real name. */
    bool replaces;
    dev_t replaced_device;
    ino_t replaced_inode;
} hv_draft;

/* Opens `lock` as the writer of a draft for `path`. `original` is the file that it will be a copy
 * of, or NULL; nobody gets rights to the draft that they lack there. With `replaces` the original
 * is at `path`, and otherwise nothing may be. After a failure too, discard the draft and close the
 * lock. */
int hv_draft_open(hv_draft *draft, hv_lock *lock, const char *path, const hv_lock *original,
                  bool replaces);

/* Gives a draft its name, atomically and durably. After a failure it is not published, unless it
 * has replaced a file and only the folder's sync failed. */
int hv_draft_publish(hv_draft *draft, const hv_lock *lock, const char *path);

/* The same for a closed file that the caller wrote under a name of its own. These two paths may be
 * relative. EEXIST if something is at `path`. After a failure, remove `temporary`. */
int hv_publish_file(const char *temporary, const char *path);

/* Harmless once the draft is published. */
void hv_draft_discard(hv_draft *draft, const char *path);

/* Removes the draft that a killed process left for `path`. `writer` is that file's, or NULL. */
void hv_draft_sweep(const char *path, const hv_lock *writer);

#endif
