/* Finds one node's gradients: by the routes of its Rule if it has them, or else by calling it. */
#include "sweep.h"

#include "tuning.h"

static PyObject *as_tuple(PyObject *const *items, Py_ssize_t count)
{
    PyObject *tuple = PyTuple_New(count);
    for (Py_ssize_t i = 0; tuple && i < count; i++)
        PyTuple_SET_ITEM(tuple, i, Py_NewRef(items[i] ? items[i] : Py_None));
    return tuple;
}

/* Takes over `args`. `*name` keeps the interned name, by which Python caches the lookup. */
static PyObject *call_method(ow_rule *rule, const char *text, PyObject **name, PyObject *args)
{
    if (args && !*name)
        *name = PyUnicode_InternFromString(text);
    PyObject *method = args && *name ? PyObject_GetAttr((PyObject *)rule, *name) : NULL;
    PyObject *result = method ? PyObject_Call(method, args, NULL) : NULL;
    Py_XDECREF(method);
    Py_XDECREF(args);
    return result;
}

/* What comes back from Python goes on to C loops, so it is checked. */
static int check(const ow_step *step, PyObject *gradient, int index)
{
    if (step->graph || (PyArray_CheckExact(gradient) &&
                        ow_are_alike(gradient, step->node->values[index].object)))
        return 0;
    PyErr_Format(PyExc_RuntimeError, "%R: a gradient is unlike its input", step->node->rule);
    return -1;
}

static int call_rule(const ow_step *step, PyObject **gradients)
{
    ow_node *node = step->node;
    PyObject *wanted = PyTuple_New(node->inputs);
    for (int i = 0; wanted && i < node->inputs; i++)
        PyTuple_SET_ITEM(wanted, i, PyBool_FromLong(step->targets[i] >= 0));
    static PyObject *name;
    PyObject *found = call_method(
        node->rule, "backward", &name,
        Py_BuildValue("NNNO", ow_restore(node, step->graph),
                      as_tuple(step->douts, Py_SIZE(node) - node->inputs), wanted,
                      step->graph ? Py_True : Py_False));
    int status = found ? 0 : -1;
    for (int i = 0; status == 0 && i < node->inputs; i++) {
        if (step->targets[i] < 0)
            continue;
        if (!(gradients[i] = PySequence_GetItem(found, i)))
            status = -1;
        else if (gradients[i] == Py_None)
            Py_CLEAR(gradients[i]);
        else
            status = check(step, gradients[i], i);
    }
    Py_XDECREF(found);
    return status;
}

/* Gives a gradient its input's shape and dtype. */
static int fit(const ow_step *step, PyObject **gradient, int index)
{
    static PyObject *name;
    PyObject *like = step->node->values[index].object;
    if (*gradient == Py_None) {
        Py_CLEAR(*gradient);
        return 0;
    }
    PyArrayObject *array = PyArray_CheckExact(*gradient) ? (PyArrayObject *)*gradient : NULL;
    if (array && ow_are_alike(*gradient, like))
        return 0;
    if (array && !PyArray_NDIM(array) && PyArray_TYPE(array) == PyArray_TYPE((PyArrayObject *)like))
        Py_SETREF(*gradient, ow_spread(*gradient, like));
    else
        Py_SETREF(*gradient,
                  call_method(step->node->rule, "fit", &name, PyTuple_Pack(2, *gradient, like)));
    return *gradient ? check(step, *gradient, index) : -1;
}

/* Lets the loop write over arrays that are about to be freed. */
static void reuse_buffers(const ow_step *step, PyObject **arguments, int count, PyObject **outs)
{
    const ow_plan *plan = (ow_plan *)step->node->rule->plan;
    PyArrayObject *like = (PyArrayObject *)arguments[count - 1];
    if (plan->kernel.outputs > 1 && PyArray_NBYTES(like) < OW_SHORT_BYTES)
        return; /* the short path takes one `out` at most */
    /* The saved values are spare only if nothing can lead back to this node. */
    int next = count, first = Py_REFCNT(step->node) == 1 ? 0 : (int)Py_SIZE(step->node);
    for (int k = 0; k < plan->kernel.outputs; k++) {
        PyArray_Descr *dtype = ow_dtypes[plan->ports[plan->kernel.inputs + k].via];
        while (outs[k] == Py_True && next-- > first) {
            PyArrayObject *array = (PyArrayObject *)arguments[next];
            if (ow_is_spare(arguments[next]) && PyArray_DESCR(array) == dtype &&
                PyArray_SAMESHAPE(array, like))
                outs[k] = arguments[next];
        }
    }
}

static int run_loop(const ow_step *step, PyObject **gradients)
{
    ow_node *node = step->node;
    const ow_plan *plan = (ow_plan *)node->rule->plan;
    const signed char *routes = (signed char *)PyBytes_AS_STRING(node->rule->routes);
    const char *saves = PyBytes_AS_STRING(node->rule->saves);
    int values = (int)Py_SIZE(node), count = 2 * values - node->inputs;
    PyObject *arguments[OW_MAX_OPERANDS], *outs[OW_MAX_OPERANDS], *results[OW_MAX_OPERANDS];
    for (int k = 0; k < plan->kernel.outputs; k++)
        outs[k] = Py_False;
    for (int i = 0; i < node->inputs; i++)
        if (step->targets[i] >= 0 && routes[i] >= 0)
            outs[routes[i]] = Py_True;
    /* The incoming gradients give the shape, so any number can stand for what was not saved. */
    for (int i = 0; i < values; i++)
        arguments[i] = saves[i] ? node->values[i].object : Py_True;
    for (int k = 0; k < count - values; k++)
        arguments[values + k] = step->douts[k];
    reuse_buffers(step, arguments, count, outs);

    /* While the loop runs, another thread may expose a saved array and so replace it. */
    for (int i = 0; i < values; i++)
        Py_INCREF(arguments[i]);
    int status = ow_run_plan(&(ow_call){plan, arguments, count, outs}, results);
    for (int i = 0; i < values; i++)
        Py_DECREF(arguments[i]);
    for (int i = 0; status == 0 && i < node->inputs; i++)
        if (step->targets[i] >= 0 && routes[i] >= 0)
            gradients[i] = Py_NewRef(results[routes[i]]);
    for (int k = 0; status == 0 && k < plan->kernel.outputs; k++)
        Py_DECREF(results[k]);
    return status;
}

static int run_function(const ow_step *step, PyObject **gradients)
{
    ow_node *node = step->node;
    const signed char *routes = (signed char *)PyBytes_AS_STRING(node->rule->routes);
    int values = (int)Py_SIZE(node), count = 2 * values - node->inputs;
    PyObject *arguments = PyTuple_New(count);
    for (int i = 0; arguments && i < count; i++) {
        PyObject *argument = i < values ? node->values[i].object : step->douts[i - values];
        PyTuple_SET_ITEM(arguments, i, Py_NewRef(argument));
    }
    PyObject *found = arguments ? PyObject_Call(node->rule->plan, arguments, NULL) : NULL;
    Py_XDECREF(arguments);
    int status = found ? 0 : -1;
    for (int i = 0; status == 0 && i < node->inputs; i++)
        if (routes[i] >= 0 && !(gradients[i] = PySequence_GetItem(found, routes[i])))
            status = -1;
    Py_XDECREF(found);
    return status;
}

static bool has_loop(const ow_rule *rule)
{
    return rule->plan && Py_IS_TYPE(rule->plan, &ow_plan_type);
}

/* A loop can discard the gradients that are not wanted, but a function would work them out. */
static bool routes_serve(const ow_step *step)
{
    ow_node *node = step->node;
    if (!node->rule->routes || step->graph)
        return false;
    for (int k = 0; k < Py_SIZE(node) - node->inputs; k++)
        if (!step->douts[k])
            return false;
    for (int i = 0; i < node->inputs && !has_loop(node->rule); i++)
        if ((signed char)PyBytes_AS_STRING(node->rule->routes)[i] >= 0 && step->targets[i] < 0)
            return false;
    return true;
}

static int follow_routes(const ow_step *step, PyObject **gradients)
{
    ow_node *node = step->node;
    const signed char *routes = (signed char *)PyBytes_AS_STRING(node->rule->routes);
    bool runs = false;
    for (int i = 0; i < node->inputs; i++) {
        if (step->targets[i] >= 0 && routes[i] == OW_ROUTE_PASS)
            gradients[i] = Py_NewRef(step->douts[0]);
        runs |= step->targets[i] >= 0 && routes[i] >= 0;
    }
    if (runs && (has_loop(node->rule) ? run_loop : run_function)(step, gradients) < 0)
        return -1;
    for (int i = 0; i < node->inputs; i++)
        if (gradients[i] && fit(step, &gradients[i], i) < 0)
            return -1;
    return 0;
}

int ow_pull(const ow_step *step, PyObject **gradients)
{
    ow_node *node = step->node;
    if (!node->rule) {
        gradients[0] = Py_NewRef(step->douts[0]);
        return 0;
    }
    for (int i = 0; i < Py_SIZE(node); i++) {
        if (node->values[i].changed) {
            Py_XDECREF(PyObject_CallMethod((PyObject *)node->rule, "refuse_changed", "i", i));
            return -1;
        }
    }
    if (routes_serve(step)) {
        int status = follow_routes(step, gradients);
        if (status == 0 || !PyErr_ExceptionMatches(ow_refused))
            return status;
        PyErr_Clear();
        for (int i = 0; i < node->inputs; i++)
            Py_CLEAR(gradients[i]);
    }
    return call_rule(step, gradients);
}
