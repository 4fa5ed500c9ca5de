/* Runs a plan on any arrays: broadcasts, checks `out`, allocates, and hands over to the driver. */
#include "plan.h"

#include "fpstate.h"
#include "overlap.h"
#include "results.h"
#include "tuning.h"

/* The arrays among a call's arguments and outs, and the shape that they make together. */
typedef struct {
    PyArrayObject **arrays;
    int count, ndim;
    npy_intp shape[NPY_MAXDIMS];
    int order[NPY_MAXDIMS]; /* the axes, from the fastest to the slowest */
} frame;

static int fail(const char *message)
{
    PyErr_SetString(PyExc_ValueError, message);
    return -1;
}

static int add_array(frame *frame, PyArrayObject *array)
{
    if (ow_type_of(PyArray_DESCR(array)) == OW_TYPES) {
        PyErr_Format(PyExc_TypeError, "kernels do not take dtype %S", PyArray_DESCR(array));
        return -1;
    }
    frame->arrays[frame->count++] = array;
    frame->ndim = Py_MAX(frame->ndim, PyArray_NDIM(array));
    return 0;
}

static int broadcast(frame *frame)
{
    for (int axis = 0; axis < frame->ndim; axis++)
        frame->shape[axis] = 1;
    for (int i = 0; i < frame->count; i++) {
        PyArrayObject *array = frame->arrays[i];
        npy_intp *shape = frame->shape + frame->ndim - PyArray_NDIM(array);
        for (int axis = 0; axis < PyArray_NDIM(array); axis++) {
            npy_intp length = PyArray_DIM(array, axis);
            if (shape[axis] == 1)
                shape[axis] = length;
            else if (length != 1 && length != shape[axis])
                return fail("the shapes do not broadcast together");
        }
    }
    return 0;
}

static int check_rule(const ow_call *call)
{
    int first_ndim = -1;
    const npy_intp *first_shape = NULL;
    for (Py_ssize_t i = 0; i < call->count; i++) {
        if (call->arguments[i] == Py_None)
            continue;
        PyArrayObject *array = (PyArrayObject *)call->arguments[i];
        int ndim = ow_is_array(call->arguments[i]) ? PyArray_NDIM(array) : 0;
        const npy_intp *shape = ndim ? PyArray_DIMS(array) : NULL;
        if (call->plan->broadcast == OW_BROADCAST_SCALAR) {
            if (i > 0 && ndim > 0)
                return fail("every input after the first must be 0-d");
        } else if (first_ndim < 0) {
            first_ndim = ndim;
            first_shape = shape;
        } else if (ndim != first_ndim || !PyArray_CompareLists(shape, first_shape, ndim)) {
            return fail("the inputs must have the same shape");
        }
    }
    return 0;
}

static int check_outs(const frame *frame, int first)
{
    for (int i = first; i < frame->count; i++) {
        PyArrayObject *out = frame->arrays[i];
        if (PyArray_NDIM(out) != frame->ndim ||
            !PyArray_CompareLists(PyArray_DIMS(out), frame->shape, frame->ndim))
            return fail("out does not have the shape of the result");
        if (!PyArray_ISWRITEABLE(out))
            return fail("out is read-only");
        int overlaps = ow_overlaps_itself(out);
        if (overlaps)
            return overlaps < 0 ? -1 : fail("out has elements that overlap each other");
        for (int other = first; other < i; other++)
            if ((overlaps = ow_overlap(out, frame->arrays[other])))
                return overlaps < 0 ? -1 : fail("two of the arrays in out overlap");
    }
    return 0;
}

/* An array's stride along an axis of the frame: 0 where it is broadcast. */
static npy_intp stride_along(const frame *frame, PyArrayObject *array, int axis)
{
    axis -= frame->ndim - PyArray_NDIM(array);
    return axis < 0 || PyArray_DIM(array, axis) == 1 ? 0 : PyArray_STRIDE(array, axis);
}

/* 1 if every array that spans both axes is faster along a; 0 if none spans both; otherwise -1. */
static int compare_axes(const frame *frame, int a, int b)
{
    int verdict = 0;
    for (int i = 0; i < frame->count; i++) {
        npy_intp along_a = labs(stride_along(frame, frame->arrays[i], a));
        npy_intp along_b = labs(stride_along(frame, frame->arrays[i], b));
        if (along_a && along_b) {
            if (along_a >= along_b)
                return -1;
            verdict = 1;
        }
    }
    return verdict;
}

/* NumPy's order="K": C order, except where all the arrays that have a say agree on another. */
static void sort_axes(frame *frame)
{
    for (int sorted = 0; sorted < frame->ndim; sorted++) {
        int axis = frame->ndim - 1 - sorted, place = sorted;
        for (int i = sorted - 1; i >= 0; i--) {
            int verdict = compare_axes(frame, axis, frame->order[i]);
            if (verdict < 0)
                break;
            if (verdict > 0)
                place = i;
        }
        for (int i = sorted; i > place; i--)
            frame->order[i] = frame->order[i - 1];
        frame->order[place] = axis;
    }
}

static void bind_array(ow_operand *operand, const frame *frame, PyArrayObject *array)
{
    operand->data = PyArray_DATA(array);
    operand->format.stored = ow_type_of(PyArray_DESCR(array));
    operand->format.swapped = !PyArray_ISNOTSWAPPED(array);
    for (int i = 0; i < frame->ndim; i++)
        operand->strides[i] = stride_along(frame, array, frame->order[i]);
}

/* What an input may need for the length of a call. */
typedef struct {
    ow_scalar scalar;
    PyObject *copy;
} keepsake;

static int bind_input(const ow_call *call, const frame *frame, ow_operand *operands, int k,
                      keepsake *kept)
{
    const ow_kernel *kernel = &call->plan->kernel;
    struct ow_port port = call->plan->ports[k];
    PyObject *argument = call->arguments[port.argument];
    if (!ow_is_array(argument)) {
        operands[k].data = (char *)&kept->scalar;
        operands[k].format.via = port.loop;
        ow_fp_state state;
        ow_save_fp(&state);
        int status = ow_convert_scalar(&kept->scalar, port.loop, port.via, argument);
        ow_restore_fp(&state);
        return status;
    }
    PyArrayObject *array = (PyArrayObject *)argument;
    for (int j = 0; j < kernel->outputs && !kept->copy; j++) {
        if (PyBool_Check(call->outs[j]))
            continue;
        PyArrayObject *out = (PyArrayObject *)call->outs[j];
        if (ow_same_elements(array, out)) {
            operands[kernel->inputs + j].in_place = true;
            continue;
        }
        int overlaps = ow_overlap(array, out);
        if (overlaps < 0 || (overlaps && !(kept->copy = PyArray_NewCopy(array, NPY_KEEPORDER))))
            return -1;
    }
    bind_array(&operands[k], frame, kept->copy ? (PyArrayObject *)kept->copy : array);
    return 0;
}

/* `strides` is zeroed, with `room` entries for each operand. */
static int run_frame(const ow_call *call, const frame *frame, PyObject **results,
                     ptrdiff_t *strides, int room)
{
    const ow_kernel *kernel = &call->plan->kernel;
    int count = kernel->inputs + kernel->outputs, status = 0;
    ptrdiff_t shape[room];
    double elements = 1;
    for (int i = 0; i < frame->ndim; i++)
        elements *= shape[i] = frame->shape[frame->order[i]];
    ow_operand operands[count];
    keepsake kept[count];
    for (int k = 0; k < count; k++) {
        struct ow_port port = call->plan->ports[k];
        operands[k] = (ow_operand){.strides = strides + k * room,
                                   .format = {port.loop, port.via, port.loop, false}};
        kept[k].copy = NULL;
    }
    for (int k = 0; status == 0 && k < kernel->inputs; k++)
        status = bind_input(call, frame, operands, k, &kept[k]);

    bool writes_callers = false;
    for (int k = 0; status == 0 && k < kernel->outputs; k++) {
        ow_operand *operand = &operands[kernel->inputs + k];
        writes_callers |= !PyBool_Check(call->outs[k]);
        if (!results[k])
            results[k] =
                ow_new_result(operand->format.via, frame->ndim, frame->shape, frame->order);
        if (!results[k])
            status = -1;
        else if (results[k] != Py_None)
            bind_array(operand, frame, (PyArrayObject *)results[k]);
    }

    if (status == 0 && elements > 0) {
        ow_space space = {frame->ndim, count, shape, operands};
        PyThreadState *thread =
            elements * kernel->work >= OW_WORK_WITH_GIL ? PyEval_SaveThread() : NULL;
        ow_outcome outcome = ow_drive(kernel, &space, writes_callers);
        if (thread)
            PyEval_RestoreThread(thread);
        status = ow_report(outcome);
    }
    for (int k = 0; k < kernel->inputs; k++)
        Py_XDECREF(kept[k].copy);
    return status;
}

int ow_run_strided(const ow_call *call, PyObject **results)
{
    const ow_kernel *kernel = &call->plan->kernel;
    PyArrayObject *arrays[call->count + kernel->outputs];
    frame frame;
    frame.arrays = arrays;
    frame.count = frame.ndim = 0;
    for (Py_ssize_t i = 0; i < call->count; i++)
        if (ow_is_array(call->arguments[i]) &&
            add_array(&frame, (PyArrayObject *)call->arguments[i]) < 0)
            return -1;
    int first_out = frame.count;
    for (int k = 0; k < kernel->outputs; k++)
        if (!PyBool_Check(call->outs[k]) && add_array(&frame, (PyArrayObject *)call->outs[k]) < 0)
            return -1;
    if ((call->plan->broadcast != OW_BROADCAST_NUMPY && check_rule(call) < 0) ||
        broadcast(&frame) < 0 || check_outs(&frame, first_out) < 0)
        return -1;
    sort_axes(&frame);

    /* 64 operands of 64 axes would take all of a small thread's stack. */
    ptrdiff_t few[64];
    int room = Py_MAX(frame.ndim, 1);
    size_t bytes = (kernel->inputs + kernel->outputs) * room * sizeof *few;
    ptrdiff_t *strides = bytes <= sizeof few ? few : PyMem_Malloc(bytes);
    if (!strides)
        return ow_report(OW_NO_MEMORY);
    int status = run_frame(call, &frame, results, memset(strides, 0, bytes), room);
    if (strides != few)
        PyMem_Free(strides);
    return status;
}
