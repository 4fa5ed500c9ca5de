/* Sees arrays of one shape as rows by folded elements, and cuts that into tiles. The cuts depend on
 * shapes and strides alone, never on threads. Nothing here needs the GIL. */
#ifndef OPWRIGHT_GRID_H
#define OPWRIGHT_GRID_H

#include <opwright/abi.h>

#include "transfer.h"

#define OW_MAX_ARRAYS 32
#define OW_GRID_DIMS (OW_MAX_DIMS + 2)

/* The folded axes, or the others. A block holds every axis before `split` whole, and `step`
 * entries of that one. */
typedef struct {
    int first, ndim, split; /* `first` is where its axes start in the grid's */
    ptrdiff_t size, inner, step, steps, blocks;
    ptrdiff_t most; /* elements in a full block */
} ow_side;

typedef struct {
    const ow_side *side;
    ptrdiff_t start, extent; /* along the split axis */
    ptrdiff_t outer;         /* the flat index over the axes after it */
    ptrdiff_t first, count;  /* of its elements, as flat indices over the side */
} ow_block;

typedef struct {
    char *data;
    ow_format format;
    bool aligned;
    bool direct;           /* whether a loop can work on its tiles where they are */
    ptrdiff_t line_stride; /* in elements, if it is direct */
    ptrdiff_t strides[OW_GRID_DIMS];
} ow_array;

typedef struct {
    ow_side folded, rows;
    bool along; /* whether a tile's lines run along the folded axes, or across them */
    int count;  /* of arrays */
    ptrdiff_t shape[OW_GRID_DIMS];
    ow_array arrays[OW_MAX_ARRAYS];
} ow_grid;

/* A tile's place: a block of rows, and a block of their elements. */
typedef struct {
    ow_block rows, folded;
} ow_place;

/* Lists the axes from the fastest in `strides` to the slowest. */
void ow_sort_axes(int *order, int ndim, const ptrdiff_t *strides);

/* Takes the arrays' strides by axis, and leaves them by the grid's axes, which are as few as can
 * be. Each side's axes are taken as they come in `order`; `ordered` keeps the folded in C order. */
void ow_lay_out(ow_grid *grid, int ndim, const ptrdiff_t *shape, uint64_t folded, const int *order,
                bool ordered);

/* Makes tiles of at most `width` by `lines`, and of at most `area` where lines can be left out. */
void ow_cut(ow_grid *grid, ptrdiff_t width, ptrdiff_t lines, ptrdiff_t area);

static inline ow_block ow_block_at(const ow_grid *grid, const ow_side *side, ptrdiff_t index)
{
    ptrdiff_t length = grid->shape[side->first + side->split];
    ptrdiff_t outer = index < side->steps ? 0 : index / side->steps;
    ptrdiff_t start = (index - outer * side->steps) * side->step;
    ptrdiff_t extent = length - start < side->step ? length - start : side->step;
    return (ow_block){side, start, extent, outer, (outer * length + start) * side->inner,
                      extent * side->inner};
}

static inline ptrdiff_t ow_offset(const ow_grid *grid, const ow_array *array, const ow_block *block)
{
    int axis = block->side->first + block->side->split;
    ptrdiff_t offset = block->start * array->strides[axis];
    for (ptrdiff_t outer = block->outer; outer; outer /= grid->shape[axis]) {
        axis++;
        offset += outer % grid->shape[axis] * array->strides[axis];
    }
    return offset;
}

static inline char *ow_origin(const ow_grid *grid, const ow_array *array, const ow_place *place)
{
    return array->data + ow_offset(grid, array, &place->rows) +
           ow_offset(grid, array, &place->folded);
}

/* A tile that fills a buffer densely. */
static inline ow_tile ow_dense_tile(const ow_grid *grid, const ow_place *place, void *buffer)
{
    ptrdiff_t width = grid->along ? place->folded.count : place->rows.count;
    return (ow_tile){buffer, grid->along ? place->rows.count : place->folded.count, width, width};
}

/* Move a tile, or one value for each row of a block, between an array and a dense buffer. */
void ow_move_tile(const ow_grid *grid, const ow_array *array, const ow_place *place, void *buffer,
                  void *staging, bool gathers);
void ow_move_rows(const ow_grid *grid, const ow_array *array, const ow_block *rows, void *buffer,
                  void *staging, bool gathers);

/* Hands out the parts of a thread's working memory, a cache line or more apart. */
static inline ptrdiff_t ow_reserve(ptrdiff_t *total, ptrdiff_t bytes)
{
    ptrdiff_t offset = *total;
    *total += (bytes + 63) & -64;
    return offset;
}

#endif
