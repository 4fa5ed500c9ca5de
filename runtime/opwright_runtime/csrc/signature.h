/* Binds the arguments of a vectorcall to the parameters of a Python function. */
#ifndef OPWRIGHT_SIGNATURE_H
#define OPWRIGHT_SIGNATURE_H

#include "core.h"

#define OW_MAX_PARAMETERS 128

/* Parameters are numbered as they are written: the positional, *args, then the keyword-only. */
typedef struct {
    PyObject *names;    /* a tuple, with None for those that no keyword can name */
    PyObject *defaults; /* a tuple, with `names` itself for those that have none */
    int count, positional;
    int required;  /* one more than the last parameter that has no default */
    bool variadic; /* parameter number `positional` is *args */
    bool has_out;  /* the last parameter is `out` */
} ow_signature;

int ow_read_signature(ow_signature *signature, PyObject *function);

/* Stores a borrowed reference for each parameter, and returns whether the call fits. Sets no
 * exception. `*rest` becomes the tuple for *args, which the caller releases either way. */
bool ow_bind(const ow_signature *signature, PyObject *const *args, Py_ssize_t nargs,
             PyObject *keywords, PyObject **values, PyObject **rest);

#endif
