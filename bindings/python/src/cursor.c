/* Cursors. One borrows the filter for each call, and so takes no part in reference cycles. */
#include "cursor.h"

#include "search.h"

typedef struct cursor_object {
    PyObject ob_base;
    handle_object *handle;
    PyObject *allow; /* The IdSet that the library's cursor borrows, or NULL. */
    listed_cursor entry;
    library_call call; /* The filter's context, at one address for the cursor's life. */
} cursor_object;

static bool open_cursor(cursor_object *self, const search_request *request, const Py_buffer *query)
{
    handle_object *handle = self->handle;
    if (!call_begin(&self->call, handle, request->filter, NULL))
        return false;
    hopvec_search_options options = request_options(request, &self->call);
    hopvec_status status =
        hopvec_cursor_open(handle->index, query->buf, (size_t)query->len / sizeof(float), &options,
                           &self->entry.cursor);
    bool opened = call_end(&self->call, status);
    if (status != HOPVEC_OK) {
        self->entry.cursor = NULL;
        return false;
    }
    list_cursor(handle, &self->entry);
    return opened;
}

/* _open_cursor(request, complete, query) */
PyObject *handle_open_cursor(handle_object *self, PyObject *args)
{
    search_request request;
    int complete;
    Py_buffer query;
    if (!PyArg_ParseTuple(args, "O&py*", parse_request, &request, &complete, &query))
        return NULL;
    request.options.complete = complete;
    cursor_object *cursor = (cursor_object *)PyType_GenericAlloc(cursor_type.object, 0);
    if (cursor) {
        cursor->handle = (handle_object *)Py_NewRef((PyObject *)self);
        cursor->allow = request.options.allow_set ? Py_NewRef(request.allow) : NULL;
        if (!open_cursor(cursor, &request, &query))
            Py_CLEAR(cursor);
    }
    PyBuffer_Release(&query);
    return (PyObject *)cursor;
}

static bool refuse_busy(const cursor_object *self)
{
    if (self->entry.busy)
        PyErr_SetString(PyExc_RuntimeError, "the cursor is already in use");
    return self->entry.busy;
}

static PyObject *advance(cursor_object *self, PyObject *filter, Py_buffer *ids, float *distances)
{
    if (refuse_busy(self))
        return NULL;
    if (!self->entry.cursor && self->handle->open)
        return raise_closed("the cursor is closed");
    self->entry.busy = true;
    if (!call_begin(&self->call, self->handle, filter, NULL)) {
        self->entry.busy = false;
        return NULL;
    }
    size_t capacity = (size_t)ids->len / sizeof(uint64_t);
    size_t found = 0;
    bool advanced = call_end(
        &self->call, hopvec_cursor_next(self->entry.cursor, capacity, ids->buf, distances, &found));
    self->entry.busy = false;
    if (advanced)
        return PyLong_FromSize_t(found);
    close_cursor(self->handle, &self->entry);
    return NULL;
}

static PyObject *cursor_next_into(cursor_object *self, PyObject *args)
{
    PyObject *filter;
    Py_buffer ids, distances;
    if (!PyArg_ParseTuple(args, "Ow*w*", &filter, &ids, &distances))
        return NULL;
    PyObject *found = advance(self, filter, &ids, distances.buf);
    PyBuffer_Release(&ids);
    PyBuffer_Release(&distances);
    return found;
}

static PyObject *cursor_close(cursor_object *self, PyObject *Py_UNUSED(args))
{
    if (refuse_busy(self))
        return NULL;
    close_cursor(self->handle, &self->entry);
    return Py_NewRef(Py_None);
}

static void cursor_dealloc(PyObject *object)
{
    cursor_object *self = (cursor_object *)object;
    close_cursor(self->handle, &self->entry);
    Py_XDECREF(self->allow);
    Py_DECREF(self->handle);
    free_instance(object);
}

static PyMethodDef cursor_methods[] = {
    {"next_into", METHOD(cursor_next_into), METH_VARARGS, NULL},
    {"close", METHOD(cursor_close), METH_NOARGS, NULL},
    {NULL, NULL, 0, NULL},
};

static PyType_Slot cursor_slots[] = {
    {Py_tp_dealloc, cursor_dealloc},
    {Py_tp_methods, cursor_methods},
    {0, NULL},
};

python_type cursor_type = {
    .spec.name = "hopvec._core.CursorHandle",
    .spec.basicsize = sizeof(cursor_object),
    .spec.flags = Py_TPFLAGS_DISALLOW_INSTANTIATION,
    .spec.slots = cursor_slots,
};
