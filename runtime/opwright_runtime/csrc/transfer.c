/* Strided copies, transposes and byte swaps, joined to the casts as gather and scatter. */
#include "transfer.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "isa.h"
#include "tuning.h"

/* One axis of a copy: its length, and the byte strides of the target and the source. */
typedef struct {
    ptrdiff_t n, to, from;
} copy_axis;

#ifdef __clang__
#define SHUFFLE(a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
#define SHUFFLE(a, b, ...) __builtin_shuffle(a, b, (__typeof__(a)){__VA_ARGS__})
#endif

/* Transposes 4 x 4 elements, whose rows are `from` bytes apart in x and `to` bytes apart in y. */
#define DEFINE_TRANSPOSE(name, type)                                                               \
    OW_ALWAYS_INLINE void name(char *y, ptrdiff_t to, const char *x, ptrdiff_t from)               \
    {                                                                                              \
        typedef type row __attribute__((vector_size(4 * sizeof(type)), aligned(1), may_alias));    \
        row a = *(const row *)x, b = *(const row *)(x + from);                                     \
        row c = *(const row *)(x + 2 * from), d = *(const row *)(x + 3 * from);                    \
        row ab_low = SHUFFLE(a, b, 0, 4, 1, 5), ab_high = SHUFFLE(a, b, 2, 6, 3, 7);               \
        row cd_low = SHUFFLE(c, d, 0, 4, 1, 5), cd_high = SHUFFLE(c, d, 2, 6, 3, 7);               \
        *(row *)y = SHUFFLE(ab_low, cd_low, 0, 1, 4, 5);                                           \
        *(row *)(y + to) = SHUFFLE(ab_low, cd_low, 2, 3, 6, 7);                                    \
        *(row *)(y + 2 * to) = SHUFFLE(ab_high, cd_high, 0, 1, 4, 5);                              \
        *(row *)(y + 3 * to) = SHUFFLE(ab_high, cd_high, 2, 3, 6, 7);                              \
    }
DEFINE_TRANSPOSE(transpose_32, uint32_t)
DEFINE_TRANSPOSE(transpose_64, uint64_t)

/* The functions below are inlined with a constant `size`, so each memcpy is one move. */
OW_ALWAYS_INLINE void copy_run(char *restrict y, ptrdiff_t to, const char *restrict x,
                               ptrdiff_t from, ptrdiff_t n, ptrdiff_t size)
{
    for (ptrdiff_t i = 0; i < n; i++)
        memcpy(y + i * to, x + i * from, size);
}

OW_ALWAYS_INLINE void fill_run(char *restrict y, const char *restrict x, ptrdiff_t n,
                               ptrdiff_t size)
{
    typedef uint64_t line __attribute__((vector_size(32)));
    ptrdiff_t bytes = n * size;
    if (bytes < (ptrdiff_t)sizeof(line)) {
        copy_run(y, size, x, 0, n, size);
        return;
    }
    uint64_t low = 0, high;
    memcpy(&low, x, size < 8 ? size : 8);
    high = low *= size < 8 ? UINT64_MAX / ((UINT64_C(1) << 8 * (size & 7)) - 1) : 1;
    if (size == 16)
        memcpy(&high, x + 8, 8);
    typedef line __attribute__((aligned(1), may_alias)) any_line;
    line copies = {low, high, low, high};
#pragma GCC unroll 4
    for (ptrdiff_t i = 0; i < bytes - (ptrdiff_t)sizeof(line); i += sizeof(line))
        *(any_line *)(y + i) = copies;
    *(any_line *)(y + bytes - sizeof(line)) = copies;
}

OW_ALWAYS_INLINE void copy_row(char *y, const char *x, copy_axis row, ptrdiff_t size)
{
    if (row.to == size && row.from == size) {
        memcpy(y, x, row.n * size);
    } else if (row.to == size && row.from == 0) {
        fill_run(y, x, row.n, size);
    } else if (row.to == size && row.from == -size) {
        copy_run(y, size, x, -size, row.n, size);
    } else if (row.to == size && row.from == 2 * size) {
        copy_run(y, size, x, 2 * size, row.n, size);
    } else {
        ptrdiff_t whole = row.n & -4;
        for (ptrdiff_t i = 0; i < whole; i += 4)
            copy_run(y + i * row.to, row.to, x + i * row.from, row.from, 4, size);
        copy_run(y + whole * row.to, row.to, x + whole * row.from, row.from, row.n & 3, size);
    }
}

OW_ALWAYS_INLINE void copy_plane(char *y, const char *x, copy_axis inner, copy_axis outer,
                                 ptrdiff_t size)
{
    ptrdiff_t j = 0;
    bool gathers = inner.from == size && outer.to == size;
    bool scatters = inner.to == size && outer.from == size && inner.from != 0;
    if ((size == 4 || size == 8) && (gathers || scatters)) {
        ptrdiff_t to = gathers ? inner.to : outer.to, from = gathers ? outer.from : inner.from;
        for (; j + 4 <= outer.n; j += 4) {
            for (ptrdiff_t i = 0; i < inner.n; i += 4) {
                char *target = y + i * inner.to + j * outer.to;
                const char *source = x + i * inner.from + j * outer.from;
                if (i + 4 > inner.n)
                    for (ptrdiff_t k = 0; k < inner.n - i; k++)
                        copy_run(target + k * inner.to, outer.to, source + k * inner.from,
                                 outer.from, 4, size);
                else if (size == 4)
                    transpose_32(target, to, source, from);
                else
                    transpose_64(target, to, source, from);
            }
        }
    }
    for (; j < outer.n; j++)
        copy_row(y + j * outer.to, x + j * outer.from, inner, size);
}

#define FOR_SIZE(size, function, ...)                                                              \
    switch (size) {                                                                                \
    case 1: function(__VA_ARGS__, 1); break;                                                       \
    case 2: function(__VA_ARGS__, 2); break;                                                       \
    case 4: function(__VA_ARGS__, 4); break;                                                       \
    case 8: function(__VA_ARGS__, 8); break;                                                       \
    default: function(__VA_ARGS__, 16);                                                            \
    }

#define SWAP_ALL(bits)                                                                             \
    for (ptrdiff_t i = 0; i < bytes / (bits / 8); i++)                                             \
        ((uint##bits##_t *)data)[i] = __builtin_bswap##bits(((uint##bits##_t *)data)[i]);

#define DEFINE(isa)                                                                                \
    OW_TARGET_##isa static void plane_##isa(char *y, const char *x, copy_axis inner,               \
                                            copy_axis outer, ptrdiff_t size)                       \
    {                                                                                              \
        FOR_SIZE(size, copy_plane, y, x, inner, outer)                                             \
    }                                                                                              \
    OW_TARGET_##isa static void fill_##isa(char *y, const char *x, ptrdiff_t n, ptrdiff_t size)    \
    {                                                                                              \
        FOR_SIZE(size, fill_run, y, x, n)                                                          \
    }                                                                                              \
    OW_TARGET_##isa static void swap_##isa(void *data, ptrdiff_t bytes, ptrdiff_t size)            \
    {                                                                                              \
        switch (size) {                                                                            \
        case 2: SWAP_ALL(16) break;                                                                \
        case 4: SWAP_ALL(32) break;                                                                \
        case 8: SWAP_ALL(64) break;                                                                \
        }                                                                                          \
    }
OW_EACH_ISA(DEFINE)

#define ROW(isa) {plane_##isa, fill_##isa, swap_##isa},
static const struct {
    __typeof__(plane_baseline) *plane;
    __typeof__(fill_baseline) *fill;
    __typeof__(swap_baseline) *swap;
} movers[] = {OW_EACH_ISA(ROW)};

void ow_fill(void *target, const void *element, ptrdiff_t n, ptrdiff_t size)
{
    movers[ow_isa].fill(target, element, n, size);
}

static ptrdiff_t widest_stride(copy_axis axis)
{
    return labs(axis.to) > labs(axis.from) ? labs(axis.to) : labs(axis.from);
}

static void copy_axes(char *y, const char *x, const copy_axis *axes, int ndim, ptrdiff_t size)
{
    if (ndim == 2) {
        movers[ow_isa].plane(y, x, axes[0], axes[1], size);
        return;
    }
    copy_axis last = axes[ndim - 1];
    for (ptrdiff_t i = 0; i < last.n; i++)
        copy_axes(y + i * last.to, x + i * last.from, axes, ndim - 1, size);
}

static void exchange(copy_axis *a, copy_axis *b)
{
    copy_axis kept = *a;
    *a = *b;
    *b = kept;
}

static void copy_box(ow_box box, char *buffer, ptrdiff_t size, bool gathers)
{
    int ndim = box.ndim < 2 ? 2 : box.ndim;
    copy_axis axes[ndim];
    axes[0] = axes[1] = (copy_axis){1, 0, 0};
    ptrdiff_t dense = size;
    for (int axis = 0; axis < box.ndim; dense *= box.shape[axis++]) {
        ptrdiff_t n = box.shape[axis], stride = box.strides[axis];
        axes[axis] = gathers ? (copy_axis){n, dense, stride} : (copy_axis){n, stride, dense};
        if (axis > 1 && n > axes[1].n)
            exchange(&axes[1], &axes[axis]);
    }
    /* The inner loop should be long, and should finish a cache line while it has it. */
    if (axes[0].n < OW_SHORT_ROW
            ? axes[1].n > axes[0].n
            : axes[1].n >= OW_SHORT_ROW && widest_stride(axes[1]) < widest_stride(axes[0]))
        exchange(&axes[0], &axes[1]);
    copy_axes(gathers ? buffer : box.data, gathers ? box.data : buffer, axes, ndim, size);
}

static ptrdiff_t count_elements(ow_box box)
{
    ptrdiff_t n = 1;
    for (int axis = 0; axis < box.ndim; axis++)
        n *= box.shape[axis];
    return n;
}

void ow_gather(void *buffer, ow_box box, ow_format format, void *staging)
{
    ptrdiff_t n = count_elements(box), size = ow_size(format.stored);
    if (!format.swapped && ow_is_dense(box.ndim, box.shape, box.strides, size)) {
        ow_cast(buffer, format.loop, format.via, box.data, format.stored, n);
    } else if (ow_is_plain(format)) {
        copy_box(box, buffer, size, true);
    } else {
        copy_box(box, staging, size, true);
        if (format.swapped)
            movers[ow_isa].swap(staging, n * size, ow_part_size(format.stored));
        ow_cast(buffer, format.loop, format.via, staging, format.stored, n);
    }
}

void ow_scatter(ow_box box, const void *buffer, ow_format format, void *staging)
{
    ptrdiff_t n = count_elements(box), size = ow_size(format.stored);
    if (!format.swapped && ow_is_dense(box.ndim, box.shape, box.strides, size)) {
        ow_cast(box.data, format.stored, format.via, buffer, format.loop, n);
    } else if (ow_is_plain(format)) {
        copy_box(box, (char *)buffer, size, false);
    } else {
        ow_cast(staging, format.stored, format.via, buffer, format.loop, n);
        if (format.swapped)
            movers[ow_isa].swap(staging, n * size, ow_part_size(format.stored));
        copy_box(box, staging, size, false);
    }
}
