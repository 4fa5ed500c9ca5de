/* Runs a scan, tile by tile. A result is the fold of the earlier segments, then of the segment's
 * earlier tiles, then of its own tile: the same whether or not threads share the segments. */
#include <stdlib.h>
#include <string.h>

#include "fpstate.h"
#include "rows.h"
#include "threads.h"
#include "tuning.h"

typedef struct {
    const ow_scan *scan;
    const ow_grid *grid;
    ptrdiff_t size; /* of an element */
    char *memory;   /* `bytes` for each thread, in which the offsets below count */
    ptrdiff_t bytes, source, target, staging, within, before;
    /* Where threads share a block of rows: the block, and the segment that part 0 has. */
    ow_block rows;
    ptrdiff_t round;
} job;

static ow_tile open_tile(const job *job, const ow_array *array, const ow_place *place, char *memory,
                         ptrdiff_t buffer, bool reads)
{
    ow_tile tile = ow_dense_tile(job->grid, place, memory + buffer);
    if (array->direct)
        return (ow_tile){ow_origin(job->grid, array, place), tile.lines, tile.width,
                         array->line_stride};
    if (reads)
        ow_move_tile(job->grid, array, place, tile.data, memory + job->staging, true);
    return tile;
}

static void close_tile(const job *job, const ow_place *place, char *memory, ow_tile tile)
{
    const ow_array *output = &job->grid->arrays[1];
    if (!output->direct)
        ow_move_tile(job->grid, output, place, tile.data, memory + job->staging, false);
}

static void copy_last(const job *job, char *target, ow_tile tile)
{
    const char *data = tile.data;
    if (job->grid->along)
        for (ptrdiff_t line = 0; line < tile.lines; line++)
            memcpy(target + line * job->size,
                   data + (line * tile.stride + tile.width - 1) * job->size, job->size);
    else
        memcpy(target, data + (tile.lines - 1) * tile.stride * job->size, tile.width * job->size);
}

static ptrdiff_t end_of(const job *job, ptrdiff_t segment)
{
    ptrdiff_t end = (segment + 1) * OW_SCAN_SEGMENT, tiles = job->grid->folded.blocks;
    return end < tiles ? end : tiles;
}

/* Leaves the segment's own total in `within`. `before` is NULL if it is not known yet, or none. */
static void scan_segment(const job *job, char *memory, ow_block rows, ptrdiff_t segment,
                         const char *before)
{
    const ow_grid *grid = job->grid;
    for (ptrdiff_t index = segment * OW_SCAN_SEGMENT; index < end_of(job, segment); index++) {
        ow_place place = {rows, ow_block_at(grid, &grid->folded, index)};
        ow_tile source = open_tile(job, &grid->arrays[0], &place, memory, job->source, true);
        ow_tile target = open_tile(job, &grid->arrays[1], &place, memory, job->target, false);
        job->scan->run(target, source, grid->along);
        if (index % OW_SCAN_SEGMENT)
            job->scan->carry(target, memory + job->within, grid->along);
        if (grid->folded.blocks > 1)
            copy_last(job, memory + job->within, target);
        if (before)
            job->scan->carry(target, before, grid->along);
        close_tile(job, &place, memory, target);
    }
}

/* From one segment's memory, makes the `before` of the next segment's. */
static void pass_on(const job *job, char *from, char *to, ptrdiff_t segment, ptrdiff_t rows)
{
    if (segment)
        job->scan->carry((ow_tile){from + job->within, 1, rows, rows}, from + job->before, false);
    memcpy(to + job->before, from + job->within, rows * job->size);
}

static void scan_blocks(void *context, int part, ptrdiff_t begin, ptrdiff_t end)
{
    const job *job = context;
    char *memory = job->memory + part * job->bytes;
    for (ptrdiff_t block = begin; block < end; block++) {
        ow_block rows = ow_block_at(job->grid, &job->grid->rows, block);
        for (ptrdiff_t segment = 0; segment * OW_SCAN_SEGMENT < job->grid->folded.blocks;
             segment++) {
            if (segment)
                pass_on(job, memory, memory, segment - 1, rows.count);
            scan_segment(job, memory, rows, segment, segment ? memory + job->before : NULL);
        }
    }
}

static void scan_round(void *context, int part, ptrdiff_t begin, ptrdiff_t end)
{
    const job *job = context;
    for (ptrdiff_t i = begin; i < end; i++) {
        char *memory = job->memory + i * job->bytes;
        scan_segment(job, memory, job->rows, job->round + i,
                     i == 0 && job->round ? memory + job->before : NULL);
    }
    (void)part;
}

static void carry_round(void *context, int part, ptrdiff_t begin, ptrdiff_t end)
{
    const job *job = context;
    const ow_grid *grid = job->grid;
    for (ptrdiff_t i = begin ? begin : 1; i < end; i++) {
        char *memory = job->memory + i * job->bytes;
        ptrdiff_t segment = job->round + i;
        for (ptrdiff_t index = segment * OW_SCAN_SEGMENT; index < end_of(job, segment); index++) {
            ow_place place = {job->rows, ow_block_at(grid, &grid->folded, index)};
            ow_tile tile = open_tile(job, &grid->arrays[1], &place, memory, job->target, true);
            job->scan->carry(tile, memory + job->before, grid->along);
            close_tile(job, &place, memory, tile);
        }
    }
    (void)part;
}

/* Threads take a segment each, and go over it again with the carry while it is in their cache. */
static void share_block(job *job, int threads)
{
    ptrdiff_t segments = (job->grid->folded.blocks + OW_SCAN_SEGMENT - 1) / OW_SCAN_SEGMENT;
    for (job->round = 0; job->round < segments; job->round += threads) {
        ptrdiff_t count = segments - job->round < threads ? segments - job->round : threads;
        ow_parallel_for(count, threads, scan_round, job);
        for (ptrdiff_t i = 0; i < count; i++)
            pass_on(job, job->memory + i * job->bytes, job->memory + (i + 1) % threads * job->bytes,
                    job->round + i, job->rows.count);
        ow_parallel_for(count, threads, carry_round, job);
    }
}

int ow_run_scan(const ow_program *program, ow_grid *grid, int threads)
{
    /* Along a line each step waits for the last, so costly ones repay turning the tiles over. */
    grid->along &= program->cost < OW_COSTLY_SCAN || grid->rows.size < OW_SHORT_LINE;
    if (grid->along)
        ow_cut(grid, OW_SCAN_TILE, OW_SCAN_TILE, OW_SCAN_TILE);
    else
        ow_cut(grid, OW_SCAN_TILE / 4, OW_SCAN_LINES, 4 * OW_SCAN_TILE);
    job job = {.scan = program->scan, .grid = grid, .size = ow_size(program->slots[1].loop)};
    ptrdiff_t area = grid->rows.most * grid->folded.most;
    job.source = ow_reserve(&job.bytes, area * job.size + 64);
    job.target = ow_reserve(&job.bytes, area * job.size + 64);
    job.staging = ow_reserve(&job.bytes, area * sizeof(ow_scalar));
    job.within = ow_reserve(&job.bytes, grid->rows.most * job.size);
    job.before = ow_reserve(&job.bytes, grid->rows.most * job.size);

    _Alignas(64) char stack[OW_ROW_STACK_BYTES];
    size_t bytes = threads * job.bytes;
    job.memory = bytes <= sizeof stack ? stack : aligned_alloc(64, bytes);
    if (!job.memory)
        return -1;
    ow_fp_state state;
    ow_save_fp(&state);
    /* Going over a segment again needs its values as they were, not rounded to float16. */
    if (ow_splits_rows(grid, grid->rows.blocks, threads) && ow_is_plain(grid->arrays[1].format) &&
        grid->folded.blocks > OW_SCAN_SEGMENT && grid->rows.blocks < threads) {
        for (ptrdiff_t block = 0; block < grid->rows.blocks; block++) {
            job.rows = ow_block_at(grid, &grid->rows, block);
            share_block(&job, threads);
        }
    } else {
        ow_parallel_for(grid->rows.blocks, threads, scan_blocks, &job);
    }
    ow_restore_fp(&state);
    if (job.memory != stack)
        free(job.memory);
    return 0;
}
