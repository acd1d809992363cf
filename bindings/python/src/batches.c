/* Cuts and joins batches to the size that the library asks for. The GIL is taken only to fetch. */
#include "batches.h"

#include <string.h>

void batches_release(batch_source *self)
{
    PyBuffer_Release(&self->ids);
    PyBuffer_Release(&self->vectors);
    self->count = self->taken = 0;
}

/* Returns false with an exception set. */
static bool fetch(batch_source *self)
{
    batches_release(self);
    PyObject *batch = PyIter_Next(self->iterator);
    if (!batch) {
        self->iterator = NULL;
        return !PyErr_Occurred();
    }
    bool ok = PyArg_ParseTuple(batch, "y*y*", &self->ids, &self->vectors);
    Py_DECREF(batch);
    self->count = ok ? (size_t)self->ids.len / sizeof(uint64_t) : 0;
    return ok;
}

/* Appends what the batch at hand has, as far as there is room. */
static void take(batch_source *self, size_t capacity, uint64_t *ids, float *vectors, size_t *count)
{
    size_t left = self->count - self->taken, room = capacity - *count;
    size_t rows = left < room ? left : room;
    if (rows == 0)
        return;
    memcpy(ids + *count, (const uint64_t *)self->ids.buf + self->taken, rows * sizeof *ids);
    memcpy(vectors + *count * self->dim, (const float *)self->vectors.buf + self->taken * self->dim,
           rows * self->dim * sizeof *vectors);
    self->taken += rows;
    *count += rows;
}

static hopvec_status next_rows(void *context, size_t capacity, uint64_t *ids, float *vectors,
                               size_t *count)
{
    batch_source *self = context;
    library_call *call = self->call;
    *count = 0;
    if (call->stopped)
        return HOPVEC_CANCELLED;
    take(self, capacity, ids, vectors, count);
    if (*count == capacity || !self->iterator)
        return HOPVEC_OK;
    PyEval_RestoreThread(call->python_thread);
    while (*count < capacity && self->iterator && !call->stopped) {
        call->stopped = !fetch(self);
        take(self, capacity, ids, vectors, count);
    }
    call->python_thread = PyEval_SaveThread();
    return call->stopped ? HOPVEC_CANCELLED : HOPVEC_OK;
}

hopvec_rows batches_open(batch_source *self, library_call *call, PyObject *iterator, size_t dim)
{
    *self = (batch_source){.call = call, .iterator = iterator, .dim = dim};
    hopvec_rows rows = HOPVEC_ROWS_INIT;
    rows.context = self;
    rows.next = next_rows;
    return rows;
}
