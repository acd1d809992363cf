/* Predicate(tree) borrows from a tree of these tuples, which it keeps alive and trusts:
 *
 *   ("all", tree, ...)   ("any", tree, ...)   ("not", tree)
 *   ("up to", id)        ("among", IdSet)
 *   ("column", first, shift, starts, ids, places, bounds)
 *
 * In a column, the ascending `ids` (uint64, with repeats) each have one of `places` (uint32). An id
 * passes if a place of its lies in a range from bounds[2n] to before bounds[2n + 1]. Its entries
 * lie between starts[b] and starts[b + 1], where b is (id - first) >> shift. */
#include "predicate.h"

#include "id_set.h"

#include <string.h>

typedef struct column {
    uint64_t first;
    unsigned shift;
    size_t buckets, bound_count;
    const uint64_t *ids;
    const uint32_t *starts, *places, *bounds;
} column;

typedef enum node_kind {
    ALL,
    ANY,
    NOT,
    UP_TO,
    AMONG,
    COLUMN,
    KIND_COUNT
} node_kind;

typedef struct node {
    node_kind kind;
    size_t child_count;
    struct node *children;
    union {
        uint64_t top;
        const hopvec_id_set *set;
        column column;
    };
} node;

typedef struct predicate_object {
    PyObject ob_base;
    PyObject *tree;
    node root;
} predicate_object;

/* ---- Evaluating ------------------------------------------------------------------------------ */

/* Without branches on the place, which would be guessed wrongly half the time. */
static bool is_within_bounds(const column *self, uint32_t place)
{
    if (!self->bound_count)
        return false;
    const uint32_t *range = self->bounds;
    for (size_t left = self->bound_count / 2; left > 1; left -= left / 2)
        range += range[left / 2 * 2] <= place ? left / 2 * 2 : 0;
    return place - range[0] < range[1] - range[0];
}

static bool column_holds(const column *self, uint64_t id)
{
    uint64_t bucket = (id - self->first) >> self->shift;
    if (id < self->first || bucket >= self->buckets)
        return false;
    size_t entry = self->starts[bucket], end = self->starts[bucket + 1];
    for (size_t above = end; self->shift && entry < above;) {
        size_t middle = entry + (above - entry) / 2;
        if (self->ids[middle] < id)
            entry = middle + 1;
        else
            above = middle;
    }
    bool holds = false;
    for (; entry < end && (!self->shift || self->ids[entry] == id); entry++)
        holds |= is_within_bounds(self, self->places[entry]);
    return holds;
}

/* NOLINTNEXTLINE(misc-no-recursion): a filter's depth is limited. */
static bool holds(const node *self, uint64_t id)
{
    switch (self->kind) {
    case UP_TO:
        return id <= self->top;
    case AMONG:
        return hopvec_id_set_has(self->set, id);
    case COLUMN:
        return column_holds(&self->column, id);
    case NOT:
        return !holds(self->children, id);
    default:
        for (size_t nth = 0; nth < self->child_count; nth++)
            if (holds(&self->children[nth], id) == (self->kind == ANY))
                return self->kind == ANY;
        return self->kind == ALL;
    }
}

bool predicate_holds(const PyObject *predicate, uint64_t id)
{
    return holds(&((const predicate_object *)predicate)->root, id);
}

/* ---- From tuples ----------------------------------------------------------------------------- */

static bool parse_column(PyObject *tuple, column *self)
{
    const char *name, *starts, *ids, *places, *bounds;
    Py_ssize_t starts_bytes, bounds_bytes, bytes;
    unsigned long long first;
    if (!PyArg_ParseTuple(tuple, "sKIy#y#y#y#", &name, &first, &self->shift, &starts, &starts_bytes,
                          &ids, &bytes, &places, &bytes, &bounds, &bounds_bytes))
        return false;
    self->first = first;
    self->buckets = (size_t)starts_bytes / sizeof(uint32_t) - 1;
    self->bound_count = (size_t)bounds_bytes / sizeof(uint32_t);
    self->ids = (const void *)ids;
    self->starts = (const void *)starts;
    self->places = (const void *)places;
    self->bounds = (const void *)bounds;
    return true;
}

static node_kind kind_of(PyObject *tuple)
{
    static const char *const names[KIND_COUNT] = {"all", "any", "not", "up to", "among", "column"};
    Py_ssize_t size = PyTuple_Check(tuple) ? PyTuple_Size(tuple) : 0;
    const char *name = size ? PyUnicode_AsUTF8AndSize(PyTuple_GetItem(tuple, 0), NULL) : NULL;
    for (node_kind kind = ALL; name && kind < KIND_COUNT; kind++)
        if (strcmp(name, names[kind]) == 0 && (kind <= ANY || size > 1))
            return kind;
    return KIND_COUNT;
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static bool parse(PyObject *tuple, node *self)
{
    self->kind = kind_of(tuple);
    if (self->kind == COLUMN)
        return parse_column(tuple, &self->column);
    if (self->kind == UP_TO) {
        self->top = PyLong_AsUnsignedLongLong(PyTuple_GetItem(tuple, 1));
        return !PyErr_Occurred();
    }
    if (self->kind == AMONG && (self->set = id_set_of(PyTuple_GetItem(tuple, 1))))
        return true;
    if (self->kind > NOT) {
        PyErr_SetString(PyExc_TypeError, "that is no predicate's tree");
        return false;
    }
    size_t count = (size_t)PyTuple_Size(tuple) - 1;
    if (!(self->children = PyMem_Calloc(count, sizeof(node)))) {
        PyErr_NoMemory();
        return false;
    }
    self->child_count = count;
    for (size_t nth = 0; nth < count; nth++)
        if (!parse(PyTuple_GetItem(tuple, (Py_ssize_t)nth + 1), &self->children[nth]))
            return false;
    return true;
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static void free_children(node *self)
{
    for (size_t nth = 0; nth < self->child_count; nth++)
        free_children(&self->children[nth]);
    PyMem_Free(self->children);
}

/* ---- The type -------------------------------------------------------------------------------- */

static PyObject *predicate_new(PyTypeObject *type, PyObject *args, PyObject *Py_UNUSED(keywords))
{
    PyObject *tree;
    if (!PyArg_ParseTuple(args, "O", &tree))
        return NULL;
    predicate_object *self = (predicate_object *)PyType_GenericAlloc(type, 0);
    if (!self)
        return NULL;
    self->tree = Py_NewRef(tree);
    if (!parse(tree, &self->root))
        Py_CLEAR(self);
    return (PyObject *)self;
}

static void predicate_dealloc(PyObject *object)
{
    predicate_object *self = (predicate_object *)object;
    free_children(&self->root);
    Py_XDECREF(self->tree);
    free_instance(object);
}

static PyObject *predicate_call(PyObject *self, PyObject *args, PyObject *Py_UNUSED(keywords))
{
    unsigned long long id;
    return PyArg_ParseTuple(args, "K", &id) ? PyBool_FromLong(predicate_holds(self, id)) : NULL;
}

/* keep(ids, kept) copies the ids that pass, and returns their number. */
static PyObject *predicate_keep(PyObject *self, PyObject *args)
{
    Py_buffer from, to;
    if (!PyArg_ParseTuple(args, "y*w*", &from, &to))
        return NULL;
    const uint64_t *ids = from.buf;
    uint64_t *kept = to.buf;
    size_t total = (size_t)(from.len < to.len ? from.len : to.len) / sizeof *ids, count = 0;
    for (size_t nth = 0; nth < total; nth++) {
        kept[count] = ids[nth];
        count += predicate_holds(self, ids[nth]);
    }
    PyBuffer_Release(&from);
    PyBuffer_Release(&to);
    return PyLong_FromSize_t(count);
}

static PyMethodDef predicate_methods[] = {
    {"keep", predicate_keep, METH_VARARGS, NULL},
    {NULL, NULL, 0, NULL},
};

static PyType_Slot predicate_slots[] = {
    {Py_tp_new, predicate_new},
    {Py_tp_dealloc, predicate_dealloc},
    {Py_tp_call, predicate_call},
    {Py_tp_methods, predicate_methods},
    {0, NULL},
};

python_type predicate_type = {
    .spec.name = "hopvec._core.Predicate",
    .spec.basicsize = sizeof(predicate_object),
    .spec.slots = predicate_slots,
};
