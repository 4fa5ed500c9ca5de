/* An Entry: what stands in front of an op's Python function. */
#ifndef OPWRIGHT_ENTRY_H
#define OPWRIGHT_ENTRY_H

#include "cache.h"
#include "signature.h"

typedef struct {
    PyObject_HEAD
    vectorcallfunc vectorcall;
    PyObject *function, *planner, *pack, *dict, *weak_references;
    PyObject *recorder; /* makes Rules; None if Tensors go to the function; NULL until asked */
    ow_signature signature;
    int inputs, params;
    int unkeyed; /* how many of the last params a plan does not depend on */
    bool by_shape, reordered;
    uint8_t order[OW_MAX_PARAMETERS]; /* which parameter each input, then each param, is */
    ow_cache cache, rules;
} ow_entry;

/* `values` has one item for each parameter of the function. NULL, with or without an exception,
 * means that the call is the function's, unless `*ran` is set: then the outputs were written. */
PyObject *ow_run_on_arrays(ow_entry *entry, PyObject *const *values, bool *ran);
PyObject *ow_run_on_tensors(ow_entry *entry, PyObject *const *values, bool *ran);

#endif
