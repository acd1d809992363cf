/* Handle's search methods, and the options that they share with cursors. */
#ifndef HOPVEC_PYTHON_SEARCH_H
#define HOPVEC_PYTHON_SEARCH_H

#include "call.h"

/* What every kind of search takes: the tuple (ef, exact, allow, filter, radius). */
typedef struct search_request {
    hopvec_search_options options;
    PyObject *allow; /* None, an IdSet, or a C array of ids. */
    PyObject *filter;
} search_request;

/* An "O&" converter. The request borrows from the tuple. */
int parse_request(PyObject *tuple, void *address);
hopvec_search_options request_options(const search_request *request, library_call *call);

bool search_init(void);
PyObject *handle_search(handle_object *self, PyObject *const *args, Py_ssize_t count,
                        PyObject *keywords);
PyObject *handle_search_into(handle_object *self, PyObject *args);

#endif
