/* Logarithms and inverse hyperbolic functions. All start from x = 2^k (1 + f), where 1 + f lies
 * between sqrt(1/2) and sqrt(2). */

typedef struct {
    real k, f;
} F(parts);

/* The bits of x, moved so that the exponent steps at sqrt(2) and not at 2. */
OW_INLINE word F(centred)(real x) { return BITS(x) + (BITS(1) - BITS(F(sqrt_half))); }

/* 2^FRACTION + n, for a small n. AVX2 cannot convert 64-bit integers, so this sets the bits. */
OW_INLINE real F(offset_integer)(word n) { return REAL(n | BITS(TWO_TO(FRACTION))); }

/* For a positive and finite x. The bits of a subnormal, read as an integer, are a multiple of it
 * that needs no slow arithmetic. */
OW_INLINE F(parts) F(split)(real x) {
    const real offset = TWO_TO(FRACTION);
    real multiple = PICK((real)(int32_t)BITS(x), F(offset_integer)(BITS(x)) - offset);
    int subnormal = x < TWO_TO(1 - BIAS);
    word bits = F(centred)(SELECT(subnormal, multiple, x));
    real zero = SELECT(subnormal, offset + (2 * BIAS + FRACTION - 1), offset + BIAS);
    real m = REAL((bits & (((word)1 << FRACTION) - 1)) + BITS(F(sqrt_half)));
    return (F(parts)){F(offset_integer)(bits >> FRACTION) - zero, m - 1};
}

/* k, or the logarithm of x where that is not finite. It then swamps whatever f holds. */
OW_INLINE real F(log_special)(real x, real k) {
    return SELECT(x < INF, SELECT(x > 0, k, SELECT(x == 0, -INF, NAN)), x);
}

/* log(1 + f). In double, one division saves a dozen terms. */
OW_INLINE real F(log_reduced)(real f) {
#if FRACTION == 23
    return FMA(f * F(log_poly)(f), f, f);
#else
    real s = f / (2 + f), z = F(square)(s);
    return FMA(s, FMA(z, F(log_poly)(z), -f), f);
#endif
}

OW_INLINE real F(log)(real x) {
    F(parts) p = F(split)(x);
    return FMA(F(log_special)(x, p.k), F(ln2), F(log_reduced)(p.f));
}

OW_INLINE real F(log2)(real x) {
    F(parts) p = F(split)(x);
    return FMA(F(log_reduced)(p.f), F(log2_e), F(log_special)(x, p.k));
}

OW_INLINE real F(log10)(real x) {
    F(parts) p = F(split)(x);
    real small = FMA(F(log_reduced)(p.f), F(log10_e), p.k * F(log10_2_lo));
    return FMA(F(log_special)(x, p.k), F(log10_2_hi), small);
}

/* log(1 + x) + doublings ln 2, apart from the sign of 0. The sum 1 + x only chooses k; f is made
 * from x itself, as x 2^-k + (2^-k - 1). 4 2^-k is normal for every k, which 2^-k is not. */
OW_INLINE real F(log1p_doubled)(real x, real doublings) {
    real sum = 1 + x;
    word biased = F(centred)(sum) >> FRACTION, shift = (biased << FRACTION) - BITS(1);
    real f = REAL(BITS(x) - shift) + FMA(REAL(BITS(4) - shift), (real)0.25, -1);
    real k = F(offset_integer)(biased) - (TWO_TO(FRACTION) + BIAS - doublings);
    real y = FMA(k, F(ln2), F(log_reduced)(f));
    return F(log_special)(sum, y);
}

OW_INLINE real F(log1p)(real x) {
    return REAL(BITS(F(log1p_doubled)(x, 0)) | (BITS(x) & SIGN_BIT));
}

/* Past 2^FRACTION, asinh and acosh are log(2 x), and their squares would go on to overflow. */
OW_INLINE real F(asinh)(real x) {
    real a = ABS(x), z = a * a;
    int large = a > TWO_TO(FRACTION);
    real t = SELECT(large, a, a + z / (1 + SQRT(FMA(a, a, 1))));
    return F(flip)(F(log1p_doubled)(t, SELECT(large, 1, 0)), BITS(x));
}

OW_INLINE real F(acosh)(real x) {
    real d = x - 1;
    int large = x > TWO_TO(FRACTION);
    real t = SELECT(large, d, d + SQRT(FMA(d, d, d + d)));
    return SELECT(x < 1, NAN, F(log1p_doubled)(t, SELECT(large, 1, 0)));
}

/* log1p(2 a / (1 - a)) / 2, with the quotient's leading term 2 a kept out of the roundings. */
OW_INLINE real F(atanh)(real x) {
    real a = ABS(x), t = FMA(a + a, a / (1 - a), a + a);
    real y = SELECT(a > 1, NAN, F(log1p_doubled)(t, 0) / 2);
    return F(flip)(y, BITS(x));
}
