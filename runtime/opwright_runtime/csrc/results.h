/* Allocates result arrays, the large ones from a bounded pool. Everything here needs the GIL. */
#ifndef OPWRIGHT_RESULTS_H
#define OPWRIGHT_RESULTS_H

#include "values.h"

int ow_init_results(void);

/* An uninitialised array that owns its data. `order` lists its axes from the fastest to the
 * slowest, or is NULL for C order. */
PyObject *ow_new_result(ow_type type, int ndim, const npy_intp *shape, const int *order);

size_t ow_pool_bytes(void);
void ow_release_pool(void);

#endif
