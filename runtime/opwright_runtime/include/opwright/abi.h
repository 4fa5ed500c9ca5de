/* The contract between generated kernels and the runtime that drives them. */
#ifndef OPWRIGHT_ABI_H
#define OPWRIGHT_ABI_H

#include <stddef.h>
#include <stdint.h>

/* Raise this with any change that a binary built before it would not survive. */
#define OW_ABI 2

/* A value that is the same for every element: a param, or arithmetic on params. It holds one
 * number of the type that the kernel expects there, at offset 0. */
typedef struct {
    _Alignas(16) unsigned char bytes[16];
} ow_scalar;

/* What a loop reports. */
enum {
    OW_RETRY = 1,  /* an element needs a slow algorithm: run the careful loop on the same data */
    OW_REFUSED = 2 /* an element broke a `requires` condition */
};

/* Computes n elements, where n is a multiple of the kernel's lanes. `data` holds the inputs and
 * then the outputs, each contiguous and aligned for its type. An output may be exactly an input,
 * but overlaps nothing otherwise. */
typedef unsigned ow_loop(ptrdiff_t n, void *const *data, const ow_scalar *scalars);

/* A line loop is an ow_loop on several lines of n elements, where n is any count from its lanes up.
 * It finds this after the outputs in `data`. A row's value has one element to a line. An output
 * that is a sum has one set of lanes to a line, and the caller adds those up. */
typedef struct {
    ptrdiff_t count;
    const ptrdiff_t *strides; /* of each operand, in bytes */
} ow_lines;

/* Lines of contiguous elements. The lines lie `stride` elements apart. */
typedef struct {
    void *data;
    ptrdiff_t lines, width, stride;
} ow_tile;

/* A reduction. It makes a partial result of each line of a tile, or of each column, and joins
 * partial results. `first` is the position of the tile's first element along the folded axes. */
typedef struct {
    ptrdiff_t partial_size;
    void (*along)(ow_tile tile, ptrdiff_t first, void *partials);
    void (*across)(ow_tile tile, ptrdiff_t first, void *partials);
    void (*join)(ptrdiff_t count, void *earlier, const void *later); /* in place of the earlier */
    void (*finish)(ptrdiff_t count, const void *partials, void *results);
} ow_reduction;

/* A running fold within a tile, along each line or down each column; and the step that puts the
 * fold of all earlier elements, one value for each line or column, in front of a tile's. */
typedef struct {
    void (*run)(ow_tile target, ow_tile source, int along);
    void (*carry)(ow_tile tile, const void *earlier, int along);
} ow_scan;

#endif
