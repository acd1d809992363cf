/* The base of hopvec.IdSet, which owns a hopvec_id_set. */
#ifndef HOPVEC_PYTHON_ID_SET_H
#define HOPVEC_PYTHON_ID_SET_H

#include "type.h"

extern python_type id_set_type;

/* The set, which lives as long as `object`; or NULL, with no exception, if that is no IdSet. */
const hopvec_id_set *id_set_of(PyObject *object);

#endif
