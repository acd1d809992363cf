/* The type Handle, whose instances are handle_object. */
#ifndef HOPVEC_PYTHON_HANDLE_TYPE_H
#define HOPVEC_PYTHON_HANDLE_TYPE_H

#include "type.h"

extern python_type handle_type;

#endif
