/* Runs a row program or a scan over a grid. Nothing here needs the GIL.
 *
 * A row program is a list of stages. Each makes one pass over the elements of some rows with an
 * elementwise loop, folds some of its results, and then runs a loop over the rows' own values. */
#ifndef OPWRIGHT_ROWS_H
#define OPWRIGHT_ROWS_H

#include "grid.h"

#define OW_MAX_SLOTS 96
#define OW_MAX_STAGES 16
#define OW_MAX_FOLDS 16 /* in one stage */

typedef enum __attribute__((packed)) {
    OW_INPUT,
    OW_OUTPUT,
    OW_SUMMED, /* an output that is added up over the rows, as the gradient of a weight is */
    OW_TEMPORARY
} ow_role;

/* What a value has one of, and for a row's value, whether its array keeps the folded axes. */
typedef enum __attribute__((packed)) { OW_ELEMENT, OW_KEPT, OW_DROPPED } ow_level;

/* A value that loops and folds pass to each other. */
typedef struct {
    ow_role role;
    ow_level level;
    ow_type via, loop;
    unsigned char position;    /* among the arguments or the results */
    unsigned char array;       /* in the grid, for an input or an output */
    const ow_reduction *adder; /* for a summed output */
} ow_slot;

typedef struct {
    ow_loop *fast, *careful; /* `fast` is NULL where a stage has no such loop */
    int lanes, reads, count;
    unsigned char slots[OW_MAX_SLOTS]; /* those that it reads, then those that it writes */
    ow_scalar *scalars;
} ow_step;

typedef struct {
    ow_step elements, rows;
    unsigned needs; /* a bit for each earlier stage that makes a temporary that this one reads */
    int fold_count;
    struct ow_fold {
        const ow_reduction *reduction;
        unsigned char source, target;
    } folds[OW_MAX_FOLDS];
} ow_stage;

typedef struct {
    int slot_count, stage_count;
    int cost;            /* about how many vector instructions one element takes */
    const ow_scan *scan; /* in place of stages, from slot 0 to slot 1 */
    ow_slot slots[OW_MAX_SLOTS];
    ow_stage *stages;
} ow_program;

/* A summed output holds this many sums of the folded elements' shape, in float64. */
ptrdiff_t ow_sum_groups(const ow_grid *grid);

/* In the units of tuning.h. */
double ow_row_work(const ow_program *program, const ow_grid *grid);

void ow_cut_for_stages(const ow_program *program, ow_grid *grid);

/* `sums` has the zeroed memory of each summed output, by slot. These return -1 if memory runs out. */
int ow_run_stages(const ow_program *program, const ow_grid *grid, double *const *sums, int threads);
int ow_run_scan(const ow_program *program, ow_grid *grid, int threads);

/* Whether threads should share each block of rows, there being too few blocks to share out. */
static inline bool ow_splits_rows(const ow_grid *grid, ptrdiff_t shares, int threads)
{
    bool uneven = shares < 8 * threads && shares % threads;
    return threads > 1 && uneven && grid->folded.blocks >= 2 * threads;
}

#endif
