/* The rows of a build, from a Python iterator of (ids, vectors) that building.py has converted. */
#ifndef HOPVEC_PYTHON_BATCHES_H
#define HOPVEC_PYTHON_BATCHES_H

#include "call.h"

typedef struct batch_source {
    library_call *call;
    PyObject *iterator; /* Borrowed; NULL once it has ended. */
    size_t dim;
    Py_buffer ids, vectors; /* The batch at hand. */
    size_t count, taken;    /* Its rows. */
} batch_source;

/* Rows for a build inside `call`. An exception from the iterator stops that call. */
hopvec_rows batches_open(batch_source *self, library_call *call, PyObject *iterator, size_t dim);

/* Needs the GIL. */
void batches_release(batch_source *self);

#endif
