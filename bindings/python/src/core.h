/* hopvec._core: the thin part of the binding. index.py converts arguments and allocates results.
 *
 * Every library call on an index lies between call_begin() and call_end(), without the GIL. The
 * GIL guards `users`, and an index is freed only when that is zero. */
#ifndef HOPVEC_PYTHON_CORE_H
#define HOPVEC_PYTHON_CORE_H

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include <hopvec.h>
#include <pthread.h>
#include <stdatomic.h>

typedef struct cursor_object cursor_object;

typedef struct handle_object {
    PyObject ob_base;
    hopvec_index *index;
    bool open; /* False from the start of close(), while `index` may still have users. */
    size_t users;
    unsigned long forks; /* The value of `fork_count` when `users` was right. */
    cursor_object *cursors;
} handle_object;

typedef struct library_call {
    handle_object *handle; /* NULL for a call that needs no index. */
    PyObject *filter;      /* Borrowed, or NULL. A call with a filter has one thread. */
    PyObject *progress;    /* Borrowed, or NULL. */
    PyObject *damage;      /* Borrowed, or NULL. */
    PyThreadState *python_thread;
    pthread_t thread;
    atomic_bool stopped; /* A callback or a signal handler raised; the exception is pending. */
    unsigned filtered;
    double next_filter_poll;
    double next_progress_poll;
} library_call;

/* Releases the GIL, or returns false with an exception set. */
bool call_begin(library_call *call, handle_object *handle, PyObject *filter, PyObject *progress);

/* Takes the GIL back. Returns false, with an exception set, if the call failed or was stopped. */
bool call_end(library_call *call, hopvec_status status);

/* A job that reports progress, and stops for Ctrl-C or close(). */
hopvec_job call_job(library_call *call, uint32_t threads);

/* The same, and it calls damage(id or None, message as bytes). */
hopvec_job call_damage_job(library_call *call, uint32_t threads, PyObject *damage);

bool call_progress(void *context, uint64_t done, uint64_t total);

/* Applies the call's filter, if any. Once the call is stopped it rejects every id, which hastens
 * the end of a search that takes no job. */
bool call_filter(void *context, uint64_t id);

/* Raises if this thread is inside a callback of that index, where a call could deadlock. */
bool refuse_reentry(const handle_object *handle);

/* These set an exception and return NULL. */
PyObject *raise_status(hopvec_status status);
PyObject *raise_closed(const char *message);

/* What every kind of search takes: the tuple (ef, exact, allow, filter, radius). */
typedef struct search_request {
    hopvec_search_options options;
    PyObject *filter;
} search_request;

/* An "O&" converter. The request borrows from the tuple. */
int parse_request(PyObject *tuple, void *address);
hopvec_search_options request_options(const search_request *request, library_call *call);

extern PyTypeObject handle_type;
extern PyTypeObject cursor_type;
#define CACHE_CAPSULE "hopvec.cache"

bool search_init(void);
PyObject *handle_search(handle_object *self, PyObject *const *args, Py_ssize_t count,
                        PyObject *keywords);
PyObject *handle_search_into(handle_object *self, PyObject *args);
PyObject *handle_open_cursor(handle_object *self, PyObject *args);
void close_cursors(handle_object *handle);

/* One more in a forked child than in its parent. */
extern unsigned long fork_count;

/* Call it before using `users`. The parent's other threads do not exist in a forked child, so their
 * calls never end, and their cursors are left as they were. */
void forget_forked_users(handle_object *handle);

/* The cast that a method table needs. */
#define METHOD(function) ((PyCFunction)(void (*)(void))(function))

#endif
