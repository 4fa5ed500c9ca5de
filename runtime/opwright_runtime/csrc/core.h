/* Python and NumPy, set up the same way for every file of the extension that needs them. */
#ifndef OPWRIGHT_CORE_H
#define OPWRIGHT_CORE_H

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#define NPY_NO_DEPRECATED_API NPY_2_0_API_VERSION
#define NPY_TARGET_VERSION NPY_2_0_API_VERSION
#define PY_ARRAY_UNIQUE_SYMBOL ow_array_api
#define PY_UFUNC_UNIQUE_SYMBOL ow_ufunc_api
#ifndef OW_IMPORTS_NUMPY
#define NO_IMPORT_ARRAY
#define NO_IMPORT_UFUNC
#endif
#include <numpy/arrayobject.h>
#include <numpy/ufuncobject.h>

#include <stdbool.h>

#define OW_UNUSED __attribute__((unused))

extern PyTypeObject ow_direct_type, ow_entry_type, ow_library_type, ow_plan_type, ow_row_plan_type;
extern PyObject *ow_refused;

PyObject *ow_make_ufunc(PyObject *module, PyObject *args);

#endif
