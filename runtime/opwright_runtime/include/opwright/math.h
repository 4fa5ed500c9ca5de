/* Math for kernels: branch-free scalar code that compilers inline into a loop and vectorise.
 *
 * Each ow_NAME is type-generic as <tgmath.h>'s NAME is, follows C's Annex F at special values, and
 * is within 3.5 ULP. Those that mention ow_lane may set OW_RETRY in a fast loop. The generator
 * reads the names from the lines below, so other macros belong in math/. */
#ifndef OPWRIGHT_MATH_H
#define OPWRIGHT_MATH_H

#include <tgmath.h>

#include "element.h"
#include "math/generic.h"

#define ow_exp(x) OW_REAL_OR_COMPLEX(exp, x)(x)
#define ow_log(x) OW_REAL_OR_COMPLEX(log, x)(x)
#define ow_asin(x) OW_REAL_OR_COMPLEX(asin, x)(x)
#define ow_acos(x) OW_REAL_OR_COMPLEX(acos, x)(x)
#define ow_atan(x) OW_REAL_OR_COMPLEX(atan, x)(x)
#define ow_sinh(x) OW_REAL_OR_COMPLEX(sinh, x)(x)
#define ow_cosh(x) OW_REAL_OR_COMPLEX(cosh, x)(x)
#define ow_tanh(x) OW_REAL_OR_COMPLEX(tanh, x)(x)
#define ow_asinh(x) OW_REAL_OR_COMPLEX(asinh, x)(x)
#define ow_acosh(x) OW_REAL_OR_COMPLEX(acosh, x)(x)
#define ow_atanh(x) OW_REAL_OR_COMPLEX(atanh, x)(x)
#define ow_pow(x, y) OW_REAL_OR_COMPLEX(pow, OW_COMMON(x, y))(x, y)

#define ow_sin(x) OW_PERIODIC(sin, x)(x, ow_lane)
#define ow_cos(x) OW_PERIODIC(cos, x)(x, ow_lane)
#define ow_tan(x) OW_PERIODIC(tan, x)(x, ow_lane)
#define ow_fmod(x, y) OW_REAL(fmod, OW_COMMON(x, y))(x, y, ow_lane)

#define ow_exp2(x) OW_REAL(exp2, x)(x)
#define ow_expm1(x) OW_REAL(expm1, x)(x)
#define ow_log2(x) OW_REAL(log2, x)(x)
#define ow_log10(x) OW_REAL(log10, x)(x)
#define ow_log1p(x) OW_REAL(log1p, x)(x)
#define ow_cbrt(x) OW_REAL(cbrt, x)(x)
#define ow_erf(x) OW_REAL(erf, x)(x)
#define ow_erfc(x) OW_REAL(erfc, x)(x)
#define ow_round(x) OW_REAL(round, x)(x)
#define ow_signbit(x) OW_REAL(signbit, x)(x)
#define ow_isnan(x) OW_REAL(isnan, x)(x)
#define ow_isinf(x) OW_REAL(isinf, x)(x)
#define ow_isfinite(x) OW_REAL(isfinite, x)(x)
#define ow_atan2(x, y) OW_REAL(atan2, OW_COMMON(x, y))(x, y)
#define ow_hypot(x, y) OW_REAL(hypot, OW_COMMON(x, y))(x, y)
#define ow_fmin(x, y) OW_REAL(fmin, OW_COMMON(x, y))(x, y)
#define ow_fmax(x, y) OW_REAL(fmax, OW_COMMON(x, y))(x, y)
#define ow_nextafter(x, y) OW_REAL(nextafter, OW_COMMON(x, y))(x, y)

/* The compilers vectorise these themselves. */
#define ow_floor(x) floor(x)
#define ow_ceil(x) ceil(x)
#define ow_trunc(x) trunc(x)
#define ow_rint(x) rint(x)
#define ow_copysign(x, y) copysign(x, y)
#define ow_fma(a, b, c) fma(a, b, c)

/* float to and from uint32_t, and double to and from uint64_t. */
#define ow_to_bits(x) OW_REAL(to_bits, x)(x)
#define ow_from_bits(u) OW_OF_WIDTH(from_bits, u)(u)

#endif
