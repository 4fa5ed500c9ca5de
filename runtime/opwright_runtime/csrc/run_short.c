/* Runs a plan on a few contiguous elements: one call of the loop, on copies on the stack.
 *
 * All inputs are read before any output is written, so overlap and refusal need no care. Whatever
 * is wrong with a call is left for the strided path to report. */
#include "plan.h"

#include "fpstate.h"
#include "results.h"
#include "tuning.h"

static bool is_simple(PyArrayObject *array)
{
    return PyArray_IS_C_CONTIGUOUS(array) && PyArray_ISNOTSWAPPED(array) &&
           ow_type_of(PyArray_DESCR(array)) < OW_TYPES;
}

static bool has_shape(PyArrayObject *array, int ndim, const npy_intp *shape)
{
    if (PyArray_NDIM(array) != ndim)
        return false;
    for (int axis = 0; axis < ndim; axis++)
        if (PyArray_DIM(array, axis) != shape[axis])
            return false;
    return true;
}

/* Finds the one shape of all that is not 0-d, if the call has one and is otherwise simple. */
static bool find_shape(const ow_call *call, int *ndim, const npy_intp **shape)
{
    ow_broadcast rule = call->plan->broadcast;
    bool any_scalar = false;
    for (Py_ssize_t i = 0; i < call->count; i++) {
        PyArrayObject *array = (PyArrayObject *)call->arguments[i];
        if (!ow_is_array(call->arguments[i])) {
            any_scalar |= call->arguments[i] != Py_None;
        } else if (!is_simple(array)) {
            return false;
        } else if (PyArray_NDIM(array) == 0) {
            any_scalar = true;
        } else if (i > 0 && rule == OW_BROADCAST_SCALAR) {
            return false;
        } else if (*ndim == 0) {
            *ndim = PyArray_NDIM(array);
            *shape = PyArray_DIMS(array);
        } else if (!has_shape(array, *ndim, *shape)) {
            return false;
        }
    }
    if (rule == OW_BROADCAST_SAME_SHAPE && any_scalar && *ndim)
        return false;
    for (int k = 0; k < call->plan->kernel.outputs; k++) {
        PyArrayObject *out = (PyArrayObject *)call->outs[k];
        if (!PyBool_Check(call->outs[k]) &&
            !(call->plan->kernel.outputs == 1 && is_simple(out) && PyArray_ISWRITEABLE(out) &&
              has_shape(out, *ndim, *shape)))
            return false;
    }
    return true;
}

static int load(void *buffer, struct ow_port port, PyObject *argument, ptrdiff_t n,
                ptrdiff_t padded)
{
    ptrdiff_t size = ow_size(port.loop);
    ow_scalar first;
    if (!ow_is_array(argument)) {
        if (ow_convert_scalar(&first, port.loop, port.via, argument) < 0)
            return -1;
        ow_fill(buffer, &first, padded, size);
        return 0;
    }
    PyArrayObject *array = (PyArrayObject *)argument;
    ow_type stored = ow_type_of(PyArray_DESCR(array));
    const void *data = PyArray_DATA(array);
    if (PyArray_NDIM(array) == 0)
        n = 1;
    if (stored == port.loop && port.via == port.loop) {
        if (n < padded)
            ow_fill(buffer, data, padded, size);
        memcpy(buffer, data, n * size);
    } else {
        ow_cast(buffer, port.loop, port.via, data, stored, n);
        ow_fill((char *)buffer + n * size, buffer, padded - n, size);
    }
    return 0;
}

static int compute(const ow_call *call, PyObject **results, int ndim, const npy_intp *shape,
                   ptrdiff_t n, ptrdiff_t padded)
{
    const ow_plan *plan = call->plan;
    const ow_kernel *kernel = &plan->kernel;
    _Alignas(64) char buffers[OW_SHORT_BYTES];
    void *data[OW_MAX_OPERANDS];
    char *next = buffers;
    for (int k = 0; k < kernel->inputs + kernel->outputs; k++) {
        struct ow_port port = plan->ports[k];
        data[k] = next;
        next += (padded * ow_size(port.loop) + 15) & -16;
        if (k < kernel->inputs && load(data[k], port, call->arguments[port.argument], n, padded) < 0)
            return -1;
    }
    /* Allocating here gives the stores above time to land before the loop's wider loads. */
    for (int k = 0; k < kernel->outputs; k++)
        if (!results[k] &&
            !(results[k] = ow_new_result(plan->ports[kernel->inputs + k].via, ndim, shape, NULL)))
            return -1;
    if (!ow_run_loop(kernel, padded, data))
        return ow_report(OW_WAS_REFUSED);
    for (int k = 0; k < kernel->outputs; k++) {
        struct ow_port port = plan->ports[kernel->inputs + k];
        PyArrayObject *out = (PyArrayObject *)results[k];
        if (results[k] != Py_None)
            ow_cast(PyArray_DATA(out), ow_type_of(PyArray_DESCR(out)), port.via,
                    data[kernel->inputs + k], port.loop, n);
    }
    return 0;
}

int ow_run_short(const ow_call *call, PyObject **results)
{
    const ow_kernel *kernel = &call->plan->kernel;
    int ndim = 0;
    const npy_intp *shape = NULL;
    if (!find_shape(call, &ndim, &shape))
        return 1;
    ptrdiff_t n = 1;
    for (int axis = 0; axis < ndim; axis++)
        n *= shape[axis];
    ptrdiff_t padded = (n + kernel->lanes - 1) & -kernel->lanes;
    if (n == 0 || n > OW_SHORT_BYTES ||
        padded * kernel->bytes + 15 * (kernel->inputs + kernel->outputs) > OW_SHORT_BYTES)
        return 1;

    ow_fp_state state;
    ow_save_fp(&state);
    int status = compute(call, results, ndim, shape, n, padded);
    ow_restore_fp(&state);
    return status;
}
