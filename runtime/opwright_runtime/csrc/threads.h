/* Splits a range of items between threads. Nothing here needs the GIL. */
#ifndef OPWRIGHT_THREADS_H
#define OPWRIGHT_THREADS_H

#include <stddef.h>

/* Handles items [begin, end). `part` is below `parts`, and no two threads share it. */
typedef void ow_task(void *context, int part, ptrdiff_t begin, ptrdiff_t end);

int ow_init_threads(void); /* returns 0 or an errno */
int ow_get_threads(void);
void ow_set_threads(int count);

/* How many threads this much work, in the units of tuning.h, keeps busy. */
int ow_threads_for(double work);

/* Covers [0, count) with at most `parts` contiguous ranges. The split is static, so that a core
 * meets the same data call after call. Every range runs in the caller's floating-point mode. */
void ow_parallel_for(ptrdiff_t count, int parts, ow_task *task, void *context);

#endif
