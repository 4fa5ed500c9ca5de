/* The Plan type: checks a loop's description once, and runs calls of it from Python. */
#include "plan.h"

#include "tuning.h"

int ow_report(ow_outcome outcome)
{
    if (outcome == OW_WAS_REFUSED)
        PyErr_SetString(ow_refused, "an element is outside what the op requires");
    else if (outcome == OW_NO_MEMORY)
        PyErr_NoMemory();
    return outcome == OW_DONE ? 0 : -1;
}

static bool is_number(PyObject *argument, double value)
{
    int overflow;
    if (PyFloat_CheckExact(argument))
        return PyFloat_AS_DOUBLE(argument) == value;
    return PyLong_CheckExact(argument) && PyLong_AsLongAndOverflow(argument, &overflow) == value &&
           !overflow;
}

int ow_run_plan(const ow_call *call, PyObject **results)
{
    const ow_plan *plan = call->plan;
    if (call->count < plan->arguments || call->count > OW_MAX_OPERANDS) {
        PyErr_Format(PyExc_ValueError, "the plan takes %d to %d arguments, not %zd",
                     plan->arguments, OW_MAX_OPERANDS, call->count);
        return -1;
    }
    for (int i = 0; i < plan->shortcut_count; i++) {
        const struct ow_shortcut *each = &plan->shortcuts[i];
        if (each->argument < call->count && is_number(call->arguments[each->argument], each->value))
            return ow_run_plan(&(ow_call){each->plan, call->arguments, call->count, call->outs},
                               results);
    }
    for (int k = 0; k < plan->kernel.outputs; k++)
        results[k] = call->outs[k] == Py_True    ? NULL
                     : call->outs[k] == Py_False ? Py_NewRef(Py_None)
                                                 : Py_NewRef(call->outs[k]);
    int status = ow_run_short(call, results);
    if (status > 0)
        status = ow_run_strided(call, results);
    for (int k = 0; status < 0 && k < plan->kernel.outputs; k++)
        Py_XDECREF(results[k]);
    return status;
}

PyObject *ow_pack_results(PyObject **results, int count)
{
    PyObject *tuple = PyTuple_New(count);
    for (int k = 0; k < count; k++) {
        if (tuple)
            PyTuple_SET_ITEM(tuple, k, results[k]);
        else
            Py_DECREF(results[k]);
    }
    return tuple;
}

static int read_outs(PyObject *given, PyObject **outs, int count)
{
    if (given && PyTuple_GET_SIZE(given) != count) {
        PyErr_Format(PyExc_ValueError, "the plan has %d outputs, not %zd", count,
                     PyTuple_GET_SIZE(given));
        return -1;
    }
    for (int k = 0; k < count; k++) {
        outs[k] = given ? PyTuple_GET_ITEM(given, k) : Py_True;
        if (!PyBool_Check(outs[k]) && !PyArray_Check(outs[k])) {
            PyErr_Format(PyExc_TypeError, "out must be an ndarray, not %s",
                         Py_TYPE(outs[k])->tp_name);
            return -1;
        }
    }
    return 0;
}

static PyObject *plan_call(ow_plan *plan, PyObject *args, PyObject *kwargs)
{
    static char *keywords[] = {"", "", NULL};
    PyObject *arguments, *given = Py_None, *answer = NULL;
    if (!PyArg_ParseTupleAndKeywords(args, kwargs, "O|O:Plan", keywords, &arguments, &given))
        return NULL;
    /* Tuples keep the arrays alive while the GIL is released, whatever happens to a list. */
    if (!(arguments = PySequence_Tuple(arguments)))
        return NULL;
    PyObject *held = given == Py_None ? NULL : PySequence_Tuple(given);
    int count = plan->kernel.outputs;
    PyObject *outs[count], *results[count];
    ow_call call = {plan, PySequence_Fast_ITEMS(arguments), PyTuple_GET_SIZE(arguments), outs};
    if ((held || given == Py_None) && read_outs(held, outs, count) == 0 &&
        ow_run_plan(&call, results) == 0)
        answer = ow_pack_results(results, count);
    Py_DECREF(arguments);
    Py_XDECREF(held);
    return answer;
}

static int to_type(PyObject *dtype, ow_type *type)
{
    if (PyArray_DescrCheck(dtype) && (*type = ow_type_of((PyArray_Descr *)dtype)) < OW_TYPES)
        return 1;
    PyErr_Format(PyExc_TypeError, "%R is not a dtype that kernels take", dtype);
    return 0;
}

static int to_loop(PyObject *address, ow_loop **loop)
{
    *loop = (ow_loop *)PyLong_AsVoidPtr(address);
    return !PyErr_Occurred();
}

/* Reads the inputs or the outputs, and returns how many there are, or -1. */
static int read_ports(PyObject *sequence, bool inputs, struct ow_port *ports, int room)
{
    Py_ssize_t count = PySequence_Size(sequence);
    if (count > room) {
        PyErr_Format(PyExc_ValueError, "a loop has at most %d operands", OW_MAX_OPERANDS);
        return -1;
    }
    for (Py_ssize_t k = 0; k < count; k++) {
        struct ow_port *port = &ports[k];
        PyObject *item = PySequence_GetItem(sequence, k);
        if (!item)
            return -1;
        int parsed = inputs
                         ? PyArg_Parse(item, "(bO&O&)", &port->argument, to_type, &port->via,
                                       to_type, &port->loop)
                         : PyArg_Parse(item, "(O&O&)", to_type, &port->loop, to_type, &port->via);
        Py_DECREF(item);
        if (!parsed)
            return -1;
    }
    return (int)count;
}

static int read_shortcuts(ow_plan *plan, PyObject *given)
{
    for (Py_ssize_t i = 0; given && i < Py_MIN(PyTuple_GET_SIZE(given), OW_MAX_SHORTCUTS); i++) {
        struct ow_shortcut *each = &plan->shortcuts[i];
        if (!PyArg_Parse(PyTuple_GET_ITEM(given, i), "(idO!)", &each->argument, &each->value,
                         &ow_plan_type, &each->plan))
            return -1;
        Py_INCREF(each->plan);
        plan->shortcut_count++;
        if (each->argument < 0 || each->plan->kernel.outputs != plan->kernel.outputs) {
            PyErr_SetString(PyExc_ValueError, "a shortcut does not fit its plan");
            return -1;
        }
    }
    return 0;
}

static int describe(ow_plan *plan, PyObject *args, PyObject *kwargs)
{
    static char *keywords[] = {"loop",   "careful", "refuses", "lanes",     "cost",
                               "inputs", "outputs", "scalars", "broadcast", "shortcuts",
                               NULL};
    static const char *const rules[] = {"numpy", "same_shape", "scalar"};
    ow_kernel *kernel = &plan->kernel;
    PyObject *inputs, *outputs, *shortcuts = NULL;
    const char *scalars, *rule;
    Py_ssize_t scalar_bytes, cost;
    int refuses;
    if (!PyArg_ParseTupleAndKeywords(args, kwargs, "O&O&pinOOy#s|O!:Plan", keywords, to_loop,
                                     &kernel->loop, to_loop, &kernel->careful, &refuses,
                                     &kernel->lanes, &cost, &inputs, &outputs, &scalars,
                                     &scalar_bytes, &rule, &PyTuple_Type, &shortcuts) ||
        (kernel->inputs = read_ports(inputs, true, plan->ports, OW_MAX_OPERANDS)) < 0 ||
        (kernel->outputs = read_ports(outputs, false, plan->ports + kernel->inputs,
                                      OW_MAX_OPERANDS - kernel->inputs)) < 0 ||
        read_shortcuts(plan, shortcuts) < 0)
        return -1;
    while (plan->broadcast < Py_ARRAY_LENGTH(rules) && strcmp(rule, rules[plan->broadcast]))
        plan->broadcast++;

    int lanes = kernel->lanes;
    const char *fault =
        !kernel->loop                                              ? "a loop"
        : !kernel->outputs                                         ? "an output"
        : lanes < 1 || lanes > OW_MAX_LANES || lanes & (lanes - 1) ? "lanes of 1, 2, 4, ... or 64"
        : scalar_bytes % sizeof(ow_scalar)                         ? "scalars of 16 bytes each"
        : plan->broadcast == Py_ARRAY_LENGTH(rules)                ? "a known broadcast rule"
                                                                   : NULL;
    if (fault) {
        PyErr_Format(PyExc_ValueError, "a plan needs %s", fault);
        return -1;
    }
    void *copy = PyMem_Malloc(scalar_bytes);
    if (!copy)
        return ow_report(OW_NO_MEMORY);
    kernel->scalars = memcpy(copy, scalars, scalar_bytes);
    kernel->refuses = refuses;

    ptrdiff_t widest = 0;
    for (int k = 0; k < kernel->inputs + kernel->outputs; k++) {
        kernel->bytes += ow_size(plan->ports[k].loop);
        widest = Py_MAX(widest, ow_size(plan->ports[k].loop));
        if (k < kernel->inputs)
            plan->arguments = Py_MAX(plan->arguments, plan->ports[k].argument + 1);
    }
    kernel->work = (double)cost * widest + OW_WORK_PER_BYTE * kernel->bytes;
    return 0;
}

static PyObject *plan_new(PyTypeObject *type, PyObject *args, PyObject *kwargs)
{
    PyObject *plan = type->tp_alloc(type, 0);
    if (plan && describe((ow_plan *)plan, args, kwargs) < 0)
        Py_CLEAR(plan);
    return plan;
}

static void plan_dealloc(ow_plan *plan)
{
    for (int i = 0; i < plan->shortcut_count; i++)
        Py_DECREF(plan->shortcuts[i].plan);
    PyMem_Free((void *)plan->kernel.scalars);
    Py_TYPE(plan)->tp_free(plan);
}

PyTypeObject ow_plan_type = {
    PyVarObject_HEAD_INIT(NULL, 0)
    .tp_name = "opwright_runtime._core.Plan",
    .tp_doc = "An elementwise loop, bound to the dtypes and params of one kind of call.",
    .tp_basicsize = sizeof(ow_plan),
    .tp_flags = Py_TPFLAGS_DEFAULT,
    .tp_new = plan_new,
    .tp_dealloc = (destructor)plan_dealloc,
    .tp_call = (ternaryfunc)plan_call,
};
