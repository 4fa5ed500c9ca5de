/* Defines the ow_reduction called OW_NAME. A kernel file includes this once for each, having
 * defined the type OW_T, the function OW_PART(combine), and whichever of these apply:
 *   OW_IDENTITY     the value to start from
 *   OW_COMMUTATIVE  operands may swap, so each vector lane can keep a fold of its own
 *   OW_POSITION     the result is the index of the first element that equals the fold */

#define OW_TWO OW_PART(combine)
#define OW_FOUR(x, s) OW_TWO(OW_TWO((x)[0], (x)[s]), OW_TWO((x)[2 * (s)], (x)[3 * (s)]))
#define OW_EIGHT(x, s) OW_TWO(OW_FOUR(x, s), OW_FOUR((x) + 4 * (s), s))
#define OW_LANES ((ptrdiff_t)(64 / sizeof(OW_T)))

OW_INLINE OW_T OW_PART(in_turn)(const OW_T *x, ptrdiff_t n)
{
    OW_T total = x[0];
    for (ptrdiff_t i = 1; i < n; i++)
        total = OW_TWO(total, x[i]);
    return total;
}

#ifdef OW_COMMUTATIVE
OW_INLINE OW_T OW_PART(line)(const OW_T *x, ptrdiff_t n)
{
    if (n < OW_LANES)
        return OW_PART(in_turn)(x, n);
    _Alignas(64) OW_T lane[OW_LANES];
    __builtin_memcpy(lane, x, sizeof lane);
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
    for (; i + OW_LANES <= n; i += OW_LANES) {
        OW_LANEWISE
        for (ptrdiff_t l = 0; l < OW_LANES; l++)
            lane[l] = OW_TWO(lane[l], x[i + l]);
    }
    if (i < n) { /* the last vector overlaps the one before it */
        _Alignas(64) OW_T last[OW_LANES];
        const int seen = (int)(OW_LANES - (n - i));
        OW_LANEWISE
        for (int l = 0; l < OW_LANES; l++) {
            const OW_T before = lane[l], after = OW_TWO(before, x[n - OW_LANES + l]);
            last[l] = l < seen ? before : after;
        }
        __builtin_memcpy(lane, last, sizeof lane);
    }
    /* Half is folded onto half, always as whole vectors: gcc would take narrow ones apart. */
    typedef uint64_t words __attribute__((vector_size(32)));
    words low, high;
    __builtin_memcpy(&low, lane, 32);
    __builtin_memcpy(&high, lane + OW_LANES / 2, 32);
#pragma GCC unroll 6
    for (unsigned bytes = 32; bytes >= sizeof(OW_T); bytes /= 2) {
        _Alignas(32) OW_T left[OW_LANES / 2], right[OW_LANES / 2];
        high = bytes == 32   ? high
               : bytes == 16 ? (words){low[2], low[3], low[0], low[1]}
               : bytes == 8  ? (words){low[1], low[0], low[3], low[2]}
                             : low >> (8 * bytes & 63) | low << (-8 * bytes & 63);
        __builtin_memcpy(left, &low, 32);
        __builtin_memcpy(right, &high, 32);
        OW_LANEWISE
        for (ptrdiff_t l = 0; l < OW_LANES / 2; l++)
            left[l] = OW_TWO(left[l], right[l]);
        __builtin_memcpy(&low, left, 32);
    }
    __builtin_memcpy(lane, &low, sizeof(OW_T));
    return lane[0];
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
        OW_SIMD
        for (ptrdiff_t i = 0; i < n / 2; i++)
            next[i] = OW_TWO(x[2 * i], x[2 * i + 1]);
        if (n & 1)
            next[n / 2] = x[n - 1];
        x = next;
        n -= n / 2;
        next += n;
    }
    return OW_PART(in_turn)(x, n);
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
static void OW_PART(lines)(ow_tile tile, ptrdiff_t first, void *partials)
{
    for (ptrdiff_t line = 0; line < tile.lines; line++)
        ((OW_T *)partials)[line] = OW_PART(line)((OW_T *)tile.data + line * tile.stride, tile.width);
    (void)first;
}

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
#undef OW_T
#undef OW_NAME
#undef OW_IDENTITY
#undef OW_COMMUTATIVE
#undef OW_POSITION
