/* A set is filled as it is made and never changes, so searches read it without the GIL. */
#include "id_set.h"

#include "errors.h"

typedef struct id_set_object {
    PyObject ob_base;
    hopvec_id_set *set;
} id_set_object;

const hopvec_id_set *id_set_of(PyObject *object)
{
    return PyObject_TypeCheck(object, id_set_type.object) ? ((id_set_object *)object)->set : NULL;
}

/* IdSetHandle(ids), of a C array. */
static PyObject *id_set_new(PyTypeObject *type, PyObject *args, PyObject *Py_UNUSED(keywords))
{
    Py_buffer ids;
    if (!PyArg_ParseTuple(args, "y*", &ids))
        return NULL;
    id_set_object *self = (id_set_object *)PyType_GenericAlloc(type, 0);
    if (self) {
        hopvec_status status =
            hopvec_id_set_create(ids.buf, (size_t)ids.len / sizeof(uint64_t), NULL, &self->set);
        if (status != HOPVEC_OK) {
            raise_status(status);
            Py_CLEAR(self);
        }
    }
    PyBuffer_Release(&ids);
    return (PyObject *)self;
}

static void id_set_dealloc(PyObject *object)
{
    hopvec_id_set_free(((id_set_object *)object)->set);
    free_instance(object);
}

static Py_ssize_t id_set_length(PyObject *object)
{
    return (Py_ssize_t)hopvec_id_set_count(id_set_of(object));
}

static PyObject *id_set_has(PyObject *object, PyObject *number)
{
    uint64_t id = PyLong_AsUnsignedLongLong(number);
    return PyErr_Occurred() ? NULL : PyBool_FromLong(hopvec_id_set_has(id_set_of(object), id));
}

static PyMethodDef id_set_methods[] = {
    {"_has", id_set_has, METH_O, NULL},
    {NULL, NULL, 0, NULL},
};

static PyType_Slot id_set_slots[] = {
    {Py_tp_new, id_set_new},
    {Py_tp_dealloc, id_set_dealloc},
    {Py_tp_methods, id_set_methods},
    {Py_sq_length, id_set_length},
    {0, NULL},
};

python_type id_set_type = {
    .spec.name = "hopvec._core.IdSetHandle",
    .spec.basicsize = sizeof(id_set_object),
    .spec.flags = Py_TPFLAGS_BASETYPE,
    .spec.slots = id_set_slots,
};
