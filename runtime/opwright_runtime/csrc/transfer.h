/* Moves elements between an array of any layout and a contiguous buffer of a loop's type. */
#ifndef OPWRIGHT_TRANSFER_H
#define OPWRIGHT_TRANSFER_H

#include <stdbool.h>

#include "cast.h"

#define OW_MAX_DIMS 64

typedef struct {
    ow_type stored; /* in the array */
    ow_type via;    /* what a value is rounded to on its way */
    ow_type loop;   /* in the buffer */
    bool swapped;   /* whether the array has the other byte order */
} ow_format;

/* Part of an array, with axis 0 the fastest in the buffer. A strided run has ndim = 1. */
typedef struct {
    char *data;
    int ndim;
    const ptrdiff_t *shape, *strides;
} ow_box;

static inline bool ow_is_plain(ow_format format)
{
    return format.stored == format.loop && format.via == format.loop && !format.swapped;
}

static inline bool ow_is_dense(int ndim, const ptrdiff_t *shape, const ptrdiff_t *strides,
                               ptrdiff_t size)
{
    for (int axis = 0; axis < ndim; size *= shape[axis++])
        if (strides[axis] != size)
            return false;
    return true;
}

/* `staging` has room for the box as it is stored. A plain format needs none. */
void ow_gather(void *buffer, ow_box box, ow_format format, void *staging);
void ow_scatter(ow_box box, const void *buffer, ow_format format, void *staging);

/* Writes n copies of an element of 1, 2, 4, 8 or 16 bytes. */
void ow_fill(void *target, const void *element, ptrdiff_t n, ptrdiff_t size);

#endif
