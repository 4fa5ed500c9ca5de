/* Lays arrays out as a grid, cuts it into tiles, and moves tiles to and from buffers. */
#include "grid.h"

#include <stdlib.h>
#include <string.h>

#include "tuning.h"

/* A broadcast axis says nothing of the layout, and goes last. */
static size_t rank_of(ptrdiff_t stride) { return (size_t)labs(stride) - 1; }

void ow_sort_axes(int *order, int ndim, const ptrdiff_t *strides)
{
    for (int placed = 0; placed < ndim; placed++) {
        int axis = ndim - 1 - placed, at = placed;
        for (; at && rank_of(strides[order[at - 1]]) > rank_of(strides[axis]); at--)
            order[at] = order[at - 1];
        order[at] = axis;
    }
}

static bool continues(const ow_grid *grid, int inner, ptrdiff_t length, int outer)
{
    for (int i = 0; i < grid->count; i++)
        if (grid->arrays[i].strides[outer] != grid->arrays[i].strides[inner] * length)
            return false;
    return true;
}

/* Adds a side's axes to the grid. `sources` gets the axis whose stride each has, or -1. */
static void add_side(ow_grid *grid, ow_side *side, int *sources, int ndim, const ptrdiff_t *shape,
                     uint64_t members, const int *order)
{
    ptrdiff_t *lengths = grid->shape + side->first;
    sources += side->first;
    side->ndim = 0;
    side->size = 1;
    for (int i = 0; i < ndim; i++) {
        int axis = order ? order[i] : ndim - 1 - i, last = side->ndim - 1;
        if (!(members >> axis & 1) || shape[axis] == 1)
            continue;
        side->size *= shape[axis];
        if (last >= 0 && continues(grid, sources[last], lengths[last], axis)) {
            lengths[last] *= shape[axis];
        } else {
            sources[side->ndim] = axis;
            lengths[side->ndim++] = shape[axis];
        }
    }
    if (!side->ndim) {
        sources[0] = -1;
        lengths[side->ndim++] = 1;
    }
}

void ow_lay_out(ow_grid *grid, int ndim, const ptrdiff_t *shape, uint64_t folded, const int *order,
                bool ordered)
{
    int sources[OW_GRID_DIMS];
    grid->folded.first = 0;
    add_side(grid, &grid->folded, sources, ndim, shape, folded, ordered ? NULL : order);
    grid->rows.first = grid->folded.ndim;
    add_side(grid, &grid->rows, sources, ndim, shape, ~folded, order);
    for (ow_array *array = grid->arrays; array < grid->arrays + grid->count; array++) {
        ptrdiff_t by_axis[OW_MAX_DIMS];
        for (int axis = 0; axis < ndim; axis++)
            by_axis[axis] = array->strides[axis];
        for (int axis = 0; axis < grid->folded.ndim + grid->rows.ndim; axis++)
            array->strides[axis] = sources[axis] < 0 ? 0 : by_axis[sources[axis]];
    }

    /* Lines follow memory, unless they would be too short to fill a vector and can be longer. */
    int fastest = 0;
    while (fastest < ndim - 1 && shape[order[fastest]] == 1)
        fastest++;
    grid->along = !ndim || folded >> order[fastest] & 1;
    ptrdiff_t width = grid->along ? grid->folded.size : grid->rows.size;
    ptrdiff_t lines = grid->along ? grid->rows.size : grid->folded.size;
    if (width < OW_SHORT_LINE && lines > width)
        grid->along = !grid->along;
}

static void cut_side(const ow_grid *grid, ow_side *side, ptrdiff_t most, ptrdiff_t multiple)
{
    const ptrdiff_t *shape = grid->shape + side->first;
    if (side->size <= most) {
        side->split = side->ndim - 1;
        side->step = shape[side->split];
        side->inner = side->split ? side->size / side->step : 1;
        side->most = side->size;
        side->steps = side->blocks = 1;
        return;
    }
    side->inner = 1;
    for (side->split = 0; side->inner * shape[side->split] <= most; side->split++)
        side->inner *= shape[side->split];
    ptrdiff_t length = shape[side->split], step = most / side->inner;
    side->steps = (length + step - 1) / step;
    /* Even steps leave no sliver at the end. */
    ptrdiff_t even = ((length + side->steps - 1) / side->steps + multiple - 1) & -multiple;
    side->step = even < step ? even : step;
    side->most = side->inner * side->step;
    side->blocks = side->size / (side->inner * length) * side->steps;
}

static bool is_even(const ow_grid *grid, const ow_side *side, const ow_array *array,
                    ptrdiff_t stride)
{
    return side->most == 1 || ow_is_dense(side->split + 1, grid->shape + side->first,
                                          array->strides + side->first, stride);
}

void ow_cut(ow_grid *grid, ptrdiff_t width, ptrdiff_t lines, ptrdiff_t area)
{
    ow_side *inner = grid->along ? &grid->folded : &grid->rows;
    ow_side *outer = grid->along ? &grid->rows : &grid->folded;
    cut_side(grid, inner, width, 64);
    if (outer->size > 1 && lines * inner->most > area)
        lines = area > inner->most ? area / inner->most : 1;
    cut_side(grid, outer, lines, 8);
    for (ow_array *array = grid->arrays; array < grid->arrays + grid->count; array++) {
        ptrdiff_t size = ow_size(array->format.loop), stride = array->strides[outer->first];
        array->direct = ow_is_plain(array->format) && array->aligned && !(stride & (size - 1)) &&
                        is_even(grid, inner, array, size) && is_even(grid, outer, array, stride);
        array->line_stride = stride >> __builtin_ctzl(size);
    }
}

static void add_axes(const ow_grid *grid, const ow_array *array, const ow_block *block, int *ndim,
                     ptrdiff_t *shape, ptrdiff_t *strides)
{
    const ow_side *side = block->side;
    for (int axis = 0; axis <= side->split; axis++) {
        shape[*ndim] = axis == side->split ? block->extent : grid->shape[side->first + axis];
        strides[*ndim] = array->strides[side->first + axis];
        *ndim += shape[*ndim] > 1;
    }
}

static void move(const ow_array *array, ow_box box, void *buffer, void *staging, bool gathers)
{
    if (gathers)
        ow_gather(buffer, box, array->format, staging);
    else
        ow_scatter(box, buffer, array->format, staging);
}

void ow_move_tile(const ow_grid *grid, const ow_array *array, const ow_place *place, void *buffer,
                  void *staging, bool gathers)
{
    ptrdiff_t shape[OW_GRID_DIMS], strides[OW_GRID_DIMS];
    ow_box box = {ow_origin(grid, array, place), 0, shape, strides};
    add_axes(grid, array, grid->along ? &place->folded : &place->rows, &box.ndim, shape, strides);
    add_axes(grid, array, grid->along ? &place->rows : &place->folded, &box.ndim, shape, strides);
    move(array, box, buffer, staging, gathers);
}

void ow_move_rows(const ow_grid *grid, const ow_array *array, const ow_block *rows, void *buffer,
                  void *staging, bool gathers)
{
    ptrdiff_t shape[OW_GRID_DIMS], strides[OW_GRID_DIMS];
    ow_box box = {array->data + ow_offset(grid, array, rows), 0, shape, strides};
    add_axes(grid, array, rows, &box.ndim, shape, strides);
    move(array, box, buffer, staging, gathers);
}
