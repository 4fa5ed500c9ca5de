/* The two shapes of a generated loop. Each takes the statements for element `i`.
 *
 * One vector's steps mostly wait for each other, and a CPU does not look far enough ahead to find
 * the next vector's. So the bulk goes `abreast` elements at a time: a few vectors, step by step.
 * Without FMA the math is libm's, which would gain nothing. */
#ifndef OPWRIGHT_LOOPS_H
#define OPWRIGHT_LOOPS_H

#include "element.h"

/* gcc has no pragma for that, but takes as many elements at once as fill a vector of a loop's
 * narrowest type. `ow_pace` is a value of such a type, which is computed and never used. */
#ifdef __clang__
#define OW_INTERLEAVED _Pragma("clang loop vectorize(assume_safety) interleave_count(4)")
#define OW_DECLARE_PACE(abreast)
#define OW_PACE
#define OW_END_PACE
#else
#define OW_INTERLEAVED OW_LANEWISE
#define OW_DECLARE_PACE(abreast) OW_UNSIGNED(64 / (abreast)) ow_pace = 0, ow_count = 0
#define OW_PACE ow_pace = ow_count++ | 1
#define OW_END_PACE __asm__ volatile("" : : "r"(ow_pace))
#endif

/* The n elements of an ow_loop. */
#define OW_EACH_ELEMENT(lanes, abreast, ...)                                                    \
    const int ow_paced = OW_HAS_FMA && (abreast) > (lanes) && !ow_lane->careful;                \
    const ptrdiff_t ow_bulk = ow_paced ? n & -(abreast) : 0;                                    \
    const ptrdiff_t ow_rest = ow_paced ? n & ((abreast) - (lanes)) : n & -(lanes);              \
    if (ow_paced && ow_bulk > 0) {                                                              \
        OW_DECLARE_PACE(abreast);                                                               \
        OW_INTERLEAVED for (ptrdiff_t i = 0; i < ow_bulk; i++) {                                \
            __VA_ARGS__                                                                         \
            OW_PACE;                                                                            \
        }                                                                                       \
        OW_END_PACE;                                                                            \
    }                                                                                           \
    OW_SIMD for (ptrdiff_t ow_done = 0; ow_done < ow_rest; ow_done++) {                         \
        const ptrdiff_t i = ow_bulk + ow_done;                                                  \
        __VA_ARGS__                                                                             \
    }

/* Cuts the lines of a line loop into stretches, so that no lane adds many numbers in turn. */
#define OW_STRETCH (OW_HAS_FMA ? 32 : 8)
#define OW_FOR_STRETCHES(abreast)                                                               \
    for (ptrdiff_t line = 0; line < lines->count; line++)                                       \
        for (ptrdiff_t ow_begin = 0, ow_end; ow_end = ow_begin + OW_STRETCH * (abreast),        \
                       ow_end = ow_end < n ? ow_end : n, ow_begin < n; ow_begin = ow_end)

/* One stretch. The statements may read OW_EVERY_LANE arrays at `lane`, and OW_ADD to them. The last
 * vector of a line overlaps the one before it. */
#define OW_ALONG_STRETCH(lanes, abreast, ...)                                                   \
    ptrdiff_t ow_start = ow_begin;                                                              \
    for (; OW_HAS_FMA && ow_start + (abreast) <= ow_end; ow_start += (abreast)) {               \
        OW_DECLARE_PACE(abreast);                                                               \
        OW_INTERLEAVED for (ptrdiff_t lane = 0; lane < (abreast); lane++) {                     \
            const ptrdiff_t i = ow_start + lane;                                                \
            const int ow_fresh __attribute__((unused)) = 1;                                     \
            __VA_ARGS__                                                                         \
            OW_PACE;                                                                            \
        }                                                                                       \
        OW_END_PACE;                                                                            \
    }                                                                                           \
    for (; ow_start < ow_end; ow_start += (lanes)) {                                            \
        const ptrdiff_t ow_first = ow_start < n - (lanes) ? ow_start : n - (lanes);             \
        const OW_UNSIGNED(64 / (lanes)) ow_seen = ow_start - ow_first;                          \
        OW_LANEWISE for (ptrdiff_t lane = 0; lane < (lanes); lane++) {                          \
            const ptrdiff_t i = ow_first + lane;                                                \
            const int ow_fresh __attribute__((unused)) = (__typeof__(ow_seen))lane >= ow_seen;  \
            __VA_ARGS__                                                                         \
        }                                                                                       \
    }

/* Where the current line of operand k starts. */
#define OW_LINE(k) ((void *)((char *)data[k] + line * lines->strides[k]))

#define OW_EVERY_LANE(type, name, abreast, value)                                               \
    _Alignas(64) type name[abreast];                                                            \
    {                                                                                           \
        const type ow_value = value;                                                            \
        OW_DECLARE_PACE(abreast);                                                               \
        OW_INTERLEAVED for (int lane = 0; lane < (abreast); lane++) {                           \
            name[lane] = ow_value;                                                              \
            OW_PACE;                                                                            \
        }                                                                                       \
        OW_END_PACE;                                                                            \
    }

#define OW_ADD(sums, value) sums[lane] += ow_fresh ? (value) : (__typeof__(*sums))-0.0

/* Leaves the line's sum so far in operand k, as `lanes` numbers that are yet to be added up. */
#define OW_STORE_SUM(k, sums, lanes, abreast)                                                   \
    {                                                                                           \
        __typeof__(*sums) *ow_total = OW_LINE(k), *ow_at = sums;                                \
        if (ow_begin)                                                                           \
            OW_LANEWISE for (int lane = 0; lane < (lanes); lane++)                              \
                ow_total[lane] += OW_GATHER(ow_at + lane, lanes, abreast);                      \
        else                                                                                    \
            OW_LANEWISE for (int lane = 0; lane < (lanes); lane++)                              \
                ow_total[lane] = OW_GATHER(ow_at + lane, lanes, abreast);                       \
    }
#define OW_GATHER(x, s, abreast)                                                                \
    ((abreast) == (s)       ? (x)[0]                                                            \
     : (abreast) == 2 * (s) ? (x)[0] + (x)[s]                                                   \
                            : ((x)[0] + (x)[s]) + ((x)[2 * (s)] + (x)[3 * (s)]))

#endif
