/* The bracket around a library call, and its callbacks into Python. */
#include "call.h"

#include "predicate.h"

#include <time.h>

#define POLL_SECONDS 0.1
#define IDS_BETWEEN_CLOCK_READS 64

/* The callbacks that this thread is inside, innermost first. */
typedef struct callback_frame {
    const handle_object *handle;
    const struct callback_frame *outer;
} callback_frame;

static _Thread_local const callback_frame *innermost;

bool refuse_reentry(const handle_object *handle)
{
    for (const callback_frame *frame = innermost; frame; frame = frame->outer) {
        if (frame->handle == handle) {
            PyErr_SetString(PyExc_RuntimeError, "a filter, progress callback or signal handler "
                                                "cannot use the index whose call it interrupted");
            return true;
        }
    }
    return false;
}

static bool begin_use(handle_object *handle)
{
    if (!handle->open) {
        raise_closed("the index is closed");
        return false;
    }
    forget_forked_users(handle);
    if (handle->users > 0 && refuse_reentry(handle))
        return false;
    handle->users++;
    return true;
}

bool call_begin(library_call *call, handle_object *handle, PyObject *filter, PyObject *progress)
{
    if (handle && !begin_use(handle))
        return false;
    call->handle = handle;
    call->filter = filter == Py_None ? NULL : filter;
    call->progress = progress == Py_None ? NULL : progress;
    call->damage = NULL;
    call->thread = pthread_self();
    call->filtered = 0;
    call->next_filter_poll = 0;
    call->next_progress_poll = 0;
    atomic_init(&call->stopped, false);
    call->python_thread = PyEval_SaveThread();
    return true;
}

bool call_end(library_call *call, hopvec_status status)
{
    PyEval_RestoreThread(call->python_thread);
    if (call->handle)
        call->handle->users--;
    if (call->stopped)
        return false;
    if (status != HOPVEC_OK)
        raise_status(status);
    return status == HOPVEC_OK;
}

/* Takes the GIL to run signal handlers, then `function` if not NULL, with the tuple of `format`.
 * Returns the truth of its result, and stops the call if anything raises. */
static bool run_python(library_call *call, PyObject *function, const char *format, ...)
{
    PyEval_RestoreThread(call->python_thread);
    callback_frame frame = {call->handle, innermost};
    innermost = &frame;
    int truth = -1;
    if (call->handle && !call->handle->open) {
        raise_closed("the index was closed during this call");
    } else if (PyErr_CheckSignals() == 0) {
        truth = 1;
        if (function) {
            va_list values;
            va_start(values, format);
            PyObject *args = Py_VaBuildValue(format, values);
            va_end(values);
            PyObject *result = args ? PyObject_Call(function, args, NULL) : NULL;
            Py_XDECREF(args);
            truth = result ? PyObject_IsTrue(result) : -1;
            Py_XDECREF(result);
        }
    }
    innermost = frame.outer;
    if (truth < 0)
        call->stopped = true;
    call->python_thread = PyEval_SaveThread();
    return truth > 0;
}

/* Taking the GIL can cost milliseconds, so it happens only a few times a second. */
static bool is_due(double *next_poll)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    double now = (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
    if (now < *next_poll)
        return false;
    bool first = *next_poll == 0;
    *next_poll = now + POLL_SECONDS;
    return !first;
}

bool call_progress(void *context, uint64_t done, uint64_t total)
{
    library_call *call = context;
    if (!call->stopped && is_due(&call->next_progress_poll))
        run_python(call, call->progress, "(KK)", (unsigned long long)done,
                   (unsigned long long)total);
    return !call->stopped;
}

hopvec_job call_job(library_call *call, uint32_t threads)
{
    hopvec_job job = HOPVEC_JOB_INIT;
    job.threads = call->filter ? 1 : threads;
    job.progress = call_progress;
    job.progress_context = call;
    return job;
}

static void call_damage(void *context, const uint64_t *id, const char *message)
{
    library_call *call = context;
    if (call->stopped)
        return;
    if (id)
        run_python(call, call->damage, "(Ky)", (unsigned long long)*id, message);
    else
        run_python(call, call->damage, "(Oy)", Py_None, message);
}

hopvec_job call_damage_job(library_call *call, uint32_t threads, PyObject *damage)
{
    hopvec_job job = call_job(call, threads);
    call->damage = damage;
    job.damage = call_damage;
    job.damage_context = call;
    return job;
}

bool call_filter(void *context, uint64_t id)
{
    library_call *call = context;
    if (atomic_load_explicit(&call->stopped, memory_order_relaxed))
        return false;
    if (call->filter && !Py_IS_TYPE(call->filter, predicate_type.object))
        return run_python(call, call->filter, "(K)", (unsigned long long)id);
    if (pthread_equal(call->thread, pthread_self()) &&
        ++call->filtered % IDS_BETWEEN_CLOCK_READS == 0 && is_due(&call->next_filter_poll) &&
        !run_python(call, NULL, NULL))
        return false;
    return !call->filter || predicate_holds(call->filter, id);
}
