/* Vectorised casts for the common pairs of types, and routes through them for the others. */
#include "cast.h"

#include <stdint.h>
#include <string.h>

#include "isa.h"

#define ELEMENT(name, type) typedef type __attribute__((aligned(1), may_alias)) name##_t;
ELEMENT(BOOL, uint8_t)
ELEMENT(I8, int8_t) ELEMENT(I16, int16_t) ELEMENT(I32, int32_t) ELEMENT(I64, int64_t)
ELEMENT(U8, uint8_t) ELEMENT(U16, uint16_t) ELEMENT(U32, uint32_t) ELEMENT(U64, uint64_t)
ELEMENT(F32, float) ELEMENT(F64, double) ELEMENT(C64, float) ELEMENT(C128, double)

/* What each cast does for element i, from x to y. */
#define VALUE y[i] = x[i]
#define TRUTH y[i] = x[i] != 0
#define COMPLEX_TRUTH y[i] = (x[2 * i] != 0) | (x[2 * i + 1] != 0)
#define REAL_PART y[i] = x[2 * i]
#define WITH_ZERO y[2 * i] = x[i], y[2 * i + 1] = 0
#define BOTH_PARTS y[2 * i] = x[2 * i], y[2 * i + 1] = x[2 * i + 1]
#define TRUNCATED                                                                                  \
    y[i] = x[i] >= 0x1p63 && x[i] < 0x1p64    ? (uint64_t)x[i]                                     \
           : x[i] >= -0x1p63 && x[i] < 0x1p63 ? (uint64_t)(int64_t)x[i]                            \
                                              : (uint64_t)INT64_MIN

/* Integers wrap, so a cast to an unsigned type also serves the signed type of its width. */
#define TO_NUMBERS(X, isa, from, how)                                                              \
    X(isa, from, U8, how) X(isa, from, U16, how) X(isa, from, U32, how) X(isa, from, U64, how)     \
    X(isa, from, F32, how) X(isa, from, F64, how)
#define FROM_INTEGER(X, isa, from) X(isa, from, BOOL, TRUTH) TO_NUMBERS(X, isa, from, VALUE)
#define EACH_CAST(X, isa)                                                                          \
    TO_NUMBERS(X, isa, BOOL, TRUTH)                                                                \
    FROM_INTEGER(X, isa, I8) FROM_INTEGER(X, isa, I16)                                             \
    FROM_INTEGER(X, isa, I32) FROM_INTEGER(X, isa, I64)                                            \
    FROM_INTEGER(X, isa, U8) FROM_INTEGER(X, isa, U16)                                             \
    FROM_INTEGER(X, isa, U32) FROM_INTEGER(X, isa, U64)                                            \
    X(isa, F32, BOOL, TRUTH) X(isa, F32, F64, VALUE) X(isa, F32, C64, WITH_ZERO)                   \
    X(isa, F64, BOOL, TRUTH) X(isa, F64, F32, VALUE) X(isa, F64, C128, WITH_ZERO)                  \
    X(isa, F64, U64, TRUNCATED)                                                                    \
    X(isa, C64, BOOL, COMPLEX_TRUTH) X(isa, C64, F32, REAL_PART) X(isa, C64, C128, BOTH_PARTS)     \
    X(isa, C128, BOOL, COMPLEX_TRUTH) X(isa, C128, F64, REAL_PART) X(isa, C128, C64, BOTH_PARTS)

#define DEFINE(isa, from, to, how)                                                                 \
    OW_TARGET_##isa static void from##_to_##to##_##isa(void *restrict target,                      \
                                                       const void *restrict source, ptrdiff_t n)   \
    {                                                                                              \
        const from##_t *x = source;                                                                \
        to##_t *y = target;                                                                        \
        for (ptrdiff_t i = 0; i < n; i++)                                                          \
            how;                                                                                   \
    }
#define DEFINE_ALL(isa) EACH_CAST(DEFINE, isa)
OW_EACH_ISA(DEFINE_ALL)

#define CELL(isa, from, to, how) [OW_##from][OW_##to] = from##_to_##to##_##isa,
#define TABLE(isa)                                                                                 \
    {[OW_F16][OW_F32] = ow_half_to_float,                                                          \
     [OW_F32][OW_F16] = ow_float_to_half,                                                          \
     [OW_F64][OW_F16] = ow_double_to_half,                                                         \
     EACH_CAST(CELL, isa)},
static ow_cast_loop *const loops[][OW_TYPES][OW_TYPES] = {OW_EACH_ISA(TABLE)};

static ow_cast_loop *loop_for(ow_type from, ow_type to)
{
    return loops[ow_isa][from][to >= OW_I8 && to <= OW_I64 ? to + (OW_U8 - OW_I8) : to];
}

/* The next type on the way from `from` to `to`. No route rounds twice to a different result. */
static ow_type next_stop(ow_type from, ow_type to)
{
    if (loop_for(from, to))
        return to;
    if (from == OW_F16 || from == OW_C64)
        return OW_F32;
    if (to == OW_C64)
        return OW_F32;
    return from == OW_F64 ? OW_U64 : OW_F64;
}

enum { CHUNK = 128 };

static void cast_by_stops(char *target, ow_type to, ow_type via, const char *source, ow_type from,
                          ptrdiff_t n)
{
    _Alignas(64) char stops[2][CHUNK * 16];
    for (ptrdiff_t done = 0; done < n; done += CHUNK) {
        ptrdiff_t count = n - done < CHUNK ? n - done : CHUNK;
        const char *current = source + done * ow_size(from);
        ow_type type = from, goal = via;
        for (int turn = 0; type != to || goal != to; turn ^= 1) {
            ow_type next = next_stop(type, goal);
            if (next == goal)
                goal = to;
            char *output = next == to && goal == to ? target + done * ow_size(to) : stops[turn];
            loop_for(type, next)(output, current, count);
            current = output;
            type = next;
        }
    }
}

void ow_cast(void *target, ow_type to, ow_type via, const void *source, ow_type from, ptrdiff_t n)
{
    if (via == from)
        via = to;
    if (via == to && from == to)
        memcpy(target, source, n * ow_size(to));
    else if (via == to && loop_for(from, to))
        loop_for(from, to)(target, source, n);
    else
        cast_by_stops(target, to, via, source, from, n);
}
