/* Python's header, which must come before any of the system's, and the library's.
 * The extension keeps to the stable ABI of Python 3.11. Do not use Py_RETURN_NONE and its like: in
 * later headers they take no reference, which 3.11 needs. */
#ifndef HOPVEC_PYTHON_PYTHON_API_H
#define HOPVEC_PYTHON_PYTHON_API_H

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include <hopvec.h>

/* The name of the capsule in which a hopvec_cache travels through Python. */
#define CACHE_CAPSULE "hopvec.cache"

/* The cast that a method table needs. */
#define METHOD(function) ((PyCFunction)(void (*)(void))(function))

#endif
