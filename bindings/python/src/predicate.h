/* A Collection's filter, as a tree that a search evaluates without the GIL. */
#ifndef HOPVEC_PYTHON_PREDICATE_H
#define HOPVEC_PYTHON_PREDICATE_H

#include "python_api.h"

extern PyTypeObject predicate_type;

bool predicate_holds(const PyObject *predicate, uint64_t id);

#endif
