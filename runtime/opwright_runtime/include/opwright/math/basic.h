/* Bits, selection, classification and the other functions that need no approximation. */

typedef union {
    real value;
    word bits;
} F(pun);

OW_INLINE word F(to_bits)(real x) { return (F(pun)){.value = x}.bits; }
OW_INLINE real F(from_bits)(word u) { return (F(pun)){.bits = u}.value; }

/* One blend, in the spelling that gcc compiles best. To gcc `?:` is a branch, into whose arms it
 * would copy the code that follows, but for -fno-thread-jumps -fno-tree-pre -fno-tree-sink. */
OW_INLINE real F(select)(int condition, real yes, real no) {
#ifdef __AVX512F__
    return condition ? yes : no;
#else
    word mask = -(word)condition;
    return REAL((BITS(yes) & mask) | (BITS(no) & ~mask));
#endif
}

/* gcc uses x86's minimum and maximum instructions only if it sees no constant limit. */
#if defined(__x86_64__) && !defined(__clang__)
__attribute__((weak)) const word F(unseen_zero);
OW_INLINE real F(unseen)(real x) { return REAL(BITS(x) | F(unseen_zero)); }
#else
OW_INLINE real F(unseen)(real x) { return x; }
#endif

/* These three keep a NaN in x. */
OW_INLINE real F(at_most)(real x, real limit) {
    limit = F(unseen)(limit);
    return limit < x ? limit : x;
}
OW_INLINE real F(at_least)(real x, real limit) {
    limit = F(unseen)(limit);
    return limit > x ? limit : x;
}
OW_INLINE real F(clamp)(real x, real low, real high) {
    return F(at_most)(F(at_least)(x, low), high);
}

/* x, negated if the sign bit of `bits` is set. */
OW_INLINE real F(flip)(real x, word bits) { return REAL(BITS(x) ^ (bits & SIGN_BIT)); }

/* x^2 for use in a polynomial: the offset keeps it from being subnormal, which is slow. */
OW_INLINE real F(square)(real x) { return FMA(x, x, TWO_TO(-2 * FRACTION)); }

OW_INLINE int F(isnan)(real x) { return x != x; }
OW_INLINE int F(isinf)(real x) { return ABS(x) == INF; }
OW_INLINE int F(isfinite)(real x) { return ABS(x) < INF; }
OW_INLINE int F(signbit)(real x) { return F(flip)(1, BITS(x)) < 0; }

OW_INLINE real F(fmin)(real x, real y) { return SELECT((x < y) | (y != y), x, y); }
OW_INLINE real F(fmax)(real x, real y) { return SELECT((x > y) | (y != y), x, y); }

/* Adding a whole half would carry the number just below 0.5 up to 1. */
OW_INLINE real F(round)(real x) {
    return LIBM(trunc)(x + F(flip)(REAL(BITS((real)0.5) - 1), BITS(x)));
}

OW_INLINE real F(nextafter)(real x, real y) {
    real outward = REAL(BITS(x) + 1), inward = REAL(BITS(x) - 1);
    real next = SELECT(F(flip)(y, BITS(x)) > ABS(x), outward, inward);
    next = SELECT(x == 0, F(flip)(REAL(1), BITS(y)), next);
    return SELECT(x != x, x, SELECT((x == y) | (y != y), y, next));
}
