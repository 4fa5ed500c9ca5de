/* Everything that a generated kernel file includes. */
#ifndef OPWRIGHT_KERNEL_H
#define OPWRIGHT_KERNEL_H

#include "loops.h"
#include "math.h"

/* The value of the type at one place in a loop's scalars. */
#define OW_SCALAR(type, index)                                   \
    ({                                                           \
        type ow_value;                                           \
        __builtin_memcpy(&ow_value, scalars + (index), sizeof ow_value); \
        ow_value;                                                \
    })

/* A floating scalar, as a value that the compiler must take to differ from element to element:
 * gcc leaves a loop scalar if it mixes conditions on elements with some that never change. */
#define OW_VARYING(scalar) \
    ow_from_bits(ow_to_bits(scalar) | ((__typeof__(ow_to_bits(scalar)))i & ow_zero))
#define OW_DECLARE_ZERO   \
    uint32_t ow_zero = 0; \
    __asm__("" : "+r"(ow_zero))

/* Before AVX-512, x86 converts 64-bit integers one at a time. So each half goes into the fraction
 * of a double, and their sum is rounded once. */
#if defined(__AVX2__) && !defined(__AVX512DQ__)
OW_INLINE double ow_halves(uint64_t bits, double offset)
{
    double high = ow_from_bits(bits >> 32 | ow_to_bits(0x1p84)) - (0x1p84 + 0x1p52 + offset);
    return high + ow_from_bits((bits & UINT32_MAX) | ow_to_bits(0x1p52));
}
#define ow_int64_to_double(x) ow_halves((uint64_t)(x) ^ UINT64_C(1) << 63, 0x1p63)
#define ow_uint64_to_double(x) ow_halves(x, 0)
#else
#define ow_int64_to_double(x) ((double)(x))
#define ow_uint64_to_double(x) ((double)(x))
#endif

/* Defines the two forms of a loop that can report OW_RETRY, from name##_loop. */
#define OW_FAST_AND_CAREFUL(name)                                                     \
    unsigned name(ptrdiff_t n, void *const *data, const ow_scalar *scalars)           \
    {                                                                                 \
        return name##_loop(n, data, scalars, 0);                                      \
    }                                                                                 \
    unsigned name##_careful(ptrdiff_t n, void *const *data, const ow_scalar *scalars) \
    {                                                                                 \
        return name##_loop(n, data, scalars, 1);                                      \
    }

/* The name of one function of the reduction or scan that is being defined. */
#define OW_PART(part) OW_JOIN(OW_NAME, part)
#define OW_JOIN(name, part) OW_PASTE(name, part)
#define OW_PASTE(name, part) name##_##part

#define OW_QUOTE(text) #text
#define OW_STRING(macro) OW_QUOTE(macro)

/* A complex T from its parts. Unlike re + im * I, it keeps infinities and signed zeros. */
#define ow_complex(re, im) \
    __builtin_complex((__typeof__(__real__(T) 0))(re), (__typeof__(__real__(T) 0))(im))

/* a * b + c, with one rounding where the CPU can do that at full speed. */
#if OW_HAS_FMA
#define ow_muladd(a, b, c) ow_fma(a, b, c)
#define OW_VECTOR_MATH "inline"
#else
#define ow_muladd(a, b, c) ((a) * (b) + (c))
#define OW_VECTOR_MATH "none (libm)"
#endif

#endif
