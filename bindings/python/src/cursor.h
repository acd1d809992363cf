/* The type CursorHandle, and the method of Handle that makes one. */
#ifndef HOPVEC_PYTHON_CURSOR_H
#define HOPVEC_PYTHON_CURSOR_H

#include "handle.h"

extern PyTypeObject cursor_type;

PyObject *handle_open_cursor(handle_object *self, PyObject *args);

#endif
