/* Constants and polynomials in float. Written by tools/fit_math.py. */

static const real F(ln2) = 0x1.62e43p-1f;
static const real F(log2_e) = 0x1.715476p+0f;
static const real F(log10_e) = 0x1.bcb7b2p-2f;
static const real F(sqrt_half) = 0x1.6a09e6p-1f;
static const real F(inverse_pi) = 0x1.45f306p-2f;
static const real F(cbrt2_odd) = 0x1.dd68eap-3f;
static const real F(cbrt2_even) = 0x1.b74498p-6f;
static const real F(erfc_pole) = 0x1.4p+1f;
static const real F(ln2_hi) = 0x1.62e4p-1f;
static const real F(ln2_lo) = 0x1.7f7d1cp-20f;
static const real F(log10_2_hi) = 0x1.344136p-2f;
static const real F(log10_2_lo) = -0x1.ec10cp-27f;
static const real F(pi_hi) = 0x1.921fb6p+1f;
static const real F(pi_lo) = -0x1.777a5cp-24f;
static const real F(pi_rest) = -0x1.ee59dap-49f;

/* 1 / pi in pieces whose products with a float are exact. */
static const double F(inverse_pi_pieces)[] = {
    0x1.45f306ep-2,
    -0x1.b1bbeadp-33,
    -0x1.80f62a1p-63,
    0x1.1f534dep-93,
    -0x1.f924eb5p-124,
    -0x1.9b0ef1cp-155,
};

/* exp(r) = 1 + r P(r); error 2^-28.2 */
OW_INLINE real F(exp_poly)(real x) {
    real p = 0x1.6a42d2p-10f;
    p = FMA(p, x, 0x1.1239b4p-7f);
    p = FMA(p, x, 0x1.5558bap-5f);
    p = FMA(p, x, 0x1.555492p-3f);
    p = FMA(p, x, 0x1.fffffcp-2f);
    return FMA(p, x, 0x1p+0f);
}

/* 2^r = 1 + r P(r); error 2^-28.3 */
OW_INLINE real F(exp2_poly)(real x) {
    real p = 0x1.41803cp-13f;
    p = FMA(p, x, 0x1.5f097cp-10f);
    p = FMA(p, x, 0x1.3b2ddp-7f);
    p = FMA(p, x, 0x1.c6af7ap-5f);
    p = FMA(p, x, 0x1.ebfbdcp-3f);
    return FMA(p, x, 0x1.62e43p-1f);
}

/* expm1(r) = r + r^2 P(r); error 2^-26.1 */
OW_INLINE real F(expm1_poly)(real x) {
    real p = 0x1.6b9cdcp-10f;
    p = FMA(p, x, 0x1.122562p-7f);
    p = FMA(p, x, 0x1.5556f2p-5f);
    p = FMA(p, x, 0x1.5554b4p-3f);
    return FMA(p, x, 0x1.fffffep-2f);
}

/* sinh(r) = r + r^3 P(r^2); error 2^-26.2 */
OW_INLINE real F(sinh_poly)(real x) {
    real p = 0x1.1227bcp-7f;
    return FMA(p, x, 0x1.5554bp-3f);
}

/* cosh(r) = 1 + r^2 P(r^2); error 2^-33.2 */
OW_INLINE real F(cosh_poly)(real x) {
    real p = 0x1.6d4f24p-10f;
    p = FMA(p, x, 0x1.5554e6p-5f);
    return FMA(p, x, 0x1p-1f);
}

/* tanh(r) = r + r^3 P(r^2); error 2^-32.5 */
OW_INLINE real F(tanh_poly)(real x) {
    real p = -0x1.afd7fep-5f;
    p = FMA(p, x, 0x1.110594p-3f);
    return FMA(p, x, -0x1.55554ep-2f);
}

/* log(1 + f) = f + f^2 P(f); error 2^-25.0 */
OW_INLINE real F(log_poly)(real x) {
    real xx = F(square)(x), p = 0x1.65f3a2p-4f, q = -0x1.25060ep-3f;
    p = FMA(p, xx, 0x1.317c78p-3f);
    q = FMA(q, xx, -0x1.535c22p-3f);
    p = FMA(p, xx, 0x1.98d3a2p-3f);
    q = FMA(q, xx, -0x1.0004a8p-2f);
    p = FMA(p, x, q);
    p = FMA(p, x, 0x1.5556fp-2f);
    return FMA(p, x, -0x1.fffffap-2f);
}

/* 2 atanh(s / 2) = s + s^3 (P(s^2) + 1 / 12, rounded); error 2^-37.6 */
OW_INLINE real F(pow_poly)(real x) {
    real p = 0x1.e2ef76p-12f;
    p = FMA(p, x, 0x1.243904p-9f);
    p = FMA(p, x, 0x1.999a7ap-7f);
    return FMA(p, x, -0x1.026434p-28f);
}

/* cbrt(1 + f) = P(f), to half the precision; error 2^-13.7 */
OW_INLINE real F(cbrt_poly)(real x) {
    real p = 0x1.dcf3f2p-5f;
    p = FMA(p, x, -0x1.d9f9ecp-4f);
    p = FMA(p, x, 0x1.55a11ap-2f);
    return FMA(p, x, 0x1.00048ap+0f);
}

/* sin(r) = r + r^3 P(r^2); error 2^-26.5 */
OW_INLINE real F(sin_poly)(real x) {
    real p = 0x1.5c0164p-19f;
    p = FMA(p, x, -0x1.9f505ap-13f);
    p = FMA(p, x, 0x1.110e2cp-7f);
    return FMA(p, x, -0x1.555548p-3f);
}

/* tan_numerator(r) = r + r^3 P(r^2); error 2^-28.3 */
OW_INLINE real F(tan_numerator_poly)(real x) {
    real p = 0x1.156c24p-10f;
    return FMA(p, x, -0x1.c71c7ap-4f);
}

/* asin(r) = r + r^3 P(r^2); error 2^-27.6 */
OW_INLINE real F(asin_poly)(real x) {
    real p = 0x1.595c08p-5f;
    p = FMA(p, x, 0x1.8c3e7ap-6f);
    p = FMA(p, x, 0x1.747bb8p-5f);
    p = FMA(p, x, 0x1.330204p-4f);
    return FMA(p, x, 0x1.5555c8p-3f);
}

/* atan(r) = r + r^3 P(r^2); error 2^-25.5 */
OW_INLINE real F(atan_poly)(real x) {
    real xx = F(square)(x), p = 0x1.668fbcp-9f, q = -0x1.00bb32p-6f;
    p = FMA(p, xx, 0x1.594c4ap-5f);
    q = FMA(q, xx, -0x1.31efcep-4f);
    p = FMA(p, xx, 0x1.b36d5ep-4f);
    q = FMA(q, xx, -0x1.22e0ccp-3f);
    p = FMA(p, x, q);
    p = FMA(p, x, 0x1.99747ep-3f);
    return FMA(p, x, -0x1.5554c8p-2f);
}

/* erfc(a) = exp(-a - a P(a)); error 2^-23.9 */
OW_INLINE real F(erf_poly)(real x) {
    real xx = F(square)(x), p = 0x1.024c68p-15f, q = -0x1.4c73fep-12f;
    p = FMA(p, xx, 0x1.1f422ap-10f);
    q = FMA(q, xx, 0x1.956324p-12f);
    p = FMA(p, xx, -0x1.3e40bap-6f);
    q = FMA(q, xx, 0x1.a53c7ep-4f);
    p = FMA(p, x, q);
    p = FMA(p, x, 0x1.45f248p-1f);
    return FMA(p, x, 0x1.06ebb2p-3f);
}

/* erfc(a) = exp(-a^2) (1 + P(a / (a + erfc_pole) - 1 / 2)) / (1 + 2 a); error 2^-25.5 */
OW_INLINE real F(erfc_poly)(real x) {
    real xx = F(square)(x), p = 0x1.c2f074p-3f, q = 0x1.2bccd8p-4f;
    p = FMA(p, xx, -0x1.18f23ep-1f);
    q = FMA(q, xx, 0x1.14f8d8p-4f);
    p = FMA(p, xx, 0x1.0c41ecp+0f);
    q = FMA(q, xx, -0x1.a5de32p+0f);
    p = FMA(p, xx, 0x1.42d3c4p+0f);
    q = FMA(q, xx, -0x1.959882p-2f);
    p = FMA(p, x, q);
    p = FMA(p, x, -0x1.f52c5ep-3f);
    return FMA(p, x, 0x1.0f31bcp-2f);
}

/* tan(r) = tan_numerator(r) / (1 + r^2 P(r^2)) */
OW_INLINE real F(tan_denominator_poly)(real x) {
    real p = 0x1.041042p-6f;
    return FMA(p, x, -0x1.c71c72p-2f);
}
