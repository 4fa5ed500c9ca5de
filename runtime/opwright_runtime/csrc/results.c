/* A NumPy memory handler that aligns buffers and reuses large ones, whose fresh pages would cost
 * more to fault in than most kernels take to fill them. */
#include "results.h"

#include <sys/mman.h>

#include "tuning.h"

/* AddressSanitizer must be told of padding and of idle buffers, which malloc counts as in use. */
#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(start, size) ((void)0)
#define ASAN_UNPOISON_MEMORY_REGION(start, size) ((void)0)
#endif

/* Stands just before the data of every buffer. */
typedef struct {
    void *allocation;
    size_t capacity;
} header;

static header *header_of(void *data) { return (header *)data - 1; }

static void discard(void *data)
{
    if (data)
        free(header_of(data)->allocation);
}

/* Small buffers, whose capacity is a multiple of 64. Finding one is several times quicker than
 * malloc, which is a good part of a short call. */
static void *spares[OW_SPARES];

static void **spare_for(size_t capacity) { return &spares[capacity / 64 % OW_SPARES]; }

static void *idle[OW_POOL_BUFFERS]; /* from the oldest to the newest */
static int idle_count;
static size_t idle_bytes;

static void *take_idle(int index)
{
    void *data = idle[index];
    memmove(idle + index, idle + index + 1, (--idle_count - index) * sizeof *idle);
    idle_bytes -= header_of(data)->capacity;
    return data;
}

static void free_oldest(void) { discard(take_idle(0)); }

size_t ow_pool_bytes(void) { return idle_bytes; }

void ow_release_pool(void)
{
    while (idle_count)
        free_oldest();
    for (int index = 0; index < OW_SPARES; index++) {
        discard(spares[index]);
        spares[index] = NULL;
    }
}

static void *take_or_malloc(size_t size)
{
    /* The newest buffer that fits is the likeliest to be in the cache. */
    for (int index = idle_count - 1; size >= OW_POOLED_BYTES && index >= 0; index--) {
        size_t capacity = header_of(idle[index])->capacity;
        if (capacity >= size && capacity - size <= size / 4)
            return take_idle(index);
    }
    /* malloc starts large inputs just after a page boundary. Starting on one keeps our stores
     * behind their loads, which a CPU would otherwise take for dependent (4K aliasing). */
    size_t alignment = size >= OW_HUGE_BYTES ? 2 << 20 : size >= OW_POOLED_BYTES ? 4096 : 64;
    size_t padded = size + sizeof(header) + alignment;
    char *allocation = malloc(padded);
    if (!allocation) {
        ow_release_pool();
        if (!(allocation = malloc(padded)))
            return NULL;
    }
    char *data = allocation + sizeof(header);
    data += -(uintptr_t)data & (alignment - 1);
    *header_of(data) = (header){allocation, size};
    ASAN_POISON_MEMORY_REGION(data, allocation + padded - data);
#ifdef MADV_HUGEPAGE
    if (size >= OW_HUGE_BYTES)
        madvise(data, size, MADV_HUGEPAGE);
#endif
    return data;
}

static inline void *take(size_t size)
{
    if (size < OW_POOLED_BYTES) {
        size = (size + 63) & -64;
        void **spare = spare_for(size), *data = *spare;
        if (data && header_of(data)->capacity == size) {
            *spare = NULL;
            return data;
        }
    }
    return take_or_malloc(size);
}

static inline void *allocate(void *context OW_UNUSED, size_t size)
{
    void *data = take(size);
    ASAN_UNPOISON_MEMORY_REGION(data, data ? size : 0);
    return data;
}

static void release(void *context OW_UNUSED, void *data, size_t size OW_UNUSED)
{
    if (!data)
        return;
    size_t capacity = header_of(data)->capacity;
    ASAN_POISON_MEMORY_REGION(data, capacity);
    if (capacity < OW_POOLED_BYTES) {
        discard(*spare_for(capacity));
        *spare_for(capacity) = data;
        return;
    }
    if (capacity > OW_POOL_BYTES) {
        discard(data);
        return;
    }
    while (idle_count == OW_POOL_BUFFERS || idle_bytes + capacity > OW_POOL_BYTES)
        free_oldest();
    idle[idle_count++] = data;
    idle_bytes += capacity;
}

static void *allocate_zeros(void *context, size_t count, size_t size)
{
    void *data = allocate(context, count * size);
    return data ? memset(data, 0, count * size) : NULL;
}

static void *reallocate(void *context, void *old, size_t size)
{
    void *data = allocate(context, size);
    if (data && old) {
        ASAN_UNPOISON_MEMORY_REGION(old, header_of(old)->capacity);
        memcpy(data, old, Py_MIN(size, header_of(old)->capacity));
        release(context, old, 0);
    }
    return data;
}

static PyDataMem_Handler handler = {
    "opwright", 1, {NULL, allocate, allocate_zeros, reallocate, release}};
static PyObject *handler_capsule;

/* numpy.lib.tracemalloc_domain, under which NumPy reports the buffer as freed. */
enum { TRACEMALLOC_DOMAIN = 389047 };

int ow_init_results(void)
{
    handler_capsule = PyCapsule_New(&handler, "mem_handler", NULL);
    return handler_capsule ? 0 : -1;
}

PyObject *ow_new_result(ow_type type, int ndim, const npy_intp *shape, const int *order)
{
    npy_intp strides[NPY_MAXDIMS], bytes = ow_size(type);
    bool overflows = false;
    for (int i = 0; i < ndim; i++) {
        int axis = order ? order[i] : ndim - 1 - i;
        strides[axis] = bytes;
        overflows |= __builtin_mul_overflow(bytes, shape[axis], &bytes);
    }
    /* NumPy deals with the empty and the impossibly large. */
    void *data = NULL;
    if (!overflows && bytes > 0 && !(data = allocate(NULL, bytes)))
        return PyErr_Format(PyExc_MemoryError, "cannot allocate %zd bytes for a result", bytes);
    PyObject *array = PyArray_NewFromDescr(
        &PyArray_Type, (PyArray_Descr *)Py_NewRef(ow_dtypes[type]), ndim, shape,
        order && bytes ? strides : NULL, data, data ? NPY_ARRAY_WRITEABLE : 0, NULL);
    if (!array) {
        release(NULL, data, 0);
    } else if (data) {
        /* What PyDataMem_SetHandler would lead to, without setting a context variable twice. */
        ((PyArrayObject_fields *)array)->mem_handler = Py_NewRef(handler_capsule);
        PyArray_ENABLEFLAGS((PyArrayObject *)array, NPY_ARRAY_OWNDATA);
        PyTraceMalloc_Track(TRACEMALLOC_DOMAIN, (uintptr_t)data, bytes);
    }
    return array;
}
