/* Converts to and from float16, in hardware where there is any, rounding to nearest even. */
#include <stdint.h>
#include <string.h>

#include "cast.h"
#include "isa.h"

typedef uint16_t __attribute__((aligned(1), may_alias)) half_bits;
typedef uint32_t __attribute__((aligned(1), may_alias)) float_bits;
typedef uint64_t __attribute__((aligned(1), may_alias)) double_bits;

typedef union {
    uint32_t bits;
    float value;
} single;

static uint32_t widen(uint16_t half)
{
    uint32_t sign = (uint32_t)(half & 0x8000) << 16, magnitude = half & 0x7fff;
    if (magnitude < 0x0400)
        return sign | (single){.value = (float)magnitude * 0x1p-24f}.bits;
    if (magnitude >= 0x7c00)
        return sign | 0x7f800000 | magnitude << 13;
    return sign | ((magnitude << 13) + ((127 - 15) << 23));
}

static uint16_t narrow(uint32_t bits)
{
    uint32_t sign = bits >> 16 & 0x8000, magnitude = bits & 0x7fffffff;
    if (magnitude > 0x7f800000)
        return sign | 0x7e00 | (magnitude >> 13 & 0x3ff);
    if (magnitude >= (single){.value = 0x1p16f}.bits)
        return sign | 0x7c00;
    if (magnitude < (single){.value = 0x1p-14f}.bits) {
        /* Floats near 0.5 are spaced as float16's subnormals are, so this sum does the rounding. */
        single sum = {.value = (single){magnitude}.value + 0.5f};
        return sign | (sum.bits - (single){.value = 0.5f}.bits);
    }
    magnitude -= (127 - 15) << 23;
    return sign | (magnitude + 0xfff + (magnitude >> 13 & 1)) >> 13;
}

/* These convert as many whole vectors as they can, and return how many elements that was. */
#if defined(__x86_64__)
#include <immintrin.h>

#define HAS_VECTORS (ow_isa > 0)

OW_TARGET_avx512 static ptrdiff_t widen_512(float_bits *y, const half_bits *x, ptrdiff_t n)
{
    for (ptrdiff_t i = 0; i + 16 <= n; i += 16)
        _mm512_storeu_ps(y + i, _mm512_cvtph_ps(_mm256_loadu_si256((const void *)(x + i))));
    return n & -16;
}

OW_TARGET_avx512 static ptrdiff_t narrow_512(half_bits *y, const float_bits *x, ptrdiff_t n)
{
    for (ptrdiff_t i = 0; i + 16 <= n; i += 16) {
        __m256i halves = _mm512_cvtps_ph(_mm512_loadu_ps(x + i), _MM_FROUND_TO_NEAREST_INT);
        _mm256_storeu_si256((void *)(y + i), halves);
    }
    return n & -16;
}

OW_TARGET_avx2 static ptrdiff_t widen_vectors(float_bits *y, const half_bits *x, ptrdiff_t n)
{
    for (ptrdiff_t i = ow_isa > 1 ? widen_512(y, x, n) : 0; i + 8 <= n; i += 8)
        _mm256_storeu_ps((void *)(y + i), _mm256_cvtph_ps(_mm_loadu_si128((const void *)(x + i))));
    return n & -8;
}

OW_TARGET_avx2 static ptrdiff_t narrow_vectors(half_bits *y, const float_bits *x, ptrdiff_t n)
{
    for (ptrdiff_t i = ow_isa > 1 ? narrow_512(y, x, n) : 0; i + 8 <= n; i += 8) {
        __m256 floats = _mm256_loadu_ps((const void *)(x + i));
        _mm_storeu_si128((void *)(y + i), _mm256_cvtps_ph(floats, _MM_FROUND_TO_NEAREST_INT));
    }
    return n & -8;
}
#elif defined(__aarch64__)
#include <arm_neon.h>

#define HAS_VECTORS 1

static ptrdiff_t widen_vectors(float_bits *y, const half_bits *x, ptrdiff_t n)
{
    for (ptrdiff_t i = 0; i + 4 <= n; i += 4) {
        float16x4_t halves = vreinterpret_f16_u8(vld1_u8((const uint8_t *)(x + i)));
        vst1q_u8((uint8_t *)(y + i), vreinterpretq_u8_f32(vcvt_f32_f16(halves)));
    }
    return n & -4;
}

static ptrdiff_t narrow_vectors(half_bits *y, const float_bits *x, ptrdiff_t n)
{
    for (ptrdiff_t i = 0; i + 4 <= n; i += 4) {
        float32x4_t floats = vreinterpretq_f32_u8(vld1q_u8((const uint8_t *)(x + i)));
        vst1_u8((uint8_t *)(y + i), vreinterpret_u8_f16(vcvt_f16_f32(floats)));
    }
    return n & -4;
}
#else
#error "Opwright's C core supports x86-64 and aarch64"
#endif

void ow_half_to_float(void *restrict target, const void *restrict source, ptrdiff_t n)
{
    const half_bits *x = source;
    float_bits *y = target;
    for (ptrdiff_t i = HAS_VECTORS ? widen_vectors(y, x, n) : 0; i < n; i++)
        y[i] = widen(x[i]);
}

void ow_float_to_half(void *restrict target, const void *restrict source, ptrdiff_t n)
{
    const float_bits *x = source;
    half_bits *y = target;
    for (ptrdiff_t i = HAS_VECTORS ? narrow_vectors(y, x, n) : 0; i < n; i++)
        y[i] = narrow(x[i]);
}

void ow_double_to_half(void *restrict target, const void *restrict source, ptrdiff_t n)
{
    enum { CHUNK = 128 };
    const uint64_t dropped = (1 << (52 - 23)) - 1;
    const double_bits *x = source;
    float floats[CHUNK];
    for (ptrdiff_t done = 0; done < n; done += CHUNK) {
        ptrdiff_t count = n - done < CHUNK ? n - done : CHUNK;
        /* Rounding to odd on the way through float32 keeps the second rounding correct. */
        for (ptrdiff_t i = 0; i < count; i++) {
            uint64_t bits = x[done + i];
            bits = (bits | ((bits & dropped) + dropped)) & ~dropped;
            double odd;
            memcpy(&odd, &bits, sizeof odd);
            floats[i] = (float)odd;
        }
        ow_float_to_half((half_bits *)target + done, floats, count);
    }
}
