/* Searches. search() answers a short, plain query without running any Python, and hands every
 * other call to Index._search_general(), which comes back through _search_into(). */
#include "search.h"

#include "id_set.h"

#define NPY_NO_DEPRECATED_API NPY_1_7_API_VERSION
#define NPY_TARGET_VERSION NPY_1_22_API_VERSION /* Whichever NumPy builds it, 1.24 runs it. */
#include <math.h>
#include <numpy/arrayobject.h>

/* Above this, k or ef might make a search long enough to need Ctrl-C. */
#define MAX_PLAIN_EFFORT 4096
#define MAX_STACK_DIM 4096

enum {
    QUERY,
    K,
    EF,
    ALLOW,
    PARAMETER_COUNT
};

static PyObject *parameter_names[PARAMETER_COUNT];
static PyObject *general_name;

bool search_init(void)
{
    static const char *const names[PARAMETER_COUNT] = {"query", "k", "ef", "allow"};
    for (int i = 0; i < PARAMETER_COUNT; i++) {
        parameter_names[i] = PyUnicode_InternFromString(names[i]);
        if (!parameter_names[i])
            return false;
    }
    general_name = PyUnicode_InternFromString("_search_general");
    return general_name && _import_array() == 0;
}

/* Sorts the arguments by parameter. Returns false for any call that is not that simple. */
static bool match_arguments(PyObject *const *args, Py_ssize_t count, PyObject *keywords,
                            PyObject **values)
{
    if (count > PARAMETER_COUNT)
        return false;
    for (Py_ssize_t i = 0; i < count; i++)
        values[i] = args[i];
    for (Py_ssize_t i = 0; keywords && i < Py_SIZE(keywords); i++) {
        const PyObject *name = PyTuple_GetItem(keywords, i);
        Py_ssize_t place = count;
        while (place < PARAMETER_COUNT && parameter_names[place] != name)
            place++;
        if (place == PARAMETER_COUNT)
            return false;
        values[place] = args[count + i];
    }
    return values[QUERY] && values[ALLOW] == Py_None;
}

static bool plain_effort(PyObject *value, long *effort)
{
    int overflow = 0;
    *effort = PyLong_CheckExact(value) ? PyLong_AsLongAndOverflow(value, &overflow) : 0;
    return *effort >= 1 && *effort <= MAX_PLAIN_EFFORT;
}

/* The query's floats, in place or narrowed into `buffer`; NULL if it needs more care. */
static const float *plain_query(PyObject *value, float *buffer, size_t *dim)
{
    PyArrayObject *array = (PyArrayObject *)value;
    if (!PyArray_Check(value) || PyArray_NDIM(array) != 1 || !PyArray_ISCARRAY_RO(array))
        return NULL;
    *dim = (size_t)PyArray_DIM(array, 0);
    if (PyArray_TYPE(array) == NPY_FLOAT32)
        return PyArray_DATA(array);
    if (PyArray_TYPE(array) != NPY_FLOAT64 || *dim > MAX_STACK_DIM)
        return NULL;
    const double *wide = PyArray_DATA(array);
    int nonzero = 0;
    int infinite = 0;
    for (size_t i = 0; i < *dim; i++) {
        buffer[i] = (float)wide[i];
        nonzero |= buffer[i] != 0;
        infinite |= fabsf(buffer[i]) == INFINITY;
    }
    return nonzero && !infinite ? buffer : NULL;
}

static PyObject *first_items(PyObject *array, size_t count)
{
    if ((size_t)PyArray_DIM((PyArrayObject *)array, 0) == count)
        return Py_NewRef(array);
    return PySequence_GetSlice(array, 0, (Py_ssize_t)count);
}

static PyObject *search_plain(handle_object *self, const float *query, size_t dim, npy_intp k,
                              uint32_t ef)
{
    PyObject *ids = PyArray_SimpleNew(1, &k, NPY_UINT64);
    PyObject *distances = ids ? PyArray_SimpleNew(1, &k, NPY_FLOAT32) : NULL;
    PyObject *result = NULL;
    library_call call;
    if (distances && call_begin(&call, self, NULL, NULL)) {
        hopvec_search_options options = HOPVEC_SEARCH_OPTIONS_INIT;
        options.ef = ef;
        size_t found = 0;
        hopvec_status status = hopvec_search(self->index, query, dim, (size_t)k, &options,
                                             PyArray_DATA((PyArrayObject *)ids),
                                             PyArray_DATA((PyArrayObject *)distances), &found);
        if (call_end(&call, status))
            result = Py_BuildValue("NN", first_items(ids, found), first_items(distances, found));
    }
    Py_XDECREF(ids);
    Py_XDECREF(distances);
    return result;
}

/* The stable ABI has PyObject_Vectorcall() only from Python 3.12. */
static PyObject *search_general(handle_object *self, PyObject *const *args, Py_ssize_t count,
                                PyObject *keywords)
{
    PyObject *positional = PyTuple_New(count);
    PyObject *named = positional ? PyDict_New() : NULL;
    bool packed = named != NULL;
    for (Py_ssize_t i = 0; packed && i < count; i++)
        packed = PyTuple_SetItem(positional, i, Py_NewRef(args[i])) == 0;
    for (Py_ssize_t i = 0; packed && keywords && i < Py_SIZE(keywords); i++)
        packed = PyDict_SetItem(named, PyTuple_GetItem(keywords, i), args[count + i]) == 0;
    PyObject *general = packed ? PyObject_GetAttr((PyObject *)self, general_name) : NULL;
    PyObject *result = general ? PyObject_Call(general, positional, named) : NULL;
    Py_XDECREF(general);
    Py_XDECREF(named);
    Py_XDECREF(positional);
    return result;
}

PyObject *handle_search(handle_object *self, PyObject *const *args, Py_ssize_t count,
                        PyObject *keywords)
{
    PyObject *values[PARAMETER_COUNT] = {NULL, NULL, Py_None, Py_None};
    long k = 10;
    long ef = 0;
    if (match_arguments(args, count, keywords, values) &&
        (!values[K] || plain_effort(values[K], &k)) &&
        (values[EF] == Py_None || plain_effort(values[EF], &ef))) {
        float buffer[MAX_STACK_DIM];
        size_t dim = 0;
        const float *query = plain_query(values[QUERY], buffer, &dim);
        if (query)
            return search_plain(self, query, dim, k, (uint32_t)ef);
    }
    return search_general(self, args, count, keywords);
}

int parse_request(PyObject *tuple, void *address)
{
    static const uint64_t no_ids[1] = {0};
    search_request *request = address;
    *request = (search_request){.options = HOPVEC_SEARCH_OPTIONS_INIT};
    hopvec_search_options *options = &request->options;
    int exact = 0;
    const char *allow = NULL;
    Py_ssize_t allow_bytes = 0;
    PyObject *radius = NULL;
    if (!PyArg_ParseTuple(tuple, "IpOOO", &options->ef, &exact, &request->allow, &request->filter,
                          &radius))
        return 0;
    options->allow_set = id_set_of(request->allow);
    if (!options->allow_set && !PyArg_Parse(request->allow, "z#", &allow, &allow_bytes))
        return 0;
    options->exact = exact;
    options->allow_count = (size_t)allow_bytes / sizeof(uint64_t);
    if (allow)
        options->allow = options->allow_count > 0 ? (const uint64_t *)allow : no_ids;
    options->has_radius = radius != Py_None;
    if (options->has_radius)
        options->radius = (float)PyFloat_AsDouble(radius);
    return !PyErr_Occurred();
}

hopvec_search_options request_options(const search_request *request, library_call *call)
{
    hopvec_search_options options = request->options;
    /* A filter that passes everything does not change an exact search, and lets it be stopped. */
    if (call->filter || options.exact) {
        options.filter = call_filter;
        options.filter_context = call;
    }
    return options;
}

/* _search_into(request, queries, ids, distances, found, threads, progress), on C arrays. */
PyObject *handle_search_into(handle_object *self, PyObject *args)
{
    search_request request;
    PyArrayObject *queries, *ids, *distances, *found;
    unsigned threads;
    PyObject *progress;
    library_call call;
    if (!PyArg_ParseTuple(args, "O&O!O!O!O!IO", parse_request, &request, &PyArray_Type, &queries,
                          &PyArray_Type, &ids, &PyArray_Type, &distances, &PyArray_Type, &found,
                          &threads, &progress))
        return NULL;
    size_t count = (size_t)PyArray_DIM(queries, 0);
    size_t dim = (size_t)PyArray_DIM(queries, 1);
    size_t k = (size_t)PyArray_DIM(ids, 1);
    if (!call_begin(&call, self, request.filter, progress))
        return NULL;
    hopvec_search_options options = request_options(&request, &call);
    hopvec_job job = call_job(&call, threads);
    hopvec_status status =
        hopvec_search_batch(self->index, PyArray_DATA(queries), count, dim, k, &options, &job,
                            PyArray_DATA(ids), PyArray_DATA(distances), PyArray_DATA(found));
    return call_end(&call, status) ? Py_NewRef(Py_None) : NULL;
}
