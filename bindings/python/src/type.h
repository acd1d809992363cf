/* The extension's types, which the stable ABI makes at run time. */
#ifndef HOPVEC_PYTHON_TYPE_H
#define HOPVEC_PYTHON_TYPE_H

#include "python_api.h"

typedef struct python_type {
    PyType_Spec spec;
    PyTypeObject *object; /* Set by add_type(), and never freed. */
} python_type;

/* Makes the type, immutable, and adds it to the module. Returns false with an exception set. */
bool add_type(PyObject *module, python_type *type);

/* The last step of a deallocator: frees the memory, and drops the reference to the type. */
void free_instance(PyObject *instance);

#endif
