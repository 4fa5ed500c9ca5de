/* Every function in one precision. The includer defines these:
 *   real, word      the floating type, and the unsigned integer of its size
 *   FRACTION, BIAS  the width of its fraction, and the bias of its exponent
 *   F, LIBM         the name of our function, and of libm's, in this precision
 *   PICK            the first argument in float, and the second in double */

#define FMA LIBM(fma)
#define ABS LIBM(fabs)
#define SQRT LIBM(sqrt)
#define INF ((real)INFINITY)
#define BITS F(to_bits)
#define REAL F(from_bits)
#define SELECT F(select)
#define SIGN_BIT ((word)1 << (8 * sizeof(word) - 1))
/* 2^k, for a normal result. */
#define TWO_TO(k) REAL((word)(BIAS + (k)) << FRACTION)
/* Adding this rounds a small number to an integer, and leaves the integer in the low bits. */
#define ROUNDER ((real)((word)3 << (FRACTION - 1)))

#include "basic.h"

#if OW_HAS_FMA
#if FRACTION == 23
#include "fitted_float.h"
#else
#include "fitted_double.h"
#endif
#include "exp.h"
#include "log.h"
#include "power.h"
#include "trig.h"
#include "erf.h"
#else
#include "libm.h"
#endif

#define COMPLEX(name) \
    OW_INLINE real _Complex F(name)(real _Complex z, ow_state *lane) { \
        (void)lane; \
        return LIBM(name)(z); \
    }
COMPLEX(csin)
COMPLEX(ccos)
COMPLEX(ctan)
