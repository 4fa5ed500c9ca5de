/* Defines every function in double and then in float, and the macros that choose between them. */

/* The short names that these files define. A user's header that has them gets them back. */
#define OW_SHORT_NAMES(each)                                                                   \
    each(real) each(word) each(FRACTION) each(BIAS) each(F) each(LIBM) each(PICK) each(FMA)    \
    each(ABS) each(SQRT) each(INF) each(BITS) each(REAL) each(SELECT) each(SIGN_BIT)           \
    each(TWO_TO) each(ROUNDER) each(COMPLEX) each(WIDE) each(UNARY) each(BINARY)               \
    each(PERIODIC) each(WIDENED)
#define OW_PUSH(name) OW_PRAGMA(push_macro(#name))
#define OW_POP(name) OW_PRAGMA(pop_macro(#name))

OW_SHORT_NAMES(OW_PUSH)
#define real double
#define word uint64_t
#define FRACTION 52
#define BIAS 1023
#define F(name) ow_##name##_d
#define LIBM(name) __builtin_##name
#define PICK(in_float, in_double) in_double
#include "precision.h"
OW_SHORT_NAMES(OW_POP)

OW_SHORT_NAMES(OW_PUSH)
#define real float
#define word uint32_t
#define FRACTION 23
#define BIAS 127
#define F(name) ow_##name##_f
#define LIBM(name) __builtin_##name##f
#define PICK(in_float, in_double) in_float
#include "precision.h"
OW_SHORT_NAMES(OW_POP)

/* A value of the type that x and y are computed in. An integer counts as a double. */
#define OW_FLOATING(x) \
    _Generic((x), float: 0.0f, float _Complex: (float _Complex)0, \
             double _Complex: (double _Complex)0, default: 0.0)
#define OW_COMMON(x, y) OW_FLOATING(x) + OW_FLOATING(y)

#define OW_REAL(name, x) _Generic(OW_FLOATING(x), float: ow_##name##_f, double: ow_##name##_d)
#define OW_REAL_OR_COMPLEX(name, x) \
    _Generic((x), float: ow_##name##_f, float _Complex: c##name##f, double _Complex: c##name, \
             default: ow_##name##_d)
#define OW_PERIODIC(name, x) \
    _Generic((x), float: ow_##name##_f, float _Complex: ow_c##name##_f, \
             double _Complex: ow_c##name##_d, default: ow_##name##_d)
#define OW_OF_WIDTH(name, u) \
    _Generic((u), uint32_t: ow_##name##_f, int32_t: ow_##name##_f, default: ow_##name##_d)
