/* Tells whether arrays share memory. A case that is too hard to decide counts as overlap. */
#ifndef OPWRIGHT_OVERLAP_H
#define OPWRIGHT_OVERLAP_H

#include "core.h"

int ow_init_overlap(void);

/* These return 1, 0, or -1 with an exception set. */
int ow_overlap(PyArrayObject *a, PyArrayObject *b);
int ow_overlaps_itself(PyArrayObject *array);

/* Whether `input`, broadcast to the shape of `out`, is `out` element for element. */
bool ow_same_elements(PyArrayObject *input, PyArrayObject *out);

#endif
