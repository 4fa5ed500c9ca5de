/* Brings a tile's operands to a stage's loops, runs those, and passes on what they write. */
#include "passes.h"

#include "isa.h"
#include "tuning.h"

static bool holds(worker *self, int slot, const char *source)
{
    __typeof__(self->held[0]) *held = &self->held[slot];
    ptrdiff_t rows = self->place.rows.count, folded = self->place.folded.count;
    bool same = held->source == source && held->rows == rows && held->folded == folded;
    held->source = source, held->rows = rows, held->folded = folded;
    return same;
}

ow_tile ow_view(worker *self, int index, bool dense, bool padded)
{
    const job *job = self->job;
    const ow_grid *grid = job->grid;
    const ow_slot *slot = &job->program->slots[index];
    ow_tile tile = ow_dense_tile(grid, &self->place, self->memory + job->tiles[index]);
    dense &= tile.lines > 1;
    if (slot->level != OW_ELEMENT) {
        char *values = self->values + job->values[index];
        if (!grid->along && !dense)
            return (ow_tile){values, tile.lines, tile.width, 0};
        if (!holds(self, index, values)) {
            ptrdiff_t size = ow_size(slot->loop), shape[] = {tile.width, tile.lines};
            ptrdiff_t strides[] = {grid->along ? 0 : size, grid->along ? size : 0};
            ow_format plain = {slot->loop, slot->loop, slot->loop, false};
            ow_gather(tile.data, (ow_box){values, 2, shape, strides}, plain, NULL);
        }
    } else if (slot->role <= OW_OUTPUT) {
        const ow_array *array = &grid->arrays[slot->array];
        char *origin = ow_origin(grid, array, &self->place);
        if (array->direct && !padded && (!dense || array->line_stride == tile.width))
            return (ow_tile){origin, tile.lines, tile.width, array->line_stride};
        if (slot->role == OW_INPUT && !holds(self, index, origin))
            ow_move_tile(grid, array, &self->place, tile.data, self->memory + job->staging, true);
    }
    return tile;
}

#define DEFINE(isa)                                                                                \
    OW_TARGET_##isa static void add_##isa(double *restrict y, const void *x, ow_type type,         \
                                          ptrdiff_t n)                                             \
    {                                                                                              \
        for (ptrdiff_t i = 0; i < n; i++)                                                          \
            y[i] += type == OW_F32 ? ((const float *)x)[i] : ((const double *)x)[i];               \
    }
OW_EACH_ISA(DEFINE)
#define ROW(isa) add_##isa,
static __typeof__(add_baseline) *const adders[] = {OW_EACH_ISA(ROW)};

void ow_add_to_doubles(double *sums, const void *terms, ow_type type, ptrdiff_t n)
{
    adders[ow_isa](sums, terms, type, n);
}

static void add_over_rows(worker *self, int index, ow_tile tile)
{
    const job *job = self->job;
    const ow_slot *slot = &job->program->slots[index];
    const ow_block *folded = &self->place.folded;
    void *totals = tile.data;
    if (self->place.rows.count > 1) {
        totals = self->memory + job->staging;
        (job->grid->along ? slot->adder->across : slot->adder->along)(tile, 0, totals);
    }
    double *sums = job->sums[index] + self->group * job->grid->folded.size + folded->first;
    ow_add_to_doubles(sums, totals, slot->loop, folded->count);
}

/* Passes on what a step has left in buffers. */
static void deliver(worker *self, const ow_step *step, void *const *data)
{
    const job *job = self->job;
    for (int i = step->reads; i < step->count; i++) {
        int index = step->slots[i];
        const ow_slot *slot = &job->program->slots[index];
        if (slot->role == OW_SUMMED)
            add_over_rows(self, index, ow_dense_tile(job->grid, &self->place, data[i]));
        else if (slot->role == OW_OUTPUT && data[i] == self->memory + job->tiles[index])
            ow_move_tile(job->grid, &job->grid->arrays[slot->array], &self->place, data[i],
                         self->memory + job->staging, false);
    }
}

static void run_elements(worker *self, const ow_step *step)
{
    const job *job = self->job;
    ow_tile whole = ow_dense_tile(job->grid, &self->place, NULL);
    bool dense = whole.width < OW_LONG_LINE;
    ptrdiff_t n = dense ? whole.lines * whole.width : whole.width;
    ptrdiff_t sizes[OW_MAX_SLOTS], strides[OW_MAX_SLOTS];
    void *starts[OW_MAX_SLOTS], *data[OW_MAX_SLOTS];
    for (int i = 0; i < step->count; i++) {
        ow_tile tile = ow_view(self, step->slots[i], dense, n < step->lanes);
        sizes[i] = ow_size(job->program->slots[step->slots[i]].loop);
        starts[i] = tile.data, strides[i] = tile.stride * sizes[i];
    }
    for (ptrdiff_t line = 0; line < (dense ? 1 : whole.lines); line++) {
        for (int i = 0; i < step->count; i++)
            data[i] = (char *)starts[i] + line * strides[i];
        if (n < step->lanes)
            ow_call_padded(job->program, step, n, data);
        else
            ow_call_step(step, n, data);
        /* No output is an input, so the last vector can overlap the one before it. */
        if (n > step->lanes && n & (step->lanes - 1)) {
            for (int i = 0; i < step->count; i++)
                data[i] = (char *)data[i] + (n - step->lanes) * sizes[i];
            ow_call_step(step, step->lanes, data);
        }
    }
    deliver(self, step, starts);
}

ow_tile ow_partial_sums(const worker *self, const ow_stage *stage, int slot)
{
    ptrdiff_t lanes = stage->lines.lanes;
    return (ow_tile){self->memory + self->job->tiles[slot], self->place.rows.count, lanes, lanes};
}

static void run_lines(worker *self, const ow_stage *stage)
{
    const job *job = self->job;
    const ow_step *step = &stage->lines;
    ptrdiff_t strides[OW_MAX_SLOTS];
    void *data[OW_MAX_SLOTS + 1];
    for (int i = 0; i < step->count; i++) {
        int index = step->slots[i];
        const ow_slot *slot = &job->program->slots[index];
        ow_tile tile = {.stride = 1};
        if (slot->level != OW_ELEMENT)
            tile.data = self->values + job->values[index];
        else if (i >= step->count - stage->sums)
            tile = ow_partial_sums(self, stage, index);
        else
            tile = ow_view(self, index, false, false);
        data[i] = tile.data, strides[i] = tile.stride * ow_size(slot->loop);
    }
    data[step->count] = &(ow_lines){self->place.rows.count, strides};
    step->fast(self->place.folded.count, data, step->scalars);
    deliver(self, step, data);
}

bool ow_run_pass(worker *self, const ow_stage *stage)
{
    bool by_line = self->job->grid->along && ow_goes_by_line(stage, self->place.folded.count);
    if (by_line)
        run_lines(self, stage);
    else if (stage->elements.fast)
        run_elements(self, &stage->elements);
    return by_line;
}

void ow_run_rows(worker *self, const ow_step *step)
{
    void *data[OW_MAX_SLOTS];
    for (int i = 0; i < step->count; i++)
        data[i] = self->values + self->job->values[step->slots[i]];
    ow_call_padded(self->job->program, step, self->place.rows.count, data);
}
