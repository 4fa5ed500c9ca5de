/* Settles the usual cases of overlap from bounds and strides, and asks NumPy about the rest. */
#include "overlap.h"

#include "tuning.h"

static PyObject *may_share_memory;

int ow_init_overlap(void)
{
    PyObject *numpy = PyImport_ImportModule("numpy");
    may_share_memory = numpy ? PyObject_GetAttrString(numpy, "may_share_memory") : NULL;
    Py_XDECREF(numpy);
    return may_share_memory ? 0 : -1;
}

typedef struct {
    uintptr_t low, high;
} bounds;

static bounds bounds_of(PyArrayObject *array)
{
    uintptr_t start = (uintptr_t)PyArray_DATA(array);
    bounds reach = {start, start + PyArray_ITEMSIZE(array)};
    for (int axis = 0; axis < PyArray_NDIM(array); axis++) {
        if (PyArray_DIM(array, axis) == 0)
            return (bounds){0, 0};
        npy_intp span = (PyArray_DIM(array, axis) - 1) * PyArray_STRIDE(array, axis);
        *(span < 0 ? &reach.low : &reach.high) += span;
    }
    return reach;
}

int ow_overlap(PyArrayObject *a, PyArrayObject *b)
{
    bounds first = bounds_of(a), second = bounds_of(b);
    if (first.high <= second.low || second.high <= first.low)
        return 0;
    PyObject *answer = PyObject_CallFunction(may_share_memory, "OOi", a, b, OW_OVERLAP_WORK);
    int overlaps = answer ? PyObject_IsTrue(answer) : -1;
    Py_XDECREF(answer);
    return overlaps;
}

/* Whether every stride steps over all that the smaller ones reach, as in any slice or transpose. */
static bool strides_nest(PyArrayObject *array)
{
    const npy_intp *shape = PyArray_DIMS(array), *strides = PyArray_STRIDES(array);
    for (int axis = 0; axis < PyArray_NDIM(array); axis++) {
        npy_intp reach = PyArray_ITEMSIZE(array);
        for (int other = 0; other < PyArray_NDIM(array); other++)
            if (other != axis && labs(strides[other]) <= labs(strides[axis]))
                reach += (shape[other] - 1) * labs(strides[other]);
        if (shape[axis] > 1 && labs(strides[axis]) < reach)
            return false;
    }
    return true;
}

/* array[0, ..., 0, start:start + length], where the slice is on `axis`. */
static PyArrayObject *slab(PyArrayObject *array, int axis, npy_intp start, npy_intp length)
{
    int ndim = PyArray_NDIM(array) - axis;
    npy_intp shape[NPY_MAXDIMS];
    memcpy(shape, PyArray_DIMS(array) + axis, ndim * sizeof *shape);
    shape[0] = length;
    return (PyArrayObject *)PyArray_NewFromDescr(
        &PyArray_Type, (PyArray_Descr *)Py_NewRef(PyArray_DESCR(array)), ndim, shape,
        PyArray_STRIDES(array) + axis, PyArray_BYTES(array) + start * PyArray_STRIDE(array, axis),
        0, NULL);
}

int ow_overlaps_itself(PyArrayObject *array)
{
    if (PyArray_ISONESEGMENT(array) || strides_nest(array))
        return 0;
    /* Two elements that collide first differ on some axis, and still collide when shifted so that
     * one of them has index 0 on that axis and all before it. */
    int overlaps = 0;
    for (int axis = 0; !overlaps && axis < PyArray_NDIM(array); axis++) {
        PyArrayObject *first = slab(array, axis, 0, 1);
        PyArrayObject *rest = first ? slab(array, axis, 1, PyArray_DIM(array, axis) - 1) : NULL;
        overlaps = rest ? ow_overlap(first, rest) : -1;
        Py_XDECREF(first);
        Py_XDECREF(rest);
    }
    return overlaps;
}

bool ow_same_elements(PyArrayObject *input, PyArrayObject *out)
{
    if (PyArray_DATA(input) != PyArray_DATA(out) ||
        PyArray_ITEMSIZE(input) != PyArray_ITEMSIZE(out))
        return false;
    int missing = PyArray_NDIM(out) - PyArray_NDIM(input);
    for (int axis = 0; axis < PyArray_NDIM(out); axis++)
        if (PyArray_DIM(out, axis) > 1 &&
            (axis < missing || PyArray_DIM(input, axis - missing) == 1 ||
             PyArray_STRIDE(input, axis - missing) != PyArray_STRIDE(out, axis)))
            return false;
    return true;
}
