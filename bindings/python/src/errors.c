/* The classes are in hopvec/errors.py. */
#include "errors.h"

static PyObject *raise_from(const char *factory, PyObject *args)
{
    PyObject *errors = args ? PyImport_ImportModule("hopvec.errors") : NULL;
    PyObject *function = errors ? PyMapping_GetItemString(PyModule_GetDict(errors), factory) : NULL;
    PyObject *error = function ? PyObject_Call(function, args, NULL) : NULL;
    if (error)
        PyErr_SetObject((PyObject *)Py_TYPE(error), error);
    Py_XDECREF(error);
    Py_XDECREF(function);
    Py_XDECREF(errors);
    Py_XDECREF(args);
    return NULL;
}

PyObject *raise_status(hopvec_status status)
{
    /* As bytes, since a path in the message need not be UTF-8. */
    return raise_from("from_status", Py_BuildValue("iy", (int)status, hopvec_last_error()));
}

PyObject *raise_closed(const char *message)
{
    return raise_from("ClosedError", Py_BuildValue("(s)", message));
}
