/* Forks. A child has only the thread that forked, so it inherits the other threads' work half
 * done and their locks taken. Work that no child could undo defers forks; the rest is undone in the
 * child by a watcher. */
#ifndef HOPVEC_OS_FORK_H
#define HOPVEC_OS_FORK_H

#include <stdbool.h>

/* A fork waits until no thread is between these two. They nest. Between them, never call a filter
 * or a store callback, which may be waiting for the thread that forks, and wait for no thread that
 * may itself be about to defer forks. */
void hv_defer_forks(void);
void hv_allow_forks(void);

/* Whether the calling thread is between them. */
bool hv_defers_forks(void);

typedef struct hv_fork_watcher {
    /* Runs in the child before fork() returns. It must not allocate or free. */
    void (*in_child)(void *context);
    void *context;
    struct hv_fork_watcher *next;
    struct hv_fork_watcher **link; /* The pointer to it in the list; NULL if it is not there. */
} hv_fork_watcher;

void hv_watch_forks(hv_fork_watcher *watcher);

/* Harmless if it is not watching. */
void hv_unwatch_forks(hv_fork_watcher *watcher);

#endif
