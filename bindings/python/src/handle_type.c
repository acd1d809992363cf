/* Handle, the base class of hopvec.Index: one private method for each library call. */
#include "handle_type.h"

#include <time.h>

#include "batches.h"
#include "call.h"
#include "cursor.h"
#include "search.h"

static PyObject *finish(library_call *call, hopvec_status status)
{
    return call_end(call, status) ? Py_NewRef(Py_None) : NULL;
}

static hopvec_status parse_names(const char *metric, const char *vector_type, const char *pages,
                                 hopvec_options *options)
{
    hopvec_status status = hopvec_parse_pages(pages, &options->pages);
    if (status == HOPVEC_OK && metric)
        status = hopvec_parse_metric(metric, &options->metric);
    if (status == HOPVEC_OK && vector_type)
        status = hopvec_parse_vector_type(vector_type, &options->vector_type);
    return status;
}

/* The arguments of _open(). The pointers are into their tuple. */
typedef struct opening {
    int create;
    char *file;
    hopvec_options options;
} opening;

/* Returns false with an exception set. */
static bool parse_opening(const handle_object *self, PyObject *args, opening *asked)
{
    *asked = (opening){.options = HOPVEC_OPTIONS_INIT};
    hopvec_options *options = &asked->options;
    int sketches, read_only;
    const char *metric, *vector_type, *pages;
    PyObject *path, *cache;
    unsigned long long sketch_bits, seed;
    Py_ssize_t cache_bytes;
    if (!PyArg_ParseTuple(args, "pOIzzpKIKOnspz:Index", &asked->create, &path, &options->dim,
                          &metric, &vector_type, &sketches, &sketch_bits, &options->ef_construction,
                          &seed, &cache, &cache_bytes, &pages, &read_only, &options->kernel))
        return false;
    if (path != Py_None && PyBytes_AsStringAndSize(path, &asked->file, NULL) != 0)
        return false;
    options->cache = cache == Py_None ? NULL : PyCapsule_GetPointer(cache, CACHE_CAPSULE);
    if (PyErr_Occurred())
        return false;
    if (self->index || self->users > 0) {
        PyErr_SetString(PyExc_RuntimeError, "the index is already open");
        return false;
    }
    options->no_sketches = !sketches;
    options->sketch_bits = sketch_bits;
    options->seed = seed;
    options->cache_bytes = (size_t)cache_bytes;
    options->read_only = read_only;
    hopvec_status status = parse_names(metric, vector_type, pages, options);
    if (status != HOPVEC_OK)
        raise_status(status);
    return status == HOPVEC_OK;
}

static PyObject *handle_open(handle_object *self, PyObject *args)
{
    opening asked;
    if (!parse_opening(self, args, &asked))
        return NULL;
    hopvec_index *index = NULL;
    forget_forked_users(self);
    self->users++;
    PyThreadState *thread = PyEval_SaveThread();
    hopvec_status status =
        (asked.create ? hopvec_create : hopvec_open)(asked.file, &asked.options, &index);
    PyEval_RestoreThread(thread);
    self->users--;
    if (status != HOPVEC_OK)
        return raise_status(status);
    self->index = index;
    self->open = true;
    return Py_NewRef(Py_None);
}

/* _build(the arguments of _open, batches, threads, progress), on a handle that nobody else has yet.
 * If the library finished, the handle is open even if this raises. */
static PyObject *handle_build(handle_object *self, PyObject *args)
{
    PyObject *settings, *iterator, *progress;
    unsigned threads;
    opening asked;
    library_call call;
    if (!PyArg_ParseTuple(args, "O!OIO", &PyTuple_Type, &settings, &iterator, &threads,
                          &progress) ||
        !parse_opening(self, settings, &asked) || !call_begin(&call, NULL, NULL, progress))
        return NULL;
    batch_source source;
    hopvec_rows rows = batches_open(&source, &call, iterator, asked.options.dim);
    hopvec_job job = call_job(&call, threads);
    hopvec_index *index = NULL;
    hopvec_status status = hopvec_build(asked.file, &asked.options, &rows, &job, &index);
    PyObject *result = finish(&call, status);
    batches_release(&source);
    self->open = status == HOPVEC_OK;
    self->index = self->open ? index : NULL;
    return result;
}

static void free_index(handle_object *self)
{
    hopvec_index *index = self->index;
    self->index = NULL;
    PyThreadState *thread = PyEval_SaveThread();
    hopvec_close(index);
    PyEval_RestoreThread(thread);
}

/* Other threads' long calls notice at their next poll, so the wait is short. */
static bool wait_for_users(const handle_object *self)
{
    while (self->users > 0) {
        PyThreadState *thread = PyEval_SaveThread();
        nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
        PyEval_RestoreThread(thread);
        if (PyErr_CheckSignals() != 0)
            return false;
    }
    return true;
}

static PyObject *handle_close(handle_object *self, PyObject *Py_UNUSED(args))
{
    if (refuse_reentry(self))
        return NULL;
    forget_forked_users(self);
    self->open = false;
    if (!wait_for_users(self))
        return NULL;
    close_cursors(self);
    if (!wait_for_users(self)) /* Another thread may be closing a cursor too. */
        return NULL;
    free_index(self);
    return Py_NewRef(Py_None);
}

static void handle_dealloc(PyObject *self)
{
    free_index((handle_object *)self); /* Calls and cursors hold references, so there are none. */
    free_instance(self);
}

/* _add(ids, vectors, dim, threads, progress, added): `added` is set even if it raises. */
static PyObject *handle_add(handle_object *self, PyObject *args)
{
    Py_buffer ids, vectors, added;
    Py_ssize_t dim;
    unsigned threads;
    PyObject *progress;
    if (!PyArg_ParseTuple(args, "y*y*nIOw*", &ids, &vectors, &dim, &threads, &progress, &added))
        return NULL;
    PyObject *result = NULL;
    library_call call;
    if (call_begin(&call, self, NULL, progress)) {
        hopvec_job job = call_job(&call, threads);
        size_t count = (size_t)ids.len / sizeof(uint64_t);
        result = finish(&call, hopvec_add_batch(self->index, ids.buf, vectors.buf, count,
                                                (size_t)dim, &job, added.buf));
    }
    PyBuffer_Release(&ids);
    PyBuffer_Release(&vectors);
    PyBuffer_Release(&added);
    return result;
}

static PyObject *handle_remove(handle_object *self, PyObject *args)
{
    Py_buffer buffer;
    if (!PyArg_ParseTuple(args, "y*", &buffer))
        return NULL;
    const uint64_t *ids = buffer.buf;
    size_t count = (size_t)buffer.len / sizeof(uint64_t);
    PyObject *result = NULL;
    library_call call;
    if (call_begin(&call, self, NULL, NULL)) {
        hopvec_status status = HOPVEC_OK;
        size_t total = 0;
        for (size_t i = 0; i < count && status == HOPVEC_OK && call_progress(&call, i, count);
             i++) {
            bool removed = false;
            status = hopvec_remove(self->index, ids[i], &removed);
            total += removed;
        }
        result = call_end(&call, status) ? PyLong_FromSize_t(total) : NULL;
    }
    PyBuffer_Release(&buffer);
    return result;
}

/* _recall(target, ef, k, queries, count, dim, seed, threads, progress) returns an ef and its
 * recall. With a target it tunes, and `ef` is the greatest to try. */
static PyObject *handle_recall(handle_object *self, PyObject *args)
{
    PyObject *target, *progress;
    unsigned ef, threads;
    const char *queries;
    Py_ssize_t k, query_bytes, count, dim;
    unsigned long long seed;
    if (!PyArg_ParseTuple(args, "OInz#nnKIO", &target, &ef, &k, &queries, &query_bytes, &count,
                          &dim, &seed, &threads, &progress))
        return NULL;
    double recall = target == Py_None ? 0 : PyFloat_AsDouble(target);
    library_call call;
    if (PyErr_Occurred() || !call_begin(&call, self, NULL, progress))
        return NULL;
    hopvec_recall_options options = {sizeof options, (const float *)queries, (size_t)dim,
                                     (size_t)count, seed};
    hopvec_recall_stats stats = HOPVEC_RECALL_STATS_INIT;
    hopvec_job job = call_job(&call, threads);
    hopvec_status status =
        target == Py_None ? hopvec_recall(self->index, ef, (size_t)k, &options, &job, &stats)
                          : hopvec_tune(self->index, recall, ef, (size_t)k, &options, &job, &stats);
    return call_end(&call, status) ? Py_BuildValue("Kd", (unsigned long long)stats.ef, stats.recall)
                                   : NULL;
}

static PyObject *handle_get_into(handle_object *self, PyObject *args)
{
    unsigned long long id;
    Py_buffer vector;
    if (!PyArg_ParseTuple(args, "Kw*", &id, &vector))
        return NULL;
    PyObject *result = NULL;
    library_call call;
    size_t dim = (size_t)vector.len / sizeof(float);
    if (call_begin(&call, self, NULL, NULL))
        result = finish(&call, hopvec_get(self->index, id, vector.buf, dim));
    PyBuffer_Release(&vector);
    return result;
}

static PyObject *handle_distance(handle_object *self, PyObject *args)
{
    unsigned long long id;
    Py_buffer query;
    if (!PyArg_ParseTuple(args, "Ky*", &id, &query))
        return NULL;
    library_call call;
    size_t dim = (size_t)query.len / sizeof(float);
    float distance = 0;
    bool measured = call_begin(&call, self, NULL, NULL) &&
                    call_end(&call, hopvec_distance(self->index, id, query.buf, dim, &distance));
    PyBuffer_Release(&query);
    return measured ? PyFloat_FromDouble(distance) : NULL;
}

static PyObject *handle_contains(handle_object *self, PyObject *args)
{
    unsigned long long id;
    library_call call;
    if (!PyArg_ParseTuple(args, "K", &id) || !call_begin(&call, self, NULL, NULL))
        return NULL;
    bool contained = false;
    if (!call_end(&call, hopvec_try_contains(self->index, id, &contained)))
        return NULL;
    return PyBool_FromLong(contained);
}

static Py_ssize_t handle_length(PyObject *object)
{
    handle_object *self = (handle_object *)object;
    library_call call;
    if (!call_begin(&call, self, NULL, NULL))
        return -1;
    uint64_t count = 0;
    return call_end(&call, hopvec_try_count(self->index, &count)) ? (Py_ssize_t)count : -1;
}

/* _list_ids_into(position, ids) returns the next position and the number found. */
static PyObject *handle_list_ids_into(handle_object *self, PyObject *args)
{
    unsigned long long start;
    Py_buffer ids;
    if (!PyArg_ParseTuple(args, "Kw*", &start, &ids))
        return NULL;
    uint64_t position = start;
    size_t capacity = (size_t)ids.len / sizeof(uint64_t);
    size_t found = 0;
    library_call call;
    bool listed =
        call_begin(&call, self, NULL, NULL) &&
        call_end(&call, hopvec_list_ids(self->index, &position, capacity, ids.buf, &found));
    PyBuffer_Release(&ids);
    return listed ? Py_BuildValue("Kn", (unsigned long long)position, (Py_ssize_t)found) : NULL;
}

static PyObject *handle_commit(handle_object *self, PyObject *args)
{
    const char *data;
    Py_ssize_t size;
    library_call call;
    if (!PyArg_ParseTuple(args, "z#:commit", &data, &size) || !call_begin(&call, self, NULL, NULL))
        return NULL;
    return finish(&call, hopvec_commit(self->index, data, (size_t)size));
}

static PyObject *handle_user_data(handle_object *self, PyObject *Py_UNUSED(args))
{
    char data[HOPVEC_MAX_USER_DATA];
    size_t size = 0;
    library_call call;
    if (!call_begin(&call, self, NULL, NULL) ||
        !call_end(&call, hopvec_user_data(self->index, data, sizeof data, &size)))
        return NULL;
    return PyBytes_FromStringAndSize(data, (Py_ssize_t)size);
}

static PyObject *handle_rollback(handle_object *self, PyObject *Py_UNUSED(args))
{
    library_call call;
    return call_begin(&call, self, NULL, NULL) ? finish(&call, hopvec_rollback(self->index)) : NULL;
}

static PyObject *handle_refresh(handle_object *self, PyObject *Py_UNUSED(args))
{
    bool changed = false;
    library_call call;
    if (!call_begin(&call, self, NULL, NULL) ||
        !call_end(&call, hopvec_refresh(self->index, &changed)))
        return NULL;
    return PyBool_FromLong(changed);
}

static PyObject *handle_save(handle_object *self, PyObject *args)
{
    const char *path;
    PyObject *progress;
    library_call call;
    if (!PyArg_ParseTuple(args, "yO", &path, &progress) || !call_begin(&call, self, NULL, progress))
        return NULL;
    hopvec_job job = call_job(&call, 1);
    return finish(&call, hopvec_save(self->index, path, &job));
}

static PyObject *run_job(handle_object *self, PyObject *progress,
                         hopvec_status (*work)(hopvec_index *, const hopvec_job *))
{
    library_call call;
    if (!call_begin(&call, self, NULL, progress))
        return NULL;
    hopvec_job job = call_job(&call, 1);
    return finish(&call, work(self->index, &job));
}

static PyObject *handle_compact(handle_object *self, PyObject *progress)
{
    return run_job(self, progress, hopvec_compact);
}

/* _check(progress, damage): calls damage(id, message) for each fault. */
static PyObject *handle_check(handle_object *self, PyObject *args)
{
    PyObject *progress, *damage;
    library_call call;
    if (!PyArg_ParseTuple(args, "OO", &progress, &damage) ||
        !call_begin(&call, self, NULL, progress))
        return NULL;
    hopvec_job job = call_damage_job(&call, 1, damage);
    return finish(&call, hopvec_check(self->index, &job));
}

static PyObject *handle_warm(handle_object *self, PyObject *progress)
{
    return run_job(self, progress, hopvec_warm);
}

static PyObject *handle_resize_cache(handle_object *self, PyObject *args)
{
    Py_ssize_t bytes;
    library_call call;
    if (!PyArg_ParseTuple(args, "n", &bytes) || !call_begin(&call, self, NULL, NULL))
        return NULL;
    return finish(&call, hopvec_cache_resize(hopvec_index_cache(self->index), (size_t)bytes));
}

#define NUMBER(field) #field, (unsigned long long)stats.field
#define TRUTH(value) ((value) ? Py_True : Py_False)

static PyObject *handle_stats(handle_object *self, PyObject *Py_UNUSED(args))
{
    hopvec_stats stats = HOPVEC_STATS_INIT;
    library_call call;
    if (!call_begin(&call, self, NULL, NULL) ||
        !call_end(&call, hopvec_get_stats(self->index, &stats)))
        return NULL;
    return Py_BuildValue(
        "{ss ss ss sO sO sO sO sK sK sK sK sK sK sK sK sK sK sK sK sK sK sK sK sK sK sK sK sK sK}",
        "metric", hopvec_metric_name(stats.metric), "vector_type",
        hopvec_vector_type_name(stats.vector_type), "kernel", stats.kernel, "sketches",
        TRUTH(!stats.no_sketches), "read_only", TRUTH(stats.read_only), "uncommitted",
        TRUTH(stats.uncommitted), "file_overwritten", TRUTH(stats.file_overwritten), NUMBER(dim),
        NUMBER(ef_construction), NUMBER(format_version), NUMBER(seed), NUMBER(count),
        NUMBER(records), NUMBER(removed_records), NUMBER(record_bytes), NUMBER(levels),
        NUMBER(file_bytes), NUMBER(cache_bytes), NUMBER(cache_used_bytes), NUMBER(full_cache_bytes),
        NUMBER(overhead_bytes), NUMBER(page_bytes), NUMBER(hits), NUMBER(misses), NUMBER(evictions),
        NUMBER(searches), NUMBER(hops), NUMBER(bytes_read), NUMBER(sketch_bits));
}

static PyObject *handle_dim(PyObject *object, void *Py_UNUSED(closure))
{
    const handle_object *self = (handle_object *)object;
    return self->open ? PyLong_FromUnsignedLong(hopvec_dim(self->index))
                      : raise_closed("the index is closed");
}

static PyObject *handle_closed(PyObject *self, void *Py_UNUSED(closure))
{
    return PyBool_FromLong(!((handle_object *)self)->open);
}

PyDoc_STRVAR(search_doc,
             "search($self, /, query, k=10, ef=None, allow=None, *, filter=None, exact=False)\n"
             "--\n\n"
             "Returns the ids and distances of the min(k, matches) nearest, nearest first.\n\n"
             "A larger ef (default 64) is slower and more accurate. Results are among the ids in\n"
             "allow, and those for which filter(id) is true. exact measures every vector.");

static PyMethodDef handle_methods[] = {
    {"search", METHOD(handle_search), METH_FASTCALL | METH_KEYWORDS, search_doc},
    {"_search_into", METHOD(handle_search_into), METH_VARARGS, NULL},
    {"_open_cursor", METHOD(handle_open_cursor), METH_VARARGS, NULL},
    {"_open", METHOD(handle_open), METH_VARARGS, NULL},
    {"_build", METHOD(handle_build), METH_VARARGS, NULL},
    {"_close", METHOD(handle_close), METH_NOARGS, NULL},
    {"_add", METHOD(handle_add), METH_VARARGS, NULL},
    {"_remove", METHOD(handle_remove), METH_VARARGS, NULL},
    {"_recall", METHOD(handle_recall), METH_VARARGS, NULL},
    {"_get_into", METHOD(handle_get_into), METH_VARARGS, NULL},
    {"_distance", METHOD(handle_distance), METH_VARARGS, NULL},
    {"_contains", METHOD(handle_contains), METH_VARARGS, NULL},
    {"_list_ids_into", METHOD(handle_list_ids_into), METH_VARARGS, NULL},
    {"_commit", METHOD(handle_commit), METH_VARARGS, NULL},
    {"_user_data", METHOD(handle_user_data), METH_NOARGS, NULL},
    {"_rollback", METHOD(handle_rollback), METH_NOARGS, NULL},
    {"_refresh", METHOD(handle_refresh), METH_NOARGS, NULL},
    {"_save", METHOD(handle_save), METH_VARARGS, NULL},
    {"_compact", METHOD(handle_compact), METH_O, NULL},
    {"_check", METHOD(handle_check), METH_VARARGS, NULL},
    {"_warm", METHOD(handle_warm), METH_O, NULL},
    {"_resize_cache", METHOD(handle_resize_cache), METH_VARARGS, NULL},
    {"_stats", METHOD(handle_stats), METH_NOARGS, NULL},
    {NULL, NULL, 0, NULL},
};

static PyGetSetDef handle_properties[] = {
    {"dim", handle_dim, NULL, "The number of components in a vector.", NULL},
    {"closed", handle_closed, NULL, "Whether close() has been called.", NULL},
    {NULL, NULL, NULL, NULL, NULL},
};

static PyType_Slot handle_slots[] = {
    {Py_tp_new, PyType_GenericNew},  {Py_tp_dealloc, handle_dealloc},
    {Py_tp_methods, handle_methods}, {Py_tp_getset, handle_properties},
    {Py_sq_length, handle_length},   {0, NULL},
};

python_type handle_type = {
    .spec.name = "hopvec._core.Handle",
    .spec.basicsize = sizeof(handle_object),
    .spec.flags = Py_TPFLAGS_BASETYPE,
    .spec.slots = handle_slots,
};
