/* Cuts a space into blocks, and hands each to the loop directly or through buffers.
 *
 * A block is a box: some whole leading axes and a stretch of the next, or a tile of the first two.
 * An input's buffer is refilled only when its box moves, so a broadcast operand is read once. */
#include "driver.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "fpstate.h"
#include "threads.h"
#include "tuning.h"

typedef enum __attribute__((packed)) { DIRECT, BUFFERED, DISCARDED } route;

typedef struct {
    const ow_kernel *kernel;
    ow_space space;
    ptrdiff_t elements, blocks;
    int box_ndim;
    ptrdiff_t box[OW_MAX_DIMS]; /* the extent of a whole block along each of the first axes */
    bool tiled;                 /* the loop is then called once for each row of a block */
    bool overwrites;            /* the loop itself writes over an input */
    route routes[OW_MAX_OPERANDS];
    /* Each thread's workspace holds the operands' buffers, then staging, then padded tails. */
    ptrdiff_t buffers[OW_MAX_OPERANDS], staging, tails, workspace_bytes;
    char *workspaces;
    atomic_bool refused;
} job;

static ptrdiff_t least(ptrdiff_t a, ptrdiff_t b) { return a < b ? a : b; }
static ptrdiff_t divide_up(ptrdiff_t a, ptrdiff_t b) { return a <= b ? 1 : (a - 1) / b + 1; }
static ptrdiff_t round_up(ptrdiff_t n, ptrdiff_t power) { return (n + power - 1) & -power; }

void ow_coalesce(ow_space *space)
{
    int kept = 0;
    for (int axis = 0; axis < space->ndim; axis++) {
        if (space->shape[axis] == 1)
            continue;
        bool merges = kept > 0;
        for (int k = 0; merges && k < space->count; k++) {
            const ptrdiff_t *strides = space->operands[k].strides;
            merges = strides[axis] == strides[kept - 1] * space->shape[kept - 1];
        }
        if (merges) {
            space->shape[kept - 1] *= space->shape[axis];
            continue;
        }
        for (int k = 0; k < space->count; k++)
            space->operands[k].strides[kept] = space->operands[k].strides[axis];
        space->shape[kept++] = space->shape[axis];
    }
    if (kept == 0) {
        for (int k = 0; k < space->count; k++)
            space->operands[k].strides[0] = 0;
        space->shape[kept++] = 1;
    }
    space->ndim = kept;
}

static void make_second(ptrdiff_t *values, int axis)
{
    ptrdiff_t moved = values[axis];
    memmove(values + 2, values + 1, (axis - 1) * sizeof *values);
    values[1] = moved;
}

/* If an operand skips cache lines along axis 0 but not along another, makes that one axis 1. */
static bool pair_fast_axes(ow_space *space)
{
    for (int k = 0; k < space->count; k++) {
        const ptrdiff_t *strides = space->operands[k].strides;
        if (labs(strides[0]) < 64)
            continue;
        int fastest = 0;
        for (int axis = 1; axis < space->ndim; axis++)
            if (strides[axis] && labs(strides[axis]) < least(64, labs(strides[fastest])))
                fastest = axis;
        if (fastest) {
            make_second(space->shape, fastest);
            for (int each = 0; each < space->count; each++)
                make_second(space->operands[each].strides, fastest);
            return true;
        }
    }
    return false;
}

/* How operand k reaches a loop that is called on the first `span` axes at once. */
static route choose_route(const job *job, int k, int span)
{
    const ow_operand *operand = &job->space.operands[k];
    if (!operand->data)
        return DISCARDED;
    ptrdiff_t size = ow_size(operand->format.loop);
    uintptr_t offsets = (uintptr_t)operand->data;
    for (int axis = span; axis < job->space.ndim; axis++)
        offsets |= operand->strides[axis];
    if (!ow_is_plain(operand->format) || offsets & (ow_part_size(operand->format.loop) - 1) ||
        !ow_is_dense(span, job->space.shape, operand->strides, size))
        return BUFFERED;
    /* A retry needs the inputs intact. */
    return operand->in_place && job->kernel->careful ? BUFFERED : DIRECT;
}

/* The most elements in a block: a multiple of any lanes, giving each thread equally many. */
static ptrdiff_t choose_block(const job *job, int span, int threads)
{
    ptrdiff_t buffered = 0;
    for (int k = 0; k < job->space.count; k++)
        if (choose_route(job, k, span) != DIRECT)
            buffered += ow_size(job->space.operands[k].format.loop);
    ptrdiff_t limit = buffered ? least(OW_BLOCK, OW_BUFFER_BYTES / buffered) : job->elements;
    if (job->kernel->careful)
        limit = least(limit, OW_RETRY_BLOCK);
    ptrdiff_t share = threads > 1 ? divide_up(job->elements, threads) : job->elements;
    if (share > limit)
        share = divide_up(share, divide_up(share, limit));
    return round_up(share, OW_MAX_LANES);
}

static void choose_box(job *job, int threads)
{
    const ptrdiff_t *shape = job->space.shape;
    int ndim = job->space.ndim;
    job->tiled = ndim > 1 && pair_fast_axes(&job->space) && shape[0] >= OW_MAX_LANES;
    if (job->tiled) {
        job->box_ndim = 2;
        job->box[0] = least(shape[0], OW_TILE_COLUMNS);
        job->box[1] = least(shape[1], OW_TILE_ROWS);
        return;
    }
    int span = shape[0] >= OW_LONG_ROW ? 1 : ndim, axis = 0;
    ptrdiff_t room = choose_block(job, span, threads);
    for (; axis < span - 1 && 2 * shape[axis] <= room; axis++) {
        job->box[axis] = shape[axis];
        room /= shape[axis];
    }
    /* A multiple of the lanes leaves no tail. */
    if (room < shape[axis] && room > job->kernel->lanes)
        room &= -job->kernel->lanes;
    job->box[axis] = least(room, shape[axis]);
    job->box_ndim = axis + 1;
}

static void lay_out(job *job, int threads)
{
    choose_box(job, threads);
    ptrdiff_t block = 1, used = 0, staged = 0;
    job->blocks = 1;
    for (int axis = 0; axis < job->space.ndim; axis++) {
        ptrdiff_t extent = axis < job->box_ndim ? job->box[axis] : 1;
        block *= extent;
        job->blocks *= divide_up(job->space.shape[axis], extent);
    }
    job->overwrites = false;
    for (int k = 0; k < job->space.count; k++) {
        const ow_operand *operand = &job->space.operands[k];
        route route = job->routes[k] = choose_route(job, k, job->tiled ? 1 : job->box_ndim);
        job->overwrites |= route == DIRECT && operand->in_place;
        job->buffers[k] = used;
        if (route != DIRECT)
            used += round_up(block * ow_size(operand->format.loop), 64);
        if (!ow_is_plain(operand->format) && ow_size(operand->format.stored) > staged)
            staged = ow_size(operand->format.stored);
    }
    job->staging = used;
    job->tails = used + round_up(block * staged, 64);
    job->workspace_bytes = job->tails + job->space.count * 64 +
                           round_up(job->kernel->lanes * job->kernel->bytes, 64);
}

/* Runs the loop on any number of contiguous elements. */
static bool run_row(const job *job, ptrdiff_t n, void *const *data, char *tails)
{
    const ow_kernel *kernel = job->kernel;
    ptrdiff_t lanes = kernel->lanes, whole = n & -lanes, rest = n - whole;
    if (whole && !ow_run_loop(kernel, whole, data))
        return false;
    if (!rest)
        return true;

    /* While the inputs are intact, redoing a few elements is cheaper than padding. */
    bool steps_back = whole && !job->overwrites;
    void *tail[job->space.count];
    for (int k = 0; k < job->space.count; k++) {
        ptrdiff_t size = ow_size(job->space.operands[k].format.loop);
        char *first = (char *)data[k] + whole * size;
        if (steps_back) {
            tail[k] = first - (lanes - rest) * size;
            continue;
        }
        tail[k] = tails;
        tails += round_up(lanes * size, 64);
        if (k < kernel->inputs) {
            ow_fill(tail[k], first, lanes, size);
            memcpy(tail[k], first, rest * size);
        }
    }
    if (!ow_run_loop(kernel, lanes, tail))
        return false;
    for (int k = kernel->inputs; !steps_back && k < job->space.count; k++) {
        ptrdiff_t size = ow_size(job->space.operands[k].format.loop);
        memcpy((char *)data[k] + whole * size, tail[k], rest * size);
    }
    return true;
}

/* What an input's buffer holds. */
typedef struct {
    const char *data;
    ptrdiff_t columns, elements;
} contents;

static bool run_block(const job *job, const ptrdiff_t *corner, char *workspace, contents *held)
{
    const ow_space *space = &job->space;
    int inputs = job->kernel->inputs;
    ptrdiff_t extents[job->box_ndim], n = 1;
    for (int axis = 0; axis < job->box_ndim; axis++)
        n *= extents[axis] = least(job->box[axis], space->shape[axis] - corner[axis]);

    char *starts[space->count];
    void *data[space->count];
    for (int k = 0; k < space->count; k++) {
        const ow_operand *operand = &space->operands[k];
        char *start = operand->data;
        for (int axis = 0; start && axis < space->ndim; axis++)
            start += corner[axis] * operand->strides[axis];
        starts[k] = start;
        data[k] = job->routes[k] == DIRECT ? start : workspace + job->buffers[k];
        if (k >= inputs || job->routes[k] == DIRECT)
            continue;
        /* A block that is cut short on its last axis is a prefix of the whole one. */
        bool same_rows = !job->tiled || held[k].columns == extents[0];
        if (held[k].data != start || held[k].elements < n || !same_rows) {
            ow_box box = {start, job->box_ndim, extents, operand->strides};
            ow_gather(data[k], box, operand->format, workspace + job->staging);
            held[k] = (contents){start, extents[0], n};
        }
    }

    ptrdiff_t row = job->tiled ? extents[0] : n;
    for (ptrdiff_t done = row;; done += row) {
        if (!run_row(job, row, data, workspace + job->tails))
            return false;
        if (done == n)
            break;
        for (int k = 0; k < space->count; k++) {
            const ow_operand *operand = &space->operands[k];
            bool direct = job->routes[k] == DIRECT;
            data[k] = (char *)data[k] +
                      (direct ? operand->strides[1] : row * ow_size(operand->format.loop));
        }
    }

    for (int k = inputs; k < space->count; k++) {
        const ow_operand *operand = &space->operands[k];
        const char *buffer = workspace + job->buffers[k];
        ow_box box = {starts[k], job->box_ndim, extents, operand->strides};
        if (job->routes[k] == BUFFERED)
            ow_scatter(box, buffer, operand->format, workspace + job->staging);
    }
    return true;
}

static void run_blocks(void *context, int part, ptrdiff_t begin, ptrdiff_t end)
{
    job *job = context;
    const ow_space *space = &job->space;
    ptrdiff_t corner[space->ndim], steps[space->ndim], before = begin;
    for (int axis = 0; axis < space->ndim; axis++) {
        steps[axis] = axis < job->box_ndim ? job->box[axis] : 1;
        corner[axis] = 0;
        if (before) {
            ptrdiff_t across = divide_up(space->shape[axis], steps[axis]);
            corner[axis] = before % across * steps[axis];
            before /= across;
        }
    }
    contents held[space->count];
    memset(held, 0, sizeof held);

    for (ptrdiff_t block = begin; block < end && !job->refused; block++) {
        if (!run_block(job, corner, job->workspaces + part * job->workspace_bytes, held))
            job->refused = true;
        for (int axis = 0; axis < space->ndim; axis++) {
            if ((corner[axis] += steps[axis]) < space->shape[axis])
                break;
            corner[axis] = 0;
        }
    }
}

static ow_outcome run_space(const ow_kernel *kernel, const ow_space *space)
{
    job job;
    job.kernel = kernel;
    job.space = *space;
    job.elements = 1;
    atomic_init(&job.refused, false);
    for (int axis = 0; axis < space->ndim; axis++)
        job.elements *= space->shape[axis];

    /* An operand that is cast or strided makes one more trip through the cache. */
    double work = kernel->work;
    for (int k = 0; k < space->count; k++) {
        const ow_operand *operand = &space->operands[k];
        ptrdiff_t size = ow_size(operand->format.loop), stride = operand->strides[0];
        if (stride && (stride != size || !ow_is_plain(operand->format)))
            work += 2 * OW_WORK_PER_BYTE * size;
    }
    int threads = ow_threads_for(work * job.elements);
    lay_out(&job, threads);

    char on_stack[OW_STACK_BYTES];
    size_t bytes = threads * job.workspace_bytes + 63;
    char *memory = bytes <= sizeof on_stack ? on_stack : malloc(bytes);
    if (!memory)
        return OW_NO_MEMORY;
    job.workspaces = memory + (-(uintptr_t)memory & 63);
    ow_fp_state state;
    ow_save_fp(&state);
    ow_parallel_for(job.blocks, threads, run_blocks, &job);
    ow_restore_fp(&state);
    if (memory != on_stack)
        free(memory);
    return job.refused ? OW_WAS_REFUSED : OW_DONE;
}

ow_outcome ow_drive(const ow_kernel *kernel, ow_space *space, bool rehearse)
{
    ow_coalesce(space);
    if (rehearse && kernel->refuses) {
        char *outputs[kernel->outputs];
        ow_operand *operands = space->operands + kernel->inputs;
        for (int k = 0; k < kernel->outputs; k++) {
            outputs[k] = operands[k].data;
            operands[k].data = NULL;
        }
        ow_outcome outcome = run_space(kernel, space);
        if (outcome != OW_DONE)
            return outcome;
        for (int k = 0; k < kernel->outputs; k++)
            operands[k].data = outputs[k];
    }
    return run_space(kernel, space);
}
