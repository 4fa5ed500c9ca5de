/* Powers, roots and the remainder. */

/* A number of about twice the precision: hi + lo. */
typedef struct {
    real hi, lo;
} F(pair);

/* log(2^k (1 + f)) as k ln 2 + s + s^3 / 12 + ..., where s = f inverse = f / (1 + f / 2). pow
 * multiplies the error by hundreds, so the terms up to s^3 keep what their roundings lose. */
OW_INLINE F(pair) F(log_pair)(real k, real f, real inverse) {
    const real twelfth = (real)1 / 12;
    real s = f * inverse, s_lo = FMA(s, f / -2, f - s) * inverse;
    real z = s * s, cube = z * s, cube_lo = FMA(FMA(s, s, -z), s, FMA(z, s, -cube));
    real head = FMA(cube, twelfth, s), lo = FMA(cube, twelfth, s - head);
    lo = FMA(s_lo, FMA(z, FMA(z, (real)0.0625, (real)0.25), 1), FMA(cube_lo, twelfth, lo));
    real hi = FMA(k, F(ln2_hi), head);
    lo += FMA(k, F(ln2_hi), -hi) + head;
    return (F(pair)){hi, FMA(k, F(ln2_lo), FMA(cube, F(pow_poly)(z), lo))};
}

/* exp(y t). Before its last rounding it is within half a ULP, so exact powers come out exact. */
OW_INLINE real F(exp_of_product)(real y, F(pair) t) {
    const real limit = (real)PICK(170, 1400);
    real hi = y * t.hi, lo = FMA(y, t.lo, FMA(y, t.hi, -hi));
    int beyond = ABS(hi) > limit;
    hi = SELECT(beyond, F(flip)(F(exp_limit), BITS(hi)), hi);
    lo = SELECT(beyond, 0, lo);
    real rounded = FMA(hi + lo, F(log2_e), F(scale_rounder)), k = rounded - F(scale_rounder);
    real r = FMA(k, -F(ln2_hi), hi) + FMA(k, -F(ln2_lo), lo);
    return F(scale)(FMA(r, FMA(r, F(expm1_poly)(r), 1), 1), rounded);
}

/* The exponents 2, -1 and 0.5 give the bits of x * x, 1 / x and sqrt(x), so that a caller may use
 * those instead. The reciprocal borrows the logarithm's division. */
OW_INLINE real F(pow)(real x, real y) {
    real a = ABS(x);
    F(parts) p = F(split)(a);
    real inverse = 1 / SELECT(y == -1, a, FMA(p.f, (real)0.5, 1));
    real k = SELECT(a < INF, SELECT(a == 0, -INF, p.k), a);
    real result = F(exp_of_product)(y, F(log_pair)(k, p.f, inverse));
    result = SELECT(y == -1, inverse, result);
    result = SELECT(y == 2, a * a, result);
    result = SELECT(y == (real)0.5, SQRT(a), result);
    result = SELECT((y == 0) | (x == 1) | ((a == 1) & (ABS(y) == INF)), 1, result);

    int whole = LIBM(trunc)(y) == y, odd = whole & (LIBM(trunc)(y / 2) * 2 != y);
    result = F(flip)(result, BITS(SELECT(odd, x, 0)));
    return SELECT((x < 0) & (a < INF) & !whole, NAN, result);
}

/* With k = 3 q + j, a guess at the root of w = 2^j (1 + f), and a Newton step whose residual is
 * exact enough to land on the root of a perfect cube. */
OW_INLINE real F(cbrt)(real x) {
    real a = ABS(x);
    F(parts) p = F(split)(a);
    real rounded = FMA(p.k, (real)1 / 3, F(power_rounder));
    real j = FMA(rounded - F(power_rounder), -3, p.k);
    real w = (1 + p.f) * F(power)(j + F(power_rounder));
    real y = F(cbrt_poly)(p.f) * FMA(j, FMA(j, F(cbrt2_even), F(cbrt2_odd)), 1), z = y * y;
    y += FMA(FMA(y, y, -z), -y, FMA(z, -y, w)) / (3 * z);
    return SELECT((a > 0) & (a < INF), F(flip)(y * F(power)(rounded), BITS(x)), x);
}

/* Scales by the larger argument's power of two, so that the squares stay in range. */
OW_INLINE real F(hypot)(real x, real y) {
    real a = ABS(x), b = ABS(y), large = SELECT(a < b, b, a), small = SELECT(a < b, a, b);
    word unit = BITS(F(clamp)(large, TWO_TO(1 - BIAS), TWO_TO(BIAS - 1))) & BITS(INF);
    real inverse = REAL(2 * BITS(1) - unit);
    /* A negligible one would be slow to scale and square. */
    int negligible = BITS(large) > BITS(small) + ((word)(FRACTION / 2 + 3) << FRACTION);
    large *= inverse, small = SELECT(negligible, 0, small) * inverse;
    real length = SQRT(FMA(large, large, small * small)) * REAL(unit);
    return SELECT((a == INF) | (b == INF), INF, length);
}

/* Takes exact multiples of b from a until their quotient fits the fraction: about 50 bits at a
 * time, where glibc's fmod takes one. Six steps span all floats, so they need no branch. */
#if FRACTION == 23
OW_INLINE real F(nearer_remainder)(double a, double b) {
#pragma GCC unroll 6
    for (int step = 0; step < 6; step++) {
        double quotient = a / b;
        uint64_t unit = ow_to_bits_d(ow_at_least_d(quotient * 0x1p-50, 1)) >> 52 << 52;
        double count = __builtin_trunc(quotient * ow_from_bits_d(2 * ow_to_bits_d(1) - unit));
        double multiple = b * ow_from_bits_d(unit), r = __builtin_fma(-count, multiple, a);
        a = ow_select_d(r < 0, r + multiple, r);
    }
    return (real)a;
}
#else
static __attribute__((noinline, unused)) real F(nearer_remainder)(real a, real b) {
    while (a / b > TWO_TO(FRACTION)) {
        real multiple = LIBM(scalbn)(b, LIBM(ilogb)(a) - LIBM(ilogb)(b) - (FRACTION - 1));
        real r = FMA(-LIBM(trunc)(a / multiple), multiple, a);
        a = r < 0 ? r + multiple : r;
    }
    return a;
}
#endif

/* While the quotient fits the fraction, it is at most 1 too large and the remainder is exact. */
OW_INLINE real F(fmod)(real x, real y, ow_state *lane) {
    real a = ABS(x), b = ABS(y), quotient = LIBM(trunc)(a / b);
    int huge = (quotient > TWO_TO(FRACTION)) & (a < INF) & (b > 0);
    if (!lane->careful) lane->flags |= huge * OW_RETRY;
    else if (PICK(1, huge)) {
        a = SELECT(huge, F(nearer_remainder)(a, b), a);
        quotient = LIBM(trunc)(a / b);
    }
    real r = FMA(-quotient, b, a);
    return F(flip)(SELECT(a < b, a, SELECT(r < 0, r + b, r)), BITS(x));
}
