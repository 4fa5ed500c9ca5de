"""The names of mpmath that a reference may use, by how they behave. None runs user code."""


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


MP_CONSTANTS = _names("pi e euler ln2 ln10 phi catalan apery glaisher khinchin degree inf nan j")

TESTS = _names("isnan isinf isfinite isint")
ROUNDING = _names("floor ceil nint")
JUMPING = ROUNDING | _names("frac fmod")
ROOTS = _names("sqrt cbrt root")
# They do not round.
EXACT = JUMPING | _names("fabs sign re im conj ldexp mpf mpc")
# Real whatever their argument is, and complex whatever it is.
REAL = _names("fabs re im arg")
COMPLEX = _names("j mpc expj expjpi hankel1 hankel2")
# Quick at any exponent.
ANY_SIZE = _names("fabs sign conj mpf mpc sqrt cbrt log ln log10 hypot degrees radians")
LOGARITHMIC = _names("log1p asinh acosh")  # quick at any large one
STEEP = _names("exp expm1 sigmoid erfc ncdf npdf")
# Monotone in each argument on either side of zero, so that the ends of a range bound them.
MONOTONE = (
    TESTS
    | ROOTS
    | ANY_SIZE
    | _names(
        """
        re im ldexp power powm1 exp expm1 log1p asin acos atan atan2 asec acsc acot
        sinh cosh tanh sech csch coth asinh acosh atanh asech acsch acoth erf erfc npdf ncdf
        sigmoid
        """
    )
)
# Quick at any precision.
ELEMENTARY = (
    MONOTONE | EXACT | _names("arg expj expjpi sin cos tan sec csc cot sinpi cospi sinc sincpi")
)
# Quick at any size of the last argument. The other special functions need moderate arguments.
ASYMPTOTIC = _names(
    """
    lambertw factorial gamma rgamma loggamma psi digamma polygamma harmonic erfi erfinv
    ei e1 li ci si chi shi besselj bessely besseli besselk j0 j1 ellipk
    """
)

MP_FUNCTIONS = (
    ELEMENTARY
    | ASYMPTOTIC
    | _names(
        """
        agm fac2 binomial rf ff beta betainc gammainc expint fresnels fresnelc
        hankel1 hankel2 struveh struvel airyai airybi
        legendre legenp legenq chebyt chebyu jacobi gegenbauer hermite laguerre
        hyp0f1 hyp1f1 hyp1f2 hyp2f0 hyp2f1 hyperu whitm whitw pcfd
        ellipe ellipf ellippi elliprf elliprc elliprd elliprg elliprj
        zeta altzeta polylog lerchphi clsin clcos bernpoly barnesg
        """
    )
)
