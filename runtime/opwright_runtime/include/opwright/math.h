/* Type-generic math functions for kernels. */
#ifndef OPWRIGHT_MATH_H
#define OPWRIGHT_MATH_H

#include <tgmath.h>

#include "element.h"

typedef union { float real; uint32_t bits; } ow_pun_f;
typedef union { double real; uint64_t bits; } ow_pun_d;
OW_INLINE uint32_t ow_to_bits_f(float x) { return (ow_pun_f){.real = x}.bits; }
OW_INLINE uint64_t ow_to_bits_d(double x) { return (ow_pun_d){.real = x}.bits; }
OW_INLINE float ow_from_bits_f(uint32_t u) { return (ow_pun_f){.bits = u}.real; }
OW_INLINE double ow_from_bits_d(uint64_t u) { return (ow_pun_d){.bits = u}.real; }

#define ow_to_bits(x) _Generic((x), float: ow_to_bits_f, default: ow_to_bits_d)(x)
#define ow_from_bits(u) _Generic((u), uint32_t: ow_from_bits_f, int32_t: ow_from_bits_f, default: ow_from_bits_d)(u)
#define ow_fma(a, b, c) fma(a, b, c)
#define ow_exp(x) exp(x)
#define ow_exp2(x) exp2(x)
#define ow_expm1(x) expm1(x)
#define ow_log(x) log(x)
#define ow_log2(x) log2(x)
#define ow_log10(x) log10(x)
#define ow_log1p(x) log1p(x)
#define ow_sin(x) ((void)ow_lane, sin(x))
#define ow_cos(x) ((void)ow_lane, cos(x))
#define ow_tan(x) ((void)ow_lane, tan(x))
#define ow_asin(x) asin(x)
#define ow_acos(x) acos(x)
#define ow_atan(x) atan(x)
#define ow_sinh(x) sinh(x)
#define ow_cosh(x) cosh(x)
#define ow_tanh(x) tanh(x)
#define ow_asinh(x) asinh(x)
#define ow_acosh(x) acosh(x)
#define ow_atanh(x) atanh(x)
#define ow_cbrt(x) cbrt(x)
#define ow_erf(x) erf(x)
#define ow_erfc(x) erfc(x)
#define ow_signbit(x) (!!signbit(x))
#define ow_isnan(x) isnan(x)
#define ow_isinf(x) (!!isinf(x))
#define ow_isfinite(x) isfinite(x)
#define ow_round(x) round(x)
#define ow_floor(x) floor(x)
#define ow_ceil(x) ceil(x)
#define ow_trunc(x) trunc(x)
#define ow_rint(x) rint(x)
#define ow_atan2(x, y) atan2(x, y)
#define ow_pow(x, y) pow(x, y)
#define ow_hypot(x, y) hypot(x, y)
#define ow_fmod(x, y) ((void)ow_lane, fmod(x, y))
#define ow_fmin(x, y) fmin(x, y)
#define ow_fmax(x, y) fmax(x, y)
#define ow_nextafter(x, y) nextafter(x, y)
#define ow_copysign(x, y) copysign(x, y)

#endif
