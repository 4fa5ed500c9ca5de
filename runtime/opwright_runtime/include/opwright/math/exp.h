/* Exponentials and hyperbolic functions. All start from x = k ln 2 + r, with |r| <= ln 2 / 2. */

/* Adding one of these rounds to an integer k, for `power` and for `scale` respectively. */
static const real F(power_rounder) = ROUNDER + BIAS;
static const real F(scale_rounder) = ROUNDER + 2 * BIAS;

/* The x at which k reaches the end of what `scale` takes. */
static const real F(exp_limit) = (real)(2 * BIAS * M_LN2);

/* 2^k, given k + power_rounder. */
OW_INLINE real F(power)(real rounded) { return REAL(BITS(rounded) << FRACTION); }

/* y 2^k, given k + scale_rounder and |k| <= 2 BIAS. Two factors let it overflow and underflow as
 * it should. At the lowest k both are 0, so exp(-inf) makes no subnormal on its way. */
OW_INLINE real F(scale)(real y, real rounded) {
    word half = BITS(rounded) >> 1 << FRACTION;
    return y * REAL(half) * REAL((BITS(rounded) << FRACTION) - half);
}

OW_INLINE real F(minus_ln2_times)(real x, real k) {
    return FMA(k, -F(ln2_lo), FMA(k, -F(ln2_hi), x));
}

OW_INLINE real F(expm1_reduced)(real r) { return FMA(r * F(expm1_poly)(r), r, r); }

OW_INLINE real F(exp)(real x) {
    x = F(clamp)(x, -F(exp_limit), F(exp_limit));
    real rounded = FMA(x, F(log2_e), F(scale_rounder));
    real r = F(minus_ln2_times)(x, rounded - F(scale_rounder));
    return F(scale)(FMA(r, F(exp_poly)(r), 1), rounded);
}

OW_INLINE real F(exp2)(real x) {
    x = F(clamp)(x, -2 * BIAS, 2 * BIAS);
    real rounded = x + F(scale_rounder);
    real r = x - (rounded - F(scale_rounder));
    return F(scale)(FMA(r, F(exp2_poly)(r), 1), rounded);
}

/* Computes half of the result, since 2^k overflows before the result does. */
OW_INLINE real F(expm1)(real x) {
    real clamped = F(clamp)(x, -40, PICK(89, 710));
    real rounded = FMA(clamped, F(log2_e), F(power_rounder) - 1);
    real r = F(minus_ln2_times)(clamped, rounded - (F(power_rounder) - 1));
    real power = F(power)(rounded);
    real half = FMA(power, F(expm1_reduced)(r), power - (real)0.5);
    return SELECT(ABS(x) < TWO_TO(-FRACTION - 2), x, half + half);
}

/* (e^a + sign e^-a) / 2, by the addition formula. It too computes half of the result. */
OW_INLINE real F(hyperbolic)(real a, real sign) {
    a = F(at_most)(a, (real)PICK(89.5, 710.6));
    real rounded = FMA(a, F(log2_e), F(power_rounder) - 2);
    real r = F(minus_ln2_times)(a, rounded - (F(power_rounder) - 2)), z = F(square)(r);
    real up = F(power)(rounded);
    real down = SELECT(a < 40, REAL(2 * BITS((real)0.25) - BITS(up)), 0);
    real same = FMA(sign, down, up), other = FMA(-sign, down, up);
    real sinh_r = FMA(z * F(sinh_poly)(z), r, r);
    real half = same + FMA(other, sinh_r, same * (z * F(cosh_poly)(z)));
    return half + half;
}

OW_INLINE real F(cosh)(real x) { return F(hyperbolic)(ABS(x), 1); }

OW_INLINE real F(sinh)(real x) {
    real y = F(flip)(F(hyperbolic)(ABS(x), -1), BITS(x));
    return SELECT(ABS(x) < TWO_TO(-FRACTION), x, y);
}

/* The addition formula, with a = k ln 2 / 2 + r and tanh(k ln 2 / 2) = (2^k - 1) / (2^k + 1). The
 * numerator cannot pass the denominator. An error in r fades as k grows, so ln 2 is not split. */
OW_INLINE real F(tanh)(real x) {
    real a = F(at_most)(ABS(x), 20);
    real rounded = FMA(a, 2 * F(log2_e), F(power_rounder));
    real r = FMA(rounded - F(power_rounder), -F(ln2) / 2, a), z = F(square)(r);
    real t = FMA(z * F(tanh_poly)(z), r, r);
    real below = F(power)(rounded) - 1, above = F(power)(rounded) + 1;
    return F(flip)(FMA(t, above, below) / FMA(t, below, above), BITS(x));
}
