/* The state of an open index: who is using it, and its open cursors. The GIL guards all of it, and
 * an index is freed only when it has no users. */
#ifndef HOPVEC_PYTHON_HANDLE_H
#define HOPVEC_PYTHON_HANDLE_H

#include "python_api.h"

/* An open cursor is on its index's list, so that close() can close it first. */
typedef struct listed_cursor {
    hopvec_cursor *cursor; /* NULL while it is not on the list. */
    bool busy;
    struct listed_cursor *next;
    struct listed_cursor **link; /* The pointer to this cursor in the list. */
} listed_cursor;

typedef struct handle_object {
    PyObject ob_base;
    hopvec_index *index;
    bool open; /* False from the start of close(), while `index` may still have users. */
    size_t users;
    unsigned long forks; /* The count of forks when `users` was right. */
    listed_cursor *cursors;
} handle_object;

/* For pthread_atfork(), in the child. */
void count_fork(void);

/* Call it before using `users`. The parent's other threads do not exist in a forked child, so their
 * calls never end, and their cursors are left as they were. */
void forget_forked_users(handle_object *handle);

void list_cursor(handle_object *handle, listed_cursor *entry);

/* Harmless if it is closed. Both release the GIL for a moment. */
void close_cursor(handle_object *handle, listed_cursor *entry);
void close_cursors(handle_object *handle);

#endif
