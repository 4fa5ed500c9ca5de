/* The same functions from libm, for processors that have no fused multiply-add. */

/* libm's function in the next wider type. */
#define WIDE(name, x) (real)PICK(__builtin_##name((double)x), __builtin_##name##l((long double)x))
#define UNARY(name) \
    OW_INLINE real F(name)(real x) { return LIBM(name)(x); }
#define BINARY(name) \
    OW_INLINE real F(name)(real x, real y) { return LIBM(name)(x, y); }
/* glibc's double is thousands of ULP out near some large multiples of pi. */
#define PERIODIC(name) \
    OW_INLINE real F(name)(real x, ow_state *lane) { \
        (void)lane; \
        return PICK(0, 1) && ABS(x) > 1000 ? WIDE(name, x) : LIBM(name)(x); \
    }
/* In the next wider type, where glibc misses our bound or an exact result. */
#define WIDENED(name) \
    OW_INLINE real F(name)(real x) { return WIDE(name, x); }

UNARY(exp) UNARY(exp2) UNARY(expm1) UNARY(log) UNARY(log2) UNARY(log1p) UNARY(erf)
UNARY(asin) UNARY(acos) UNARY(atan)
UNARY(sinh) UNARY(cosh) UNARY(tanh) UNARY(asinh) UNARY(acosh) UNARY(atanh)
BINARY(atan2) BINARY(hypot)
PERIODIC(sin) PERIODIC(cos) PERIODIC(tan)
WIDENED(cbrt) WIDENED(erfc) WIDENED(log10)

OW_INLINE real F(fmod)(real x, real y, ow_state *lane) { return (void)lane, LIBM(fmod)(x, y); }

/* libm's pow is not always correctly rounded, as these three are. */
OW_INLINE real F(pow)(real x, real y) {
    if (y == 2) return x * x;
    if (y == -1) return 1 / x;
    /* No 0.5 may reach the call: gcc's vectoriser makes it a root, wrong at -0 and -inf. */
    if (y == (real)0.5) return SQRT(x == -INFINITY ? -x : x + 0);
    return LIBM(pow)(x, y);
}
