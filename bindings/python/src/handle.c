/* Keeps a handle's count of users and its list of cursors right, in a forked child too. */
#include "handle.h"

/* One more in a forked child than in its parent. */
static unsigned long fork_count;

void count_fork(void)
{
    fork_count++;
}

void list_cursor(handle_object *handle, listed_cursor *entry)
{
    entry->next = handle->cursors;
    entry->link = &handle->cursors;
    if (entry->next)
        entry->next->link = &entry->next;
    handle->cursors = entry;
}

static void unlist_cursor(listed_cursor *entry)
{
    entry->cursor = NULL;
    *entry->link = entry->next;
    if (entry->next)
        entry->next->link = entry->link;
}

void forget_forked_users(handle_object *handle)
{
    if (handle->forks == fork_count)
        return;
    handle->forks = fork_count;
    handle->users = 0;
    for (listed_cursor *entry = handle->cursors; entry; entry = entry->next)
        if (entry->busy)
            unlist_cursor(entry);
}

void close_cursor(handle_object *handle, listed_cursor *entry)
{
    forget_forked_users(handle);
    hopvec_cursor *cursor = entry->cursor;
    if (!cursor)
        return;
    unlist_cursor(entry);
    /* As a user, so that the index outlasts it. */
    handle->users++;
    PyThreadState *thread = PyEval_SaveThread();
    hopvec_cursor_close(cursor);
    PyEval_RestoreThread(thread);
    handle->users--;
}

void close_cursors(handle_object *handle)
{
    while (handle->cursors)
        close_cursor(handle, handle->cursors);
}
