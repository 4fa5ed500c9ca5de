/* The error function and its complement, each by one formula over its whole range. */

/* -expm1(-a - a P(a)). The error of the exponent fades as erf nears 1, and it cannot pass 1. */
OW_INLINE real F(erf)(real x) {
    real a = F(at_most)(ABS(x), (real)PICK(4.1, 6.1));
    real t = FMA(a, F(erf_poly)(a), a);
    real rounded = FMA(t, -F(log2_e), F(power_rounder));
    real r = FMA(rounded - F(power_rounder), -F(ln2), -t), power = F(power)(rounded);
    return F(flip)(FMA(-power, F(expm1_reduced)(r), 1 - power), BITS(x));
}

/* exp(-a^2) (1 + P(t)) / (1 + 2 a). One division serves both quotients, and the roundings of a^2
 * and of u = 1 / (1 + 2 a) are made good. */
OW_INLINE real F(erfc)(real x) {
    real a = F(at_most)(ABS(x), SQRT(F(exp_limit)));
    real shifted = a + F(erfc_pole), linear = FMA(a, 2, 1), inverse = 1 / (shifted * linear);
    real t = FMA(a * linear, inverse, (real)-0.5);
    real u = shifted * inverse, u_error = FMA(-u, a + a, 1 - u);
    real p = F(erfc_poly)(t), factor = FMA(u, FMA(p, u_error, u_error) + p, u);

    real z = F(square)(a), rounded = FMA(z, -F(log2_e), F(scale_rounder));
    real k = rounded - F(scale_rounder);
    real r = FMA(k, -F(ln2_hi), -z) - FMA(k, F(ln2_lo), FMA(a, a, -z));
    real y = F(scale)(FMA(factor, F(expm1_reduced)(r), factor), rounded);
    return SELECT(x < 0, 2 - y, y);
}
