/* One step of the backward sweep: from a node's incoming gradients to those of its inputs. */
#ifndef OPWRIGHT_SWEEP_H
#define OPWRIGHT_SWEEP_H

#include "tape.h"

/* NULL stands for a gradient of zero. A gradient that nothing else refers to may be overwritten. */
typedef struct {
    ow_node *node;
    PyObject **douts;
    const Py_ssize_t *targets; /* for each input, where its gradient goes; -1 if it is not wanted */
    bool graph;                /* gradients are Tensors, and the step is recorded in its turn */
} ow_step;

/* Stores new references in `gradients`, which starts as NULLs. They are the caller's either way. */
int ow_pull(const ow_step *step, PyObject **gradients);

/* Whether an array may be written as a result, or handed to a user as their own. */
static inline bool ow_is_spare(PyObject *array)
{
    return ow_is_private(array) && PyArray_ISWRITEABLE((PyArrayObject *)array) &&
           PyArray_ISONESEGMENT((PyArrayObject *)array);
}

static inline bool ow_are_alike(PyObject *a, PyObject *b)
{
    PyArrayObject *first = (PyArrayObject *)a, *second = (PyArrayObject *)b;
    return PyArray_TYPE(first) == PyArray_TYPE(second) && PyArray_SAMESHAPE(first, second);
}

#endif
