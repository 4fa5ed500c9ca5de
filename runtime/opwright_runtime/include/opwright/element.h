/* What the code for one element is written with. */
#ifndef OPWRIGHT_ELEMENT_H
#define OPWRIGHT_ELEMENT_H

#include "abi.h"

#define OW_PRAGMA(text) _Pragma(#text)
#define OW_INLINE static inline __attribute__((always_inline, unused))

#if defined(__FMA__) || defined(__ARM_FEATURE_FMA)
#define OW_HAS_FMA 1
#else
#define OW_HAS_FMA 0
#endif

/* The unsigned integer of that many bytes, up to 8. */
#define OW_UNSIGNED(bytes)                                          \
    __typeof__(_Generic((char(*)[bytes])0, char(*)[1]: (uint8_t)0, \
                        char(*)[2]: (uint16_t)0, char(*)[4]: (uint32_t)0, default: (uint64_t)0))

/* Every function of one element takes `ow_state *ow_lane`. A fast loop has careful = 0: where its
 * branch-free algorithm does not cover an argument, it sets OW_RETRY and may return anything. The
 * careful loop covers all arguments, and gives the fast loop's bits on those that both cover. */
typedef struct {
    unsigned flags;
    int careful;
} ow_state;

/* Iterations are independent, though an output may be one of the inputs. */
#ifdef __clang__
#define OW_SIMD _Pragma("clang loop vectorize(assume_safety)")
#else
#define OW_SIMD _Pragma("GCC ivdep")
#endif

/* The same for a loop over a vector's lanes, which must not be unrolled into scalar code first. */
#ifdef __clang__
#define OW_LANEWISE _Pragma("clang loop vectorize(assume_safety) unroll(disable)")
#else
#define OW_LANEWISE _Pragma("GCC ivdep") _Pragma("GCC unroll 1")
#endif

#endif
