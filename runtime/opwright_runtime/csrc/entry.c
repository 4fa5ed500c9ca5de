/* The Entry type: binds a call, looks up its plan and runs it, or calls the Python function. */
#include "entry.h"

#include "tape.h"

/* Until entry_call, NULL with or without an exception means that the call is the function's. */

static PyObject *ask_planner(ow_entry *entry, PyObject *const *values)
{
    PyObject *types, *params = NULL, *shapes = NULL, *plan = NULL;
    if ((types = ow_map_tuple(values, entry->inputs, ow_input_type)) &&
        (params = ow_map_tuple(values + entry->inputs, entry->params, Py_NewRef)) &&
        (!entry->by_shape || (shapes = ow_map_tuple(values, entry->inputs, ow_input_shape))))
        plan = PyObject_CallFunctionObjArgs(entry->planner, types, params, shapes, NULL);
    Py_XDECREF(types);
    Py_XDECREF(params);
    Py_XDECREF(shapes);
    return plan;
}

/* A new reference to the plan for these inputs and params. Not inlined, so that the key is off
 * the stack while the plan runs. */
__attribute__((noinline)) static PyObject *look_up(ow_entry *entry, PyObject *const *values)
{
    ow_key key;
    if (!ow_make_key(&key, values, entry->inputs, entry->params - entry->unkeyed, entry->by_shape))
        return NULL;
    PyObject *plan = ow_cache_find(&entry->cache, &key);
    if (plan)
        return Py_NewRef(plan);
    if ((plan = ask_planner(entry, values)))
        ow_cache_add(&entry->cache, &key, plan);
    return plan;
}

/* Whether `out` is None, or an exact ndarray of the result's dtype for each output. */
static bool unwrap_outs(const ow_plan *plan, PyObject *out, PyObject **outs)
{
    int count = plan->kernel.outputs;
    if (out != Py_None && count > 1 && !(PyTuple_CheckExact(out) && PyTuple_GET_SIZE(out) == count))
        return false;
    for (int k = 0; k < count; k++) {
        if (out == Py_None) {
            outs[k] = Py_True;
            continue;
        }
        outs[k] = count > 1 ? PyTuple_GET_ITEM(out, k) : out;
        if (!PyArray_CheckExact(outs[k]) || ow_type_of(PyArray_DESCR((PyArrayObject *)outs[k])) !=
                                                plan->ports[plan->kernel.inputs + k].via)
            return false;
    }
    return true;
}

/* Sets `*ran` once the outputs are written, after which the call must not be made again. */
static PyObject *run_plan(ow_entry *entry, const ow_plan *plan, PyObject *const *values,
                          PyObject *out, bool *ran)
{
    int count = plan->kernel.outputs;
    PyObject *outs[OW_MAX_OPERANDS], *results[OW_MAX_OPERANDS];
    ow_call call = {plan, values, entry->inputs, outs};
    if (!unwrap_outs(plan, out, outs) || ow_run_plan(&call, results) < 0)
        return NULL;
    *ran = true;
    if (count == 1)
        return results[0];
    if (entry->pack == Py_None)
        return ow_pack_results(results, count);
    PyObject *packed = PyObject_Vectorcall(entry->pack, results, count, NULL);
    for (int k = 0; k < count; k++)
        Py_DECREF(results[k]);
    return packed;
}

static PyObject *run_callable(ow_entry *entry, PyObject *callable, PyObject *const *values)
{
    PyObject *result = PyObject_Vectorcall(callable, values, entry->inputs + entry->params, NULL);
    if (result && !PyArray_CheckExact(result) && PyArray_IsScalar(result, Generic))
        Py_SETREF(result, PyArray_FromScalar(result, NULL));
    return result;
}

PyObject *ow_run_on_arrays(ow_entry *entry, PyObject *const *values, bool *ran)
{
    PyObject *plan = look_up(entry, values), *result = NULL;
    if (!plan)
        return NULL;
    PyObject *out = entry->signature.has_out ? values[entry->signature.count - 1] : Py_None;
    if (Py_IS_TYPE(plan, &ow_plan_type))
        result = run_plan(entry, (ow_plan *)plan, values, out, ran);
    else if (plan != Py_None && entry->by_shape && out == Py_None)
        result = run_callable(entry, plan, values);
    Py_DECREF(plan);
    return result;
}

static bool has_tensors(const ow_entry *entry, PyObject *const *values)
{
    for (int i = 0; i < entry->inputs; i++)
        if (ow_is_tensor(values[i]))
            return true;
    return false;
}

/* An input that is taken by keyword comes after the params in the function. */
__attribute__((noinline)) static void reorder(const ow_entry *entry, PyObject **values)
{
    PyObject *bound[OW_MAX_PARAMETERS];
    memcpy(bound, values, entry->signature.count * sizeof *values);
    for (int i = 0; i < entry->inputs + entry->params; i++)
        values[i] = bound[entry->order[i]];
}

static bool read_order(ow_entry *entry, PyObject *order)
{
    int count = entry->inputs + entry->params;
    if (order == Py_None || count > OW_MAX_PARAMETERS)
        return true;
    if (!PyTuple_Check(order) || PyTuple_GET_SIZE(order) != count)
        return false;
    for (int i = 0; i < count; i++) {
        long place = PyLong_AsLong(PyTuple_GET_ITEM(order, i));
        if (place < 0 || place >= count)
            return false;
        entry->order[i] = place;
    }
    return entry->reordered = true;
}

static PyObject *entry_call(PyObject *self, PyObject *const *args, size_t nargsf,
                            PyObject *keywords)
{
    ow_entry *entry = (ow_entry *)self;
    PyObject *values[OW_MAX_PARAMETERS], *rest = NULL, *result = NULL;
    bool ran = false;
    if (entry->signature.count <= OW_MAX_PARAMETERS &&
        ow_bind(&entry->signature, args, PyVectorcall_NARGS(nargsf), keywords, values, &rest)) {
        if (entry->reordered)
            reorder(entry, values);
        result = has_tensors(entry, values) ? ow_run_on_tensors(entry, values, &ran)
                                            : ow_run_on_arrays(entry, values, &ran);
    }
    Py_XDECREF(rest);
    if (result || ran)
        return result;
    if (PyErr_Occurred() && !PyErr_ExceptionMatches(PyExc_Exception))
        return NULL; /* such as KeyboardInterrupt */
    PyErr_Clear();
    return PyObject_Vectorcall(entry->function, args, nargsf, keywords);
}

static PyObject *entry_new(PyTypeObject *type, PyObject *args, PyObject *kwargs)
{
    static char *keywords[] = {"function", "inputs", "planner", "pack",
                               "by_shape", "order",  "unkeyed", NULL};
    PyObject *function, *planner, *pack = Py_None, *order = Py_None;
    int inputs, by_shape = 0, unkeyed = 0;
    if (!PyArg_ParseTupleAndKeywords(args, kwargs, "O!iO|O$pOi:Entry", keywords, &PyFunction_Type,
                                     &function, &inputs, &planner, &pack, &by_shape, &order,
                                     &unkeyed))
        return NULL;
    /* A subclass's __call__ is there for tracers to read: a real call does not go through it. */
    type->tp_flags |= Py_TPFLAGS_HAVE_VECTORCALL;
    ow_entry *entry = (ow_entry *)type->tp_alloc(type, 0);
    if (!entry)
        return NULL;
    entry->vectorcall = entry_call;
    entry->function = Py_NewRef(function);
    entry->planner = Py_NewRef(planner);
    entry->pack = Py_NewRef(pack);
    entry->by_shape = by_shape;
    entry->inputs = inputs;
    entry->unkeyed = unkeyed;
    if (ow_read_signature(&entry->signature, function) == 0) {
        entry->params = entry->signature.count - entry->signature.has_out - inputs;
        if (inputs < 0 || entry->params < 0)
            PyErr_Format(PyExc_ValueError, "%R does not have %d inputs", function, inputs);
        else if (unkeyed < 0 || unkeyed > entry->params || !read_order(entry, order))
            PyErr_SetString(PyExc_ValueError, "'order' or 'unkeyed' does not fit the function");
        else
            return (PyObject *)entry;
    }
    Py_DECREF(entry);
    return NULL;
}

static int entry_traverse(ow_entry *entry, visitproc visit, void *arg)
{
    Py_VISIT(entry->function);
    Py_VISIT(entry->planner);
    Py_VISIT(entry->pack);
    Py_VISIT(entry->dict);
    Py_VISIT(entry->signature.defaults);
    for (int i = 0; i < entry->cache.count; i++)
        Py_VISIT(entry->cache.slots[i].plan);
    Py_VISIT(entry->recorder);
    for (int i = 0; i < entry->rules.count; i++)
        Py_VISIT(entry->rules.slots[i].plan);
    return 0;
}

/* The rest was made before the entry, so a cycle through it has another link that can be cut. */
static int entry_clear(ow_entry *entry)
{
    Py_CLEAR(entry->dict);
    Py_CLEAR(entry->recorder);
    ow_cache_clear(&entry->cache);
    ow_cache_clear(&entry->rules);
    return 0;
}

static void entry_dealloc(ow_entry *entry)
{
    PyObject_GC_UnTrack(entry);
    if (entry->weak_references)
        PyObject_ClearWeakRefs((PyObject *)entry);
    entry_clear(entry);
    Py_DECREF(entry->function);
    Py_DECREF(entry->planner);
    Py_DECREF(entry->pack);
    Py_XDECREF(entry->signature.names);
    Py_XDECREF(entry->signature.defaults);
    Py_TYPE(entry)->tp_free(entry);
}

static PyGetSetDef entry_attributes[] = {
    {"__dict__", PyObject_GenericGetDict, PyObject_GenericSetDict, NULL, NULL},
    {0},
};

PyTypeObject ow_entry_type = {
    PyVarObject_HEAD_INIT(NULL, 0)
    .tp_name = "opwright_runtime._core.Entry",
    .tp_doc = "Stands in front of an op's Python function, and runs the common call without it.",
    .tp_basicsize = sizeof(ow_entry),
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE | Py_TPFLAGS_HAVE_GC |
                Py_TPFLAGS_HAVE_VECTORCALL,
    .tp_new = entry_new,
    .tp_dealloc = (destructor)entry_dealloc,
    .tp_traverse = (traverseproc)entry_traverse,
    .tp_clear = (inquiry)entry_clear,
    .tp_call = PyVectorcall_Call,
    .tp_getset = entry_attributes,
    .tp_vectorcall_offset = offsetof(ow_entry, vectorcall),
    .tp_dictoffset = offsetof(ow_entry, dict),
    .tp_weaklistoffset = offsetof(ow_entry, weak_references),
};
