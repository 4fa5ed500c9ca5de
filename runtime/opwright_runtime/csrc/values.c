/* Maps dtypes to element types, and turns Python and NumPy scalars into elements. */
#include "values.h"

#include <numpy/arrayscalars.h>

ow_type ow_types_by_number[NPY_NTYPES_LEGACY];
PyArray_Descr *ow_dtypes[OW_TYPES];

int ow_init_values(void)
{
    static const int numbers[OW_TYPES] = {
        NPY_BOOL,
        NPY_INT8, NPY_INT16, NPY_INT32, NPY_INT64,
        NPY_UINT8, NPY_UINT16, NPY_UINT32, NPY_UINT64,
        NPY_FLOAT16, NPY_FLOAT32, NPY_FLOAT64,
        NPY_COMPLEX64, NPY_COMPLEX128,
    };
    memset(ow_types_by_number, OW_TYPES, sizeof ow_types_by_number);
    ow_types_by_number[NPY_LONGLONG] = OW_I64;
    ow_types_by_number[NPY_ULONGLONG] = OW_U64;
    for (ow_type type = 0; type < OW_TYPES; type++) {
        ow_types_by_number[numbers[type]] = type;
        if (!(ow_dtypes[type] = PyArray_DescrFromType(numbers[type])))
            return -1;
    }
    return 0;
}

ow_type ow_read_numpy_scalar(PyObject *object, ow_scalar *value)
{
    PyTypeObject *class = Py_TYPE(object);
    ow_type type = class == &PyLongLongArrType_Type    ? OW_I64
                   : class == &PyULongLongArrType_Type ? OW_U64
                                                       : OW_BOOL;
    if (type == OW_BOOL)
        while (type < OW_TYPES && ow_dtypes[type]->typeobj != class)
            type++;
    if (type < OW_TYPES) {
        *value = (ow_scalar){{0}};
        PyArray_ScalarAsCtype(object, value);
    }
    return type;
}

/* Stores a Python int as the type returned, from which a cast to `via` is right. */
static ow_type read_int(PyObject *number, ow_type via, ow_scalar *value)
{
    if (via >= OW_F16) {
        double real = PyLong_AsDouble(number);
        memcpy(value, &real, sizeof real);
        return real == -1 && PyErr_Occurred() ? OW_TYPES : OW_F64;
    }
    int overflow;
    int64_t integer = PyLong_AsLongLongAndOverflow(number, &overflow);
    int spare = 64 - 8 * (int)ow_size(via);
    bool fits;
    if (via == OW_BOOL) {
        fits = true; /* an overflow reads as -1, which is true as well */
    } else if (via == OW_U64 && overflow > 0) {
        integer = (int64_t)PyLong_AsUnsignedLongLong(number);
        fits = !PyErr_Occurred();
        PyErr_Clear();
    } else if (via >= OW_U8) {
        fits = integer >= 0 && (uint64_t)integer <= UINT64_MAX >> spare;
    } else {
        fits = !overflow && integer >= INT64_MIN >> spare && integer <= INT64_MAX >> spare;
    }
    if (!fits) {
        PyErr_Format(PyExc_OverflowError, "Python integer out of bounds for %S", ow_dtypes[via]);
        return OW_TYPES;
    }
    memcpy(value, &integer, sizeof integer);
    return OW_I64;
}

int ow_convert_scalar(ow_scalar *target, ow_type to, ow_type via, PyObject *scalar)
{
    ow_scalar value;
    ow_type type;
    if (PyLong_Check(scalar)) {
        if ((type = read_int(scalar, via, &value)) == OW_TYPES)
            return -1;
    } else if (PyFloat_Check(scalar)) {
        memcpy(&value, &((PyFloatObject *)scalar)->ob_fval, sizeof(double));
        type = OW_F64;
    } else if (PyComplex_Check(scalar)) {
        memcpy(&value, &((PyComplexObject *)scalar)->cval, sizeof(Py_complex));
        type = OW_C128;
    } else if ((type = ow_read_numpy_scalar(scalar, &value)) == OW_TYPES) {
        PyErr_Format(PyExc_TypeError, "expected an ndarray or a number, not %s",
                     Py_TYPE(scalar)->tp_name);
        return -1;
    }
    ow_cast(target, to, via, &value, type, 1);
    return 0;
}
