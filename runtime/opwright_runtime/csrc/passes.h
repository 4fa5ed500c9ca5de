/* What the threads of a row program work with, and one pass of a stage over one tile. */
#ifndef OPWRIGHT_PASSES_H
#define OPWRIGHT_PASSES_H

#include "rows.h"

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

/* A slot's values over the current tile. With `dense`, its lines must follow each other; with
 * `padded`, it must have room for a whole vector. */
ow_tile ow_view(worker *self, int index, bool dense, bool padded);

void ow_add_to_doubles(double *sums, const void *terms, ow_type type, ptrdiff_t n);

ow_tile ow_partial_sums(const worker *self, const ow_stage *stage, int slot);

/* Runs whichever of a stage's loops over elements suits the tile. True if that is the line loop. */
bool ow_run_pass(worker *self, const ow_stage *stage);

void ow_run_rows(worker *self, const ow_step *step);

#endif
