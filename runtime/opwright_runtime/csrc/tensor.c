/* The base type of Tensor: an ndarray, the node that it came from, and who shares its memory. */
#include "tape.h"

#include <structmember.h>

PyTypeObject *ow_tensor_class;
_Thread_local bool ow_grad_disabled;
static _Thread_local int tracing; /* how many functions are being differentiated */

ow_tensor *ow_wrap(PyObject *array)
{
    ow_tensor *tensor = array ? (ow_tensor *)PyType_GenericAlloc(ow_tensor_class, 0) : NULL;
    if (!tensor) {
        Py_XDECREF(array);
        return NULL;
    }
    /* It is in no cycle, so the collector need not visit it. */
    if (PyType_IS_GC(ow_tensor_class))
        PyObject_GC_UnTrack(tensor);
    tensor->data = array;
    return tensor;
}

static int share(ow_tensor *tensor, ow_tensor *with)
{
    if (!ow_memory_of(with))
        return -1;
    ow_join_memory(tensor, with->memory);
    return 0;
}

int ow_make_view(ow_tensor *view, ow_tensor *of)
{
    ow_tensor *base = of->base ? of->base : of;
    Py_XSETREF(view->base, (ow_tensor *)Py_NewRef(base));
    Py_XSETREF(view->base_node, (ow_node *)Py_XNewRef(base->node));
    return share(view, of);
}

static void tensor_dealloc(ow_tensor *tensor)
{
    if (tensor->weak_references)
        PyObject_ClearWeakRefs((PyObject *)tensor);
    ow_leave_memory(tensor);
    Py_DECREF(tensor->data);
    Py_XDECREF(tensor->node);
    Py_XDECREF(tensor->base);
    Py_XDECREF(tensor->base_node);
    Py_TYPE(tensor)->tp_free(tensor);
}

static ow_tensor *as_tensor(PyObject *object)
{
    if (ow_is_tensor(object))
        return (ow_tensor *)object;
    return (ow_tensor *)PyErr_Format(PyExc_TypeError, "expected a Tensor, not %s",
                                     Py_TYPE(object)->tp_name);
}

static PyObject *none_unless(bool failed) { return failed ? NULL : Py_NewRef(Py_None); }

static PyObject *detach(ow_tensor *tensor, PyObject *none OW_UNUSED)
{
    ow_tensor *alias = ow_wrap(Py_NewRef(tensor->data));
    if (alias && share(alias, tensor) < 0)
        Py_CLEAR(alias);
    return (PyObject *)alias;
}

static PyObject *take_history(ow_tensor *tensor, PyObject *other)
{
    ow_tensor *from = other == Py_None ? NULL : as_tensor(other);
    if (!from && other != Py_None)
        return NULL;
    tensor->slot = from ? from->slot : 0;
    Py_XSETREF(tensor->node, from ? (ow_node *)Py_XNewRef(from->node) : NULL);
    if (tensor->base)
        Py_XSETREF(tensor->base_node, (ow_node *)Py_XNewRef(tensor->base->node));
    Py_RETURN_NONE;
}

static PyObject *become_leaf(ow_tensor *tensor, PyObject *none OW_UNUSED)
{
    Py_CLEAR(tensor->base);
    Py_CLEAR(tensor->base_node);
    return none_unless(ow_start_node(tensor, NULL, true) < 0);
}

static PyObject *become_view(ow_tensor *tensor, PyObject *of)
{
    return none_unless(!as_tensor(of) || ow_make_view(tensor, (ow_tensor *)of) < 0);
}

static PyObject *expose(ow_tensor *tensor, PyObject *none OW_UNUSED)
{
    return ow_expose(tensor) < 0 ? NULL : PyArray_View((PyArrayObject *)tensor->data, NULL, NULL);
}

static PyObject *note_change(ow_tensor *tensor, PyObject *none OW_UNUSED)
{
    ow_note_change(tensor);
    Py_RETURN_NONE;
}

static PyObject *get_stale(ow_tensor *tensor, void *closure OW_UNUSED)
{
    return PyBool_FromLong(ow_is_stale(tensor));
}

static PyMethodDef methods[] = {
    {"detach", (PyCFunction)detach, METH_NOARGS,
     "A Tensor of the same memory, through which no gradient flows."},
    {"_take_history", (PyCFunction)take_history, METH_O, NULL},
    {"_become_leaf", (PyCFunction)become_leaf, METH_NOARGS, NULL},
    {"_become_view", (PyCFunction)become_view, METH_O, NULL},
    {"_expose", (PyCFunction)expose, METH_NOARGS, NULL},
    {"_note_change", (PyCFunction)note_change, METH_NOARGS, NULL},
    {0},
};

static PyMemberDef members[] = {
    {"_data", T_OBJECT, offsetof(ow_tensor, data), READONLY, NULL},
    {"_node", T_OBJECT, offsetof(ow_tensor, node), READONLY, NULL},
    {"_base", T_OBJECT, offsetof(ow_tensor, base), READONLY, NULL},
    {0},
};

static PyGetSetDef attributes[] = {{"_stale", (getter)get_stale, NULL, NULL, NULL}, {0}};

PyTypeObject ow_tensor_type = {
    PyVarObject_HEAD_INIT(NULL, 0)
    .tp_name = "opwright_runtime._core.TensorBase",
    .tp_doc = "An ndarray, with the node that it came from.",
    .tp_basicsize = sizeof(ow_tensor),
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE | Py_TPFLAGS_DISALLOW_INSTANTIATION,
    .tp_dealloc = (destructor)tensor_dealloc,
    .tp_weaklistoffset = offsetof(ow_tensor, weak_references),
    .tp_methods = methods,
    .tp_members = members,
    .tp_getset = attributes,
};

static PyObject *set_tensor_class(PyObject *module OW_UNUSED, PyObject *class)
{
    if (!PyType_Check(class) || !PyType_IsSubtype((PyTypeObject *)class, &ow_tensor_type))
        return PyErr_Format(PyExc_TypeError, "%R is not a subclass of TensorBase", class);
    ow_tensor_class = (PyTypeObject *)Py_NewRef(class);
    Py_RETURN_NONE;
}

static PyObject *wrap(PyObject *module OW_UNUSED, PyObject *array)
{
    if (!ow_tensor_class || !PyArray_CheckExact(array) ||
        ow_type_of(PyArray_DESCR((PyArrayObject *)array)) == OW_TYPES)
        return PyErr_Format(PyExc_TypeError, "a Tensor holds an ndarray of booleans or numbers");
    return (PyObject *)ow_wrap(Py_NewRef(array));
}

static PyObject *borrow(PyObject *module, PyObject *array)
{
    ow_tensor *tensor = (ow_tensor *)wrap(module, array);
    if (!tensor)
        return NULL;
    /* Through a view, so that assigning to the caller's `shape` or `dtype` changes nothing. */
    PyObject *view = PyArray_View((PyArrayObject *)array, NULL, NULL);
    if (view)
        Py_SETREF(tensor->data, view);
    if (!view || ow_expose(tensor) < 0)
        Py_CLEAR(tensor);
    return (PyObject *)tensor;
}

/* The same elements with a node of their own, which a sweep can have as a target. */
static ow_tensor *watch(PyObject *value, PyObject *position, PyObject *admit)
{
    bool plain = PyArray_CheckExact(value) && PyArray_ISNOTSWAPPED((PyArrayObject *)value) &&
                 (PyArray_TYPE((PyArrayObject *)value) == NPY_FLOAT32 ||
                  PyArray_TYPE((PyArrayObject *)value) == NPY_FLOAT64);
    value = plain ? Py_NewRef(value) : PyObject_CallFunctionObjArgs(admit, value, position, NULL);
    if (!value)
        return NULL;
    ow_tensor *from = ow_is_tensor(value) ? (ow_tensor *)value : NULL;
    ow_tensor *tensor = (ow_tensor *)(from ? detach(from, NULL) : borrow(NULL, value));
    if (tensor)
        tensor->by_value = !from;
    if (tensor && ow_start_node(tensor, ow_grad_disabled ? NULL : from, false) < 0)
        Py_CLEAR(tensor);
    Py_DECREF(value);
    return tensor;
}

static PyObject *trace(PyObject *module OW_UNUSED, PyObject *const *args, Py_ssize_t count)
{
    if (count != 5 || !PyTuple_Check(args[1]) || !PyDict_Check(args[2]) || !PyTuple_Check(args[3]))
        return PyErr_Format(PyExc_TypeError, "trace takes f, args, kwargs, positions and admit");
    PyObject *given = PySequence_List(args[1]), *targets = PyList_New(0), *result = NULL;
    bool ready = given && targets;
    for (Py_ssize_t i = 0; ready && i < PyTuple_GET_SIZE(args[3]); i++) {
        PyObject *position = PyTuple_GET_ITEM(args[3], i);
        Py_ssize_t index = PyLong_AsSsize_t(position);
        PyObject *value = PyList_GetItem(given, index);
        ow_tensor *tensor = value ? watch(value, position, args[4]) : NULL;
        ready = tensor && PyList_SetItem(given, index, (PyObject *)tensor) == 0 &&
                PyList_Append(targets, (PyObject *)tensor->node) == 0;
    }
    if (ready) {
        bool was_disabled = ow_grad_disabled;
        ow_grad_disabled = false;
        tracing++;
        result = PyObject_VectorcallDict(args[0], PySequence_Fast_ITEMS(given),
                                         PyList_GET_SIZE(given), args[2]);
        tracing--;
        ow_grad_disabled = was_disabled;
    }
    PyObject *results = result ? PyList_New(1) : NULL, *pair = NULL;
    if (results) {
        PyList_SET_ITEM(results, 0, Py_NewRef(result));
        pair = PyTuple_Pack(2, results, targets);
    }
    Py_XDECREF(given);
    Py_XDECREF(targets);
    Py_XDECREF(result);
    Py_XDECREF(results);
    return pair;
}

static PyObject *is_tracing(PyObject *module OW_UNUSED, PyObject *none OW_UNUSED)
{
    return PyBool_FromLong(tracing);
}

static PyObject *is_grad_enabled(PyObject *module OW_UNUSED, PyObject *none OW_UNUSED)
{
    return PyBool_FromLong(!ow_grad_disabled);
}

static PyObject *set_grad_enabled(PyObject *module OW_UNUSED, PyObject *enabled)
{
    bool was_enabled = !ow_grad_disabled;
    ow_grad_disabled = enabled != Py_True;
    return PyBool_FromLong(was_enabled);
}

PyMethodDef ow_tensor_functions[] = {
    {"set_tensor_class", set_tensor_class, METH_O, "Names the class of every Tensor."},
    {"wrap", wrap, METH_O, "A Tensor of an array that nothing else can reach."},
    {"borrow", borrow, METH_O, "A Tensor of an array that its owner may go on changing."},
    {"trace", (PyCFunction)(void (*)(void))trace, METH_FASTCALL, "Runs a function on new nodes."},
    {"is_tracing", is_tracing, METH_NOARGS, "Whether this thread is inside `trace`."},
    {"is_grad_enabled", is_grad_enabled, METH_NOARGS,
     "Whether ops on Tensors record their gradients in this thread."},
    {"set_grad_enabled", set_grad_enabled, METH_O, "Sets that, and returns what it was."},
    {0},
};
