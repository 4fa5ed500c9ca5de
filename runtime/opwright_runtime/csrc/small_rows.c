/* Runs a row program on so few elements that laying out a grid would cost more than the work.
 * They are taken in C order as one tile, so the folded axes must be the last or the first. */
#include <string.h>

#include "fpstate.h"
#include "rows.h"
#include "tuning.h"

static ptrdiff_t padded(const ow_small *small, ptrdiff_t n)
{
    return (n + small->lanes - 1) & -small->lanes;
}

void ow_plan_small(ow_small *small, const ow_program *program, int ndim, const ptrdiff_t *shape,
                   uint64_t folded)
{
    *small = (ow_small){.rows = 1, .length = 1, .lanes = 1};
    bool leading = true, trailing = true;
    for (int axis = 0; axis < ndim; axis++) {
        bool is_folded = folded >> axis & 1;
        leading &= shape[axis] == 1 || !is_folded || small->rows == 1;
        trailing &= shape[axis] == 1 || is_folded || small->length == 1;
        *(is_folded ? &small->length : &small->rows) *= shape[axis];
    }
    if (program->scan || !(leading || trailing) || small->rows * small->length > OW_SMALL_ELEMENTS)
        return;
    small->along = trailing;
    for (int index = 0; index < program->stage_count; index++) {
        const ow_stage *stage = &program->stages[index];
        int lanes =
            stage->elements.lanes > stage->rows.lanes ? stage->elements.lanes : stage->rows.lanes;
        small->lanes = lanes > small->lanes ? lanes : small->lanes;
    }
    ptrdiff_t elements = padded(small, small->rows * small->length), bytes = 0;
    small->staging = ow_reserve(&bytes, small->rows * small->length * sizeof(ow_scalar));
    for (int index = 0; index < program->slot_count; index++) {
        const ow_slot *slot = &program->slots[index];
        small->tiles[index] = ow_reserve(&bytes, elements * ow_size(slot->loop));
        if (slot->level != OW_ELEMENT)
            small->values[index] =
                ow_reserve(&bytes, padded(small, small->rows) * ow_size(slot->loop));
    }
    small->applies = bytes <= OW_ROW_STACK_BYTES;
}

void ow_load_small(const ow_small *small, int index, const ow_slot *slot, const ow_array *array,
                   int ndim, const ptrdiff_t *shape, uint64_t folded, char *memory)
{
    bool by_row = slot->level != OW_ELEMENT;
    ptrdiff_t lengths[OW_MAX_DIMS], strides[OW_MAX_DIMS], size = ow_size(slot->loop);
    ow_box box = {array->data, 0, lengths, strides};
    for (int axis = ndim - 1; axis >= 0; axis--) {
        lengths[box.ndim] = shape[axis], strides[box.ndim] = array->strides[axis];
        box.ndim += shape[axis] > 1 && !(by_row && folded >> axis & 1);
    }
    ptrdiff_t n = by_row ? small->rows : small->rows * small->length;
    char *buffer = memory + (by_row ? small->values[index] : small->tiles[index]);
    if (ow_is_plain(array->format) && ow_is_dense(box.ndim, lengths, strides, size))
        memcpy(buffer, box.data, n * size);
    else
        ow_gather(buffer, box, array->format, memory + small->staging);
}

/* A slot's value for each element, which for a row's value is that repeated. */
static ow_tile elements_of(const ow_small *small, const ow_program *program, int index,
                           char *memory)
{
    ptrdiff_t rows = small->rows, length = small->length,
              size = ow_size(program->slots[index].loop);
    char *data = memory + small->tiles[index];
    if (program->slots[index].level != OW_ELEMENT) {
        const char *values = memory + small->values[index];
        for (ptrdiff_t i = 0; i < (small->along ? rows : length); i++) {
            if (small->along)
                ow_fill(data + i * length * size, values + i * size, length, size);
            else
                memcpy(data + i * rows * size, values, rows * size);
        }
    }
    return small->along ? (ow_tile){data, rows, length, length}
                        : (ow_tile){data, length, rows, rows};
}

/* A line loop adds in its own order. Using it here too keeps a row's bits as in a large call. */
static void run_lines(const ow_small *small, const ow_program *program, const ow_stage *stage,
                      char *memory)
{
    const ow_step *step = &stage->lines;
    ptrdiff_t strides[OW_MAX_SLOTS];
    void *data[OW_MAX_SLOTS + 1];
    for (int i = 0; i < step->count; i++) {
        const ow_slot *slot = &program->slots[step->slots[i]];
        bool by_row = slot->level != OW_ELEMENT, summed = i >= step->count - stage->sums;
        data[i] = memory + (by_row ? small->values : small->tiles)[step->slots[i]];
        strides[i] = ow_size(slot->loop) * (by_row ? 1 : summed ? step->lanes : small->length);
    }
    data[step->count] = &(ow_lines){small->rows, strides};
    step->fast(small->length, data, step->scalars);
}

void ow_run_small(const ow_small *small, const ow_program *program, char *memory)
{
    void *data[OW_MAX_SLOTS];
    for (int index = 0; index < program->stage_count; index++) {
        const ow_stage *stage = &program->stages[index];
        bool by_line = small->along && ow_goes_by_line(stage, small->length);
        if (by_line) {
            run_lines(small, program, stage, memory);
        } else if (stage->elements.fast) {
            for (int i = 0; i < stage->elements.count; i++)
                data[i] = elements_of(small, program, stage->elements.slots[i], memory).data;
            ow_call_padded(program, &stage->elements, small->rows * small->length, data);
        }
        for (const struct ow_fold *fold = stage->folds; fold < stage->folds + stage->fold_count;
             fold++) {
            const ow_reduction *reduction = fold->reduction;
            bool summed = by_line && fold->partial;
            ow_tile source =
                elements_of(small, program, summed ? fold->partial : fold->source, memory);
            if (summed)
                source.width = source.stride = stage->lines.lanes;
            (small->along ? reduction->along : reduction->across)(source, 0,
                                                                  memory + small->staging);
            reduction->finish(small->rows, memory + small->staging,
                              memory + small->values[fold->target]);
        }
        if (stage->rows.fast) {
            for (int i = 0; i < stage->rows.count; i++)
                data[i] = memory + small->values[stage->rows.slots[i]];
            ow_call_padded(program, &stage->rows, small->rows, data);
        }
    }
    ow_clear_fp_warnings();
}

void ow_store_small(const ow_small *small, const ow_program *program, int index, char *memory,
                    void *result)
{
    const ow_slot *slot = &program->slots[index];
    bool by_row = slot->level != OW_ELEMENT;
    ptrdiff_t n = by_row ? small->rows : small->rows * small->length;
    const char *source = memory + (by_row ? small->values[index] : small->tiles[index]);
    if (slot->role == OW_SUMMED) {
        ow_tile tile = elements_of(small, program, index, memory);
        (small->along ? slot->adder->across : slot->adder->along)(tile, 0, memory + small->staging);
        source = memory + small->staging, n = small->length;
    }
    if (slot->via == slot->loop)
        memcpy(result, source, n * ow_size(slot->loop));
    else
        ow_cast(result, slot->via, slot->via, source, slot->loop, n);
}
