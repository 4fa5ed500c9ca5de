/* Keeps what backward will read from being changed unseen, copying only what others can reach.
 *
 * A write through a Tensor marks the values saved from its memory. Writes through an ndarray
 * cannot be seen, so a value is copied when it is both saved and exposed, whichever comes last. */
#include "tape.h"

#include "results.h"
#include "tuning.h"

#define ARRAY(object) ((PyArrayObject *)(object))

ow_memory *ow_memory_of(ow_tensor *tensor)
{
    if (!tensor->memory) {
        if (!(tensor->memory = PyMem_Malloc(sizeof(ow_memory))))
            return (ow_memory *)PyErr_NoMemory();
        *tensor->memory = (ow_memory){.tensors = 1};
    }
    return tensor->memory;
}

void ow_join_memory(ow_tensor *tensor, ow_memory *memory)
{
    memory->tensors++;
    ow_leave_memory(tensor);
    tensor->memory = memory;
}

void ow_forget(ow_value *value)
{
    if (!value->memory)
        return;
    if ((*value->link = value->next))
        value->next->link = value->link;
    value->memory->edits++;
    value->memory = NULL;
}

void ow_leave_memory(ow_tensor *tensor)
{
    ow_memory *memory = tensor->memory;
    tensor->memory = NULL;
    if (memory && --memory->tensors == 0) {
        while (memory->saved)
            ow_forget(memory->saved);
        PyMem_Free(memory);
    }
}

void ow_note_change(ow_tensor *tensor)
{
    while (tensor->memory && tensor->memory->saved) {
        tensor->memory->saved->changed = true;
        ow_forget(tensor->memory->saved);
    }
}

int ow_expose(ow_tensor *tensor)
{
    ow_memory *memory = ow_memory_of(tensor);
    if (!memory)
        return -1;
    ow_value *value = memory->exposed ? NULL : memory->saved;
    while (value) {
        PyObject *array = Py_NewRef(value->object), *copy = NULL;
        uint64_t before = memory->edits;
        if (!value->copied && !(copy = ow_copy(array))) {
            Py_DECREF(array);
            return -1;
        }
        /* A long copy lets other threads run, and they may have freed this value. */
        if (memory->edits != before) {
            value = memory->saved;
        } else {
            for (; value && value->object == array; value = value->next) {
                if (copy)
                    Py_SETREF(value->object, Py_NewRef(copy));
                value->copied = true;
            }
        }
        Py_DECREF(array);
        Py_XDECREF(copy);
    }
    memory->exposed = true;
    return 0;
}

bool ow_is_private(PyObject *array)
{
    for (; array && PyArray_CheckExact(array); array = PyArray_BASE(ARRAY(array))) {
        if (Py_REFCNT(array) != 1 || ((PyArrayObject_fields *)array)->weakreflist)
            return false;
        if (PyArray_CHKFLAGS(ARRAY(array), NPY_ARRAY_OWNDATA))
            return true;
    }
    return false;
}

int ow_save(ow_value *value, PyObject *object)
{
    if (!ow_is_tensor(object))
        return (value->object = ow_copy(object)) ? 0 : -1;
    ow_tensor *tensor = (ow_tensor *)object;
    ow_memory *memory = ow_memory_of(tensor);
    if (!memory)
        return -1;
    if (memory->exposed && memory->tensors == 1 && ow_is_private(tensor->data))
        memory->exposed = false; /* whoever could reach it has let go */
    if (!(value->object = memory->exposed ? ow_copy(tensor->data) : Py_NewRef(tensor->data)))
        return -1;
    if (memory->exposed && tensor->by_value && memory->tensors == 1) {
        Py_SETREF(tensor->data, Py_NewRef(value->object));
        memory->exposed = false;
    }
    value->copied = memory->exposed;
    value->memory = memory;
    memory->edits++;
    value->link = &memory->saved;
    if ((value->next = memory->saved))
        value->next->link = &value->next;
    memory->saved = value;
    return 0;
}

static PyObject *view_of(PyObject *array, int ndim, const npy_intp *shape, const npy_intp *strides)
{
    PyArray_Descr *dtype = (PyArray_Descr *)Py_NewRef(PyArray_DESCR(ARRAY(array)));
    PyObject *view = PyArray_NewFromDescr(&PyArray_Type, dtype, ndim, shape, strides,
                                          PyArray_DATA(ARRAY(array)), 0, NULL);
    if (view && PyArray_SetBaseObject(ARRAY(view), Py_NewRef(array)) < 0)
        Py_CLEAR(view);
    return view;
}

PyObject *ow_spread(PyObject *array, PyObject *like)
{
    static const npy_intp zeros[NPY_MAXDIMS];
    return view_of(array, PyArray_NDIM(ARRAY(like)), PyArray_DIMS(ARRAY(like)), zeros);
}

static unsigned copy_loop(ptrdiff_t n, void *const *data, const ow_scalar *size)
{
    memcpy(data[1], data[0], n * *(const unsigned char *)size);
    return 0;
}

/* Goes through the driver, for its threads, its pool of buffers and its choice of layout. */
PyObject *ow_copy_elements(PyObject *array)
{
    PyArrayObject *from = ARRAY(array);
    ow_type type = ow_type_of(PyArray_DESCR(from));
    npy_intp bytes = PyArray_SIZE(from) * ow_size(type);
    PyObject *copy = NULL;
    if (bytes <= OW_SHORT_BYTES && PyArray_IS_C_CONTIGUOUS(from) && PyArray_ISNOTSWAPPED(from)) {
        if ((copy = ow_new_result(type, PyArray_NDIM(from), PyArray_DIMS(from), NULL)))
            memcpy(PyArray_DATA(ARRAY(copy)), PyArray_DATA(from), bytes);
        return copy;
    }
    ow_scalar size = {{0}};
    *(unsigned char *)&size = ow_size(type);
    ow_plan plan = {
        .kernel = {.loop = copy_loop, .scalars = &size, .inputs = 1, .outputs = 1, .lanes = 1,
                   .bytes = 2 * ow_size(type), .work = 2 * OW_WORK_PER_BYTE * ow_size(type)},
        .arguments = 1,
        .ports = {{0, type, type}, {0, type, type}},
    };
    PyObject *allocate = Py_True;
    Py_INCREF(array);
    int status = ow_run_plan(&(ow_call){&plan, &array, 1, &allocate}, &copy);
    Py_DECREF(array);
    return status < 0 ? NULL : copy;
}

PyObject *ow_copy(PyObject *array)
{
    PyArrayObject *from = ARRAY(array);
    int ndim = PyArray_NDIM(from);
    npy_intp shape[NPY_MAXDIMS], strides[NPY_MAXDIMS];
    bool repeats = false;
    for (int axis = 0; axis < ndim; axis++) {
        bool repeated = PyArray_STRIDE(from, axis) == 0 && PyArray_DIM(from, axis) > 1;
        shape[axis] = repeated ? 1 : PyArray_DIM(from, axis);
        repeats |= repeated;
    }
    if (!repeats || PyArray_SIZE(from) == 0)
        return ow_copy_elements(array);

    /* What was broadcast stays so. */
    PyObject *distinct = view_of(array, ndim, shape, PyArray_STRIDES(from));
    PyObject *copy = distinct ? ow_copy_elements(distinct) : NULL;
    Py_XDECREF(distinct);
    if (!copy)
        return NULL;
    for (int axis = 0; axis < ndim; axis++)
        strides[axis] = shape[axis] == 1 ? 0 : PyArray_STRIDE(ARRAY(copy), axis);
    Py_SETREF(copy, view_of(copy, ndim, PyArray_DIMS(from), strides));
    return copy;
}

PyObject *ow_phantom(PyObject *array)
{
    static PyObject *recent[256], *ones[OW_TYPES];
    PyArrayObject *like = ARRAY(array);
    ow_type type = ow_type_of(PyArray_DESCR(like));
    uint64_t hash = type + 1;
    for (int axis = 0; axis < PyArray_NDIM(like); axis++)
        hash = hash * 1000003 + PyArray_DIM(like, axis);
    PyObject **slot = &recent[hash * 0x9e3779b97f4a7c15 >> 56];
    if (*slot && PyArray_DESCR(ARRAY(*slot)) == ow_dtypes[type] &&
        PyArray_SAMESHAPE(ARRAY(*slot), like))
        return Py_NewRef(*slot);

    if (!ones[type]) {
        double one = 1;
        if (!(ones[type] = ow_new_result(type, 0, NULL, NULL)))
            return NULL;
        ow_cast(PyArray_DATA(ARRAY(ones[type])), type, type, &one, OW_F64, 1);
    }
    PyObject *phantom = ow_spread(ones[type], array);
    if (phantom)
        Py_XSETREF(*slot, Py_NewRef(phantom));
    return phantom;
}
