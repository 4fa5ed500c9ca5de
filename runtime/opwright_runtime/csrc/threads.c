/* The OpenMP team, or the calling thread alone in a build without OpenMP. */
#include "threads.h"

#include <limits.h>
#include <stdatomic.h>

#include "fpstate.h"
#include "tuning.h"

static atomic_int thread_limit = INT_MAX;

void ow_set_threads(int count) { thread_limit = count; }

int ow_threads_for(double work)
{
    if (work < 2 * OW_WORK_PER_THREAD)
        return 1;
    int threads = ow_get_threads();
    return work < (double)threads * OW_WORK_PER_THREAD ? (int)(work / OW_WORK_PER_THREAD) : threads;
}

#ifdef _OPENMP
#include <omp.h>
#include <pthread.h>

/* Teams started by several Python threads at once would only fight for the same cores. */
static atomic_flag team_taken = ATOMIC_FLAG_INIT;

/* A forked child would wait for ever on workers that it did not inherit. */
static void dismiss_team(void) { omp_pause_resource_all(omp_pause_soft); }
static void release_team(void) { atomic_flag_clear(&team_taken); }

int ow_init_threads(void) { return pthread_atfork(dismiss_team, NULL, release_team); }

int ow_get_threads(void)
{
    int ours = thread_limit, wanted = omp_get_max_threads(), allowed = omp_get_thread_limit();
    int theirs = wanted < allowed ? wanted : allowed;
    return ours < theirs ? ours : theirs;
}

static ptrdiff_t boundary(ptrdiff_t count, int part, int parts)
{
    return count / parts * part + count % parts * part / parts;
}

void ow_parallel_for(ptrdiff_t count, int parts, ow_task *task, void *context)
{
    if (parts < 2 || count < 2 || atomic_flag_test_and_set(&team_taken)) {
        task(context, 0, 0, count);
        return;
    }
    if (parts > count)
        parts = (int)count;
    ow_fp_state callers;
    ow_save_fp(&callers);
    /* The team keeps one size whatever `parts` is: libgomp ends the threads that a team omits. */
#pragma omp parallel num_threads(ow_get_threads())
    {
        int part = omp_get_thread_num(), team = omp_get_num_threads();
        int working = team < parts ? team : parts;
        if (part < working) {
            ow_fp_state own;
            ow_save_fp(&own);
            ow_restore_fp(&callers);
            task(context, part, boundary(count, part, working), boundary(count, part + 1, working));
            ow_restore_fp(&own);
        }
    }
    release_team();
}
#else
int ow_init_threads(void) { return 0; }
int ow_get_threads(void) { return 1; }

void ow_parallel_for(ptrdiff_t count, int parts, ow_task *task, void *context)
{
    (void)parts;
    task(context, 0, 0, count);
}
#endif
