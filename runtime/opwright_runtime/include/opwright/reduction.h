/* Defines the ow_reduction called OW_NAME. A kernel file includes this once for each, having
 * defined the type OW_T, the function OW_PART(combine), and whichever of these apply:
 *   OW_IDENTITY     the value to start from
 *   OW_COMMUTATIVE  operands may swap, so each vector lane can keep a fold of its own
 *   OW_POSITION     the result is the index of the first element that equals the fold */

#define OW_TWO OW_PART(combine)
#define OW_FOUR(x, s) OW_TWO(OW_TWO((x)[0], (x)[s]), OW_TWO((x)[2 * (s)], (x)[3 * (s)]))
#define OW_EIGHT(x, s) OW_TWO(OW_FOUR(x, s), OW_FOUR((x) + 4 * (s), s))
#define OW_LANES ((ptrdiff_t)(64 / sizeof(OW_T)))
#define OW_HALF (OW_LANES / 2)
#define OW_INDEX OW_UNSIGNED(sizeof(OW_T)) /* counts lanes without changing the vectors' width */
#define OW_BATCH 64                        /* lines */

OW_INLINE OW_T OW_PART(in_turn)(const OW_T *x, ptrdiff_t n)
{
    OW_T total = x[0];
    for (ptrdiff_t i = 1; i < n; i++)
        total = OW_TWO(total, x[i]);
    return total;
}

/* Folds each element with its neighbour, and returns how many are left. The order is kept. */
OW_INLINE ptrdiff_t OW_PART(neighbours)(OW_T *next, const OW_T *x, ptrdiff_t n)
{
    OW_SIMD
    for (ptrdiff_t i = 0; i < n / 2; i++)
        next[i] = OW_TWO(x[2 * i], x[2 * i + 1]);
    if (n & 1)
        next[n / 2] = x[n - 1];
    return n - n / 2;
}

#ifdef OW_COMMUTATIVE
/* Folds more than a vector of elements into one vector. */
OW_INLINE void OW_PART(to_lanes)(OW_T *result, const OW_T *x, ptrdiff_t n)
{
    _Alignas(64) OW_T lane[OW_LANES];
    OW_LANEWISE
    for (ptrdiff_t l = 0; l < OW_LANES; l++)
        lane[l] = x[l];
    ptrdiff_t i = OW_LANES;
    for (; i + 8 * OW_LANES <= n; i += 8 * OW_LANES) {
        /* A fold is so quick that the hardware's prefetching falls behind it. */
#pragma GCC unroll 8
        for (int ahead = 0; ahead < 8; ahead++)
            __builtin_prefetch((const void *)((uintptr_t)(x + i) + 4096 + 64 * ahead));
        OW_LANEWISE
        for (ptrdiff_t l = 0; l < OW_LANES; l++)
            lane[l] = OW_TWO(lane[l], OW_EIGHT(x + i + l, OW_LANES));
    }
    if (i + 4 * OW_LANES <= n) {
        OW_LANEWISE
        for (ptrdiff_t l = 0; l < OW_LANES; l++)
            lane[l] = OW_TWO(lane[l], OW_FOUR(x + i + l, OW_LANES));
        i += 4 * OW_LANES;
    }
    for (; i + OW_LANES < n; i += OW_LANES) {
        OW_LANEWISE
        for (ptrdiff_t l = 0; l < OW_LANES; l++)
            lane[l] = OW_TWO(lane[l], x[i + l]);
    }
    /* The last vector may overlap the one before it. */
    const OW_INDEX seen = OW_LANES - (n - i);
    OW_LANEWISE
    for (ptrdiff_t l = 0; l < OW_LANES; l++) {
        const OW_T before = lane[l], after = OW_TWO(before, x[n - OW_LANES + l]);
        result[l] = (OW_INDEX)l < seen ? before : after;
    }
}

OW_INLINE void OW_PART(to_half)(OW_T *half, const OW_T *x, ptrdiff_t n)
{
    _Alignas(64) OW_T lane[OW_LANES];
    if (n > OW_LANES)
        OW_PART(to_lanes)(lane, x, n), x = lane;
    OW_LANEWISE
    for (ptrdiff_t l = 0; l < OW_HALF; l++)
        half[l] = OW_TWO(x[l], x[l + OW_HALF]);
}

/* Folds half a vector by neighbours. It stays whole, since gcc would take a narrower one apart. */
OW_INLINE OW_T OW_PART(from_half)(const OW_T *half)
{
    uint64_t __attribute__((vector_size(32))) own, other;
    __builtin_memcpy(&own, half, 32);
#pragma GCC unroll 5
    for (unsigned bytes = sizeof(OW_T); bytes < 32; bytes *= 2) {
        _Alignas(32) OW_T left[OW_HALF], right[OW_HALF];
        other = bytes == 16  ? (__typeof__(own)){own[2], own[3], own[0], own[1]}
                : bytes == 8 ? (__typeof__(own)){own[1], own[0], own[3], own[2]}
                             : own >> (8 * bytes & 63) | own << (-8 * bytes & 63);
        __builtin_memcpy(left, &own, 32);
        __builtin_memcpy(right, &other, 32);
        OW_LANEWISE
        for (ptrdiff_t l = 0; l < OW_HALF; l++)
            left[l] = OW_TWO(left[l], right[l]);
        __builtin_memcpy(&own, left, 32);
    }
    OW_T total;
    __builtin_memcpy(&total, &own, sizeof total);
    return total;
}

/* The same results for a multiple of OW_LANES halves, in a third of the steps. */
OW_INLINE void OW_PART(from_halves)(OW_T *totals, const OW_T *halves, ptrdiff_t count)
{
    _Alignas(64) OW_T levels[OW_BATCH * OW_HALF], *next = levels;
    for (ptrdiff_t width = OW_HALF; width > 1; width /= 2) {
        const ptrdiff_t n = count * width & -2 * OW_LANES;
        OW_PART(neighbours)(width == 2 ? totals : next, halves, n);
        halves = next;
        next += n / 2;
    }
}

static __attribute__((noinline)) void OW_PART(lines)(ow_tile tile, ptrdiff_t first, void *partials)
{
    _Alignas(64) OW_T halves[OW_BATCH * OW_HALF];
    const OW_T *x = tile.data;
    const ptrdiff_t n = tile.width;
    OW_T *totals = partials;
    if (n < OW_LANES) {
        for (ptrdiff_t line = 0; line < tile.lines; line++)
            totals[line] = OW_PART(in_turn)(x + line * tile.stride, n);
        return;
    }
    for (ptrdiff_t left = tile.lines; left > 0; left -= OW_BATCH, totals += OW_BATCH) {
        const ptrdiff_t count = left < OW_BATCH ? left : OW_BATCH, many = count & -OW_LANES;
        /* The compiler leaves the loops out of the first two copies. */
        if (n == OW_LANES)
            for (ptrdiff_t line = 0; line < count; line++, x += tile.stride)
                OW_PART(to_half)(halves + line * OW_HALF, x, OW_LANES);
        else if (n == 2 * OW_LANES)
            for (ptrdiff_t line = 0; line < count; line++, x += tile.stride)
                OW_PART(to_half)(halves + line * OW_HALF, x, 2 * OW_LANES);
        else
            for (ptrdiff_t line = 0; line < count; line++, x += tile.stride)
                OW_PART(to_half)(halves + line * OW_HALF, x, n);
        if (many)
            OW_PART(from_halves)(totals, halves, many);
        for (ptrdiff_t line = many; line < count; line++)
            totals[line] = OW_PART(from_half)(halves + line * OW_HALF);
    }
    (void)first;
}
#else
/* Joins neighbours, level by level, so that the operands keep their order. */
static OW_T OW_PART(line)(const OW_T *x, ptrdiff_t n)
{
    enum { MOST = 512 };
    if (n > MOST)
        return OW_TWO(OW_PART(line)(x, n / 2), OW_PART(line)(x + n / 2, n - n / 2));
    OW_T levels[MOST], *next = levels;
    while (n > 8) {
        n = OW_PART(neighbours)(next, x, n);
        x = next;
        next += n;
    }
    return OW_PART(in_turn)(x, n);
}

static void OW_PART(lines)(ow_tile tile, ptrdiff_t first, void *partials)
{
    for (ptrdiff_t line = 0; line < tile.lines; line++)
        ((OW_T *)partials)[line] =
            OW_PART(line)((OW_T *)tile.data + line * tile.stride, tile.width);
    (void)first;
}
#endif

static void OW_PART(pairs)(ptrdiff_t count, void *earlier, const void *later)
{
    OW_T *left = earlier;
    const OW_T *right = later;
    OW_SIMD
    for (ptrdiff_t i = 0; i < count; i++)
        left[i] = OW_TWO(left[i], right[i]);
}

static void OW_PART(columns)(ow_tile tile, ptrdiff_t first, void *partials)
{
    const OW_T *x = tile.data;
    OW_T *total = partials;
    ptrdiff_t line = 0;
    for (; line + 8 <= tile.lines; line += 8) {
        const OW_T *eight = x + line * tile.stride;
        const int starts = line == 0;
        OW_SIMD
        for (ptrdiff_t i = 0; i < tile.width; i++) {
            const OW_T alone = OW_EIGHT(eight + i, tile.stride), joined = OW_TWO(total[i], alone);
            total[i] = starts ? alone : joined;
        }
    }
    if (line == 0)
        __builtin_memcpy(total, x, tile.width * sizeof(OW_T)), line++;
    for (; line < tile.lines; line++)
        OW_PART(pairs)(tile.width, total, x + line * tile.stride);
    (void)first;
}

#ifndef OW_POSITION
static void OW_PART(finish)(ptrdiff_t count, const void *partials, void *results)
{
#ifdef OW_IDENTITY
    OW_SIMD
    for (ptrdiff_t i = 0; i < count; i++)
        ((OW_T *)results)[i] = OW_TWO(OW_IDENTITY, ((const OW_T *)partials)[i]);
#else
    __builtin_memcpy(results, partials, count * sizeof(OW_T));
#endif
}

const ow_reduction OW_NAME = {
    sizeof(OW_T), OW_PART(lines), OW_PART(columns), OW_PART(pairs), OW_PART(finish),
};
#else
#include "position.h"
#endif

#undef OW_TWO
#undef OW_FOUR
#undef OW_EIGHT
#undef OW_LANES
#undef OW_HALF
#undef OW_INDEX
#undef OW_BATCH
#undef OW_T
#undef OW_NAME
#undef OW_IDENTITY
#undef OW_COMMUTATIVE
#undef OW_POSITION
