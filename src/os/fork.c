/* The process's fork handlers. */
#if defined(_AIX)
#define _ALL_SOURCE 1
#endif

#include "os/fork.h"

#include "os/gate.h"
#include "os/lock.h"

static pthread_once_t once = PTHREAD_ONCE_INIT;
static pthread_mutex_t forking = PTHREAD_MUTEX_INITIALIZER; /* One thread closes the gate. */
static hv_gate gate;
static _Thread_local unsigned depth;

static pthread_mutex_t watchers_mutex = PTHREAD_MUTEX_INITIALIZER;
static hv_fork_watcher *watchers;

/* A thread that defers forks can still fork, from a crash handler. It must not wait for itself. */
static void before_fork(void)
{
    if (depth)
        return;
    pthread_mutex_lock(&forking);
    hv_gate_close(&gate);
    hv_locks_before_fork();
}

static void in_parent(void)
{
    if (depth)
        return;
    hv_locks_after_fork(false);
    hv_gate_open(&gate);
    pthread_mutex_unlock(&forking);
}

static void in_child(void)
{
    if (depth)
        return;
    hv_locks_after_fork(true);
    hv_gate_init(&gate);
    pthread_mutex_unlock(&forking);
    for (hv_fork_watcher *watcher = watchers; watcher; watcher = watcher->next)
        watcher->in_child(watcher->context);
}

static void install_handlers(void)
{
    hv_gate_init(&gate);
    (void)pthread_atfork(before_fork, in_parent, in_child);
}

#if defined(_AIX) /* Other systems do this themselves for a library that is unloaded. */
__attribute__((destructor)) static void remove_handlers(void)
{
    (void)pthread_atfork_unregister_np(NULL, before_fork, in_parent, in_child, 0);
}
#endif

void hv_defer_forks(void)
{
    if (depth == 0) {
        pthread_once(&once, install_handlers);
        hv_gate_enter(&gate);
    }
    depth++;
}

void hv_allow_forks(void)
{
    if (--depth == 0)
        hv_gate_leave(&gate);
}

bool hv_defers_forks(void)
{
    return depth > 0;
}

void hv_watch_forks(hv_fork_watcher *watcher)
{
    hv_defer_forks();
    pthread_mutex_lock(&watchers_mutex);
    watcher->next = watchers;
    watcher->link = &watchers;
    if (watchers)
        watchers->link = &watcher->next;
    watchers = watcher;
    pthread_mutex_unlock(&watchers_mutex);
    hv_allow_forks();
}

void hv_unwatch_forks(hv_fork_watcher *watcher)
{
    hv_defer_forks();
    pthread_mutex_lock(&watchers_mutex);
    if (watcher->link) {
        *watcher->link = watcher->next;
        if (watcher->next)
            watcher->next->link = watcher->link;
        watcher->link = NULL;
    }
    pthread_mutex_unlock(&watchers_mutex);
    hv_allow_forks();
}
