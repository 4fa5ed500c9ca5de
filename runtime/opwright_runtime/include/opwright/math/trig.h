/* Circular functions and their inverses. */

/* A magnitude as (n + phase) step pi + r, with the integer n in the low bits of `count`. */
typedef struct {
    real r, hi, lo; /* r is hi + lo, rounded */
    word count;
} F(angle);

/* Whether three pieces of pi are too few to reduce a. */
OW_INLINE int F(huge_angle)(real a) { return (a > TWO_TO(PICK(20, 44))) & (a < INF); }

#if FRACTION == 23
/* Reduces any float without a table: each exact product with a piece of 1 / pi sheds its whole
 * periods before it joins the sum. */
OW_INLINE F(angle) F(reduce_huge)(double a, double step, double phase) {
    double fraction = -phase, count = 0;
#pragma GCC unroll 8
    for (size_t i = 0; i < sizeof F(inverse_pi_pieces) / sizeof(double); i++) {
        double part = a * (F(inverse_pi_pieces)[i] / step);
        part = __builtin_fma(__builtin_rint(part / 2), -2, part);
        double n = __builtin_rint(fraction + part);
        fraction = (fraction - n) + part;
        count += n;
    }
    real r = (real)(fraction * (step * M_PI));
    return (F(angle)){r, r, 0, BITS((real)count + ROUNDER)};
}
#else
OW_INLINE real F(modulo_two)(real x) { return FMA(LIBM(rint)(x / 2), -2, x); }

/* Adds x to `sum`, and returns what the rounding lost. */
OW_INLINE real F(add_exactly)(real *sum, real x) {
    real before = *sum, taken = (*sum += x) - before;
    return (before - (*sum - taken)) + (x - taken);
}

/* Payne and Hanek's method: a is a whole number m times a power of two, and the bits of 1 / pi
 * that would only add whole periods are left out. Up to 61 bits of the fraction can cancel. */
OW_INLINE F(angle) F(reduce_huge)(real a, real step, real phase) {
    a = SELECT(F(huge_angle)(a), a, TWO_TO(44));
    word row = ((BITS(a) >> FRACTION) - (BIAS + 44)) / 16;
    real m = REAL(BITS(a) - ((16 * row - 8) << FRACTION)) / step;
    real t0 = F(inverse_pi_windows)[4 * row], t1 = F(inverse_pi_windows)[4 * row + 1];
    real t2 = F(inverse_pi_windows)[4 * row + 2], t3 = F(inverse_pi_windows)[4 * row + 3];
    real sum = F(modulo_two)(m * t0) + F(modulo_two)(FMA(m, t0, -(m * t0))) - phase;
    real next = F(modulo_two)(m * t1), count = LIBM(rint)(sum + next);
    sum -= count;
    real rest = FMA(m, t3, FMA(m, t2, -(m * t2)));
    rest += F(add_exactly)(&sum, next);
    rest += F(add_exactly)(&sum, FMA(m, t1, -(m * t1)));
    rest += F(add_exactly)(&sum, m * t2);
    real hi = sum * (F(pi_hi) * step);
    real lo = FMA(sum, F(pi_hi) * step, -hi) + FMA(sum, F(pi_lo), rest * F(pi_hi)) * step;
    return (F(angle)){hi + lo, hi, lo, BITS(count + ROUNDER)};
}
#endif

OW_INLINE F(angle) F(reduce)(real a, real step, real phase, ow_state *lane) {
    real rounded = phase ? FMA(a, F(inverse_pi) / step, -phase) + ROUNDER
                         : FMA(a, F(inverse_pi) / step, ROUNDER);
    real n = phase ? rounded - ROUNDER + phase : rounded - ROUNDER;
    real hi = FMA(n, -F(pi_lo) * step, FMA(n, -F(pi_hi) * step, a));
    real r = FMA(n, -F(pi_rest) * step, hi), lo = n * (-F(pi_rest) * step);
    int huge = F(huge_angle)(a);
    if (!lane->careful) lane->flags |= huge * OW_RETRY;
    if (lane->careful) {
        F(angle) far = F(reduce_huge)(a, step, phase);
        r = SELECT(huge, far.r, r);
        hi = SELECT(huge, far.hi, hi);
        lo = SELECT(huge, far.lo, lo);
        rounded = SELECT(huge, REAL(far.count), rounded);
    }
    return (F(angle)){r, hi, lo, BITS(rounded)};
}

/* (-1)^n sin(r), which is 1 wherever the truth rounds to 1, and never more.
 *
 * Rounding scatters the polynomial at the peak. Double snaps it to 1. In float this offset of the
 * square leaves only 1 and the number below it, and the last term reaches half a ULP just before
 * the peak, so it lifts that number and cannot move 1. The tests try every float there. */
OW_INLINE real F(sin_reduced)(F(angle) angle) {
    real r = angle.r, z = PICK(FMA(r, r, 0x1.cp-25f), F(square)(r));
    real y = FMA(z * r, F(sin_poly)(z), r);
    y = PICK(FMA(r, 0x1.4603p-26f, y),
             SELECT(ABS(y) >= REAL(BITS(1) - 1), F(flip)(1, BITS(r)), y));
    return REAL(BITS(y) ^ angle.count << (8 * sizeof(word) - 1));
}

OW_INLINE real F(sin)(real x, ow_state *lane) {
    return F(flip)(F(sin_reduced)(F(reduce)(ABS(x), 1, 0, lane)), BITS(x));
}

OW_INLINE real F(cos)(real x, ow_state *lane) {
    return -F(sin_reduced)(F(reduce)(ABS(x), 1, (real)0.5, lane));
}

/* A ratio of polynomials, so that -1 / tan(r) after an odd number of quarter turns is a swap. */
OW_INLINE real F(tan)(real x, ow_state *lane) {
    F(angle) angle = F(reduce)(ABS(x), (real)0.5, 0, lane);
    real z = F(square)(angle.r);
    real top = angle.hi + FMA(z * F(tan_numerator_poly)(z), angle.r, angle.lo);
    real bottom = FMA(z, F(tan_denominator_poly)(z), 1);
    word sign = angle.count << (8 * sizeof(word) - 1);
    int odd = F(flip)(1, sign) < 0;
    return F(flip)(SELECT(odd, bottom, top) / SELECT(odd, top, bottom), BITS(x) ^ sign);
}

/* turns pi + y, where turns is 0, 1/2 or 1. */
OW_INLINE real F(plus_pi_times)(real y, real turns) {
    return FMA(turns, F(pi_hi), FMA(turns, F(pi_lo), y));
}

/* asin(a) up to a = 1/2, and acos(a) = 2 asin(sqrt((1 - a) / 2)) past it. */
OW_INLINE real F(arc)(real a) {
    int far = a > (real)0.5;
    real z = SELECT(far, FMA(a, (real)-0.5, (real)0.5), F(square)(a));
    real s = SELECT(far, 2 * SQRT(z), a);
    return FMA(z * F(asin_poly)(z), s, s);
}

OW_INLINE real F(asin)(real x) {
    real a = ABS(x), y = F(arc)(a);
    return F(flip)(SELECT(a > (real)0.5, F(plus_pi_times)(-y, (real)0.5), y), BITS(x));
}

OW_INLINE real F(acos)(real x) {
    int far = ABS(x) > (real)0.5;
    real y = F(flip)(F(arc)(ABS(x)), BITS(x));
    return F(plus_pi_times)(SELECT(far, y, -y), SELECT(far, SELECT(x < 0, 1, 0), (real)0.5));
}

/* atan(q), for |q| <= 1. */
OW_INLINE real F(atan_reduced)(real q) {
    real z = F(square)(q);
    return FMA(z * F(atan_poly)(z), q, q);
}

OW_INLINE real F(atan)(real x) {
    real a = ABS(x), y = F(atan_reduced)(SELECT(a > 1, 1 / a, a));
    return F(flip)(SELECT(a > 1, F(plus_pi_times)(-y, (real)0.5), y), BITS(x));
}

OW_INLINE real F(atan2)(real y, real x) {
    real a = ABS(x), b = ABS(y);
    int steep = b > a;
    real q = SELECT(steep, a, b) / SELECT(steep, b, a);
    q = SELECT(a == b, SELECT(a == 0, 0, 1), q);
    real angle = F(flip)(F(atan_reduced)(q), BITS(x));
    real turns = SELECT(steep, (real)0.5, SELECT(F(signbit)(x), 1, 0));
    return F(flip)(F(plus_pi_times)(SELECT(steep, -angle, angle), turns), BITS(y));
}
