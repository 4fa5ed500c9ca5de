/* Runs an elementwise loop over strided operands, in blocks and on threads, without the GIL. */
#ifndef OPWRIGHT_DRIVER_H
#define OPWRIGHT_DRIVER_H

#include <opwright/abi.h>

#include "transfer.h"

#define OW_MAX_OPERANDS 64
#define OW_MAX_LANES 64

typedef struct {
    ow_loop *loop, *careful;
    const ow_scalar *scalars;
    int inputs, outputs, lanes;
    bool refuses;
    ptrdiff_t bytes; /* of one element of every operand, as the loop sees them */
    double work;     /* for one element, in the units of tuning.h */
} ow_kernel;

typedef struct {
    char *data;         /* NULL for an output that is discarded */
    ptrdiff_t *strides; /* in bytes, for each axis of the space; 0 where it is broadcast */
    ow_format format;
    bool in_place; /* an output that is exactly one of the inputs */
} ow_operand;

/* The elements to visit, with axis 0 the fastest. Operands are the inputs, then the outputs. */
typedef struct {
    int ndim, count;
    ptrdiff_t *shape; /* has room for at least one axis, as strides have */
    ow_operand *operands;
} ow_space;

typedef enum { OW_DONE, OW_WAS_REFUSED, OW_NO_MEMORY } ow_outcome;

/* Runs the loop on a multiple of its lanes, and says whether it accepted them. */
static inline bool ow_run_loop(const ow_kernel *kernel, ptrdiff_t n, void *const *data)
{
    unsigned flags = kernel->loop(n, data, kernel->scalars);
    if (flags & OW_RETRY && kernel->careful)
        flags = kernel->careful(n, data, kernel->scalars);
    return !(flags & OW_REFUSED);
}

/* Drops axes of length 1 and merges those that every operand steps through evenly. */
void ow_coalesce(ow_space *space);

/* The space is not empty, and is rearranged. With `rehearse`, a kernel that can refuse first runs
 * with its outputs discarded, so that a refusal leaves them as they were. */
ow_outcome ow_drive(const ow_kernel *kernel, ow_space *space, bool rehearse);

#endif
