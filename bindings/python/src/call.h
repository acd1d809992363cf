/* Every library call on an index lies between call_begin() and call_end(), without the GIL. */
#ifndef HOPVEC_PYTHON_CALL_H
#define HOPVEC_PYTHON_CALL_H

#include "errors.h"
#include "handle.h"

#include <pthread.h>
#include <stdatomic.h>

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

#endif
