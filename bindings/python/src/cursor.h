/* The type CursorHandle, and the method of Handle that makes one. */
#ifndef HOPVEC_PYTHON_CURSOR_H
#define HOPVEC_PYTHON_CURSOR_H

#include "handle.h"
#include "type.h"

extern python_type cursor_type;

PyObject *handle_open_cursor(handle_object *self, PyObject *args);

#endif
