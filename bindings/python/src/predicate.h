/* A Collection's filter, as a tree that a search evaluates without the GIL. */
#ifndef HOPVEC_PYTHON_PREDICATE_H
#define HOPVEC_PYTHON_PREDICATE_H

#include "type.h"

extern python_type predicate_type;

bool predicate_holds(const PyObject *predicate, uint64_t id);

#endif
