/* Runs the stages of a row program, tile by tile. Partial folds are joined as a binary tree over
 * the tiles, which is pairwise, and is the same tree however many threads share it. */
#include <stdlib.h>
#include <string.h>

#include "fpstate.h"
#include "isa.h"
#include "rows.h"
#include "threads.h"
#include "tuning.h"

#define MOST_LANES 64
#define MOST_SEGMENTS 64

typedef struct {
    const ow_program *program;
    const ow_grid *grid;
    double *sums[OW_MAX_SLOTS]; /* of each summed output, for one group after another */
    ptrdiff_t groups; /* of row blocks: each has its own sums */
    char *memory;     /* `bytes` for each thread, in which the offsets below count */
    ptrdiff_t bytes, staging, stacks, partials; /* `partials` is the size of one set of them */
    ptrdiff_t tiles[OW_MAX_SLOTS], values[OW_MAX_SLOTS];
    bool prefetches;
    int depth; /* of each fold's stack */
} job;

typedef struct {
    const job *job;
    char *memory;
    char *values; /* the memory that holds the rows' values, which may be another thread's */
    ow_place place;
    ptrdiff_t group;
    /* What each slot's buffer was last filled from, so that it is not filled again. */
    struct {
        const char *source;
        ptrdiff_t rows, folded;
    } held[OW_MAX_SLOTS];
} worker;

static void start_worker(worker *self, const job *job, int part, int owner)
{
    self->job = job;
    self->memory = job->memory + part * job->bytes;
    self->values = job->memory + owner * job->bytes;
    for (int slot = 0; slot < job->program->slot_count; slot++)
        self->held[slot].source = NULL;
}

static bool holds(worker *self, int slot, const char *source)
{
    __typeof__(self->held[0]) *held = &self->held[slot];
    ptrdiff_t rows = self->place.rows.count, folded = self->place.folded.count;
    bool same = held->source == source && held->rows == rows && held->folded == folded;
    held->source = source, held->rows = rows, held->folded = folded;
    return same;
}

/* A slot's values over the current tile. With `dense`, its lines must follow each other; with
 * `padded`, it must have room for a whole vector. */
static ow_tile view(worker *self, int index, bool dense, bool padded)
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
    adders[ow_isa](sums, totals, slot->loop, folded->count);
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
        ow_tile tile = view(self, step->slots[i], dense, n < step->lanes);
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

static ow_tile partial_sums(const worker *self, const ow_stage *stage, int slot)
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
            tile = partial_sums(self, stage, index);
        else
            tile = view(self, index, false, false);
        data[i] = tile.data, strides[i] = tile.stride * ow_size(slot->loop);
    }
    data[step->count] = &(ow_lines){self->place.rows.count, strides};
    step->fast(self->place.folded.count, data, step->scalars);
    deliver(self, step, data);
}

/* Runs whichever of a stage's loops over elements suits the tile. True if that is the line loop. */
static bool run_pass(worker *self, const ow_stage *stage)
{
    bool by_line = self->job->grid->along && ow_goes_by_line(stage, self->place.folded.count);
    if (by_line)
        run_lines(self, stage);
    else if (stage->elements.fast)
        run_elements(self, &stage->elements);
    return by_line;
}

static void run_rows(worker *self, const ow_step *step)
{
    void *data[OW_MAX_SLOTS];
    for (int i = 0; i < step->count; i++)
        data[i] = self->values + self->job->values[step->slots[i]];
    ow_call_padded(self->job->program, step, self->place.rows.count, data);
}

/* A stack holds one set of partials for each bit of the count that has been pushed. */
static char *entry(const worker *self, int fold, int height)
{
    const job *job = self->job;
    return self->memory + job->stacks + (fold * job->depth + height) * job->partials;
}

static char *next_entry(const worker *self, int fold, size_t pushed)
{
    int height = 0;
    for (; pushed; pushed &= pushed - 1)
        height++;
    return entry(self, fold, height);
}

/* Joins the entry at `top` into one below it for each bit of `bits`, and returns the new top. */
static char *join(const worker *self, const ow_reduction *reduction, char *top, size_t bits)
{
    for (; bits; bits &= bits - 1, top -= self->job->partials)
        reduction->join(self->place.rows.count, top - self->job->partials, top);
    return top;
}

/* Takes in the entry after `pushed` others. The last of all leaves the total at the bottom. */
static void push(const worker *self, const ow_reduction *reduction, char *top, size_t pushed,
                 bool last)
{
    join(self, reduction, top, last ? pushed : pushed & ~(pushed + 1));
}

/* Later passes over a tile leave memory idle, so each fetches a share of what follows the tile. */
static void prefetch(const worker *self, int share, int shares)
{
    const ow_grid *grid = self->job->grid;
    ow_tile tile = ow_dense_tile(grid, &self->place, NULL);
    for (const ow_array *array = grid->arrays; array < grid->arrays + grid->count; array++) {
        bool shared = grid->rows.size > 1 && !array->strides[grid->rows.first];
        if (!array->direct || shared || (tile.lines > 1 && array->line_stride != tile.width))
            continue;
        ptrdiff_t bytes = tile.lines * tile.width * ow_size(array->format.loop);
        uintptr_t next = (uintptr_t)ow_origin(grid, array, &self->place) + bytes;
        for (ptrdiff_t at = bytes * share / shares; at < bytes * (share + 1) / shares; at += 64)
            __builtin_prefetch((const void *)(next + at));
    }
}

static void run_tiles(worker *self, const ow_stage *stage, ptrdiff_t begin, ptrdiff_t end)
{
    const ow_grid *grid = self->job->grid;
    for (ptrdiff_t tile = begin; tile < end; tile++) {
        self->place.folded = ow_block_at(grid, &grid->folded, tile);
        /* Temporaries last from stage to stage only if whole rows fit in one tile. */
        for (unsigned needs = grid->folded.blocks > 1 ? stage->needs : 0; needs; needs &= needs - 1)
            run_pass(self, &self->job->program->stages[__builtin_ctz(needs)]);
        bool by_line = run_pass(self, stage);
        for (int i = 0; i < stage->fold_count; i++) {
            const ow_reduction *reduction = stage->folds[i].reduction;
            char *top = next_entry(self, i, tile - begin);
            if (self->job->prefetches)
                prefetch(self, stage->first_fold + i, self->job->program->fold_count);
            ow_tile source = by_line && stage->folds[i].partial
                                 ? partial_sums(self, stage, stage->folds[i].partial)
                                 : view(self, stage->folds[i].source, false, false);
            (grid->along ? reduction->along : reduction->across)(source, self->place.folded.first,
                                                                 top);
            push(self, reduction, top, tile - begin, tile == end - 1);
        }
    }
}

/* One stage of one block of rows, shared out as segments of a power of two tiles. */
typedef struct {
    const worker *leader;
    const ow_stage *stage;
    ptrdiff_t tiles;
    char *totals; /* by segment and fold */
} shared_stage;

static char *total_of(const shared_stage *shared, ptrdiff_t segment, int fold)
{
    ptrdiff_t index = segment * shared->stage->fold_count + fold;
    return shared->totals + index * shared->leader->job->partials;
}

static void run_segments(void *context, int part, ptrdiff_t begin, ptrdiff_t end)
{
    const shared_stage *shared = context;
    const job *job = shared->leader->job;
    worker self;
    start_worker(&self, job, part, 0);
    self.place.rows = shared->leader->place.rows;
    self.group = shared->leader->group;
    for (ptrdiff_t segment = begin; segment < end; segment++) {
        ptrdiff_t first = segment * shared->tiles, left = job->grid->folded.blocks - first;
        run_tiles(&self, shared->stage, first,
                  first + (left < shared->tiles ? left : shared->tiles));
        for (int i = 0; i < shared->stage->fold_count; i++)
            memcpy(total_of(shared, segment, i), entry(&self, i, 0), job->partials);
    }
}

static void share_stage(worker *self, const ow_stage *stage, int threads)
{
    const job *job = self->job;
    shared_stage shared = {self, stage, 1, job->memory + threads * job->bytes};
    ptrdiff_t segments = job->grid->folded.blocks;
    for (; segments > MOST_SEGMENTS || segments > 16 * threads; shared.tiles *= 2)
        segments = (segments + 1) / 2;
    ow_parallel_for(segments, threads, run_segments, &shared);
    for (int i = 0; i < stage->fold_count; i++) {
        for (ptrdiff_t segment = 0; segment < segments; segment++) {
            char *top =
                memcpy(next_entry(self, i, segment), total_of(&shared, segment, i), job->partials);
            push(self, stage->folds[i].reduction, top, segment, segment == segments - 1);
        }
    }
}

static void move_rows(worker *self, ow_role role)
{
    const job *job = self->job;
    for (int index = 0; index < job->program->slot_count; index++) {
        const ow_slot *slot = &job->program->slots[index];
        if (slot->level == OW_ELEMENT)
            continue;
        self->held[index].source = NULL;
        if (slot->role == role)
            ow_move_rows(job->grid, &job->grid->arrays[slot->array], &self->place.rows,
                         self->values + job->values[index], self->memory + job->staging,
                         role == OW_INPUT);
    }
}

static void run_block(worker *self, ptrdiff_t block, int threads)
{
    const job *job = self->job;
    self->place.rows = ow_block_at(job->grid, &job->grid->rows, block);
    move_rows(self, OW_INPUT);
    for (int index = 0; index < job->program->stage_count; index++) {
        const ow_stage *stage = &job->program->stages[index];
        if (stage->elements.fast || stage->fold_count) {
            if (threads > 1)
                share_stage(self, stage, threads);
            else
                run_tiles(self, stage, 0, job->grid->folded.blocks);
        }
        for (int i = 0; i < stage->fold_count; i++)
            stage->folds[i].reduction->finish(self->place.rows.count, entry(self, i, 0),
                                              self->values + job->values[stage->folds[i].target]);
        if (stage->rows.fast)
            run_rows(self, &stage->rows);
    }
    move_rows(self, OW_OUTPUT);
}

static void run_groups_on(const job *job, int part, ptrdiff_t begin, ptrdiff_t end, int threads)
{
    worker self;
    start_worker(&self, job, part, part);
    ptrdiff_t blocks = job->grid->rows.blocks;
    bool single = job->groups == blocks;
    for (self.group = begin; self.group < end; self.group++) {
        ptrdiff_t block = single ? self.group : blocks * self.group / job->groups;
        ptrdiff_t stop = single ? block + 1 : blocks * (self.group + 1) / job->groups;
        for (; block < stop; block++)
            run_block(&self, block, threads);
    }
}

static void run_groups(void *job, int part, ptrdiff_t begin, ptrdiff_t end)
{
    run_groups_on(job, part, begin, end, 1);
}

static ptrdiff_t sum_groups(const ow_grid *grid)
{
    ptrdiff_t groups = 1;
    while (groups < OW_SUM_GROUPS && 2 * groups <= grid->rows.blocks &&
           32 * groups <= grid->rows.size)
        groups *= 2;
    return groups;
}

double ow_row_work(const ow_program *program, const ow_grid *grid)
{
    ptrdiff_t widest = 1, moved = 0;
    for (const ow_slot *slot = program->slots; slot < program->slots + program->slot_count;
         slot++) {
        ptrdiff_t size = ow_size(slot->loop);
        widest = size > widest ? size : widest;
        moved +=
            slot->level == OW_ELEMENT ? size * (slot->role <= OW_OUTPUT ? OW_WORK_PER_BYTE : 1) : 0;
    }
    return (double)grid->rows.size * grid->folded.size * (program->cost * widest + moved);
}

void ow_cut_for_stages(const ow_program *program, ow_grid *grid)
{
    int passes = 0;
    for (const ow_stage *stage = program->stages; stage < program->stages + program->stage_count;
         stage++)
        passes += stage->elements.fast || stage->fold_count;
    ptrdiff_t size = ow_size(program->slots[0].loop), length = grid->folded.size;
    ptrdiff_t area = OW_TILE_BYTES >> __builtin_ctzl(size < 4 ? 4 : size);
    if (grid->along)
        ow_cut(grid, passes > 1 && length <= OW_WHOLE_ROW ? OW_WHOLE_ROW : area, area, area);
    else if (passes > 1 && length <= OW_WHOLE_COLUMN)
        ow_cut(grid, length * OW_LONG_LINE > area ? OW_LONG_LINE : area / length & -64, length,
               PTRDIFF_MAX);
    else
        ow_cut(grid, area / 2, OW_WHOLE_COLUMN, 4 * area);
}

static void plan_memory(job *job, int *most_folds, bool *summed)
{
    const ow_program *program = job->program;
    const ow_grid *grid = job->grid;
    ptrdiff_t rows = (grid->rows.most + MOST_LANES - 1) & -MOST_LANES, partial = 0;
    ptrdiff_t area = grid->rows.most * grid->folded.most;
    area = area < MOST_LANES ? MOST_LANES : area;
    for (int index = 0; index < program->slot_count; index++)
        if (program->slots[index].level != OW_ELEMENT)
            job->values[index] =
                ow_reserve(&job->bytes, rows * ow_size(program->slots[index].loop));
    for (int index = 0; index < program->slot_count; index++) {
        /* One more line keeps buffers from all falling in the same sets of the cache. */
        job->tiles[index] =
            ow_reserve(&job->bytes, area * ow_size(program->slots[index].loop) + 64);
        *summed |= program->slots[index].role == OW_SUMMED;
    }
    for (const ow_stage *stage = program->stages; stage < program->stages + program->stage_count;
         stage++) {
        *most_folds = stage->fold_count > *most_folds ? stage->fold_count : *most_folds;
        for (int i = 0; i < stage->fold_count; i++)
            if (stage->folds[i].reduction->partial_size > partial)
                partial = stage->folds[i].reduction->partial_size;
    }
    job->staging = ow_reserve(&job->bytes, area * sizeof(ow_scalar));
    job->partials = (grid->rows.most * partial + 63) & -64;
    job->depth = 65 - __builtin_clzl(grid->folded.blocks);
    job->stacks = ow_reserve(&job->bytes, *most_folds * job->depth * job->partials);
}

static int start_sums(job *job)
{
    int status = 0;
    for (int index = 0; index < job->program->slot_count; index++)
        if (job->program->slots[index].role == OW_SUMMED &&
            !(job->sums[index] = calloc(job->groups * job->grid->folded.size, sizeof(double))))
            status = -1;
    return status;
}

/* Adds up the groups into `results`, if there are any, and frees them. */
static void finish_sums(job *job, void *const *results)
{
    ptrdiff_t n = job->grid->folded.size;
    for (int index = 0; index < job->program->slot_count; index++) {
        const ow_slot *slot = &job->program->slots[index];
        if (slot->role != OW_SUMMED)
            continue;
        for (ptrdiff_t group = 1; results && group < job->groups; group++)
            adders[ow_isa](job->sums[index], job->sums[index] + group * n, OW_F64, n);
        if (results)
            ow_cast(results[index], slot->via, slot->via, job->sums[index], OW_F64, n);
        free(job->sums[index]);
    }
}

int ow_run_stages(const ow_program *program, const ow_grid *grid, void *const *sums, int threads)
{
    job job;
    job.program = program, job.grid = grid, job.bytes = 0;
    int most_folds = 0;
    bool summed = false;
    plan_memory(&job, &most_folds, &summed);
    job.groups = summed ? sum_groups(grid) : grid->rows.blocks;
    job.prefetches = grid->along &&
                     (program->stage_count > 1 || program->stages[0].elements.fast) &&
                     grid->rows.size * grid->folded.size >= OW_PREFETCH_ELEMENTS;
    bool splits = ow_splits_rows(grid, job.groups, threads);

    _Alignas(64) char stack[OW_ROW_STACK_BYTES];
    size_t bytes = threads * job.bytes + splits * MOST_SEGMENTS * most_folds * job.partials;
    job.memory = bytes <= sizeof stack ? stack : aligned_alloc(64, bytes);
    if (!job.memory)
        return -1;

    ow_fp_state state;
    ow_save_fp(&state);
    int status = summed ? start_sums(&job) : 0;
    if (status == 0 && (splits || threads == 1))
        run_groups_on(&job, 0, 0, job.groups, threads);
    else if (status == 0)
        ow_parallel_for(job.groups, threads, run_groups, &job);
    if (summed)
        finish_sums(&job, status == 0 ? sums : NULL);
    ow_restore_fp(&state);
    if (job.memory != stack)
        free(job.memory);
    return status;
}
