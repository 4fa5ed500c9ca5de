/* A small pool of workers. Each is offered one part of a job, and the caller takes back any part
 * that has not been started. An OpenMP team waits for every member instead, so on a busy machine a
 * call of microseconds waits milliseconds for the scheduler. */
#define _GNU_SOURCE
#include "threads.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "fpstate.h"
#include "tuning.h"

enum { IDLE, OFFERED, TAKEN };

/* The first cache line is all that the caller and a wakeful worker pass between them. */
typedef struct {
    _Alignas(128) atomic_int state;
    atomic_bool asleep;
    ow_task *task;
    void *context;
    ptrdiff_t begin, end;
    ow_fp_state mode;
    pthread_mutex_t lock;
    pthread_cond_t wakened;
} worker;

static worker workers[OW_MAX_THREADS]; /* by part: the caller is number 0 */
static int started = 1, ceiling = OW_MAX_THREADS;
static atomic_int threads = 1;
static atomic_bool pool_taken; /* callers on several Python threads would only fight for cores */
static _Atomic int64_t last_request;

static int64_t nanoseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

/* Spins until the state is as wanted, or for about `limit` nanoseconds. */
static bool spin(worker *self, int wanted, int64_t limit)
{
    for (int64_t start = 0, waited = 0; waited < limit;) {
        for (int turn = 0; turn < 32; turn++) {
            if (atomic_load_explicit(&self->state, memory_order_acquire) == wanted)
                return true;
#ifdef __x86_64__
            __builtin_ia32_pause();
#endif
        }
        int64_t now = nanoseconds();
        start = start ? start : now;
        waited = now - start;
        if (waited > OW_YIELD_NANOSECONDS)
            sched_yield();
    }
    return false;
}

static void *work(void *argument)
{
    worker *self = argument;
    for (;;) {
        int offered = OFFERED;
        if (!spin(self, OFFERED, OW_SPIN_NANOSECONDS)) {
            pthread_mutex_lock(&self->lock);
            self->asleep = true;
            while (self->asleep && self->state != OFFERED)
                pthread_cond_wait(&self->wakened, &self->lock);
            self->asleep = false;
            pthread_mutex_unlock(&self->lock);
        } else if (atomic_compare_exchange_strong(&self->state, &offered, TAKEN)) {
            ow_restore_fp(&self->mode);
            self->task(self->context, (int)(self - workers), self->begin, self->end);
            atomic_store_explicit(&self->state, IDLE, memory_order_release);
        }
    }
    return NULL;
}

/* If a thread cannot be made, the others share its part, and the next call tries again. */
static void start_workers(int count)
{
    sigset_t all, callers; /* signals are for Python's own threads */
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &callers);
    for (pthread_t thread; started < count; started++) {
        pthread_mutex_init(&workers[started].lock, NULL);
        pthread_cond_init(&workers[started].wakened, NULL);
        if (pthread_create(&thread, NULL, work, &workers[started]))
            break;
        pthread_detach(thread);
    }
    pthread_sigmask(SIG_SETMASK, &callers, NULL);
}

static void forget_workers(void)
{
    for (; started > 1; started--) {
        workers[started - 1].state = IDLE;
        workers[started - 1].asleep = false;
    }
    pool_taken = false;
}

static int count_from(const char *variable, int otherwise)
{
    const char *text = getenv(variable);
    long count = text ? strtol(text, NULL, 10) : 0;
    return count > 0 && count < OW_MAX_THREADS ? (int)count : otherwise;
}

int ow_init_threads(void)
{
    int cores = (int)sysconf(_SC_NPROCESSORS_ONLN);
#ifdef __linux__
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) == 0)
        cores = CPU_COUNT(&allowed);
#endif
    /* Dask, joblib and batch systems share out a machine's cores through these two. */
    ceiling = count_from("OMP_THREAD_LIMIT", OW_MAX_THREADS);
    ow_set_threads(count_from("OMP_NUM_THREADS", cores));
    return pthread_atfork(NULL, NULL, forget_workers);
}

int ow_get_threads(void) { return threads; }

void ow_set_threads(int count) { threads = count < 1 ? 1 : count < ceiling ? count : ceiling; }

int ow_threads_for(double work)
{
    int most = threads;
    if (work < 2 * OW_WORK_PER_THREAD || most == 1)
        return 1;
    /* Waking a worker costs a short call more than it gains, unless further calls follow. */
    if (work < OW_WORK_TO_WAKE && workers[1].asleep) {
        int64_t now = nanoseconds();
        if (now - atomic_exchange(&last_request, now) > OW_SPIN_NANOSECONDS)
            return 1;
    }
    return work < (double)most * OW_WORK_PER_THREAD ? (int)(work / OW_WORK_PER_THREAD) : most;
}

static ptrdiff_t boundary(ptrdiff_t count, int part, int parts)
{
    return count / parts * part + count % parts * part / parts;
}

static void offer(worker *to)
{
    ow_save_fp(&to->mode);
    to->state = OFFERED;
    if (to->asleep) {
        pthread_mutex_lock(&to->lock);
        to->asleep = false;
        pthread_mutex_unlock(&to->lock);
        pthread_cond_signal(&to->wakened);
    }
}

void ow_parallel_for(ptrdiff_t count, int parts, ow_task *task, void *context)
{
    if (parts < 2 || count < 2 || atomic_exchange(&pool_taken, true)) {
        task(context, 0, 0, count);
        return;
    }
    if (parts > count)
        parts = (int)count;
    if (started < parts)
        start_workers(parts);
    if (parts > started)
        parts = started;
    for (int part = 1; part < parts; part++) {
        worker *to = &workers[part];
        to->task = task, to->context = context;
        to->begin = boundary(count, part, parts), to->end = boundary(count, part + 1, parts);
        offer(to);
    }
    task(context, 0, 0, boundary(count, 1, parts));
    for (int part = parts - 1; part > 0; part--) {
        int offered = OFFERED;
        if (workers[part].state == OFFERED &&
            atomic_compare_exchange_strong(&workers[part].state, &offered, IDLE))
            task(context, part, workers[part].begin, workers[part].end);
    }
    for (int part = 1; part < parts; part++)
        while (!spin(&workers[part], IDLE, 10 * OW_SPIN_NANOSECONDS))
            nanosleep(&(struct timespec){0, OW_YIELD_NANOSECONDS}, NULL);
    atomic_store_explicit(&pool_taken, false, memory_order_release);
}
