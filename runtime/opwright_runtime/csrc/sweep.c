/* The backward sweep: orders the nodes between some Tensors and the targets, and pulls through. */
#include "sweep.h"

/* A sweep keeps its own order and sums, so that several can share nodes, in threads or nested. */
typedef struct {
    PyObject *add;
    bool graph;
    Py_ssize_t count, edges, slots;
    struct visit {
        ow_node *node;
        Py_ssize_t first_edge, first_slot;
        bool is_target;
    } *visits;           /* every node after those that it depends on */
    Py_ssize_t *targets; /* for each input of each node, its slot or -1 */
    PyObject **sums;     /* for each output of each node, the gradient so far */
    PyObject **gradients;
} sweep;

static uint64_t walks;

enum { UNNEEDED = -1, TARGET = -2 };

static bool is_needed(const ow_node *node)
{
    return node && node->walk == walks && node->position != UNNEEDED;
}

static ow_node *node_at(PyObject *list, Py_ssize_t index)
{
    return (ow_node *)PyList_GET_ITEM(list, index);
}

static ow_node *node_of(PyObject *root)
{
    return ow_is_tensor(root) ? ((ow_tensor *)root)->node : NULL;
}

/* Puts each node that was born from `since` on, and that no earlier call has listed, in front of
 * `list`, before those that it depends on. Sets `*outside` if they lead on to something live. */
static ow_node *list_nodes(ow_node *root, uint64_t since, ow_node *list, bool *outside)
{
    for (ow_node *stack = NULL, *node = root;;) {
        if (node && node->walk != walks) {
            *outside |= node->leaf || (node->birth < since && !node->settled);
            if (node->birth >= since) {
                node->walk = walks;
                node->position = UNNEEDED;
                node->cursor = 0;
                node->next = stack;
                stack = node;
            }
        }
        while (stack && stack->cursor == stack->inputs) {
            ow_node *finished = stack;
            stack = finished->next;
            finished->next = list;
            list = finished;
        }
        if (!stack)
            return list;
        node = stack->values[stack->cursor++].source;
    }
}

static ow_node *list_all(PyObject *roots, uint64_t since, bool *outside)
{
    ow_node *list = NULL;
    walks++;
    for (Py_ssize_t i = 0; i < PyList_GET_SIZE(roots); i++)
        list = list_nodes(node_of(PyList_GET_ITEM(roots, i)), since, list, outside);
    return list;
}

static ow_node *reversed(ow_node *list)
{
    ow_node *done = NULL;
    while (list) {
        ow_node *rest = list->next;
        list->next = done;
        done = list;
        list = rest;
    }
    return done;
}

/* Keeps the nodes that lead to a target. A node's `position` becomes the first of its slots. */
static int lay_out(sweep *sweep, ow_node *list, PyObject *targets)
{
    Py_ssize_t nodes = 0, edges = 0, slots = 0, widest = 0;
    for (ow_node *node = list; node; node = node->next) {
        nodes++;
        edges += node->inputs;
        slots += Py_SIZE(node) - node->inputs;
        widest = Py_MAX(widest, node->inputs);
    }
    sweep->visits = PyMem_Calloc(1, nodes * sizeof(struct visit) + edges * sizeof(Py_ssize_t) +
                                        (slots + widest) * sizeof(PyObject *));
    if (!sweep->visits)
        return ow_report(OW_NO_MEMORY);
    sweep->targets = (Py_ssize_t *)(sweep->visits + nodes);
    sweep->sums = (PyObject **)(sweep->targets + edges);
    sweep->gradients = sweep->sums + slots;

    for (Py_ssize_t i = 0; targets && i < PyList_GET_SIZE(targets); i++)
        node_at(targets, i)->position = TARGET;
    for (ow_node *node = reversed(list); node; node = node->next) {
        bool is_target = targets ? node->position == TARGET : node->leaf, needed = is_target;
        for (int i = 0; i < node->inputs; i++) {
            ow_value *input = &node->values[i];
            bool wanted = !is_target && is_needed(input->source);
            sweep->targets[sweep->edges + i] = wanted ? input->source->position + input->slot : -1;
            needed |= wanted;
        }
        if (!needed)
            continue;
        node->position = sweep->slots;
        sweep->visits[sweep->count++] =
            (struct visit){(ow_node *)Py_NewRef(node), sweep->edges, sweep->slots, is_target};
        sweep->edges += node->inputs;
        sweep->slots += Py_SIZE(node) - node->inputs;
    }
    return 0;
}

/* Adds a gradient to a sum, in the memory of either if it is spare. Takes over the reference. */
static int accumulate(const sweep *sweep, PyObject **sum, PyObject *gradient)
{
    static PyObject *out_keyword;
    if (!*sum) {
        *sum = gradient;
        return 0;
    }
    PyObject *args[] = {*sum, gradient, NULL};
    for (int i = 0; i < 2 && !args[2]; i++)
        if (!sweep->graph && ow_is_spare(args[i]))
            args[2] = args[i];
    PyObject *total = NULL;
    if (out_keyword || (out_keyword = Py_BuildValue("(N)", PyUnicode_InternFromString("out"))))
        total = PyObject_Vectorcall(sweep->add, args, 2, args[2] ? out_keyword : NULL);
    Py_DECREF(gradient);
    Py_SETREF(*sum, total);
    return total ? 0 : -1;
}

static int pull_through(sweep *sweep, const struct visit *visit)
{
    ow_node *node = visit->node;
    Py_ssize_t outputs = Py_SIZE(node) - node->inputs;
    ow_step step = {node, sweep->sums + visit->first_slot, sweep->targets + visit->first_edge,
                    sweep->graph};
    bool reached = false;
    for (Py_ssize_t k = 0; k < outputs; k++)
        reached |= step.douts[k] != NULL;
    int status = reached ? ow_pull(&step, sweep->gradients) : 0;
    for (Py_ssize_t k = 0; k < outputs; k++)
        Py_CLEAR(step.douts[k]);
    for (int i = 0; i < node->inputs; i++) {
        PyObject *gradient = sweep->gradients[i];
        sweep->gradients[i] = NULL;
        if (gradient && status == 0)
            status = accumulate(sweep, &sweep->sums[step.targets[i]], gradient);
        else
            Py_XDECREF(gradient);
    }
    return status;
}

/* Takes a target's gradient, as an array that shares nothing. */
static PyObject *take_result(const sweep *sweep, const ow_node *node, Py_ssize_t slot)
{
    PyObject *sum = slot < 0 ? NULL : sweep->sums[slot];
    PyArrayObject *like = (PyArrayObject *)node->values[0].object;
    if (!sum)
        return PyArray_ZEROS(PyArray_NDIM(like), PyArray_DIMS(like), PyArray_TYPE(like), 0);
    sweep->sums[slot] = NULL;
    if (!sweep->graph && !ow_is_spare(sum))
        Py_SETREF(sum, ow_copy_elements(sum));
    return sum;
}

static int add_to_leaf(const sweep *sweep, const struct visit *visit)
{
    ow_node *leaf = visit->node;
    PyObject *total = take_result(sweep, leaf, visit->first_slot);
    /* Adding may let another thread run, which then finds no gradient and leaves its own. */
    while (total && leaf->grad && ow_is_tensor(leaf->grad)) {
        ow_tensor *earlier = (ow_tensor *)leaf->grad;
        leaf->grad = NULL;
        if (accumulate(sweep, &total, Py_NewRef(earlier->data)) < 0 && !leaf->grad)
            leaf->grad = Py_NewRef(earlier);
        Py_DECREF(earlier);
    }
    ow_tensor *grad = ow_wrap(total);
    if (grad)
        Py_XSETREF(leaf->grad, (PyObject *)grad);
    return grad ? 0 : -1;
}

static int seed(sweep *sweep, PyObject *roots, PyObject *seeds, const Py_ssize_t *slots)
{
    for (Py_ssize_t i = 0; i < PyList_GET_SIZE(roots); i++) {
        if (slots[i] < 0)
            continue;
        PyObject *given = seeds == Py_None ? NULL : PyList_GET_ITEM(seeds, i);
        PyObject *like = ((ow_tensor *)PyList_GET_ITEM(roots, i))->data;
        if (given && !sweep->graph && !(PyArray_CheckExact(given) && ow_are_alike(given, like))) {
            PyErr_SetString(PyExc_ValueError, "a seed must have the shape and dtype of its root");
            return -1;
        }
        PyObject *gradient = given ? Py_NewRef(given) : ow_phantom(like);
        if (!gradient || accumulate(sweep, &sweep->sums[slots[i]], gradient) < 0)
            return -1;
    }
    return 0;
}

static PyObject *run(sweep *sweep, PyObject *roots, PyObject *seeds, PyObject *targets,
                     Py_ssize_t *slots)
{
    Py_ssize_t count = PyList_GET_SIZE(roots), wanted = targets ? PyList_GET_SIZE(targets) : 0;
    uint64_t since = wanted ? UINT64_MAX : 0;
    for (Py_ssize_t i = 0; i < wanted; i++)
        since = Py_MIN(since, node_at(targets, i)->birth);
    bool outside = false;
    if (lay_out(sweep, list_all(roots, since, &outside), targets) < 0)
        return NULL;
    for (Py_ssize_t i = 0; i < count + wanted; i++) {
        ow_tensor *root = i < count ? (ow_tensor *)PyList_GET_ITEM(roots, i) : NULL;
        ow_node *node = root ? node_of((PyObject *)root) : node_at(targets, i - count);
        slots[i] = is_needed(node) ? node->position + (root ? root->slot : 0) : -1;
    }
    /* Once the roots are let go, a node that no user can reach is freed when it is done. */
    if (seed(sweep, roots, seeds, slots) < 0 || PyList_SetSlice(roots, 0, count, NULL) < 0)
        return NULL;
    for (Py_ssize_t i = sweep->count - 1; i >= 0; i--) {
        if (sweep->visits[i].is_target)
            continue;
        if (pull_through(sweep, &sweep->visits[i]) < 0)
            return NULL;
        Py_CLEAR(sweep->visits[i].node);
    }

    for (Py_ssize_t i = 0; !targets && i < sweep->count; i++)
        if (sweep->visits[i].is_target && add_to_leaf(sweep, &sweep->visits[i]) < 0)
            return NULL;
    PyObject *results = PyList_New(wanted);
    for (Py_ssize_t i = 0; results && i < wanted; i++) {
        PyObject *result = take_result(sweep, node_at(targets, i), slots[count + i]);
        if (result)
            PyList_SET_ITEM(results, i, result);
        else
            Py_CLEAR(results);
    }
    return results;
}

static bool are_starts(PyObject *nodes)
{
    bool all = PyList_CheckExact(nodes);
    for (Py_ssize_t i = 0; all && i < PyList_GET_SIZE(nodes); i++) {
        PyObject *node = PyList_GET_ITEM(nodes, i);
        all = Py_IS_TYPE(node, &ow_node_type) && !((ow_node *)node)->rule;
    }
    return all;
}

static PyObject *sweep_back(PyObject *module OW_UNUSED, PyObject *const *args, Py_ssize_t count)
{
    if (count != 5 || !PyList_CheckExact(args[0]) ||
        (args[1] != Py_None &&
         !(PyList_CheckExact(args[1]) && PyList_GET_SIZE(args[1]) == PyList_GET_SIZE(args[0]))) ||
        (args[2] == Py_None ? args[4] == Py_True : !are_starts(args[2])))
        return PyErr_Format(PyExc_TypeError, "sweep takes roots, seeds, targets, add and graph");
    PyObject *targets = args[2] == Py_None ? NULL : args[2];
    Py_ssize_t *slots =
        PyMem_New(Py_ssize_t, PyList_GET_SIZE(args[0]) + (targets ? PyList_GET_SIZE(targets) : 0));
    sweep sweep = {.add = args[3], .graph = args[4] == Py_True};
    PyObject *results = slots ? run(&sweep, args[0], args[1], targets, slots) : PyErr_NoMemory();
    for (Py_ssize_t i = 0; i < sweep.count; i++)
        Py_XDECREF(sweep.visits[i].node);
    for (Py_ssize_t i = 0; i < sweep.slots; i++)
        Py_XDECREF(sweep.sums[i]);
    PyMem_Free(sweep.visits);
    PyMem_Free(slots);
    return results;
}

/* Whether a function's results depend on nothing but its own arguments, which is then noted. */
static bool settle(PyObject *roots, const ow_node *first)
{
    bool outside = false;
    ow_node *node = list_all(roots, first->birth, &outside);
    for (; node && !outside; node = node->next)
        node->settled = true;
    return !outside;
}

static PyObject *leads_outside(PyObject *module OW_UNUSED, PyObject *const *args, Py_ssize_t count)
{
    if (count != 2 || !PyList_CheckExact(args[0]) || !Py_IS_TYPE(args[1], &ow_node_type))
        return PyErr_Format(PyExc_TypeError, "leads_outside takes a list and a node");
    return PyBool_FromLong(!settle(args[0], (ow_node *)args[1]));
}

static PyObject *sweep_number(PyObject *module, PyObject *const *args, Py_ssize_t count)
{
    if (count != 4 || !PyList_CheckExact(args[0]) || PyList_GET_SIZE(args[0]) != 1 ||
        !are_starts(args[1]) || !PyList_GET_SIZE(args[1]) || !PyTuple_Check(args[3]))
        return PyErr_Format(PyExc_TypeError, "sweep_number takes roots, targets, add and args");
    for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(args[3]); i++)
        if (ow_is_tensor(PyTuple_GET_ITEM(args[3], i)))
            Py_RETURN_NONE;
    ow_tensor *root = (ow_tensor *)PyList_GET_ITEM(args[0], 0);
    if (!ow_is_tensor((PyObject *)root) || ow_is_stale(root) ||
        !PyArray_ISFLOAT((PyArrayObject *)root->data) ||
        PyArray_SIZE((PyArrayObject *)root->data) != 1 ||
        !settle(args[0], node_at(args[1], 0)))
        Py_RETURN_NONE;
    PyObject *value = ow_copy_elements(root->data), *pair = NULL;
    PyObject *arguments[] = {args[0], Py_None, args[1], args[2], Py_False};
    PyObject *gradients = value ? sweep_back(module, arguments, 5) : NULL;
    if (gradients)
        pair = PyTuple_Pack(2, value, gradients);
    Py_XDECREF(value);
    Py_XDECREF(gradients);
    return pair;
}

PyMethodDef ow_sweep_functions[] = {
    {"sweep", (PyCFunction)(void (*)(void))sweep_back, METH_FASTCALL,
     "Sends gradients from some Tensors back to the targets, or to the leaves."},
    {"sweep_number", (PyCFunction)(void (*)(void))sweep_number, METH_FASTCALL,
     "The value and the gradients of a function of ndarrays whose result is one number."},
    {"leads_outside", (PyCFunction)(void (*)(void))leads_outside, METH_FASTCALL,
     "Whether a function's results depend on a leaf, or on an enclosing function's arguments."},
    {0},
};
