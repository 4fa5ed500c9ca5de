/* Runs a NumPy kernel for one kind of call, and passes its result on if it is what was planned. */
#include "core.h"

#include "tape.h"

enum { MAX_ARGUMENTS = 64, OBJECTS = 7 };

typedef struct {
    PyObject_HEAD
    vectorcallfunc vectorcall;
    union {
        struct {
            PyObject *kernel, *casts, *params, *results, *context, *finish, *pack;
        };
        PyObject *objects[OBJECTS];
    };
    int several, shares, in_place, subscript;
} ow_direct;

/* An input as an ndarray of a dtype, or a variadic one as a tuple of them. */
static PyObject *cast(PyObject *input, PyObject *dtype)
{
    if (dtype == Py_None)
        return Py_NewRef(input);
    if (!PyList_CheckExact(input) && !PyTuple_CheckExact(input))
        return PyArray_FromAny(input, (PyArray_Descr *)Py_NewRef(dtype), 0, 0, NPY_ARRAY_FORCECAST,
                               NULL);
    PyObject *given = PySequence_Tuple(input);
    PyObject *arrays = given ? PyTuple_New(PyTuple_GET_SIZE(given)) : NULL;
    for (Py_ssize_t i = 0; arrays && i < PyTuple_GET_SIZE(given); i++) {
        PyObject *array = cast(PyTuple_GET_ITEM(given, i), dtype);
        if (array)
            PyTuple_SET_ITEM(arrays, i, array);
        else
            Py_CLEAR(arrays);
    }
    Py_XDECREF(given);
    return arrays;
}

/* A subscript as a tuple, if NumPy reads it just as it would read its converted form. */
static PyObject *plain_subscript(PyObject *key)
{
    PyObject *parts = PyTuple_CheckExact(key) ? Py_NewRef(key) : PyTuple_Pack(1, key);
    for (Py_ssize_t i = 0; parts && i < PyTuple_GET_SIZE(parts); i++) {
        PyObject *part = PyTuple_GET_ITEM(parts, i);
        if (PyLong_CheckExact(part) || PySlice_Check(part) || part == Py_None ||
            part == Py_Ellipsis || PyArray_IsScalar(part, SignedInteger) ||
            (PyArray_CheckExact(part) && !PyArray_ISUNSIGNED((PyArrayObject *)part)))
            continue;
        PyErr_SetString(PyExc_TypeError, "the subscript must be converted");
        Py_CLEAR(parts);
    }
    return parts;
}

/* `expected` is a dtype and a shape. The shape, or any length in it, may be None. */
static bool is_planned(const ow_direct *self, PyObject *value, PyObject *expected)
{
    if (!PyArray_CheckExact(value) || !(self->shares || ow_is_private(value)))
        return false;
    PyArrayObject *array = (PyArrayObject *)value;
    PyArray_Descr *dtype = (PyArray_Descr *)PyTuple_GET_ITEM(expected, 0);
    PyObject *shape = PyTuple_GET_ITEM(expected, 1);
    if (PyArray_DESCR(array) != dtype && !PyArray_EquivTypes(PyArray_DESCR(array), dtype))
        return false;
    if (shape == Py_None)
        return true;
    if (PyTuple_GET_SIZE(shape) != PyArray_NDIM(array))
        return false;
    for (int axis = 0; axis < PyArray_NDIM(array); axis++) {
        PyObject *length = PyTuple_GET_ITEM(shape, axis);
        if (length != Py_None && PyLong_AsSsize_t(length) != PyArray_DIM(array, axis)) {
            PyErr_Clear();
            return false;
        }
    }
    return true;
}

static bool are_planned(const ow_direct *self, PyObject *values)
{
    Py_ssize_t count = PyTuple_GET_SIZE(self->results);
    bool planned = PyTuple_Check(values) && PyTuple_GET_SIZE(values) == count && count &&
                   Py_REFCNT(values) == 1;
    for (Py_ssize_t k = 0; planned && k < count; k++)
        planned = is_planned(self, PyTuple_GET_ITEM(values, k), PyTuple_GET_ITEM(self->results, k));
    return planned;
}

/* From the kernel's value, which is borrowed, to what the caller gets. */
static PyObject *conclude(ow_direct *self, PyObject *value, PyObject **inputs)
{
    bool planned = self->in_place  ? !self->several && value == inputs[0]
                   : self->several ? are_planned(self, value)
                                   : is_planned(self, value, PyTuple_GET_ITEM(self->results, 0));
    if (!planned) {
        inputs[-1] = value;
        return PyObject_Vectorcall(self->finish, inputs - 1, PyTuple_GET_SIZE(self->casts) + 1,
                                   NULL);
    }
    if (self->pack == Py_None)
        return self->several ? PySequence_Tuple(value) : Py_NewRef(value);
    return self->several ? PyObject_Call(self->pack, value, NULL)
                         : PyObject_CallOneArg(self->pack, value);
}

static PyObject *run(ow_direct *self, PyObject *const *given, Py_ssize_t given_count)
{
    Py_ssize_t inputs = PyTuple_GET_SIZE(self->casts), params = PyTuple_GET_SIZE(self->params);
    PyObject *stack[1 + MAX_ARGUMENTS], **arguments = stack + 1, *key = NULL, *result = NULL;
    Py_ssize_t made = 0;
    while (made < inputs &&
           (arguments[made] = cast(given[made], PyTuple_GET_ITEM(self->casts, made))))
        made++;
    if (made == inputs && (!self->subscript || (key = plain_subscript(given[given_count - 1])))) {
        memcpy(arguments + inputs, PySequence_Fast_ITEMS(self->params), params * sizeof *arguments);
        if (key)
            arguments[inputs + params - 1] = key;
        PyObject *value = PyObject_Vectorcall(self->kernel, arguments, inputs + params, NULL);
        if (value && !PyArray_CheckExact(value) && PyArray_IsScalar(value, Generic))
            Py_SETREF(value, PyArray_FromScalar(value, NULL));
        result = value ? conclude(self, value, arguments) : NULL;
        Py_XDECREF(value);
    }
    Py_XDECREF(key);
    while (made)
        Py_DECREF(arguments[--made]);
    return result;
}

static PyObject *direct_call(PyObject *callable, PyObject *const *args, size_t nargsf,
                             PyObject *keywords)
{
    ow_direct *self = (ow_direct *)callable;
    Py_ssize_t count = PyVectorcall_NARGS(nargsf);
    if (keywords || count != PyTuple_GET_SIZE(self->casts) + PyTuple_GET_SIZE(self->params))
        return PyErr_Format(PyExc_TypeError, "expected every input and param, by position");
    /* A copy, since one context cannot be entered by two threads, or twice by one. */
    PyObject *context = PyContext_Copy(self->context), *result = NULL;
    if (context && PyContext_Enter(context) == 0) {
        result = run(self, args, count);
        if (PyContext_Exit(context) < 0)
            Py_CLEAR(result);
    }
    Py_XDECREF(context);
    return result;
}

static bool is_well_formed(const ow_direct *self)
{
    Py_ssize_t inputs = PyTuple_GET_SIZE(self->casts), params = PyTuple_GET_SIZE(self->params);
    bool sound = inputs + params <= MAX_ARGUMENTS && inputs >= self->in_place &&
                 params >= self->subscript && (self->several || PyTuple_GET_SIZE(self->results));
    for (Py_ssize_t i = 0; sound && i < inputs; i++) {
        PyObject *dtype = PyTuple_GET_ITEM(self->casts, i);
        sound = dtype == Py_None || PyArray_DescrCheck(dtype);
    }
    for (Py_ssize_t k = 0; sound && k < PyTuple_GET_SIZE(self->results); k++) {
        PyObject *pair = PyTuple_GET_ITEM(self->results, k);
        sound = PyTuple_Check(pair) && PyTuple_GET_SIZE(pair) == 2 &&
                PyArray_DescrCheck(PyTuple_GET_ITEM(pair, 0)) &&
                (PyTuple_GET_ITEM(pair, 1) == Py_None || PyTuple_Check(PyTuple_GET_ITEM(pair, 1)));
    }
    return sound;
}

static PyObject *direct_new(PyTypeObject *type, PyObject *args, PyObject *kwargs)
{
    static char *keywords[] = {"kernel", "casts",   "params", "results",  "context",   "finish",
                               "pack",   "several", "shares", "in_place", "subscript", NULL};
    ow_direct given = {.vectorcall = direct_call};
    if (!PyArg_ParseTupleAndKeywords(args, kwargs, "OO!O!O!O!OOpppp:Direct", keywords,
                                     &given.kernel, &PyTuple_Type, &given.casts, &PyTuple_Type,
                                     &given.params, &PyTuple_Type, &given.results, &PyContext_Type,
                                     &given.context, &given.finish, &given.pack, &given.several,
                                     &given.shares, &given.in_place, &given.subscript))
        return NULL;
    if (!is_well_formed(&given))
        return PyErr_Format(PyExc_ValueError, "this call cannot be run directly");
    ow_direct *self = (ow_direct *)type->tp_alloc(type, 0);
    if (!self)
        return NULL;
    given.ob_base = self->ob_base;
    *self = given;
    for (int i = 0; i < OBJECTS; i++)
        Py_INCREF(self->objects[i]);
    return (PyObject *)self;
}

/* It never changes, so a cycle through it has another link that can be cut. */
static int direct_traverse(ow_direct *self, visitproc visit, void *arg)
{
    for (int i = 0; i < OBJECTS; i++)
        Py_VISIT(self->objects[i]);
    return 0;
}

static void direct_dealloc(ow_direct *self)
{
    PyObject_GC_UnTrack(self);
    for (int i = 0; i < OBJECTS; i++)
        Py_XDECREF(self->objects[i]);
    Py_TYPE(self)->tp_free(self);
}

PyTypeObject ow_direct_type = {
    PyVarObject_HEAD_INIT(NULL, 0)
    .tp_name = "opwright_runtime._core.Direct",
    .tp_doc = "A NumPy kernel, bound to the dtypes, shapes and params of one kind of call.",
    .tp_basicsize = sizeof(ow_direct),
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_GC | Py_TPFLAGS_HAVE_VECTORCALL,
    .tp_new = direct_new,
    .tp_dealloc = (destructor)direct_dealloc,
    .tp_traverse = (traverseproc)direct_traverse,
    .tp_call = PyVectorcall_Call,
    .tp_vectorcall_offset = offsetof(ow_direct, vectorcall),
};
