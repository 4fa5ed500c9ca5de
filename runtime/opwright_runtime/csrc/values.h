/* Recognises the dtypes and scalars of Python's side, as the core's own element types. */
#ifndef OPWRIGHT_VALUES_H
#define OPWRIGHT_VALUES_H

#include "core.h"

#include <opwright/abi.h>

#include "cast.h"

extern ow_type ow_types_by_number[NPY_NTYPES_LEGACY];
extern PyArray_Descr *ow_dtypes[OW_TYPES];

int ow_init_values(void);

/* OW_TYPES for a dtype that no kernel takes. */
static inline ow_type ow_type_of(const PyArray_Descr *dtype)
{
    unsigned number = dtype->type_num;
    return number < NPY_NTYPES_LEGACY ? ow_types_by_number[number] : OW_TYPES;
}

/* The type of a NumPy scalar, whose value is stored; OW_TYPES for anything else, subclasses too. */
ow_type ow_read_numpy_scalar(PyObject *object, ow_scalar *value);

/* Converts a Python or NumPy scalar to `via` and then to `to`. Returns -1 with an exception set. */
int ow_convert_scalar(ow_scalar *target, ow_type to, ow_type via, PyObject *scalar);

#endif
