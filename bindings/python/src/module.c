/* The module hopvec._core, and the calls that need no index. This is the thin part of the binding:
 * index.py converts arguments and allocates results. */
#include "call.h"
#include "cursor.h"
#include "handle_type.h"
#include "id_set.h"
#include "predicate.h"
#include "search.h"

static void release_cache(PyObject *capsule)
{
    hopvec_cache_release(PyCapsule_GetPointer(capsule, CACHE_CAPSULE));
}

static PyObject *cache_create(PyObject *Py_UNUSED(module), PyObject *args)
{
    Py_ssize_t bytes;
    const char *pages;
    if (!PyArg_ParseTuple(args, "ns:Cache", &bytes, &pages))
        return NULL;
    hopvec_cache_options options = HOPVEC_CACHE_OPTIONS_INIT;
    options.cache_bytes = (size_t)bytes;
    hopvec_cache *cache = NULL;
    hopvec_status status = hopvec_parse_pages(pages, &options.pages);
    if (status == HOPVEC_OK)
        status = hopvec_cache_create(&options, &cache);
    if (status != HOPVEC_OK)
        return raise_status(status);
    PyObject *capsule = PyCapsule_New(cache, CACHE_CAPSULE, release_cache);
    if (!capsule)
        hopvec_cache_release(cache);
    return capsule;
}

static PyObject *cache_resize(PyObject *Py_UNUSED(module), PyObject *args)
{
    PyObject *capsule;
    Py_ssize_t bytes;
    if (!PyArg_ParseTuple(args, "On", &capsule, &bytes))
        return NULL;
    hopvec_cache *cache = PyCapsule_GetPointer(capsule, CACHE_CAPSULE);
    if (!cache)
        return NULL;
    PyThreadState *thread = PyEval_SaveThread();
    hopvec_status status = hopvec_cache_resize(cache, (size_t)bytes);
    PyEval_RestoreThread(thread);
    return status == HOPVEC_OK ? Py_NewRef(Py_None) : raise_status(status);
}

static PyObject *cache_stats(PyObject *Py_UNUSED(module), PyObject *capsule)
{
    hopvec_cache *cache = PyCapsule_GetPointer(capsule, CACHE_CAPSULE);
    if (!cache)
        return NULL;
    hopvec_cache_stats stats = HOPVEC_CACHE_STATS_INIT;
    PyThreadState *thread = PyEval_SaveThread();
    hopvec_status status = hopvec_cache_get_stats(cache, &stats);
    PyEval_RestoreThread(thread);
    if (status != HOPVEC_OK)
        return raise_status(status);
    return Py_BuildValue("KKK", (unsigned long long)stats.cache_bytes,
                         (unsigned long long)stats.cache_used_bytes,
                         (unsigned long long)stats.indexes);
}

static PyObject *kernel_name(PyObject *Py_UNUSED(module), PyObject *args)
{
    Py_ssize_t nth;
    if (!PyArg_ParseTuple(args, "n", &nth))
        return NULL;
    return Py_BuildValue("z", hopvec_kernel_name((size_t)nth));
}

/* salvage(damaged, path, cache, cache_bytes, threads, progress, damage) gives (saved, unknown). */
static PyObject *salvage(PyObject *Py_UNUSED(module), PyObject *args)
{
    const char *damaged, *path = NULL;
    PyObject *target, *cache, *progress, *damage;
    Py_ssize_t cache_bytes;
    unsigned threads;
    if (!PyArg_ParseTuple(args, "yOOnIOO", &damaged, &target, &cache, &cache_bytes, &threads,
                          &progress, &damage))
        return NULL;
    if (target != Py_None && !PyArg_Parse(target, "y", &path))
        return NULL;
    hopvec_options options = HOPVEC_OPTIONS_INIT;
    hopvec_salvage_stats stats = HOPVEC_SALVAGE_STATS_INIT;
    options.cache = cache == Py_None ? NULL : PyCapsule_GetPointer(cache, CACHE_CAPSULE);
    options.cache_bytes = (size_t)cache_bytes;
    library_call call;
    if (PyErr_Occurred() || !call_begin(&call, NULL, NULL, progress))
        return NULL;
    hopvec_job job = call_damage_job(&call, threads, damage);
    if (!call_end(&call, hopvec_salvage(damaged, path, &options, &job, &stats)))
        return NULL;
    return Py_BuildValue("KK", (unsigned long long)stats.saved, (unsigned long long)stats.unknown);
}

static PyMethodDef functions[] = {
    {"salvage", salvage, METH_VARARGS, NULL},
    {"cache_create", cache_create, METH_VARARGS, NULL},
    {"cache_resize", cache_resize, METH_VARARGS, NULL},
    {"cache_stats", cache_stats, METH_O, NULL},
    {"kernel_name", kernel_name, METH_VARARGS, NULL},
    {NULL, NULL, 0, NULL},
};

static PyModuleDef definition = {
    PyModuleDef_HEAD_INIT,
    .m_name = "hopvec._core",
    .m_size = -1,
    .m_methods = functions,
};

PyMODINIT_FUNC PyInit__core(void);

PyMODINIT_FUNC PyInit__core(void)
{
    if (pthread_atfork(NULL, NULL, count_fork) != 0)
        return PyErr_NoMemory();
    PyObject *module = search_init() ? PyModule_Create(&definition) : NULL;
    if (module && (!add_type(module, &handle_type) || !add_type(module, &cursor_type) ||
                   !add_type(module, &id_set_type) || !add_type(module, &predicate_type) ||
                   PyModule_AddStringConstant(module, "version", hopvec_version()) != 0))
        Py_CLEAR(module);
    return module;
}
