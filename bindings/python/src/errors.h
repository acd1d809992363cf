/* Raises hopvec's exceptions. */
#ifndef HOPVEC_PYTHON_ERRORS_H
#define HOPVEC_PYTHON_ERRORS_H

#include "python_api.h"

/* These set an exception and return NULL. */
PyObject *raise_status(hopvec_status status);
PyObject *raise_closed(const char *message);

#endif
