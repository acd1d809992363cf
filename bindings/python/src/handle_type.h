/* The type Handle, whose instances are handle_object. */
#ifndef HOPVEC_PYTHON_HANDLE_TYPE_H
#define HOPVEC_PYTHON_HANDLE_TYPE_H

#include "python_api.h"

extern PyTypeObject handle_type;

#endif
