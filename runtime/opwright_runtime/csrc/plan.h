/* A Plan: an elementwise loop, bound to the dtypes and params of one kind of call. */
#ifndef OPWRIGHT_PLAN_H
#define OPWRIGHT_PLAN_H

#include "values.h"

#include "driver.h"

typedef enum { OW_BROADCAST_NUMPY, OW_BROADCAST_SAME_SHAPE, OW_BROADCAST_SCALAR } ow_broadcast;

#define OW_MAX_SHORTCUTS 4

typedef struct ow_plan {
    PyObject_HEAD
    ow_kernel kernel;
    ow_broadcast broadcast;
    int arguments; /* one more than the last that is read */
    int shortcut_count;
    struct ow_shortcut {
        int argument;
        double value;
        struct ow_plan *plan; /* owned */
    } shortcuts[OW_MAX_SHORTCUTS];
    struct ow_port {
        unsigned char argument; /* the one that an input reads */
        ow_type via;            /* an input's promoted type, or an output's result type */
        ow_type loop;
    } ports[OW_MAX_OPERANDS];
} ow_plan;

/* Each of `outs` is an array, Py_True to allocate one, or Py_False to discard that output. */
typedef struct {
    const ow_plan *plan;
    PyObject *const *arguments;
    Py_ssize_t count;
    PyObject *const *outs;
} ow_call;

/* Stores a new reference for each output; or returns -1 with an exception, and nothing written. */
int ow_run_plan(const ow_call *call, PyObject **results);

/* The two halves of ow_run_plan. They leave it what they have stored in `results`, even when they
 * fail. The first returns 1 for a call that is not short and contiguous. */
int ow_run_short(const ow_call *call, PyObject **results);
int ow_run_strided(const ow_call *call, PyObject **results);

/* A tuple that takes over the references. */
PyObject *ow_pack_results(PyObject **results, int count);

/* Returns 0 for OW_DONE, and otherwise -1 with the matching exception. */
int ow_report(ow_outcome outcome);

static inline bool ow_is_array(PyObject *object)
{
    return PyArray_CheckExact(object) ||
           (!PyFloat_CheckExact(object) && !PyLong_Check(object) && PyArray_Check(object));
}

#endif
