/* Runs the stages of a row program, tile by tile. Partial folds are joined as a binary tree over
 * the tiles, which is pairwise, and is the same tree however many threads share it. */
#include <stdlib.h>
#include <string.h>

#include "fpstate.h"
#include "passes.h"
#include "threads.h"
#include "tuning.h"

#define MOST_LANES 64
#define MOST_SEGMENTS 64

static void start_worker(worker *self, const job *job, int part, int owner)
{
    self->job = job;
    self->memory = job->memory + part * job->bytes;
    self->values = job->memory + owner * job->bytes;
    for (int slot = 0; slot < job->program->slot_count; slot++)
        self->held[slot].source = NULL;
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
            ow_run_pass(self, &self->job->program->stages[__builtin_ctz(needs)]);
        bool by_line = ow_run_pass(self, stage);
        for (int i = 0; i < stage->fold_count; i++) {
            const ow_reduction *reduction = stage->folds[i].reduction;
            char *top = next_entry(self, i, tile - begin);
            if (self->job->prefetches)
                prefetch(self, stage->first_fold + i, self->job->program->fold_count);
            ow_tile source = by_line && stage->folds[i].partial
                                 ? ow_partial_sums(self, stage, stage->folds[i].partial)
                                 : ow_view(self, stage->folds[i].source, false, false);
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
            ow_run_rows(self, &stage->rows);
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
            ow_add_to_doubles(job->sums[index], job->sums[index] + group * n, OW_F64, n);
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
