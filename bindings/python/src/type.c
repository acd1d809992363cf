/* Makes types from their specifications, and frees their instances. */
#include "type.h"

bool add_type(PyObject *module, python_type *type)
{
    type->spec.flags |= Py_TPFLAGS_DEFAULT | Py_TPFLAGS_IMMUTABLETYPE;
    type->object = (PyTypeObject *)PyType_FromSpec(&type->spec);
    return type->object && PyModule_AddType(module, type->object) == 0;
}

void free_instance(PyObject *instance)
{
    PyTypeObject *type = Py_TYPE(instance);
    ((freefunc)PyType_GetSlot(type, Py_tp_free))(instance);
    Py_DECREF((PyObject *)type);
}
