/* Runs a row program or a scan over a grid. Nothing here needs the GIL.
 *
 * A row program is a list of stages. Each makes one pass over the elements of some rows with an
 * elementwise loop, folds some of its results, and then runs a loop over the rows' own values. */
#ifndef OPWRIGHT_ROWS_H
#define OPWRIGHT_ROWS_H

#include "grid.h"
#include "tuning.h"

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
    int lanes, cost, reads, count;
    unsigned char slots[OW_MAX_SLOTS]; /* those that it reads, then those that it writes */
    ow_scalar *scalars;
} ow_step;

typedef struct {
    ow_step elements, rows;
    ow_step lines;  /* a line loop that can stand in for `elements` */
    int sums;       /* how many of its last slots hold partial sums */
    unsigned needs; /* a bit for each earlier stage that makes a temporary that this one reads */
    int first_fold, fold_count; /* the first counts those of the earlier stages */
    struct ow_fold {
        const ow_reduction *reduction;
        unsigned char source, target;
        unsigned char partial; /* the slot in which `lines` adds up the source, or 0 for none */
    } folds[OW_MAX_FOLDS];
} ow_stage;

typedef struct {
    int slot_count, stage_count, fold_count;
    int cost;            /* about how many vector instructions one element takes */
    const ow_scan *scan; /* in place of stages, from slot 0 to slot 1 */
    ow_slot slots[OW_MAX_SLOTS];
    ow_stage *stages;
} ow_program;

/* Whether a stage runs its line loop on lines of this length, which lie along the folded axes. */
static inline bool ow_goes_by_line(const ow_stage *stage, ptrdiff_t length)
{
    const ow_step *step = &stage->lines;
    return step->fast && length >= step->lanes &&
           (step->cost < OW_COSTLY_STEP || length >= OW_COSTLY_LINE);
}

/* Computes n elements, rounded down to its lanes. */
static inline void ow_call_step(const ow_step *step, ptrdiff_t n, void *const *data)
{
    if (step->fast(n & -step->lanes, data, step->scalars) & OW_RETRY)
        step->careful(n & -step->lanes, data, step->scalars);
}

/* The same for buffers with room to round n up. The spare lanes of what the step reads get the
 * first element, since an entry's C may count on being given only values that are really there. */
static inline void ow_call_padded(const ow_program *program, const ow_step *step, ptrdiff_t n,
                                  void *const *data)
{
    ptrdiff_t spare = -n & (step->lanes - 1);
    for (int i = 0; spare && i < step->reads; i++) {
        ptrdiff_t size = ow_size(program->slots[step->slots[i]].loop);
        ow_fill((char *)data[i] + n * size, data[i], spare, size);
    }
    ow_call_step(step, n + spare, data);
}

/* In the units of tuning.h. */
double ow_row_work(const ow_program *program, const ow_grid *grid);

void ow_cut_for_stages(const ow_program *program, ow_grid *grid);

/* `sums` has the array of each summed output, by slot, with the folded axes in the grid's order.
 * These return -1 if memory runs out. */
int ow_run_stages(const ow_program *program, const ow_grid *grid, void *const *sums, int threads);
int ow_run_scan(const ow_program *program, ow_grid *grid, int threads);

/* Whether threads should share each block of rows, there being too few blocks to share out. */
static inline bool ow_splits_rows(const ow_grid *grid, ptrdiff_t shares, int threads)
{
    bool uneven = shares < 8 * threads && shares % threads;
    return threads > 1 && uneven && grid->folded.blocks >= 2 * threads;
}

/* Where each slot of a small call lies, in OW_ROW_STACK_BYTES of memory. */
typedef struct {
    bool applies, along;
    ptrdiff_t rows, length, lanes;
    int staging, tiles[OW_MAX_SLOTS], values[OW_MAX_SLOTS];
} ow_small;

void ow_plan_small(ow_small *small, const ow_program *program, int ndim, const ptrdiff_t *shape,
                   uint64_t folded);
/* Takes an array whose strides are by axis. */
void ow_load_small(const ow_small *small, int index, const ow_slot *slot, const ow_array *array,
                   int ndim, const ptrdiff_t *shape, uint64_t folded, char *memory);
void ow_run_small(const ow_small *small, const ow_program *program, char *memory);
/* Fills a result that is in C order. */
void ow_store_small(const ow_small *small, const ow_program *program, int index, char *memory,
                    void *result);

#endif
