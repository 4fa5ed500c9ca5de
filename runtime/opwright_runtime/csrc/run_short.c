/* Runs a plan on contiguous operands that are too short to need threads, with no iterator.
 *
 * Whatever is unusual or wrong about a call is left for the strided path. */
#include "plan.h"

#include "fpstate.h"
#include "results.h"
#include "tuning.h"

static inline bool is_simple(PyArrayObject *array)
{
    return PyArray_IS_C_CONTIGUOUS(array) && PyArray_ISNOTSWAPPED(array) &&
           ow_type_of(PyArray_DESCR(array)) < OW_TYPES;
}

static inline bool has_shape(PyArrayObject *array, int ndim, const npy_intp *shape)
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

/* The one shape of a call, and how many elements it has. */
typedef struct {
    int ndim;
    const npy_intp *shape;
    ptrdiff_t n;
} extent;

static inline int allocate(const ow_plan *plan, PyObject **results, extent extent)
{
    const struct ow_port *ports = plan->ports + plan->kernel.inputs;
    for (int k = 0; k < plan->kernel.outputs; k++)
        if (!results[k] &&
            !(results[k] = ow_new_result(ports[k].via, extent.ndim, extent.shape, NULL)))
            return -1;
    return 0;
}

static inline bool has_loop_type(PyArrayObject *array, struct ow_port port)
{
    return ow_type_of(PyArray_DESCR(array)) == port.loop && port.via == port.loop;
}

static inline bool is_scalar(PyObject *argument)
{
    return !ow_is_array(argument) || PyArray_NDIM((PyArrayObject *)argument) == 0;
}

static inline int load_scalar(void *buffer, struct ow_port port, PyObject *argument, ptrdiff_t n)
{
    ow_scalar value;
    PyArrayObject *array = (PyArrayObject *)argument;
    if (ow_is_array(argument))
        ow_cast(&value, port.loop, port.via, PyArray_DATA(array),
                ow_type_of(PyArray_DESCR(array)), 1);
    else if (ow_convert_scalar(&value, port.loop, port.via, argument) < 0)
        return -1;
    ow_fill(buffer, &value, n, ow_size(port.loop));
    return 0;
}

/* One call of the loop, on padded copies. All inputs are read before any output is written, so
 * overlap and refusal need no care. */
static int run_copies(const ow_call *call, PyObject **results, extent extent, char *buffers)
{
    const ow_plan *plan = call->plan;
    const ow_kernel *kernel = &plan->kernel;
    int inputs = kernel->inputs, count = inputs + kernel->outputs;
    ptrdiff_t n = extent.n, padded = (n + kernel->lanes - 1) & -kernel->lanes;
    if (padded * kernel->bytes + 15 * count > OW_SHORT_BYTES)
        return 1;
    void *data[OW_MAX_OPERANDS];
    for (int k = 0; k < count; k++) {
        struct ow_port port = plan->ports[k];
        ptrdiff_t size = ow_size(port.loop);
        char *buffer = data[k] = buffers;
        buffers += (padded * size + 15) & -16;
        if (k >= inputs)
            continue;
        PyObject *argument = call->arguments[port.argument];
        PyArrayObject *array = (PyArrayObject *)argument;
        if (is_scalar(argument)) {
            if (load_scalar(buffer, port, argument, padded) < 0)
                return -1;
        } else if (has_loop_type(array, port)) {
            ow_fill(buffer, PyArray_DATA(array), padded, size);
            memcpy(buffer, PyArray_DATA(array), n * size);
        } else {
            ow_cast(buffer, port.loop, port.via, PyArray_DATA(array),
                    ow_type_of(PyArray_DESCR(array)), n);
            ow_fill(buffer + n * size, buffer, padded - n, size);
        }
    }
    /* Allocating here gives the stores above time to land before the loop's wider loads. */
    if (allocate(plan, results, extent) < 0)
        return -1;
    if (!ow_run_loop(kernel, padded, data))
        return ow_report(OW_WAS_REFUSED);
    for (int k = inputs; k < count; k++) {
        struct ow_port port = plan->ports[k];
        PyArrayObject *out = (PyArrayObject *)results[k - inputs];
        if (results[k - inputs] == Py_None)
            continue;
        if (has_loop_type(out, port))
            memcpy(PyArray_DATA(out), data[k], n * ow_size(port.loop));
        else
            ow_cast(PyArray_DATA(out), ow_type_of(PyArray_DESCR(out)), port.via, data[k],
                    port.loop, n);
    }
    return 0;
}

/* Whether the loop can write every output where it belongs, some elements twice. */
static bool can_write_directly(const ow_call *call, ptrdiff_t n)
{
    const ow_plan *plan = call->plan;
    const ow_kernel *kernel = &plan->kernel;
    for (int k = 0; k < kernel->outputs; k++) {
        struct ow_port port = plan->ports[kernel->inputs + k];
        if (port.via != port.loop || call->outs[k] == Py_False)
            return false;
        if (call->outs[k] == Py_True)
            continue;
        PyArrayObject *out = (PyArrayObject *)call->outs[k];
        if (kernel->refuses || !has_loop_type(out, port) || !PyArray_ISALIGNED(out))
            return false;
        uintptr_t start = (uintptr_t)PyArray_DATA(out), end = start + n * ow_size(port.loop);
        for (int i = 0; i < kernel->inputs; i++) {
            PyObject *argument = call->arguments[plan->ports[i].argument];
            if (is_scalar(argument))
                continue;
            uintptr_t low = (uintptr_t)PyArray_DATA((PyArrayObject *)argument);
            uintptr_t high = low + n * ow_size(plan->ports[i].loop);
            bool reads_once = !kernel->careful && !(n & (kernel->lanes - 1));
            if (low < end && start < high && !(low == start && high == end && reads_once))
                return false;
        }
    }
    return true;
}

/* Runs the loop on the arrays themselves, which hold at least its lanes, and copies of scalars. */
__attribute__((noinline)) static int run_arrays(const ow_call *call, PyObject **results,
                                                extent extent, char *buffers)
{
    const ow_plan *plan = call->plan;
    const ow_kernel *kernel = &plan->kernel;
    int inputs = kernel->inputs, count = inputs + kernel->outputs;
    ptrdiff_t n = extent.n, lanes = kernel->lanes, scalar_bytes = 0;
    void *data[OW_MAX_OPERANDS];
    unsigned char steps[OW_MAX_OPERANDS];
    for (int k = 0; k < inputs; k++) {
        struct ow_port port = plan->ports[k];
        PyArrayObject *array = (PyArrayObject *)call->arguments[port.argument];
        if (is_scalar((PyObject *)array)) {
            scalar_bytes += ow_size(port.loop);
            steps[k] = 0;
        } else if (has_loop_type(array, port) && PyArray_ISALIGNED(array)) {
            data[k] = PyArray_DATA(array);
            steps[k] = ow_size(port.loop);
        } else {
            return 1;
        }
    }
    ptrdiff_t block = Py_MIN(n, kernel->careful ? OW_RETRY_BLOCK : n);
    if (block * scalar_bytes + 15 * inputs > OW_SHORT_BYTES)
        block = (OW_SHORT_BYTES - 15 * inputs) / scalar_bytes;
    block &= -lanes;
    if (!block || !can_write_directly(call, n))
        return 1;

    for (int k = 0; scalar_bytes && k < inputs; k++) {
        struct ow_port port = plan->ports[k];
        if (steps[k])
            continue;
        if (load_scalar(data[k] = buffers, port, call->arguments[port.argument], block) < 0)
            return -1;
        buffers += (block * ow_size(port.loop) + 15) & -16;
    }
    if (allocate(plan, results, extent) < 0)
        return -1;
    for (int k = inputs; k < count; k++) {
        data[k] = PyArray_DATA((PyArrayObject *)results[k - inputs]);
        steps[k] = ow_size(plan->ports[k].loop);
    }
    for (ptrdiff_t left = n;;) {
        ptrdiff_t length = Py_MIN(block, left & -lanes);
        if (!ow_run_loop(kernel, length, data))
            return ow_report(OW_WAS_REFUSED);
        if (length == left)
            return 0;
        /* The last call steps back to make up its lanes. */
        ptrdiff_t advance = Py_MIN(length, left - lanes);
        for (int k = 0; k < count; k++)
            data[k] = (char *)data[k] + advance * steps[k];
        left -= advance;
    }
}

int ow_run_short(const ow_call *call, PyObject **results)
{
    const ow_kernel *kernel = &call->plan->kernel;
    extent extent = {0, NULL, 1};
    if (!find_shape(call, &extent.ndim, &extent.shape))
        return 1;
    for (int axis = 0; axis < extent.ndim; axis++)
        extent.n *= extent.shape[axis];
    if (extent.n == 0 || extent.n * kernel->work >= OW_WORK_WITH_GIL)
        return 1;

    _Alignas(64) char buffers[OW_SHORT_BYTES];
    ptrdiff_t fewest = kernel->work < OW_COSTLY_ELEMENT ? kernel->lanes : 2 * kernel->lanes;
    int status = extent.n >= fewest ? run_arrays(call, results, extent, buffers) : 1;
    if (status > 0)
        status = run_copies(call, results, extent, buffers);
    ow_clear_fp_warnings();
    return status;
}
