/* Records a call as a node, with what its Rule says that backward will read. */
#include "tape.h"

#include <structmember.h>

static ow_node *new_node(int inputs, int count)
{
    static uint64_t births;
    ow_node *node = (ow_node *)PyType_GenericAlloc(&ow_node_type, count);
    if (node) {
        node->birth = ++births;
        node->inputs = inputs;
    }
    return node;
}

static void connect(ow_value *value, const ow_tensor *tensor)
{
    value->source = (ow_node *)Py_XNewRef(tensor->node);
    value->slot = tensor->slot;
}

static void attach(ow_tensor *tensor, ow_node *node, int slot)
{
    tensor->slot = slot;
    Py_XSETREF(tensor->node, (ow_node *)Py_NewRef(node));
}

int ow_start_node(ow_tensor *tensor, ow_tensor *from, bool leaf)
{
    ow_node *node = new_node(1, 2);
    if (!node)
        return -1;
    node->leaf = leaf;
    if (from)
        connect(&node->values[0], from);
    node->values[0].object = ow_phantom(tensor->data);
    node->values[1].object = Py_XNewRef(node->values[0].object);
    int status = node->values[0].object ? 0 : -1;
    if (status == 0)
        attach(tensor, node, 0);
    Py_DECREF(node);
    return status;
}

static int keep(ow_value *value, PyObject *object, bool saves)
{
    PyObject *array = ow_is_tensor(object) ? ((ow_tensor *)object)->data : object;
    if (!PyArray_CheckExact(array))
        value->object = Py_NewRef(object);
    else if (saves)
        return ow_save(value, object);
    else
        value->object = ow_phantom(array);
    return value->object ? 0 : -1;
}

/* A complex result has a node too, so that a gradient through it is refused and not lost. */
static bool is_inexact(PyObject *tensor)
{
    return ow_type_of(PyArray_DESCR((PyArrayObject *)((ow_tensor *)tensor)->data)) >= OW_F16;
}

int ow_record(ow_rule *rule, PyObject *const *inputs, int count, PyObject *const *outputs)
{
    const char *follows = PyBytes_AS_STRING(rule->follows), *saves = PyBytes_AS_STRING(rule->saves);
    int total = (int)PyBytes_GET_SIZE(rule->saves), status = 0;
    bool inexact = false;
    for (int k = 0; k < total - count; k++)
        inexact |= is_inexact(outputs[k]);
    if (!inexact || !memchr(follows, true, count))
        return 0;
    ow_node *node = new_node(count, total);
    if (!node)
        return -1;
    node->rule = (ow_rule *)Py_NewRef(rule);
    for (int i = 0; i < count; i++)
        if (follows[i] && ow_is_tensor(inputs[i]))
            connect(&node->values[i], (ow_tensor *)inputs[i]);
    for (int i = 0; status == 0 && i < total; i++)
        status = keep(&node->values[i], i < count ? inputs[i] : outputs[i - count], saves[i]);
    for (int k = 0; status == 0 && k < total - count; k++)
        if (is_inexact(outputs[k]))
            attach((ow_tensor *)outputs[k], node, k);
    Py_DECREF(node);
    return status;
}

static PyObject *restore_tensor(ow_node *node, int index)
{
    ow_value *value = &node->values[index];
    ow_tensor *tensor = ow_wrap(Py_NewRef(value->object));
    if (tensor && value->memory)
        ow_join_memory(tensor, value->memory);
    /* A phantom has no history, or a gradient could be sent to it for a value that it never had. */
    if (!tensor || !PyBytes_AS_STRING(node->rule->saves)[index])
        return (PyObject *)tensor;
    if (value->source)
        attach(tensor, value->source, value->slot);
    else if (index >= node->inputs && PyArray_ISFLOAT((PyArrayObject *)tensor->data))
        attach(tensor, node, index - node->inputs);
    return (PyObject *)tensor;
}

PyObject *ow_restore(ow_node *node, bool graph)
{
    PyObject *values = PyTuple_New(Py_SIZE(node));
    for (int i = 0; values && i < Py_SIZE(node); i++) {
        PyObject *object = node->values[i].object;
        object = graph && PyArray_CheckExact(object) ? restore_tensor(node, i) : Py_NewRef(object);
        if (object)
            PyTuple_SET_ITEM(values, i, object);
        else
            Py_CLEAR(values);
    }
    return values;
}

/* Frees the nodes that only this one leads to in a loop: a chain may be deeper than the stack. */
static void node_dealloc(ow_node *node)
{
    for (node->next = NULL; node;) {
        ow_node *pending = node->next;
        for (int i = 0; i < Py_SIZE(node); i++) {
            ow_value *value = &node->values[i];
            ow_forget(value);
            Py_XDECREF(value->object);
            if (value->source && Py_REFCNT(value->source) == 1) {
                value->source->next = pending;
                pending = value->source;
            } else {
                Py_XDECREF(value->source);
            }
        }
        Py_XDECREF(node->rule);
        Py_XDECREF(node->grad);
        PyObject_Free(node);
        node = pending;
    }
}

static PyMemberDef node_members[] = {
    {"rule", T_OBJECT, offsetof(ow_node, rule), READONLY, NULL},
    {"leaf", T_BOOL, offsetof(ow_node, leaf), READONLY, NULL},
    {"grad", T_OBJECT, offsetof(ow_node, grad), 0, NULL},
    {0},
};

PyTypeObject ow_node_type = {
    PyVarObject_HEAD_INIT(NULL, 0)
    .tp_name = "opwright_runtime._core.Node",
    .tp_doc = "A recorded call, a leaf, or an argument of a function being differentiated.",
    .tp_basicsize = offsetof(ow_node, values),
    .tp_itemsize = sizeof(ow_value),
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION,
    .tp_dealloc = (destructor)node_dealloc,
    .tp_members = node_members,
};

static bool routes_fit(PyObject *routes, PyObject *plan, Py_ssize_t inputs)
{
    if (routes == Py_None)
        return plan == Py_None;
    if (!PyBytes_Check(routes) || PyBytes_GET_SIZE(routes) != inputs)
        return false;
    int results = Py_IS_TYPE(plan, &ow_plan_type) ? ((ow_plan *)plan)->kernel.outputs
                  : plan == Py_None               ? 0
                                                  : OW_MAX_OPERANDS;
    for (Py_ssize_t i = 0; i < inputs; i++) {
        signed char route = PyBytes_AS_STRING(routes)[i];
        if (route < OW_ROUTE_PASS || route >= results)
            return false;
    }
    return true;
}

static PyObject *rule_new(PyTypeObject *type, PyObject *args, PyObject *kwargs OW_UNUSED)
{
    PyObject *follows, *saves, *routes, *plan;
    if (!PyArg_ParseTuple(args, "SSOO:Rule", &follows, &saves, &routes, &plan))
        return NULL;
    if (PyBytes_GET_SIZE(saves) < PyBytes_GET_SIZE(follows) ||
        !routes_fit(routes, plan, PyBytes_GET_SIZE(follows)))
        return PyErr_Format(PyExc_ValueError, "the parts of a rule do not fit each other");
    ow_rule *rule = (ow_rule *)type->tp_alloc(type, 0);
    if (rule) {
        rule->follows = Py_NewRef(follows);
        rule->saves = Py_NewRef(saves);
        bool too_wide = 2 * PyBytes_GET_SIZE(saves) - PyBytes_GET_SIZE(follows) > OW_MAX_OPERANDS;
        rule->routes = routes == Py_None || too_wide ? NULL : Py_NewRef(routes);
        rule->plan = plan == Py_None ? NULL : Py_NewRef(plan);
    }
    return (PyObject *)rule;
}

static void rule_dealloc(ow_rule *rule)
{
    Py_DECREF(rule->follows);
    Py_DECREF(rule->saves);
    Py_XDECREF(rule->routes);
    Py_XDECREF(rule->plan);
    Py_TYPE(rule)->tp_free(rule);
}

static PyObject *rule_record(ow_rule *rule, PyObject *args)
{
    PyObject *inputs, *outputs;
    if (!PyArg_ParseTuple(args, "O!O!:record", &PyTuple_Type, &inputs, &PyTuple_Type, &outputs))
        return NULL;
    Py_ssize_t count = PyTuple_GET_SIZE(inputs);
    bool fits = count == PyBytes_GET_SIZE(rule->follows) &&
                count + PyTuple_GET_SIZE(outputs) == PyBytes_GET_SIZE(rule->saves);
    for (Py_ssize_t k = 0; k < PyTuple_GET_SIZE(outputs); k++)
        fits &= ow_is_tensor(PyTuple_GET_ITEM(outputs, k));
    if (!fits)
        return PyErr_Format(PyExc_ValueError, "the rule is not for this call");
    if (ow_record(rule, PySequence_Fast_ITEMS(inputs), (int)count, PySequence_Fast_ITEMS(outputs)))
        return NULL;
    Py_RETURN_NONE;
}

static PyMethodDef rule_methods[] = {
    {"record", (PyCFunction)rule_record, METH_VARARGS, "Gives a call's outputs their node."},
    {0},
};

PyTypeObject ow_rule_type = {
    PyVarObject_HEAD_INIT(NULL, 0)
    .tp_name = "opwright_runtime._core.Rule",
    .tp_doc = "What to save of one kind of call, and how to find its gradients.",
    .tp_basicsize = sizeof(ow_rule),
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE,
    .tp_new = rule_new,
    .tp_dealloc = (destructor)rule_dealloc,
    .tp_methods = rule_methods,
};
